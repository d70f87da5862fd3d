"""From time stamps, as loggers and spreadsheets write them, to instants. An ambiguous stamp is refused."""

import calendar
import re
from datetime import timedelta, timezone, tzinfo

import numpy as np
import pandas as pd

from thermogym.data.options import DATE_ORDERS, ReadOptions
from thermogym.data.roles import SECONDS_PER_TIME_UNIT
from thermogym.data.values import Column, stated_unit
from thermogym.errors import InputError

ASSUMED_YEAR = 2001
GAP_STEPS = 5

_STAMP = re.compile(
    r"^(?P<date>.*?)[\sT_,@]*(?<!\d)(?P<hour>\d+):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:[.,]\d+)?))?(?![\d:])"
    r"\s*(?:(?P<half>[AP])\.?M\b\.?)?\s*(?P<offset>(?:Z|UTC|GMT)?\s*[-+]\d\d?(?::?\d\d)?|Z|UTC|GMT)?(?P<after>.*)$",
    re.IGNORECASE,
)
_CLOCK_PATTERN = re.compile(r"[\sT_,@]*%[HI]:%M(:%S([.,]%f)?)?(\s*%p)?(\s*(%z|%Z|Z))?")
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", re.IGNORECASE)
_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}


def usual_step(times: pd.Series) -> pd.Timedelta:
    """The median interval between rows that are in order; zero for a single row."""
    return times.diff().median() if len(times) > 1 else pd.Timedelta(0)


def read_times(columns: list[Column], options: ReadOptions, notes: list[str]) -> pd.Series:
    """The instant of each row, from one column or from a date and a time of day. NaT marks a row to drop."""
    column = columns[0]
    cells = column.cells if len(columns) == 1 else _join_date_and_clock(*columns)
    numbers = None if "%" in (options.date_format or "") else _as_numbers(cells)
    if cells.dtype.kind == "M":
        times = cells
    elif cells.dtype.kind == "m":
        times = pd.Timestamp(0) + cells
    elif numbers is not None:
        times = _from_numbers(numbers, column, options, notes)
    else:
        times = _from_text(_as_text(cells), column, options, notes)
    times = times.dt.as_unit("us")
    if times.dt.tz is None and re.search(r"(?<![a-z])(utc|gmt)(?![a-z]|\s*[-+])", column.heading, re.IGNORECASE):
        times = times.dt.tz_localize("UTC")
    if times.dt.tz is not None:
        return times.dt.tz_convert(options.timezone or times.dt.tz)
    return _localize(times.dropna(), column, options.timezone, notes).reindex(times.index)


def _as_text(cells: pd.Series) -> pd.Series:
    if cells.dtype.kind == "f" and (cells.dropna() % 1 == 0).all():
        cells = cells.astype("Int64")
    return cells.astype("string").fillna("").str.strip()


def _as_numbers(cells: pd.Series) -> pd.Series | None:
    if cells.dtype.kind in "iufMm":
        return cells.astype(float) if cells.dtype.kind in "iuf" else None
    if _as_text(cells.iloc[:: len(cells) // 100 + 1]).str.fullmatch(r"-?\d+([.,]\d+)?([eE][-+]?\d+)?").mean() < 0.5:
        return None
    return pd.to_numeric(_as_text(cells).str.replace(",", "."), errors="coerce").astype(float)


def _join_date_and_clock(first: Column, second: Column) -> pd.Series:
    def has_clock(column: Column) -> bool:
        return bool(_as_text(column.cells.head(100)).str.fullmatch(r"\d\d?(:\d\d.*)?").mean() > 0.5)

    date, clock = (second, first) if has_clock(first) else (first, second)
    clocks, hours = _as_text(clock.cells), _as_numbers(clock.cells)
    if hours is not None:
        day_fractions = hours.max() < 1
        if not hours.dropna().between(0, 24).all():
            raise clock.error("the time of day must be HH:MM, HH:MM:SS, an hour or a fraction of a day.")
        clocks = _as_text(pd.to_datetime((hours * (86400 if day_fractions else 3600)).round(), unit="s").dt.time)
        clocks = clocks.mask(hours == 24, "24:00")
    if clocks.str.match(r"\d{4}-\d\d-\d\d.\d\d:").mean() > 0.5:
        return clocks  # a full stamp, with the date repeated beside it
    dates, days = _as_text(date.cells), _as_numbers(date.cells)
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


def _from_text(texts: pd.Series, column: Column, options: ReadOptions, notes: list[str]) -> pd.Series:
    if options.date_format is None and texts.str.fullmatch(r"[12]\d{3}-\d\d-\d\d[ T]\d\d:\d\d:\d\d(\.\d+)?").all():
        times = pd.to_datetime(texts, format="ISO8601", errors="coerce")  # the usual case, many times quicker
        if times.notna().all():
            return times
    if options.date_format is None:
        texts = texts.str.replace(r"^(\d{8})[T_ ](\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4", regex=True)
    parts = texts.str.extract(_STAMP).fillna("")
    dates = (parts["date"] + " " + parts["after"]).where(parts["hour"] != "", texts).str.strip()
    hour, minute, second = (
        pd.to_numeric(parts[key].str.replace(",", ".").replace("", "0")).astype(float)
        for key in ("hour", "minute", "second")
    )
    hour = hour.where(parts["half"] == "", hour % 12 + 12 * (parts["half"].str.upper() == "P"))
    clock = pd.to_timedelta(((hour.where(hour < 1e6) * 3600 + minute * 60 + second) * 1e6).round(), unit="us")
    if ((parts["hour"] != "") & (dates == "")).mean() > 0.5:
        return _from_clock_alone(clock.where((parts["hour"] != "") & (dates == "")), column, notes)
    times = _read_dates(dates, column, options.date_format, notes) + clock.where(hour <= 24)
    # Titles, comments and totals start with no digit and show no clock; a last row may have been cut short.
    unread = times.isna() & (texts.str.match(r"\d") | ((parts["hour"] != "") & ~texts.str.startswith("#")))
    unread.iloc[-1] = False
    if times.isna().all() or (unread & times.notna().cummax()).any() or unread.sum() > 3:
        row = unread.idxmax()
        raise column.error(f"can't read {texts[row][:40]!r} as a time. Correct it, or give a --date-format.", row)
    return _apply_offsets(times, parts["offset"].where(times.notna()), column)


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
    if max(map(abs, minutes.values())) > 15 * 60:
        raise column.error(f"one of {', '.join(list(minutes)[:4])} is not a UTC offset.")
    shifts = offsets.map(minutes).astype(float)
    instants = (times - pd.to_timedelta(shifts, unit="min")).dt.tz_localize("UTC")
    zone: tzinfo = timezone(timedelta(minutes=shifts[instants.idxmin()]))
    return instants.dt.tz_convert(zone)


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
        return times
    repeated = times.dt.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
    turned = repeated & ((steps < zero) | ((steps == zero) & (step >= hour)))
    summer = ~turned.groupby(times.dt.normalize()).cummax()
    local = times.dt.tz_localize(zone, ambiguous=summer.to_numpy(), nonexistent="NaT")
    if local.isna().any():
        notes.append(f"{times[local.isna()].iloc[0]} doesn't exist in {zone}, where the clocks went forward")
    return local
