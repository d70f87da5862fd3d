import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import thermogym
from thermogym.model_zoo import catalogue_unit
from thermogym.plants.dx.structure import rating_point


def test_lennox_predicts_its_catalogue_at_every_airflow(shared_data):
    table = pd.read_csv(shared_data / "dx" / "lennox-catalogue" / "log.csv")
    model = thermogym.load_model("lennox")
    predicted = thermogym.predict(model, table)
    assert model.task["airflows_m3_s"] == sorted(table["airflow"].unique())
    np.testing.assert_allclose(predicted["capacity_mean"], table["capacity"], rtol=0.025)
    np.testing.assert_allclose(predicted["sensible_mean"], table["sensible_capacity"], rtol=0.08)
    np.testing.assert_allclose(predicted["power_mean"], table["power"], rtol=0.012)


def test_lennox_is_never_called_measured():
    model = thermogym.load_model("lennox")
    assert (model.source, model.task["power"]) == ("catalogue", "assumed")


@pytest.mark.parametrize(("share", "blower_w", "outdoor_w"), [(0, 0, 0), (0.5, 100, 200), (1, 800, 200)])
def test_fans_draw_power_and_the_blower_warms_the_air(share, blower_w, outdoor_w):
    model = catalogue_unit(thermogym.load_model("lennox"), (800, 800), (200, 200))
    given = (np, model.draws, rating_point(), share * model.task["airflows_m3_s"][-1])
    gross, net = model.equations.curves(*given), model.equations.performance(*given)
    np.testing.assert_allclose(net["power_w"], gross["power"] + blower_w + outdoor_w)
    np.testing.assert_allclose(net["capacity_w"], gross["capacity"] - blower_w)


def test_stored_cold_is_settled_at_the_best_of_all_airflows():
    env = gym.make("thermogym/DXUnit-v0", model="lennox", episode_hours=1, step_s=3600).unwrapped
    env.reset(seed=0, options={"draw": 0})
    settled_cop, model = env.hidden_state["settlement_cop"], env.task.model
    air = {
        "indoor_temp": 26.0,
        "indoor_humidity_ratio": 0.0084,
        "outdoor_temp": env.step(env.task.action({}))[-1]["outdoor_temp"],
    }
    params = {name: values[0] for name, values in model.draws.items()}
    steady = model.equations.performance(np, params, air, np.array(model.task["airflows_m3_s"]))
    cops = steady["capacity_w"] / steady["power_w"]
    assert settled_cop == pytest.approx(cops.max(), rel=0.01) and cops.max() > 1.03 * cops[[0, -1]].max()
