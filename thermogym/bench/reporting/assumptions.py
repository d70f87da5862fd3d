"""What a benchmark assumed around its model, in plain lines. Each names the keywords that change it."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from thermogym.data.outdoors.generator import climates
from thermogym.plants.dx.task import DXTask
from thermogym.plants.fridge.task import FridgeTask
from thermogym.plants.room.task import RoomTask
from thermogym.tasks.days import TEST
from thermogym.tasks.outdoors import WeatherSettings
from thermogym.tasks.task import Task

SETTLEMENT = (
    "Energy, cost and CO₂ are what a meter and a bill would show. Savings use the settled cost, which adds the "
    "electricity that would put the stored heat back where it began, so that ending warm saves nothing."
)


def assumptions(task: Task) -> list[str]:
    bands = "; ".join(f"{role} within {task.band_in_words(role)}" for role in task.bands)
    keywords = ", ".join(name for name in ("bands", "idle_band", "idle_limit") if hasattr(task.settings, name))
    lines = [f"Keep {bands}{f' ({keywords})' if keywords else ''}."]
    if isinstance(task, FridgeTask):
        lines.append(f"The air around the plant averages {task.ambient.mean:.1f} °C (ambient).")
    lines += _least_times(task)
    if isinstance(task, RoomTask):
        lines.append(f"The room is occupied {_daily(*task.settings.occupied_hours)} (occupied_hours).")  # type: ignore[attr-defined]
    if isinstance(task, DXTask):
        units = "One unit cools" if (count := len(task.controls)) == 1 else f"{count} copies of the unit cool"
        lines += [
            f"{units} an invented factory, not a logged building, so kWh and cost are that factory's (units, factory).",
            f"Its shifts run {_daily(task.shifts.first, task.shifts.last)} (shift_hours).",
        ]
    if isinstance(task.settings, WeatherSettings):
        lines.append(f"The weather is {_weather(task, task.settings.weather)} (weather).")
    low, high = (prices := task.accounts.tables["price"]).min(), prices.max()
    price = f"{low:.3g}" if low == high else f"{low:.3g} to {high:.3g}"
    lines += [f"A kWh costs {price} (prices).", f"An episode lasts {task.settings.episode_hours:g} h (episode_hours)."]
    if (days := task.clock.days).seasonal:
        lines.append("Episodes start only in the season that the equipment is for (start_day).")
    if days.held_out:
        lines.append(f"They start on {len(days.pools[TEST]):,} test days, which training and tuning never meet.")
    if (clock := task.model.data_range.get("clock")) == "UTC":
        lines.append("Hours of the day are in UTC, as the log's are (timezone).")
    if clock == "elapsed":
        lines.append(
            "The log has elapsed time, whose zero is taken for midnight. If it wasn't, the plant's daily pattern is "
            "out of step with these hours and prices: give the log real times."
        )
    return lines


def _least_times(task: Task) -> list[str]:
    names: dict[tuple[float, ...], list[str]] = {}
    for machine in task.machines:
        times_s = tuple(max(steps, 1) * task.step_s for steps in (machine.on_steps, machine.off_steps))
        names.setdefault(times_s, []).append(machine.name)
    return [
        f"{'Each of ' * (len(alike) > 1)}{', '.join(alike)} runs for at least {on_s:g} s, and rests for at least "
        f"{off_s:g} s (min_on_s, min_off_s)."
        for (on_s, off_s), alike in names.items()
    ]


def _daily(first_hour: float, last_hour: float) -> str:
    """Hours in words.

    >>> _daily(17, 9.5), _daily(0, 24)
    ('from 17:00 to 09:30 every day', 'around the clock')
    """
    if last_hour - first_hour == 24:
        return "around the clock"
    first, last = ("{:02d}:{:02d}".format(*divmod(round(hour * 60), 60)) for hour in (first_hour, last_hour))
    return f"from {first} to {last} every day"


def _weather(task: Task, weather: Any) -> str:
    if isinstance(weather, str) and weather == "log":
        return f"simulated after the log's, around {task.model.task['outdoor']['mean']:.1f} °C"
    if isinstance(weather, str) and weather in climates():
        return f"simulated, from the built-in climate {weather}"
    path = weather.get("path") if isinstance(weather, Mapping) else weather
    return f"that of {Path(path).name}" if isinstance(path, str | PathLike) else "as given in Python"
