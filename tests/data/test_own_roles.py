"""The roles of a plant from outside are read, converted and doubted as the shipped plants' are."""

from dataclasses import replace

import pandas as pd
import pytest
from click.testing import CliRunner

import thermogym
from thermogym import ReadOptions, read_log
from thermogym.cli import main
from thermogym.data import POWER, SWITCHED, TEMPERATURE, Doubt, LogRoles, Quantity, Role
from thermogym.data.roles import ROLES
from thermogym.errors import InputError

OWN = {
    "wine_temp": Role("reading", TEMPERATURE, 45, doubt=Doubt(30, "a cellar", ("ambient_temp",))),
    "pump": SWITCHED,
    "pump_power": Role("input", POWER),
    "flow": Role("input", Quantity({"L/min": 1, "gpm": 3.785}, (0, 500), amounts={"L": 60})),
}


@pytest.fixture(autouse=True)
def cellar(monkeypatch):
    log = LogRoles((("time",), ("wine_temp",)), ("ambient_temp", "pump", "pump_power", "flow"), OWN)
    plant = replace(thermogym.registered_plants()["room"], name="cellar", log=log)
    monkeypatch.setattr("thermogym.data.logs.log.find_plant", {"cellar": plant}.get)
    for name, role in OWN.items():
        monkeypatch.setitem(ROLES, name, role)


def rows(**columns):
    return pd.DataFrame({"time": pd.date_range("2025-07-14", periods=6, freq="h"), "wine_temp": 12, **columns})


def test_inspect_maps_and_converts_them(tmp_path):
    rows(wine_temp=50, Motor=["run", "wait"] * 3, **{"flow (gpm)": 2}).to_csv(tmp_path / "log.csv", index=False)
    options = ["--unit", "wine_temp=F", "--map", "pump=Motor", "--on", "pump=run", "--out", tmp_path / "tidy.csv"]
    output = CliRunner().invoke(main, map(str, ["inspect", tmp_path / "log.csv", *options])).output
    assert output.startswith("Read 6 rows with wine_temp, pump, flow.")
    assert pd.read_csv(tmp_path / "tidy.csv").iloc[0, 1:].tolist() == [10, 1, 7.57]


def test_an_amount_of_a_plants_own_quantity_becomes_a_rate():
    assert set(read_log(rows(flow=120), "cellar", ReadOptions(units={"flow": "L-per-row"})).runs[0]["flow"]) == {2}


@pytest.mark.parametrize(
    ("columns", "advice"),
    [
        ({"wine_temp": 54}, "--unit wine_temp=F"),
        ({"wine_temp": 40}, "warm for a cellar in °C.*--unit wine_temp=F"),
        ({"pump_power": range(700, 706)}, "total.*--unit pump_power=kWh"),
        ({"wine_temp": None, "pump": 1}, "a cellar log needs wine_temp"),
    ],
)
def test_they_are_doubted(columns, advice):
    with pytest.raises(InputError, match=advice):
        read_log(rows(**columns), "cellar")


def test_another_temperature_settles_a_doubt():
    assert not read_log(rows(wine_temp=40, ambient_temp=20), "cellar").doubts


def test_stamps_at_the_end_move_its_inputs():
    frame = rows(pump=[0, 1, 0, 0, 0, 0], pump_power=[0, 90, 0, 0, 0, 0]).rename(columns={"time": "Period end"})
    run = read_log(frame, "cellar").runs[0].set_index("time")
    assert run.loc["2025-07-14 00:00"].tolist() == [12, 1, 90]


def test_a_role_that_nobody_declares_is_refused():
    with pytest.raises(InputError, match=r"role wine_tmep is not known.*own="):
        LogRoles((("wine_tmep",),), own=OWN)
