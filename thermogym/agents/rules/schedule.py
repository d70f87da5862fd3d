"""Any thermostat, with other settings ahead of a rise in price and while the price is high."""

from typing import Any

import numpy as np

from thermogym.agents.base import Memory
from thermogym.agents.rules.loops import LoopRule
from thermogym.agents.rules.tuning import Knob
from thermogym.physics.values import Value, Values
from thermogym.tasks.accounts import LOOK_AHEAD_HOURS
from thermogym.tasks.limits import CAP_NOTICE_H

MODES = ("coast", "charge")


class Schedule(LoopRule):
    """Goes ahead of a plant's thermostat among a class's bases.

    Each setting that `scheduled` matches has a second value to coast on and a third to charge with, by precooling or
    preheating. It moves towards them as far as the observed prices call for, so no time of day is built in.
    """

    summary = "The thermostat, precooling or preheating ahead of a rise in price and coasting while the price is high."

    @classmethod
    def knobs(cls, task: Any) -> dict[str, Knob]:
        knobs = super().knobs(task)
        flat = np.ptp(task.clock.in_episodes(task.accounts.tables["price"])) <= 1e-9 * task.accounts.typical_price
        if flat and not (task.power_cap and task.power_cap.capped.any()):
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

    def levels(self, seen: Values, knobs: Values, memories: dict[str, Memory]) -> dict[str, Value]:
        moved = dict(knobs)
        for mode, signal in (urges(self.task, seen, knobs["look_ahead_h"]) if "full_rise" in knobs else {}).items():
            weight = np.clip(signal / knobs["full_rise"], 0, 1)
            for name in knobs:
                if (target := knobs.get(f"{mode}_{name}")) is not None:
                    moved[name] = (1 - weight) * moved[name] + weight * target
        return super().levels(seen, moved, memories)  # type: ignore[safe-super]


def urges(task: Any, seen: Values, look_ahead_h: Value) -> dict[str, Value]:
    """In typical prices: how far the price is above that, and how far it is about to rise. A cap counts as a price."""
    typical, corners = task.accounts.typical_price, np.eye(len(LOOK_AHEAD_HOURS))
    ahead = sum(
        np.interp(look_ahead_h, LOOK_AHEAD_HOURS, corner) * seen[f"price_next_{hours}h"]
        for hours, corner in zip(LOOK_AHEAD_HOURS, corners, strict=True)
    )
    cut, coming_cut = seen.get("cap_cut", 0.0), seen.get(f"cap_cut_next_{CAP_NOTICE_H}h", 0.0)
    # Where whole days are dear or cheap, a price is high only beside those that follow it.
    usual = ahead if "prices" in task.clock.days.dated else typical
    return {
        "coast": np.maximum(seen["price"] / typical - usual / typical, cut),
        "charge": np.maximum((ahead - seen["price"]) / typical, coming_cut - cut),
    }
