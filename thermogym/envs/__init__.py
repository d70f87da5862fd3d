"""A task for each plant, and the drivers that run any task."""

from thermogym.tasks.making import ENVIRONMENTS, make_task, plant_name, resolve, scenarios

__all__ = ["ENVIRONMENTS", "make_task", "plant_name", "resolve", "scenarios"]
