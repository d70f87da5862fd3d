"""Priors of the fridge network. All are relative to the cooling capacity, so they suit a cabinet and a cold room."""

from thermogym.calibration import NetworkPriors, Part, Prior
from thermogym.calibration.inference.priors import Sum, steep_above
from thermogym.physics.values import Namespace, Value, Values
from thermogym.plants.fridge.physics import Fridge

LOAD_AS_AMBIENT_SD_K = 3.0
LONGEST_LAG_S = 3 * 86_400
# How far below the air a compressor that is left on takes the evaporator. Less would only mimic the thermostat.
LEAST_REACH_K, MOST_REACH_K = 15.0, 70.0


class FridgePriors(NetworkPriors):
    """The sampled quantities describe the plant around the log's means, which keeps them nearly independent."""

    equations: Fridge
    load_size, gust_memory_s = Prior("log", 0.02, 1.5, "random load, as a share of the cooling capacity"), 300
    # An environment has one ambient temperature, which a user may then set.
    decided = ("ambient_shift_k",)

    @property
    def daily_spread(self) -> Value:
        return 0.1 * self.usual["compressor"]

    @property
    def ambient_is_logged(self) -> bool:
        return "ambient_temp" in self.spread

    @property
    def slow_nodes(self) -> list[str]:
        return [f"{zone}_contents" for zone in self.equations.compartments]

    def parts(self) -> list[Part]:
        def each(**values: float) -> dict[str, float]:
            return {f"{zone}_{name}": value for zone in self.equations.compartments for name, value in values.items()}

        unshelved, unsupplied = each(shelves_resistance_k=1e5, shelves_lag_s=1800), each(supply_share=1e-5)
        return [
            *super().parts(),
            Part(
                "loads that drift over days", each(slow_drift_size=1e-5, slow_drift_memory_s=6e5), {"slow_drift": False}
            ),
            Part("a second store of heat", unshelved, {"shelves": False}),
            Part("a probe in the supply air", unsupplied, {"supply_probes": False}),
            Part(
                "a probe that lags", unsupplied | each(probe_lag_s=0.5), {"supply_probes": False, "slow_probes": False}
            ),
            *[Part("shelter from the logged ambient air", {"ambient_share": 1 - 1e-5})] * self.ambient_is_logged,
        ]

    def sums(self) -> list[Sum]:
        """The conductances to the two stores of heat."""
        zones = self.equations.compartments * self.equations.shelves
        stores = ([{f"{zone}_{mass}_resistance_k": -1} for mass in ("contents", "shelves")] for zone in zones)
        return [*super().sums(), *stores]

    def priors(self) -> dict[str, Prior]:
        plant = self.equations
        priors = {
            "approach_k": Prior("log", 15, 1.0, "evaporator below the air, at full cooling"),
            "cooling_span_k": Prior("log", 30, 0.7, "fall of the evaporator that would end the cooling"),
            "evaporator_lag_s": Prior("log", 300, 1.2, "time constant of the evaporator"),
        }
        if self.ambient_is_logged:
            priors["ambient_share"] = Prior("logit", 0.75, 1.2, "share of the ambient's changes that the walls feel")
        else:
            priors["ambient_shift_k"] = Prior("linear", 0, 6, "the surroundings, above the assumed temperature")
        for zone in plant.compartments:
            priors |= self._compartment_priors(zone)
        if len(plant.compartments) == 2:
            priors["fresh_cooling_share"] = Prior("logit", 0.4, 1.0, "share of the cooling that goes to fresh food")
            priors["partition_resistance_k"] = Prior("log", 1000, 1.0, "difference that would carry the capacity")
        if plant.shared_air:
            priors["exchange_resistance_k"] = Prior("log", 300, 1.5, "as the partition's, for the air blown across")
        if plant.variable_speed:
            priors["low_speed_gain"] = Prior("logit", 0.3, 1.2, "extra cooling per unit of speed, at low speed")
        if "heater" in plant.inputs:
            priors["heater_size"] = Prior("log", 0.5, 1.2, "heater, as a share of the cooling capacity")
            priors["heater_lag_s"] = Prior("log", 180, 1.2, "time constant of the heater")
        if "defrost" in plant.inputs:
            priors["defrost_size"] = Prior("log", 0.3, 1.2, "defrost heat, as a share of the cooling capacity")
        return priors

    def _compartment_priors(self, zone: str) -> dict[str, Prior]:
        priors = {
            "inertia_s_per_k": Prior("log", 100, 1.2, "time that full cooling takes per kelvin of the air"),
            "wall_resistance_k": Prior("log", 80, 1.2, "difference to ambient that would carry the capacity"),
            "contents_resistance_k": Prior("log", 20, 1.2, "difference to the contents that would carry the capacity"),
            "contents_lag_s": Prior("log", 21_600, 1.5, "time constant of the contents"),
        }
        if self.equations.slow_probes:
            priors["probe_lag_s"] = Prior("log", 60, 1.5, "time constant of the probe")
        if self.equations.supply_probes:
            priors["supply_share"] = Prior("logit", 0.1, 1.5, "how far the probe reads towards the evaporator")
        if self.equations.shelves:
            priors["shelves_resistance_k"] = Prior("log", 20, 1.2, "as for the contents, for a lighter store of heat")
            priors["shelves_lag_s"] = Prior("log", 1800, 1.0, "time constant of that store")
        if self.equations.fan_of(zone):
            priors["fan_share"] = Prior("logit", 0.6, 1.5, "share of the evaporator's conductance owed to the fan")
        if "valve" in self.equations.inputs:
            priors["valve_share"] = Prior("logit", 0.5, 2.0, "cooling with the valve at 1, as a share of both ways")
        if "door" in self.equations.inputs:
            priors["door_resistance_k"] = Prior("log", 15, 1.5, "as the wall's, for the open door")
        return {f"{zone}_{name}": prior for name, prior in priors.items()}

    def parameters(self, xp: Namespace, sampled: Values) -> dict[str, Value]:
        plant, usual, cooling_w = self.equations, self.usual, self.full_heat_w
        coldest, duty = plant.compartments[-1], usual["compressor"]
        evaporator_temp = usual[f"{coldest}_temp"] - duty * sampled["approach_k"]
        params = {
            name: value
            for name, value in sampled.items()
            if name.endswith(("_valve_share", "span_k", "speed_gain", "ambient_share", "shift_k"))
        }
        params["reference_temp"] = evaporator_temp

        shares, gains_w = {coldest: 1.0}, dict.fromkeys(plant.compartments, 0.0)
        if len(plant.compartments) == 2:
            shares = {"fresh": sampled["fresh_cooling_share"], "freezer": 1 - sampled["fresh_cooling_share"]}
            params["partition_w_per_k"] = cooling_w / sampled["partition_resistance_k"]
            across_w_per_k = params["partition_w_per_k"]
            if plant.shared_air:
                params["exchange_w_per_k"] = cooling_w / sampled["exchange_resistance_k"]
                flow = usual[plant.fan_of("fresh") or "compressor"] * (0.5 if "valve" in plant.inputs else 1.0)
                across_w_per_k = across_w_per_k + flow * params["exchange_w_per_k"]
            across_w = across_w_per_k * (usual["fresh_temp"] - usual["freezer_temp"])
            gains_w = {"fresh": -across_w, "freezer": across_w}
        if "heater" in plant.inputs:
            params["heater_w"] = cooling_w * sampled["heater_size"]
            # Only the heater's lag shows in a log, so its conductance is nominal.
            params["heater_w_per_k"] = cooling_w / 100
            params["heater_j_per_k"] = params["heater_w_per_k"] * sampled["heater_lag_s"]
            gains_w[plant.compartments[0]] += params["heater_w"] * usual["heater"]
        if "defrost" in plant.inputs:
            params["defrost_w"] = cooling_w * sampled["defrost_size"]

        coil_w_per_k = {}
        for zone, share in shares.items():
            drop_k = xp.maximum(usual[f"{zone}_temp"] - evaporator_temp, duty * sampled["approach_k"])
            coil_w_per_k[zone] = share * duty * cooling_w / drop_k
            params |= self._compartment(zone, sampled, coil_w_per_k[zone], share * duty * cooling_w - gains_w[zone])
        params["evaporator_j_per_k"] = sampled["evaporator_lag_s"] * (
            sum(coil_w_per_k.values()) + duty * cooling_w / sampled["cooling_span_k"]
        )
        return params

    def _compartment(self, zone: str, sampled: Values, coil_w_per_k: Value, removed_w: Value) -> dict[str, Value]:
        own = {name.removeprefix(f"{zone}_"): value for name, value in sampled.items() if name.startswith(zone)}
        usual, cooling_w = self.usual, self.full_heat_w
        params = {
            "j_per_k": cooling_w * own["inertia_s_per_k"],
            "wall_w_per_k": cooling_w / own["wall_resistance_k"],
            "coil_w_per_k": coil_w_per_k * (1 - own.get("fan_share", 0.0)),
        }
        for mass in (mass for mass in ("contents", "shelves") if f"{mass}_lag_s" in own):
            params[f"{mass}_w_per_k"] = cooling_w / own[f"{mass}_resistance_k"]
            params[f"{mass}_j_per_k"] = params[f"{mass}_w_per_k"] * own[f"{mass}_lag_s"]
        if self.equations.slow_probes:
            # Only the probe's lag shows in a log, so its heat capacity is nominal.
            params["air_j_per_k"], params["j_per_k"] = params["j_per_k"], params["j_per_k"] / 100
            params["probe_w_per_k"] = params["j_per_k"] / own["probe_lag_s"]
        if self.equations.supply_probes:
            params["supply_w_per_k"] = params["probe_w_per_k"] * own["supply_share"]
            params["probe_w_per_k"] = params["probe_w_per_k"] - params["supply_w_per_k"]
        ambient_temp = usual["ambient_temp"] + sampled.get("ambient_shift_k", 0.0)
        leak_w = params["wall_w_per_k"] * (ambient_temp - usual[f"{zone}_temp"])
        params["load_w"] = removed_w - leak_w
        if fan := self.equations.fan_of(zone):
            params["fan_w_per_k"] = coil_w_per_k * own["fan_share"] / usual[fan]
        if "door" in self.equations.inputs:
            params["door_w_per_k"] = cooling_w / own["door_resistance_k"]
        return {f"{zone}_{name}": value for name, value in params.items()}

    def implausibility(self, xp: Namespace, params: Values) -> Value:
        """A plant left off must settle near the ambient temperature, and within days, though no log shows that."""
        zones = self.equations.compartments
        walls_w_per_k = [params[f"{zone}_wall_w_per_k"] for zone in zones]
        lag_s = sum(params[f"{node}_j_per_k"] for node in self.equations.nodes) / sum(walls_w_per_k)
        offsets_k = (params[f"{zone}_load_w"] / wall for zone, wall in zip(zones, walls_w_per_k, strict=True))
        squares = [(offset_k / LOAD_AS_AMBIENT_SD_K) ** 2 for offset_k in offsets_k]
        reach_k = self.usual[f"{zones[-1]}_temp"] - params["reference_temp"] + params["cooling_span_k"]
        # Thousands of readings would outweigh a normal prior, so these are steeper.
        approach_k = (reach_k - params["cooling_span_k"]) / self.usual["compressor"]
        limits = (lag_s, LONGEST_LAG_S), (LEAST_REACH_K, reach_k), (reach_k, MOST_REACH_K), (approach_k, MOST_REACH_K)
        return sum(each / 2 + each**2 / 8 for each in squares) + sum(steep_above(xp, *each) for each in limits)
