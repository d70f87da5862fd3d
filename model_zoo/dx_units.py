"""Rebuild DX models, and print the checks of DX fits: python model_zoo/dx_units.py JOB... [--data FOLDER]

The cards beside this script say where the data come from. FOLDER holds dx/nist-hil-ashp, dx/lennox-catalogue and
dx/ashrae205-hpdm.
"""

import argparse
import gzip
import itertools
import json
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import thermogym
from thermogym.model_zoo import catalogue_unit, paper_dx_model, simulate_dx

SHIPPED = Path(__file__).parents[1] / "thermogym" / "plants" / "dx" / "models"
NIST_CREDIT = (
    "Measured by NIST and Drexel University (Vance Payne, Jin Wen, Zhelun Chen): doi:10.18434/mds2-3058, "
    "github.com/ZhelunChen/HILFT-ASHP-DEMO."
)
LENNOX_CREDIT = (
    "Catalogue values, not measurements, for Lennox's LCM036U4, as tabulated by Pacific Northwest National Laboratory: "
    "github.com/pnnl/copper. The fans' power is assumed."
)
FAHRENHEIT = {
    "indoor_temp": "zn_temp",
    "indoor_dew_point": "zn_temp_dp",
    "outdoor_temp": "oa_temp",
    "supply_temp": "sa_temp",
    "supply_dew_point": "sa_temp_dp",
}
NIST_OPTIONS = thermogym.ReadOptions(
    columns=FAHRENHEIT | {"time": "date_time", "airflow": "sa_flow", "stage": "stg", "power": ["id_power", "od_power"]},
    units=dict.fromkeys(FAHRENHEIT, "F") | {"airflow": "cfm"},
)
OUTPUTS = ("capacity", "sensible", "power")
CONDITIONS = ["indoor_temp", "outdoor_temp", "indoor_humidity_ratio", "airflow", "stage"]


def paper(data, reports):
    (SHIPPED / "paper").mkdir(parents=True, exist_ok=True)
    paper_dx_model().write(SHIPPED / "paper")
    table_7 = pd.DataFrame({"indoor_temp": 26.7, "outdoor_temp": [28.8, 35, 40], "airflow": 1.69})
    print(table_7.join(thermogym.predict(SHIPPED / "paper", table_7)[["capacity_mean", "power_mean"]]))


def nist(data, reports):
    folder = data / "dx" / "nist-hil-ashp"
    training = [*sorted(folder.glob("Atlanta_*")), *sorted(folder.glob("Tucson_*"))]
    model = thermogym.fit("dx", training, reports / "nist", options=NIST_OPTIONS, credit=NIST_CREDIT, progress=False)
    buffalo = thermogym.read_log(sorted(folder.glob("Buffalo_*")), "dx", NIST_OPTIONS)
    # The shipped model stays as it is, so that results on it remain comparable.
    for name, scored in (("The shipped model", SHIPPED / "nist"), ("This fit", model)):
        print(f"{name} on Buffalo in steady running, measured:", score(scored, buffalo).to_string(), sep="\n")


def lennox(data, reports):
    """A table's points have near twins, so a random hold-out would flatter it. Each inner airflow is left out."""
    table = pd.read_csv(data / "dx" / "lennox-catalogue" / "log.csv")

    def fitted(rows):
        return thermogym.fit("dx", rows, hold_out=0, draws=500, credit=LENNOX_CREDIT, progress=False)

    def errors(model, rows):
        predicted = thermogym.predict(model, rows)[[f"{output}_mean" for output in OUTPUTS]].to_numpy()
        return pd.DataFrame(
            predicted / rows[["capacity", "sensible_capacity", "power"]].to_numpy() - 1, columns=OUTPUTS
        )

    model = catalogue_unit(fitted(table), blower_power_w=(450, 950), outdoor_fan_power_w=(150, 350))
    (SHIPPED / "lennox").mkdir(parents=True, exist_ok=True)
    model.write(SHIPPED / "lennox")
    inner = [table["airflow"] == airflow for airflow in model.task["airflows_m3_s"][1:-1]]
    unseen = pd.concat(errors(fitted(table[~left_out]), table[left_out]) for left_out in inner)
    for name, shares in (("all points", errors(model, table)), ("airflows left out", unseen)):
        found = pd.DataFrame({"RMS": (shares**2).mean() ** 0.5, "largest": shares.abs().max()})
        print(f"Errors against the catalogue in %, {name}:", (100 * found).round(1).to_string(), sep="\n")


def score(model, log):
    """Steady rows are chosen by the stage and the clock alone, so that no filter of ours can drop a hard one."""
    rows = pd.concat([with_capacities(run) for run in log.runs], ignore_index=True)
    predicted = thermogym.predict(model, log)[rows["steady"]]
    rows, found = rows[rows["steady"]], {}
    for output in OUTPUTS:
        rmse_w = ((predicted[f"{output}_mean"] - rows[output]) ** 2).mean() ** 0.5
        found[output] = {
            "rows": len(rows),
            "R²": 1 - rmse_w**2 / rows[output].var(ddof=0),
            "RMSE, W": rmse_w,
            "RMSE, % of mean": 100 * rmse_w / rows[output].mean(),
            "95% band covers": rows[output].between(predicted[f"{output}_lo"], predicted[f"{output}_hi"]).mean(),
            "its half-width, W": (predicted[f"{output}_hi"] - predicted[f"{output}_mean"]).mean(),
        }
    return pd.DataFrame(found).T.round(3)


def subsets(data, reports):
    """Fit random sets of the NIST days, and check the bands and the draws on all the other days."""
    runs = thermogym.read_log(sorted((data / "dx" / "nist-hil-ashp").glob("*.csv.gz")), "dx", NIST_OPTIONS).runs
    rows = pd.concat([with_capacities(run).assign(run=number) for number, run in enumerate(runs)], ignore_index=True)
    rows = rows[rows["steady"]].dropna(subset=OUTPUTS)
    quadratic = make_pipeline(StandardScaler(), PolynomialFeatures(2), LinearRegression())
    for output in OUTPUTS:
        rows[f"usual_{output}"] = quadratic.fit(rows[CONDITIONS], rows[output]).predict(rows[CONDITIONS])
    minutes, found = rows["run"].value_counts().sort_index(), []
    for size, seed in itertools.product((1, 2, 4, 16), range(200, 220)):
        chosen = np.random.default_rng([seed, size]).choice(minutes.index[minutes >= 60], size, replace=False)
        model = thermogym.fit("dx", [runs[number] for number in chosen], draws=400, progress=False)
        found += [{"days": size} | shares for shares in coverage(model, rows[~rows["run"].isin(chosen)])]
    groups = pd.DataFrame(found).groupby(["days", "output"])
    table = groups.mean().assign(**{"worst band": groups["band"].min(), "worst draws": groups["draws"].min()})
    print("Measured. Means over the sets, in %:", (100 * table).round(1).to_string(), sep="\n")


def coverage(model, rows):
    """Inside the envelope: the readings that the band holds, and the usual curve's values that the draws hold."""
    rows = rows[np.all([rows[name].between(*ends) for name, ends in model.structure["envelope"].items()], axis=0)]
    predicted = thermogym.predict(model, rows[list(NIST_OPTIONS.columns)].drop(columns="time")).set_index(rows.index)
    given = {name: column.to_numpy() for name, column in rows[CONDITIONS].items()}
    draws = {name: values[:, None] for name, values in model.draws.items()}
    drawn = model.equations.curves(np, draws, given, given["airflow"])
    for output in OUTPUTS:
        inside = rows[output].between(predicted[f"{output}_lo"], predicted[f"{output}_hi"])
        low, high = np.quantile(drawn[output], [0.025, 0.975], axis=0)
        mean_w = rows[output].mean()
        yield {
            "output": output,
            "RMSE": ((predicted[f"{output}_mean"] - rows[output]) ** 2).mean() ** 0.5 / mean_w,
            "band": inside.mean(),
            "stage 2": inside[rows["stage"] == 2].mean(),
            "band ±": (predicted[f"{output}_hi"] - predicted[f"{output}_mean"]).mean() / mean_w,
            "draws": rows[f"usual_{output}"].between(low, high).mean(),
            "draws ±": (high - low).mean() / 2 / mean_w,
        }


def with_capacities(run):
    """The paper's Eqs. 4 to 7, with Magnus's formula for the vapour pressure."""
    dew_points = run[["indoor_dew_point", "supply_dew_point"]].to_numpy().T
    vapour_pa = 611.2 * np.exp(17.62 * dew_points / (243.12 + dew_points))
    indoor, supply = 0.622 * vapour_pa / (101_325 - vapour_pa)
    flow_kg_s = 1.2 * run["airflow"]
    sensible = flow_kg_s * 1006 * (run["indoor_temp"] - run["supply_temp"])
    minutes_in_stage = run.groupby(run["stage"].diff().ne(0).cumsum()).cumcount()
    steady = (run["stage"] > 0) & (minutes_in_stage >= 5) & (run["power"] > 600)
    capacity = sensible + flow_kg_s * 2_501_000 * (indoor - supply)
    return run.assign(indoor_humidity_ratio=indoor, sensible=sensible, capacity=capacity, steady=steady)


def airflow(data, reports):
    """Fit a simulated map in which airflow varies alone, and compare its outputs at each airflow."""
    with gzip.open(data / "dx" / "ashrae205-hpdm" / "HPDM.RS0004.a205.json.gz") as file:
        found = json.load(file)["performance"]["performance_map_cooling"]
    axes, values = found["grid_variables"], found["lookup_variables"]
    grid = pd.DataFrame(itertools.product(*axes.values()), columns=list(axes))
    rows = pd.DataFrame(
        {
            "outdoor_temp": grid["outdoor_coil_entering_dry_bulb_temperature"] - 273.15,
            "indoor_rh": grid["indoor_coil_entering_relative_humidity"] * 100,
            "indoor_temp": grid["indoor_coil_entering_dry_bulb_temperature"] - 273.15,
            "airflow": grid["indoor_coil_air_mass_flow_rate"] / 1.2,
            "stage": grid["compressor_sequence_number"],
            "capacity": values["gross_total_capacity"],
            "sensible": values["gross_sensible_capacity"],
            "power": values["gross_power"],
        }
    )
    rows = rows[grid["ambient_absolute_air_pressure"] == axes["ambient_absolute_air_pressure"][2]]
    log = rows.assign(supply_temp=rows["indoor_temp"] - rows["sensible"] / (1.2 * 1006 * rows["airflow"]))
    log = log.drop(columns="sensible")
    model = thermogym.fit("dx", log, reports / "hpdm", simulated=True, progress=False)
    predicted = thermogym.predict(model, log).set_index(rows.index)
    print("Simulated map: mean at each airflow, in W")
    for output in OUTPUTS:
        both = pd.DataFrame({"map": rows[output], "model": predicted[f"{output}_mean"]})
        print(output, model.diagnostics["held_out"][output], both.groupby(rows["airflow"]).mean().round(), sep="\n")


def recovery(data, reports):
    """Fit simulated logs of the paper's length, whose capacity is Eq. 12 plus autocorrelated noise."""
    true = pd.Series({"indoor_temp": 1410, "indoor_humidity_ratio": 0, "outdoor_temp": 210, "airflow": 23_310})
    found = []
    for seed in range(30):
        log = simulate_dx(seed=seed).log.iloc[::10].drop(columns="power")
        draws = thermogym.fit("dx", log, simulated=True, progress=False).draws
        low, high = np.quantile([draws[f"capacity_per_{name}"] for name in true.index], [0.025, 0.975], axis=1)
        found.append(pd.DataFrame({"true": true, "low": low, "high": high, "holds": true.between(low, high)}))
    print("Simulated. Eq. 12, and means over the logs:", pd.concat(found).groupby(level=0).mean().round(2), sep="\n")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (paper, nist, lennox, subsets, airflow, recovery)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", choices=jobs)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--reports", type=Path, default=Path("build/models"))
    arguments = parser.parse_args()
    for name in arguments.jobs:
        jobs[name](arguments.data, arguments.reports)
