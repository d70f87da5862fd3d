"""One zone inside layered walls that may melt, with a window, leaks, people, moisture and an air conditioner."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from thermogym.physics import moist_air
from thermogym.physics.network import Link, Tie, advance
from thermogym.physics.values import Namespace, NotNegative, Positive, Value, Values
from thermogym.plants.room.physics.conditioner import condition
from thermogym.plants.room.physics.pcm import RAMP, Melting, Shape, advance_melting
from thermogym.plants.room.physics.wall import Chain, Layer, chain

# The Stefan–Boltzmann constant times an emissivity of 0.9.
EMISSION_W_PER_M2_K4 = 0.9 * 5.670374e-8
RADIANT_SHARE = 0.6
OFF = {"cooling": 0.0, "running": 0.0, "starts": 0.0}
_FOREVER_S = 1e10


class Patch(NamedTuple):
    """A flat piece. Tilt is 0 for a roof, 90 for a wall and 180 for a floor, and south is at azimuth 180."""

    area_m2: Positive
    tilt_deg: float
    azimuth_deg: float = 180.0

    @property
    def sky_m2(self) -> float:
        """The sky is as warm as the air near the horizon, so a wall sees less of its cold (Walton, 1983)."""
        return self.area_m2 * ((1 + math.cos(math.radians(self.tilt_deg))) / 2) ** 1.5


@dataclass(frozen=True)
class Element:
    """Patches of one construction, which share their cells. `sun_share` is its part of the sun that the window lets
    in. No heat passes the outer surface of one that is not `exposed`."""

    name: str
    patches: tuple[Patch, ...]
    layers: tuple[Layer, ...]
    sun_share: NotNegative = 0.0
    exposed: bool = True

    @property
    def area_m2(self) -> float:
        return sum(patch.area_m2 for patch in self.patches)


@dataclass(frozen=True)
class LayeredRoom:
    """Its state is the air's temperature and humidity ratio, and each cell's enthalpy as in `pcm`.

    Surfaces have no mass, and exchange heat with the air through one fixed coefficient for convection and radiation.
    """

    elements: tuple[Element, ...]
    windows: tuple[Patch, ...] = ()
    shape: Shape = RAMP
    grid: int = 1

    @property
    def state_names(self) -> tuple[str, ...]:
        counts = {each.name: self.grid * sum(layer.cells for layer in each.layers) for each in self.elements}
        cells = (f"{name}_{index + 1}" for name, count in counts.items() for index in range(count))
        return (*cells, "indoor_temp", "indoor_humidity_ratio")

    def start(self, xp: Namespace, params: Values, temp: Value, rh: Value, disturbance: Values) -> dict[str, Value]:
        """The walls as they settle when the air is held at `temp`, and the disturbance never changes."""
        capacity, latent, chains = self._cells(params)
        links, ties, heat_w = self._paths(params, chains, disturbance)
        del capacity["indoor_temp"]
        ties = [tie for tie in ties if tie.node in capacity]
        ties += [Tie(link.node, temp, link.w_per_k) for link in links if link.other not in capacity]
        links = [link for link in links if link.other in capacity]
        cells, _ = advance(capacity, links, ties, heat_w, dict.fromkeys(capacity, temp), _FOREVER_S)
        melting = self._melting(xp, params)
        cells |= {node: cells[node] + latent[node] / capacity[node] * melting.fraction(cells[node]) for node in latent}
        ratio = moist_air.humidity_ratio_from_rh(xp, temp, rh, moist_air.pressure_in(disturbance))
        return cells | {"indoor_temp": temp, "indoor_humidity_ratio": ratio}

    def surface_temp(self, xp: Namespace, params: Values, state: Values) -> Value:
        """The first element's inner surface, at a spot that neither sun nor lamps reach."""
        cut, air_temp = self._cells(params)[2][0], state["indoor_temp"]
        node, j_per_k = list(cut.capacity_j_per_k.items())[-1]
        latent_k = cut.latent_j.get(node, 0.0) / j_per_k
        cell_temp = state[node] - latent_k * self._melting(xp, params).fraction(state[node], latent_k)
        film_w_per_k = params["inside_w_per_m2_k"] * self.elements[0].area_m2
        return air_temp + (cell_temp - air_temp) / (1 + film_w_per_k * cut.inner_k_per_w)

    def stored_heat_j(self, params: Values, state: Values) -> Value:
        """Sensible and latent, without the water in the air."""
        return sum(j_per_k * state[node] for node, j_per_k in self._cells(params)[0].items())

    def step(
        self, xp: Namespace, params: Values, state: Values, action: Values, disturbance: Values, step_s: Value
    ) -> tuple[dict[str, Value], dict[str, Value]]:
        """The action is that of `condition`, or `OFF`.

        The disturbance has `outdoor_temp`, `outdoor_humidity_ratio`, `sky_temp`, `occupied` from 0 to 1, and the sun
        in W on each exposed element, `NAME_sun_w`, and on the glass, `window_sun_w`, less the loss at an angle.
        Away from sea level it has `pressure_pa`. The stored heat changes by (`heat_in_w` − `cooling_w`) · `step_s`.
        """
        capacity, latent, chains = self._cells(params)
        links, ties, heat_w = self._paths(params, chains, disturbance)
        gain_w = sum(heat_w.values())
        unit = condition(xp, params, action, {**state, **disturbance}, step_s)

        # Backward Euler. As the room dries, the coil's capacity moves from drying to cooling.
        ratio, leak_kg_s, air_kg = state["indoor_humidity_ratio"], params["leak_kg_s"], params["moist_air_kg"]
        water_kg_s = leak_kg_s * (disturbance["outdoor_humidity_ratio"] - ratio) - unit.drying_kg_s
        water_kg_s = water_kg_s + params["people_kg_s"] * disturbance["occupied"]
        rise = water_kg_s / (air_kg / step_s + leak_kg_s + unit.drying_air_kg_s)
        cooling_w = unit.sensible_w - unit.drying_air_kg_s * rise * moist_air.VAPORISATION_J_PER_KG

        heat_w["indoor_temp"] = heat_w["indoor_temp"] - cooling_w
        melting, before = self._melting(xp, params), {node: state[node] for node in capacity}
        after, mean = advance_melting(melting, capacity, latent, links, ties, heat_w, before, step_s)
        pressure_pa = moist_air.pressure_in(disturbance)
        saturated = moist_air.saturation_humidity_ratio(xp, xp.maximum(after["indoor_temp"], -100.0), pressure_pa)
        after["indoor_humidity_ratio"] = xp.minimum(ratio + rise, saturated)

        melted_j = sum(latent[n] * melting.fraction(after[n], latent[n] / capacity[n]) for n in latent)
        return after, {
            "power_w": unit.power_w,
            "cooling_w": cooling_w,
            "heat_in_w": sum((tie.w_per_k * (tie.temp - mean[tie.node]) for tie in ties), gain_w),
            "melt_fraction": melted_j / xp.maximum(sum(latent.values()), 1e-9),
        }

    def _melting(self, xp: Namespace, params: Values) -> Melting:
        return Melting(xp, params["melt_temp"], params["melt_range_k"], self.shape)

    def _cells(self, params: Values) -> tuple[dict[str, Value], dict[str, Value], list[Chain]]:
        chains = [chain(each.name, each.layers, each.area_m2, params, self.grid) for each in self.elements]
        capacity = {node: value for each in chains for node, value in each.capacity_j_per_k.items()}
        latent = {node: value for each in chains for node, value in each.latent_j.items()}
        return capacity | {"indoor_temp": params["air_j_per_k"]}, latent, chains

    def _paths(
        self, params: Values, chains: list[Chain], around: Values
    ) -> tuple[list[Link], list[Tie], dict[str, Value]]:
        """Sun and sky act through a sol-air temperature. Heat on an inner surface splits between cell and air."""
        outdoor_temp, outside = around["outdoor_temp"], params["outside_w_per_m2_k"]
        sky_k, air_k = around["sky_temp"] + 273.15, outdoor_temp + 273.15
        sky_w_m2 = EMISSION_W_PER_M2_K4 * (sky_k**2 + air_k**2) * (sky_k + air_k) * (around["sky_temp"] - outdoor_temp)
        gain_w = params["gain_w"] + params["people_w"] * around["occupied"]
        sun_w = params["window_gain"] * around["window_sun_w"] if self.windows else 0.0
        glass = params["window_w_per_m2_k"]
        air_w = gain_w + sun_w + glass / outside * sum(patch.sky_m2 for patch in self.windows) * sky_w_m2
        direct_w_per_k = glass * sum(patch.area_m2 for patch in self.windows)
        ties = [Tie("indoor_temp", outdoor_temp, direct_w_per_k + params["leak_kg_s"] * moist_air.DRY_AIR_J_PER_KG_K)]
        links, heat_w, inner_m2 = [], {}, sum(element.area_m2 for element in self.elements)
        for element, cut in zip(self.elements, chains, strict=True):
            cells, area_m2 = list(cut.capacity_j_per_k), element.area_m2
            film_k_per_w = 1 / (params["inside_w_per_m2_k"] * area_m2)
            inner_w_per_k = 1 / (film_k_per_w + cut.inner_k_per_w)
            links += [*cut.links, Link(cells[-1], "indoor_temp", inner_w_per_k)]
            absorbed_w = element.sun_share * sun_w + RADIANT_SHARE * area_m2 / inner_m2 * gain_w
            heat_w[cells[-1]] = absorbed_w * film_k_per_w * inner_w_per_k
            air_w = air_w - heat_w[cells[-1]]
            if element.exposed:
                sky_w = sum(patch.sky_m2 for patch in element.patches) * sky_w_m2
                radiation_w = params["absorptance"] * around[f"{element.name}_sun_w"] + sky_w
                sol_air_temp = outdoor_temp + radiation_w / (outside * area_m2)
                ties.append(Tie(cells[0], sol_air_temp, 1 / (1 / (outside * area_m2) + cut.outer_k_per_w)))
        return links, ties, heat_w | {"indoor_temp": air_w}
