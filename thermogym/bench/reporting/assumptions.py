"""What a benchmark assumed around its model, in plain lines. Each names the keywords that change it."""

from collections.abc import Mapping
from typing import Any

from thermogym.tasks import Task
from thermogym.tasks.timing.days import TEST


def assumptions(task: Task) -> list[str]:
    bands = " and ".join(f"{role} within {low:g} to {high:g} °C" for role, (low, high) in task.bands.items())
    lines = [f"The aim is to keep {bands} (bands).", *task.assumptions, *_least_times(task.plant)]
    low, high = (prices := task.clock.in_episodes(task.accounts.tables["price"])).min(), prices.max()
    price = f"{low:.3g}" if low == high else f"{low:.3g} to {high:.3g}"
    lines += [f"A kWh costs {price} (prices).", f"An episode lasts {task.settings.episode_hours:g} h (episode_hours)."]
    if charge := task.settings.demand_charge:
        lines.append(
            f"Each episode's peak costs {charge:g} per kW and month, for its share of a month (demand_charge)."
        )
    lines += [*_control(task), *_changes(task)]
    if (days := task.clock.days).seasonal:
        lines.append("Episodes start only in the season that the equipment is for (start_day).")
    if days.held_out:
        lines.append(f"Episodes start on {counted_test_days(task)}, which training and tuning never meet.")
    if (clock := task.model.data_range.get("clock")) == "UTC":
        lines.append("Hours of the day are in UTC, as the log's are (timezone).")
    if clock == "elapsed":
        lines.append("The log has elapsed time, so its start is taken for midnight. If it wasn't, give it real times.")
    return lines


def counted_test_days(task: Task) -> str:
    """The number of days on which a test episode may start, in words."""
    count = len(task.clock.days.pools[TEST])
    return f"{count:,} test day{'s' * (count != 1)}"


def _control(task: Any) -> list[str]:
    lines = []
    if task.settings.actions == "setpoint":
        whose = "the log's thermostat" if task.model.task.get("thermostat") else "a thermostat with default settings"
        moved = " and ".join(f"{each.name} from {each.low:.3g} to {each.high:.3g} °C" for each in task.controls)
        lines.append(f"The machines are switched by {whose}. Agents move {moved} (actions).")
    if task.repeats > 1:
        lines.append(f"An action holds for {task.step_s:g} s, which is {task.repeats} steps of the plant (decision_s).")
    return lines


def _changes(task: Task) -> list[str]:
    """They are read from the task, since a scenario may have set them."""
    settings = task.settings
    lines = [f"{name} is {_in_words(value)} (params)." for name, value in settings.params.items()]
    lines += [f"{name} is multiplied by {_in_words(by)} (param_scale)." for name, by in settings.param_scale.items()]
    if settings.observe_params:
        lines.append(f"Agents observe each episode's {', '.join(settings.observe_params)} (observe_params).")
    if settings.forecast_hours is not None:
        leads = ", ".join(f"{hours:g}" for hours in settings.forecast_hours)
        lines.append(
            f"Agents observe {f'forecasts for {leads} h ahead' if leads else 'no forecasts'} (forecast_hours)."
        )
    if settings.forecast_error != 1:
        lines.append(f"Forecasts have {settings.forecast_error:g} times their usual error (forecast_error).")
    for target, entries in settings.faults.items():
        for entry in entries if isinstance(entries, list | tuple) else [entries]:
            kinds = ", ".join(f"{kind} is {_in_words(size)}" for kind, size in entry.items())
            lines.append(f"A fault of the {target}: {kinds} (faults).")
    return lines


def _in_words(value: Any) -> str:
    if isinstance(value, Mapping):
        return "a random value from {:g} to {:g}".format(*value["uniform"])
    return str(value).lower() if isinstance(value, str | bool) else f"{value:g}"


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
