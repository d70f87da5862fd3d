"""Run the room paper's study on simulated specimens in measured weather, and print the tables of room-study.md."""

import argparse
from functools import cache
from itertools import permutations
from pathlib import Path

import pandas as pd
from scipy import optimize
from seoul_weather import read_seoul

from thermogym.model_zoo import cooling_hours, simulate_specimen, study

START, END = "2018-07-28 12:10", "2018-08-14 17:30"
PUBLISHED_SAVING = 1 - 267 / 390
PARAFFIN = {"latent_j_per_m3": 12e6}
SLAG = {"conductivity_w_per_m_k": 1.1}
NOTE = (
    "The specimens are simulated, with assumed parameters and a thickness tuned to the published hours. "
    "We lack the paper's data, so this is no reproduction."
)
TUNED = "The indoor specimen's absorptance was tuned to give the published saving, so that match shows nothing."


def main(weather_file: Path, out: Path) -> None:
    weather = read_seoul(weather_file)

    @cache
    def specimen(*changes: tuple[str, float]) -> pd.DataFrame:
        return simulate_specimen("nc", weather, START, END, **dict(changes))

    def beside_plain(changes: dict[str, float]) -> pd.DataFrame:
        log = specimen(*sorted(changes.items())).drop(columns="melt_fraction")
        return log.assign(reference_temp=specimen()["indoor_temp"])

    def counted(changes: dict[str, float]) -> pd.Series:
        log = beside_plain(changes)
        temps = {"mean_temp": log["indoor_temp"].mean(), "peak_temp": log["indoor_temp"].max()}
        return pd.concat([cooling_hours(log).set_index("specimen").loc["indoor"], pd.Series(temps)])

    absorptance = optimize.brentq(
        lambda value: counted(PARAFFIN | SLAG | {"absorptance": value})["saving"] - PUBLISHED_SAVING,
        0.1,
        0.6,
        xtol=2e-3,
    )
    causes = {"latent heat": PARAFFIN, "conductivity": SLAG, "absorptance": {"absorptance": round(absorptance, 2)}}
    tuned = PARAFFIN | SLAG | causes["absorptance"]
    cases = {"plain": {}, **causes, "all three, tuned": tuned}
    cases |= {f"25 MJ/m³ at {temp} °C": {"latent_j_per_m3": 25e6, "melt_temp": temp} for temp in (47, 41, 35, 29)}
    cases |= {"plain, fine grid": {"grid": 4}, "latent heat, fine grid": PARAFFIN | {"grid": 4}}
    print(f"Tuned absorptance: {tuned['absorptance']}")
    print(pd.DataFrame({name: counted(changes) for name, changes in cases.items()}).T.round(3).to_string(), end="\n\n")
    print(f"At most {specimen(*PARAFFIN.items())['melt_fraction'].max():.0%} of the paraffin is molten.", end="\n\n")

    # The causes interact, so each gets its mean gain over the orders in which they can be added: its Shapley value.
    gains = []
    for order in permutations(causes):
        changes, before = {}, 0.0
        for cause in order:
            changes |= causes[cause]
            saving = counted(changes)["saving"]
            gains.append({"cause": cause, "points": 100 * (saving - before)})
            before = saving
    print(pd.DataFrame(gains).groupby("cause")["points"].agg(["mean", "min", "max"]).round(1), end="\n\n")

    for name, changes, note in (("paraffin", PARAFFIN, NOTE), ("tuned", tuned, f"{NOTE} {TUNED}")):
        found = study("room", beside_plain(changes), out=out / name, note=note)
        print(f"== {name} ==", *found.summary, sep="\n", end="\n\n")
        for table in ("table4", "shifts", "thresholds", "distributions", "scores"):
            print(found.tables[table].round(4).to_string(index=False), end="\n\n")
        skill = found.tables["skill"].pivot(index=["series", "model"], columns="minutes", values="rmse")
        print("Test RMSE in K", skill.round(3).to_string(), sep="\n", end="\n\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weather_file", type=Path, help="SeoulBikeData.csv; see seoul-weather.md")
    parser.add_argument("--out", type=Path, required=True, help="folder for the two reports")
    main(**vars(parser.parse_args()))
