"""A task for each plant, and the drivers that run any task."""

from thermogym.envs.catalog import ENVIRONMENTS, make_task, plant_name, resolve, scenarios

__all__ = ["ENVIRONMENTS", "make_task", "plant_name", "resolve", "scenarios"]
