"""A fridge or cold room with one or two compartments, as a thermal network."""

from dataclasses import dataclass
from functools import cached_property

from thermogym.physics import loads
from thermogym.physics.network import Link, Tie, advance
from thermogym.physics.values import Namespace, Value, Values

INPUTS = ("compressor", "freezer_fan", "fresh_fan", "valve", "heater", "defrost", "door")
RANDOM_LOADS = ("gust", "drift")


@dataclass(frozen=True)
class Fridge:
    """Air and contents in each compartment, around one evaporator.

    The compressor draws `cooling_w` from the evaporator when that is at `reference_temp`, and less as it gets colder,
    down to nothing `cooling_span_k` below. Fans and the valve set the conductance from the evaporator to each
    compartment. Heat is positive into a node. Every input is a level from 0 to 1 that holds over the step.
    With `slow_probes`, a compartment's temperature is that of a probe which lags behind the hidden air.
    """

    compartments: tuple[str, ...]
    inputs: tuple[str, ...]
    variable_speed: bool = False
    contents_probe: bool = False
    slow_probes: bool = False

    @cached_property
    def nodes(self) -> tuple[str, ...]:
        contents = [f"{zone}_contents" for zone in self.compartments]
        probes = self.compartments if self.slow_probes else ()
        heater = ["heater"] if "heater" in self.inputs else []
        return (*contents, *probes, *heater, "evaporator", *map(self._air, self.compartments))

    def _air(self, zone: str) -> str:
        return f"{zone}_air" if self.slow_probes else zone

    @cached_property
    def random_loads(self) -> tuple[str, ...]:
        of_contents = [f"{self.compartments[0]}_contents_drift"] if self.contents_probe else []
        return (*(f"{zone}_{kind}" for zone in self.compartments for kind in RANDOM_LOADS), *of_contents)

    @property
    def state_names(self) -> tuple[str, ...]:
        return (*(f"{node}_temp" for node in self.nodes), *(f"{load}_w" for load in self.random_loads))

    @property
    def shock_names(self) -> tuple[str, ...]:
        """The standard normal numbers that `start` takes once, and `step` each time among its disturbances."""
        return tuple(f"{load}_shock" for load in self.random_loads)

    @property
    def sensors(self) -> dict[str, str]:
        """The state that each logged role reads. Its noise is the parameter `ROLE_noise_k`."""
        air = {f"{zone}_temp": f"{zone}_temp" for zone in self.compartments}
        return air | ({"contents_temp": f"{self.compartments[0]}_contents_temp"} if self.contents_probe else {})

    def start(self, xp: Namespace, params: Values, air_temps: Values, shocks: Values) -> dict[str, Value]:
        """A plant at rest at these air temperatures (by role), with random loads of their usual size."""
        state = {"evaporator_temp": air_temps[f"{self.compartments[-1]}_temp"]}
        if "heater" in self.inputs:
            state["heater_temp"] = air_temps[f"{self.compartments[0]}_temp"]
        for zone in self.compartments:
            state |= {f"{node}_temp": air_temps[f"{zone}_temp"] for node in (zone, self._air(zone), f"{zone}_contents")}
        for load in self.random_loads:
            state[f"{load}_w"] = params[f"{load}_sd_w"] * shocks[f"{load}_shock"]
        return {name: state[name] for name in self.state_names}

    def step(
        self, xp: Namespace, params: Values, state: Values, action: Values, disturbance: Values, step_s: Value
    ) -> tuple[dict[str, Value], dict[str, Value]]:
        """Advance by `step_s`.

        `action` has a level for each of `inputs` but `door`. `disturbance` has `ambient_temp`, `hour`, the shocks,
        `door` if that is an input, and optionally `ZONE_extra_w`, heat added to a compartment's air.
        `action` may have `running`, 1 or 0: power is linear in it, which gives switching its true slope.
        The outputs are means over the step: electric `power_w`, `cooling_w` drawn by the compressor and all other
        `heat_in_w`, so that the stored heat changes by `(heat_in_w − cooling_w)·step_s`.
        """
        random_w = loads.wander_all(xp, self.random_loads, params, state, disturbance, step_s)
        heat_w = self._heat_w(xp, params, action, disturbance, random_w)
        walls = [self._wall(params, zone, disturbance) for zone in self.compartments]
        pump = self._pump(params, action["compressor"])
        after, mean = advance(
            {node: params[f"{node}_j_per_k"] for node in self.nodes},
            self._links(params, action),
            [pump, *walls],
            heat_w,
            {node: state[f"{node}_temp"] for node in self.nodes},
            step_s,
        )
        outputs = {
            "power_w": self.power_w(xp, params, action, disturbance),
            "cooling_w": pump.w_per_k * (mean["evaporator"] - pump.temp),
            "heat_in_w": sum(heat_w.values()) + sum(wall.w_per_k * (wall.temp - mean[wall.node]) for wall in walls),
        }
        return {f"{node}_temp": temp for node, temp in after.items()} | random_w, outputs

    def stored_heat_j(self, params: Values, state: Values) -> Value:
        """Heat held by all nodes, above the reference temperature."""
        return sum(params[f"{n}_j_per_k"] * (state[f"{n}_temp"] - params["reference_temp"]) for n in self.nodes)

    def power_w(self, xp: Namespace, params: Values, action: Values, disturbance: Values) -> Value:
        return sum(params[name] * term for name, term in self.power_terms(xp, params, action, disturbance).items())

    def power_terms(self, xp: Namespace, params: Values, action: Values, disturbance: Values) -> dict[str, Value]:
        """Electric power is the sum of these terms, each times the parameter of its name."""
        level = action["compressor"]
        terms = {
            "standby_power_w": 1.0,
            "compressor_power_w": level,
            "ambient_power_w_per_k": level * (disturbance["ambient_temp"] - params["mean_ambient_temp"]),
        }
        if self.variable_speed:
            running = action.get("running", xp.minimum(level * 100, 1.0))
            terms |= {"running_power_w": running, "speed_power_w": level * level}
        for name in ("freezer_fan", "fresh_fan", "heater", "defrost"):
            if name in self.inputs:
                terms[f"{name}_power_w"] = action[name]
        return terms

    def _pump(self, params: Values, level: Value) -> Tie:
        if self.variable_speed:
            level = level * (1 + params["low_speed_gain"] * (1 - level))
        span_k = params["cooling_span_k"]
        return Tie("evaporator", params["reference_temp"] - span_k, level * (params["cooling_w"] / span_k))

    def _wall(self, params: Values, zone: str, disturbance: Values) -> Tie:
        w_per_k = params[f"{zone}_wall_w_per_k"]
        if "door" in self.inputs:
            w_per_k = w_per_k + params[f"{zone}_door_w_per_k"] * disturbance["door"]
        return Tie(self._air(zone), disturbance["ambient_temp"], w_per_k)

    def _links(self, params: Values, action: Values) -> list[Link]:
        links = []
        for zone in self.compartments:
            coil_w_per_k = params[f"{zone}_coil_w_per_k"]
            if f"{zone}_fan" in self.inputs:
                coil_w_per_k = coil_w_per_k + params[f"{zone}_fan_w_per_k"] * action[f"{zone}_fan"]
            if "valve" in self.inputs:
                opened = params[f"{zone}_valve_share"]
                coil_w_per_k = coil_w_per_k * 2 * (1 - opened + (2 * opened - 1) * action["valve"])
            links.append(Link(self._air(zone), "evaporator", coil_w_per_k))
            links.append(Link(self._air(zone), f"{zone}_contents", params[f"{zone}_contents_w_per_k"]))
            if self.slow_probes:
                links.append(Link(self._air(zone), zone, params[f"{zone}_probe_w_per_k"]))
        if len(self.compartments) == 2:
            links.append(Link(self._air("fresh"), self._air("freezer"), params["partition_w_per_k"]))
        if "heater" in self.inputs:
            links.append(Link("heater", self._air(self.compartments[0]), params["heater_w_per_k"]))
        return links

    def _heat_w(
        self, xp: Namespace, params: Values, action: Values, disturbance: Values, random_w: Values
    ) -> dict[str, Value]:
        waves = loads.daily_waves(xp, disturbance)
        heat_w = {
            self._air(zone): loads.daily_load_w(params, zone, waves)
            + sum(random_w[f"{zone}_{kind}_w"] for kind in RANDOM_LOADS)
            + disturbance.get(f"{zone}_extra_w", 0.0)
            for zone in self.compartments
        }
        if self.contents_probe:
            heat_w[f"{self.compartments[0]}_contents"] = random_w[f"{self.compartments[0]}_contents_drift_w"]
        if "heater" in self.inputs:
            heat_w["heater"] = params["heater_w"] * action["heater"]
        if "defrost" in self.inputs:
            heat_w["evaporator"] = params["defrost_w"] * action["defrost"]
        return heat_w
