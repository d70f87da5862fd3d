"""Weather files that say for themselves where they are from, what their columns hold and what their stamps mean."""

import io
import itertools
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from thermogym.data.logs.dates import read_dates
from thermogym.data.logs.table import Table, read_lines, read_table
from thermogym.data.logs.values import column_of, parse_cells
from thermogym.data.logs.zones import zone_in
from thermogym.data.options import ReadOptions
from thermogym.data.outdoors.solar import Site, sun_at
from thermogym.data.series import HOUR_S, YEARS
from thermogym.errors import InputError

_OF_AIR = ("outdoor_temp", "outdoor_dew_point", "outdoor_rh", "outdoor_pressure")
SUN_ROLES = ("solar", "direct_solar", "diffuse_solar")
WEATHER_ROLES = (*_OF_AIR, *SUN_ROLES, "sky_infrared")
# The tables below follow that order of roles. A heading is a regular expression.
# The codes for "missing" (99.9, 999, 9999, −9900) lie outside the possible values.
POSSIBLE = ((-90, 70), (-90, 70), (0, 110), (31_000, 120_000), (-50, 2000), (-50, 2000), (-50, 2000), (1, 998))
EPW = ("temp_air", "temp_dew", "relative_humidity", "atmospheric_pressure", "ghi", "dni", "dhi", "ghi_infrared")
EPW_POSITIONS = (6, 7, 8, 9, 13, 14, 15, 12)
TMY2 = ("DryBulb", "DewPoint", "RHum", "Pressure", "GHI", "DNI", "DHI")
TMY3 = ("Dry-bulb .C.", "Dew-point .C.", "RHum .%.", "Pressure .mbar.", "GHI .W/m.2.", "DNI .W/m.2.", "DHI .W/m.2.")
PVGIS = ("T2m", "", "RH", "SP", "G.h.", "Gb.n.", "Gd.h.", "IR.h.")
NSRDB = ("Temperature|Tdry", "Dew Point|Tdew", "Relative Humidity|RH", "Pressure|Pres", "GHI", "DNI", "DHI")
_METEO_AIR = ("temperature_2m", "dew_?point_2m", "relative_?humidity_2m", "surface_pressure")
OPEN_METEO = (*_METEO_AIR, "shortwave_radiation", "direct_normal_irradiance", "diffuse_radiation")

PLAIN_YEAR, LEAP_YEAR = 2001, 2000
TOP_LINES, EPW_WIDTH, EPW_LEAST_WIDTH, PVGIS_ROWS = 60, 35, 16, 8760
PA_PER_MBAR = 100.0
NSRDB_CLOCK = "^(Year|Month|Day|Hour|Minute)$"


@dataclass(frozen=True)
class Place:
    """What a file says of its site. Its stamps are `stamps_offset_h` ahead of UTC, and the site's clocks follow `zone`
    or are `local_offset_h` ahead."""

    latitude: float | None = None
    longitude: float | None = None
    elevation_m: float | None = None
    stamps_offset_h: float | None = None
    local_offset_h: float | None = None
    zone: Any = None


@dataclass(frozen=True)
class Record:
    """A file's rows, with a column for each role in its default unit.

    Attributes:
        middles_s: The middle of the interval that each row's sun stands for, on the clock of the stamps.
        reading_at: How far into that interval its temperatures were read, from 0 to 1.
        typical: The years in its stamps only say where each month was taken from.
    """

    name: str
    middles_s: np.ndarray
    reading_at: float
    columns: pd.DataFrame
    place: Place
    typical: bool = False
    notes: tuple[str, ...] = ()


class Format(NamedTuple):
    """`marks` begin lines at the top of such a file. `read` is given the number of the line with the last of them."""

    name: str
    marks: tuple[str, ...]
    read: Callable[[Path, int], Record]
    stamps: str
    headings: tuple[str, ...] = ()  # if the log reader could take its table too


def read_published(source: Any, given: ReadOptions, stamps: str | None) -> Record | None:
    """None for a plain table, and for a file from which the options ask something else than its format would give."""
    top = _top(source)
    if (kind := _format_of(source, top)) is None:
        return None
    mapped = {role: given.mapped(role) for role in given.columns if role != "time"}
    is_other = any(role not in _positions([name], kind.headings) for role in mapped for name in mapped[role])
    if is_other or given.units or stamps not in (None, kind.stamps):
        if kind.headings:
            return None
        raise InputError(f"{source} is {kind.name}, which gives its own columns, units and stamps. Leave those out.")
    try:
        record = kind.read(Path(source), _line_of(kind.marks, top))
    except (ValueError, KeyError, IndexError, TypeError) as error:
        if kind.headings and "outdoor_temp" in given.columns:  # it was cut or edited, and the options say how
            return None
        if isinstance(error, InputError):
            raise
        cause = f"it lacks {error}" if isinstance(error, KeyError) else re.split(r"\n|\. You might", str(error))[0]
        raise InputError(f"{source} begins as {kind.name} does, but can't be read as that: {cause}.") from error
    limits = dict(zip(WEATHER_ROLES, POSSIBLE, strict=True))
    columns = record.columns.filter(_wanted(given)).astype(float)
    return replace(record, columns=columns.apply(lambda values: values.where(values.between(*limits[values.name]))))


def is_weather_file(path: str | os.PathLike[str]) -> bool:
    """Whether `read_weather` knows this file's layout, and so needs only its path."""
    return bool(_format_of(path, top := _top(path)) or any(_line_of(marks, top) for marks in EXPORTS))


def known_export(source: Any, given: ReadOptions) -> tuple[Place, ReadOptions, str | None] | None:
    """For a service whose tables the log reader takes: the site, the options to read it with, and its `stamps`."""
    top = _top(source)
    for marks, understand in EXPORTS.items():
        if line := _line_of(marks, top):
            place, positions, stamps = understand(_table_from(source, line), given)
            columns = {role: at + 1 for role, at in positions.items() if role in _wanted(given)} | dict(given.columns)
            options = replace(given, columns=columns, skip_rows=line - 1, timezone=None)
            return place, options, stamps if columns.keys() & set(SUN_ROLES) else None
    return None


def seconds(times: Any) -> np.ndarray:
    """Since 1970, on the stamps' own clock."""
    return pd.DatetimeIndex(times).tz_localize(None).to_numpy().astype("datetime64[ms]").astype(float) / 1000


def _wanted(given: ReadOptions) -> list[str]:
    return [role for role in WEATHER_ROLES if not {role, "solar" if role in SUN_ROLES else role} & set(given.ignore)]


def _top(source: Any) -> list[str]:
    """Nothing for what isn't a text file. The log reader says why, if it can't take that either."""
    try:
        lines = read_lines(Path(source), TOP_LINES) if isinstance(source, str | os.PathLike) else []
    except InputError:
        return []
    return [line.replace("\xa0", " ").strip(" \t\r\n\"',;|") for line in lines]


def _format_of(source: Any, top: list[str]) -> Format | None:
    if isinstance(source, str | os.PathLike) and str(source).lower().endswith((".epw", ".epw.gz")):
        return FORMATS[0]
    return next((kind for kind in FORMATS if _line_of(kind.marks, top)), None)


def _line_of(marks: tuple[str, ...], top: list[str]) -> int:
    """The number of the line that begins with the last mark; 0 if any is absent. A comma is any separator."""
    starts = (re.compile(mark.replace(",", r"[\"' ]*[,;\t|][\"' ]*"), re.IGNORECASE) for mark in marks)
    numbers = [next((number for number, line in enumerate(top, 1) if start.match(line)), 0) for start in starts]
    return numbers[-1] if all(numbers) else 0


def _table_from(path: Path, line: int) -> Table:
    """pvlib takes a file only as its publisher wrote it, so one that a spreadsheet saved is first read as a table."""
    table = read_table(path, ReadOptions(skip_rows=line - 1))
    if len(table.cells) < 2:
        raise InputError(f"{table.name} needs two rows of data or more under its header.")
    return table


def _positions(header: Iterable[str], headings: Iterable[str]) -> dict[str, int]:
    """Where each role's heading stands, if it does."""
    pairs = itertools.product(zip(WEATHER_ROLES, headings, strict=False), reversed(list(enumerate(header))))
    return {role: at for (role, heading), (at, name) in pairs if name and re.fullmatch(heading, name, re.IGNORECASE)}


def _numbers(table: Table, positions: Mapping[str, int]) -> pd.DataFrame:
    return pd.DataFrame({role: parse_cells(column_of(table, role, at), [], None)[0] for role, at in positions.items()})


def _by_role(frame: pd.DataFrame, headings: Iterable[str]) -> pd.DataFrame:
    return pd.DataFrame({role: frame.iloc[:, at] for role, at in _positions(frame.columns, headings).items()})


def _floats(cells: Iterable[str]) -> list[float]:
    """Those of the cells that are numbers."""
    texts = (cell.replace(",", ".").replace("−", "-").strip("' ") for cell in cells)
    return [float(text) for text in texts if re.fullmatch(r"[-+]?(\d+\.?|\.\d)\d*", text)]


def _stated(table: Table, label: str) -> float | None:
    """The number after "label" or "label (unit):" above the header."""
    found = re.search(rf"(?i){label}(?:[^:\n\d]*:)?[\s,]*([-+−]?\d+([.,]\d+)?)", "\n".join(map(",".join, table.titles)))
    return _floats([found[1]])[0] if found else None


def _site_numbers(table: Table, cells: Iterable[str]) -> list[float]:
    if len(numbers := _floats(cells)) != 4:
        raise InputError(f"{table.name}: can't read the site's latitude, longitude, zone and elevation at its top.")
    return numbers


def _pvlib() -> Any:
    from pvlib import iotools

    return iotools


def _as_published(top: list[str], rows: pd.DataFrame) -> io.StringIO:
    return io.StringIO("\n".join([*top, rows.to_csv(index=False, lineterminator="\n")]))


def _read_epw(path: Path, line: int) -> Record:
    if not line and read_lines(path, 1):
        raise InputError(f"{path.name} is not an EPW file: it lacks the line LOCATION,… or DATA PERIODS,… at its top.")
    table = _table_from(path, line + 1)
    location = next(row for row in table.titles if row[0].upper().startswith("LOCATION"))
    latitude, longitude, offset_h, elevation_m = _epw_site(table, location)
    if not (per_hour := int(sum(_floats(table.titles[-1][2:3])))) > 0:
        raise InputError(f"{path.name}, row {line}: its third field must be the number of rows in an hour.")
    if (width := len(table.header)) < EPW_LEAST_WIDTH:
        raise InputError(f"{path.name} has {width} fields a row, and an EPW has {EPW_LEAST_WIDTH} or more.")
    stamps = table.cells[[0, 1, 2, 3]].apply(pd.to_numeric, errors="coerce").fillna(0).clip(0, 9999).astype(int)
    starts = _epw_starts(path.name, stamps, per_hour)
    numbers = _numbers(table, dict(zip(WEATHER_ROLES, EPW_POSITIONS, strict=True))).set_axis(EPW_POSITIONS, axis=1)
    rows = stamps.join(numbers).reindex(columns=range(EPW_WIDTH))
    frame, _ = _pvlib().read_epw(_as_published(["LOCATION,,,,,,0,0,0,0", *["-"] * 6], rows), coerce_year=LEAP_YEAR)
    typical = stamps[0].nunique() > 1 or not ((starts.month == 2) & (starts.day == 29)).any()
    place = Place(latitude, longitude, elevation_m, offset_h, offset_h)
    record = Record(path.name, seconds(starts) + HOUR_S / per_hour / 2, 1.0, _by_role(frame, EPW), place, typical)
    offset = _stated(table, "Irradiance Time Offset")
    if offset is None and ",".join(location[1:5]).casefold() != "unknown,-,unknown,ecmwf/era":
        return record
    # PVGIS writes the rows of its CSV, in UTC, whatever zone the header names. Its offset counts from the hour's end.
    return _from_pvgis(replace(record, middles_s=seconds(starts)), None if offset is None else offset + 1)


def _epw_site(table: Table, cells: list[str]) -> list[float]:
    """Fields 7 to 10. A comma in the place's name moves them on, and some files add fields after them."""
    for first in (*range(6, len(cells)), 5, 4):
        numbers = _floats([*cells[first : first + 3], "".join(cells[first + 3 : first + 4]) or "0"])
        if len(numbers) == 4 and (np.abs(numbers[:3]) <= (90, 360, 14)).all():
            return [numbers[0], numbers[1] - 360 * (numbers[1] > 180), *numbers[2:]]
    return _site_numbers(table, [])


def _epw_starts(name: str, stamps: pd.DataFrame, per_hour: int) -> pd.DatetimeIndex:
    """A typical year takes each month from another year, so only the first row's year counts, if it is one."""
    year, month, day, hour = stamps.iloc[0]
    lapsed = pd.to_timedelta((hour - 1) * HOUR_S + np.arange(len(stamps)) * (HOUR_S / per_hour), unit="s")
    matched = 0
    for tried in (year if year in YEARS else PLAIN_YEAR, PLAIN_YEAR, LEAP_YEAR, LEAP_YEAR - 1):
        if (first := pd.to_datetime(f"{tried}-{month}-{day}", format="%Y-%m-%d", errors="coerce")) is not pd.NaT:
            times = first + lapsed
            fits = (np.column_stack([times.month, times.day, times.hour + 1]) == stamps[[1, 2, 3]].to_numpy()).all(1)
            if fits.all():
                return times
            matched = max(matched, int(fits.argmin()))
    raise InputError(
        f"{name}, row {stamps.index[matched]}: its month, day and hour (1 to 24) don't follow from the rows before. "
        "Is a row missing, or repeated?"
    )


def _from_pvgis(record: Record, offset_h: float | None) -> Record:
    """Its stamps are in UTC. Temperatures belong to them, and the sun to the instant `offset_h` later."""
    place, columns, notes = replace(record.place, stamps_offset_h=0.0), record.columns, record.notes
    if offset_h is None:
        # Older files don't say. Only at the right instant do direct and diffuse sun add up to the global.
        site = Site(place.latitude or 0.0, place.longitude or 0.0, 0)

        def mismatch(hours: float) -> float:
            up = np.maximum(sun_at(site, record.middles_s + hours * HOUR_S).up, 0)
            return (columns["direct_solar"] * up + columns["diffuse_solar"] - columns["solar"]).abs().sum()

        offset_h = min((minutes / 60 for minutes in sorted(range(-30, 61), key=abs)), key=mismatch)
        notes = (f"its three columns of sun agree best {offset_h * 60:.0f} minutes after each full hour in UTC",)
    middles_s = record.middles_s + offset_h * HOUR_S
    return replace(record, middles_s=middles_s, reading_at=0.5 - offset_h, place=place, notes=notes)


def _read_pvgis_csv(path: Path, line: int) -> Record:
    table = _table_from(path, line)
    table = replace(table, cells=table.cells[table.cells[0].str.match(r"\W*\d", na=False)])  # a key follows the rows
    if (count := len(table.cells)) != PVGIS_ROWS:
        raise InputError(f"{path.name} has {count:,} rows, and a typical year from PVGIS has {PVGIS_ROWS:,}.")
    numbers = _numbers(table, _positions(table.header, PVGIS)).fillna(-9999.0)
    rows = table.cells[0].to_frame("time(UTC)").join(numbers)
    text = _as_published([*["-:0"] * 3, "month,year", *["0,0"] * 12], rows).getvalue()
    frame, _ = _pvlib().read_pvgis_tmy(io.BytesIO(text.encode()), "csv", map_variables=False)
    record = Record(path.name, seconds(frame.index), 0.5, frame, _stated_place(table), typical=True)
    return _from_pvgis(record, _stated(table, "Irradiance Time Offset"))


def _read_pvgis_json(path: Path, line: int) -> Record:
    frame, about = _pvlib().read_pvgis_tmy(io.StringIO("".join(read_lines(path))), "json", map_variables=False)
    site = about["inputs"]["location"]
    place = Place(site["latitude"], site["longitude"], site["elevation"])
    record = Record(path.name, seconds(frame.index), 0.5, _by_role(frame, PVGIS), place, typical=True)
    return _from_pvgis(record, site.get("irradiance_time_offset"))


def _read_tmy3(path: Path, line: int) -> Record:
    table = _table_from(path, line)
    offset_h, latitude, longitude, elevation_m = _site_numbers(table, table.titles[-1][-4:])
    # A spreadsheet may write the date its own way.
    order = "day-first" if table.cells[0].str.match(r"(1[3-9]|[23]\d)[./]").any() else "month-first"
    dates = read_dates(table.cells[0], column_of(table, "time", 0), order, []).dt.strftime("%m/%d/%Y")
    stamps = pd.DataFrame({"Date (MM/DD/YYYY)": dates, "Time (HH:MM)": table.cells[1]})
    rows = stamps.join(_numbers(table, _positions(table.header, TMY3)))
    frame, _ = _pvlib().read_tmy3(_as_published(["0,,,0,0,0,0"], rows), map_variables=False)
    place = Place(latitude, longitude, elevation_m, offset_h, offset_h)
    return Record(path.name, seconds(frame.index) - HOUR_S / 2, 1.0, _from_mbar(frame), place, typical=True)


def _read_tmy2(path: Path, line: int) -> Record:
    first, *rows = filter(str.strip, read_lines(path)[line - 1 :])
    with tempfile.TemporaryDirectory() as folder:
        # pvlib takes only a path, and no city whose name has a space.
        copy = Path(folder, "site.tm2")
        copy.write_text("".join([f"0 - - {' '.join(first.upper().split()[-8:])}\n", *rows]), encoding="utf-8")
        frame, site = _pvlib().read_tmy2(copy)
    frame[["DryBulb", "DewPoint"]] *= 0.1
    place = Place(site["latitude"], site["longitude"], site["altitude"], site["TZ"], site["TZ"])
    return Record(path.name, seconds(frame.index) + HOUR_S / 2, 1.0, _from_mbar(_by_role(frame, TMY2)), place, True)


def _read_nsrdb(path: Path, line: int) -> Record:
    """Its values are those of an instant. Its stamps are in `Time Zone`, which is 0 in a download in UTC."""
    table = _table_from(path, line)
    site = dict(zip(map(str.title, table.titles[-2]), table.titles[-1], strict=False))
    wanted = (site.get(label, "") for label in ("Latitude", "Longitude", "Elevation", "Time Zone"))
    latitude, longitude, elevation_m, offset_h = _site_numbers(table, wanted)
    local_h = next(iter(_floats([site.get("Local Time Zone", "")])), offset_h or None)
    stamps = table.cells.rename(columns=lambda at: table.header[at].title()).filter(regex=NSRDB_CLOCK)
    rows = _numbers(table, _positions(table.header, NSRDB)).assign(**{"Minute": 30, **stamps})
    top = ["Local Time Zone,Time Zone,Latitude,Longitude,Elevation", "0,0,0,0,0"]
    frame, _ = _pvlib().read_nsrdb_psm4(_as_published(top, rows), map_variables=False)
    place = Place(latitude, longitude, elevation_m, offset_h, local_h)
    return Record(path.name, seconds(frame.index), 0.5, _from_mbar(frame), place, frame["Year"].diff().min() < 0)


def _from_mbar(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(outdoor_pressure=frame.get("outdoor_pressure", np.nan) * PA_PER_MBAR)


def _open_meteo(table: Table, given: ReadOptions) -> tuple[Place, dict[str, int], str]:
    """Its sun is the mean of the hour before, unless it is named an instant's."""
    site = table.titles[-1]
    latitude, longitude, elevation_m, offset_s = _site_numbers(table, site[:4])
    zone = zone_in(" ".join(cell for cell in site[4:5] if "/" in cell))
    place = Place(latitude, longitude, elevation_m, offset_s / HOUR_S, offset_s / HOUR_S or None, zone)
    means = _positions(table.header, [rf"{name} ?\(.*" for name in OPEN_METEO])
    instants = _positions(table.header, [rf"{name}_instant ?\(.*" for name in OPEN_METEO])
    return place, instants | means, "middle" if "solar" in instants.keys() - means.keys() else "end"


def _pvgis_hours(table: Table, given: ReadOptions) -> tuple[Place, dict[str, int], str]:
    positions = _positions(table.header, ("T2m", "", "", "", "G.i."))
    if "solar" not in given.ignore and ("solar" not in positions or _stated(table, "Slope") != 0):
        raise InputError(
            f"{table.name} has no global sun on level ground. Download it with a fixed slope of 0 and without "
            "radiation components, or pass ignore=['solar']."
        )
    return replace(_stated_place(table), stamps_offset_h=0.0), positions, "middle"


def _nasa_power(table: Table, given: ReadOptions) -> tuple[Place, dict[str, int], str]:
    """Its stamps are in UTC if it says so, and otherwise on the clock of its band of longitude."""
    place = replace(_stated_place(table), elevation_m=_stated(table, "region ="))
    headings = ("T2M", "T2MDEW", "RH2M", "", "ALLSKY_SFC_SW_DWN")
    return (
        replace(place, stamps_offset_h=round((place.longitude or 0) / 15)),
        _positions(table.header, headings),
        "start",
    )


def _stated_place(table: Table) -> Place:
    return Place(_stated(table, "Latitude"), _stated(table, "Longitude"), _stated(table, "Elevation"))


# The marks that begin lines at the top of each service's export.
EXPORTS: dict[tuple[str, ...], Callable[[Table, ReadOptions], tuple[Place, dict[str, int], str]]] = {
    ("latitude,longitude,elevation,utc_offset_seconds", r"time,(.*,)?temperature_2m ?\("): _open_meteo,
    (r"Latitude \(decimal degrees\):", "time,(.*,)?H_sun,"): _pvgis_hours,
    ("-BEGIN HEADER-", "YEAR,MO,DY,HR,"): _nasa_power,
}
FORMATS = (
    Format("an EPW file", ("LOCATION,", "DATA PERIODS,"), _read_epw, "end"),
    Format("a TMY3 file", (r"\d+,.*,[a-z]{2},", r"Date \(MM/DD/YYYY\),Time \(HH:MM\),"), _read_tmy3, "end", TMY3),
    Format("a TMY2 file", (r"\d{5} .* [NS] +\d+ +\d+ [EW] +\d+ +\d+ +-?\d+$",), _read_tmy2, "end"),
    Format("a PVGIS year", (r"Latitude \(decimal degrees\):", r"time ?\(UTC\),"), _read_pvgis_csv, "middle", PVGIS),
    Format("a typical year from PVGIS", (r"\W*inputs\W+(location|$)", r".*meteo_data"), _read_pvgis_json, "middle"),
    Format("an NSRDB file", ("Source,Location ID,", "Year,Month,Day,Hour,"), _read_nsrdb, "middle", NSRDB),
)
