"""Any thermostat, with other settings ahead of a rise in price and while the price is high."""

from typing import Any, ClassVar

import numpy as np

from thermogym.agents.base import Memory
from thermogym.agents.rules.loops import LoopRule
from thermogym.agents.rules.tuning import Knob
from thermogym.physics.values import Value, Values
from thermogym.tasks.accounts import LOOK_AHEAD_HOURS

MODES = ("coast", "charge")


class Schedule(LoopRule):
    """Goes ahead of a plant's thermostat among a class's bases.

    Each setting that `scheduled` matches has a second value to coast on and a third to charge with, by precooling or
    preheating. It moves towards them as far as the observed prices call for, so no time of day is built in.
    """

    summary = "The thermostat, precooling or preheating ahead of a rise in price and coasting while the price is high."
    scheduled: ClassVar[dict[str, tuple[str, ...]]]
    """For each mode, parts of the names of the settings that it moves."""

    @classmethod
    def varies(cls, task: Any) -> bool:
        """Whether there is anything to schedule around. If not, this is the thermostat."""
        return bool(np.ptp(task.accounts.tables["price"]) > 1e-9 * task.accounts.typical_price)

    @classmethod
    def moves(cls, task: Any, mode: str, name: str) -> bool:
        return any(part in name for part in cls.scheduled[mode])

    @classmethod
    def knobs(cls, task: Any) -> dict[str, Knob]:
        knobs = super().knobs(task)
        if not cls.varies(task):
            return knobs
        moved = {
            f"{mode}_{name}": knob for mode in MODES for name, knob in knobs.items() if cls.moves(task, mode, name)
        }
        timing = {
            "look_ahead_h": Knob(LOOK_AHEAD_HOURS[0], LOOK_AHEAD_HOURS[-1]),
            "full_rise": Knob(0.01, 1.5, power=2),
        }
        return knobs | moved | timing

    @classmethod
    def first_guess(cls, task: Any, tuned: dict[str, float]) -> dict[str, tuple[float, float]]:
        spreads = {"": 0.04, "coast_": 0.1, "charge_": 0.25}
        return {mode + name: (value, spread) for name, value in tuned.items() for mode, spread in spreads.items()}

    def signals(self, seen: Values, knobs: Values) -> dict[str, Value]:
        """In typical prices: how far the price is above that, and how far it is about to rise."""
        typical, corners = self.task.accounts.typical_price, np.eye(len(LOOK_AHEAD_HOURS))
        ahead = sum(
            np.interp(knobs["look_ahead_h"], LOOK_AHEAD_HOURS, corner) * seen[f"price_next_{hours}h"]
            for hours, corner in zip(LOOK_AHEAD_HOURS, corners, strict=True)
        )
        return {"coast": seen["price"] / typical - 1, "charge": (ahead - seen["price"]) / typical}

    def levels(self, seen: Values, knobs: Values, memories: dict[str, Memory]) -> dict[str, Value]:
        moved = dict(knobs)
        for mode, signal in (self.signals(seen, knobs) if "full_rise" in knobs else {}).items():
            weight = np.clip(signal / knobs["full_rise"], 0, 1)
            for name in knobs:
                if (target := knobs.get(f"{mode}_{name}")) is not None:
                    moved[name] = (1 - weight) * moved[name] + weight * target
        return super().levels(seen, moved, memories)  # type: ignore[safe-super]
