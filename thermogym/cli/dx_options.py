"""The options that turn a DX log into steady rows, for `study dx` and `fit dx`."""

import functools
from collections.abc import Callable

import click


def _fan_table(context: click.Context, option: click.Parameter, text: str | None) -> dict[float, float] | None:
    if text is None:
        return None
    try:
        return {float(speed): float(airflow) for speed, airflow in (pair.split("=") for pair in text.split(","))}
    except ValueError:
        raise click.BadParameter(f"{text!r} is not of the form 20=0.3,100=1.7.") from None


_number = functools.partial(click.option, type=float)
_OPTIONS = (
    click.option("--thresholds", metavar="NAME", help="Those not given: derived from the log (default), or paper."),
    _number("--min-discharge-temp", metavar="CELSIUS", help="Filter 1. The paper's is 70."),
    _number("--min-refrigerant-flow", metavar="KG_PER_S", help="Filter 2. The paper's is 0."),
    _number("--max-outdoor-temp", metavar="CELSIUS", help="Filter 3. The paper's is 40."),
    _number("--min-condenser-rise", metavar="K", help="Filter 4. The paper's is 5.5."),
    _number("--temp-drop-band", metavar="K", help="Filter 5, either side of the mode. The paper's is 2."),
    _number("--rated-capacity", metavar="W", help="Filter 6 keeps up to 115% of this. The paper's is 51000."),
    _number("--max-capacity", metavar="W", help="Filter 6, as a catalogue's maximum."),
    _number("--capacity-percentile", metavar="P", help="Filter 6, as a percentile, such as 95."),
    _number("--settle-minutes", metavar="N", help="To drop after a start, without discharge_temp. Default: 5."),
    _number("--duct-area", metavar="M2", help="Gives airflow from a Pitot tube's velocity_pressure."),
    click.option("--fan-airflow", metavar="SPEED=M3_PER_S,...", callback=_fan_table, help="Airflow by fan_speed."),
)


def dx_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add an option for each field of `FilterSettings`. The command receives each as a keyword, None if not given."""
    for option in reversed(_OPTIONS):
        command = option(command)
    return command
