"""From time stamps, as loggers and spreadsheets write them, to instants. An ambiguous stamp is refused."""

import calendar
import re
import zoneinfo
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta, timezone, tzinfo

import numpy as np
import pandas as pd

from thermogym.data.options import DATE_ORDERS, ReadOptions
from thermogym.data.roles import SECONDS_PER_TIME_UNIT
from thermogym.data.table import CHUNK_ROWS, plain_iso_times
from thermogym.data.values import AmbiguousNumber, Column, parse_number, stated_unit, tidy
from thermogym.errors import InputError

ASSUMED_YEAR = 2001
GAP_STEPS = 5

_STAMP = re.compile(
    r"^(?P<date>.*?)[\sT_,@]*(?<!\d)(?P<hour>\d+):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?(?![\d:])"
    r"\s*(?:(?P<half>[AP])\.?M\b\.?)?\s*(?P<offset>(?:Z|UTC|GMT)?\s*[-+]\d\d?(?::?\d\d)?|Z|UTC|GMT)?(?P<after>.*)$",
    re.IGNORECASE,
)
_CLOCK_PATTERN = re.compile(r"[\sT_,@]*%[HI]:%M(:%S([.,]%f)?)?(\s*%p)?(\s*(%z|%Z|Z))?")
_ZONE_IN_HEADING = re.compile(r"(?<![a-z])(?:utc|gmt)(?![a-z])(\s*[-+]\s*\d\d?(?::?\d\d)?)?", re.IGNORECASE)
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", re.IGNORECASE)
# Where spreadsheets, pandas and databases put a bare time of day.
_DAYS_ZERO = ("1899-12-30", "1899-12-31", "1900-01-01", "1904-01-01", "1970-01-01")
_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}


def usual_step(times: pd.Series) -> pd.Timedelta:
    """The median interval between rows that are in order; zero for a single row."""
    return times.diff().median() if len(times) > 1 else pd.Timedelta(0)


def read_times(columns: list[Column], options: ReadOptions, notes: list[str]) -> pd.Series:
    """The instant of each row, from one column or from a date and a time of day. NaT marks a row to drop."""
    column = columns[0]
    zone = options.file_timezones.get(column.file, options.timezone)
    cells = column.cells if len(columns) == 1 else _join_date_and_clock(*columns)
    numbers = None if "%" in (options.date_format or "") else _as_numbers(replace(column, cells=cells))
    if cells.dtype.kind == "M":
        times = cells
    elif cells.dtype.kind == "m":
        times = pd.Timestamp(0) + cells
    elif numbers is not None:
        times = _from_numbers(numbers, column, options, notes)
    else:
        times = _from_text(cells, column, options.date_format, zone, notes)
    times = times.dt.as_unit("us")
    if times.dt.tz is None and (stated := _ZONE_IN_HEADING.search(column.heading)):
        times = times.dt.tz_localize(_fixed_zone(_offset_minutes((stated[1] or "").replace(" ", "")), column))
    if times.dt.tz is None:
        times = _localize(times.dropna(), column, zone, notes).reindex(times.index)
    return times if times.dt.tz is None else times.dt.tz_convert(options.timezone or zone or times.dt.tz)


def looks_like_stamps(cells: pd.Series) -> bool:
    """Whether most of these cells have both a date and a time of day."""
    texts = _as_text(cells.dropna())
    return bool(len(texts) and texts.str.contains(r"\d\d.*[\sT_]\d\d?:[0-5]\d").mean() > 0.5)


def _as_text(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind == "f" and (cells.dropna() % 1 == 0).all():
        cells = cells.astype("Int64")
    return cells.astype("string").fillna("").str.strip()


def _as_numbers(column: Column) -> pd.Series | None:
    """None if the column doesn't hold numbers."""
    cells = column.cells
    if cells.dtype.kind in "iufMm":
        return cells.astype(float) if cells.dtype.kind in "iuf" else None

    def number(text: str) -> float:
        try:
            value, unit = parse_number(tidy(text), column)
        except AmbiguousNumber as error:
            raise column.error(f"{text!r} {error}") from None
        except ValueError:
            return np.nan
        return np.nan if unit else value

    if _each_distinct(_as_text(cells.iloc[:: len(cells) // 100 + 1]), number).notna().mean() < 0.5:
        return None
    return pd.concat(_each_distinct(texts, number) for texts in _chunks(cells))


def _join_date_and_clock(first: Column, second: Column) -> pd.Series:
    def has_clock(column: Column) -> bool:
        return bool(_as_text(column.cells.head(100)).str.fullmatch(r"\d\d?(:\d\d.*)?").mean() > 0.5)

    date, clock = (second, first) if has_clock(first) else (first, second)
    clocks, hours = _as_text(clock.cells), _as_numbers(clock)
    if hours is not None:
        hours = hours.where(_as_text(date.cells).str.contains(r"\d"))  # not a row of totals
        day_fractions = hours.max() < 1
        if not hours.dropna().between(0, 24).all():
            raise clock.error("the time of day must be HH:MM, HH:MM:SS, an hour or a fraction of a day.")
        clocks = _as_text(pd.to_datetime((hours * (86400 if day_fractions else 3600)).round(), unit="s").dt.time)
        clocks = clocks.mask(hours == 24, "24:00")
    if (full := clocks.str.match(r"\d{4}-\d\d-\d\d.\d\d:")).mean() > 0.5:
        if not clocks[full].str[:10].isin(_DAYS_ZERO).all():
            return clocks  # a full stamp, with the date repeated beside it
        clocks = clocks.str[11:]
    dates, days = _as_text(date.cells), _as_numbers(date)
    if days is not None and days.max() < 100_000:
        dates = _as_text(pd.to_datetime(days, unit="D", origin="1899-12-30").dt.date)
    return (dates.str.removesuffix(" 00:00:00") + " " + clocks).where((dates != "") & (clocks != ""), "")


def _from_numbers(numbers: pd.Series, column: Column, options: ReadOptions, notes: list[str]) -> pd.Series:
    numbers = numbers.where(np.isfinite(numbers))
    unit, middle = stated_unit(column, options), numbers.median()
    step = numbers.dropna().drop_duplicates().sort_values().diff().median()
    is_compact = any(1990 <= middle / 10**digits < 2100 for digits in (4, 8, 10))  # as in 20240131235900
    if is_compact and unit is None and numbers.min() > 0.9 * middle:
        pattern = "%Y%m%d%H%M%S"[: len(str(int(middle))) - 2]
        return pd.to_datetime(_as_text(numbers), format=pattern, errors="coerce")
    if 20_000 < middle < 80_000 and numbers.min() > 20_000 and (unit == "d" or (unit is None and not step >= 0.5)):
        meaning, seconds = "spreadsheet days", ((numbers - 25569) * 86400).round(0 if step * 86400 > 0.9 else 3)
    elif unit in (None, "s", "ms") and (per_s := next((n for n in (1, 1e3, 1e6, 1e9) if 6e8 < middle / n < 5e9), 0)):
        meaning, seconds = "Unix time", numbers / per_s
    elif unit is None and step < 0.5:
        raise column.error(f"it counts in steps of {step:.3g}, but of what? Say, as in --unit time=h (or d, min, s).")
    else:
        meaning, seconds = f"elapsed time in {unit or 's'}", (numbers * SECONDS_PER_TIME_UNIT[unit or "s"]).round(3)
    if (seconds.abs() > 8e9).any():
        row = seconds.abs().idxmax()
        raise column.error(f"{numbers[row]:g} is out of range as {meaning}.", row)
    notes.append(f"time is read as {meaning}")
    return pd.to_datetime((seconds * 1e6).round(), unit="us", utc=meaning == "Unix time")


def _from_text(
    cells: pd.Series, column: Column, date_format: str | None, zone: str | None, notes: list[str]
) -> pd.Series:
    if date_format is None and (times := plain_iso_times(cells)) is not None:
        return times
    parts = pd.concat(_take_apart(texts, date_format) for texts in _chunks(cells))
    dates, clock, has_clock = _without_zone_names(parts["date"], column, zone), parts["clock"], parts["has_clock"]
    if (alone := has_clock & (dates == "")).mean() > 0.5:
        return _from_clock_alone(clock.where(alone), column, notes)
    times = _read_dates(dates, column, date_format, notes) + clock.where(clock < pd.Timedelta(hours=25))
    # Titles, comments and totals start with no digit and show no clock; a last row may have been cut short.
    texts = _as_text(cells[times.isna()])
    unread = texts.str.match(r"\d") | (has_clock[texts.index] & ~texts.str.startswith("#"))
    unread &= texts.index != cells.index[-1]
    if times.isna().all() or (unread & times.notna().cummax()[texts.index]).any() or unread.sum() > 3:
        row = unread.idxmax()
        raise column.error(f"can't read {texts[row][:40]!r} as a time. Correct it, or give a --date-format.", row)
    return _apply_offsets(times, parts["offset"].where(times.notna()), column)


def _chunks(cells: pd.Series) -> Iterator[pd.Series]:
    return (_as_text(cells.iloc[first : first + CHUNK_ROWS]) for first in range(0, len(cells), CHUNK_ROWS))


def _take_apart(texts: pd.Series, date_format: str | None) -> pd.DataFrame:
    if date_format is None:
        texts = texts.str.replace(r"^(\d{8})[T_ ](\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4", regex=True)
    parts = texts.str.extract(_STAMP).fillna("")
    # A market's file gives each interval's end as well, after a dash.
    after = _each_distinct(parts["after"], lambda text: "" if re.match(r"\s*[-–] .*\d:\d\d", text) else text)
    dates = (parts["date"] + " " + after).where(parts["hour"] != "", texts)
    hour, minute, second = (
        _each_distinct(parts[key], lambda text: float(text.replace(",", ".") or 0))
        for key in ("hour", "minute", "second")
    )
    half = _each_distinct(parts["half"], str.upper)
    hour = hour.where(half == "", hour % 12 + 12 * (half == "P"))
    return pd.DataFrame(
        {
            "date": _each_distinct(dates, str.strip),
            "clock": pd.to_timedelta(((hour.where(hour < 1e6) * 3600 + minute * 60 + second) * 1e6).round(), unit="us"),
            "has_clock": (parts["hour"] != "").astype(bool),
            "offset": _each_distinct(parts["offset"], str),
        }
    )


def _each_distinct(texts: pd.Series, convert: Callable[[str], object]) -> pd.Series:
    codes, distinct = pd.factorize(texts)
    return pd.Series(pd.Index([convert(text) for text in distinct]).take(codes), texts.index)


def _without_zone_names(dates: pd.Series, column: Column, zone: str | None) -> pd.Series:
    """A name such as CST or IST means different offsets in different countries, so it only confirms `zone`."""
    pattern = re.compile(r"(?<=\d) +\(?([A-Z]{1,3}[DEST]T|[A-Z]{2}T|MES?Z)\)?(?= \d{4}$|$)")
    names = {match[1] for date in dates.unique() if (match := pattern.search(date))} - {"OCT", "SEPT"}
    if not names:
        return dates
    known = {datetime(2024, month, 1, tzinfo=zoneinfo.ZoneInfo(zone)).tzname() for month in (1, 7)} if zone else set()
    if unknown := {{"MEZ": "CET", "MESZ": "CEST"}.get(name, name) for name in names} - known:
        raise column.error(f"the stamps are in {min(unknown)}. Name that zone, as in --timezone Europe/Berlin.")
    return _each_distinct(dates, lambda date: pattern.sub(lambda match: "" if match[1] in names else match[0], date))


def _from_clock_alone(clock: pd.Series, column: Column, notes: list[str]) -> pd.Series:
    backwards = clock.dropna().diff() < pd.Timedelta(0)
    if backwards.any():
        problem = "the time of day goes back, and there is no date. Name both: --map time=DATE --map time=CLOCK."
        raise column.error(problem, backwards.idxmax())
    notes.append("time has no date")
    return pd.Timestamp(0) + clock


def _read_dates(dates: pd.Series, column: Column, date_format: str | None, notes: list[str]) -> pd.Series:
    """Parse each distinct date once, in every order of day, month and year that `date_format` allows."""
    codes, distinct = pd.factorize(dates)
    if date_format and "%" in date_format:
        pattern, texts = _CLOCK_PATTERN.sub("", date_format).strip(), pd.Series(distinct)
        has_year = bool(re.search("%[Yy]", pattern))
        if not has_year:
            pattern, texts = f"{pattern} %Y", texts + f" {ASSUMED_YEAR}"
        try:
            days = pd.to_datetime(texts, format=pattern, errors="coerce")
        except (ValueError, re.error) as error:
            raise InputError(f"Can't use --date-format {date_format!r}: {error}") from None
    else:
        fields = [_date_fields(text) for text in distinct]
        has_year = 3 in map(len, fields)
        fields = fields if has_year else [[*field, str(ASSUMED_YEAR)] for field in fields]
        orders = {
            order: pd.to_datetime(pd.Series([_iso_date(field, order) for field in fields]), "coerce", format="%Y-%m-%d")
            for order in ([date_format] if date_format else DATE_ORDERS)
        }
        # One day without a year is no real date in either order, and no interval depends on the choice.
        if not (has_year or date_format) and len(distinct) == 1 and orders["month-first"].notna().all():
            orders = {"month-first": orders["month-first"]}
            notes.append(f"its only date, {distinct[0]!r}, is read month first")
        days = _only_reading(orders, distinct, column)
    days = pd.Series(days.array.take(codes), dates.index)
    if not has_year:
        notes.append(f"dates have no year, so the log is taken to start in {ASSUMED_YEAR}")
        new_years = (days.ffill().diff() < pd.Timedelta(days=-300)).cumsum()
        days += pd.to_timedelta(365 * new_years, unit="D")
    return days


def _date_fields(text: str) -> list[str]:
    text = _WEEKDAY.sub("", text)
    compact = re.fullmatch(r"([12]\d{3})(\d\d)(\d\d)", text.strip())
    fields = list(compact.groups()) if compact else re.findall(r"\d+|[^\W\d_]+", text.lower())
    return fields if all(field.isdigit() or field[:3] in _MONTHS for field in fields) else []


def _iso_date(fields: list[str], order: str) -> str:
    """Arrange the fields of a date. A month's name or a leading four-digit year overrides `order`."""
    numbers = [field for field in fields if field.isdigit()]
    if len(fields) != 3 or len(numbers) < 2:
        return ""
    if len(numbers) == 2:
        month = str(_MONTHS[next(field for field in fields if not field.isdigit())[:3]])
        fields, order = [numbers[0], month, numbers[1]], order.replace("month-first", "day-first")
    by_code = dict(zip(DATE_ORDERS["year-first" if len(fields[0]) == 4 else order].split(), fields, strict=True))
    year = by_code["%Y"]
    return f"{('20' if year < '70' else '19') if len(year) == 2 else ''}{year}-{by_code['%m']}-{by_code['%d']}"


def _only_reading(orders: dict[str, pd.Series], texts: pd.Index, column: Column) -> pd.Series:
    most = max(days.count() for days in orders.values())
    fitting = {order: days for order, days in orders.items() if days.count() == most}
    # No log has a row a year, which is what 30/03/21, 31/03/21 would be if read year first.
    fitting = {order: days for order, days in fitting.items() if not days.dropna().dt.year.is_unique} or fitting
    (order, days), *others = fitting.items()
    for other_order, other_days in others:
        if not days.equals(other_days):
            index = ((days != other_days) & days.notna()).idxmax()
            raise column.error(
                f"the dates are ambiguous: {texts[index]!r} may be {days[index]:%d %B %Y} or another day. "
                f"Settle it with --date-format {order} or --date-format {other_order}."
            )
    return days


def _apply_offsets(times: pd.Series, offsets: pd.Series, column: Column) -> pd.Series:
    written = offsets.dropna()
    if (written == "").all():
        return times
    if (written == "").any():
        raise column.error("this stamp has no UTC offset, though others do.", (written == "").idxmax())
    minutes = {text: _offset_minutes(text) for text in written.unique()}
    zones = {shift: _fixed_zone(shift, column) for shift in minutes.values()}
    shifts = offsets.map(minutes).astype(float)
    instants = (times - pd.to_timedelta(shifts, unit="min")).dt.tz_localize("UTC")
    followed = _zone_with(instants.dropna(), times.dropna(), shifts.dropna()) if len(zones) > 1 else None
    return instants.dt.tz_convert(followed or zones[int(shifts[instants.idxmin()])])


def _fixed_zone(minutes: int, column: Column) -> tzinfo:
    if abs(minutes) > 15 * 60:
        raise column.error(f"{minutes / 60:+g} hours is not a UTC offset.")
    return timezone(timedelta(minutes=minutes))


def _zone_with(instants: pd.Series, written: pd.Series, shifts: pd.Series) -> str | None:
    """Any zone whose summer time gives these offsets, so that each row keeps its written time of day."""
    turns = (shifts.diff() != 0) | (shifts.diff(-1) != 0)
    probes = list(zip(instants[turns][:20], shifts[turns][:20], strict=True))
    for name in sorted(zoneinfo.available_timezones()):
        zone = zoneinfo.ZoneInfo(name)
        fits = all(
            instant.to_pydatetime(warn=False).astimezone(zone).utcoffset() == timedelta(minutes=shift)
            for instant, shift in probes
        )
        if fits and (instants.dt.tz_convert(name).dt.tz_localize(None) == written).all():
            return name
    return None


def _offset_minutes(text: str) -> int:
    match = re.search(r"([-+])(\d\d?):?(\d\d)?$", text)
    return int(f"{match[1]}1") * (60 * int(match[2]) + int(match[3] or 0)) if match else 0


def _localize(times: pd.Series, column: Column, zone: str | None, notes: list[str]) -> pd.Series:
    """Place wall-clock times in `zone`. The order of the rows tells the two passes of a repeated hour apart."""
    zero, hour = pd.Timedelta(0), pd.Timedelta(hours=1)
    if (times.diff() < zero).mean() > 0.5:
        times = times.iloc[::-1]
    steps = times.diff()
    step = steps[steps > zero].median()
    if zone is None:
        back = steps[steps < zero]
        put_back = ((back + hour).between(zero, 2 * step)) & times[back.index].dt.hour.isin([23, 0, 1, 2, 3])
        put_back &= times[back.index].dt.month.isin([3, 4, 9, 10, 11]) & (times[back.index].dt.day_of_week >= 4)
        if put_back.any() and len(back) <= max(2, len(times) / 100):
            problem = "the clock goes back an hour, as when summer time ends. Name its zone: --timezone Europe/Berlin."
            raise column.error(problem, put_back.idxmax())
        after = times[steps.between(hour + step / 2, hour + 1.5 * step)]
        after = after[after.dt.month.isin([3, 9, 10]) & (after.dt.day_of_week == 6) & after.dt.hour.isin([2, 3])]
        if len(after):
            notes.append(f"an hour is missing before {after.iloc[0]}; if summer time began then, give --timezone")
        return times
    repeated = times.dt.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
    turned = repeated & ((steps < zero) | ((steps == zero) & (step >= hour)))
    summer = ~turned.groupby(times.dt.normalize()).cummax()
    local = times.dt.tz_localize(zone, ambiguous=summer.to_numpy(), nonexistent="NaT")
    if local.isna().any():
        notes.append(f"{times[local.isna()].iloc[0]} doesn't exist in {zone}, where the clocks went forward")
    return local
