"""`fit room` with the real sampler, on three days of a room that shares no code with the fitted one."""

import numpy as np
import pandas as pd
import pytest

import thermogym
from thermogym.plants.room.fit.priors import loss_w_per_k
from thermogym.testing import check_plant


@pytest.fixture(scope="module")
def model():
    rng, rows = np.random.default_rng(0), []
    air = furniture = wall = 20.0
    for step in range(3 * 48):
        outdoor, load_w = 8 + 4 * np.sin(step * np.pi / 24), rng.normal(60, 60)
        if step % 6 == 0:
            heating_w = 2000 * (rng.random() < 0.5)
        time = pd.Timestamp("2024-03-01") + pd.Timedelta(minutes=30 * step)
        rows.append((time, air + rng.normal(0, 0.1), outdoor, heating_w))
        for _ in range(30):
            into_wall_w, into_furniture_w = 400 * (air - wall), 300 * (air - furniture)
            air += 60 * (heating_w + load_w - into_wall_w - into_furniture_w + 30 * (outdoor - air)) / 6e5
            furniture += 60 * into_furniture_w / 1.5e6
            wall += 60 * (into_wall_w + 50 * (outdoor - wall)) / 1.2e7
    log = pd.DataFrame(rows, columns=["time", "indoor_temp", "outdoor_temp", "heating"])
    return thermogym.fit("room", log, draws=100, progress=False)


def test_the_chains_mix_and_their_interval_holds_the_true_heat_loss(model):
    assert model.draw_count == 100
    assert model.diagnostics["worst_r_hat"] < 1.06
    low, high = np.quantile(loss_w_per_k(model.draws), [0.025, 0.975])
    assert low < 30 + 1 / (1 / 400 + 1 / 50) < high < 3 * low


def test_the_fitted_room_keeps_the_contract(model):
    check_plant("room", model)
