"""A room as far as its log can show it: a small thermal network, with an optional latent term."""

from dataclasses import dataclass
from functools import cached_property

from thermogym.physics import Flows, Link, ThermalNetwork, Tie
from thermogym.physics.values import Namespace, Value, Values

INPUTS = ("cooling", "heating")
# A heat pump's electricity per watt of heat grows with the outdoors' distance beyond these temperatures.
NO_LIFT_TEMP = {"cooling": 15.0, "heating": 20.0}
SIGNS = {"cooling": -1.0, "heating": 1.0}


@dataclass(frozen=True)
class FittedRoom(ThermalNetwork):
    """Air and one mass, each tied to the outdoors; contents; and an emitter through which heating and cooling lag.

    An input is a share of its capacity, `cooling_w` or `heating_w`, that holds over the step. Heat is positive into a
    node. The mass's state is its enthalpy over its sensible heat capacity: its temperature, plus `latent_heat_k` times
    the share that has melted. That share rises evenly over `melting_range_k`, around `melting_temp`.
    A `fading` input's capacity changes by `NAME_fade_per_k` for each kelvin that the outdoors is harsher than usual.
    Unless the room is `metered`, its electricity is its heat over `nominal_cop`.
    """

    inputs: tuple[str, ...]
    sunlit: bool = False
    latent: bool = False
    slow_drift: bool = False
    metered: bool = False
    fading: tuple[str, ...] = ()

    sensors = {"indoor_temp": "indoor_temp"}  # noqa: RUF012
    daily_loads = {"indoor": "indoor"}  # noqa: RUF012

    @cached_property
    def random_loads(self) -> dict[str, str]:  # type: ignore[override]
        return {f"indoor_{kind}": "indoor" for kind in ("gust", "drift", *["slow_drift"] * self.slow_drift)}

    @cached_property
    def nodes(self) -> tuple[str, ...]:  # type: ignore[override]
        return ("emitter",) * bool(self.inputs) + ("contents", "mass", "indoor")

    @cached_property
    def node_states(self) -> dict[str, str]:
        return {node: f"{node}_temp" for node in self.nodes} | {"mass": "mass_enthalpy_temp"}

    @cached_property
    def surroundings(self) -> tuple[str, ...]:  # type: ignore[override]
        """`solar` is global horizontal, in W/m²."""
        return ("outdoor_temp", "solar") if self.sunlit else ("outdoor_temp",)

    def flows(self, xp: Namespace, params: Values, levels: Values, around: Values) -> Flows:
        links = [Link("indoor", node, params[f"{node}_w_per_k"]) for node in self.nodes[:-1]]
        walls = [Tie(node, around["outdoor_temp"], params[f"{node}_wall_w_per_k"]) for node in ("indoor", "mass")]
        heat_w = {node: params[f"{node}_aperture_m2"] * around["solar"] for node in self.nodes[-3:] if self.sunlit}
        if self.inputs:
            given_w = {name: SIGNS[name] * self._given_w(name, params, levels) for name in self.inputs}
            for name in self.fading:
                harsher_k = SIGNS[name] * (params["mean_outdoor_temp"] - around["outdoor_temp"])
                given_w[name] = given_w[name] * xp.maximum(1 - params[f"{name}_fade_per_k"] * harsher_k, 0.1)
            heat_w["emitter"] = sum(given_w.values())
        return Flows(links, walls, heat_w)

    def power_terms(self, xp: Namespace, params: Values, levels: Values, around: Values) -> dict[str, Value]:
        if not self.metered:
            return {f"{name}_w": levels[name] / params["nominal_cop"] for name in self.inputs}
        terms: dict[str, Value] = {"standby_power_w": 1.0}
        for name in self.inputs:
            level, lift_k = levels[name], xp.maximum(SIGNS[name] * (NO_LIFT_TEMP[name] - around["outdoor_temp"]), 0.0)
            # The square stands for a backup heater, or a compressor that is less efficient at speed.
            terms |= {
                f"{name}_power_w": level,
                f"{name}_power_w_per_k": level * lift_k,
                f"{name}_peak_power_w": level * level,
            }
        return terms

    def cooling_w(self, params: Values, levels: Values, mean_temps: Values) -> Value:
        return self._given_w("cooling", params, levels)

    def _given_w(self, name: str, params: Values, levels: Values) -> Value:
        return params[f"{name}_w"] * levels[name] if name in self.inputs else 0.0

    def start(self, xp: Namespace, params: Values, temps: Values, shocks: Values) -> dict[str, Value]:
        state = super().start(xp, params, temps, shocks)
        if self.latent:
            melted = _share(xp, 0.5 + (temps["indoor_temp"] - params["melting_temp"]) / params["melting_range_k"])
            state["mass_enthalpy_temp"] = temps["indoor_temp"] + params["latent_heat_k"] * melted
        return state

    def step(
        self, xp: Namespace, params: Values, state: Values, levels: Values, around: Values, step_s: Value
    ) -> tuple[dict[str, Value], dict[str, Value]]:
        """What has melted is held over the step, and the heat that the mass gains is shared out afterwards."""
        mass = "mass_enthalpy_temp"
        latent_k = self.latent_k(xp, params, state[mass])
        after, outputs = super().step(xp, params, {**state, mass: state[mass] - latent_k}, levels, around, step_s)
        after[mass] = after[mass] + latent_k
        return after, outputs | {"melt_fraction": self.melt_fraction(xp, params, after[mass])}

    def melt_fraction(self, xp: Namespace, params: Values, enthalpy_temp: Value) -> Value:
        if not self.latent:
            return 0.0 * enthalpy_temp
        solid_temp = params["melting_temp"] - params["melting_range_k"] / 2
        return _share(xp, (enthalpy_temp - solid_temp) / (params["melting_range_k"] + params["latent_heat_k"]))

    def latent_k(self, xp: Namespace, params: Values, enthalpy_temp: Value) -> Value:
        """How far the mass's temperature lies below its state."""
        return params["latent_heat_k"] * self.melt_fraction(xp, params, enthalpy_temp) if self.latent else 0.0


def _share(xp: Namespace, value: Value) -> Value:
    return xp.minimum(xp.maximum(value, 0.0), 1.0)
