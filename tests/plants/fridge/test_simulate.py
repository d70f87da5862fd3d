import numpy as np
import pandas as pd
import pytest

from thermogym.errors import InputError
from thermogym.plants.fridge.simulate import simulate_household

ACTUATORS = ["compressor", "freezer_fan", "fresh_fan"]


@pytest.fixture(scope="module")
def log():
    return simulate_household(7200, seed=1)


def test_looks_like_a_household_fridge(log):
    assert (log["time"].diff().dropna() == pd.Timedelta(minutes=1)).all()
    assert log["fresh_temp"].between(-3, 10).all()
    assert log["freezer_temp"].between(-27, -12).all()
    assert 250 < log["power"].mean() * 8.76 < 400
    assert 80 <= log["defrost"].sum() <= 120
    by_day = log["time"].dt.hour.between(7, 22)
    assert log["door"][by_day].mean() > 3 * log["door"][~by_day].mean()


def test_fans_and_compressor_vary_apart(log):
    assert np.abs(log[ACTUATORS].corr() - np.eye(3)).max(axis=None) < 0.6
    assert len((log[ACTUATORS] > 0).drop_duplicates()) == 8


def test_equipment_protects_itself(log):
    running = log["compressor"] > 0
    spells = running.groupby((running != running.shift()).cumsum()).agg(["first", "size"])[1:-1]
    assert spells.groupby("first")["size"].min().to_dict() == {False: 5, True: 3}
    assert (log.loc[log["defrost"] > 0, ACTUATORS] == 0).all(axis=None)


def test_the_seed_fixes_the_log():
    assert simulate_household(50, 3).equals(simulate_household(50, 3))
    assert not simulate_household(50, 3).equals(simulate_household(50, 4))
    with pytest.raises(InputError, match="0 minutes"):
        simulate_household(0)
