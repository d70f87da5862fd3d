"""From an agent's actions to results.csv, against values worked out by hand."""

import json

import numpy as np
import pandas as pd

import thermogym
from thermogym.agents.rules import tuning
from thermogym.bench.reporting.figures import episode
from thermogym.bench.reporting.findings import as_text
from thermogym.plants.dx.physics import factory

RUNNING_W = 12_000.0


class SquareWave:
    """On for the first 10 minutes of every half hour."""

    def predict(self, observation, state=None, **_):
        step = state or 0
        return np.array([1.0 if step % 6 < 2 else -1.0]), step + 1


def test_a_square_wave_of_12_kw_from_15_to_17_oclock(tmp_path, monkeypatch):
    """Four runs of 2 kWh: two at 0.12 and 0.2 kg a kWh, and two at 0.36 and 0.6. The unit's power is pinned, so that
    only the settlement, which is priced at the lowest of each, depends on the plant."""
    step = factory.step

    def pinned(xp, building, state, cooling, *rest):
        after, flows = step(xp, building, state, cooling, *rest)
        return after, flows | {"power_w": xp.where(cooling.power_w > 0, RUNNING_W, 0.0)}

    monkeypatch.setattr(factory, "step", pinned)
    monkeypatch.setattr(tuning, "_TUNED", {})
    keywords = {"units": 1, "start_hour": 15, "episode_hours": 2, "min_on_s": 0, "min_off_s": 0, "start_lag_s": 0}
    keywords |= {"carbon": [0.2] * 16 + [0.6] * 8, "bands": {"indoor_temp": (20, 24)}, "scenario": "time-of-use"}
    thermogym.bench.run("dx", tmp_path, agents=[SquareWave()], episodes=3, trajectories=True, **keywords)
    rows, steps = (
        pd.read_csv(tmp_path / f"{name}.csv").query("agent == 'SquareWave'") for name in ("results", "trajectories")
    )
    settled_kwh, temps = rows.settlement_kwh, steps.indoor_temp.to_numpy().reshape(3, 24)
    by_hand = {
        "energy_kwh": 8,
        "cost": 4 * 0.12 + 4 * 0.36,
        "emissions_kg": 4 * 0.2 + 4 * 0.6,
        "settled_energy_kwh": 8 + settled_kwh,
        "settled_cost": 4 * 0.12 + 4 * 0.36 + 0.12 * settled_kwh,
        "settled_emissions_kg": 4 * 0.2 + 4 * 0.6 + 0.2 * settled_kwh,
        "violation_kh": abs(temps - temps.clip(20, 24)).sum(axis=1) / 12,
        "peak_kw": 8,
        "starts": 4,
    }
    for kpi, expected in by_hand.items():
        assert rows[kpi].min() > 0
        np.testing.assert_allclose(rows[kpi], expected, err_msg=kpi)


def test_an_episode_too_short_for_its_plant_is_flagged():
    """The cold room's contents coast through a whole hour, so the compressor's work is nearly all settled."""
    text = as_text(thermogym.bench.run("fridge", model="cold-room", agents=["off"], episodes=4, episode_hours=1))
    assert "a charge of" in text and "--set episode_hours=672." in text


def test_a_total_that_settlement_makes_negative_is_flagged():
    """Air colder than the band chills the contents for nothing."""
    results = thermogym.bench.run("fridge", agents=["off"], episodes=4, episode_hours=1, ambient=-60)
    assert results.mean("thermostat", "settled_energy_kwh") < 0 and "a credit of" in as_text(results)


def test_the_report_shows_the_end_of_a_long_episode(tmp_path):
    results = thermogym.bench.run("fridge", tmp_path, agents=["off"], episodes=2, step_s=3600, episode_hours=96)
    assert episode(results).axes[-1].get_xlim() == (24, 96)
    assert "in its last 72 hours" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_run_records_its_keywords_and_says_that_dated_days_are_shared(tmp_path):
    hours = pd.date_range("2024-01-01", periods=48, freq="h")
    pd.DataFrame({"time": hours, "price": 0.1 + hours.day / 100}).to_csv(tmp_path / "prices.csv", index=False)
    keywords = {"prices": tmp_path / "prices.csv", "episode_hours": 1, "units": 1}
    results = thermogym.bench.run("dx", tmp_path / "out", agents=[SquareWave()], episodes=2, **keywords)
    described = json.loads((tmp_path / "out" / "results.json").read_text())
    assert described["keywords"] == keywords | {"prices": str(tmp_path / "prices.csv")}
    assert described["fitted_to"] == "no log" and "too few days to hold any out" in as_text(results)
