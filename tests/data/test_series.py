import numpy as np
import pandas as pd
import pytest

from thermogym.data.series import Series
from thermogym.data.series_files import read_series
from thermogym.errors import InputError
from thermogym.tasks.making import make_task

HOUR = 3600


def test_a_daily_series_wraps_round_midnight():
    tariff = Series.daily({7: 3.0, 23: 1.0})
    starts = np.array([0, 6.5, 22.5, 24 * 20000 + 6.75]) * HOUR
    assert tariff.mean(starts, starts + HOUR).tolist() == [1, 2, 2, 2.5]


def test_a_look_ahead_past_the_end_sees_the_last_value():
    assert Series.regular([1, 3]).mean(0, 4 * HOUR) == 2.5


@pytest.mark.parametrize(
    ("times", "values"), [([0, 1], [1]), ([1, 0], [1, 2]), ([0], [np.nan]), ([0], ["x"]), ([], [])]
)
def test_a_broken_series_is_refused(times, values):
    with pytest.raises(InputError):
        Series(times, values, end_s=10)


def hourly(start, count, **columns):
    return pd.DataFrame({"time": pd.date_range(start, periods=count, freq="h"), **columns})


def test_files_line_up_by_date():
    prices = read_series(hourly("2024-03-01", 72, price=np.repeat([1.0, 2.0, 3.0], 24)), "price")
    carbon = read_series(hourly("2024-03-03", 48, carbon=np.repeat([100.0, 200.0], 24)), "carbon")
    tables = make_task("fridge", prices=prices, carbon=carbon).accounts.tables
    assert (tables["price"][0], tables["carbon"][0]) == (3.0, 0.1)


def test_holes_and_doubtful_units_are_refused():
    frame = hourly("2024-03-01", 48, price=np.arange(48.0))
    with pytest.raises(InputError, match="gap of 4 hours after 2024-03-01 09:00"):
        read_series(frame.drop([10, 11, 12]), "price")
    with pytest.raises(InputError, match="no price at 2024-03-01 05:00"):
        read_series(frame.replace(5.0, np.nan), "price")
    with pytest.raises(InputError, match="kg/kWh"):
        read_series(hourly("2024-03-01", 48, carbon=0.4), "carbon")


def test_utc_stamps_need_the_local_zone_and_offsets_keep_their_time_of_day():
    frame = hourly("2024-03-30", 72, price=1.0)
    frame["time"] = frame["time"].dt.tz_localize("UTC")
    with pytest.raises(InputError, match=r"prices\.timezone="):
        read_series(frame, "price")
    local = frame["time"].dt.tz_convert("Europe/Berlin")
    written = frame.assign(time=local.dt.strftime("%FT%T%z"), price=local.dt.hour, fresh_temp="not read")
    series = read_series(written, "price", unit="/kWh")
    assert (series.times_s // HOUR % 24 == series.values).all()
    assert (read_series(frame, "price", timezone="Europe/Berlin").times_s == series.times_s).all()
