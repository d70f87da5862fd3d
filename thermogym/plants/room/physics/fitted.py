"""A room as far as its log can show it: a small thermal network, with an optional latent term."""

from dataclasses import dataclass
from functools import cached_property

from thermogym.physics import loads
from thermogym.physics.network import Link, Tie, advance
from thermogym.physics.values import Namespace, Value, Values

INPUTS = ("cooling", "heating")
RANDOM_LOADS = ("indoor_gust", "indoor_drift")


@dataclass(frozen=True)
class FittedRoom:
    """Air and one mass, each tied to the outdoors; contents; and an emitter through which heating and cooling lag.

    An input is a share of its capacity, `cooling_w` or `heating_w`, that holds over the step. Heat is positive into a
    node. The mass's state is its enthalpy over its sensible heat capacity: its temperature, plus `latent_heat_k` times
    the share that has melted. That share rises evenly over `melting_range_k`, around `melting_temp`.
    """

    inputs: tuple[str, ...]
    sunlit: bool = False
    latent: bool = False

    @cached_property
    def _states(self) -> dict[str, str]:
        emitter = {"emitter": "emitter_temp"} if self.inputs else {}
        return emitter | {"contents": "contents_temp", "mass": "mass_enthalpy_temp", "indoor": "indoor_temp"}

    @property
    def state_names(self) -> tuple[str, ...]:
        return (*self._states.values(), *(f"{load}_w" for load in RANDOM_LOADS))

    @property
    def shock_names(self) -> tuple[str, ...]:
        """The standard normal numbers that `start` takes once, and `step` each time among its disturbances."""
        return tuple(f"{load}_shock" for load in RANDOM_LOADS)

    @property
    def sensors(self) -> dict[str, str]:
        return {"indoor_temp": "indoor_temp"}

    def start(self, xp: Namespace, params: Values, air_temps: Values, shocks: Values) -> dict[str, Value]:
        """A room that is at `air_temps["indoor_temp"]` throughout, with random loads of their usual size."""
        temp = air_temps["indoor_temp"]
        state = dict.fromkeys(self._states.values(), temp)
        if self.latent:
            melted = _share(xp, 0.5 + (temp - params["melting_temp"]) / params["melting_range_k"])
            state["mass_enthalpy_temp"] = temp + params["latent_heat_k"] * melted
        return state | {f"{load}_w": params[f"{load}_sd_w"] * shocks[f"{load}_shock"] for load in RANDOM_LOADS}

    def step(
        self, xp: Namespace, params: Values, state: Values, action: Values, disturbance: Values, step_s: Value
    ) -> tuple[dict[str, Value], dict[str, Value]]:
        """Advance by `step_s`.

        `action` has a level for each of `inputs`. `disturbance` has `outdoor_temp`, `hour`, the shocks and, if the room
        is `sunlit`, `solar` (global horizontal, W/m²). The outputs are the `melt_fraction` after the step, and means
        over it: electric `power_w`, `cooling_w` and all other `heat_in_w`, heating included, so that the stored heat
        changes by `(heat_in_w − cooling_w)·step_s`.
        """
        random_w = loads.wander_all(xp, RANDOM_LOADS, params, state, disturbance, step_s)
        cooling_w, heating_w = (params[f"{name}_w"] * action[name] if name in self.inputs else 0.0 for name in INPUTS)
        daily_w = loads.daily_load_w(params, "indoor", loads.daily_waves(xp, disturbance))
        heat_w = {"indoor": daily_w + sum(random_w.values())}
        links = [Link("indoor", node, params[f"{node}_w_per_k"]) for node in ("contents", "mass")]
        if self.inputs:
            heat_w["emitter"] = heating_w - cooling_w
            links.append(Link("emitter", "indoor", params["emitter_w_per_k"]))
        if self.sunlit:
            for node in ("indoor", "contents", "mass"):
                heat_w[node] = heat_w.get(node, 0.0) + params[f"{node}_aperture_m2"] * disturbance["solar"]
        walls = [Tie(node, disturbance["outdoor_temp"], params[f"{node}_wall_w_per_k"]) for node in ("indoor", "mass")]

        # What has melted is held over the step, and the heat that the mass gains is shared out afterwards.
        temps = {node: state[name] for node, name in self._states.items()}
        latent_k = self.latent_k(xp, params, temps["mass"])
        temps["mass"] = temps["mass"] - latent_k
        capacities = {node: params[f"{node}_j_per_k"] for node in self._states}
        after, mean = advance(capacities, links, walls, heat_w, temps, step_s)
        after["mass"] = after["mass"] + latent_k

        through_walls_w = sum(wall.w_per_k * (wall.temp - mean[wall.node]) for wall in walls)
        outputs = {
            "power_w": (cooling_w + heating_w) / params["nominal_cop"],
            "cooling_w": cooling_w,
            "heat_in_w": sum(heat_w.values()) + cooling_w + through_walls_w,
            "melt_fraction": self.melt_fraction(xp, params, after["mass"]),
        }
        return {name: after[node] for node, name in self._states.items()} | random_w, outputs

    def melt_fraction(self, xp: Namespace, params: Values, enthalpy_temp: Value) -> Value:
        if not self.latent:
            return 0.0 * enthalpy_temp
        solid_temp = params["melting_temp"] - params["melting_range_k"] / 2
        return _share(xp, (enthalpy_temp - solid_temp) / (params["melting_range_k"] + params["latent_heat_k"]))

    def latent_k(self, xp: Namespace, params: Values, enthalpy_temp: Value) -> Value:
        """How far the mass's temperature lies below its state."""
        return params["latent_heat_k"] * self.melt_fraction(xp, params, enthalpy_temp) if self.latent else 0.0

    def stored_heat_j(self, params: Values, state: Values) -> Value:
        """Sensible and latent heat of all nodes, above that of a solid room at the reference temperature."""
        above_k = {node: state[name] - params["reference_temp"] for node, name in self._states.items()}
        return sum(params[f"{node}_j_per_k"] * rise_k for node, rise_k in above_k.items())


def _share(xp: Namespace, value: Value) -> Value:
    return xp.minimum(xp.maximum(value, 0.0), 1.0)
