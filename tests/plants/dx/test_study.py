import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from thermogym.cli import main
from thermogym.data.logs.log import read_log
from thermogym.errors import InputError
from thermogym.model_zoo import simulate_dx, study
from thermogym.plants.dx.fit.prepare import prepare
from thermogym.plants.dx.options import DxStudyOptions, FilterOptions
from thermogym.plants.dx.study.analysis import analyse
from thermogym.plants.dx.study.models import CANDIDATES, EQ12, Candidate, Regression, intervals, least_squares
from thermogym.plants.dx.study.splits import split_rows, stretches

EQ12_KW = np.array([-26.02, 1.41, 0.21, 23.31])


def points(rows=200):
    """Steady points with no time, humidity or power, from a law that is one of the candidates."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"indoor_temp": rng.uniform(20, 30, rows), "outdoor_temp": rng.uniform(15, 38, rows)})
    return frame.assign(capacity=9000 - 80 * frame["outdoor_temp"] + rng.normal(0, 30, rows))


def findings_of(frame, **settings):
    return analyse(read_log(frame, "dx"), DxStudyOptions(**settings), 0, False)


def test_the_46_structures_are_the_papers(shared_data):
    published = pd.read_csv(shared_data.parent / "methods/dx-models.csv")
    ours = {(found.form, ";".join(found.variables), ";".join(found.terms)) for found in CANDIDATES}
    assert len(CANDIDATES) == 46
    assert ours == set(published[["form", "variables", "terms"]].itertuples(index=False, name=None))
    point = pd.DataFrame(
        [[22.5, 31, 1.26, 0.014]], columns=["indoor_temp", "outdoor_temp", "airflow", "indoor_humidity_ratio"]
    )
    for row in published.itertuples():
        candidate = Candidate(row.form, tuple(row.variables.split(";")))
        printed = Regression(candidate, np.array(row.coefficients.split(";"), dtype=float))
        assert printed.predict(point)[0] == pytest.approx(row.check_q_kw, abs=1e-3)


def test_the_full_quadratic_is_solved_exactly_despite_its_scales():
    rows = prepare([simulate_dx(20_000).log], FilterOptions()).rows.query("kept")
    design = CANDIDATES[-1].design(rows)
    truth = np.random.default_rng(0).normal(size=14) / design.std(axis=0)
    np.testing.assert_allclose(least_squares(design, 3 + design @ truth), [3, *truth], rtol=1e-5)


def test_intervals_cover_the_generating_coefficients_where_the_usual_ones_do_not():
    covered, covered_if_independent = [], []
    for seed in range(20):
        rows = prepare([simulate_dx(seed=seed).log.iloc[::10]], FilterOptions()).rows.query("kept")
        target = rows["capacity"].to_numpy() / 1e3
        fitted = Regression(EQ12, least_squares(EQ12.design(rows), target))
        table = intervals(fitted, rows, target, stretches(rows))
        covered += list((table["lo"] < EQ12_KW) & (table["hi"] > EQ12_KW))
        covered_if_independent += list((table["estimate"] - EQ12_KW).abs() < table["independent_half_width"])
        assert table["hi"].iloc[-1] - table["lo"].iloc[-1] < 6
    assert np.mean(covered) >= 0.85 and np.mean(covered_if_independent) < 0.4


def test_terms_that_two_airflows_cannot_separate_get_no_interval():
    rows = points().assign(airflow=[0.3, 0.5] * 100, run=0)
    candidate, target = Candidate("poly2", ("t_out", "airflow")), rows["capacity"].to_numpy()
    fitted = Regression(candidate, least_squares(candidate.design(rows), target))
    table = intervals(fitted, rows, target, stretches(rows))
    assert list(table.loc[table["lo"].isna(), "term"]) == ["1", "airflow", "airflow^2"]


def test_blocks_keep_neighbours_together_and_the_random_split_does_not():
    rows = prepare([simulate_dx(60_000).log], FilterOptions()).rows.query("kept").reset_index(drop=True)
    blocked, random = (split_rows(rows, kind, 0) for kind in ("blocked", "random"))
    assert np.bincount(blocked.groups).min() >= 1800
    assert np.count_nonzero(np.diff(blocked.folds)) <= blocked.groups.max()
    assert blocked.training.mean() == pytest.approx(0.8, abs=0.04)
    assert np.count_nonzero(np.diff(random.training)) > 0.25 * len(rows)
    assert pd.Series(random.training).groupby(rows["fan_speed"]).mean().to_numpy() == pytest.approx(0.8, abs=0.01)


def test_selection_finds_the_law_and_never_sees_the_test_rows():
    frame = points()
    before = findings_of(frame, max_capacity=1e6).capacity
    assert before.selected.candidate == Candidate("linear", ("t_out",))
    frame.loc[~before.split.training, "capacity"] = 15 * frame["indoor_temp"] ** 2
    after = findings_of(frame, max_capacity=1e6).capacity
    assert after.selected.equation() == before.selected.equation()
    assert after.table["cv_rmse_kw"].equals(before.table["cv_rmse_kw"])
    assert after.table["test_r2"].max() < 0 < 0.99 < before.table["test_r2"].max()


def test_a_catalogue_skips_what_it_lacks_and_says_so(tmp_path):
    frame = points().assign(outdoor_temp=lambda rows: rows["outdoor_temp"] - 20, stage=[1, 2] * 100)
    found = study("dx", frame, tmp_path, progress=False)
    said = " ".join(found.cautions)
    assert all(text in said for text in ("no airflow", "no indoor_humidity_ratio", "below 1 °C", "no power", "stage"))
    assert found.tables["candidates"].groupby("split")["test_r2"].count().tolist() == [6, 6]


@pytest.mark.parametrize(
    ("frame", "settings", "message"),
    [
        (points(10), {}, "needs 20 rows"),
        (points().assign(indoor_temp=25, outdoor_temp=30), {}, "varies"),
        (points(), {"split": "blocks"}, "Did you mean 'blocked'"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, frame, settings, message):
    with pytest.raises(InputError, match=message):
        study("dx", frame, tmp_path / "out", progress=False, **settings)
    assert not list(tmp_path.iterdir())


def test_the_command_on_fan_steps_with_power_in_its_own_file(tmp_path):
    frame = simulate_dx(50_000).log.iloc[::20]
    frame.drop(columns=["power", "airflow"]).to_csv(tmp_path / "air.csv", index=False)
    frame[["time", "power"]].dropna().to_csv(tmp_path / "<b>power.csv", index=False)
    table = "20=0.296,40=0.714,50=0.732,60=0.854,80=1.115,100=1.69"
    files, out = [str(path) for path in tmp_path.iterdir()], tmp_path / "out"
    options = ["--fan-airflow", table, "--split", "random", "--rated-capacity", "60000", "--airflow-error", "1"]
    result = CliRunner().invoke(main, ["study", "dx", *files, "--out", str(out), *options])
    assert result.exit_code == 0, result.output
    scores = pd.read_csv(out / "scores.csv")
    assert set(scores["split"]) == {"blocked", "random"} and set(scores["target"]) == {"capacity", "power"}
    assert scores.query("choice == 'selected'")["test_r2"].min() > 0.8
    uncertainty = pd.read_csv(out / "uncertainty.csv")
    assert uncertainty["eq1"].to_numpy() == pytest.approx(np.hypot(0.01, 0.707 / uncertainty["temp_drop_k"]), rel=1e-3)
    page = (out / "report.html").read_text()
    assert page.count("<img") == 8 and "<b>power" not in page and "flatters" in page


def test_table_7_has_the_observed_row_and_the_cops_beside_the_published_ones(tmp_path):
    frame = points(400).assign(power=lambda rows: 1000 + 25 * rows["outdoor_temp"])
    table = study("dx", frame, tmp_path, progress=False).tables["table7"]
    published = table[["source", "published_capacity_kw", "published_power_kw", "published_cop"]].to_numpy().tolist()
    assert published[0] == ["model", 57.1, 16.5, 3.5] and published[3] == ["observed", 57.5, 13.7, 4.2]
    assert (table["published_capacity_kw"] / table["published_power_kw"]).round(1).equals(table["published_cop"])
    outdoor = np.array([28.8, 35, 40])
    assert table["cop"][:3].tolist() == pytest.approx((9000 - 80 * outdoor) / (1000 + 25 * outdoor), rel=0.005)
    near = frame[frame["indoor_temp"].between(25.7, 27.7) & frame["outdoor_temp"].between(27.8, 29.8)]
    capacity_kw, power_kw = near[["capacity", "power"]].mean() / 1e3
    observed = table.loc[3, ["rows", "capacity_kw", "power_kw", "cop"]].tolist()
    assert observed == pytest.approx([len(near), capacity_kw, power_kw, capacity_kw / power_kw])
    page = (tmp_path / "report.html").read_text()
    assert all(text in page for text in ("published COP", ">observed<", ">13.7<", ">4.2<"))
    far = findings_of(frame[frame["indoor_temp"] < 25]).tables["table7"].iloc[3]
    assert far["rows"] == 0 and far[["capacity_kw", "power_kw", "cop"]].isna().all()


def days_with_offsets(count, seed):
    """One file. Each day's weather and its offset of 100 W go together by chance."""
    rng, day = np.random.default_rng(seed), np.arange(60 * count) // 60
    minute = 1440 * day + np.arange(60 * count) % 60
    outdoor = rng.uniform(25, 35, count)[day] + rng.normal(0, 0.5, len(day))
    capacity = 9000 - 80 * outdoor + rng.normal(0, 100, count)[day] + rng.normal(0, 5, len(day))
    columns = {"outdoor_temp": outdoor, "capacity": capacity, "step": pd.Categorical(["all"] * len(day))}
    return pd.DataFrame(columns | {"time": pd.to_datetime(minute, unit="m"), "run": 0})


def test_days_are_the_units_of_the_intervals_and_of_the_split():
    candidate, covered = Candidate("linear", ("t_out",)), []
    for seed in range(40):
        rows = days_with_offsets(4, seed)
        target = rows["capacity"].to_numpy()
        fitted = Regression(candidate, least_squares(candidate.design(rows), target))
        slope = intervals(fitted, rows, target, stretches(rows)).iloc[1]
        covered.append(slope["lo"] < -80 < slope["hi"])
    assert np.mean(covered) >= 0.85
    rows = days_with_offsets(12, 0)
    assert set(pd.Series(split_rows(rows, "blocked", 0).training).groupby(rows["time"].dt.date).mean()) == {0, 1}


def test_for_dry_air_the_sum_over_sensors_is_eq1():
    frame = points().drop(columns="capacity").assign(airflow=0.5, supply_temp=lambda rows: rows["indoor_temp"] - 9.3)
    frame["supply_temp"] += 1e-3 * np.sin(frame.index)
    table = findings_of(frame, airflow_error=1).tables["uncertainty"]
    assert table[["eq1", "all_sensors"]].to_numpy() == pytest.approx(0.077, abs=5e-4)
