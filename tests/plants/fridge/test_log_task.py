import numpy as np
import pandas as pd
import pytest

from thermogym import load_model, read_log
from thermogym.calibration import TrainingLog
from thermogym.calibration.operation import evenly, task_of
from thermogym.errors import InputError
from thermogym.plants.fridge.fit import log_task
from thermogym.plants.fridge.fit.fitting import FIT
from thermogym.plants.fridge.physics import Fridge

MINUTES = np.arange(4 * 1440)
ON = (MINUTES % 40 < 15).astype(float)


def log(**columns):
    return pd.DataFrame({"time": pd.to_datetime(MINUTES, unit="m"), "fresh_temp": 4 - ON, "compressor": ON, **columns})


def task(*runs, inputs=None):
    fridge = Fridge(("fresh",), inputs or tuple(runs[0].columns[2:]))
    controlled = [role for role in fridge.inputs if role in FIT.equipment]
    found = task_of(TrainingLog(runs, evenly(runs), {}, None), controlled, [], fridge.surroundings, FIT.steps_s)
    return found | log_task.habits(fridge, runs, found["controls"][0])


def test_a_fan_that_follows_the_compressor_shares_its_action():
    controls = task(log(fresh_fan=0.6 * ON, heater=np.roll(ON, 20)))["controls"]
    assert controls == [
        {"name": "compressor", "drives": {"compressor": 1.0, "fresh_fan": 0.6}, "range": [1.0, 1.0]},
        {"name": "heater", "drives": {"heater": 1.0}, "range": [1.0, 1.0], "min_on_s": 900, "min_off_s": 1500},
    ]


def test_shares_of_a_row_are_not_speeds():
    shares = (ON + np.roll(ON, 1)) / 2
    assert task(log(compressor=shares))["controls"][0]["range"] == [1.0, 1.0]
    assert task(log(compressor=ON * np.where(MINUTES < 2000, 0.4, 0.9)))["controls"][0]["range"] == [0.4, 0.9]


def test_defrosts_are_found_without_a_column_and_not_invented():
    found = task(log(compressor=(MINUTES % 8 < 4) * (MINUTES % 360 >= 40) * 1.0))
    assert (found["defrost"], found["step_s"]) == ({"period_s": 21_600, "duration_s": 44 * 60}, 60)
    assert task(log())["defrost"] is None


def test_doors_and_ambient():
    found = task(log(door=0.25 * (MINUTES % 1440 == 500), ambient_temp=20 + 3 * np.cos((MINUTES - 900) * np.pi / 720)))
    doors = found["doors"]
    assert (doors["per_day"], doors["open_s"], doors["hourly_share"][8]) == pytest.approx((1, 15, 1))
    assert list(found["ambient"].values()) == pytest.approx([20, 3, 15, 0], abs=0.1)


def test_power_stands_in_for_the_compressor():
    defrost, on = MINUTES % 720 >= 698, MINUTES % 40 < 34
    run = log(power=np.where(defrost, 400, 2 + 80 * on + 300 * (MINUTES % 40 == 1))).drop(columns="compressor")
    levels = FIT.with_levels(run, FIT.level_scales(run, []))
    assert (levels["compressor"] == on)[~defrost].mean() > 0.99
    assert levels["defrost"][defrost].mean() > 0.9
    assert levels["compressor"][defrost].mean() < 0.1


def test_a_glitch_sets_no_scale_and_another_unit_is_refused():
    run = log(compressor=np.where(MINUTES == 7, 65_535, 3000 * ON))
    scales = FIT.level_scales(run, ["compressor"])
    assert scales == {"compressor": 3000}
    assert np.isnan(FIT.with_levels(run, scales)["compressor"][7])
    for other, fitted in ((log(), scales), (run, {"compressor": 1.0})):
        with pytest.raises(InputError, match="one unit"):
            FIT.with_levels(other, fitted)


def test_statistics_weigh_time_not_rows():
    assert evenly([log()[(ON == 1) | (MINUTES % 5 == 0)]])["compressor"].mean() == pytest.approx(ON.mean(), abs=0.01)


def test_no_machine_may_switch_faster_than_coarse_rows_show():
    found = task(log()[::20].reset_index(drop=True))
    assert (found["min_on_s"], found["min_off_s"]) == (1200, 1200)


def test_the_measured_cold_room(shared_data):
    runs = read_log(shared_data / "fridge/cheese-cold-rooms/log.csv", "fridge").runs
    found = task(*runs, inputs=("compressor",))
    assert (found["step_s"], found["controls"][0]["range"]) == (60, [1.0, 1.0])
    assert max(found["min_on_s"], found["min_off_s"]) <= 180
    assert found["defrost"] == pytest.approx({"period_s": 6 * 3600, "duration_s": 45 * 60}, rel=0.2)


@pytest.mark.parametrize(
    ("resting", "heated", "expected"),
    [
        (25.0, False, [10.2, 19.8]),
        (15.0, True, [10.1, 13.9]),
        (11.0, True, [12.2, 19.8]),
        (11.0, False, [10.2, 19.8]),
    ],
)
def test_the_band_avoids_the_temperature_at_which_the_plant_rests(resting, heated, expected):
    temps = pd.Series(np.linspace(10, 20, 1001))
    assert log_task.band_that_needs_control(temps, resting, heated) == pytest.approx(expected, abs=0.11)


def test_a_plant_left_off_settles_at_its_resting_temperature():
    model = load_model("cold-room")
    plant, params = model.equations, {name: np.median(values) for name, values in model.draws.items()}
    calm = dict.fromkeys(plant.shock_names, 0.0)
    state, temps = plant.start(np, params, dict.fromkeys(plant.sensors, 20.0), calm), []
    for step in range(400 * 4):
        around = {"ambient_temp": model.task["ambient"]["mean"], "hour": 6 * step % 24, "door": 0.0, **calm}
        state, _ = plant.step(np, params, state, dict.fromkeys(plant.inputs, 0.0), around, 6 * 3600.0)
        temps.append(state[plant.sensors["fresh_temp"]])
    assert log_task.resting_temp(plant, params, model.task) == pytest.approx(np.mean(temps[-4:]), abs=0.3)
