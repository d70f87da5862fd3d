"""A DX unit described by regressions on its own log, held to the range of that log and to physics."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated

from msgspec import Meta

from thermogym.physics.coil import Coil
from thermogym.physics.values import Namespace, Value, Values
from thermogym.plants.dx.physics.unit import beyond

ASSUMED_CONTACT = 0.85
"""The share of the air that touches the coil, for a log that doesn't show the sensible part."""

HIGHEST_COP = 20.0


def coefficient_name(output: str, term: Sequence[str]) -> str:
    """
    >>> coefficient_name("power", []), coefficient_name("power", ["outdoor_temp", "stage"])
    ('power_at_centre_w', 'power_per_outdoor_temp_per_stage')
    """
    return "_per_".join([output, *term]) if term else f"{output}_at_centre_w"


@dataclass(frozen=True, eq=False)
class FittedUnit:
    """Each output is a sum of coefficients times terms. A term is a product of inputs, each less its centre.

    Attributes:
        terms: For each of `capacity`, `sensible` and `power` that the log gave, its terms as lists of inputs.
        centres: The mean of each input.
        envelope: The range of each condition and of `airflow`. Inputs are clamped to it.
        steps: Parallel lists: each step's `airflow`, ascending, and the `stage` or `fan_speed` that went with it.
        without_fans: Whether the curves leave out the fans, as a catalogue's do. The unit then also draws
            `outdoor_fan_power_w`, and `blower_power_w` times the cube of its share of the top airflow, which
            warms the air.
    """

    terms: Mapping[str, Sequence[Sequence[str]]]
    centres: Mapping[str, float]
    envelope: Mapping[str, Annotated[Sequence[float], Meta(min_length=2, max_length=2)]]
    steps: Mapping[str, Sequence[float]]
    without_fans: bool = False

    def performance(self, xp: Namespace, params: Values, conditions: Values, airflow_m3_s: Value) -> dict[str, Value]:
        curves = self.curves(xp, params, conditions, airflow_m3_s)
        contact = 1.0 if "sensible" in self.terms else ASSUMED_CONTACT
        coil = Coil.meeting(xp, conditions, airflow_m3_s, contact, params["coil_floor_temp"])
        capacity_w = curves["capacity"]
        if "capacity" not in self.terms:
            # The log measured the sensible part, so condensation must not come out of it.
            capacity_w = xp.minimum(capacity_w + coil.least_latent_w(capacity_w), HIGHEST_COP * curves["power"])
        capacity_w = xp.minimum(capacity_w, coil.most_capacity_w())
        if "sensible" in curves:
            capacity_w = xp.minimum(capacity_w, curves["sensible"] + coil.most_latent_w())
        sensible_w, power_w = (
            curves["sensible"] if "sensible" in curves else coil.sensible_w(capacity_w),
            curves["power"],
        )
        if self.without_fans:
            share = xp.clip(airflow_m3_s / self.steps["airflow"][-1], 0.0, 1.0)
            blower_w = params["blower_power_w"] * share * share * share
            power_w = power_w + blower_w + params["outdoor_fan_power_w"] * self._running_share(xp, airflow_m3_s)
            capacity_w, sensible_w = (xp.maximum(watts - blower_w, 0.0) for watts in (capacity_w, sensible_w))
        found = coil.deliver(capacity_w, sensible_w)

        margin, given = -1.0, {**conditions, "airflow": airflow_m3_s}
        for name, (low, high) in self.envelope.items():
            if name in given:
                margin = xp.maximum(margin, beyond(xp, given[name], low, high))
        outside = xp.where((margin > 0) & (airflow_m3_s > 0), 1.0, 0.0)
        return found | {"power_w": power_w, "outside_envelope": outside}

    def curves(self, xp: Namespace, params: Values, conditions: Values, airflow_m3_s: Value) -> dict[str, Value]:
        """`capacity`, `power` and, if fitted, `sensible`, before the coil's limits. They fade out with the fan."""
        inputs = self.inputs(xp, conditions, airflow_m3_s)
        clamped = {name: xp.clip(value, *self.envelope[name]) for name, value in inputs.items()}
        share = self._running_share(xp, airflow_m3_s)
        found = {output: share * xp.maximum(self.regression(params, output, clamped), 0.0) for output in self.terms}
        capacity_w = found["capacity"] if "capacity" in found else found["sensible"]
        if "sensible" in found:
            found["sensible"] = xp.minimum(found["sensible"], capacity_w)
        power_w = found["power"] if "power" in found else capacity_w / params["nominal_cop"]
        return found | {"capacity": capacity_w, "power": xp.maximum(power_w, capacity_w / HIGHEST_COP)}

    def inputs(self, xp: Namespace, conditions: Values, airflow_m3_s: Value) -> dict[str, Value]:
        """A stage or fan speed that the conditions don't give is the one that goes with the airflow."""
        given = {**conditions, "airflow": airflow_m3_s}
        return {name: given[name] if name in given else self._paired(xp, name, airflow_m3_s) for name in self.centres}

    def regression(self, params: Values, output: str, inputs: Values) -> Value:
        total = 0.0
        for term in self.terms[output]:
            value = params[coefficient_name(output, term)]
            for name in term:
                value = value * (inputs[name] - self.centres[name])
            total = total + value
        return total

    def _running_share(self, xp: Namespace, airflow_m3_s: Value) -> Value:
        return xp.clip(airflow_m3_s / self.envelope["airflow"][0], 0.0, 1.0)

    def _paired(self, xp: Namespace, name: str, airflow_m3_s: Value) -> Value:
        level = self.steps[name][0]
        for (low, high), (start, end) in zip(pairwise(self.steps["airflow"]), pairwise(self.steps[name]), strict=True):
            level = level + (end - start) * xp.clip((airflow_m3_s - low) / (high - low), 0.0, 1.0)
        return level
