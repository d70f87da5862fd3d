"""What an engineer asks of a plant, worked out from its equations for each draw."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from thermogym.calibration.timeline import make_timeline
from thermogym.data.series import DAY_S, HOUR_S
from thermogym.model import Model
from thermogym.physics.values import Value, Values

MOST_DRAWS = 200
LONGEST_CUT_H = 72
_INSTANT_S = 0.1
_MONDAY = "2024-01-01"


class Quantity(NamedTuple):
    label: str
    unit: str
    values: Value
    meaning: str

    def quantiles(self) -> list[str]:
        """5%, the median and 95%."""
        found = np.quantile(self.values, [0.05, 0.5, 0.95], method="nearest")
        return [f"{float(f'{each:.3g}'):,g}" if np.isfinite(each) else f"> {LONGEST_CUT_H}" for each in found]


class _Plant:
    """A model's equations without their random loads, in the log's mean surroundings."""

    def __init__(self, model: Model) -> None:
        self.equations, usual = model.equations, model.data_range["usual_inputs"]
        self.params = {name: values[:: 1 + len(values) // (MOST_DRAWS + 1)] for name, values in model.draws.items()}
        self.count = len(next(iter(self.params.values())))
        times = pd.DataFrame({"time": pd.date_range(_MONDAY, periods=7 * 48, freq="30min", tz="UTC")})
        self.week = make_timeline([times], usual, [], 1800.0, True).inputs
        self.off = dict.fromkeys(self.equations.inputs, 0.0)
        self.states = list(self.equations.node_states.values())
        # Heat goes in where the daily loads do, which is the air.
        nodes = list(self.equations.daily_loads.values())
        self.heated = [self.equations.node_states[node] for node in nodes] or list(self.equations.sensors.values())[:1]
        self.read = list(self.equations.sensors)[: len(self.heated)]

    def step(self, state: Values, inputs: Values, step_s: float = _INSTANT_S) -> tuple[dict[str, Value], Value]:
        """The next state, and the net heat gain in W."""
        inputs = {**inputs, **dict.fromkeys(self.equations.shock_names, 0.0)}
        after, outputs = self.equations.step(np, self.params, state, inputs, inputs, step_s)
        return after, outputs["heat_in_w"] - outputs["cooling_w"]

    def at(self, slots: Any) -> dict[str, Value]:
        """The inputs in these half hours of the week."""
        return {name: values[slots] for name, values in self.week.items()}

    def linearised(self, state: Values, levels: Values) -> tuple[np.ndarray, np.ndarray]:
        """Each node's warming in K/s over a mean week, as [draw, node], and its slopes, as [draw, node, node]."""

        def rates(state: Values, slots: np.ndarray) -> np.ndarray:
            after, _ = self.step(state, self.at(slots[:, None]) | dict(levels))
            each = [np.broadcast_to(after[name] - state[name], (len(slots), self.count)) for name in self.states]
            return np.mean(each, axis=1).T / _INSTANT_S

        noon = np.array([24])
        nudged = [rates({**state, name: state[name] + 1}, noon) - rates(state, noon) for name in self.states]
        return rates(state, np.arange(0, 7 * 48, 3)), np.stack(nudged, axis=-1)

    def held_at(self, temps: Values) -> dict[str, Value]:
        """The steady state under the log's mean inputs, with whatever further heat holds the readings there."""
        state = self.equations.start(np, self.params, temps, dict.fromkeys(self.equations.shock_names, 0.0))
        rates, slopes = self.linearised(state, {})
        # The unknowns are the other nodes' changes and, in the place of each reading's, the heat that holds it.
        held = [self.states.index(self.equations.sensors[role]) for role in self.read]
        slopes[:, :, held] = np.eye(len(self.states))[:, [self.states.index(name) for name in self.heated]]
        changes = np.linalg.solve(slopes, -rates[..., None])[..., 0]
        changes[:, held] = 0.0
        return state | {name: state[name] + change for name, change in zip(self.states, changes.T, strict=True)}


def engineering_figures(model: Model) -> list[Quantity]:
    plant, bands = _Plant(model), model.task.get("bands", {})
    state = plant.held_at(_mean_temps(model))
    stored_j = plant.equations.stored_heat_j(plant.params, state)
    j_per_k = {
        n: plant.equations.stored_heat_j(plant.params, state | {n: state[n] + 1}) - stored_j for n in plant.states
    }
    _, slopes = plant.linearised(state, plant.off)

    # The steady rise of the air for each watt put into it. The watts that raise all the air by 1 K are the heat loss.
    heated = [plant.states.index(name) for name in plant.heated]
    rises = -np.linalg.pinv(slopes)[:, heated][:, :, heated]
    k_per_w = rises / np.stack([j_per_k[name] * np.ones(plant.count) for name in plant.heated], axis=-1)[:, None]
    found = [
        Quantity(
            "Heat loss",
            "W/K",
            np.linalg.pinv(k_per_w).sum(axis=(1, 2)),
            "steady heat flow for each kelvin between inside and outside",
        ),
        Quantity(
            "Heat capacity",
            "kWh/K",
            sum(j_per_k.values()) / 3.6e6,
            "of the air, the contents and the structure together",
        ),
    ]
    lags_s = np.sort(1 / np.maximum(-np.linalg.eigvals(slopes).real, 1e-12), axis=1)[:, ::-1].T
    # A store of heat that the fit left out keeps a node, which has no lag to speak of.
    for label, values in zip(("Longest", "Second", "Third"), lags_s[np.median(lags_s, axis=1) > 2], strict=False):
        unit, unit_s = ("h", HOUR_S) if np.median(values) > HOUR_S else ("min", 60)
        beyond = "; longer than the log, so a guess" * bool(np.median(values) > logged_s(model))
        found.append(Quantity(f"{label} time constant", unit, values / unit_s, "with the equipment off" + beyond))
    noon = plant.at(24) | plant.off
    for control in model.task["controls"]:
        gain_w = plant.step(state, noon | control["drives"])[1] - plant.step(state, noon)[1]
        if abs(np.median(gain_w)) > 1:
            verb = "supplies" if np.median(gain_w) > 0 else "removes"
            found.append(
                Quantity(f"Capacity of {control['name']}", "W", np.abs(gain_w), f"heat that it {verb} at full level")
            )
    if bands:
        meaning = "from the middle of the band until that is left, whatever the time of day"
        found.append(Quantity("Hold time in a power cut", "h", _hours_in_band(plant, model), meaning))
    return found


def in_one_line(found: list[Quantity]) -> str:
    said = []
    for each in (each for each in found if not each.label.startswith(("Second", "Third"))):
        low, median, high = each.quantiles()
        said.append(f"{each.label.lower()} {median} {each.unit}" + f" ({low} to {high})" * (low != high))
    return f"The plant, with 90% intervals: {'; '.join(said)}."


def weekly_load_w(model: Model) -> np.ndarray:
    """The net heat gain with the equipment off, in each half hour from Monday 00:00, as [half hour, draw]."""
    plant = _Plant(model)
    # A logged door is a load too.
    off = {name: 0.0 for control in model.task["controls"] for name in control["drives"]}
    gain_w = plant.step(plant.held_at(_mean_temps(model)), plant.at(np.arange(7 * 48)[:, None]) | off)[1]
    return np.broadcast_to(gain_w, (7 * 48, plant.count))


def logged_s(model: Model) -> float:
    spans = model.data_range["spans"]
    return sum((pd.Timestamp(end) - pd.Timestamp(start)).total_seconds() for start, end in spans)


def _mean_temps(model: Model) -> dict[str, float]:
    return {role: model.data_range["roles"][role]["mean"] for role in model.equations.sensors}


def _hours_in_band(plant: _Plant, model: Model) -> np.ndarray:
    bands, sensors = model.task["bands"], plant.equations.sensors
    state = plant.held_at(_mean_temps(model) | {role: np.mean(band) for role, band in bands.items()})

    def margin_k(state: Values) -> np.ndarray:
        edges = ((state[sensors[role]] - low, high - state[sensors[role]]) for role, (low, high) in bands.items())
        return np.min(
            np.broadcast_arrays(np.full(plant.count, np.inf), *(each for pair in edges for each in pair)), axis=0
        )

    began_s, passed_s, left_s = (
        np.linspace(0, 7 * DAY_S, plant.count, endpoint=False),
        0.0,
        np.full(plant.count, np.inf),
    )
    while passed_s < LONGEST_CUT_H * HOUR_S and np.isinf(left_s).any():
        step_s, before_k = min(10 + passed_s / 10, HOUR_S), margin_k(state)
        slots = ((began_s + passed_s + step_s / 2) // 1800 % (7 * 48)).astype(int)
        state = plant.step(state, plant.at(slots) | plant.off, step_s)[0]
        after_k = margin_k(state)
        share = before_k / np.maximum(before_k - after_k, 1e-12)
        left_s = np.where(np.isinf(left_s) & (after_k < 0), passed_s + share * step_s, left_s)
        passed_s += step_s
    return left_s / HOUR_S
