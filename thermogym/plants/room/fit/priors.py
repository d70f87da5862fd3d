"""Priors of the fitted room. All are relative to its equipment's capacity, so they suit a bedroom and a hall.

The centres are those of a room with 50 W/m² of equipment and ISO 13790's medium mass, 165 kJ/(m² K).
"""

from dataclasses import replace

from thermogym.calibration import NetworkPriors, Part, Prior
from thermogym.calibration.inference.priors import steep_above
from thermogym.physics.values import Namespace, Value, Values
from thermogym.plants.room.physics.fitted import FittedRoom

FULL_SUN_W_M2 = 1000.0
LONGEST_LAG_S = 20 * 86_400  # of a heavy passive house
# However far a room ranges over a log, its parts stay close to its air.
MOST_HIDDEN_SPREAD_K = 1.0


class RoomPriors(NetworkPriors):
    """An input's own capacity is sampled unless it is `fixed`."""

    equations: FittedRoom
    slow_nodes = ("contents", "mass")

    @property
    def linear_equations(self) -> FittedRoom:
        return replace(self.equations, latent=False)

    @property
    def guesses(self) -> list[dict[str, float]]:
        """A search finds a melting point only from nearby."""
        return [{"melting_temp": step / 3} for step in range(-5, 6)] if self.equations.latent else [{}]

    @property
    def daily_spread(self) -> float:
        """Where the sun isn't logged, the daily pattern has to stand in for it."""
        return 0.03 if self.equations.sunlit else 0.15

    def parts(self) -> list[Part]:
        bare = {"contents_resistance_k": 1e4, "contents_lag_s": 1.0} | (
            {"sun_air_share": 1 - 1e-5} if self.equations.sunlit else {}
        )
        steady = {f"{name}_fade_per_k": 0.0 for name in self.equations.fading}
        return [
            *super().parts(),
            Part(
                "loads that drift over days",
                {"indoor_slow_drift_size": 1e-5, "indoor_slow_drift_memory_s": 6e5},
                {"slow_drift": False},
            ),
            Part("a second store of heat", bare),
            *[Part("a capacity that changes with the outdoors", steady, {"fading": ()})] * bool(steady),
        ]

    def priors(self) -> dict[str, Prior]:
        plant, middle, range_k = self.equations, self.usual["indoor_temp"], self.spread["indoor_temp"]
        priors = {
            "wall_resistance_k": Prior("log", 30, 1.0, "full power ÷ the conductances to outdoors"),
            "direct_loss_share": Prior("logit", 0.4, 1.2, "share of those that bypasses the mass, as windows do"),
            "mass_resistance_k": Prior("log", 5, 1.0, "full power ÷ the conductance from air to mass"),
            "contents_resistance_k": Prior("log", 5, 1.0, "full power ÷ the conductance from air to contents"),
            # A log shows the sum of two short lags far better than either, so the sum is what is sampled.
            "quick_lag_s": Prior("log", 1200, 1.0, "time constants of the air and of the heater or cooler, added"),
            "contents_lag_s": Prior("log", 5400, 0.5, "time constant of the contents"),
            "mass_inertia_s_per_k": Prior("log", 3300, 1.2, "time that full power takes to move the mass by 1 K"),
        }
        if plant.inputs:
            priors["emitter_share"] = Prior("logit", 0.4, 1.0, "share of the quick lag that is the equipment's")
        for name in plant.inputs:
            if f"{name}_w" not in self.fixed:
                priors[f"{name}_size"] = Prior("log", 1, 1.0, f"{name} at its highest, as a share of full power")
        for name in plant.fading:
            priors[f"{name}_fade_per_k"] = Prior("linear", 0.005, 0.015, "capacity lost per kelvin of harsher weather")
        if plant.sunlit:
            priors["sun_size"] = Prior("log", 0.5, 1.2, "gain at 1,000 W/m², as a share of full power")
            priors["sun_mass_share"] = Prior("logit", 0.6, 1.2, "share of that gain which falls on the mass")
            priors["sun_air_share"] = Prior("logit", 0.5, 1.0, "share of the rest that warms the air, not the contents")
        if plant.latent:
            priors |= {
                "melting_temp": Prior("linear", middle, range_k, "middle of the melting"),
                "melting_range_k": Prior("log", 3, 0.6, "width of the melting"),
                "latent_heat_k": Prior("log", 5, 1.2, "latent heat, as a warming of the mass that would take as much"),
            }
        return priors

    def parameters(self, xp: Namespace, sampled: Values) -> dict[str, Value]:
        plant, usual, scale_w = self.equations, self.usual, self.full_heat_w
        wall_w_per_k = scale_w / sampled["wall_resistance_k"]
        params = {
            name: value for name, value in sampled.items() if name.startswith(("melting", "latent")) or "fade" in name
        }
        params |= {"mean_outdoor_temp": usual["outdoor_temp"]} if plant.fading else {}
        params |= {
            **self.fixed,
            "reference_temp": usual["indoor_temp"],
            "hidden_spread_k": xp.minimum(self.spread["indoor_temp"], MOST_HIDDEN_SPREAD_K),
            "mass_j_per_k": scale_w * sampled["mass_inertia_s_per_k"],
            "mass_w_per_k": scale_w / sampled["mass_resistance_k"],
            "contents_j_per_k": scale_w * sampled["contents_lag_s"] / sampled["contents_resistance_k"],
            "contents_w_per_k": scale_w / sampled["contents_resistance_k"],
            "indoor_wall_w_per_k": wall_w_per_k * sampled["direct_loss_share"],
            "mass_wall_w_per_k": wall_w_per_k * (1 - sampled["direct_loss_share"]),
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
        return params | {"indoor_load_w": loss_w - gain_w}

    def implausibility(self, xp: Namespace, params: Values) -> Value:
        """A room left alone settles a little above the outdoor temperature; more so if that includes the sun."""
        usual_k = 1.5 if self.equations.sunlit else 3.0
        loss = loss_w_per_k(params)
        lag_s = sum(params[f"{node}_j_per_k"] for node in self.equations.nodes) / loss
        return 2.5 * xp.log1p((params["indoor_load_w"] / loss / usual_k - 1) ** 2 / 4) + steep_above(
            xp, lag_s, LONGEST_LAG_S
        )

    def slow_step(self, xp: Namespace, params: Values, node: str, state: Value, block: Values) -> Value:
        """A latent mass is stepped implicitly."""
        if node != "mass" or not self.equations.latent:
            return super().slow_step(xp, params, node, state, block)
        target, lags = self.settling(xp, params, block, node)
        pull = lags + lags**2 / 2
        unmelted = (state + pull * target) / (1 + pull)
        diluted = {**params, "latent_heat_k": params["latent_heat_k"] / (1 + pull)}
        return unmelted + pull * self.equations.latent_k(xp, diluted, unmelted)


def loss_w_per_k(params: Values) -> Value:
    """The steady conductance from the air to outdoors."""
    return params["indoor_wall_w_per_k"] + _inward(params) * params["mass_wall_w_per_k"]


def _inward(params: Values) -> Value:
    """The share of steady heat into the mass that leaves it through the room."""
    return params["mass_w_per_k"] / (params["mass_w_per_k"] + params["mass_wall_w_per_k"])
