"""Train the shipped `ppo` of the DX units. It needs the `rl` extra, and a few minutes on one core.

    python agents/dx_ppo.py thermogym/agents/shipped/dx/ppo

Train it again whenever the `paper` model or the environment's observations change.
"""

import argparse

import thermogym

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", help="the folder for the agent")
    thermogym.agents.train(
        "dx",
        parser.parse_args().out,
        algo="ppo",
        scenario=thermogym.envs.scenarios("dx"),
        steps=3_000_000,
        seed=0,
        progress=True,
    )
