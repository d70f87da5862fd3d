"""The two kinds of room behind one task: layered walls, and a network that was fitted to a log."""

from collections.abc import Mapping

from thermogym.physics.moist_air import VAPORISATION_J_PER_KG
from thermogym.physics.values import Value, Values
from thermogym.plants.room.physics.conditioner import best_cop
from thermogym.tasks import Now, Run, StoredHeat, Task
from thermogym.tasks.interface import State
from thermogym.tasks.outdoors import Outdoors

START_RH = (50.0, 65.0)


class LayeredZone:
    sensors, melts = ("indoor_temp", "wall_temp"), True
    stored_heat = StoredHeat(cooling_cop="settlement_cop")

    def __init__(self, task: Task, outdoors: Outdoors) -> None:
        self._task, self._outdoors = task, outdoors

    def first_state(self, now: Now, temp: Value, day_before: Values) -> State:
        """Heat is settled at the best COP as the episode ends, so neither ending cold nor ending warm pays."""
        rh = START_RH[0] + (START_RH[1] - START_RH[0]) * now.episode.uniform("start humidity")
        around = {**day_before, "occupied": 0.5, "pressure_pa": now["pressure_pa"]}
        cop = best_cop(now.xp, now.params, temp, now.later(self._task.episode_steps - 1.0)["outdoor_temp"])
        return self._task.equations.start(now.xp, now.params, temp, rh, around) | {"settlement_cop": cop}

    def advance(self, now: Now, state: Values, runs: Mapping[str, Run]) -> tuple[State, State]:
        task, unit = self._task, runs["cooling"]
        around = now.pick(*task.disturbances, "outdoor_humidity_ratio", "pressure_pa", "occupied")
        action = {"cooling": unit.level, "running": unit.running, "starts": unit.starts}
        after, outputs = task.equations.step(now.xp, now.params, state, action, around, task.step_s)
        heat_j = (outputs.pop("heat_in_w") - outputs.pop("cooling_w")) * task.step_s
        water_j = self._water_j(now.params, after["indoor_humidity_ratio"] - state["indoor_humidity_ratio"])
        return after, outputs | {"gained_j": heat_j + water_j}

    def sense(self, now: Now, state: Values) -> State:
        return {
            "indoor_temp": state["indoor_temp"],
            "wall_temp": self._task.equations.surface_temp(now.xp, now.params, state),
            "indoor_rh": self._outdoors.rh(now.xp, state["indoor_temp"], state["indoor_humidity_ratio"]),
        }

    def stored_heat_j(self, params: Values, state: Values) -> Value:
        return self._task.equations.stored_heat_j(params, state) + self._water_j(params, state["indoor_humidity_ratio"])

    def _water_j(self, params: Values, humidity_ratio: Value) -> Value:
        return humidity_ratio * params["moist_air_kg"] * VAPORISATION_J_PER_KG


class FittedZone:
    """Its people are part of its fitted loads, and its air holds as much water as that outdoors."""

    sensors = ("indoor_temp",)

    def __init__(self, task: Task, outdoors: Outdoors) -> None:
        self._task, self._outdoors, equations = task, outdoors, task.equations
        self.melts, self.stored_heat_j = equations.latent, equations.stored_heat_j
        cooling, heating = ("nominal_cop" if name in equations.inputs else None for name in ("cooling", "heating"))
        temps = tuple(name for name in equations.state_names if name.endswith("_temp"))
        self.stored_heat = StoredHeat(cooling, heating, temps if len(equations.inputs) == 1 else ())

    def first_state(self, now: Now, temp: Value, day_before: Values) -> State:
        params = now.params
        gain_w = params["mass_wall_w_per_k"] * (day_before["outdoor_temp"] - temp)
        gain_w = gain_w + (params["mass_aperture_m2"] * day_before["solar"] if self._task.equations.sunlit else 0.0)
        mass_temp = temp + gain_w / (params["mass_w_per_k"] + params["mass_wall_w_per_k"])
        state, mass = (self._task.at_rest(now, {"indoor_temp": each}) for each in (temp, mass_temp))
        return state | {"mass_enthalpy_temp": mass["mass_enthalpy_temp"]}

    def advance(self, now: Now, state: Values, runs: Mapping[str, Run]) -> tuple[State, State]:
        return self._task.network_step(now, state, self._task.inputs(runs), now.pick("outdoor_temp", "solar"))

    def sense(self, now: Now, state: Values) -> State:
        rh = self._outdoors.rh(now.xp, state["indoor_temp"], now["outdoor_humidity_ratio"])
        return {"indoor_temp": state["indoor_temp"], "indoor_rh": now.xp.minimum(rh, 100.0)}
