"""An electric water heater, as a thermogym plant: its equations, its task, its fit and a default model."""
# ruff: noqa: RUF012

from dataclasses import dataclass

import numpy as np

import thermogym
from thermogym.calibration import NetworkFit, NetworkPriors, Prior
from thermogym.data import TEMPERATURE, LogRoles, Role
from thermogym.physics import Flows, Link, ThermalNetwork, Tie
from thermogym.tasks import Reading, Sensor, StoredHeat, Task, ambient_air

MAINS_TEMP = 12.0  # °C, of the cold water that replaces what the taps draw
ELEMENT_W_PER_K = 100.0  # a log shows only how slowly the element warms, so this figure is nominal


# 1. The equations. The environment, the planners, `fit` and `predict` all run them.
@dataclass(frozen=True)
class Tank(ThermalNetwork):
    """An element warms the water, which loses heat through the wall and through the taps."""

    nodes = ("element", "water")
    inputs = ("heater",)
    sensors = {"water_temp": "water_temp"}
    # Nobody logs the taps. What they take beyond their mean is a daily pattern and two random loads on the water.
    daily_loads = {"taps": "water"}
    random_loads = {"taps_gust": "water", "taps_drift": "water"}

    def flows(self, xp, params, levels, around):
        return Flows(
            links=[Link("element", "water", ELEMENT_W_PER_K)],
            ties=[
                Tie("water", around["ambient_temp"], params["wall_w_per_k"]),
                Tie("water", MAINS_TEMP, params["taps_w_per_k"]),
            ],
            heat_w={"element": params["heating_w"] * levels["heater"]},
        )


# 2. The task: what a controller switches, sees and must keep to.
class WaterHeaterTask(Task):
    """Keep the water in its band at the lowest cost."""

    structures = {"tank": Tank}

    @classmethod
    def scales(cls, model):
        # Rewards are measured against this. A water heater runs for about a sixth of the day.
        return {"typical_power_w": float(np.median(model.draws["heater_power_w"])) / 6}

    @classmethod
    def model_keywords(cls, model):
        # A tank holds about a day's heat, so episodes must be longer than that.
        return super().model_keywords(model) | {"episode_hours": 72}

    def declare(self):
        ambient = self.model.task["ambient"]
        self.bands = self.logged_bands()
        self.machines = self.logged_machines({"heater": {"heats": "water_temp"}})
        self.sensors = [
            Sensor.thermometer("water_temp", self.bands["water_temp"]),
            Reading("ambient_temp", "°C", centre=ambient["mean"], scale=10.0, meaning="air around the tank"),
        ]
        self.disturbances = {"ambient_temp": ambient_air(self.clock, ambient)}
        # An episode that ends colder than it began pays for the missing heat.
        self.stored_heat = StoredHeat(heating_cop="nominal_cop")


# 3. The fit. `heating_w` comes from the log's power, and the noise and the loads have priors already.
class TankPriors(NetworkPriors):
    """What we believe of a tank before we see its log."""

    def priors(self):
        return {
            "warming_s_per_k": Prior("log", 280, 0.7, "time that the element takes to warm the water by 1 K"),
            "element_lag_s": Prior("log", 60, 1.0, "time constant of the element"),
            "standing_loss_s": Prior("log", 400_000, 0.5, "time constant of the tank with its taps shut"),
        }

    def parameters(self, xp, sampled):
        usual = self.usual  # the mean of each column of the log
        water_j_per_k = self.full_heat_w * sampled["warming_s_per_k"]
        wall_w_per_k = water_j_per_k / sampled["standing_loss_s"]
        # On average, the taps take the heat that went in and didn't leak out.
        taps_w = self.full_heat_w * usual["heater"] - wall_w_per_k * (usual["water_temp"] - usual["ambient_temp"])
        return {
            "water_j_per_k": water_j_per_k,
            "element_j_per_k": ELEMENT_W_PER_K * sampled["element_lag_s"],
            "wall_w_per_k": wall_w_per_k,
            "taps_w_per_k": xp.maximum(taps_w / (usual["water_temp"] - MAINS_TEMP), 0.0),
        }


# 4. A default model, for those who have no log: 200 litres, 3 kW, and showers near 07:30 and 19:30.
ASSUMED = thermogym.assumed_model(
    "water-heater",
    structure={"name": "tank"},
    central={
        "water_j_per_k": 840_000,
        "element_j_per_k": 6000,
        "wall_w_per_k": 2.0,
        "taps_w_per_k": 7.0,
        "heating_w": 3000,
        "heater_power_w": 3000,
        "standby_power_w": 0,
        "nominal_cop": 1,
        "water_temp_noise_k": 0.1,
        "taps_load_w": 0,
        "taps_daily_cos1_w": 0,
        "taps_daily_sin1_w": 0,
        "taps_daily_cos2_w": 170,
        "taps_daily_sin2_w": 170,
        "taps_gust_sd_w": 100,
        "taps_gust_memory_s": 600,
        "taps_drift_sd_w": 30,
        "taps_drift_memory_s": 43_200,
    },
    # Each episode draws a tank from these ranges.
    ranges={"water_j_per_k": (750_000, 930_000), "wall_w_per_k": (1.5, 2.5), "taps_w_per_k": (6.0, 8.0)},
    task={
        "step_s": 300,
        "min_on_s": 0,
        "min_off_s": 0,
        "bands": {"water_temp": [50, 65]},
        "controls": [{"name": "heater", "range": [1, 1], "drives": {"heater": 1}}],
        "ambient": {"mean": 18, "daily_swing_k": 1, "peak_hour": 16, "day_sd_k": 1},
    },
)

# 5. The plant. pyproject.toml names it, so that installing this package is enough.
PLANT = thermogym.register(
    thermogym.Plant(
        name="water-heater",
        env_id="thermogym/WaterHeater-v0",
        task=WaterHeaterTask,
        models={"200-litres": ASSUMED},
        log=LogRoles(
            needed=(("time",), ("water_temp",), ("heater", "power")),
            optional=("ambient_temp",),
            own={"water_temp": Role("reading", TEMPERATURE, highest_median=90)},
        ),
        # The heater warms (+1). The step is 60 s, or 300 s if the heater's runs are long enough.
        fit=NetworkFit(candidates=[Tank()], priors=TankPriors, equipment={"heater": +1}, steps_s=(60, 300)),
    )
)
