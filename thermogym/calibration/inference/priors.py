"""What is believed of a plant before its log is seen."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from thermogym.physics import ThermalNetwork
from thermogym.physics.loads import DAILY_TERMS, WEEKEND_TERMS
from thermogym.physics.values import Namespace, Value, Values

# How long a random load is expected to last, by the end of its name.
_MEMORIES_S = {"slow_drift": 7 * 86_400, "drift": 43_200}
Sum = Sequence[Mapping[str, float]]
"""Each term is a product of quantities with `log` priors, to these powers."""


@dataclass(frozen=True)
class Prior:
    """The values that one quantity may plausibly take.

    Attributes:
        scale: `linear` for a normal distribution, `log` for a positive quantity, or `logit` for a share from 0 to 1.
        centre: Its median.
        spread: Its standard deviation on that scale. On `log`, 0.7 is about a factor of two.
        meaning: What the report says that it is.
    """

    scale: Literal["linear", "log", "logit"]
    centre: float
    spread: float
    meaning: str = ""

    def value(self, xp: Namespace, z: Value) -> Value:
        """The quantity at a standard normal number, so that the sampler's space has no bounds and one scale."""
        if self.scale == "linear":
            return self.centre + self.spread * z
        if self.scale == "log":
            return self.centre * xp.exp(self.spread * z)
        return 1 / (1 + (1 / self.centre - 1) * xp.exp(-self.spread * z))

    def standardised(self, value: np.ndarray) -> np.ndarray:
        """The inverse of `value`."""
        if self.scale == "logit":
            return np.log(value / (1 - value) * (1 / self.centre - 1)) / self.spread
        return (np.log(value / self.centre) if self.scale == "log" else value - self.centre) / self.spread


class Part(NamedTuple):
    """A part of the equations that `fit` keeps only if it improves forecasts of held-out windows.

    Attributes:
        name: What the report calls it, such as "a probe that lags".
        absent: The values of the sampled quantities at which it has no effect.
        without: The fields of the equations that leave it out, if there are any.
    """

    name: str
    absent: Mapping[str, float]
    without: Mapping[str, Any] = {}


@dataclass(frozen=True, eq=False)
class NetworkPriors:
    """The quantities that `fit` samples for a `ThermalNetwork`, and how they give its parameters.

    A subclass writes `priors`, and `parameters` unless each quantity is a parameter as it is. Sensor noise and the
    daily and random loads have priors already. Like the equations, `parameters` and `implausibility` are compiled, so
    they must not branch on a sampled value, and take their functions from `xp`.

    Attributes:
        equations: The candidate that is being fitted.
        usual: The mean of each column of the log.
        spread: The standard deviation of each.
        fixed: The parameters that are known without sampling, such as `heating_w` or `cooling_w`.
        full_heat_w: The heat that the equipment moves at full power. A log of temperatures shows only ratios to it.
        load_size: The prior of each random load's standard deviation, as a share of `full_heat_w`.
        gust_memory_s: How long a random load that is not a drift is expected to last.
        decided: Quantities that all draws share, at their most probable value.
    """

    equations: ThermalNetwork
    usual: Values
    spread: Values
    fixed: Values
    full_heat_w: Value

    load_size: ClassVar = Prior("log", 0.03, 1.2, "random load, as a share of full power")
    gust_memory_s: ClassVar = 900
    decided: ClassVar[Sequence[str]] = ()

    def priors(self) -> dict[str, Prior]:
        """The prior of each of the plant's own quantities, by name."""
        raise NotImplementedError

    def parameters(self, xp: Namespace, sampled: Values) -> dict[str, Value]:
        """The plant's own parameters. Sampling what a log shows directly, such as a time constant, mixes best.

        The mean of a daily load, `NAME_load_w`, is by default the one that balances the log's mean flows.
        """
        return {name: sampled[name] for name in self.priors()}

    def implausibility(self, xp: Namespace, params: Values) -> Value:
        """Minus the log of any further prior on the parameters."""
        return 0.0

    def parts(self) -> list[Part]:
        """What the log may not call for. Add the plant's own to these, with the likeliest to go first."""
        terms = {"a pattern of its own at weekends": WEEKEND_TERMS, "a detailed daily pattern": DAILY_TERMS[4:]}
        loads = self.equations.daily_loads
        found = (Part(name, {f"{load}_{t[:-2]}": 0.0 for load in loads for t in each}) for name, each in terms.items())
        return [part for part in found if part.absent and part.absent.keys() <= self.all_priors.keys()]

    def sums(self) -> list[Sum]:
        """The sums that a log shows far better than their terms. They change no prior, and help the chains to mix.

        Random loads into one node add up the variance that they give it in a short time.
        """
        loads = self.equations.random_loads
        return [
            [{f"{load}_size": 2, f"{load}_memory_s": -1} for load in loads if loads[load] == node]
            for node in dict.fromkeys(loads.values())
        ]

    def bent(self, xp: Namespace, z: Value, sums: Sequence[Sum], sign: int = 1) -> list[Value]:
        """Coordinates that are moved so that the logarithm of each sum is linear in `z`. A `sign` of −1 undoes that.

        All of a sum's terms are scaled by one factor, which depends only on their ratios, so volumes don't change.
        """
        priors = self.all_priors
        moved = {name: z[index] for index, name in enumerate(priors)}
        for terms in sums:
            logs = [
                sum(power * (math.log(priors[n].centre) + priors[n].spread * moved[n]) for n, power in term.items())
                for term in terms
            ]
            excess = xp.log(sum(xp.exp(each - sum(logs) / len(logs)) for each in logs))
            for name, power in (next(iter(term.items())) for term in terms):
                moved[name] = moved[name] - excess * (sign / power / priors[name].spread)
        return list(moved.values())

    @property
    def guesses(self) -> list[dict[str, float]]:
        """Where searches for the mode start, with these quantities so many prior spreads from their centres."""
        return [{}]

    @property
    def daily_spread(self) -> Value:
        """The expected size of each wave of a daily load, as a share of `full_heat_w`."""
        return 0.1

    @property
    def linear_equations(self) -> ThermalNetwork:
        """The equations, less any part that is not linear in the state. They set the Kalman filter's gain."""
        return self.equations

    @property
    def slow_nodes(self) -> Sequence[str]:
        """The nodes whose temperature at any moment depends on hours of the log before it."""
        return [
            node for node, name in self.equations.node_states.items() if name not in self.equations.sensors.values()
        ]

    @cached_property
    def all_priors(self) -> dict[str, Prior]:
        equations = self.equations
        shared = {f"{role}_noise_k": Prior("log", 0.05, 1.0, "sensor noise") for role in equations.sensors}
        for load in equations.daily_loads:
            for term in self._terms:
                spread = self.daily_spread / (int(term[-3]) - 1 if term[-3] in "34" else 1)  # quicker waves are smaller
                shared[f"{load}_{term[:-2]}"] = Prior("linear", 0, spread, "daily pattern, as a share of full power")
            shared[f"{load}_imbalance"] = Prior("linear", 0, 0.2, "mean net load, as a share of full power")
        for load in equations.random_loads:
            memory_s = next((each for end, each in _MEMORIES_S.items() if load.endswith(end)), self.gust_memory_s)
            shared[f"{load}_size"] = self.load_size
            shared[f"{load}_memory_s"] = Prior("log", memory_s, 0.8, "how long that load lasts")
        shared["extra_tail_dof"] = Prior("log", 6, 1.0, "degrees of freedom of the errors, above 2")
        return (own := self.priors()) | shared | own

    @property
    def _terms(self) -> tuple[str, ...]:
        return DAILY_TERMS + WEEKEND_TERMS * ("weekend" in self.usual)

    def sampled(self, xp: Namespace, z: Value) -> dict[str, Value]:
        """Each quantity at its standard normal number in `z`."""
        return {name: prior.value(xp, z[index]) for index, (name, prior) in enumerate(self.all_priors.items())}

    def all_parameters(self, xp: Namespace, z: Value) -> dict[str, Value]:
        equations, sampled = self.equations, self.sampled(xp, z)
        params = {name: value for name, value in sampled.items() if name.endswith(("_noise_k", "_memory_s"))}
        params |= {f"{load}_sd_w": self.full_heat_w * sampled[f"{load}_size"] for load in equations.random_loads}
        params |= {**self.fixed, "tail_dof": 2 + sampled["extra_tail_dof"], **self.parameters(xp, sampled)}
        params["outlier_dof"] = params["tail_dof"]
        for load in equations.daily_loads:
            params |= {f"{load}_{term}": self.full_heat_w * sampled[f"{load}_{term[:-2]}"] for term in self._terms}
            if (mean := f"{load}_load_w") not in params:
                pulls, heat_w = self._pulls(xp, params, self.usual, equations.nodes)
                params[mean] = -(heat_w + sum(w_per_k * rise_k for w_per_k, rise_k in pulls)) / len(
                    equations.daily_loads
                )
            params[mean] = params[mean] + self.full_heat_w * sampled[f"{load}_imbalance"]
        return params

    def slow_step(self, xp: Namespace, params: Values, node: str, state: Value, block: Values) -> Value:
        """A slow node's state after a block of the log, which lasts `span_s`."""
        target, lags = self.settling(xp, params, block, node)
        return target + (state - target) * xp.exp(-lags)

    def settling(self, xp: Namespace, params: Values, block: Values, node: str) -> tuple[Value, Value]:
        """The temperature that a node tends to in a block of the log, and the block's length in its time constants."""
        pulls, heat_w = self._pulls(xp, params, block, [node])
        total_w_per_k, name = sum(w_per_k for w_per_k, _ in pulls), self.equations.node_states[node]
        rise_k = (heat_w + sum(w_per_k * rise_k for w_per_k, rise_k in pulls)) / total_w_per_k
        lags = block["span_s"] * total_w_per_k / params[f"{node}_j_per_k"]
        return at_rest(self.linear_equations, xp, params, block)[name] + rise_k, lags

    def _pulls(self, xp: Namespace, params: Values, logged: Values, nodes: Value) -> tuple[list[Value], Value]:
        """At rest: each conductance into these nodes with the temperature difference across it, and the heat given."""
        state, flows = (
            at_rest(self.linear_equations, xp, params, logged),
            self.equations.flows(xp, params, logged, logged),
        )
        temps = {node: state[name] for node, name in self.equations.node_states.items()}
        ends = [*flows.ties, *((a, temps[b], w) for *pair, w in flows.links for a, b in (pair, pair[::-1]))]
        pulls = [(w_per_k, temp - temps[node]) for node, temp, w_per_k in ends if node in nodes]
        return pulls, sum(flows.heat_w.get(node, 0.0) for node in nodes)


def steep_above(xp: Namespace, value: Value, most: float) -> Value:
    """Minus the log of a prior that is flat up to `most`, and all but rules out twice that."""
    return (xp.maximum(xp.log(value / most), 0.0) / 0.2) ** 2 / 2


def at_rest(equations: ThermalNetwork, xp: Namespace, params: Values, temps: Values) -> dict[str, Value]:
    return equations.start(xp, params, temps, dict.fromkeys(equations.shock_names, 0.0))
