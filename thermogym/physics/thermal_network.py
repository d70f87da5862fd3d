"""Equations that a plant declares as nodes and the heat that flows between them."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from thermogym.physics.loads import patterned_w, roughened, wander
from thermogym.physics.network import Link, Tie, advance
from thermogym.physics.values import Namespace, Value, Values


class Flows(NamedTuple):
    """How heat moves during one step.

    Attributes:
        links: Conductances between nodes.
        ties: Conductances from nodes to given temperatures, such as that of the air outside.
        heat_w: Heat put into nodes, by node. Cooling is negative.
    """

    links: Sequence[Link] = ()
    ties: Sequence[Tie] = ()
    heat_w: Values = {}  # noqa: RUF012


class ThermalNetwork:
    """A plant's equations, which the environment, the planners, `fit` and `predict` all run.

    A subclass is a frozen dataclass whose fields, if it has any, are the options of its structure. It sets the
    attributes below and writes `flows`. All figures are parameters of the model, which may differ from draw to draw.

    Attributes:
        nodes: The lumps that store heat. Each has the state `NODE_temp` and the parameter `NODE_j_per_k`.
        inputs: The levels that drive it, each from 0 to 1 and named as in the log.
        sensors: The state that each logged temperature reads. Its noise is the parameter `ROLE_noise_k`.
        surroundings: The other columns of the log that `flows` reads.
        daily_loads: The node into which each load with a daily pattern goes. The parameters are its mean,
            `NAME_load_w`, and the waves `NAME_daily_cos1_w` and `NAME_daily_sin1_w` to `NAME_daily_sin4_w`.
            `NAME_weekend_w` and `NAME_weekend_cos1_w` to `NAME_weekend_sin2_w` are what differs at weekends. A term
            that a model lacks is zero.
        random_loads: The node into which each random load goes. The parameters are its standard deviation, `NAME_sd_w`,
            and how long it lasts, `NAME_memory_s`. `fit` expects days if the name ends in `slow_drift`, hours
            if in `drift`, or else minutes.
    """

    nodes: tuple[str, ...]
    inputs: tuple[str, ...]
    sensors: dict[str, str]
    surroundings: tuple[str, ...] = ("ambient_temp",)
    daily_loads: Mapping[str, str] = {}
    random_loads: Mapping[str, str] = {}

    def flows(self, xp: Namespace, params: Values, levels: Values, around: Values) -> Flows:
        """The links, ties and heat of a step, apart from the daily and random loads.

        Args:
            xp: NumPy, or another library with its element-wise functions. Use `xp.where`, and never `if`, on a value.
            params: The model's parameters.
            levels: Each of `inputs`.
            around: Each of `surroundings`, and the `hour` of the day.
        """
        raise NotImplementedError

    def power_terms(self, xp: Namespace, params: Values, levels: Values, around: Values) -> dict[str, Value]:
        """Electric power is the sum of these terms, each times the parameter of its name, which `fit` finds."""
        return {"standby_power_w": 1.0} | {f"{name}_power_w": levels[name] for name in self.inputs}

    def power_w(self, xp: Namespace, params: Values, levels: Values, around: Values) -> Value:
        return sum(params[name] * term for name, term in self.power_terms(xp, params, levels, around).items())

    def cooling_w(self, params: Values, levels: Values, mean_temps: Values) -> Value:
        """The part of `flows` that a cooler takes out, which `step` reports apart from the rest."""
        return 0.0

    @cached_property
    def node_states(self) -> dict[str, str]:
        return {node: f"{node}_temp" for node in self.nodes}

    @property
    def state_names(self) -> tuple[str, ...]:
        return (*self.node_states.values(), *(f"{load}_w" for load in self.random_loads))

    @property
    def shock_names(self) -> tuple[str, ...]:
        """The standard normal numbers that `start` takes once, and `step` each time."""
        return tuple(f"{load}_shock" for load in self.random_loads)

    def rough_shocks(self, xp: Namespace, params: Values, shocks: Values, hour: Value) -> dict[str, Value]:
        """Shocks for a simulation's `step`, with the tails and the daily pattern that a fit found."""
        return {
            name: roughened(xp, params, name.removesuffix("_shock"), shocks[name], hour) for name in self.shock_names
        }

    def start(self, xp: Namespace, params: Values, temps: Values, shocks: Values) -> dict[str, Value]:
        """The state at rest, with random loads of their usual size.

        A node called `ZONE` or `ZONE_PART` is at `temps["ZONE_temp"]`, and any other at the first sensor's.
        """
        first = temps[next(iter(self.sensors))]
        state = {name: temps.get(f"{node.partition('_')[0]}_temp", first) for node, name in self.node_states.items()}
        return state | {f"{load}_w": params[f"{load}_sd_w"] * shocks[f"{load}_shock"] for load in self.random_loads}

    def step(
        self, xp: Namespace, params: Values, state: Values, levels: Values, around: Values, step_s: Value
    ) -> tuple[dict[str, Value], dict[str, Value]]:
        """The state after `step_s`, and the step's mean `power_w`, `cooling_w` and `heat_in_w`, which is other heat.

        `around` also has the shocks, and may add heat beside a daily load as `NAME_extra_w`.
        """
        links, ties, given_w = self.flows(xp, params, levels, around)
        heat_w, random_w = dict(given_w), {}
        for name, node in self.daily_loads.items():
            heat_w[node] = (
                patterned_w(xp, params, name, around) + around.get(f"{name}_extra_w", 0) + heat_w.get(node, 0)
            )
        for name, node in self.random_loads.items():
            sd_w, memory_s = params[f"{name}_sd_w"], params[f"{name}_memory_s"]
            random_w[f"{name}_w"] = wander(xp, state[f"{name}_w"], sd_w, memory_s, around[f"{name}_shock"], step_s)
            heat_w[node] = heat_w.get(node, 0.0) + random_w[f"{name}_w"]

        capacities = {node: params[f"{node}_j_per_k"] for node in self.nodes}
        temps = {node: state[name] for node, name in self.node_states.items()}
        after, mean = advance(capacities, links, ties, heat_w, temps, step_s)
        net_w = sum(heat_w.values()) + sum(tie.w_per_k * (tie.temp - mean[tie.node]) for tie in ties)
        cooling_w, power_w = self.cooling_w(params, levels, mean), self.power_w(xp, params, levels, around)
        outputs = {"power_w": power_w, "cooling_w": cooling_w, "heat_in_w": net_w + cooling_w}
        return {name: after[node] for node, name in self.node_states.items()} | random_w, outputs

    def stored_heat_j(self, params: Values, state: Values) -> Value:
        """The heat in all nodes, above the parameter `reference_temp`, or else 0 °C."""
        zero = params.get("reference_temp", 0.0)
        return sum(params[f"{node}_j_per_k"] * (state[name] - zero) for node, name in self.node_states.items())
