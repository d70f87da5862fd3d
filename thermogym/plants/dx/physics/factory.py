"""The factory of Min and Kim (2025): the heat of its air and slab, the water in its air, and the units that cool it."""

from collections.abc import Sequence
from typing import NamedTuple

from thermogym.physics import moist_air
from thermogym.physics.moist_air import DRY_AIR_J_PER_KG_K, VAPORISATION_J_PER_KG
from thermogym.physics.network import Link, Tie, advance
from thermogym.physics.values import Namespace, Value, Values
from thermogym.plants.dx.physics.unit import Unit

PAPER_FACTORY = {
    "air_j_per_k": 3e6,  # with light contents
    "slab_j_per_k": 39e6,
    "slab_w_per_k": 1200.0,
    "shell_w_per_k": 250.0,
    "sun_m2": 2.0,
    "leak_kg_s": 0.144,  # half an air change an hour
    "open_door_kg_s": 2.04,
    "moist_air_kg": 5200.0,  # five times the air itself, as the contents take up water too
}
"""The paper gives the building's size (866 m³) and panels. The rest is assumed. Each grows in step with the plant."""

# Where a unit barely cools or dries, its response fades with its output, instead of holding the air where it is.
_LEAST_DROP_K, _LEAST_DRYING = 2.0, 5e-4


class Cooling(NamedTuple):
    """All units together, for the air as it is at the start of a step."""

    flow_kg_s: Value
    sensible_w: Value
    latent_w: Value
    drying_kg_s: Value
    power_w: Value
    outside_envelope: Value


def sized(size: float, pressure_pa: float) -> dict[str, float]:
    """`PAPER_FACTORY` at another size and site. Leaks and the door let in the same volume of air anywhere."""
    shares = dict.fromkeys(("leak_kg_s", "open_door_kg_s"), moist_air.density_share(pressure_pa))
    return {name: value * size * shares.get(name, 1.0) for name, value in PAPER_FACTORY.items()}


def run_units(
    xp: Namespace, unit: Unit, params: Values, conditions: Values, settings: Sequence[tuple[Value, Value, Value]]
) -> Cooling:
    """Each setting is a unit's airflow if it runs, 1 if it does, and its share of steady cooling at full power."""
    parts = []
    for airflow, running, share in settings:
        steady, working = unit.performance(xp, params, conditions, airflow), running * share
        flow_kg_s = working * airflow * moist_air.density_kg_m3(moist_air.pressure_in(conditions))
        parts.append(
            Cooling(
                flow_kg_s,
                working * steady["sensible_w"],
                working * (steady["capacity_w"] - steady["sensible_w"]),
                flow_kg_s * xp.maximum(conditions["indoor_humidity_ratio"] - steady["supply_humidity_ratio"], 0.0),
                running * steady["power_w"],
                running * steady["outside_envelope"],
            )
        )
    total = Cooling(*map(sum, zip(*parts, strict=True)))
    return total._replace(outside_envelope=xp.minimum(total.outside_envelope, 1.0))


def step(
    xp: Namespace, building: Values, state: Values, cooling: Cooling, disturbance: Values, step_s: float
) -> tuple[dict[str, Value], dict[str, Value]]:
    """Advance `indoor_temp`, `slab_temp` and `indoor_humidity_ratio`, and return the step's mean flows too.

    The disturbance has `outdoor_temp`, `outdoor_humidity_ratio`, `solar` in W/m², `door` as the share of the step
    for which it is open, `process_w`, `process_kg_s` and, away from sea level, `pressure_pa`.

    The air may move several kelvin in a step. So the units hold their supply air, not their output: they cool and dry
    less as the room nears it, never carry the room past it, and use electricity in proportion.
    """
    temp, ratio = state["indoor_temp"], state["indoor_humidity_ratio"]
    fresh_kg_s = building["leak_kg_s"] + building["open_door_kg_s"] * disturbance["door"]
    outdoor_w_per_k = building["shell_w_per_k"] + fresh_kg_s * DRY_AIR_J_PER_KG_K
    gain_w = disturbance["process_w"] + building["sun_m2"] * disturbance["solar"]
    coil_w_per_k = xp.minimum(cooling.flow_kg_s * DRY_AIR_J_PER_KG_K, cooling.sensible_w / _LEAST_DROP_K)
    temps, mean_temps = advance(
        {"slab": building["slab_j_per_k"], "air": building["air_j_per_k"]},
        [Link("slab", "air", building["slab_w_per_k"])],
        [Tie("air", disturbance["outdoor_temp"], outdoor_w_per_k), Tie("air", temp, coil_w_per_k)],
        {"air": gain_w - cooling.sensible_w},
        {"slab": state["slab_temp"], "air": temp},
        step_s,
    )
    coil_kg_s = xp.minimum(cooling.flow_kg_s, cooling.drying_kg_s / _LEAST_DRYING)
    water_in_kg_s = disturbance["process_kg_s"] + fresh_kg_s * (disturbance["outdoor_humidity_ratio"] - ratio)
    # The exact solution for one node, which can't overshoot.
    spans = (fresh_kg_s + coil_kg_s) * (step_s / building["moist_air_kg"])
    settled = (water_in_kg_s - cooling.drying_kg_s) / (fresh_kg_s + coil_kg_s)
    rise = settled * -xp.expm1(-spans)
    mean_rise = settled - rise / spans

    saturated = moist_air.saturation_humidity_ratio(xp, temps["air"], moist_air.pressure_in(disturbance))
    fog = xp.maximum(ratio + rise - saturated, 0.0)
    # Condensing warms the air, which then holds more. Without this share, a long step would overshoot.
    heating_k = VAPORISATION_J_PER_KG * building["moist_air_kg"] / building["air_j_per_k"]
    fog = fog / (1 + heating_k * _saturation_slope(ratio + rise - fog))
    condensed_kg_s = fog * (building["moist_air_kg"] / step_s)

    sensible_w = cooling.sensible_w + coil_w_per_k * (mean_temps["air"] - temp)
    capacity_w = sensible_w + cooling.latent_w + coil_kg_s * mean_rise * VAPORISATION_J_PER_KG
    steady_w = cooling.sensible_w + cooling.latent_w
    outdoor_w = outdoor_w_per_k * (disturbance["outdoor_temp"] - mean_temps["air"])
    after = {
        "indoor_temp": temps["air"] + fog * heating_k,
        "slab_temp": temps["slab"],
        "indoor_humidity_ratio": ratio + rise - fog,
    }
    return after, {
        "sensible_w": sensible_w,
        "capacity_w": capacity_w,
        "power_w": cooling.power_w * xp.maximum(1 + (capacity_w - steady_w) / (steady_w + 1.0), 0.0),
        "heat_in_w": gain_w + outdoor_w + condensed_kg_s * VAPORISATION_J_PER_KG,
        "water_in_kg_s": water_in_kg_s - fresh_kg_s * mean_rise,
        "drying_kg_s": cooling.drying_kg_s + coil_kg_s * mean_rise,
        "condensed_kg_s": condensed_kg_s,
    }


def _saturation_slope(saturated: Value) -> Value:
    """Per kelvin, and a little too low below 60 °C. Saturation curves upwards, so no fog is left over."""
    return 0.045 * saturated


def stored_heat_j(building: Values, state: Values) -> Value:
    return building["air_j_per_k"] * state["indoor_temp"] + building["slab_j_per_k"] * state["slab_temp"]
