"""The KPIs and the reward, the same for every plant."""

from collections.abc import Iterable

import numpy as np

from thermogym.data.outdoors.grid import day_ahead
from thermogym.data.series import HOUR_S, Series
from thermogym.errors import InputError
from thermogym.physics.values import Value, Values
from thermogym.tasks.demand import BILLED, MONTH_H, PEAK_WINDOW_S, PeakMeter, peak_reading
from thermogym.tasks.episode import Now, at
from thermogym.tasks.keywords import FLAT_PRICE, TIME_OF_USE, Keywords, number
from thermogym.tasks.sensors import Reading
from thermogym.tasks.settlement import J_PER_KWH
from thermogym.tasks.timing.clock import Clock

LOOK_AHEAD_HOURS = (1, 3, 6)
SETTLED_KPIS = ("settlement_kwh", "settled_cost", "settled_emissions_kg")
SUMMED_KPIS = ("energy_kwh", "cost", "emissions_kg", "violation_kh", "starts", *SETTLED_KPIS)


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
        # Each episode is billed on its own peak, for its share of a month.
        months = clock.episode_steps * clock.step_s / (MONTH_H * HOUR_S)
        self.peak_price_per_w = number("demand_charge", settings.demand_charge, 0) * months / 1000
        self.peak_observations = [peak_reading(typical_power_w)] if self.peak_price_per_w else []
        self.clock, self.summed = clock, (*SUMMED_KPIS, *extra_kpis, *["demand_cost"] * bool(self.peak_price_per_w))
        self.tables = {
            "price": clock.table(prices),
            **{f"price_next_{hours}h": clock.table(prices, hours * HOUR_S) for hours in LOOK_AHEAD_HOURS},
            "carbon": clock.table(carbon),
            "hour": clock.hours,
            "hour_sin": clock.by_hour(lambda hours: np.sin(hours * (2 * np.pi / 24))),
            "hour_cos": clock.by_hour(lambda hours: np.cos(hours * (2 * np.pi / 24))),
        }
        # At a negative price, settling would pay for ending warm.
        self._lowest = {name: np.maximum(clock.lowest(self.tables[name]), 0.0) for name in ("price", "carbon")}
        self.meter = PeakMeter(min(PEAK_WINDOW_S / clock.step_s, clock.episode_steps))
        self.typical_power_w = typical_power_w
        self.typical_price = _typical_price(settings, prices)
        self.typical_step_cost = self.typical_price * typical_power_w * clock.step_s / J_PER_KWH
        self.violation_weight = number("violation_weight", settings.violation_weight, 0)
        self.start_weight = number("start_charge_s", settings.start_charge_s, 0) / clock.step_s

    @property
    def observations(self) -> list[Reading]:
        price = self.typical_price
        return [
            Reading("hour_sin", "", 0.0, 1.0, "sin(2π h / 24), where h is the local time of day in hours"),
            Reading("hour_cos", "", 0.0, 1.0, "cos(2π h / 24), where h is the local time of day in hours"),
            Reading("price", "per kWh", price, price, "price in the coming step"),
            *(
                Reading(f"price_next_{hours}h", "per kWh", price, price, f"mean price over the coming {hours} h")
                for hours in LOOK_AHEAD_HOURS
            ),
            Reading("carbon", "kg/kWh", 0.4, 0.4, "carbon intensity in the coming step"),
        ]

    def start(self) -> dict[str, Value]:
        billed = {BILLED: 0.0} if self.peak_price_per_w else {}
        return {f"total_{name}": 0.0 for name in self.summed} | self.meter.start() | billed

    def priced(self, now: Now, measured: Values, state: Values, after: Values) -> tuple[dict[str, Value], Value]:
        """A step's quantities, and its reward within all limits. `measured` has `power_w`, `starts` and
        `settlement_kwh`, and the state `after` the step has the meter's."""
        energy_kwh, owed_kwh = measured["power_w"] * (self.clock.step_s / J_PER_KWH), measured["settlement_kwh"]
        quantities = {**measured, "price": now["price"], "energy_kwh": energy_kwh}
        for kpi, rate in (("cost", "price"), ("emissions_kg", "carbon")):
            quantities[kpi] = energy_kwh * now[rate]
            lowest = at(now.xp, self._lowest[rate], self.clock.day(now.episode))
            quantities[f"settled_{kpi}"] = quantities[kpi] + owed_kwh * lowest
        if self.peak_price_per_w:
            quantities["demand_cost"] = charge = (after[BILLED] - state[BILLED]) * self.peak_price_per_w
            quantities |= {kpi: quantities[kpi] + charge for kpi in ("cost", "settled_cost")}
        reward = quantities["settled_cost"] * (-1 / self.typical_step_cost) - measured["starts"] * self.start_weight
        return quantities, reward

    def added_up(self, state: Values, quantities: Values) -> dict[str, Value]:
        return {f"total_{name}": state[f"total_{name}"] + quantities[name] for name in self.summed}

    def kpis(self, state: Values) -> dict[str, Value]:
        return {name: state[f"total_{name}"] for name in self.summed} | {"peak_kw": state["peak_w"] / 1000}


def _typical_price(settings: Keywords, prices: Series) -> float:
    """The built-in tariffs share one scale, so agents and returns carry over. Others may be in any currency."""
    if settings.typical_price is not None:
        return number("typical_price", settings.typical_price, 1e-9)
    if np.array_equal(prices.values, TIME_OF_USE.values) or not prices.values.any():
        return FLAT_PRICE
    if (
        prices.repeats
        and len(prices.values) > 24
        and np.array_equal(prices.values, day_ahead(FLAT_PRICE)["prices"].values)
    ):
        return FLAT_PRICE
    return float(np.average(np.abs(prices.values), weights=np.diff(prices.times_s, append=prices.end_s)))
