"""What a controller must keep to: temperature bands, and a cap on power."""

from typing import Any, NamedTuple

from thermogym.data.series import HOUR_S, Series
from thermogym.physics.values import Value
from thermogym.tasks.episode import Now
from thermogym.tasks.keywords import daily_window, merged, number
from thermogym.tasks.sensors import Reading
from thermogym.tasks.timing.clock import Clock

CAP_NOTICE_H = 2


class Excess(NamedTuple):
    """How far a step is beyond each side of a limit. One unit beyond loses `weight` of reward, and adds `per_unit` to
    the KPI."""

    sides: tuple[Value, ...]
    weight: Value
    kpi: str
    per_unit: Value


class PowerCap:
    """For some hours of each day, power is to stay within a `share` of the rated power. None is no cap.

    A kWh above it loses as much reward as `weight` kWh cost at the typical price.
    """

    observations = (
        Reading("cap_cut", "share", 0.0, 1.0, "share of rated power that a cap withholds in the coming step"),
        Reading(f"cap_cut_next_{CAP_NOTICE_H}h", "share", 0.0, 1.0, f"mean cap_cut over the coming {CAP_NOTICE_H} h"),
    )

    def __init__(self, clock: Clock, given: Any, rated_power_w: float, weight: Any) -> None:
        cap = merged("demand_cap", given or {"share": 1.0}, {"share": None, "hours": (14, 17)})
        share = number("demand_cap share", cap["share"], 0, 1)
        window = daily_window("demand_cap hours", cap["hours"]) if given else Series.constant(0.0)
        self.cap_w, self.capped = share * rated_power_w, clock.table(window)
        self.weight, self._step_h = number("over_cap_weight", weight, 0), clock.step_s / HOUR_S
        self.signals = {
            "cap_cut": self.capped * (1 - share),
            f"cap_cut_next_{CAP_NOTICE_H}h": clock.table(window, CAP_NOTICE_H * HOUR_S) * (1 - share),
        }

    def excess(self, now: Now, power_w: Value, typical_power_w: float) -> Excess:
        capped, unit_kwh = now.at(self.capped), typical_power_w * self._step_h / 1000
        sides = ((power_w - self.cap_w) / typical_power_w,) if self.capped.any() else ()
        return Excess(sides, capped * self.weight, "over_cap_kwh", capped * unit_kwh)
