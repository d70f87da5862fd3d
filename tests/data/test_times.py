import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermogym.data.logs.log import read_log
from thermogym.data.options import ReadOptions
from thermogym.errors import InputError

TIMES = pd.date_range("2024-03-12 22:00", periods=60, freq="30min")
UNIX_S = (TIMES - pd.Timestamp(0)).total_seconds()


def times_of(stamps, **options):
    columns = stamps if isinstance(stamps, dict) else {"time": stamps}
    log = read_log(pd.DataFrame(columns).assign(fresh_temp=4), options=ReadOptions(**options))
    return list(log.row_times[0])


@pytest.mark.parametrize(
    "pattern",
    [
        *("%Y-%m-%dT%H:%M:%S", "%Y/%m/%d %H:%M", "%d.%m.%Y %H:%M", "%d/%m/%y %H:%M:%S", "%m/%d/%Y %I:%M:%S %p"),
        *("%b %d %Y %H:%M:%S", "%d-%b-%y %H:%M", "%a %b %d %H:%M:%S %Y", "%A, %d %B %Y, %H:%M", "%Y%m%d%H%M%S"),
        *("%Y%m%dT%H%M%S", "%Y-%m-%d %H:%M:%S,%f"),
    ],
)
def test_spellings(pattern):
    assert times_of(TIMES.strftime(pattern)) == list(TIMES)
    assert times_of(TIMES.strftime(pattern), date_format=pattern) == list(TIMES)


@given(st.datetimes(pd.Timestamp("1990"), pd.Timestamp("2060")), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y"]))
def test_a_date_is_read_rightly_or_refused(start, pattern):
    times = pd.date_range(start.replace(microsecond=0), periods=5, freq="11h")
    try:
        assert times_of(times.strftime(f"{pattern} %H:%M:%S")) == list(times)
    except InputError as error:
        assert "ambiguous" in str(error)


def test_ambiguous_dates_name_the_option_that_settles_them():
    stamps = ["01/02/2024 10:00", "02/02/2024 10:00"]
    with pytest.raises(InputError, match=r"'01/02/2024'.*--date-format day-first"):
        times_of(stamps)
    assert times_of(stamps, date_format="day-first")[0] == pd.Timestamp("2024-02-01 10:00")
    assert times_of(stamps, date_format="%m/%d/%Y %H:%M")[0] == pd.Timestamp("2024-01-02 10:00")


def test_numbers():
    assert times_of(UNIX_S) == times_of(UNIX_S * 1000) == list(TIMES.tz_localize("UTC"))
    assert times_of((45363 + 22 / 24 + pd.RangeIndex(60) / 48).round(6)) == list(TIMES)
    for cells in (["0.0", "1,800.0"], ["0,0", "1.800"], ["0", "1\u00a0800"]):
        assert times_of(cells)[1] == pd.Timestamp("1970-01-01 00:30")
    assert times_of([0, 90])[1] == times_of({"time (min)": [0, 1.5]})[1] == pd.Timestamp("1970-01-01 00:01:30")


@pytest.mark.parametrize("clock", [TIMES.strftime("%H:%M"), TIMES.time, (TIMES.hour + TIMES.minute / 60) / 24])
@pytest.mark.parametrize("date", [TIMES.strftime("%d/%m/%Y"), TIMES.normalize()])
def test_separate_date_and_time(date, clock):
    assert times_of({"Date": date, "Time": clock}) == list(TIMES)


@pytest.mark.parametrize("zero", ["1899-12-30", "1900-01-01", "1970-01-01"])
def test_a_time_of_day_on_a_programs_day_zero_takes_the_date_beside_it(zero):
    assert times_of({"Date": TIMES.strftime("%F"), "Time": pd.to_datetime(TIMES.strftime(f"{zero} %T"))}) == list(TIMES)


def test_a_stamp_outranks_a_date_and_an_hour():
    assert times_of({"date": TIMES.strftime("%F"), "hour": TIMES.hour, "timestamp": TIMES}) == list(TIMES)


def test_a_row_of_totals_under_a_column_of_hours():
    assert times_of({"Date": ["2024-03-13", "2024-03-13", "Total"], "Hour": [20, 21, 41]}) == list(TIMES[44:47:2])


def test_dates_without_a_year_run_on_through_midnight_and_new_year():
    times = times_of(["12/31  23:59:00", "12/31  24:00:00", "01/01  00:01:00"])
    assert times == list(pd.date_range("2001-12-31 23:59", periods=3, freq="min"))


@pytest.mark.parametrize("day", ["2023-03-26", "2023-10-29"])
@pytest.mark.parametrize("step", ["20min", "h"])
def test_daylight_saving(day, step):
    times = pd.date_range(day, periods=20, freq=step, tz="Europe/Berlin")
    assert times_of(times.strftime("%Y-%m-%dT%H:%M:%S%z")) == list(times)
    assert times_of(times.strftime("%F %T"), timezone="Europe/Berlin") == list(times)
    assert times_of(times[::-1].strftime("%F %T"), timezone="Europe/Berlin") == list(times[::-1])


def test_an_offset_keeps_the_local_time_of_day():
    assert times_of(["2024-03-13T16:00:00-05:30"])[0].isoformat() == "2024-03-13T16:00:00-05:30"
    assert times_of(["2024-03-13T16:00:00Z"], timezone="Asia/Seoul")[0].hour == 1


@pytest.mark.parametrize(
    ("stamps", "message"),
    [
        (pd.date_range("2023-10-29", periods=30, freq="10min", tz="Europe/Berlin").strftime("%F %T"), "--timezone"),
        (["2024-02-28 10:00", "2024-02-30 10:00", "2024-03-01 10:00"], "row 2.*2024-02-30"),
        (["2024-03-13 10:00Z", "2024-03-13 11:00"], "row 2.*no UTC offset"),
        (["23:59", "00:00"], "no date"),
        ([0, 0.0833, 0.1667], "--unit time=h"),
        ([0, 60, 120, 1e30], "row 4.*out of range"),
        (["0", "1,800", "3,600"], "--decimal"),
        (["soon", "later"], "can't read 'soon'"),
    ],
)
def test_refusals(stamps, message):
    with pytest.raises(InputError, match=message):
        times_of(stamps)
