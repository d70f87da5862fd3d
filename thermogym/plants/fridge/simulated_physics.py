"""A 727 L fridge-freezer with more physics than `Fridge` can fit: the plant behind the simulated household log."""

from dataclasses import dataclass
from types import MappingProxyType

from thermogym.physics import ThermalNetwork, loads
from thermogym.physics.network import Link, Tie, advance
from thermogym.physics.values import Namespace, Value, Values

FUSION_J_PER_KG = 334e3
_ZERO_CELSIUS_K = 273.15
_LEAST_LIFT_K = 10.0
_NODES = ("fresh_contents", "freezer_contents", "fresh_liner", "freezer_liner", "evaporator", "fresh", "freezer")

HOUSEHOLD: Values = MappingProxyType(
    {
        # An air node includes the shelves and drawers that follow the air closely.
        "fresh_j_per_k": 14e3,
        "freezer_j_per_k": 13e3,
        "fresh_contents_j_per_k": 42e3,
        "freezer_contents_j_per_k": 32e3,
        "fresh_liner_j_per_k": 6e3,
        "freezer_liner_j_per_k": 4e3,
        "evaporator_j_per_k": 1.2e3,
        "fresh_contents_w_per_k": 14.0,
        "freezer_contents_w_per_k": 16.0,
        "fresh_liner_w_per_k": 10.0,
        "freezer_liner_w_per_k": 8.0,
        "fresh_insulation_w_per_k": 1.35,
        "freezer_insulation_w_per_k": 0.9,
        "partition_w_per_k": 0.15,
        "fresh_door_w_per_k": 22.0,
        "freezer_door_w_per_k": 5.0,
        "fresh_coil_w_per_k": 0.05,
        "freezer_coil_w_per_k": 1.0,
        "fresh_fan_w_per_k": 2.8,
        "freezer_fan_w_per_k": 14.0,
        "fan_power_w": 2.5,
        "cooling_w": 155.0,
        "reference_temp": -28.0,
        "cooling_span_k": 24.0,
        "suction_gain_per_k": 0.012,
        "ambient_loss_per_k": 0.008,
        "mean_ambient_temp": 23.0,
        "low_speed_gain": 0.15,
        "condenser_k_per_w": 0.08,
        "carnot_share": 0.62,
        "low_speed_efficiency_gain": 0.12,
        "running_power_w": 6.0,
        "friction_power_w": 8.0,
        "standby_power_w": 1.0,
        "nominal_cop": 2.0,
        "defrost_power_w": 150.0,
        "defrost_cutout_temp": 8.0,
        "frost_kg_per_s": 0.25 / 86_400,
        "door_frost_kg_per_s": 2e-4,
        "blocking_frost_kg": 2.0,
        "gust_sd_w": 1.5,
        "gust_memory_s": 1200.0,
        "fresh_temp_noise_k": 0.05,
        "freezer_temp_noise_k": 0.05,
    }
)
"""Parameters for `RichFridge`. All are assumed: the paper (Yoo 2024) prints no power, conductance or capacity."""


@dataclass(frozen=True)
class RichFridge:
    """Air, contents and a wall liner in each compartment, around one evaporator that gathers frost.

    It has `Fridge`'s interface. Beyond `Fridge`: efficiency is a share of Carnot's between the evaporator and the
    condenser, better at part speed but with a fixed loss; fans saturate and heat the air; frost blocks the coil and
    absorbs the defrost heat; and the defrost heater has a cut-out.
    """

    compartments = ("fresh", "freezer")
    nodes = _NODES
    inputs = ("compressor", "freezer_fan", "fresh_fan", "defrost", "door")
    variable_speed = True
    contents_probe = False
    state_names = (*(f"{node}_temp" for node in _NODES), "frost_kg", "fresh_gust_w", "freezer_gust_w")
    shock_names = ("fresh_gust_shock", "freezer_gust_shock")
    rough_shocks = ThermalNetwork.rough_shocks

    @property
    def sensors(self) -> dict[str, str]:
        return {f"{zone}_temp": f"{zone}_temp" for zone in self.compartments}

    def start(self, xp: Namespace, params: Values, air_temps: Values, shocks: Values) -> dict[str, Value]:
        """A plant at rest at these air temperatures, with a clean coil and steady heat flow through its walls."""
        state = {"evaporator_temp": air_temps["freezer_temp"], "frost_kg": 0.0 * air_temps["freezer_temp"]}
        for zone in self.compartments:
            air = state[f"{zone}_temp"] = state[f"{zone}_contents_temp"] = air_temps[f"{zone}_temp"]
            inner, outer = params[f"{zone}_liner_w_per_k"], params[f"{zone}_insulation_w_per_k"]
            state[f"{zone}_liner_temp"] = (inner * air + outer * params["mean_ambient_temp"]) / (inner + outer)
            state[f"{zone}_gust_w"] = params["gust_sd_w"] * shocks[f"{zone}_gust_shock"]
        return {name: state[name] for name in self.state_names}

    def step(
        self, xp: Namespace, params: Values, state: Values, action: Values, disturbance: Values, step_s: Value
    ) -> tuple[dict[str, Value], dict[str, Value]]:
        """Advance by `step_s`. Arguments and outputs are those of `Fridge.step`."""
        ambient_temp, door, level = disturbance["ambient_temp"], disturbance["door"], action["compressor"]
        defrost_w = _defrost_w(xp, params, state, action["defrost"], step_s)
        frosting_kg_per_s = params["frost_kg_per_s"] + params["door_frost_kg_per_s"] * door
        clear_share = 1 / (1 + state["frost_kg"] / params["blocking_frost_kg"])
        links = [Link("fresh", "freezer", params["partition_w_per_k"])]
        ties, gusts, heat_w, fans_w = [], {}, {}, 0.0
        for zone in self.compartments:
            fan = action[f"{zone}_fan"]
            fan_w = params["fan_power_w"] * fan * (0.3 + 0.7 * fan * fan)
            fans_w = fans_w + fan_w
            blown_w_per_k = params[f"{zone}_fan_w_per_k"] * 1.6 * fan / (1 + 0.6 * fan)
            links += [
                Link(zone, "evaporator", params[f"{zone}_coil_w_per_k"] + clear_share * blown_w_per_k),
                Link(zone, f"{zone}_contents", params[f"{zone}_contents_w_per_k"]),
                Link(zone, f"{zone}_liner", params[f"{zone}_liner_w_per_k"]),
            ]
            ties += [
                Tie(f"{zone}_liner", ambient_temp, params[f"{zone}_insulation_w_per_k"]),
                Tie(zone, ambient_temp, params[f"{zone}_door_w_per_k"] * door),
            ]
            gust, shock = f"{zone}_gust_w", disturbance[f"{zone}_gust_shock"]
            gusts[gust] = loads.wander(xp, state[gust], params["gust_sd_w"], params["gust_memory_s"], shock, step_s)
            heat_w[zone] = fan_w + gusts[gust] + disturbance.get(f"{zone}_extra_w", 0.0)

        pump = _pump(xp, params, level, state["evaporator_temp"], ambient_temp)
        after, mean = advance(
            {node: params[f"{node}_j_per_k"] for node in _NODES},
            links,
            [pump, *ties],
            heat_w | {"evaporator": defrost_w + FUSION_J_PER_KG * frosting_kg_per_s},
            {node: state[f"{node}_temp"] for node in _NODES},
            step_s,
        )
        kg_per_k = params["evaporator_j_per_k"] / FUSION_J_PER_KG
        frost_kg = state["frost_kg"] + frosting_kg_per_s * step_s
        melted_kg = xp.minimum(frost_kg, kg_per_k * xp.maximum(after["evaporator"], 0.0))
        after["evaporator"] = after["evaporator"] - melted_kg / kg_per_k

        cooling_w = pump.w_per_k * (mean["evaporator"] - pump.temp)
        compressor_w = compressor_power_w(xp, params, level, cooling_w, mean["evaporator"], ambient_temp)
        leak_w = sum(tie.w_per_k * (tie.temp - mean[tie.node]) for tie in ties)
        outputs = {
            "power_w": params["standby_power_w"] + compressor_w + fans_w + defrost_w,
            "cooling_w": cooling_w,
            "heat_in_w": sum(heat_w.values()) + defrost_w + leak_w,
        }
        temps = {f"{node}_temp": temp for node, temp in after.items()}
        return temps | {"frost_kg": frost_kg - melted_kg} | gusts, outputs

    def stored_heat_j(self, params: Values, state: Values) -> Value:
        """Heat held by all nodes above the reference temperature, less what it takes to melt the frost."""
        sensible_j = sum(params[f"{n}_j_per_k"] * (state[f"{n}_temp"] - params["reference_temp"]) for n in _NODES)
        return sensible_j - FUSION_J_PER_KG * state["frost_kg"]


def compressor_power_w(
    xp: Namespace, params: Values, level: Value, cooling_w: Value, evaporator_temp: Value, ambient_temp: Value
) -> Value:
    """Electric power to lift `cooling_w` from the evaporator to a condenser that warms with its load.

    >>> import numpy as np
    >>> round(float(compressor_power_w(np, HOUSEHOLD, 1.0, 155.0, -28.0, 23.0)), 1)
    78.7
    """
    condensing_temp = ambient_temp + params["condenser_k_per_w"] * cooling_w
    lift_k = xp.maximum(condensing_temp - evaporator_temp, _LEAST_LIFT_K)
    share = params["carnot_share"] * (1 + params["low_speed_efficiency_gain"] * (1 - level))
    losses_w = params["running_power_w"] * xp.minimum(level * 100, 1.0) + params["friction_power_w"] * level * level
    return losses_w + cooling_w * lift_k / (share * (evaporator_temp + _ZERO_CELSIUS_K))


def _pump(xp: Namespace, params: Values, level: Value, evaporator_temp: Value, ambient_temp: Value) -> Tie:
    # Warmer suction gas is denser, so capacity grows faster than linearly with the evaporator's temperature.
    above_reference_k = xp.minimum(evaporator_temp, 0.0) - params["reference_temp"]
    hotter_k = ambient_temp - params["mean_ambient_temp"]
    scale = xp.exp(params["suction_gain_per_k"] * above_reference_k - params["ambient_loss_per_k"] * hotter_k)
    flow = level * (1 + params["low_speed_gain"] * (1 - level))
    span_k = params["cooling_span_k"]
    return Tie("evaporator", params["reference_temp"] - span_k, flow * scale * params["cooling_w"] / span_k)


def _defrost_w(xp: Namespace, params: Values, state: Values, defrost: Value, step_s: Value) -> Value:
    below_cutout_k = params["defrost_cutout_temp"] - state["evaporator_temp"]
    wanted_j = params["evaporator_j_per_k"] * below_cutout_k + FUSION_J_PER_KG * state["frost_kg"]
    return defrost * xp.minimum(params["defrost_power_w"], xp.maximum(wanted_j, 0.0) / step_s)
