"""From dates, as people and programs write them, to days. A date that fits two readings is refused."""

import calendar
import re

import pandas as pd

from thermogym.data.logs.values import Column
from thermogym.data.options import DATE_ORDERS
from thermogym.errors import InputError

PLAIN_YEAR, LEAP_YEAR = 2001, 2004  # for dates that have no year
_CLOCK_PATTERN = re.compile(r"[\sT_,@]*%[HI]:%M(:%S([.,]%f)?)?(\s*%p)?(\s*(%z|%Z|Z))?")
_WEEKDAY = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b", re.IGNORECASE)
_MONTHS = {name.lower(): number for number, name in enumerate(calendar.month_abbr) if name}


def read_dates(dates: pd.Series, column: Column, date_format: str | None, notes: list[str]) -> pd.Series:
    """Parse each distinct date once, in every order of day, month and year that `date_format` allows."""
    codes, distinct = pd.factorize(dates)
    if date_format and "%" in date_format:
        pattern, texts = _CLOCK_PATTERN.sub("", date_format).strip(), pd.Series(distinct)
        has_year = bool(re.search("%[Yy]", pattern))
        if not has_year:
            pattern, texts = f"{pattern} %Y", texts + f" {LEAP_YEAR}"
        try:
            days = pd.to_datetime(texts, format=pattern, errors="coerce")
        except (ValueError, re.error) as error:
            raise InputError(f"Can't use --date-format {date_format!r}: {error}") from None
    else:
        fields = [_date_fields(text) for text in distinct]
        has_year = 3 in map(len, fields)
        fields = fields if has_year else [[*field, str(LEAP_YEAR)] for field in fields]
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
        new_years = (days.ffill().diff() < pd.Timedelta(days=-300)).cumsum()
        leap_day = days == pd.Timestamp(LEAP_YEAR, 2, 29)
        first_year = LEAP_YEAR - new_years[leap_day.idxmax()] if leap_day.any() else PLAIN_YEAR
        notes.append(f"dates have no year, so the log is taken to start in {first_year}")
        numbers = (first_year + new_years) * 10_000 + days.dt.month * 100 + days.dt.day
        days = pd.to_datetime(numbers.astype("Int64").astype("string"), format="%Y%m%d", errors="coerce")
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


def design_days(dates: pd.Series, clock: pd.Series, notes: list[str]) -> pd.Series:
    """EnergyPlus may write single days of extreme weather, for sizing, ahead of the period that it simulates."""
    days = pd.to_datetime(f"{LEAP_YEAR}/" + dates, format="%Y/%m/%d", errors="coerce").ffill()
    periods = days.groupby(((days + clock).diff().dt.days % 366 > 2).cumsum())
    lasting = periods.transform("nunique") > 1
    design = ~lasting.cummax() & lasting.any()
    if design.any():
        notes.append("the design days ahead of the simulated period are left out")
    return design
