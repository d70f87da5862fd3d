import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from thermogym.cli import main
from thermogym.data.logs.log import read_log
from thermogym.errors import InputError, ThermogymError
from thermogym.model_zoo import cooling_hours, load_smrnn, study
from thermogym.plants.room.study import data as study_data
from thermogym.plants.room.study import scores as study_scores
from thermogym.plants.room.study.analysis import analyse
from thermogym.plants.room.study.options import RoomStudyOptions
from thermogym.plants.room.study.report import study as room_study

QUICK = {"epochs": 4, "learning_rate": 0.02, "hidden": 8}


def daily_waves(minutes=10, days=4):
    hour = np.arange(0, 24 * 60 * days + 1, minutes) / 60
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2018-08-01") + pd.to_timedelta((hour * 60).round(), "min"),
            "outdoor_temp": 31 + 4 * np.sin(hour * np.pi / 12),
            "outdoor_rh": 60 - 15 * np.sin(hour * np.pi / 12),
            "indoor_temp": 32 + 2 * np.sin((hour - 5) * np.pi / 12),
            "reference_temp": 35 + 3 * np.sin((hour - 4) * np.pi / 12),
        }
    )


def findings_of(frame, run=analyse, **chosen):
    return run(read_log(frame, "room"), RoomStudyOptions(**QUICK | chosen), 0, False)


@pytest.fixture(scope="module")
def findings():
    return findings_of(daily_waves())


def test_hours_match_a_count_by_the_rules_closed_form(findings):
    log, table = daily_waves()[1:], findings.tables["table4"].set_index(["counted_from", "specimen"])
    for name in ("indoor", "reference"):
        inside = log[f"{name}_temp"] - 5
        hot, index = inside >= 28, (0.45 + 0.0055 * log["outdoor_rh"]) * (log["outdoor_temp"] - inside) <= 2
        expected = [flags.sum() / 6 for flags in (hot, index, hot & index, hot | index)]
        assert table.loc["readings", name][list(study_scores.CAUSES)].tolist() == pytest.approx(expected)
        assert table.loc["predictions", name]["total_h"] == pytest.approx(expected[-1], abs=3)
    assert np.allclose(table["temperature_h"] + table["index_h"] - table["both_h"], table["total_h"])
    reference_h, indoor_h = table.loc["readings", "total_h"]
    assert table.loc[("readings", "indoor"), "saving"] == pytest.approx(1 - indoor_h / reference_h)
    assert findings.tables["shifts"].query("shift_k == 5")["total_h"].tolist() == [reference_h, indoor_h]


@settings(max_examples=20)
@given(st.lists(st.floats(-5, 5), min_size=1, max_size=20), st.floats(-3, 3), st.floats(0.5, 10))
def test_the_posterior_matches_bayes_rule_on_a_grid(values, prior_mean, prior_sd):
    grid = np.linspace(-25, 25, 2001)
    log_density = stats.norm.logpdf(grid, prior_mean, prior_sd) + stats.norm.logpdf(np.c_[values], grid, 2).sum(axis=0)
    weights = np.exp(log_density - log_density.max())
    mean = np.average(grid, weights=weights)
    expected = mean, np.average((grid - mean) ** 2, weights=weights) ** 0.5
    found = study_scores.posterior_of_mean(len(values), np.mean(values), 2, prior_mean, prior_sd)
    assert found == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("family", study_scores.FAMILIES)
def test_a_planted_distribution_is_the_likeliest(family):
    sample = study_scores.FAMILIES[family].rvs(1.25, 1.85, size=3000, random_state=0)
    best = max(study_scores.distributions(sample), key=lambda fit: fit["log_likelihood"])
    assert best["family"] == family
    assert (best["location"], best["scale"]) == pytest.approx((1.25, 1.85), abs=0.15)


def test_the_test_part_reaches_neither_training_nor_earlier_predictions(findings):
    series, frame = findings.tables["series"], daily_waves()
    first_test = (series["part"] == "training").sum()
    assert first_test / len(series) == pytest.approx(0.9, abs=0.002)
    frame.loc[first_test:, ["indoor_temp", "reference_temp"]] += 3
    changed = findings_of(frame).tables["series"]
    pd.testing.assert_frame_equal(*(t.filter(like="predicted")[: first_test + 1] for t in (series, changed)))


def test_skill_is_on_the_test_part_at_each_horizon(findings):
    series, skill = findings.tables["series"], findings.tables["skill"].query("series == 'indoor_temp'")
    rmse = skill.set_index(["model", "minutes"])["rmse"]
    assert rmse["smRNN"].index.tolist() == [10, 30, 60, 120, 180]
    assert rmse["smRNN", 10] ** 2 == pytest.approx(
        findings.tables["scores"].set_index("series")["test_mse"]["indoor_temp"]
    )
    first_origin = (series["part"] == "training").sum() - 1
    temps = series["indoor_temp"].to_numpy()[first_origin:]
    assert rmse["persistence", 180] == pytest.approx(np.mean((temps[18:] - temps[:-18]) ** 2) ** 0.5)
    readings = series[list(findings.network.series)].to_numpy()[: first_origin + 3]
    for ahead in (1, 2):
        known = readings[: first_origin + ahead]
        readings = np.vstack([known, findings.network.follow(known, np.arange(len(known)) == 0)[0][-1]])
    expected = findings.network.follow(readings, np.arange(len(readings)) == 0)[0][-1]
    everything = series[list(findings.network.series)].to_numpy()
    forecasts = study_scores.forecasts(findings.network, everything, series["fresh"].to_numpy(), first_origin + 1)
    np.testing.assert_allclose(forecasts[30][1]["smRNN"][0], expected)


def test_finer_rows_and_hourly_weather_give_the_same_steps():
    expected, _ = study_data.resample(read_log(daily_waves(), "room"))
    fine = daily_waves(minutes=2)
    pd.testing.assert_frame_equal(study_data.resample(read_log(fine, "room"))[0], expected)
    fine.loc[fine.index % 30 > 0, ["outdoor_temp", "outdoor_rh"]] = np.nan
    pd.testing.assert_frame_equal(study_data.resample(read_log(fine, "room"))[0], expected, atol=0.15)


def test_gaps_count_for_no_specimen_and_nothing_is_predicted_across_them():
    frame = daily_waves().drop(range(100, 130))
    frame.loc[540:545, "reference_temp"] = np.nan
    found = findings_of(frame, room_study)
    series = found.tables["series"]
    assert len(series) == 577 - 36
    assert series.loc[series["indoor_temp_predicted"].isna(), "time"].tolist() == frame["time"][[0, 130, 546]].tolist()
    before_gap, after_gap = (series["part"] == "test").sum() + 1 - 31, 31
    assert set(found.tables["skill"].query("minutes == 180")["count"]) == {(before_gap - 18) + (after_gap - 18)}
    assert any("6.3 of the log's 96.0 hours" in caution for caution in found.cautions)


def test_a_failed_gate_withholds_the_predicted_hours(tmp_path):
    frame = daily_waves().assign(indoor_temp=np.random.default_rng(0).normal(32, 1, 577))
    found = findings_of(frame, room_study, baseline="posterior")
    found.write_more(tmp_path)
    assert set(found.tables["table4"]["counted_from"]) == {"readings"}
    assert "fails the gate" in " ".join(found.summary)
    assert found.tables["thresholds"]["index_threshold"].equals(found.tables["thresholds"]["posterior_mean"])
    assert load_smrnn(tmp_path).training["index_threshold"] == pytest.approx(
        found.tables["series"]["indoor_d"].mean(), 1e-3
    )


def test_the_command_studies_one_hourly_specimen(tmp_path):
    pytest.importorskip("torch")
    daily_waves(minutes=60, days=8).drop(columns="reference_temp").to_csv(tmp_path / "log.csv", index=False)
    options = ["--shift", "0", "--epochs", "30", "--learning-rate", "0.02", "--note", "<b>Simulated</b>"]
    result = CliRunner().invoke(main, ["study", "room", str(tmp_path / "log.csv"), "--out", f"{tmp_path}/s", *options])
    assert result.exit_code == 0, result.output
    assert "192.0 of 192.0 hours" in result.output
    assert "&lt;b&gt;Simulated" in (tmp_path / "s/report.html").read_text()
    assert pd.read_csv(tmp_path / "s/skill.csv")["minutes"].unique().tolist() == [60, 120, 180]
    series, network = pd.read_csv(tmp_path / "s/series.csv"), load_smrnn(tmp_path / "s")
    following, _ = network.follow(series[list(network.series)].to_numpy(), series["fresh"].to_numpy())
    np.testing.assert_allclose(following[:-1], series.filter(like="predicted")[1:])


@pytest.mark.parametrize(
    ("frame", "chosen", "message"),
    [
        (daily_waves().drop(columns="outdoor_rh"), {}, "needs outdoor_rh"),
        (daily_waves()[:50], {}, "but found 49"),
        (daily_waves().assign(indoor_temp=30.0), {}, "indoor_temp never changes"),
        (daily_waves(), {"epochs": 2.5}, "whole number"),
        (daily_waves(), {"shift": float("nan")}, "shift must lie"),
        (daily_waves(), {"baseline": "posterior", "index_threshold": 1}, "only one"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, frame, chosen, message):
    with pytest.raises(InputError, match=message):
        study("room", frame, tmp_path / "out", **chosen)
    assert not list(tmp_path.iterdir())


def test_without_torch_it_is_named_and_the_readings_can_still_be_counted(monkeypatch, findings):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.delitem(sys.modules, "thermogym.plants.room.study.smrnn_training", raising=False)
    with pytest.raises(ThermogymError, match="pip install torch"):
        findings_of(daily_waves())
    expected = findings.tables["shifts"].query("shift_k == 7").reset_index(drop=True)
    pd.testing.assert_frame_equal(cooling_hours(daily_waves(), shift=7.0), expected)
