"""A fridge or cold room with one or two compartments, as a thermal network."""

from dataclasses import dataclass
from functools import cached_property

from thermogym.physics import Flows, Link, ThermalNetwork, Tie
from thermogym.physics.values import Namespace, Value, Values

INPUTS = ("compressor", "freezer_fan", "fresh_fan", "valve", "heater", "defrost", "door")


@dataclass(frozen=True)
class Fridge(ThermalNetwork):
    """Air and contents in each compartment, around one evaporator.

    The compressor draws `cooling_w` from the evaporator when that is at `reference_temp`, and less as it gets colder,
    down to nothing `cooling_span_k` below. Fans and the valve set the conductance from the evaporator to each
    compartment. Heat is positive into a node. Every input is a level from 0 to 1 that holds over the step.
    With `slow_probes`, a compartment's temperature is that of a probe which lags behind the hidden air.
    `supply_probes` also feel the evaporator, `shelves` are a second store of heat, and with `shared_air` a lone fan
    serves both compartments and blows air between them. The walls feel `ambient_share` of the ambient's changes.
    `door` is read from what is around it. The levels may include `running`, 1 or 0: power is linear in that, which
    gives switching its true slope.
    """

    compartments: tuple[str, ...]
    inputs: tuple[str, ...]
    variable_speed: bool = False
    contents_probe: bool = False
    slow_probes: bool = False
    supply_probes: bool = False
    shelves: bool = False
    slow_drift: bool = False
    shared_air: bool = False

    @cached_property
    def nodes(self) -> tuple[str, ...]:  # type: ignore[override]
        contents = [f"{zone}_{mass}" for zone in self.compartments for mass in self._masses]
        probes = self.compartments if self.slow_probes else ()
        heater = ["heater"] if "heater" in self.inputs else []
        return (*contents, *probes, *heater, "evaporator", *map(self._air, self.compartments))

    @property
    def _masses(self) -> tuple[str, ...]:
        return ("contents", "shelves") if self.shelves else ("contents",)

    def fan_of(self, zone: str) -> str | None:
        fans = [name for name in self.inputs if name.endswith("_fan")]
        return f"{zone}_fan" if f"{zone}_fan" in fans else fans[0] if fans and self.shared_air else None

    def _air(self, zone: str) -> str:
        return f"{zone}_air" if self.slow_probes else zone

    @cached_property
    def daily_loads(self) -> dict[str, str]:  # type: ignore[override]
        return {zone: self._air(zone) for zone in self.compartments}

    @cached_property
    def random_loads(self) -> dict[str, str]:  # type: ignore[override]
        kinds = ("gust", "drift", "slow_drift") if self.slow_drift else ("gust", "drift")
        of_air = {f"{zone}_{kind}": self._air(zone) for zone in self.compartments for kind in kinds}
        contents = f"{self.compartments[0]}_contents"
        return of_air | ({f"{contents}_drift": contents} if self.contents_probe else {})

    @cached_property
    def sensors(self) -> dict[str, str]:  # type: ignore[override]
        air = {f"{zone}_temp": f"{zone}_temp" for zone in self.compartments}
        return air | ({"contents_temp": f"{self.compartments[0]}_contents_temp"} if self.contents_probe else {})

    def start(self, xp: Namespace, params: Values, temps: Values, shocks: Values) -> dict[str, Value]:
        return super().start(xp, params, {**temps, "evaporator_temp": temps[f"{self.compartments[-1]}_temp"]}, shocks)

    def flows(self, xp: Namespace, params: Values, levels: Values, around: Values) -> Flows:
        walls = [self._wall(params, zone, around) for zone in self.compartments]
        heated = {"heater": "heater", "defrost": "evaporator"}
        heat_w = {node: params[f"{name}_w"] * levels[name] for name, node in heated.items() if name in self.inputs}
        return Flows(self._links(params, levels), [self._pump(params, levels["compressor"]), *walls], heat_w)

    def cooling_w(self, params: Values, levels: Values, mean_temps: Values) -> Value:
        pump = self._pump(params, levels["compressor"])
        return pump.w_per_k * (mean_temps["evaporator"] - pump.temp)

    def power_terms(self, xp: Namespace, params: Values, levels: Values, around: Values) -> dict[str, Value]:
        level = levels["compressor"]
        terms = {
            "standby_power_w": 1.0,
            "compressor_power_w": level,
            "ambient_power_w_per_k": level * (around["ambient_temp"] - params["mean_ambient_temp"]),
        }
        if self.variable_speed:
            running = levels.get("running", xp.minimum(level * 100, 1.0))
            terms |= {"running_power_w": running, "speed_power_w": level * level}
        for name in ("freezer_fan", "fresh_fan", "heater", "defrost"):
            if name in self.inputs:
                terms[f"{name}_power_w"] = levels[name]
        return terms

    def _pump(self, params: Values, level: Value) -> Tie:
        if self.variable_speed:
            level = level * (1 + params["low_speed_gain"] * (1 - level))
        span_k = params["cooling_span_k"]
        return Tie("evaporator", params["reference_temp"] - span_k, level * (params["cooling_w"] / span_k))

    def _wall(self, params: Values, zone: str, around: Values) -> Tie:
        w_per_k = params[f"{zone}_wall_w_per_k"]
        if "door" in self.inputs:
            w_per_k = w_per_k + params[f"{zone}_door_w_per_k"] * around["door"]
        felt_temp = around["ambient_temp"]
        if "ambient_shift_k" in params:
            felt_temp = felt_temp + params["ambient_shift_k"]
        if "ambient_share" in params:
            felt_temp = felt_temp + (1 - params["ambient_share"]) * (params["mean_ambient_temp"] - felt_temp)
        return Tie(self._air(zone), felt_temp, w_per_k)

    def _links(self, params: Values, levels: Values) -> list[Link]:
        links, flow = [], {}
        for zone in self.compartments:
            coil_w_per_k = params[f"{zone}_coil_w_per_k"]
            flow[zone] = levels[fan] if (fan := self.fan_of(zone)) else levels["compressor"]
            if fan:
                coil_w_per_k = coil_w_per_k + params[f"{zone}_fan_w_per_k"] * flow[zone]
            if "valve" in self.inputs:
                opened = params[f"{zone}_valve_share"]
                opening = 1 - opened + (2 * opened - 1) * levels["valve"]
                coil_w_per_k, flow[zone] = coil_w_per_k * 2 * opening, flow[zone] * opening
            links.append(Link(self._air(zone), "evaporator", coil_w_per_k))
            links += [Link(self._air(zone), f"{zone}_{m}", params[f"{zone}_{m}_w_per_k"]) for m in self._masses]
            if self.slow_probes:
                links.append(Link(self._air(zone), zone, params[f"{zone}_probe_w_per_k"]))
            if self.supply_probes:
                links.append(Link("evaporator", zone, params[f"{zone}_supply_w_per_k"]))
        if len(self.compartments) == 2:
            across_w_per_k = params["partition_w_per_k"]
            if self.shared_air:
                across_w_per_k = across_w_per_k + params["exchange_w_per_k"] * flow["fresh"]
            links.append(Link(self._air("fresh"), self._air("freezer"), across_w_per_k))
        if "heater" in self.inputs:
            links.append(Link("heater", self._air(self.compartments[0]), params["heater_w_per_k"]))
        return links
