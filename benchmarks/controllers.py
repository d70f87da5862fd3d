"""The figures of docs/benchmark.md, as Markdown tables.

python benchmarks/controllers.py                  the shipped agents on each shipped model
python benchmarks/controllers.py --sb3-defaults   SB3's PPO as it comes, with no wrappers, against `random`
"""

import argparse

import gymnasium as gym

import thermogym

CASES = [
    *(("household", scenario) for scenario in ("default", "time-of-use", "heavy-use")),
    *((model, "time-of-use") for model in ("cold-room", "fermenter", "paper")),
]
SB3_STEPS = 100_000
HEADER = "| model | scenario | agent | return | Δ return | Δ cost, % | violation, K·h | verdict |\n" + "|---" * 8 + "|"


def print_rows(results) -> None:
    for agent, means in results.episodes.groupby("agent", sort=False)[["return", "violation_kh"]].mean().iterrows():
        gain = "{:+.0f} [{:.0f}, {:.0f}]".format(*results.difference(agent, "return"))
        cost = "{:+.1f} [{:.1f}, {:.1f}]".format(*results.difference(agent, "cost", percent=True))
        changes = ["", ""] if agent == "thermostat" else [gain, cost]
        cells = [results.model, results.scenario, agent, f"{means['return']:.0f}", *changes]
        print("|", " | ".join([*cells, f"{means['violation_kh']:.2f}", results.verdict(agent)]), "|", flush=True)


def sb3_defaults() -> None:
    from stable_baselines3 import PPO

    ppo = PPO("MlpPolicy", gym.make("thermogym/Fridge-v0"), seed=0).learn(SB3_STEPS)
    print_rows(thermogym.bench.run("fridge", agents={"SB3's defaults": ppo, "random": "random"}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sb3-defaults", action="store_true")
    only_sb3 = parser.parse_args().sb3_defaults
    print(HEADER)
    if only_sb3:
        sb3_defaults()
    else:
        for model, scenario in CASES:
            print_rows(thermogym.bench.run("fridge", model=model, scenario=scenario))
