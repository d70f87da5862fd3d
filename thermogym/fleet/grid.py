"""What the grid asks of a fleet's summed power, and how well that was given."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from thermogym.data.series import DAY_S, HOUR_S
from thermogym.errors import InputError
from thermogym.fleet.keywords import SCENARIOS, FleetKeywords
from thermogym.tasks.keywords import daily_window, interval, merged, number
from thermogym.tasks.sensors import Reading
from thermogym.tasks.timing.clock import Clock

FLEET_POWER, TARGET_GAP, CAP_GAP, CAPPED, NEXT_CAP = "fleet_power", "target_gap", "cap_gap", "capped", "next_cap_h"
BASELINE_S, CAP_NOTICE_H = 3600.0, 12.0
# An event is a cap, or a price this far above the typical one. Its rebound is what follows it for so long.
HIGH_PRICE_RATIO, REBOUND_H = 1.25, 2.0
# Assumed: a regulation signal is a sum of waves with periods in this range, and is at its limits a sixth of the time.
PERIODS_S, WAVES, SIGNAL_SD = (900.0, 7200.0), 24, 0.7


def _share(name: str, meaning: str, centre: float = 1.0, scale: float = 0.5) -> Reading:
    return Reading(name, "share", centre, scale, f"{meaning}, over the fleet's typical power")


class Grid:
    """Its `observations` are the same for all members, and don't depend on their number."""

    def __init__(self, settings: FleetKeywords, step_s: float, steps: int) -> None:
        self.settings, self.step_s, self.steps = settings, step_s, steps
        self.capped, self.regulated = settings.demand_cap is not None, settings.regulation is not None
        self.cap_kw: float | None = None
        self.observations = [_share(FLEET_POWER, "the sum in the last step")]
        if self.capped or self.regulated:
            self.observations.append(_share("baseline", "the sum that thermostats would draw in the coming step"))
        if self.capped:
            self._read_cap(settings.demand_cap)
            self.observations += [
                Reading(CAPPED, "", 0.0, 1.0, "1 if the cap holds in the coming step"),
                Reading(NEXT_CAP, "h", 0.0, 4.0, f"time until it does, up to {CAP_NOTICE_H:g} h"),
                _share(CAP_GAP, "the cap less the last sum, while it holds", 0.0, 0.2),
            ]
        if self.regulated:
            self._read_regulation(settings.regulation)
            self.observations += [
                _share("target", "the sum that is asked for in the coming step"),
                _share(TARGET_GAP, "the target less the last sum", 0.0, 0.2),
            ]

    def _read_cap(self, given: Any) -> None:
        cap = merged("demand_cap", given, SCENARIOS["peak-cap"]["demand_cap"] | {"kw": None})
        if "kw" in given and "share" in given:
            raise InputError("demand_cap takes a share of the baseline or kw, not both.")
        self.cap_share = number("demand_cap share", cap["share"], 0, 10)
        self.cap_kw = None if cap["kw"] is None else number("demand_cap kw", cap["kw"], 0)
        self.cap_hours = interval("demand_cap hours", cap["hours"], 0, 24)
        self.window = daily_window("demand_cap hours", cap["hours"])

    def _read_regulation(self, given: Any) -> None:
        regulation = merged("regulation", given, SCENARIOS["tracking"]["regulation"] | {"signal": None})
        self.regulation_share, signal = number("regulation share", regulation["share"], 0, 1), regulation["signal"]
        if signal is not None and (not isinstance(signal, list | tuple | np.ndarray) or len(signal) != self.steps):
            raise InputError(f"regulation signal must have a number for each of the {self.steps} steps.")
        self._signal = None if signal is None else np.array([number("regulation signal", x, -1, 1) for x in signal])

    def cap_comes(self, clock: Clock) -> bool:
        return bool((clock.in_episodes(clock.table(self.window))[: max(len(clock.times_s) - 1, 1)] > 0.5).any())

    def signal(self, seed: int) -> np.ndarray:
        """From −1 to 1, for each step."""
        if self._signal is not None:
            return self._signal[: self.steps]
        rng, shortest_s = np.random.default_rng(seed), max(PERIODS_S[0], 4 * self.step_s)
        periods_s = np.geomspace(shortest_s, max(PERIODS_S[1], 2 * shortest_s), WAVES)
        turns = np.arange(self.steps)[:, None] * (self.step_s / periods_s) + rng.random(WAVES)
        return np.clip(np.sin(2 * np.pi * turns).sum(axis=1) * (SIGNAL_SD * math.sqrt(2 / WAVES)), -1, 1)


class Request:
    """The grid in one episode. Each array has an entry for each step, and the last again for the final observation.

    `cap_w` is infinite where there is none.
    """

    def __init__(
        self, grid: Grid, seed: int, first_hour: float, typical_w: float, baseline_w: Callable[[], np.ndarray]
    ) -> None:
        self._grid, self._typical_w, step_s = grid, typical_w, grid.step_s
        self.times_s = first_hour * HOUR_S + np.arange(grid.steps + 1) * step_s
        self._simulated_w = baseline_w
        self.cap_w = np.full(grid.steps + 1, np.inf)
        self._known = {"baseline": self.baseline_w / typical_w} if grid.capped or grid.regulated else {}
        if grid.capped:
            holds = grid.window.mean(self.times_s, self.times_s + step_s) > 0.5
            if holds[:-1].any():
                usual_w = self.baseline_w[:-1][holds[:-1]].mean()
                self.cap_w[holds] = grid.cap_share * usual_w if grid.cap_kw is None else 1000 * grid.cap_kw
            wait_h = (grid.cap_hours[0] - self.times_s / HOUR_S) % 24 * ~holds
            self._known |= {CAPPED: 1.0 * np.isfinite(self.cap_w), NEXT_CAP: np.minimum(wait_h, CAP_NOTICE_H)}
        if grid.regulated:
            self.target_w = self.baseline_w * (1 + grid.regulation_share * _held(grid.signal(seed)))
            self._known["target"] = self.target_w / typical_w

    @cached_property
    def baseline_w(self) -> np.ndarray:
        """What thermostats can be expected to draw in this weather, as the mean over an hour about each step."""
        half = int(BASELINE_S / self._grid.step_s / 2)
        padded = np.pad(self._simulated_w(), half, mode="symmetric")
        return _held(np.convolve(padded, np.full(2 * half + 1, 1 / (2 * half + 1)), mode="valid"))

    def observation(self, step: int, last_w: Any) -> list[Any]:
        """Scaled, in the order of the grid's `observations`."""
        seen = {name: values[step] for name, values in self._known.items()} | {FLEET_POWER: last_w / self._typical_w}
        if self._grid.capped:
            seen[CAP_GAP] = (self.cap_w[step] - last_w) / self._typical_w if seen[CAPPED] else 0.0
        if self._grid.regulated:
            seen[TARGET_GAP] = seen["target"] - seen[FLEET_POWER]
        return [(seen[each.name] - each.centre) / each.scale for each in self._grid.observations]

    def penalty(self, step: int, power_w: Any) -> Any:
        """In reward. A kWh beyond what was asked loses as much as `weight` kWh cost at the typical price."""
        settings, lost = self._grid.settings, 0.0
        if self._grid.capped:
            lost = settings.over_cap_weight * np.maximum(power_w - self.cap_w[step], 0.0)
        if self._grid.regulated:
            lost = lost + settings.tracking_weight * abs(power_w - self.target_w[step])
        return lost / self._typical_w

    def info(self, step: int, power_w: float) -> dict[str, float]:
        found = {"baseline_w": float(self.baseline_w[step])} if self._known else {}
        if self._grid.capped:
            cap_w = float(self.cap_w[step])
            found |= {"cap_w": cap_w, "over_cap_kwh": max(power_w - cap_w, 0.0) * self._grid.step_s / HOUR_S / 1000}
        return found | ({"target_w": float(self.target_w[step])} if self._grid.regulated else {})

    def kpis(self, power_w: np.ndarray, prices: np.ndarray) -> dict[str, np.ndarray]:
        """Given the sum as [fleet, step], and prices over the typical one.

        Ramping and load factor are CityLearn's, and the window is a day.
        """
        step_h, power_kw = self._grid.step_s / HOUR_S, power_w / 1000
        day_steps = max(round(DAY_S / self._grid.step_s), 1)
        days = np.split(power_kw, range(day_steps, power_kw.shape[1], day_steps), axis=1)
        found = {
            "peak_kw": power_kw.max(axis=1),
            "daily_peak_kw": np.mean([day.max(axis=1) for day in days], axis=0),
            "ramping_kwh": np.diff(power_kw).clip(min=0).sum(axis=1) * step_h,
            "load_factor": np.mean([day.mean(axis=1) / day.max(axis=1).clip(min=1e-12) for day in days], axis=0),
            "over_cap_kwh": (power_kw - self.cap_w[:-1] / 1000).clip(min=0).sum(axis=1) * step_h,
        }
        if self._grid.regulated:
            error_w = np.sqrt(np.mean((power_w - self.target_w[:-1]) ** 2, axis=1))
            found["tracking_error"] = error_w / max(self.baseline_w[:-1].mean(), 1e-12)
        event = np.isfinite(self.cap_w[:-1]) | (prices > HIGH_PRICE_RATIO)
        ended = np.convolve(event, np.ones(round(REBOUND_H / step_h) + 1))[: len(event)] * ~event > 0
        above_kw = (power_kw - self.baseline_w[:-1] / 1000)[:, ended] if ended.any() else np.zeros((len(power_w), 1))
        return found | {"rebound_kw": above_kw.max(axis=1), "rebound_kwh": above_kw.sum(axis=1) * step_h}


def _held(values: np.ndarray) -> np.ndarray:
    return np.append(values, values[-1])
