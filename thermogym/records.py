"""Open a stored record. The entries of `model.json` are typed here for msgspec to check, and stay plain dicts."""

from pathlib import Path
from typing import Annotated, Any, Literal, NotRequired, TypedDict

import msgspec
from msgspec import Meta

from thermogym.errors import InputError, NewerFormat, blamed_on
from thermogym.physics.values import NotNegative, Positive

Pair = tuple[float, float]
EachHour = Annotated[list[NotNegative], Meta(min_length=24, max_length=24)]


class ControlRecord(TypedDict):
    """An action, its running levels, and each input of the equations that it drives, with the factor."""

    name: str
    range: tuple[NotNegative, Positive]
    drives: Annotated[dict[str, Positive], Meta(min_length=1)]
    min_on_s: NotRequired[NotNegative]
    min_off_s: NotRequired[NotNegative]


class DailyWave(TypedDict):
    mean: float
    daily_swing_k: NotNegative
    peak_hour: float
    day_sd_k: NotNegative


class DefrostClock(TypedDict):
    """One defrost began at `began_unix_s`."""

    period_s: Positive
    duration_s: NotNegative
    began_unix_s: float


class LoopRecord(TypedDict):
    """How a temperature switches one control. `thermogym.physics.thermostat` has the equations."""

    control: str
    reading: str
    sign: Literal[-1, 1]
    setpoint_temp: float
    schedule_k: Annotated[list[float], Meta(min_length=48, max_length=48)]
    deadband_k: NotNegative
    lag_s: Positive
    lag_share: float
    margin_k: float
    level: float
    gain_per_k: NotNegative
    range: tuple[NotNegative, Positive]
    min_on_s: NotNegative
    min_off_s: NotNegative
    only_with: str | None
    shift_on_readings_k: float
    """Moves the set point where `predict` runs it on logged readings, which don't answer its switching."""


class FollowerRecord(TypedDict):
    """A control with one level while the first loop's machine runs, and another while it rests."""

    control: str
    running: NotNegative
    resting: NotNegative


class ThermostatRecord(TypedDict):
    """The controller that a log shows."""

    loops: Annotated[list[LoopRecord], Meta(min_length=1)]
    followers: list[FollowerRecord]
    defrost: DefrostClock | None
    steady: bool


class TaskRecord(TypedDict):
    """How the plant is run: the environment's defaults. A plant's own record adds to it."""

    step_s: Positive
    min_on_s: NotNegative
    min_off_s: NotNegative
    power: Literal["measured", "rated", "nominal", "assumed"]
    typical_power_w: NotRequired[NotNegative]
    bands: NotRequired[dict[str, Pair]]
    controls: NotRequired[list[ControlRecord]]
    ambient: NotRequired[DailyWave]
    thermostat: NotRequired[ThermostatRecord | None]


class DataRange(TypedDict):
    """What the fitted rows covered."""

    roles: dict[str, dict[str, float]]
    spans: NotRequired[list[tuple[str, str]]]
    clock: NotRequired[str]


class Spread(TypedDict):
    mean: float
    sd: NotNegative


class ForecastRange(TypedDict):
    """What a model with hidden state needs in `data_range` to forecast."""

    roles: dict[str, Spread]
    level_scales: dict[str, float]
    usual_inputs: dict[str, float]
    step_s: Positive
    reading_delay_s: NotRequired[NotNegative]
    row_spacing_s: NotRequired[Positive]
    inferred: NotRequired[list[str]]
    power_error_w: NotRequired[NotNegative]
    band_scales: dict[str, tuple[NotNegative, NotNegative]]


class Provenance(TypedDict):
    simulated: bool
    rows: NotRequired[int]
    logs: NotRequired[list[str]]


class Structure(TypedDict):
    name: str


class ModelRecord(TypedDict):
    plant: str
    structure: Structure
    task: TaskRecord
    data_range: DataRange
    units: dict[str, str]
    provenance: Provenance
    diagnostics: dict[str, Any]


def read_record(file: Path, kind: str, newest: int, record_type: type, remedy: str) -> dict[str, Any]:
    """A stored JSON file, whole, once its format is known to be readable and its entries to have their types."""
    with blamed_on(file, remedy):
        described = msgspec.json.decode(file.read_text(encoding="utf-8-sig"))
        if type(found := described["format_version"]) is not int or found < 1:
            raise InputError(f"format_version must be a whole number, 1 or more, not {found!r:.40}.")
        if found > newest:
            raise NewerFormat(
                f"{file.parent} has {kind} format {found}, and this thermogym reads up to {newest}. Upgrade it."
            )
        msgspec.convert(described, record_type)
    return described
