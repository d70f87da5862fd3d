import numpy as np
import pandas as pd
import pytest

from thermogym import ReadOptions, read_log
from thermogym.calibration.timeline import fitting_step_s, make_timeline


def run_at(seconds, **columns):
    return pd.DataFrame({"time": pd.to_datetime(seconds, unit="s"), **columns})


def test_inputs_are_averaged_and_readings_are_not():
    run = run_at(np.arange(7) * 60, fresh_temp=[0.0, 9, 9, 3, 9, 9, 6], compressor=[1.0, 0, 0, 1, 1, 0, 0])
    timeline = make_timeline([run], {"compressor": 0.5}, ["fresh_temp"], 180)
    assert timeline.readings["fresh_temp"].tolist() == [0, 3, 6]
    assert timeline.inputs["compressor"][:2] == pytest.approx([1 / 3, 2 / 3])
    assert timeline.known.tolist() == [True, True, False]


def test_a_gap_is_one_unknown_step():
    run = run_at([*range(0, 600, 60), *range(9000, 9600, 60)], fresh_temp=1.0, compressor=1.0)
    timeline = make_timeline([run], {"compressor": 0.5}, ["fresh_temp"], 60)
    assert np.flatnonzero(~timeline.known).tolist() == [9, 19]
    assert (timeline.step_s[9], timeline.inputs["compressor"][9]) == (8460, 0.5)


@pytest.mark.parametrize(("role", "blank_rows"), [("compressor", 8), ("outdoor_temp", 200)])
def test_no_step_counts_in_which_an_input_is_missing(role, blank_rows):
    run = run_at(np.arange(400) * 60, fresh_temp=1.0, compressor=1.0, outdoor_temp=20.0)
    run.loc[[10, 11, *range(100, 100 + blank_rows)], role] = np.nan
    timeline = make_timeline([run], {"compressor": 0.5, "outdoor_temp": 15}, ["fresh_temp"], 60)
    assert np.flatnonzero(~timeline.known).tolist() == [*range(100, 100 + blank_rows), 399]


def test_an_input_on_a_slower_clock_holds_between_its_own_rows():
    run = run_at(np.arange(100) * 60, fresh_temp=1.0, compressor=([1.0] + [np.nan] * 19) * 5)
    assert make_timeline([run], {"compressor": 0.5}, ["fresh_temp"], 60).known[:-1].all()


def test_a_history_of_changes_is_known_through_silence_but_not_while_unavailable():
    states = {("plug", 0): "on", ("plug", 100): "unavailable", ("plug", 130): "off", ("plug", 140): "on"}
    states |= {("air", minute): str(minute / 50) for minute in (*range(30), *range(90, 160))}
    history = pd.DataFrame(
        [(*key, state) for key, state in states.items()], columns=["entity_id", "time (min)", "state"]
    )
    runs = read_log(history, "fridge", ReadOptions({"compressor": "plug", "fresh_temp": "air"})).runs
    timeline = make_timeline(runs, {"compressor": 0.5}, ["fresh_temp"], 60)
    assert np.flatnonzero(~timeline.known).tolist() == [*range(100, 130), 159]
    assert np.flatnonzero(np.isnan(timeline.readings["fresh_temp"])).tolist() == list(range(30, 90))


def test_sensors_on_separate_clocks_are_both_used():
    fresh, freezer = np.tile([[1.0, np.nan], [np.nan, -20.0]], (50, 1)).T
    run = run_at(np.arange(100) * 150, fresh_temp=fresh, freezer_temp=freezer, compressor=1.0)
    roles = ["fresh_temp", "freezer_temp"]
    timeline = make_timeline([run], {"compressor": 0.5}, roles, fitting_step_s([run], roles, 180))
    assert set(timeline.step_s) == {300}
    assert [np.isfinite(timeline.readings[role]).sum() for role in roles] == [50, 49]


def test_one_sensor_stopping_loses_nothing_of_the_other():
    run = run_at(np.arange(100) * 60, fresh_temp=[1.0] * 20 + [np.nan] * 80, freezer_temp=-20.0, door=np.nan)
    timeline = make_timeline([run], {"door": 0.01}, ["fresh_temp", "freezer_temp"], 60)
    assert (np.isfinite(timeline.readings["freezer_temp"]) & timeline.known).sum() == 99
