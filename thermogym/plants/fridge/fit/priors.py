"""Priors of the fridge network. All are relative to the cooling capacity, so they suit a cabinet and a cold room."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import jax

from thermogym.calibration.inference.priors import Prior
from thermogym.calibration.inference.windows import Windows
from thermogym.physics.loads import DAILY_TERMS
from thermogym.physics.values import Namespace, Value, Values
from thermogym.plants.fridge.physics import Fridge

LOAD_AS_AMBIENT_SD_K = 8.0


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class FridgeProblem:
    """A log shows only ratios of heat to heat capacity, so `cooling_w` is among the `fixed` and sets the scale.

    `usual` has the mean of each role in the log. The sampled quantities describe the plant around that point, which
    keeps them nearly independent of each other.
    """

    plant: Fridge = field(metadata={"static": True})
    usual: Mapping[str, float]
    fixed: Mapping[str, float]

    @property
    def linear_plant(self) -> Fridge:
        return self.plant

    @cached_property
    def priors(self) -> dict[str, Prior]:
        plant = self.plant
        priors = {
            "approach_k": Prior("log", 15, 1.0, "evaporator below the air, at full cooling"),
            "cooling_span_k": Prior("log", 30, 0.7, "fall of the evaporator that would end the cooling"),
            "evaporator_lag_s": Prior("log", 300, 1.2, "time constant of the evaporator"),
        }
        for zone in plant.compartments:
            priors |= self._compartment_priors(zone)
        for role in plant.sensors:
            priors[f"{role}_noise_k"] = Prior("log", 0.05, 1.0, "sensor noise")
        for load in plant.random_loads:
            slow = load.endswith("drift")
            priors[f"{load}_size"] = Prior("log", 0.02, 1.5, "random load, as a share of the cooling capacity")
            priors[f"{load}_memory_s"] = Prior("log", 43_200 if slow else 300, 0.8, "how long that load lasts")
        if len(plant.compartments) == 2:
            priors["fresh_cooling_share"] = Prior("logit", 0.4, 1.0, "share of the cooling that goes to fresh food")
            priors["partition_resistance_k"] = Prior("log", 1000, 1.0, "difference that would carry the capacity")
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
            "imbalance": Prior("linear", 0, 0.2, "mean net load, as a share of the cooling capacity"),
        }
        for term in DAILY_TERMS:
            priors[term.removesuffix("_w")] = Prior("linear", 0, 0.1, "daily pattern, as a share of the mean cooling")
        if self.plant.slow_probes:
            priors["probe_lag_s"] = Prior("log", 60, 1.5, "time constant of the probe")
        if f"{zone}_fan" in self.plant.inputs:
            priors["fan_share"] = Prior("logit", 0.6, 1.5, "share of the evaporator's conductance owed to the fan")
        if "valve" in self.plant.inputs:
            priors["valve_share"] = Prior("logit", 0.5, 2.0, "cooling with the valve at 1, as a share of both ways")
        if "door" in self.plant.inputs:
            priors["door_resistance_k"] = Prior("log", 15, 1.5, "as the wall's, for the open door")
        return {f"{zone}_{name}": prior for name, prior in priors.items()}

    def parameters(self, xp: Namespace, sampled: Values) -> dict[str, Value]:
        plant, usual, cooling_w = self.plant, self.usual, self.fixed["cooling_w"]
        coldest, duty = plant.compartments[-1], usual["compressor"]
        evaporator_temp = usual[f"{coldest}_temp"] - duty * sampled["approach_k"]
        params = {name: value for name, value in sampled.items() if name.endswith(_AS_SAMPLED)}
        params |= {**self.fixed, "reference_temp": evaporator_temp}
        params |= {f"{load}_sd_w": cooling_w * sampled[f"{load}_size"] for load in plant.random_loads}

        shares, gains_w = {coldest: 1.0}, dict.fromkeys(plant.compartments, 0.0)
        if len(plant.compartments) == 2:
            shares = {"fresh": sampled["fresh_cooling_share"], "freezer": 1 - sampled["fresh_cooling_share"]}
            params["partition_w_per_k"] = cooling_w / sampled["partition_resistance_k"]
            across_w = params["partition_w_per_k"] * (usual["fresh_temp"] - usual["freezer_temp"])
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
        usual, cooling_w = self.usual, self.fixed["cooling_w"]
        params = {
            "j_per_k": cooling_w * own["inertia_s_per_k"],
            "wall_w_per_k": cooling_w / own["wall_resistance_k"],
            "contents_w_per_k": cooling_w / own["contents_resistance_k"],
            "contents_j_per_k": cooling_w / own["contents_resistance_k"] * own["contents_lag_s"],
            "coil_w_per_k": coil_w_per_k * (1 - own.get("fan_share", 0.0)),
            **{term: usual["compressor"] * cooling_w * own[term.removesuffix("_w")] for term in DAILY_TERMS},
        }
        if self.plant.slow_probes:
            # Only the probe's lag shows in a log, so its heat capacity is nominal.
            params["air_j_per_k"], params["j_per_k"] = params["j_per_k"], params["j_per_k"] / 100
            params["probe_w_per_k"] = params["j_per_k"] / own["probe_lag_s"]
        leak_w = params["wall_w_per_k"] * (usual["ambient_temp"] - usual[f"{zone}_temp"])
        params["load_w"] = removed_w - leak_w + cooling_w * own["imbalance"]
        if "fan_share" in own:
            params["fan_w_per_k"] = coil_w_per_k * own["fan_share"] / usual[f"{zone}_fan"]
        if "door" in self.plant.inputs:
            params["door_w_per_k"] = cooling_w / own["door_resistance_k"]
        return {f"{zone}_{name}": value for name, value in params.items()}

    def implausibility(self, xp: Namespace, params: Values) -> Value:
        """A plant left off must settle near the ambient temperature, though no log shows that."""
        offsets_k = (params[f"{zone}_load_w"] / params[f"{zone}_wall_w_per_k"] for zone in self.plant.compartments)
        return sum(2.5 * xp.log1p((offset_k / LOAD_AS_AMBIENT_SD_K) ** 2 / 4) for offset_k in offsets_k)

    def slow_nodes(self, params: Values, windows: Windows) -> dict[str, Value]:
        return {
            f"{zone}_contents_temp": windows.lagging(
                windows.history[f"{zone}_temp"],
                params[f"{zone}_contents_j_per_k"] / params[f"{zone}_contents_w_per_k"],
            )
            for zone in self.plant.compartments
        }


_AS_SAMPLED = ("_noise_k", "_memory_s", "_valve_share", "cooling_span_k", "low_speed_gain")
