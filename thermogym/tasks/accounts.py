"""The KPIs and the reward, the same for every plant."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from thermogym.data.series import HOUR_S, Series
from thermogym.errors import InputError
from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.episode import Now, at
from thermogym.tasks.keywords import FLAT_PRICE, TIME_OF_USE, Keywords, number
from thermogym.tasks.sensors import Reading
from thermogym.tasks.settlement import J_PER_KWH
from thermogym.tasks.timing.clock import Clock

PEAK_WINDOW_S = 900.0
LOOK_AHEAD_HOURS = (1, 3, 6)
SETTLED_KPIS = ("settlement_kwh", "settled_cost", "settled_emissions_kg")
SUMMED_KPIS = ("energy_kwh", "cost", "emissions_kg", "violation_kh", "starts", *SETTLED_KPIS)


@dataclass(frozen=True)
class PeakMeter:
    """The highest mean power over any window, wherever it starts. Its state holds the last few steps' power."""

    window_steps: float

    @property
    def _slots(self) -> list[str]:
        return [f"power_{age}_ago_w" for age in range(1, math.ceil(self.window_steps - 1e-9))]

    def start(self) -> dict[str, Value]:
        return dict.fromkeys([*self._slots, "recent_power_w", "peak_w"], 0.0)

    def step(self, xp: Namespace, state: Values, power_w: Value) -> dict[str, Value]:
        powers_w = [power_w, *(state[slot] for slot in self._slots)]
        total_w = state["recent_power_w"] + power_w
        # A window that is no whole number of steps leaves out part of the first or the last, whichever is lower.
        spare = len(powers_w) - self.window_steps
        mean_w = (total_w - spare * xp.minimum(powers_w[0], powers_w[-1])) / self.window_steps
        return dict(zip(self._slots, powers_w, strict=False)) | {
            "recent_power_w": total_w - powers_w[-1],
            "peak_w": xp.maximum(state["peak_w"], mean_w),
        }


class Accounts:
    """Prices each step, and keeps the episode's totals in the state.

    `extra_kpis` names a plant's own quantities that are to be summed too.
    """

    def __init__(
        self,
        settings: Keywords,
        clock: Clock,
        prices: Series,
        carbon: Series,
        typical_power_w: float,
        extra_kpis: Iterable[str] = (),
    ) -> None:
        if not 0 <= carbon.values.min() <= carbon.values.max() <= 5:
            raise InputError(
                f"carbon is in kg/kWh, from 0 to 5, not {carbon.values.min():g} to {carbon.values.max():g}."
            )
        if settings.typical_power_w is not None:
            typical_power_w = number("typical_power_w", settings.typical_power_w, 1e-9)
        if not typical_power_w > 0:
            raise InputError("This model uses no electricity, so there is no cost to weigh. Fit it again.")
        self.clock, self.summed = clock, (*SUMMED_KPIS, *extra_kpis)
        self.tables = {
            "price": clock.table(prices),
            **{f"price_next_{hours}h": clock.table(prices, hours * HOUR_S) for hours in LOOK_AHEAD_HOURS},
            "carbon": clock.table(carbon),
            "hour": clock.hours,
            "hour_sin": np.sin(clock.hours * (2 * np.pi / 24)),
            "hour_cos": np.cos(clock.hours * (2 * np.pi / 24)),
        }
        # At a negative price, settling would pay for ending warm.
        self._lowest = {name: np.maximum(clock.lowest(self.tables[name]), 0.0) for name in ("price", "carbon")}
        self._meter = PeakMeter(min(PEAK_WINDOW_S / clock.step_s, clock.episode_steps))
        self.typical_power_w = typical_power_w
        self.typical_price = _typical_price(settings, prices)
        self.typical_step_cost = self.typical_price * typical_power_w * clock.step_s / J_PER_KWH
        self.violation_weight = number("violation_weight", settings.violation_weight, 0)
        self.start_weight = number("start_charge_s", settings.start_charge_s, 0) / clock.step_s

    @property
    def observations(self) -> list[Reading]:
        price = self.typical_price
        return [
            Reading("hour_sin", "", 0.0, 1.0, "sine of the time of day, one turn in 24 hours"),
            Reading("hour_cos", "", 0.0, 1.0, "its cosine, 1 at midnight"),
            Reading("price", "per kWh", price, price, "price in the coming step"),
            *(
                Reading(f"price_next_{hours}h", "per kWh", price, price, f"mean price over the coming {hours} h")
                for hours in LOOK_AHEAD_HOURS
            ),
            Reading("carbon", "kg/kWh", 0.4, 0.4, "carbon intensity in the coming step"),
        ]

    def start(self) -> dict[str, Value]:
        return {f"total_{name}": 0.0 for name in self.summed} | self._meter.start()

    def priced(self, now: Now, measured: Values) -> tuple[dict[str, Value], Value]:
        """A step's quantities, and its reward within all limits. `measured` has `power_w`, `starts` and
        `settlement_kwh`."""
        energy_kwh, owed_kwh = measured["power_w"] * (self.clock.step_s / J_PER_KWH), measured["settlement_kwh"]
        quantities = {**measured, "price": now["price"], "energy_kwh": energy_kwh}
        for kpi, rate in (("cost", "price"), ("emissions_kg", "carbon")):
            quantities[kpi] = energy_kwh * now[rate]
            lowest = at(now.xp, self._lowest[rate], self.clock.day(now.episode))
            quantities[f"settled_{kpi}"] = quantities[kpi] + owed_kwh * lowest
        reward = quantities["settled_cost"] * (-1 / self.typical_step_cost) - measured["starts"] * self.start_weight
        return quantities, reward

    def added_up(self, xp: Namespace, state: Values, quantities: Values) -> dict[str, Value]:
        totals = {f"total_{name}": state[f"total_{name}"] + quantities[name] for name in self.summed}
        return totals | self._meter.step(xp, state, quantities["power_w"])

    def kpis(self, state: Values) -> dict[str, Value]:
        return {name: state[f"total_{name}"] for name in self.summed} | {"peak_kw": state["peak_w"] / 1000}


def _typical_price(settings: Keywords, prices: Series) -> float:
    """The built-in tariffs share one scale, so agents and returns carry over. Others may be in any currency."""
    if settings.typical_price is not None:
        return number("typical_price", settings.typical_price, 1e-9)
    if np.array_equal(prices.values, TIME_OF_USE.values) or not prices.values.any():
        return FLAT_PRICE
    return float(np.average(np.abs(prices.values), weights=np.diff(prices.times_s, append=prices.end_s)))
