"""`read_log`: users' files in, runs of one plant out, with an account of what was understood."""

import itertools
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from thermogym.data.logs.doubts import open_doubt, unusual
from thermogym.data.logs.intervals import time_weights_s
from thermogym.data.logs.layout import Layout, check_options_apply
from thermogym.data.logs.streams import FileReading, Stream, read_file
from thermogym.data.logs.table import Source
from thermogym.data.logs.times import GAP_STEPS, usual_step
from thermogym.data.options import ReadOptions
from thermogym.data.roles import ROLES, TEMPERATURE, column_order
from thermogym.errors import InputError
from thermogym.plant import find_plant

# Where rows come only with a change, a join adds some to a silence, which would otherwise look like a gap.
LONGEST_QUIET = pd.Timedelta(minutes=5)
LONGEST_SILENCE = pd.Timedelta(days=1)


@dataclass(frozen=True, eq=False)
class Log:
    """Measurements of one plant.

    Attributes:
        runs: A frame for each run: `time`, strictly increasing, and a float column per role in its default unit,
            NaN where missing. A list of operating points may have no `time`.
        row_times: For each run, the time of every data row in the file's own order, repeats included; for a join,
            the times of all its files; NaT for a log without time.
        reading_times: Where in its run each of those rows is. A mean is moved from its stamp to its interval's middle.
        blank_roles: The roles whose columns have no values.
    """

    runs: list[pd.DataFrame] = field(repr=False)
    row_times: list[pd.Series] = field(repr=False)
    reading_times: list[pd.Series] = field(repr=False)
    _files: list[FileReading] = field(repr=False)
    _notes: tuple[str, ...] = ()
    _timezone: str | None = None
    blank_roles: tuple[str, ...] = field(default=(), repr=False)

    @property
    def clock(self) -> str:
        """Whose time of day the runs keep: a zone's name, "local", "elapsed", or "UTC" if the local zone is unknown."""
        if self._timezone:
            return "Etc/UTC" if self._timezone == "UTC" else self._timezone
        clocks = [_clock_of(run["time"]) for run in self.runs if "time" in run]
        return next((clock for clock in ("elapsed", "UTC") if clock in clocks), clocks[0] if clocks else "local")

    @property
    def roles(self) -> list[str]:
        """The roles that the runs have, besides `time`."""
        return [role for role in self.runs[0].columns if role != "time"]

    @property
    def names(self) -> list[str]:
        """The files' names, without their folders."""
        return [file.name for file in self._files]

    @property
    def ignored(self) -> list[str]:
        """The columns that were given no role."""
        return [name for file in self._files for name in file.ignored]

    def in_one_file(self, *roles: str) -> bool:
        """Whether some file has values of all these roles, and so has them on one clock."""
        return any(file.units.keys() >= set(roles) for file in self._files)

    def stated_unit(self, role: str) -> str | None:
        """The unit that the options or the files give for `role`; None if one of them leaves it to the default."""
        units = [file.units[role] for file in self._files if role in file.units]
        return units[0] if units and None not in units else None

    def mean_over_s(self, role: str) -> float:
        """The length of the intervals that the role's values are known to be means over; 0 if they may be states."""
        return max(file.mean_over_s.get(role, 0.0) for file in self._files)

    @property
    def doubts(self) -> list[str]:
        """Units that the files leave open, each with the option that states it."""
        return [
            f"{file.name}: {file.doubts[role]}." for file in self._files for role in self.roles if role in file.doubts
        ]

    @property
    def shows_ends(self) -> bool:
        """Whether the files show that each stamp ends its row's interval, as by an hour 24."""
        return all(file.shows_ends for file in self._files)

    def to_tidy(self) -> pd.DataFrame:
        """As `to_frame`, with a unit in each heading that would be in doubt without one, to be saved and read again."""
        frame, headings = self.to_frame(), {}
        for name in self.roles:
            unit = self.stated_unit(name)
            if unit and (name == "price" or unusual(name, frame[name]) or open_doubt(name, frame[name])):
                is_level = ROLES[name].may_be_state and unit in ("level", "%")
                headings[name] = f"{name} ({'level' if is_level else ROLES[name].unit})"
        return frame.rename(columns=headings)

    def to_frame(self) -> pd.DataFrame:
        """All runs in one table, in time order. Runs that overlap in time can't share one."""
        if "time" not in self.runs[0]:
            return pd.concat(self.runs, ignore_index=True)
        runs = sorted(_in_one_zone(self.runs, ", ".join(self.names)), key=lambda run: run["time"].iloc[0])
        frame = pd.concat(runs, ignore_index=True)
        if not frame["time"].is_monotonic_increasing:
            raise InputError(f"{', '.join(self.names)}: these runs overlap in time. Save them one at a time.")
        return frame

    def describe(self) -> str:
        """What was understood: columns, units, span, step, gaps, and all that was dropped or ignored."""
        lines = [f"Read {sum(file.rows for file in self._files):,} rows with {', '.join(self.roles)}."]
        for file in self._files:
            lines.append(f"{file.name}: {file.rows:,} rows")
            lines += [f"  {role:<20} {origin}" for role, origin in file.origins]
            if file.ignored:
                more = f" and {len(file.ignored) - 12} more" if len(file.ignored) > 12 else ""
                lines.append(f"  Ignored: {', '.join(file.ignored[:12])}{more}")
            lines += [f"  Note: {note}" for note in dict.fromkeys([*file.notes, *file.doubts.values()])]
            lines += [f"  {_describe_steps(stream)}" for stream in file.streams if "time" in stream.frame]
        streams = [stream for file in self._files for stream in file.streams]
        levels = {role for file in self._files for role, unit in file.units.items() if unit in ("level", "%")}
        for number, run in enumerate(self.runs, 1):
            lines.append(f"Run {number}: {len(run):,} rows{_describe_span(run['time']) if 'time' in run else ''}")
            # A join is blank at the rows of its other files, where nothing went missing.
            own = streams if len(streams) > len(self.runs) else [streams[number - 1]]
            for role in self.roles:
                sources = [stream for stream in own if role in stream.roles]
                lines.append(f"  {role:<20} {_describe_values(role, sources, role in levels)}")
        lines += [f"Note: {note}" for note in self._notes]
        if self.clock == "UTC":
            lines.append("Note: times are in UTC; for the local time of day, give --timezone")
        return "\n".join("".join(char if char.isprintable() else " " for char in line) for line in lines)


LogSources: TypeAlias = Source | Log | Sequence[Source]


def read_log(
    sources: LogSources, plant: str | None = None, options: ReadOptions | None = None, *, readings_required: bool = True
) -> Log:
    """Read one log, or several: those with the same roles are separate runs, and others are joined by time.

    Args:
        sources: A path or a DataFrame, several of them, or a `Log`, which is only checked against `plant`.
        plant: A plant's name. The roles that it needs are then required, and all that it doesn't use are left out.
        options: What the file doesn't say for itself.
        readings_required: False accepts a log whose readings are blank or absent, as for a forecast. The caller
            then settles the log's `doubts`.

    >>> frame = pd.DataFrame({"time": [0, 60], "indoor_temp (°F)": [41, 50], "heater": ["on", "off"]})
    >>> read_log(frame).runs[0]
                     time  indoor_temp  heater
    0 1970-01-01 00:00:00          5.0     1.0
    1 1970-01-01 00:01:00         10.0     0.0
    """
    roles = find_plant(plant).load("log").roles if plant is not None else ROLES
    options = options or ReadOptions()
    wanted = [role for role in sorted(ROLES, key=column_order) if role in roles and role not in options.ignore]
    log = sources if isinstance(sources, Log) else _read(sources, wanted, options)
    log = _without(log, [role for role in log.roles if role not in wanted], "not used here")
    empty = [role for role in log.roles if all(run[role].isna().all() for run in log.runs)]
    log = replace(log, blank_roles=(*log.blank_roles, *empty)) if empty else log
    log = _without(log, [role for role in empty if readings_required or ROLES[role].kind != "reading"], "no values")
    if plant:
        _check_needs(log, plant, readings_required, options)
        if readings_required and log.doubts:
            raise InputError("\n".join(log.doubts))
    elif not log.roles:
        raise InputError(f"{', '.join(log.names)}: no values in {', '.join(empty)}.")
    return log


def in_utc(times: pd.Series) -> bool:
    return str(times.dt.tz) == "UTC"


def _clock_of(times: pd.Series) -> str:
    if times.dt.tz is None:
        return "elapsed" if times.iloc[0].year <= 1970 else "local"
    return "UTC" if in_utc(times) else getattr(times.dt.tz, "key", "local")


def _read(sources: Source | Sequence[Source], wanted: list[str], options: ReadOptions) -> Log:
    listed = [sources] if isinstance(sources, str | os.PathLike | pd.DataFrame) else sources
    if not isinstance(listed, Sequence) or not listed:
        raise InputError("A log is a path, a DataFrame, or a list of one or more of them.")
    layouts = [Layout(source, options) for source in listed]
    check_options_apply(layouts, options)
    files = [read_file(layout, wanted) for layout in layouts]
    for file, layout in zip(files, layouts, strict=True):
        if not file.streams and not (file.left_out and any(other.streams for other in files)):
            raise InputError(
                f"{file.name}: no column is named after a role. Name them, as in --map ROLE=COLUMN. "
                f"Columns: {', '.join(layout.choices('any'))}. Roles: {', '.join(wanted)}."
            )
    names = ", ".join(file.name for file in files)
    _check_temperature_units(files, names)
    streams = [stream for file in files for stream in file.streams]
    if len({frozenset(stream.frame.columns) for stream in streams}) == 1:
        if any(a.frame.equals(b.frame) for a, b in itertools.combinations(streams, 2)):
            raise InputError(f"{names}: the same log is given twice, which would count its evidence twice.")
        runs, row_times = [stream.frame for stream in streams], [stream.row_times for stream in streams]
        places = [stream.row_times if stream.reading_times is None else stream.reading_times for stream in streams]
    else:
        run, times = _join(streams, names)
        runs, row_times, places = [run], [times], [times]
    return Log(runs, row_times, places, files, _timezone=options.timezone)


def _check_temperature_units(files: list[FileReading], names: str) -> None:
    """A cold day in °F would pass for a warm one in °C."""
    units = [(role, unit) for file in files for role, unit in file.units.items() if ROLES[role].quantity is TEMPERATURE]
    unstated = dict.fromkeys(role for role, unit in units if unit is None)
    if not unstated or all(unit != "F" for _, unit in units):
        return
    fix = f"Add {' '.join(f'--unit {role}=F' for role in unstated)} (or =C)."
    # The option would hold for every file, and overrule the one that does state its unit.
    if mixed := [role for role, unit in units if unit and role in unstated]:
        fix = f"Put the unit in each file's heading, as in '{mixed[0]} (C)' or '{mixed[0]} (F)'."
    raise InputError(f"{names}: some temperatures are in °F, and others have no unit. {fix}")


def _in_one_zone(frames: list[pd.DataFrame], names: str) -> list[pd.DataFrame]:
    zones = [frame["time"].dt.tz for frame in frames]
    if not any(zones):
        return frames
    if not all(zones):
        raise InputError(f"{names}: only some of these say which zone their clock is in. Name it with --timezone.")
    local = next((frame["time"].dt.tz for frame in frames if not in_utc(frame["time"])), zones[0])
    return [frame.assign(time=frame["time"].dt.tz_convert(local)) for frame in frames]


def _join(streams: list[Stream], names: str) -> tuple[pd.DataFrame, pd.Series]:
    """The joined run, and those of its times at which a file has a row."""
    if any("time" not in stream.frame for stream in streams):
        raise InputError(f"{names}: logs with different roles are joined by time, so each needs --map time=COLUMN.")
    frames = [frame.set_index("time") for frame in _in_one_zone([stream.frame for stream in streams], names)]
    times = logged = frames[0].index.append([frame.index for frame in frames[1:]]).unique().sort_values()
    if any(stream.logs_changes for stream in streams):
        times = _with_quiet_rows(logged)
    joined = pd.DataFrame(index=times)
    for role in sorted(ROLES, key=column_order):
        parts = [(frame[role], stream) for frame, stream in zip(frames, streams, strict=True) if role in frame]
        parts.sort(key=lambda part: part[0].index[0])
        for (earlier, _), (later, _) in itertools.pairwise(parts):
            if later.index[0] < earlier.index[-1]:
                raise InputError(
                    f"{names}: two of these give {role} for the same period. Use --map {role}=FILE:COLUMN."
                )
        for values, stream in parts:
            spread = values.reindex(times) if ROLES[role].kind == "reading" else _hold(values, times, stream)
            joined[role] = spread.where(times >= values.index[0], joined.get(role))
    spans = [
        (values.first_valid_index(), values.last_valid_index())
        for _, values in joined.dropna(axis=1, how="all").items()
    ]
    if spans and max(start for start, _ in spans) > min(end for _, end in spans) and len(logged) > 2 * len(streams):
        covered = "; ".join(f"{role} from {joined[role].first_valid_index()}" for role in joined)
        raise InputError(f"{names}: these have different roles, but no period in common to join on ({covered}).")
    return joined.astype(float).reset_index(), pd.Series(logged)


def _with_quiet_rows(times: pd.Index) -> pd.Index:
    silences = (times[1:] - times[:-1]).to_numpy()
    counts = np.where(silences <= LONGEST_SILENCE, np.ceil(silences / LONGEST_QUIET) - 1, 0).astype(int)
    numbers = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts) + 1
    return times.append(times[:-1].repeat(counts) + numbers * LONGEST_QUIET).sort_values().as_unit("us").rename("time")


def _hold(values: pd.Series, times: pd.Index, stream: Stream) -> pd.Series:
    """Hold each value until the next row; into a gap or past the end, for one usual step only."""
    held, own = values.reindex(times, method="ffill"), values.index.to_series()
    if stream.logs_changes:
        # No row says when such a log stopped, so it is trusted for as long as it has been silent before.
        end = own.iloc[-1] + (own.diff().max() if len(own) > 1 else pd.Timedelta(0))
        return held.where(times <= max(end, stream.file_end or end))
    step = usual_step(own)
    following = own.shift(-1)
    expiry = following.where(following - own <= GAP_STEPS * step, own + max(step, pd.Timedelta(1, "us")))
    return held.where(times < expiry.reindex(times, method="ffill"))


def _without(log: Log, roles: list[str], reason: str) -> Log:
    if not roles:
        return log
    note = f"left out ({reason}): {', '.join(roles)}"
    return replace(log, runs=[run.drop(columns=roles) for run in log.runs], _notes=(*log._notes, note))


def _check_needs(log: Log, plant: str, readings_required: bool, options: ReadOptions) -> None:
    present = set(log.runs[0].columns)
    if not readings_required:
        present |= {name for name, role in ROLES.items() if role.kind == "reading" or name in options.ignore}
    for need in find_plant(plant).load("log").needed:
        if not any(present.issuperset(choice.split(" with ")) for choice in need):
            unused = ", ".join(log.ignored[:60]) or "none"
            raise InputError(
                f"{', '.join(log.names)}: a {plant} log needs {' or '.join(need)}. "
                f"Name its column, as in --map {need[0]}=COLUMN. Unused columns: {unused}."
                + "".join(f" Also {note}." for note in log._notes)
            )


def _describe_steps(stream: Stream) -> str:
    """Steps belong to a file, not to a join, whose rows interleave several clocks."""
    subject = f"Step of {stream.roles[0]}" if len(stream.roles) == 1 else "Step"
    if stream.logs_changes:
        return f"{subject}: a row for each change"
    times = stream.frame["time"] if stream.reading_times is None else stream.row_times.drop_duplicates().sort_values()
    step, steps = usual_step(times), times.diff()
    gaps = steps[steps > GAP_STEPS * step]
    found = f"gaps: {len(gaps):,}, the longest {_duration(gaps.max())}" if len(gaps) else "no gaps"
    return f"{subject}: usually {_duration(step)}; {found}"


def _describe_span(times: pd.Series) -> str:
    first, last = times.iloc[0], times.iloc[-1]
    return f", {first.isoformat(' ', 'seconds')} to {last.isoformat(' ', 'seconds')} ({_duration(last - first)})"


def _mean_over_time(role: str, streams: list[Stream]) -> float:
    """Many loggers write more rows while the equipment runs, so a mean over rows would overstate it."""
    held = pd.concat(_with_weights(role, stream) for stream in streams).dropna()
    return float(np.average(held[role], weights=held["weight"] if held["weight"].any() else None))


def _with_weights(role: str, stream: Stream) -> pd.DataFrame:
    rows = stream.frame.filter(["time", role])
    if stream.reading_times is not None and ROLES[role].kind == "reading":
        rows = rows.dropna()
    weights_s = time_weights_s(rows["time"], stream.logs_changes, stream.file_end) if "time" in rows else 1.0
    return rows[[role]].assign(weight=weights_s).fillna({"weight": 0.0})


def _describe_values(role: str, streams: list[Stream], as_level: bool) -> str:
    values = pd.concat(stream.frame[role] for stream in streams)
    if values.isna().all():
        return "no values"
    missing = sum(stream.missing[role] for stream in streams)
    unit = "" if ROLES[role].kind == "level" or (as_level and ROLES[role].may_be_state) else f" {ROLES[role].unit}"
    lacking = f", {missing:,} missing" if missing else ""
    return f"{values.min():.5g} to {values.max():.5g}{unit}, mean {_mean_over_time(role, streams):.4g}{lacking}"


def _duration(span: pd.Timedelta) -> str:
    seconds = span.total_seconds()
    sizes_s = {"days": 86400, "h": 3600, "min": 60, "s": 1}
    unit = next((unit for unit, size_s in sizes_s.items() if seconds >= 3 * size_s), "s")
    return f"{seconds / sizes_s[unit]:.4g} {unit}"
