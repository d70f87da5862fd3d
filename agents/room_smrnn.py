"""Ship the network of `smrnn` and `smrnn-paper`: the one that the room study trains on the paraffin specimen.

    python model_zoo/room_study.py SeoulBikeData.csv --out study
    python agents/room_smrnn.py study/paraffin thermogym/plants/room/agents/smrnn

The first command needs the `rl` extra, and about a minute on one core.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from thermogym.model_zoo import load_smrnn

DATA = (
    "A simulated EC100 specimen, under measured weather of 28 July to 14 August 2018 in 'Seoul Bike Sharing Demand' "
    "(Sathishkumar V E, Jangwoo Park and Yongyun Cho, 2020), UCI Machine Learning Repository, data set 560, CC BY 4.0."
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("study", help="the study's folder")
    parser.add_argument("out", type=Path, help="the folder for the agent")
    arguments = parser.parse_args()
    network = load_smrnn(arguments.study).only("indoor_temp", "indoor_d")
    arguments.out.mkdir(parents=True, exist_ok=True)
    replace(network, training=network.training | {"data": DATA}).write(arguments.out)
