import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermogym.data.logs.log import read_log
from thermogym.data.options import ReadOptions
from thermogym.errors import InputError

NAN = np.nan


def minutes(*numbers):
    return pd.Timestamp("2024-03-13") + pd.to_timedelta(list(numbers), unit="min")


def values_of(role, cells, heading=None, **options):
    frame = pd.DataFrame({"time": minutes(*range(len(cells))), heading or role: cells})
    return read_log(frame, options=ReadOptions(**options)).runs[0][role].to_numpy()


@pytest.mark.parametrize(
    ("role", "unit", "written", "expected"),
    [
        ("fresh_temp", "F", 41, 5),
        ("freezer_temp", "deg f", -40, -40),
        ("fresh_temp", "K", 277.15, 4),
        ("power", "kW", 1.5, 1500),
        ("capacity", "Btu/h", 12000, 3516.85),
        ("airflow", "cfm", 1000, 0.471947),
        ("refrigerant_flow", "lb/min", 1, 0.00755987),
        ("compressor", "%", 40, 0.4),
        ("fresh_fan", "rpm", 1800, 1800),
        ("price", "EUR/MWh", -127, -0.127),
    ],
)
def test_units_come_from_the_option_the_header_or_the_cells(role, unit, written, expected):
    assert values_of(role, [written], units={role: unit}) == pytest.approx([expected], rel=1e-5)
    assert values_of(role, [written], f"{role} ({unit})") == pytest.approx([expected], rel=1e-5)
    assert values_of(role, [f"{written} {unit}"]) == pytest.approx([expected], rel=1e-5)


@pytest.mark.parametrize(
    ("role", "cells", "expected"),
    [
        (
            "fresh_temp",
            ["3,5", "null", "---", "", "−1,25", "3,562", "probe fault"],
            [3.5, NAN, NAN, NAN, -1.25, 3.562, NAN],
        ),
        ("power", ["1.234,5", "5.822", "20,5", "1 000"], [1234.5, 5822, 20.5, 1000]),
        ("power", ["1,234.5", "5,822", "20.5", "1E+03"], [1234.5, 5822, 20.5, 1000]),
        ("door", ["Open", "CLOSED", "unavailable", "1"], [1, 0, NAN, 1]),
        ("price", ["€0.25", "-$0.05", "0.30 €"], [0.25, -0.05, 0.3]),
        ("compressor", [True, False], [1, 0]),
        ("compressor", [0, 1500, 3000], [0, 1500, 3000]),
        ("fresh_temp", [85, 4, -127, 4, 85, 85, 4, np.inf, 4, 4], [NAN, 4, NAN, 4, NAN, NAN, 4, NAN, 4, 4]),
        ("discharge_temp", [80, 84, 85, 86], [80, 84, 85, 86]),
        ("fresh_temp", [4, 20, 4], [4, 20, 4]),
    ],
)
def test_cells(role, cells, expected):
    np.testing.assert_array_equal(values_of(role, cells), expected)


@pytest.mark.parametrize(
    ("role", "heading", "cells", "message"),
    [
        ("fresh_temp", None, [37, 39], "--unit fresh_temp=F"),
        ("freezer_temp", None, [-2, 1], "--unit freezer_temp=F"),
        ("fresh_temp", None, [277, 278], "--unit fresh_temp=K"),
        ("power", None, [0, 0.12], "--unit power=kW"),
        ("airflow", None, [1, 600], "--unit airflow=cfm"),
        ("power", "power (kWh)", [20, 30], "kWh-per-row or --unit power=kWh-total"),
        ("fresh_temp", "fresh_temp (°C)", ["39 °F"], "°C and °F"),
        ("power", None, ["1,234", "80"], "row 1.*--decimal"),
        ("fresh_temp", None, ["3.5", "3.5.1"], "row 2.*not a number"),
        ("freezer_temp", None, ["18.4-", "18.5-"], "row 1.*not a number"),
        ("fresh_temp", None, ["warm", "cold"], "no numbers"),
        ("compressor", None, ["on", "waiting"], "row 2.*--on compressor"),
        ("compressor", None, [1, -1], "row 2.*negative"),
    ],
)
def test_doubtful_cells_are_refused_with_the_fix(role, heading, cells, message):
    with pytest.raises(InputError, match=message):
        values_of(role, cells, heading)


def test_options_settle_doubtful_cells():
    assert values_of("fresh_temp", [37], units={"fresh_temp": "C"}) == [37]
    assert values_of("power", ["1,234"], decimal=".") == [1234]
    np.testing.assert_array_equal(values_of("heater", [0, 3, NAN, 9], on_values={"heater": [3, 9]}), [0, 1, NAN, 1])


@given(st.lists(st.sampled_from([3.0, 4.5, 20.0, 80.0, 85.0, -127.0, NAN]), max_size=12), st.integers(0, 12))
def test_later_rows_never_change_earlier_values(cells, cut):
    whole, start = (values_of("fresh_temp", [4, *part], units={"fresh_temp": "C"}) for part in (cells, cells[:cut]))
    np.testing.assert_array_equal(whole[: len(start)], start)


def test_rows_are_sorted_and_repeats_merged_but_row_times_keep_the_files_order():
    frame = pd.DataFrame({"time": minutes(2, 0, 1, 1, 60), "fresh_temp": [3, 1, 2, 9, NAN], "compressor": 1})
    log = read_log(frame, "fridge")
    assert list(log.runs[0]["time"]) == list(minutes(0, 1, 2, 60))
    np.testing.assert_array_equal(log.runs[0]["fresh_temp"], [1, 2, 3, NAN])
    assert list(log.row_times[0]) == list(frame["time"])
    for fact in ("repeat an earlier", "gaps: 1, the longest 58 min", "compressor never switches", "1 missing"):
        assert fact in log.describe()


def test_two_sensors_in_one_column_are_not_taken_for_one():
    frame = pd.DataFrame({"time": minutes(*range(10)).repeat(2), "fresh_temp": [4, -18] * 10})
    with pytest.raises(InputError, match="--key-column"):
        read_log(frame)


def test_a_join_holds_inputs_but_not_across_gaps_and_never_readings():
    plug = pd.DataFrame({"time": minutes(1, 3, 5, 7, 40, 42), "power": [100, 20, 30, 40, 50, 60]})
    probe = pd.DataFrame({"time": minutes(0, 2, 8, 20, 41, 50), "fresh_temp": [1, 2, 3, 4, 5, 6]})
    log = read_log([plug, probe], "fridge")
    run = log.runs[0].set_index("time")
    np.testing.assert_array_equal(run["power"][probe["time"]], [NAN, 100, 40, NAN, 50, NAN])
    assert run["fresh_temp"][plug["time"]].isna().all()
    assert list(log.row_times[0]) == list(run.index)
    assert "missing" not in log.describe()


def test_a_list_of_switching_events_holds_through_long_rests():
    events = pd.DataFrame({"time": minutes(0, 1, 2, 3, 100, 101), "compressor": [1, 0] * 3})
    probe = pd.DataFrame({"time": minutes(50, 100), "fresh_temp": 4})
    assert list(read_log([events, probe]).runs[0].set_index("time")["compressor"][probe["time"]]) == [0, 1]


def test_home_assistant_history():
    history = pd.DataFrame(
        {
            "entity_id": ["switch.plug"] * 3 + ["sensor.air"] * 3,
            "state": ["on", "unavailable", "off", "4.5", "unknown", "3"],
            "last_changed": [f"2024-03-13T00:{minute:02}:00.000Z" for minute in (0, 30, 31, 20, 25, 50)],
        }
    )
    options = ReadOptions(columns={"compressor": "switch.plug", "fresh_temp": "sensor.air"})
    log = read_log(history, "fridge", options)
    run = log.runs[0].set_index("time").loc[log.row_times[0]]
    np.testing.assert_array_equal(run["compressor"], [1, 1, 1, NAN, 0, 0])
    np.testing.assert_array_equal(run["fresh_temp"], [NAN, 4.5, NAN, NAN, NAN, 3])


FRIDGE = pd.DataFrame({"time": minutes(0, 1, 2), "fresh_temp": [4, 5, 6], "compressor": [0, 1, 0]})
LATER = FRIDGE.assign(time=minutes(10, 11, 12))


def test_logs_with_the_same_roles_are_separate_runs():
    log = read_log([LATER, FRIDGE.set_index("time")], "fridge")
    assert [run["time"][0] for run in log.runs] == list(minutes(10, 0))
    assert list(log.to_frame()["time"]) == list(minutes(0, 1, 2, 10, 11, 12))
    assert read_log(log, "fridge") is log


def test_power_columns_add_up_and_other_plants_roles_are_left_out():
    frame = FRIDGE.assign(a=[100, 200, NAN], b=20, solar=300, door=NAN)
    log = read_log(frame, "fridge", ReadOptions(columns={"power": ["a", 5]}))
    np.testing.assert_array_equal(log.runs[0]["power"], [120, 220, NAN])
    assert log.roles == ["fresh_temp", "compressor", "power"]
    assert "solar" in log.describe() and "door" in log.describe()


@pytest.mark.parametrize("frame", [FRIDGE.assign(fresh_temp=NAN), FRIDGE.drop(columns="fresh_temp")])
def test_only_a_forecast_may_lack_readings(frame):
    assert len(read_log(frame, "fridge", readings_required=False).runs[0]) == 3
    with pytest.raises(InputError, match="needs fresh_temp or freezer_temp"):
        read_log(frame, "fridge")


def test_dx_points_need_no_time():
    points = pd.DataFrame({"indoor_temp": [27, 24], "outdoor_temp": 35, "capacity": [5000, 4000]})
    log = read_log(points, "dx")
    pd.testing.assert_frame_equal(log.runs[0], points.astype(float))
    with pytest.raises(InputError, match="a room log needs time"):
        read_log(log, "room")


@pytest.mark.parametrize(
    ("sources", "options", "message"),
    [
        ([], {}, "one or more"),
        ([FRIDGE, FRIDGE], {}, "given twice"),
        ([FRIDGE, FRIDGE.assign(door=0)], {}, "two of these give fresh_temp"),
        ([FRIDGE[["time", "fresh_temp"]], LATER[["time", "compressor"]]], {}, "no period in common"),
        ([FRIDGE, pd.DataFrame({"time": minutes(1).tz_localize("UTC"), "door": 0})], {}, "--timezone"),
        (FRIDGE.assign(Fresh_Temp=1), {}, "fits columns 2 .* and 4"),
        (FRIDGE, {"columns": {"heater": "compresor"}}, "Did you mean 'compressor'"),
        (FRIDGE, {"columns": {"fresh_tmp": 2}}, "Did you mean 'fresh_temp'"),
        (FRIDGE, {"columns": {"fresh_temp": [2, 3]}}, "Choose one"),
        (FRIDGE, {"units": {"power": "F"}}, "Unknown unit of power"),
        (FRIDGE.assign(ambient_temp=40), {"units": {"fresh_temp": "F"}}, "--unit ambient_temp=F"),
        (FRIDGE, {"timezone": "Berlin"}, "Unknown time zone"),
        (FRIDGE, {"encoding": "utf-9"}, "Unknown encoding"),
        (FRIDGE, {"key_column": "id"}, "both"),
    ],
)
def test_refusals(sources, options, message):
    with pytest.raises(InputError, match=message):
        read_log(sources, "fridge", ReadOptions(**options))
