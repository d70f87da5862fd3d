"""Weather files that say for themselves where they are from, what their columns hold and what their stamps mean."""

import io
import json
import os
import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple
from zoneinfo import available_timezones

import numpy as np
import pandas as pd

from thermogym.data.outdoors.lines import HEAD_LINES, Lines, to_number
from thermogym.data.outdoors.solar import Site, sun_at
from thermogym.data.outdoors.weather import YEARS
from thermogym.data.series import HOUR_S
from thermogym.errors import InputError

# The codes for "missing" (99.9, 999, 9999, −9900) lie outside these.
POSSIBLE = {
    **dict.fromkeys(("outdoor_temp", "outdoor_dew_point"), (-90.0, 70.0)),
    **dict.fromkeys(("solar", "direct_solar", "diffuse_solar"), (-50.0, 2000.0)),
    "outdoor_rh": (0.0, 110.0),
    "outdoor_pressure": (31_000.0, 120_000.0),
    "sky_infrared": (1.0, 998.0),
}
PLAIN_YEAR, LEAP_YEAR = 2001, 2000
EPW_WIDTH, EPW_LEAST_WIDTH, PVGIS_ROWS = 35, 16, 8760
PA_PER_MBAR = 100.0


def _by_role(*headings: str) -> dict[str, str]:
    roles = ("outdoor_temp", "outdoor_dew_point", "outdoor_rh", "outdoor_pressure")
    roles_of_light = ("solar", "direct_solar", "diffuse_solar", "sky_infrared")
    return {role: heading for role, heading in zip(roles + roles_of_light, headings, strict=False) if heading}


EPW = _by_role("temp_air", "temp_dew", "relative_humidity", "atmospheric_pressure", "ghi", "dni", "dhi", "ghi_infrared")
TMY2 = _by_role("DryBulb", "DewPoint", "RHum", "Pressure", "GHI", "DNI", "DHI")
TMY3 = _by_role(
    "Dry-bulb (C)", "Dew-point (C)", "RHum (%)", "Pressure (mbar)", "GHI (W/m^2)", "DNI (W/m^2)", "DHI (W/m^2)"
)
PVGIS = _by_role("T2m", "", "RH", "SP", "G(h)", "Gb(n)", "Gd(h)", "IR(h)")
NSRDB = _by_role("Temperature|Tdry", "Dew Point|Tdew", "Relative Humidity|RH", "Pressure|Pres", "GHI", "DNI", "DHI")
OPEN_METEO = _by_role(
    *("temperature_2m", "dew_?point_2m", "relative_?humidity_2m", "surface_pressure"),
    *("shortwave_radiation", "direct_normal_irradiance", "diffuse_radiation"),
)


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
    """`marks` begin lines at the top of such a file."""

    name: str
    marks: tuple[str, ...]
    read: Callable[[Lines], Record]
    headings: Mapping[str, str]
    stamps: str


def format_of(source: Any) -> Format | None:
    if not isinstance(source, str | os.PathLike):
        return None
    if str(source).lower().endswith((".epw", ".epw.gz")):
        return FORMATS[0]
    head = _head(source)
    return next((each for each in FORMATS if head and all(map(head.find, each.marks))), None)


def is_weather_file(path: str | os.PathLike[str]) -> bool:
    """Whether `read_weather` knows this file's layout, and so needs only its path."""
    return bool(format_of(path) or open_meteo(path))


def read_format(kind: Format, path: Path) -> Record:
    try:
        record = kind.read(Lines(path))
    except InputError:
        raise
    except (ValueError, KeyError, IndexError, TypeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else re.split(r"\n|\. You might", str(error))[0]
        raise InputError(f"{path.name} begins as {kind.name} does, but can't be read as that: {cause}.") from error
    columns = {role: values.where(values.between(*POSSIBLE[role])) for role, values in record.columns.items()}
    return replace(record, columns=pd.DataFrame(columns).astype(float))


def open_meteo(source: Any) -> tuple[Place, dict[str, Any]] | None:
    """The site of an export from Open-Meteo, and the options with which the log reader takes its table."""
    head = _head(source) if isinstance(source, str | os.PathLike) else None
    labels = head and head.find("latitude,longitude,elevation,utc_offset_seconds")
    if not head or not labels or not (header := head.find(r"time,(.*,)?temperature_2m ?\(")):
        return None
    site = head.cells(head.after(labels)[0])
    latitude, longitude, elevation_m, offset_s = _site_numbers(head, head.after(labels)[0], site[:4], 4)
    zones = {name.casefold(): name for name in available_timezones() if "/" in name}
    columns = {
        role: heading
        for role, name in OPEN_METEO.items()
        for instant in ("_instant", "")
        for heading in head.cells(header)
        if re.match(rf"(?i){name}{instant} ?\(", heading)
    }
    # Its sun is the mean of the hour before, unless it is named an instant's.
    stamps = "middle" if "_instant" in columns.get("solar", "").casefold() else "end"
    place = Place(
        latitude,
        longitude,
        elevation_m,
        offset_s / HOUR_S,
        offset_s / HOUR_S or None,
        zones.get("".join(site[4:5]).casefold()),
    )
    return place, {"columns": columns, "skip_rows": header - 1, "stamps": stamps}


def seconds(times: Any) -> np.ndarray:
    """Since 1970, on the stamps' own clock."""
    return pd.DatetimeIndex(times).tz_localize(None).to_numpy().astype("datetime64[ms]").astype(float) / 1000


def _head(path: str | os.PathLike[str]) -> Lines | None:
    try:
        return Lines(Path(path), HEAD_LINES)
    except InputError:
        return None


def _pvlib() -> Any:
    from pvlib import iotools

    return iotools


def _published(header: list[str], rows: pd.DataFrame, headed: bool = True) -> io.StringIO:
    return io.StringIO("\n".join([*header, rows.to_csv(index=False, header=headed, lineterminator="\n")]))


def _roles(frame: pd.DataFrame, headings: Mapping[str, str], **scales: float) -> pd.DataFrame:
    found = {role: frame[heading] * scales.get(role, 1) for role, heading in headings.items() if heading in frame}
    return pd.DataFrame(found).reset_index(drop=True)


def _site_numbers(lines: Lines, row: int, cells: list[str], count: int) -> list[float]:
    numbers = [number for number in map(to_number, cells) if number is not None]
    if len(numbers) != count:
        raise InputError(f"{lines.name}, row {row}: can't read the site's latitude, longitude, zone and elevation.")
    return numbers


def _read_epw(lines: Lines) -> Record:
    location, periods = lines.find("LOCATION,"), lines.find("DATA PERIODS,")
    if not location or not periods:
        raise InputError(f"{lines.name} is not an EPW file: it lacks the line LOCATION,… or DATA PERIODS,… at its top.")
    latitude, longitude, offset_h, elevation_m = _epw_site(lines, location)
    if not (per_hour := int(to_number("".join(lines.cells(periods)[2:3])) or 0)) > 0:
        raise InputError(f"{lines.name}, row {periods}: its third field must be the number of rows in an hour.")
    table = lines.table(lines.after(periods))
    if table.shape[1] < EPW_LEAST_WIDTH:
        raise InputError(f"{lines.name} has {table.shape[1]} fields a row, and an EPW has {EPW_LEAST_WIDTH} or more.")
    numbers = lines.numbers(table, [0, 1, 2, 3, 6, 7, 8, 9, 12, 13, 14, 15], filled=range(4))
    starts = _epw_starts(lines.name, numbers, per_hour)
    rows = numbers.astype(dict.fromkeys(range(4), int)).reindex(columns=range(EPW_WIDTH))
    frame, _ = _pvlib().read_epw(_published(["LOCATION,,,,,,0,0,0,0", *["-"] * 6], rows), coerce_year=LEAP_YEAR)
    typical = numbers[0].nunique() > 1 or not ((starts.month == 2) & (starts.day == 29)).any()
    place = Place(latitude, longitude, elevation_m, offset_h, offset_h)
    record = Record(lines.name, seconds(starts) + HOUR_S / per_hour / 2, 1.0, _roles(frame, EPW), place, typical)
    offset = lines.stated("Irradiance Time Offset")
    if offset is None and not lines.find("LOCATION,unknown,-,unknown,ECMWF/ERA"):
        return record
    # PVGIS writes the rows of its CSV, in UTC, whatever zone the header names. Its offset counts from the hour's end.
    return _from_pvgis(replace(record, middles_s=seconds(starts)), None if offset is None else offset + 1)


def _epw_site(lines: Lines, row: int) -> list[float]:
    """Fields 7 to 10. A comma in the place's name moves them on, and some files add fields after them."""
    cells = lines.cells(row)
    for first in (*range(6, len(cells)), 5, 4):
        four = [*cells[first : first + 3], "".join(cells[first + 3 : first + 4]) or "0"]
        numbers = [number for number in map(to_number, four) if number is not None]
        if len(numbers) == 4 and all(abs(number) <= most for number, most in zip(numbers, (90, 360, 14), strict=False)):
            return [numbers[0], numbers[1] - 360 * (numbers[1] > 180), *numbers[2:]]
    return _site_numbers(lines, row, [], 4)


def _epw_starts(name: str, stamps: pd.DataFrame, per_hour: int) -> pd.DatetimeIndex:
    """A typical year takes each month from another year, so only the first row's year counts, if it is one."""
    year, month, day, hour = stamps[[0, 1, 2, 3]].iloc[0].clip(0, 9999).astype(int)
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


def _read_pvgis_csv(lines: Lines) -> Record:
    header = lines.find(r"time ?\(UTC\),") or 0
    table = lines.table(number for number in lines.after(header) if re.match(r"\W*\d", lines.texts[number]))
    if len(table) != PVGIS_ROWS:
        raise InputError(f"{lines.name} has {len(table):,} rows, and a typical year from PVGIS has {PVGIS_ROWS:,}.")
    positions = lines.positions(header, PVGIS)
    rows = lines.numbers(table, positions.values()).set_axis([PVGIS[role] for role in positions], axis=1)
    rows.insert(0, "time(UTC)", table[0])
    text = _published([*["-:0"] * 3, "month,year", *["0,0"] * 12], rows.fillna(-9999.0))
    frame, _ = _pvlib().read_pvgis_tmy(io.BytesIO(text.getvalue().encode()), "csv", map_variables=False)
    place = Place(lines.stated("Latitude"), lines.stated("Longitude"), lines.stated("Elevation"))
    record = Record(lines.name, seconds(frame.index), 0.5, _roles(frame, PVGIS), place, typical=True)
    return _from_pvgis(record, lines.stated("Irradiance Time Offset"))


def _read_pvgis_json(lines: Lines) -> Record:
    text = "".join(lines.texts.values())
    if "tmy_hourly" not in json.loads(text)["outputs"]:
        raise InputError(f"{lines.name} is from PVGIS, but is no typical year. Download one from its TMY tool.")
    frame, about = _pvlib().read_pvgis_tmy(io.StringIO(text), "json", map_variables=False)
    site = about["inputs"]["location"]
    place = Place(site["latitude"], site["longitude"], site["elevation"])
    record = Record(lines.name, seconds(frame.index), 0.5, _roles(frame, PVGIS), place, typical=True)
    return _from_pvgis(record, site.get("irradiance_time_offset"))


def _read_tmy3(lines: Lines) -> Record:
    header = lines.find(r"Date \(MM/DD/YYYY\),") or 0
    row = max((number for number in lines.head if number < header), default=header)
    offset_h, latitude, longitude, elevation_m = _site_numbers(lines, row, [*filter(None, lines.cells(row))][-4:], 4)
    table, positions = lines.table(lines.after(header)), lines.positions(header, TMY3)
    rows = lines.numbers(table, positions.values()).set_axis([TMY3[role] for role in positions], axis=1)
    # A spreadsheet drops leading zeros, and may write the date its own way.
    dates = table[0].str.replace(r"^(\d{4})-(\d+)-(\d+)$", r"\2/\3/\1", regex=True).str.replace(".", "/")
    if table[0].str.match(r"(1[3-9]|[23]\d)[./]").any():
        dates = dates.str.replace(r"^(\d+)/(\d+)", r"\2/\1", regex=True)
    rows = rows.assign(**{"Date (MM/DD/YYYY)": dates, "Time (HH:MM)": table[1]})
    frame, _ = _pvlib().read_tmy3(_published(["0,,,0,0,0,0"], rows), map_variables=False)
    columns = _roles(frame, TMY3, outdoor_pressure=PA_PER_MBAR)
    place = Place(latitude, longitude, elevation_m, offset_h, offset_h)
    return Record(lines.name, seconds(frame.index) - HOUR_S / 2, 1.0, columns, place, typical=True)


def _read_tmy2(lines: Lines) -> Record:
    first, *rows = lines.texts.values()
    with tempfile.TemporaryDirectory() as folder:
        # pvlib takes only a path, and no city whose name has a space.
        path = Path(folder, "site.tm2")
        path.write_text("".join([f"0 - - {' '.join(first.upper().split()[-8:])}\n", *rows]), encoding="utf-8")
        frame, site = _pvlib().read_tmy2(path)
    columns = _roles(frame, TMY2, outdoor_temp=0.1, outdoor_dew_point=0.1, outdoor_pressure=PA_PER_MBAR)
    place = Place(site["latitude"], site["longitude"], site["altitude"], site["TZ"], site["TZ"])
    return Record(lines.name, seconds(frame.index) + HOUR_S / 2, 1.0, columns, place, typical=True)


def _read_nsrdb(lines: Lines) -> Record:
    """Its values are those of an instant. Its stamps are in `Time Zone`, which is 0 in a download in UTC."""
    labels, header = lines.find("Source,Location ID,") or 0, lines.find("Year,Month,Day,Hour,") or 0
    row = lines.after(labels)[0]
    site = dict(zip(map(str.title, lines.cells(labels)), lines.cells(row), strict=False))
    wanted = [site.get(label, "") for label in ("Latitude", "Longitude", "Elevation", "Time Zone")]
    latitude, longitude, elevation_m, offset_h = _site_numbers(lines, row, wanted, 4)
    local_h = to_number(site.get("Local Time Zone", ""))
    clock = lines.positions(header, {name: name for name in ("Year", "Month", "Day", "Hour", "Minute")})
    positions = clock | lines.positions(header, NSRDB)
    rows = lines.numbers(lines.table(lines.after(header)), positions.values(), filled=clock.values())
    rows = pd.DataFrame({"Minute": 30} | dict(zip(positions, (rows[at] for at in positions.values()), strict=True)))
    about = ["Local Time Zone,Time Zone,Latitude,Longitude,Elevation", "0,0,0,0,0"]
    frame, _ = _pvlib().read_nsrdb_psm4(_published(about, rows), map_variables=False)
    columns = _roles(frame, {role: role for role in NSRDB}, outdoor_pressure=PA_PER_MBAR)
    place = Place(latitude, longitude, elevation_m, offset_h, (offset_h or None) if local_h is None else local_h)
    return Record(lines.name, seconds(frame.index), 0.5, columns, place, typical=rows["Year"].diff().min() < 0)


FORMATS = (
    Format("an EPW file", ("LOCATION,", "DATA PERIODS,"), _read_epw, {}, "end"),
    Format("a TMY3 file", (r"Date \(MM/DD/YYYY\),Time \(HH:MM\),", r"\d+,.*,[a-z]{2},"), _read_tmy3, TMY3, "end"),
    Format("a TMY2 file", (r"\d{5} .* [NS] +\d+ +\d+ [EW] +\d+ +\d+ +-?\d+$",), _read_tmy2, {}, "end"),
    Format("a PVGIS file", (r"Latitude \(decimal degrees\):", r"time ?\(UTC\),"), _read_pvgis_csv, PVGIS, "middle"),
    Format("a PVGIS file", (r"\W*inputs\W+(location|$)", r".*meteo_data"), _read_pvgis_json, {}, "middle"),
    Format("an NSRDB file", ("Source,Location ID,", "Year,Month,Day,Hour,"), _read_nsrdb, NSRDB, "middle"),
)
