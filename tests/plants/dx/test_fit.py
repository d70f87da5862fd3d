"""`fit dx` and `predict`, on simulated logs and on the measured heat pump."""

import numpy as np
import pandas as pd
import psychrolib
import pytest
from click.testing import CliRunner

import thermogym
from thermogym.calibration.fitting import summary
from thermogym.cli import main
from thermogym.errors import InputError
from thermogym.model_zoo import FitRejected, paper_dx_model, simulate_dx
from thermogym.plants.dx.fit import check as fit_check
from thermogym.plants.dx.fit.bands import CONDITION_ROLES
from thermogym.plants.dx.fit.curve_posterior import sample_curve
from thermogym.plants.dx.fit.prepare import prepare
from thermogym.plants.dx.options import FilterOptions
from thermogym.plants.dx.structure import rating_point

QUICK = {"draws": 400, "progress": False}


@pytest.fixture(scope="module")
def points():
    """Steady points of a two-stage unit whose airflow follows its stage."""
    rng = np.random.default_rng(0)
    stage, indoor, outdoor = rng.integers(1, 3, 300), rng.uniform(21, 29, 300), rng.uniform(20, 40, 300)
    capacity = 3000 * stage + 90 * indoor - 3 * (outdoor - 20) ** 2 + rng.normal(0, 60, 300)
    airflow = 0.25 * stage + rng.normal(0, 0.003, 300)
    power = 700 * stage + 25 * outdoor + rng.normal(0, 20, 300)
    columns = {"stage": stage, "indoor_temp": indoor, "outdoor_temp": outdoor, "airflow": airflow}
    return pd.DataFrame(columns | {"capacity": capacity, "power": power})


@pytest.fixture(scope="module")
def folder(points, tmp_path_factory):
    place = tmp_path_factory.mktemp("dx")
    points.to_csv(place / "<i>log.csv", index=False)
    arguments = ["fit", "dx", str(place / "<i>log.csv"), "--out", str(place / "model"), "--draws", "400"]
    result = CliRunner().invoke(main, [*arguments, "--max-outdoor-temp", "39"], catch_exceptions=False)
    assert "airflow and stage move together" in result.output
    return place / "model"


def test_the_fit_finds_the_curvature_the_steps_and_the_noise(folder):
    model = thermogym.load_model(folder)
    assert model.draws["capacity_per_indoor_temp_per_indoor_temp"].mean() == pytest.approx(0, abs=2)
    assert model.draws["capacity_per_outdoor_temp_per_outdoor_temp"].mean() == pytest.approx(-3, abs=0.3)
    assert model.draws["capacity_noise_w"][0] == pytest.approx(60, rel=0.2)
    assert model.task["airflows_m3_s"] == pytest.approx([0.25, 0.5], abs=0.002)
    assert model.task["rated_capacity_w"] == pytest.approx(6000 + 90 * 26.7 - 675, rel=0.01)
    assert model.structure["envelope"]["outdoor_temp"][1] <= 39
    html = (folder / "report.html").read_text()
    assert "full quadratic" in html
    assert "capacity: outdoor_temp × outdoor_temp" in html
    assert "<i>" not in html


def test_a_prediction_rests_on_the_rows_own_conditions(folder, points):
    predicted = thermogym.predict(folder, points)
    assert list(predicted) == [f"{a}_{b}" for a in ("capacity", "sensible", "power") for b in ("mean", "lo", "hi")]
    assert 0.9 < points["capacity"].between(predicted["capacity_lo"], predicted["capacity_hi"]).mean() < 0.99
    changed = points.assign(capacity=999.0, power=0.09, supply_temp="n/c")
    pd.testing.assert_frame_equal(thermogym.predict(folder, changed[:7]), predicted[:7])
    for paired in ("stage", "airflow"):
        filled = thermogym.predict(folder, points.drop(columns=paired))
        assert filled["capacity_mean"].to_numpy() == pytest.approx(predicted["capacity_mean"], rel=0.03)
    with pytest.raises(InputError, match="needs airflow"):
        thermogym.predict(folder, points.drop(columns=["stage", "airflow"]))


def test_off_is_zero_a_blank_is_blank_and_the_band_widens_outside_the_data(folder):
    rows = pd.DataFrame({"stage": [0, 1, 1, 1], "indoor_temp": [25, None, 29, 39], "outdoor_temp": 30})
    off, blank, edge, outside = (row for _, row in thermogym.predict(folder, rows).iterrows())
    assert not off.any()
    assert blank.isna().all()
    assert outside["capacity_mean"] == pytest.approx(edge["capacity_mean"])
    assert outside["capacity_hi"] > edge["capacity_mean"] + 900 > edge["capacity_hi"]


@pytest.mark.parametrize("name", ["paper", "nist"])
def test_predict_and_the_environment_use_the_same_equations(name):
    model = thermogym.load_model(name, "dx")
    airflow = model.task["airflows_m3_s"][-1]
    row = pd.DataFrame({"indoor_temp": [26.7], "indoor_rh": 50, "outdoor_temp": 35, "airflow": airflow})
    params = {key: values[0] if name == "paper" else values.mean() for key, values in model.draws.items()}
    found, predicted = (
        model.equations.performance(np, params, rating_point(), airflow),
        thermogym.predict(model, row),
    )
    for output in ("capacity", "sensible", "power"):
        assert predicted[f"{output}_mean"][0] == pytest.approx(found[f"{output}_w"])
        assert model.task[f"rated_{output}_w"] == pytest.approx(found[f"{output}_w"], abs=0.1)


def test_the_shipped_paper_model_is_current_and_gives_table_7():
    shipped, rebuilt = thermogym.load_model("dx/paper"), paper_dx_model()
    np.testing.assert_equal(shipped.draws, rebuilt.draws)
    rows = pd.DataFrame({"indoor_temp": 26.7, "outdoor_temp": [28.8, 35, 40], "fan_speed": 100})
    predicted = thermogym.predict(shipped, rows) / 1e3
    assert predicted["capacity_mean"].tolist() == pytest.approx([57.1, 58.4, 59.4], abs=0.1)
    assert predicted["power_mean"].tolist() == pytest.approx([16.5, 18.0, 19.1], abs=0.1)


def test_the_least_log_fits_with_its_assumptions_stated(points, tmp_path):
    log = points[points["stage"] == 1][["indoor_temp", "outdoor_temp", "capacity"]]
    model = thermogym.fit("dx", log, tmp_path / "model", hold_out=0, **QUICK)
    assert thermogym.predict(model, log)["capacity_mean"].mean() == pytest.approx(log["capacity"].mean(), rel=0.005)
    assert model.task["power"] == "nominal"
    assert model.task["rated_capacity_w"] / model.task["rated_power_w"] == pytest.approx(3, rel=1e-3)
    assert len(model.task["airflows_m3_s"]) == 1
    assert "No airflow is logged" in " ".join(model.diagnostics["notes"])


def test_a_log_without_humidity_gives_the_sensible_part(points):
    drop_k = points["capacity"] / (1.2 * 1006 * points["airflow"])
    log = points.drop(columns=["capacity", "power"]).assign(supply_temp=points["indoor_temp"] - drop_k)
    model = thermogym.fit("dx", log, rated_power=2000, **QUICK)
    assert list(model.diagnostics["held_out"]) == ["sensible"]
    assert model.diagnostics["held_out"]["sensible"]["r2"] > 0.99
    assert (model.task["power"], model.task["rated_power_w"]) == ("rated", 2000)
    cautions = " ".join(model.diagnostics["cautions"])
    assert "Without both humidities" in cautions
    assert "supersaturated" not in cautions


def test_a_fit_at_altitude_keeps_its_pressure_for_predictions(tmp_path):
    psychrolib.SetUnitSystem(psychrolib.SI)
    rng, pressure_pa = np.random.default_rng(0), psychrolib.GetStandardAtmPressure(1609)
    log = pd.DataFrame({"indoor_temp": rng.uniform(24, 28, 200), "indoor_rh": rng.uniform(45, 60, 200)})
    log = log.assign(outdoor_temp=rng.uniform(25, 38, 200), airflow=0.5, supply_temp=13.0, supply_dew_point=10.0)
    ratio = np.vectorize(psychrolib.GetHumRatioFromRelHum)(log["indoor_temp"], log["indoor_rh"] / 100, pressure_pa)
    dried = ratio - psychrolib.GetHumRatioFromTDewPoint(10.0, pressure_pa)
    true_w = 0.5 * psychrolib.GetDryAirDensity(21.0, pressure_pa) * (1006 * (log["indoor_temp"] - 13) + 2501e3 * dried)
    thermogym.fit("dx", log, tmp_path / "model", elevation=1609, **QUICK)
    from_column = thermogym.fit("dx", log.assign(outdoor_pressure=pressure_pa), **QUICK)
    for model in (tmp_path / "model", from_column):
        assert thermogym.predict(model, log)["capacity_mean"].to_numpy() == pytest.approx(true_w, rel=0.01)
    assert "83.4 kPa, that at an elevation of 1,609 m" in (tmp_path / "model/report.html").read_text()


def days(count, seed):
    """Each day's capacity is off by a share of its own, and each has its own weather, which can absorb that."""
    rng, minute = np.random.default_rng(seed), np.arange(240)
    runs = []
    for mean_temp, share in zip(rng.uniform(26, 34, count), rng.normal(0, 0.015, count), strict=True):
        outdoor, stage = mean_temp + np.sin(minute / 30), np.where(minute < 8, 2, 1)
        capacity = (3000 * stage + 3000 - 40 * outdoor) * (1 + share) + rng.normal(0, 10, 240)
        time = pd.date_range("2024-07-01", periods=240, freq="min")
        columns = {"time": time, "stage": stage, "outdoor_temp": outdoor, "capacity": capacity}
        runs.append(pd.DataFrame(columns | {"indoor_temp": 25.0}))
    return runs


@pytest.mark.parametrize("count", [1, 2, 12])
def test_bands_and_draws_allow_for_the_shift_between_runs(count):
    model = thermogym.fit("dx", days(count, seed=0), **QUICK)
    centres = model.structure["centres"]
    new = pd.concat(days(60, seed=1)).query("stage == 1").drop(columns="time")
    new = new[new["outdoor_temp"].between(*model.structure["envelope"]["outdoor_temp"])].reset_index(drop=True)
    predicted = thermogym.predict(model, new)
    assert new["capacity"].between(predicted["capacity_lo"], predicted["capacity_hi"]).mean() > 0.88
    centre_w = 3000 * centres.get("stage", 1) + 3000 - 40 * centres["outdoor_temp"]
    assert 0.6 < model.draws["capacity_at_centre_w"].std() / (0.015 * centre_w / count**0.5) < 2.5
    said = " ".join(summary(model))
    assert ("too few to measure" in said, "also fitted" in said, "never saw" in said) == (count < 10,) * 2 + (
        count > 10,
    )


def test_the_summary_names_a_step_that_nothing_checks_and_only_a_real_lead_of_a_baseline(folder):
    model = thermogym.load_model(folder)
    rows = pd.DataFrame({"run": 0, "step": ["stage 1", "stage 2"]})
    model.diagnostics["held_out_rows"] = fit_check.origin(rows, rows[:1])
    assert "No held-out row is at stage 2," in " ".join(summary(model))
    for rmse_share, warned in ((0.009, False), (0.09, True)):
        model.diagnostics["held_out"]["power"] |= {"rmse_w": {"this model": 16, "linear": 12}, "rmse_share": rmse_share}
        assert ("a plain baseline (linear)" in " ".join(summary(model))) == warned


def test_a_useless_log_gives_no_model(points, tmp_path):
    with pytest.raises(InputError, match="Too short"):
        thermogym.fit("dx", points[:8], tmp_path / "model", **QUICK)
    with pytest.raises(FitRejected, match="COP"):
        thermogym.fit("dx", points.assign(power=points["power"] * 30), tmp_path / "model", **QUICK)
    assert not (tmp_path / "model").exists()


def test_a_unit_without_effect_is_rejected(points, rejection):
    rng = np.random.default_rng(0)
    idle = points.drop(columns=["capacity", "power"]).assign(
        supply_temp=points["indoor_temp"] + rng.normal(0, 0.3, 300)
    )
    assert "no effect of the unit: the supply air is only" in rejection("dx", idle, "--draws", "400")
    unrelated = points.assign(stage=rng.integers(0, 2, 300)).drop(columns="power")
    with pytest.raises(FitRejected, match=r"no effect of the unit: .* at stage 0"):
        thermogym.fit("dx", unrelated, **QUICK)


def test_simulated_logs_give_back_eq_12():
    held = []
    for seed in range(5):
        model = thermogym.fit("dx", simulate_dx(seed=seed).log.iloc[::10].drop(columns="power"), **QUICK)
        for name, true in {"indoor_temp": 1410, "outdoor_temp": 210, "airflow": 23_310}.items():
            low, high = np.quantile(model.draws[f"capacity_per_{name}"], [0.025, 0.975])
            held.append(low < true < high)
    assert sum(held) >= 13
    assert model.draws["capacity_per_airflow"].std() < 1000
    assert model.task["airflows_m3_s"] == pytest.approx([0.296, 0.714, 0.732, 0.854, 1.115, 1.69])


def test_intervals_are_as_wide_as_autocorrelation_and_offsets_make_them():
    """The reference is the closed-form spread of the best estimate under the true errors."""
    rng, index = np.random.default_rng(1), np.arange(960)
    run = index // 24
    covariance = (run[:, None] == run) * (0.8 ** np.abs(index[:, None] - index) + 2.0)
    table = np.column_stack([np.ones(960), rng.uniform(-5, 5, 40)[run]])
    values = table @ [100, 1] + np.linalg.cholesky(covariance) @ rng.normal(size=960)
    columns = {"time": pd.to_datetime(60 * index, unit="s"), "run": run, "outdoor_temp": table[:, 1], "power": values}
    rows = pd.DataFrame(columns | {"step": pd.Categorical(["all"] * 960)})
    found = sample_curve(rows, "power", [(), ("outdoor_temp",)], {"outdoor_temp": 0.0}, 60.0, 1000, rng)
    exact = np.sqrt(np.diag(np.linalg.inv(table.T @ np.linalg.solve(covariance, table))))
    assert found.coefficients.std(axis=0) == pytest.approx(exact, rel=0.25)
    assert found.sizes["block_correlation"].mean() == pytest.approx(0.8, abs=0.07)


def usual_w(rows):
    warmer_k, indoors_k = rows["outdoor_temp"] - 30, rows["indoor_temp"] - 25
    return 6000 - 70 * warmer_k - 2 * warmer_k**2 + 120 * indoors_k


def unlike_days(count, rng, sds_w=(120, 20, 30)):
    """Each day has an offset and slopes of its own, and keeps to its own corner of the conditions."""
    minute, runs = np.arange(180), []
    for day in range(count):
        outdoor = rng.uniform(24, 36) + 3 * np.sin(minute / 40 + rng.uniform(0, 6))
        indoor = rng.uniform(23, 27) + 0.7 * np.sin(minute / 15 + rng.uniform(0, 6))
        time = pd.Timestamp("2024-07-01") + pd.to_timedelta(1440 * day + minute, unit="m")
        run = pd.DataFrame({"time": time, "outdoor_temp": outdoor, "indoor_temp": indoor})
        own_w = rng.normal(0, sds_w) @ np.array([np.ones(180), outdoor - 30, indoor - 25])
        runs.append(run.assign(capacity=usual_w(run) + own_w + rng.normal(0, 15, 180)))
    return runs


# One run can't show how runs differ, so it is given usual differences. More runs must find slopes twice as unlike.
@pytest.mark.parametrize(
    ("count", "sds_w", "fits", "widest_draws_w"),
    [(1, (120, 20, 30), 6, 500), (4, (40, 40, 60), 6, 250), (16, (40, 40, 60), 3, 140)],
)
def test_bands_and_draws_are_honest_when_runs_differ_in_their_slopes(count, sds_w, fits, widest_draws_w):
    rng, found = np.random.default_rng(count), []
    days = pd.concat(unlike_days(200, rng, sds_w), ignore_index=True).drop(columns="time")[::10]
    for _ in range(fits):
        model = thermogym.fit("dx", unlike_days(count, rng, sds_w), **QUICK)
        inside = [days[name].between(*model.structure["envelope"][name]) for name in ("indoor_temp", "outdoor_temp")]
        new = days[inside[0] & inside[1]].reset_index(drop=True)
        band = thermogym.predict(model, new)
        draws = {name: values[:, None] for name, values in model.draws.items()}
        drawn = model.equations.regression(draws, "capacity", {name: new[name].to_numpy() for name in new})
        low, high = np.quantile(drawn, [0.025, 0.975], axis=0)
        covered = new["capacity"].between(band["capacity_lo"], band["capacity_hi"]), usual_w(new).between(low, high)
        half_widths = band["capacity_hi"] - band["capacity_mean"], (high - low) / 2
        found.append([np.mean(each) for each in (*covered, *half_widths)])
    band_covers, draws_cover, band_w, draws_w = np.mean(found, axis=0)
    assert band_covers > 0.92 and draws_cover > 0.88
    # A band that knew the unit would be 300 to 350 W wide on each side.
    assert band_w < 350 + widest_draws_w and draws_w < widest_draws_w


def test_days_are_the_same_evidence_in_one_file_as_in_a_file_each():
    runs = unlike_days(4, np.random.default_rng(0))
    apart, joined = (thermogym.fit("dx", log, **QUICK).draws for log in (runs, pd.concat(runs, ignore_index=True)))
    for name, values in apart.items():
        assert joined[name] == pytest.approx(values)


@pytest.mark.parametrize(("on_min", "off_min", "least_s"), [(30, 15, (1800, 900)), (25, 2, (1500, 300))])
def test_the_unit_switches_no_faster_than_its_log(on_min, off_min, least_s):
    runs = []
    for run in unlike_days(2, np.random.default_rng(0)):
        on = run.index % (on_min + off_min) < on_min
        runs.append(run.assign(stage=on.astype(int), capacity=run["capacity"] * on))
    model = thermogym.fit("dx", runs, **QUICK)
    assert (model.task["min_on_s"], model.task["min_off_s"]) == least_s


def test_a_log_without_any_noise_fits():
    runs = [run.assign(capacity=usual_w(run)) for run in unlike_days(3, np.random.default_rng(0))]
    for log in (runs, pd.concat(runs, ignore_index=True).drop(columns="time")):
        predicted = thermogym.predict(thermogym.fit("dx", log, **QUICK), runs[0])
        assert predicted["capacity_mean"].to_numpy() == pytest.approx(runs[0]["capacity"], rel=0.002)


def test_four_measured_days_give_honest_bands_for_other_days(shared_data):
    """A hard set: power scatters by 1% within it, and other days lie 5% away. One fit needn't cover the full 95%."""
    files = sorted((shared_data / "dx" / "nist-hil-ashp").glob("*.csv.gz"))
    columns = {"indoor_temp": "zn_temp", "indoor_dew_point": "zn_temp_dp", "outdoor_temp": "oa_temp"}
    units = dict.fromkeys([*columns, "supply_temp"], "F") | {"airflow": "cfm"}
    columns |= {"supply_temp": "sa_temp", "airflow": "sa_flow", "stage": "stg", "power": ["id_power", "od_power"]}
    options = thermogym.ReadOptions(columns | {"time": "date_time"}, units)
    model = thermogym.fit("dx", [files[day] for day in (8, 44, 59, 63)], options=options, **QUICK)
    new = (
        prepare(thermogym.read_log(files[2::5], "dx", options).runs, FilterOptions())
        .rows.query("kept")
        .reset_index(drop=True)
    )
    band = thermogym.predict(model, new.filter(CONDITION_ROLES).drop(columns="indoor_humidity_ratio"))
    for output in ("sensible", "power"):
        assert new[output].between(band[f"{output}_lo"], band[f"{output}_hi"]).mean() > 0.8
        assert (band[f"{output}_hi"] / band[f"{output}_mean"]).median() < 1.08


def test_the_shipped_nist_model_predicts_a_city_that_it_never_saw(shared_data):
    logged = pd.concat(map(pd.read_csv, sorted((shared_data / "dx" / "nist-hil-ashp").glob("Buffalo_*"))))
    logged = logged.copy().assign(power=logged["id_power"] + logged["od_power"])
    spell = logged["stg"].diff().ne(0).cumsum().to_numpy()
    logged = logged[(logged["stg"] > 0) & (logged.groupby(spell).cumcount() >= 5) & (logged["power"] > 600)]
    columns = {"indoor_temp": "zn_temp", "indoor_dew_point": "zn_temp_dp", "outdoor_temp": "oa_temp"}
    units = dict.fromkeys(columns, "F") | {"airflow": "cfm"}
    columns |= {"airflow": "sa_flow", "stage": "stg"}
    options = thermogym.ReadOptions(columns, units)
    predicted = thermogym.predict("nist", logged[list(columns.values())], options=options)
    sensible_w = 1.2 * 1006 * logged["sa_flow"] * 4.7195e-4 * (logged["zn_temp"] - logged["sa_temp"]) / 1.8
    for output, watts, least_r2 in (
        ("sensible", sensible_w, 0.98),
        ("power", logged["power"], 0.95),
    ):
        watts = pd.Series(watts.to_numpy())
        assert 1 - ((predicted[f"{output}_mean"] - watts) ** 2).mean() / watts.var() >= least_r2
        assert 0.88 <= watts.between(predicted[f"{output}_lo"], predicted[f"{output}_hi"]).mean() <= 0.99
