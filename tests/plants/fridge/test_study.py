import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from thermogym.cli import main
from thermogym.errors import InputError
from thermogym.model_zoo import forest_forecast, simulate_household, study
from thermogym.plants.fridge.study import data as study_data
from thermogym.plants.fridge.study.learners import Learner, forecast
from thermogym.plants.fridge.study.scores import Trial


def sawtooth(minutes=1200):
    """Falls by 0.1 K a minute while the compressor runs, and rises as fast while it rests."""
    compressor = (np.arange(minutes) // 12 % 2).astype(float)
    change_k = 0.1 - 0.2 * compressor
    time = pd.date_range("2023-01-01", periods=minutes, freq="min")
    return pd.DataFrame({"time": time, "fresh_temp": 3 + np.cumsum(change_k) - change_k, "compressor": compressor})


def test_resampling_averages_inputs_bridges_short_gaps_and_skips_long_ones():
    log = sawtooth(300)
    log.loc[4, "compressor"] = 1.0
    log.loc[29:34, "fresh_temp"] = np.nan
    steps = study_data.resample([log.drop(range(100, 200))], 180.0, 20.0).set_index("elapsed_s")
    assert steps.loc[180, ["fresh_temp", "compressor", "ambient_temp"]].tolist() == pytest.approx([3.3, 1 / 3, 20])
    assert np.isnan(steps.loc[1800, "fresh_temp"])
    assert steps.loc[1800, "fresh_temp_imputed"] == pytest.approx(3.6)
    assert not steps.loc[114 * 60 : 200 * 60, "known"].any()
    assert steps.loc[99 * 60 + 1 : 200 * 60, "fresh_temp_imputed"].isna().all()
    assert set(steps.loc[steps["known"], "step_s"]) == {180}


def test_splits_are_contiguous_and_share_no_increment():
    steps = study_data.resample([sawtooth(3001)], 180.0, 20.0)
    parts = study_data.split(steps, (0.8, 0.1, 0.1))
    assert [len(part) for part in parts] == [800, 100, 101]
    assert pd.concat(parts).index.equals(steps.index)
    assert study_data.increments(pd.concat([parts[0], parts[2]]), "fresh_temp").abs().max() == pytest.approx(0.3)


def test_open_loop_sees_only_the_first_reading_of_each_stretch():
    steps = study_data.resample([sawtooth().drop(range(600, 700))], 180.0, 20.0)
    learner = Learner(steps, "fresh_temp", scaling="z-score")
    steps.loc[1:, "fresh_temp"] += 1.0
    trial = Trial(steps, "fresh_temp")
    error = (forecast(learner, trial.steps, trial.anchors()) - trial.readings)[trial.scored]
    assert error == pytest.approx(np.where(steps["elapsed_s"][trial.scored] < 36_000, -1, 0), abs=1e-6)
    assert trial.errors(forecast(learner, trial.steps, trial.readings), minutes=12)["rmse_k"] == pytest.approx(0.5)


def test_forest_fills_hidden_rows_without_later_readings():
    log = sawtooth()
    hidden = log.index.isin(range(901, 1100))
    shown = log.assign(fresh_temp=log["fresh_temp"].mask(hidden) + 5 * (log.index >= 1100))
    assert forest_forecast(log[:800], shown)[hidden] == pytest.approx(log["fresh_temp"][hidden], abs=1e-6)


def test_command_studies_a_short_log_with_few_columns(tmp_path):
    log = simulate_household(3001)[["time", "fresh_temp", "power", "fresh_fan"]]
    log.rename(columns={"fresh_temp": "T"}).to_csv(tmp_path / "log.csv", index=False)
    options = ["--map", "fresh_temp=T", "--note", "<b>simulated", "--draws", "200", "--trees", "5", "--candidates", "1"]
    out = tmp_path / "study"
    result = CliRunner().invoke(main, ["study", "fridge", str(tmp_path / "log.csv"), "--out", str(out), *options])
    assert result.exit_code == 0, result.output
    assert "23 °C is assumed" in result.output
    assert "best plain baseline" in result.stdout

    scores = pd.read_csv(out / "table4.csv").set_index(["mode", "model"])
    test = log["fresh_temp"].to_numpy()[2700::3]
    assert set(scores["minutes"]) == {300}
    for key, error in (
        (("open loop", "persistence"), test[1:] - test[0]),
        (("one step", "persistence"), np.diff(test)),
        (("open loop", "training mean"), test[1:] - log["fresh_temp"][:2400:3].mean()),
    ):
        expected = [np.sqrt(np.mean(error**2)), np.mean(np.abs(error))]
        assert scores.loc[key, ["rmse_k", "mae_k"]].tolist() == pytest.approx(expected)
    one_step = scores.loc["one step", "rmse_k"]
    assert (one_step[["Eq. 12", "linear", "forest"]] < one_step["persistence"]).all()
    coverage = pd.read_csv(out / "coverage.csv").set_index(["mode", "band"]).loc["one step", "coverage"]
    assert coverage["parameter"] < 0.5 < 0.85 < coverage["predictive"]
    html = (out / "report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;simulated" in html
    assert html.count("<img") == 5


@pytest.mark.parametrize(
    ("log", "keywords", "cause"),
    [
        (sawtooth(200), {}, "needs 100 steps in the log with fresh_temp"),
        (sawtooth(), {"scaling": "minmax"}, "Did you mean 'min-max'"),
        (sawtooth(), {"tree": 3}, "Did you mean 'trees'"),
        (sawtooth(), {"step_minutes": 0}, "step_minutes must lie"),
        (sawtooth().assign(freezer_temp=pd.Series(np.arange(900) % 7 - 20.0)), {}, "ninth tenth with freezer_temp"),
    ],
)
def test_refuses_with_the_cause_and_writes_nothing(tmp_path, log, keywords, cause):
    with pytest.raises(InputError, match=cause):
        study("fridge", log, out=tmp_path / "study", **keywords)
    assert not list(tmp_path.iterdir())
