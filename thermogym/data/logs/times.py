"""From time stamps, as loggers and spreadsheets write them, to instants. An ambiguous stamp is refused."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import timezone, tzinfo

import numpy as np
import pandas as pd

from thermogym.data.logs import zones
from thermogym.data.logs.dates import design_days, read_dates
from thermogym.data.logs.table import CHUNK_ROWS, Table, plain_iso_times, plain_name
from thermogym.data.logs.values import AmbiguousNumber, Column, parse_number, stated_unit, tidy
from thermogym.data.options import ReadOptions
from thermogym.data.roles import SECONDS_PER_TIME_UNIT
from thermogym.data.series import YEARS

GAP_STEPS = 5
STRAY = pd.Timedelta(days=5 * 365)  # a few rows this far from the rest come from a clock that was not set
PARTS = {
    "year": ("year", "yr", "yyyy", "jahr"),
    "month": ("month", "mo", "mon", "monat"),
    "day": ("day", "dy", "dd", "dayofmonth", "tag"),
    "hour": ("hour", "hr", "hh", "stunde", "hourending", "he", "time"),
    "minute": ("minute", "min", "mn", "mi"),
    "second": ("second", "sec", "ss", "sekunde"),
}

GB_PERIOD = "settlement period"
_ENDING_NAMES = ("settlementdate", "intervaldatetime")  # of Australia's market
CLOCK = r"\d\d?(:\d\d.*|\s*[-–]\s*\d\d)?"
_STAMP = re.compile(
    r"^(?P<date>.*?)[\sT_,@]*(?<!\d)(?P<hour>\d+):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?(?![\d:])"
    r"\s*(?:(?P<half>[AP])\.?M\b\.?)?\s*(?P<offset>(?:Z|UTC|GMT)?\s*[-+]\d\d?(?::?\d\d)?|Z|UTC|GMT)?(?P<after>.*)$",
    re.IGNORECASE,
)
_END = re.compile(r"(?i)(?<![a-z])(to|end|ending|ende|until|bis|fin|he)(?![a-z])")
_START = re.compile(r"(?i)(?<![a-z])(from|start|starting|begin|beginning|von|anfang|beginn)(?![a-z])")
_ENERGYPLUS = re.compile(r"\d\d/\d\d  \d\d:\d\d:\d\d")
# Where spreadsheets, pandas and databases put a bare time of day.
_DAYS_ZERO = ("1899-12-30", "1899-12-31", "1900-01-01", "1904-01-01", "1970-01-01")


def usual_step(times: pd.Series) -> pd.Timedelta:
    """The median interval between rows that are in order; zero for a single row."""
    return times.diff().median() if len(times) > 1 else pd.Timedelta(0)


def read_times(columns: list[Column], options: ReadOptions, notes: list[str], table: Table) -> pd.Series:
    """The instant of each row, from the columns that hold it. NaT marks a row to drop."""
    if _are_from_and_to(columns):
        first, second = (read_times([column], options, notes, table) for column in columns)
        return first if (first <= second).mean() >= 0.5 else second
    if len(columns) == 2 and plain_name(columns[1].heading) == plain_name(GB_PERIOD):
        days = read_times(columns[:1], ReadOptions(date_format=options.date_format), notes, table)
        return _from_gb_periods(days, columns[1], notes).dt.tz_convert(options.timezone or "Europe/London")
    column, cells, date_format, names = columns[0], columns[0].cells, options.date_format, ""
    if len(columns) > 2:
        cells, date_format = _join_parts(columns, date_format)
    elif len(columns) == 2:
        clock_first = _as_text(column.cells.head(100)).str.fullmatch(CLOCK).mean() > 0.5
        cells = _join_date_and_clock(*(columns[::-1] if clock_first else columns))
    numbers = None if "%" in (date_format or "") else _as_numbers(replace(column, cells=cells))
    if cells.dtype.kind == "M":
        times = cells
    elif cells.dtype.kind == "m":
        times = pd.Timestamp(0) + cells
    elif numbers is not None:
        times = _from_numbers(numbers, column, options, notes)
    else:
        times, names = _from_text(cells, column, date_format, notes)
    times = _without_absurd_dates(times.dt.as_unit("us"), column, notes)
    zone = options.file_timezones.get(column.file, options.timezone)
    if times.dt.tz is None:
        has_dates = times.min() >= pd.Timestamp("1970-01-02") or times.max() < pd.Timestamp(0)
        stated = _stated_zone(columns, names, table if has_dates else None, options)
        notes += [f"the file says that its clock is in {stated}"] if stated else []
        times = _localize(times.dropna(), column, stated, zone, notes).reindex(times.index)
    return times if times.dt.tz is None else times.dt.tz_convert(options.timezone or zone or times.dt.tz)


def ends_interval(columns: list[Column]) -> bool:
    """Whether the file shows that each stamp ends its row's interval: by its heading, or by a day with an hour 24."""
    if _are_from_and_to(columns):
        return False
    if any(names_an_end(column.heading) for column in columns):
        return True
    if len(columns) == 1 and plain_name(columns[0].heading) in _ENDING_NAMES:
        return True
    for column in (column for column in columns if column.cells.dtype.kind != "M"):
        texts = _as_text(column.cells.head(2000))
        if texts.str.fullmatch(rf"([^:]*[\sT])?24:00(:00)?|{_ENERGYPLUS.pattern}").any():
            return True
        if plain_name(column.heading) in PARTS["hour"] and len(columns) > 1 and (texts == "24").any():
            return True
    return False


def names_a_start(heading: str) -> bool:
    return bool(_START.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", heading)))


def names_an_end(heading: str) -> bool:
    return bool(_END.search(re.sub("(?<=[a-z])(?=[A-Z])", " ", heading))) and not names_a_start(heading)


def _are_from_and_to(columns: list[Column]) -> bool:
    def is_whole(cells: pd.Series) -> bool:
        texts = _as_text(cells.dropna())
        has_clock = texts.str.extract(r"(\d\d?:\d\d)")[0].nunique() > 1
        return has_clock and looks_like_stamps(cells) and not texts.str[:10].isin(_DAYS_ZERO).any()

    return len(columns) == 2 and all(is_whole(column.cells.head(100)) for column in columns)


def _stated_zone(columns: list[Column], names: str, table: Table | None, options: ReadOptions) -> tzinfo | None:
    """The zone in the stamps (`names`), else in their headings, else elsewhere in the file."""
    column = columns[0]
    own = options.file_timezones.get(column.file)
    try:
        for text in (names, *(column.heading for column in columns)):
            if stated := zones.zone_in(text):
                return stated
        if names:
            raise zones.UnknownZone(names)
        return zones.zone_beside(table) if table and not own else None
    except zones.UnknownZone as error:
        name, zone = str(error), own or options.timezone
        if own or (
            zone and " or " not in name and (not name.isalpha() or len(name) > 4 or zones.uses_name(zone, name))
        ):
            return None
        raise column.error(
            f"the file says that its clock is in {name!r}, which doesn't settle the zone. Name the clock's zone, "
            f"such as America/Chicago, with {_zone_option(column, zone)}."
        ) from None


def _without_absurd_dates(times: pd.Series, column: Column, notes: list[str]) -> pd.Series:
    if times.isna().all() or (times.max() - times.min() < STRAY and times.max().year in YEARS):
        return times
    absurd = times.notna() & ~times.dt.year.isin(YEARS)
    if absurd.sum() > times.count() / 2:
        row = absurd.idxmax()
        raise column.error(f"the year {times[row].year} is not from {YEARS[0]} to {YEARS[-1]}. Correct the dates.", row)
    ordered = times[~absurd].dropna().sort_values()
    sizes = ordered.groupby((ordered.diff() > STRAY).cumsum()).transform("size")
    few = sizes <= max(1, len(sizes) / 100)
    if few.mean() <= 0.1:
        absurd |= few.reindex(times.index, fill_value=False)
    if absurd.any():
        notes.append(f"row {absurd.idxmax()} is dated {times[absurd].iloc[0].year}, far from the others")
    return times.mask(absurd)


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


def _join_date_and_clock(date: Column, clock: Column) -> pd.Series:
    clocks, hours = _as_text(clock.cells), _as_numbers(clock)
    if hours is not None:
        hours = hours.where(_as_text(date.cells).str.contains(r"\d"))  # not a row of totals
        day_fractions = hours.max() < 1
        if not hours.dropna().between(0, 24).all():
            raise clock.error("the time of day must be HH:MM, HH:MM:SS, an hour or a fraction of a day.")
        clocks = _as_text(pd.to_datetime((hours * (86400 if day_fractions else 3600)).round(), unit="s").dt.time)
        clocks = clocks.mask(hours == 24, "24:00")
    clocks = clocks.str.replace(r"^(\d\d)\s*[-–]\s*\d\d$", r"\1:00", regex=True)  # a market's "00 - 01"
    if (full := clocks.str.match(r"\d{4}-\d\d-\d\d.\d\d:")).mean() > 0.5:
        if not clocks[full].str[:10].isin(_DAYS_ZERO).all():
            return clocks  # a full stamp, with the date repeated beside it
        clocks = clocks.str[11:]
    ends = clocks.str.extract(r"^\d\d?:\d\d[-–](\d\d?:\d\d)$")[0]
    if ends.nunique() > 2:  # 00:00-00:30 is an interval, though it reads like an offset
        clocks = clocks.str.replace(r"[-–].*", "", regex=True)
    dates, days = _as_text(date.cells), _as_numbers(date)
    if days is not None and days.max() < 100_000:
        dates = _as_text(pd.to_datetime(days, unit="D", origin="1899-12-30").dt.date)
    return (dates.str.removesuffix(" 00:00:00") + " " + clocks).where((dates != "") & (clocks != ""), "")


def _join_parts(columns: list[Column], date_format: str | None) -> tuple[pd.Series, str | None]:
    """Stamps and their date format. Parts go by their headings, else from the year or a whole date downwards."""
    named = [next((part for part in PARTS if plain_name(column.heading) in PARTS[part]), "") for column in columns]
    if not all(named) or len(set(named)) < len(named) or not {"month", "day"} <= set(named):
        numbers = _as_numbers(columns[0])
        whole_date = numbers is None or numbers.median() > 10_000
        named = ["date", *list(PARTS)[3:]] if whole_date else list(PARTS)
    parts = dict(zip(named, columns, strict=False))
    if len(parts) < len(columns) or ("year" in parts and _as_text(parts["year"].cells).str.len().median() < 2):
        raise columns[0].error("give the columns of time in the order year, month, day, hour, minute, second.")
    if "date" in parts:
        dates = _as_text(parts["date"].cells)
    else:
        first, *rest = (_as_text(parts[part].cells) for part in ("year", "month", "day") if part in parts)
        dates = first.str.cat(rest, sep="-").where(rest[-1] != "", "")
        date_format = "year-first" if "year" in parts else "month-first"
    if "hour" not in parts:
        return dates, date_format
    clock, finer = parts["hour"], [_as_text(parts[part].cells) for part in ("minute", "second") if part in parts]
    if finer and _as_numbers(clock) is not None:
        two_digits = [texts.str.replace(r"^(\d)\b", r"0\1", regex=True) for texts in finer]
        clock = replace(clock, cells=_as_text(clock.cells).str.cat(two_digits, sep=":"))
    return _join_date_and_clock(replace(columns[0], cells=dates), clock), date_format


def _from_gb_periods(days: pd.Series, column: Column, notes: list[str]) -> pd.Series:
    """They count the half-hours since midnight, of which a day that changes its clocks has 46 or 50."""
    periods = _as_numbers(column)
    if periods is None or periods.min() < 1 or not 46 <= periods.max() <= 50:
        raise column.error("these are not a day's half-hours, from 1 to 48. Give the time of day instead, as HH:MM.")
    notes.append("settlement periods are read as the half-hours of Great Britain's clock")
    midnights = days.dt.tz_localize(None).dt.tz_localize("Europe/London")
    return (midnights + pd.to_timedelta((periods - 1) * 30, unit="min")).dt.as_unit("us")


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


def _from_text(cells: pd.Series, column: Column, date_format: str | None, notes: list[str]) -> tuple[pd.Series, str]:
    """The times, and the short names of zones that are written in them."""
    if date_format is None and (times := plain_iso_times(cells)) is not None:
        return times, ""
    parts = pd.concat(_take_apart(texts, date_format) for texts in _chunks(cells))
    (dates, names), clock, has_clock = _without_zone_names(parts["date"]), parts["clock"], parts["has_clock"]
    if _as_text(cells.head(100)).str.fullmatch(_ENERGYPLUS).mean() > 0.5:
        date_format = date_format or "month-first"
        design = design_days(dates, clock, notes)
        cells, dates = cells.mask(design), dates.mask(design, "")
        has_clock &= ~design
    if (alone := has_clock & (dates == "")).mean() > 0.5:
        return _from_clock_alone(clock.where(alone), column, notes), names
    times = read_dates(dates, column, date_format, notes) + clock.where(clock < pd.Timedelta(hours=25))
    # Titles, comments and totals start with no digit and show no clock; a last row may have been cut short.
    texts = _as_text(cells[times.isna()])
    unread = texts.str.match(r"\d") | (has_clock[texts.index] & ~texts.str.startswith("#"))
    unread &= texts.index != cells.index[-1]
    if times.isna().all() or (unread & times.notna().cummax()[texts.index]).any() or unread.sum() > 3:
        row = unread.idxmax()
        fix = "Correct it or delete the row" if times.count() > len(times) / 2 else "Give the dates' --date-format"
        raise column.error(f"can't read {texts[row][:40]!r} as a time. {fix}.", row)
    times = _without_absurd_dates(times, column, notes)
    offsets = parts["offset"].where(times.notna())
    if names == "BST" and (offsets.str.upper() == "GMT").any():
        return times, "GMT/BST"
    return _apply_offsets(times, offsets, column), names


def _chunks(cells: pd.Series) -> Iterator[pd.Series]:
    return (_as_text(cells.iloc[first : first + CHUNK_ROWS]) for first in range(0, len(cells), CHUNK_ROWS))


def _take_apart(texts: pd.Series, date_format: str | None) -> pd.DataFrame:
    if date_format is None:
        texts = texts.str.replace(r"^(\d{8})[T_ ](\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4", regex=True)
        texts = texts.str.replace(r"^(\d{8}):(\d\d)(\d\d)$", r"\1 \2:\3", regex=True)
    parts = texts.str.extract(_STAMP).fillna("")
    # A market's file gives each interval's end as well, after a dash.
    after = _each_distinct(parts["after"], lambda text: re.sub(r"\s*[-–] .*\d:\d\d.*", "", text))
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


def _without_zone_names(dates: pd.Series) -> tuple[pd.Series, str]:
    pattern = re.compile(
        r"(?i)(?<=\d) +\(?(?!OCT|SEPT|AUGUST|SAT)([A-Z]{1,3}[DEST]T|[A-Z]{2}T|MES?Z|MSK)\)?(?= \d{4}$|$)"
    )
    names = {match[1].upper() for date in dates.unique() if (match := pattern.search(date))}
    return (_each_distinct(dates, lambda date: pattern.sub("", date)) if names else dates), "/".join(sorted(names))


def _from_clock_alone(clock: pd.Series, column: Column, notes: list[str]) -> pd.Series:
    backwards = clock.dropna().diff() < pd.Timedelta(0)
    if backwards.any():
        problem = "the time of day goes back, and there is no date. Name both: --map time=DATE --map time=CLOCK."
        raise column.error(problem, backwards.idxmax())
    notes.append("time has no date")
    return pd.Timestamp(0) + clock


def _apply_offsets(times: pd.Series, offsets: pd.Series, column: Column) -> pd.Series:
    written = offsets.dropna()
    if (written == "").all():
        return times
    if (written == "").any():
        raise column.error("this stamp has no UTC offset, though others do.", (written == "").idxmax())
    minutes = {text: zones.offset_minutes(text) for text in written.unique()}
    try:
        fixed = {shift: zones.fixed_zone(shift) for shift in minutes.values()}
    except zones.UnknownZone as error:
        raise column.error(f"{error} is no offset that a clock can have.") from None
    shifts = offsets.map(minutes).astype(float)
    instants = (times - pd.to_timedelta(shifts, unit="min")).dt.tz_localize("UTC")
    followed = zones.zone_with(instants.dropna(), times.dropna(), shifts.dropna()) if len(fixed) > 1 else None
    return instants.dt.tz_convert(followed or fixed[int(shifts[instants.idxmin()])])


def _localize(
    times: pd.Series, column: Column, stated: tzinfo | None, given: str | None, notes: list[str]
) -> pd.Series:
    """A stated offset holds for all rows, unless they show that the clock left it for summer time."""
    zone = stated or given
    if (zone is None or isinstance(zone, timezone)) and (change := zones.clock_change(times)):
        row, what, example = change
        if stated is None:
            problem = f"the clock {what}. Name its own zone, as in --timezone {example or 'America/Santiago'}."
            error = zones.ClockChange(str(column.error(problem, row)))
            error.zone = example
            raise error
        if not given or zones.on_clock(times[[times.idxmin()]], given).iloc[0] != times.min().tz_localize(stated):
            problem = f"the file says that its clock is in {stated}, but it {what}. Name the clock's own zone"
            raise column.error(f"{problem} with {_zone_option(column, given)}.", row)
        zone = given
    if zone is None:
        return times
    local = zones.on_clock(times, zone)
    if local.isna().any():
        notes.append(f"{times[local.isna()].iloc[0]} doesn't exist in {zone}, where the clocks went forward")
    return local


def _zone_option(column: Column, given: str | None) -> str:
    return f"--timezone {column.file}:ZONE" if given else "--timezone ZONE"
