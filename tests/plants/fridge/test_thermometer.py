import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import thermogym
from thermogym.errors import InputError
from thermogym.model_zoo import compressor_runs


def cabinet(hours=72, row_s=60, switched_off=(0, 0), seed=0):
    """Air, contents, a slow evaporator, a lagging probe in steps of 1/16 K, and a door that opens ten times a day."""
    rng, rows = np.random.default_rng(seed), []
    air = contents = probe = 4.0
    cooling_w, on, open_steps = 0.0, False, 0
    for step, chance in enumerate(rng.random(hours * 360)):
        on = air > (3 if on else 5) and not switched_off[0] < step / 360 < switched_off[1]
        rows.append((10 * step, probe, float(on)))
        open_steps = 4 if chance < 10 / 8640 else open_steps - 1
        cooling_w += (80 * on - cooling_w) * 10 / 240
        air += ((1.5 + 25 * (open_steps > 0)) * (22 - air) + 10 * (contents - air) - cooling_w) * 10 / 12e3
        contents += 10 * (air - contents) * 10 / 60e3
        probe += (air - probe) * 10 / 120
    log = pd.DataFrame(rows[:: row_s // 10], columns=["time", "fresh_temp", "compressor"])
    read = np.round(16 * (log["fresh_temp"] + rng.normal(0, 0.02, len(log)))) / 16
    return log.assign(time=pd.Timestamp("2024-03-01") + pd.to_timedelta(log["time"], "s"), fresh_temp=read)


def assert_agrees(logged, inferred, accuracy):
    on, found = logged.dropna() > 0.5, inferred[logged.notna()] > 0.5
    assert (found[on].mean() + 1 - found[~on].mean()) / 2 > accuracy
    assert np.diff(found).sum() == pytest.approx(np.diff(on).sum(), rel=0.15)


def test_runs_are_found_through_uneven_rows_gaps_and_a_day_switched_off():
    log = cabinet(96, row_s=20, switched_off=(30, 54)).sample(frac=0.6, random_state=0).sort_index()
    log.loc[12_000:12_400, "fresh_temp"] = np.nan
    runs = [log.loc[:3000], log.loc[3500:]]
    found = pd.concat(compressor_runs([run.drop(columns="compressor") for run in runs]))
    assert_agrees(pd.concat(runs)["compressor"].where(found.notna()), found, 0.92)
    assert not found.loc[30 * 180 + 60 : 54 * 180 - 240].any()
    assert found.loc[12_020:12_380].isna().all() and found.drop(found.loc[12_000:12_400].index).notna().all()


def test_a_compartment_without_teeth_leaves_it_to_the_other():
    log = cabinet().assign(freezer_temp=-18.0)
    assert_agrees(log["compressor"], compressor_runs([log.drop(columns="compressor")])[0], 0.92)


@pytest.mark.parametrize("kept", [0.0, 0.95, 1.0, None], ids=["noise", "wander", "walk", "stuck"])
def test_a_log_without_a_saw_tooth_is_refused(kept):
    shocks = np.random.default_rng(0).normal(0, 0.05, 3000)
    log = pd.DataFrame({"time": 60 * np.arange(3000), "fresh_temp": 4.0})
    log["fresh_temp"] += 0 if kept is None else lfilter([1], [1, -kept], shocks)
    with pytest.raises(InputError, match="neither compressor nor power, and fresh_temp shows no saw-tooth"):
        thermogym.fit("fridge", log, progress=False)


@pytest.mark.parametrize("name", ["cheese-cold-rooms", "brewpi-kolsch", "controller-freezer"])
def test_measured_runs_are_found(shared_data, name):
    (run,) = thermogym.read_log(shared_data / "fridge" / name / "log.csv", "fridge").runs
    (found,) = compressor_runs([run.drop(columns=["compressor", "power", "freezer_fan"], errors="ignore")])
    assert_agrees(run["compressor"], found, 0.85)


def test_a_fit_saves_what_it_inferred_and_says_so(tmp_path, near_the_mode):
    log = cabinet(36)
    model = thermogym.fit("fridge", log.drop(columns="compressor"), tmp_path / "model", draws=200, hold_out=0)
    saved = pd.read_csv(tmp_path / "model" / "inferred.csv", parse_dates=["time"])
    assert list(saved) == ["time", "compressor"] and (saved["time"] == log["time"]).all()
    assert_agrees(log["compressor"], saved["compressor"], 0.92)
    assert model.data_range["inferred"] == ["compressor"]
    assert "inferred from the temperature" in (tmp_path / "model" / "report.html").read_text(encoding="utf-8")


def test_the_study_asks_for_the_compressor(tmp_path):
    with pytest.raises(InputError, match="needs compressor or power"):
        thermogym.model_zoo.study("fridge", cabinet(12).drop(columns="compressor"), tmp_path / "study")
