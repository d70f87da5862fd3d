"""The keywords and scenarios of a fleet."""

from dataclasses import dataclass
from typing import Any

from thermogym.errors import InputError, require_known
from thermogym.tasks.keywords import number

SCENARIOS: dict[str, dict[str, Any]] = {
    "peak-cap": {"demand_cap": {"share": 0.75, "hours": (17, 20)}},
    "tracking": {"regulation": {"share": 0.2}},
}
"""Beside the plant's own."""
REFUSED = {
    "decision_s": "A fleet decides at each of the plant's steps, whose length is step_s.",
    "demand_charge": "demand_cap limits a fleet's peak.",
    "reward_fn": "Work out your own reward from a step's info, in a wrapper.",
}


@dataclass(frozen=True, kw_only=True)
class FleetKeywords:
    """The manual's page on fleets says what each means."""

    control: str = "each"
    size_spread: float = 0.2
    setpoint_spread_k: float = 0.5
    steady_start: bool = True
    demand_cap: dict[str, Any] | None = None
    over_cap_weight: float = 10.0
    regulation: dict[str, Any] | None = None
    tracking_weight: float = 10.0

    def __post_init__(self) -> None:
        require_known("control", self.control, among=("each", "broadcast"))
        if not isinstance(self.steady_start, bool):
            raise InputError(f"steady_start must be True or False, not {self.steady_start!r:.60}.")
        number("size_spread", self.size_spread, 0, 0.9)
        number("setpoint_spread_k", self.setpoint_spread_k, 0, 5)
        number("over_cap_weight", self.over_cap_weight, 0)
        number("tracking_weight", self.tracking_weight, 0)
