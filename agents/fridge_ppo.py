"""Train the shipped `ppo` of the fridge. It needs the `rl` extra, and about 8 minutes on one core.

    python agents/fridge_ppo.py thermogym/agents/shipped/fridge/ppo

Train it again whenever the `household` model or the environment's observations change.
"""

import argparse

import thermogym

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", help="the folder for the agent")
    thermogym.agents.train(
        "fridge",
        parser.parse_args().out,
        algo="ppo",
        scenario=["default", "time-of-use", "heavy-use"],
        steps=8_000_000,
        seed=0,
        progress=True,
    )
