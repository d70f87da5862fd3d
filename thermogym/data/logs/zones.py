"""Which clock a file's stamps are on: the zone that it states, and the changes of summer time that its rows show."""

import functools
import re
import zoneinfo
from datetime import datetime, timedelta, timezone, tzinfo

import pandas as pd

from thermogym.data.logs.table import Table, plain_name
from thermogym.errors import InputError

HOUR = pd.Timedelta(hours=1)
# Between them, these change their clocks at the same times of day as nearly all zones that do.
CHANGING_ZONES = (
    *("Europe/Berlin", "Europe/London", "Europe/Helsinki", "America/New_York"),
    *("Australia/Sydney", "Pacific/Auckland"),
)

# Names for a clock that follows summer time. Markets write CET all year, and the tz database agrees.
_LOCAL_NAMES = {
    "Europe/Berlin": r"CET|MEZ|Central Europe\w* (Standard )?Time|(W\. Europe|Romance) Standard Time",
    "Europe/Helsinki": r"EET|Eastern European Time",
    "Europe/Lisbon": r"WET",
    "Europe/London": r"GMT\W+BST|BST\W+GMT|GMT Standard Time|UK time",
    "America/New_York": r"E[SD]T\W+E[SD]T|EP?T|Eastern (Prevailing )?Time",
    "America/Chicago": r"C[SD]T\W+C[SD]T|CP?T|Central (Prevailing )?Time",
    "America/Denver": r"M[SD]T\W+M[SD]T|MP?T|Mountain (Prevailing )?Time",
    "America/Los_Angeles": r"P[SD]T\W+P[SD]T|PP?T|Pacific (Prevailing )?Time",
    "Australia/Sydney": r"AE[SD]T\W+AE[SD]T|AET",
    "Pacific/Auckland": r"NZ[SD]T\W+NZ[SD]T|NZT",
}
_OFFSETS_H = {
    **{"CEST": 2, "MESZ": 2, "EEST": 3, "WEST": 1, "BST": 1, "MSK": 3, "SAST": 2, "BRT": -3, "HST": -10},
    **{"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "AKST": -9, "AKDT": -8},
    **{"JST": 9, "KST": 9, "SGT": 8, "HKT": 8, "AWST": 8, "ACST": 9.5, "AEST": 10, "AEDT": 11, "NZST": 12, "NZDT": 13},
}
_SHARED_NAMES = r"CST|IST|AST"  # each means different offsets in different countries
_OFFSET = r"[-+]\s*\d\d?(?:\.\d+|:?\d\d)?(?!\d)"
_ZONE_KEY = re.compile(r"(?i)time[ _]?zone|zeitzone|\btz(\b|_)|utc[ _]?offset|offset (from|to) utc")


class UnknownZone(ValueError):
    """A zone is stated, but its name doesn't settle which."""


class ClockChange(InputError):
    """The rows show a change of summer time, at the time when `zone` has one."""

    zone: str


def zone_in(text: str) -> tzinfo | None:
    """The zone that a heading or a remark names, if any.

    >>> [str(zone_in(text)) for text in ("Time, GMT+02:00", "MTU (CET/CEST)", "timestamp_utc", "Time")]
    ['UTC+02:00', 'Europe/Berlin', 'UTC', 'None']
    """
    text = text.replace("−", "-").replace("–", "-")
    for path in re.findall(r"[a-z]+(?:/[\w+-]+)+", text.casefold()):
        if path in _zone_names():
            return zoneinfo.ZoneInfo(_zone_names()[path])
    text = re.sub(r"_|(?<=[a-z])(?=[A-Z]{3})|(?i:(?<=time)|(?<=hour)|(?<=stamp))(?=(?i:utc|gmt))", " ", text)
    offset = re.search(rf"(?i)(?:\b(?:UTC|GMT)\s*|[(\[](?=[-+]\d\d:?\d\d))({_OFFSET})(?:\) +(\w+))?", text)
    # Windows names a zone by its winter offset and its cities.
    if offset and offset[2] and (cities := [name for name in _zone_names() if name.endswith(f"/{offset[2].lower()}")]):
        return zoneinfo.ZoneInfo(_zone_names()[cities[0]])
    for name, pattern in _LOCAL_NAMES.items():
        match = re.search(rf"(?i)\b({pattern})\b", text)
        # An offset says more than a short name. Two letters are a word in some language, unless they come last.
        if match and len(match[0]) > (3 if offset else 2 if re.search(r"\w", text[match.end() :]) else 0):
            return zoneinfo.ZoneInfo(name)
    if offset:
        return fixed_zone(offset_minutes(offset[1]))
    if short := re.search(rf"(?i)\b({'|'.join(_OFFSETS_H)})\b", text):
        return fixed_zone(round(60 * _OFFSETS_H[short[0].upper()]))
    if re.search(r"(?i)\b(UTC|GMT|Zulu)\b|[(\[]Z[)\]]", text):
        return fixed_zone(0)
    if unsettled := re.search(rf"(?i)\b({_SHARED_NAMES}|(?!local)\w+ (Standard|Daylight) Time)\b", text):
        raise UnknownZone(unsettled[0])
    return None


def zone_beside(table: Table) -> tzinfo | None:
    """The zone that a title above the header, or a column of its own, gives for the stamps."""
    remarks = [" ".join(row) for row in table.titles if not any(map(_ZONE_KEY.search, row[1:])) or len(row) < 3]
    # Titles may be a small table of their own, with names over values.
    for names, values in zip(table.titles, table.titles[1:], strict=False):
        pairs = [f"{name} {value}" for name, value in zip(names, values, strict=False) if _ZONE_KEY.search(name)]
        remarks += pairs[:1] if len(names) >= 3 else []
    for position, name in enumerate(table.header):
        if re.fullmatch(r"timezone(name|id)?|zeitzone|tz(cd)?", plain_name(name)):
            remarks.append(f"{name} {'/'.join(map(str, table.cells[position].dropna().unique()[:2]))}")
    zones = {str(zone): zone for remark in remarks if (zone := _zone_in_remark(remark))}
    named = [zone for zone in zones.values() if isinstance(zone, zoneinfo.ZoneInfo)]
    offsets = {day.utcoffset() for zone in named for day in winter_and_summer(zone.key)}
    found = named + [zone for zone in zones.values() if zone not in named and zone.utcoffset(None) not in offsets]
    if len(found) > 1:
        raise UnknownZone(" or ".join(map(str, found)))
    return found[0] if found else None


def _zone_in_remark(remark: str) -> tzinfo | None:
    if key := _ZONE_KEY.search(remark):
        value = re.sub(r"^_\w+", "", remark[key.end() :]).strip(" :=,;\t\"'")
        if re.fullmatch(r"[-+]?\d+(\.\d+|:\d\d)?", value):
            in_seconds = "seconds" in remark.casefold()
            return fixed_zone(round(float(value) / 60) if in_seconds else offset_minutes(value))
        zone = zone_in(value) or zone_in(remark[: key.start()])
        if zone is None and re.search(r"\w", value) and not re.search(r"(?i)lo[ck]al|none|n/a", value):
            raise UnknownZone(value[:40])
        return zone
    # The zone of a single stamp, such as the time of the export, needn't be that of the rows.
    remark = re.sub(r"(?i)\d:\d\d:\d\d\S*( [AP]M)?( \S+)?|(?<![-+\d])\d\d?:\d\d( [AP]M)?( \S+)?", "", remark)
    if re.search(r"(?i)\b(times?|(time)?stamps?|dates?|clock|zeit\w*)\b.*\b(in|are)\b", remark):
        return zone_in(remark)
    # Among other words, only what can't be anything else.
    return zone_in(" ".join(re.findall(rf"(?i)\w+/[\w/+-]+|\b(?:UTC|GMT|CES?T)\b(?:\s*{_OFFSET}|/BST)?", remark)))


def uses_name(zone: str, name: str) -> bool:
    """Whether a short name, such as IST, is one of this zone's."""
    return name.upper() in {day.tzname() for day in winter_and_summer(zone)}


def winter_and_summer(zone: str) -> list[datetime]:
    return [datetime(2024, month, 1, tzinfo=zoneinfo.ZoneInfo(zone)) for month in (1, 7)]


@functools.cache
def _zone_names() -> dict[str, str]:
    return {name.casefold(): name for name in sorted(zoneinfo.available_timezones())}


def offset_minutes(text: str) -> int:
    """
    >>> [offset_minutes(text) for text in ("GMT-05:30", "+0200", "5.5", "Z")]
    [-330, 120, 330, 0]
    """
    match = re.search(r"([-+]?)\s*(\d\d?\.\d+|\d\d??):?(\d\d)?$", text)
    return int(f"{match[1]}1") * round(60 * float(match[2]) + int(match[3] or 0)) if match else 0


def fixed_zone(minutes: int) -> tzinfo:
    if abs(minutes) > 15 * 60:
        raise UnknownZone(f"UTC{minutes / 60:+g}")
    return timezone(timedelta(minutes=minutes))


def zone_with(instants: pd.Series, written: pd.Series, shifts_min: pd.Series) -> str | None:
    """Any zone whose summer time gives these offsets, so that each row keeps its written time of day."""
    turns = (shifts_min.diff() != 0) | (shifts_min.diff(-1) != 0)
    probes = list(zip(instants[turns][:20], shifts_min[turns][:20], strict=True))
    for name in _zone_names().values():
        zone = zoneinfo.ZoneInfo(name)
        fits = all(
            instant.to_pydatetime(warn=False).astimezone(zone).utcoffset() == timedelta(minutes=shift)
            for instant, shift in probes
        )
        if fits and (instants.dt.tz_convert(name).dt.tz_localize(None) == written).all():
            return name
    return None


def on_clock(times: pd.Series, zone: str | tzinfo) -> pd.Series:
    """Place wall-clock times in `zone`; NaT where it skips them. Row order tells a repeated hour's passes apart."""
    times, steps, step = _oldest_first(times)
    repeated = times.dt.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
    turned = repeated & ((steps < pd.Timedelta(0)) | ((steps == pd.Timedelta(0)) & (step >= HOUR)))
    summer = ~turned.groupby(times.dt.normalize()).cummax()
    return times.dt.tz_localize(zone, ambiguous=summer.to_numpy(), nonexistent="NaT")


def clock_change(times: pd.Series) -> tuple[object, str, str] | None:
    """The first row at which wall-clock times follow summer time, what they do there, and a zone that does so."""
    times, steps, step = _oldest_first(times)
    if not step <= HOUR:
        return None
    back = steps.between(-HOUR, -HOUR + 2 * step) & (steps <= pd.Timedelta(0) if step == HOUR else steps < -step / 2)
    back &= (steps.le(pd.Timedelta(0)) if step == HOUR else steps.lt(pd.Timedelta(0))).sum() <= max(2, len(times) / 100)
    forward = steps.between(HOUR + step / 2, HOUR + 1.5 * step)
    for zone in CHANGING_ZONES:
        twice = times[back].dt.tz_localize(zone, ambiguous="NaT", nonexistent="shift_forward").isna()
        if twice.any():
            return twice.idxmax(), "goes back an hour, as when summer time ends", zone
        if (gone := skipped(times[forward] - steps[forward] / 2, zone)).any() and not skipped(times, zone).any():
            return gone.idxmax(), "skips an hour, as when summer time begins", zone
    # Other zones change on other days, but also on a weekend night in spring or autumn.
    night = times[back & (steps < pd.Timedelta(0))].dt
    elsewhere = night.hour.isin([23, 0, 1, 2, 3]) & night.month.isin([3, 4, 9, 10, 11]) & (night.day_of_week >= 4)
    return (elsewhere.idxmax(), "goes back an hour, as when summer time ends", "") if elsewhere.any() else None


def skipped(times: pd.Series, zone: str | tzinfo) -> pd.Series:
    """Which of these wall-clock times never come in `zone`."""
    return times.dt.tz_localize(zone, ambiguous=True, nonexistent="NaT").isna()


def _oldest_first(times: pd.Series) -> tuple[pd.Series, pd.Series, pd.Timedelta]:
    """Also the step before each row, and the usual one."""
    if (times.diff() < pd.Timedelta(0)).mean() > 0.5:
        times = times.iloc[::-1]
    steps = times.diff()
    return times, steps, steps[steps > pd.Timedelta(0)].median()
