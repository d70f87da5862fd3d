"""Refuse to score a learner on days of the user's weather, prices or carbon that it was trained on."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from thermogym.errors import InputError
from thermogym.tasks.task import Task


def check_unseen(label: str, player: Any, task: Task) -> None:
    """Refuse it, since its score would be too good."""
    days = task.clock.days
    if not days.tested_on & _learnt_from(player, task):
        return
    remedy = "Train it again with the same series, start_day and episode_hours as here."
    if not days.held_out:
        needed_days = 3 * task.clock.episode_days
        remedy = f"The series is too short to hold test days out, which takes {needed_days} days. Give a longer one."
    sources = " and ".join(days.dated)
    raise InputError(f"{label} was trained on the days of {sources} on which it would be tested. {remedy}")


def _learnt_from(player: Any, task: Task) -> set[str]:
    """As far as it tells: our agents record their days, and a Stable-Baselines3 model keeps its environment."""
    if isinstance(training := getattr(player, "training", None), dict) and "keywords" in training:
        return set(training["days"]) if "days" in training else _every_day_of_its_files(training["keywords"], task)
    with suppress(AttributeError):
        return set().union(*(each.clock.days.learnt_from for each in player.get_env().get_attr("task")))
    return set()


def _every_day_of_its_files(keywords: dict[str, Any], task: Task) -> set[str]:
    """An agent that recorded no days met all those of the files that it names, unless it was given a start_day."""

    def file_name(given: Any) -> str:
        return Path(str(given.get("path") if isinstance(given, dict) else given)).name

    days = task.clock.days
    same = any(file_name(keywords.get(name)) == file_name(getattr(task.settings, name)) for name in days.dated)
    return days.tested_on if same and "start_day" not in keywords else set()
