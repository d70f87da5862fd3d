"""Priors of the fitted room. All are relative to its equipment's capacity, so they suit a bedroom and a hall.

The centres are those of a room with 50 W/m² of equipment and ISO 13790's medium mass, 165 kJ/(m² K).
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import jax
import jax.numpy as jnp

from thermogym.calibration.inference.priors import Prior
from thermogym.calibration.inference.windows import Windows
from thermogym.physics.loads import DAILY_TERMS
from thermogym.physics.values import Namespace, Value, Values
from thermogym.plants.room.physics.fitted import RANDOM_LOADS, FittedRoom

FULL_SUN_W_M2 = 1000.0
# However far a room ranges over a log, its parts stay close to its air.
MOST_HIDDEN_SPREAD_K = 1.0
_AS_SAMPLED = ("_noise_k", "_memory_s", "melting_temp", "melting_range_k", "latent_heat_k")


@jax.tree_util.register_dataclass
@dataclass(frozen=True, eq=False)
class RoomProblem:
    """`scale_w` is the capacity that the priors refer to. An input's own capacity is sampled unless it is `fixed`.

    `usual` has the mean of each role in the log, and `indoor_sd_k` is how far the indoor temperature ranged.
    """

    plant: FittedRoom = field(metadata={"static": True})
    usual: Mapping[str, float]
    fixed: Mapping[str, float]
    scale_w: float
    indoor_sd_k: float

    @property
    def linear_plant(self) -> FittedRoom:
        return replace(self.plant, latent=False)

    @cached_property
    def priors(self) -> dict[str, Prior]:
        plant = self.plant
        priors = {
            "wall_resistance_k": Prior("log", 30, 1.0, "full power ÷ the conductances to outdoors"),
            "direct_loss_share": Prior("logit", 0.4, 1.2, "share of those that bypasses the mass, as windows do"),
            "mass_resistance_k": Prior("log", 5, 1.0, "full power ÷ the conductance from air to mass"),
            "contents_resistance_k": Prior("log", 5, 1.0, "full power ÷ the conductance from air to contents"),
            # A log shows the sum of two short lags far better than either, so the sum is what is sampled.
            "quick_lag_s": Prior("log", 1200, 1.0, "time constants of the air and of the heater or cooler, added"),
            "contents_lag_s": Prior("log", 5400, 0.5, "time constant of the contents"),
            "mass_inertia_s_per_k": Prior("log", 3300, 1.2, "time that full power takes to move the mass by 1 K"),
            "imbalance": Prior("linear", 0, 0.2, "mean net load, as a share of full power"),
            "indoor_temp_noise_k": Prior("log", 0.05, 1.0, "sensor noise"),
        }
        for term in DAILY_TERMS:
            # Where the sun isn't logged, the daily pattern has to stand in for it.
            spread = 0.03 if plant.sunlit else 0.15
            priors[term.removesuffix("_w")] = Prior("linear", 0, spread, "daily pattern, as a share of full power")
        for load, memory_s in zip(RANDOM_LOADS, (900, 43_200), strict=True):
            priors[f"{load}_size"] = Prior("log", 0.03, 1.2, "random load, as a share of full power")
            priors[f"{load}_memory_s"] = Prior("log", memory_s, 0.8, "how long that load lasts")
        if plant.inputs:
            priors["emitter_share"] = Prior(
                "logit", 0.4, 1.0, "share of the quick lag that is the heater's or cooler's"
            )
        for name in plant.inputs:
            if f"{name}_w" not in self.fixed:
                priors[f"{name}_size"] = Prior("log", 1, 1.0, f"{name} at its highest, as a share of full power")
        if plant.sunlit:
            priors["sun_size"] = Prior("log", 0.5, 1.2, "gain at 1,000 W/m², as a share of full power")
            priors["sun_mass_share"] = Prior("logit", 0.6, 1.2, "share of that gain which falls on the mass")
            priors["sun_air_share"] = Prior("logit", 0.5, 1.0, "share of the rest that warms the air, not the contents")
        if plant.latent:
            priors |= {
                "melting_temp": Prior("linear", self.usual["indoor_temp"], self.indoor_sd_k, "middle of the melting"),
                "melting_range_k": Prior("log", 3, 0.6, "width of the melting"),
                "latent_heat_k": Prior("log", 5, 1.2, "latent heat, as a warming of the mass that would take as much"),
            }
        return priors

    def parameters(self, xp: Namespace, sampled: Values) -> dict[str, Value]:
        plant, usual, scale_w = self.plant, self.usual, self.scale_w
        wall_w_per_k = scale_w / sampled["wall_resistance_k"]
        params = {name: value for name, value in sampled.items() if name.endswith(_AS_SAMPLED)}
        params |= {
            **self.fixed,
            "reference_temp": usual["indoor_temp"],
            "hidden_spread_k": xp.minimum(self.indoor_sd_k, MOST_HIDDEN_SPREAD_K),
            "mass_j_per_k": scale_w * sampled["mass_inertia_s_per_k"],
            "mass_w_per_k": scale_w / sampled["mass_resistance_k"],
            "contents_j_per_k": scale_w * sampled["contents_lag_s"] / sampled["contents_resistance_k"],
            "contents_w_per_k": scale_w / sampled["contents_resistance_k"],
            "indoor_wall_w_per_k": wall_w_per_k * sampled["direct_loss_share"],
            "mass_wall_w_per_k": wall_w_per_k * (1 - sampled["direct_loss_share"]),
            **{f"indoor_{term}": scale_w * sampled[term.removesuffix("_w")] for term in DAILY_TERMS},
            **{f"{load}_sd_w": scale_w * sampled[f"{load}_size"] for load in RANDOM_LOADS},
        }
        emitter_lag_s = sampled["quick_lag_s"] * sampled.get("emitter_share", 0.0)
        around_air_w_per_k = sum(params[f"{link}_w_per_k"] for link in ("mass", "contents", "indoor_wall"))
        params["indoor_j_per_k"] = around_air_w_per_k * (sampled["quick_lag_s"] - emitter_lag_s)
        gain_w = 0.0
        if plant.inputs:
            # Only the emitter's lag shows in a log, so its conductance is nominal.
            params["emitter_w_per_k"] = scale_w / 100
            params["emitter_j_per_k"] = params["emitter_w_per_k"] * emitter_lag_s
        for name in plant.inputs:
            if f"{name}_size" in sampled:
                params[f"{name}_w"] = scale_w * sampled[f"{name}_size"]
            gain_w += (1 if name == "heating" else -1) * params[f"{name}_w"] * usual[name]
        if plant.sunlit:
            aperture_m2 = scale_w * sampled["sun_size"] / FULL_SUN_W_M2
            params["mass_aperture_m2"] = aperture_m2 * sampled["sun_mass_share"]
            inside_m2 = aperture_m2 - params["mass_aperture_m2"]
            params["indoor_aperture_m2"] = inside_m2 * sampled["sun_air_share"]
            params["contents_aperture_m2"] = inside_m2 - params["indoor_aperture_m2"]
            gain_w += (inside_m2 + _inward(params) * params["mass_aperture_m2"]) * usual["solar"]
        loss_w = loss_w_per_k(params) * (usual["indoor_temp"] - usual["outdoor_temp"])
        return params | {"indoor_load_w": loss_w - gain_w + scale_w * sampled["imbalance"]}

    def implausibility(self, xp: Namespace, params: Values) -> Value:
        """A room left alone settles a little above the outdoor temperature; more so if that includes the sun."""
        usual_k = 1.5 if self.plant.sunlit else 3.0
        return 2.5 * xp.log1p((params["indoor_load_w"] / loss_w_per_k(params) / usual_k - 1) ** 2 / 4)

    def slow_nodes(self, params: Values, windows: Windows) -> dict[str, Value]:
        """The mass starts the log at the air's temperature, as it does in a forecast."""
        history, mass_total_w_per_k = windows.history, params["mass_w_per_k"] + params["mass_wall_w_per_k"]
        air, outdoor = history["indoor_temp"], history["outdoor_temp"]
        contents, mass = air, outdoor + _inward(params) * (air - outdoor)
        if self.plant.sunlit:
            contents = contents + params["contents_aperture_m2"] * history["solar"] / params["contents_w_per_k"]
            mass = mass + params["mass_aperture_m2"] * history["solar"] / mass_total_w_per_k
        memory_s = params["mass_j_per_k"] / mass_total_w_per_k
        if self.plant.latent:
            enthalpy_temp = self._lagging_enthalpy(params, windows, mass, memory_s)
        else:
            unforgotten = jnp.exp(-windows.history_age_s[:, 0] / memory_s)
            enthalpy_temp = windows.lagging(mass, memory_s) + unforgotten * (air[0] - mass[0])
        return {
            "contents_temp": windows.lagging(contents, params["contents_j_per_k"] / params["contents_w_per_k"]),
            "mass_enthalpy_temp": enthalpy_temp,
        }

    def _lagging_enthalpy(self, params: Values, windows: Windows, target: Value, memory_s: Value) -> Value:
        """What has melted depends on the whole path, so the mass is stepped through the log, implicitly."""
        plant, ages_s = self.plant, windows.history_age_s
        spans = -jnp.diff(ages_s.max(axis=0)) / memory_s

        def advance(enthalpy_temp: Value, block: Value) -> tuple[Value, Value]:
            towards, pull = block
            unmelted = (enthalpy_temp + pull * towards) / (1 + pull)
            diluted = {**params, "latent_heat_k": params["latent_heat_k"] / (1 + pull)}
            after = unmelted + pull * plant.latent_k(jnp, diluted, unmelted)
            return after, after

        still = dict.fromkeys(plant.shock_names, 0.0)
        first = plant.start(jnp, params, {"indoor_temp": windows.history["indoor_temp"][0]}, still)
        first = first["mass_enthalpy_temp"]
        path = jax.lax.scan(advance, first, (target, spans + spans**2 / 2))[1]
        return jnp.append(first, path)[(ages_s > 0).sum(axis=1)]


def loss_w_per_k(params: Values) -> Value:
    """The steady conductance from the air to outdoors."""
    return params["indoor_wall_w_per_k"] + _inward(params) * params["mass_wall_w_per_k"]


def _inward(params: Values) -> Value:
    """The share of steady heat into the mass that leaves it through the room."""
    return params["mass_w_per_k"] / (params["mass_w_per_k"] + params["mass_wall_w_per_k"])
