"""What a comparison tells its reader beside the numbers."""

import html
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import thermogym
from thermogym.bench import run
from thermogym.bench.reporting import findings
from thermogym.bench.reporting.assumptions import assumptions
from thermogym.bench.reporting.cautions import outside_log
from thermogym.tasks import make_task

COARSE = {"step_s": 1800, "episodes": 3}


class Cooling:
    def predict(self, observation, state=None, **_):
        return np.array([1.0, -1.0]), state


def both_outputs(results, folder):
    return findings.as_text(results), html.unescape((folder / "report.html").read_text(encoding="utf-8"))


def test_a_band_that_needs_no_control_is_named_and_gives_no_percentages(tmp_path):
    results = run("fridge", tmp_path, model="fermenter", agents=["random"], bands={"fresh_temp": (10, 27)}, **COARSE)
    for said in both_outputs(results, tmp_path):
        assert "needs no control" in said and "--set 'bands.fresh_temp=" in said
        assert "--set episode_hours" not in said and ", %" not in said
    assert results.verdict("random").startswith("costs more")


def test_standby_power_is_not_running():
    model = thermogym.load_model("fermenter")
    model = replace(model, draws=model.draws | {"standby_power_w": np.full(model.draw_count, 50.0)})
    assert run("fridge", model=model, agents=[], bands={"fresh_temp": (10, 27)}, **COARSE).baseline_idles


def test_a_fridge_that_rests_only_to_defrost_is_not_idle():
    results = run("fridge", model="paper", agents=["off"], ambient=32, episode_hours=48, episodes=3)
    steps = results.rollouts["thermostat"].steps
    resting = sum(steps[name] for name in results.task.action_names) == 0
    assert steps["power_w"][resting].min() > steps["power_w"].mean()
    assert not results.baseline_idles and "Saving, %" in findings.as_text(results)


def test_time_outside_the_log_is_counted_in_every_episode_and_told_with_the_fits_cautions(tmp_path):
    model = thermogym.load_model("fermenter")
    model = replace(model, diagnostics=model.diagnostics | {"cautions": ["<b>Nothing dries."]})
    agents = {"cold": Cooling(), "random": "random"}
    results = run("fridge", tmp_path, model=model, agents=agents, trajectories=True, episode_hours=24, **COARSE)
    logged, steps = model.data_range["roles"]["fresh_temp"], pd.read_csv(tmp_path / "trajectories.csv")
    steps["beyond_k"] = (steps.fresh_temp - steps.fresh_temp.clip(logged["min"], logged["max"])).abs()
    beyond_k, table = steps.groupby(["agent", "seed"]).beyond_k, results.episodes.set_index(["agent", "seed"])
    np.testing.assert_allclose(table.fresh_temp_outside_log_h.sort_index(), beyond_k.agg(np.count_nonzero) / 2)
    np.testing.assert_allclose(table.fresh_temp_beyond_log_k.sort_index(), beyond_k.max(), atol=1e-9)
    assert not results.baseline_idles

    cold_k = steps.query("agent == 'cold'").beyond_k
    most_k = round(cold_k.max(), 1)
    for said in both_outputs(results, tmp_path):
        assert (
            f"cold is an extrapolation: for {(cold_k > 0).mean():.0%} of the time, fresh_temp is up to {most_k} K"
            in said
        )
        assert "The fit warned: <b>Nothing dries." in said
        assert "within 15 to 17 °C" in said and "warmer or colder saves nothing" in said
    assert "<b>" not in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_fitted_dx_unit_extrapolates_where_it_leaves_its_envelope():
    """Its log's indoor air was never under 21.9 °C."""
    results = run(
        "dx", model="nist", agents=["off"], bands={"indoor_temp": (15, 17)}, units=1, episode_hours=2, **COARSE
    )
    (way,) = outside_log(results, "thermostat")
    assert way.endswith("it runs in conditions that the log doesn't cover")
    assert not outside_log(results, "off")


@pytest.mark.parametrize(
    ("plant", "keywords", "expected"),
    [
        ("fridge", {"ambient": 30, "scenario": "time-of-use"}, ["averages 30.0 °C", "0.12 to 0.36", "freezer_temp"]),
        ("fridge", {"min_on_s": 400, "min_off_s": 0}, ["runs for at least 540 s", "rests for at least 180 s"]),
        ("fridge", {"model": "fermenter"}, ["heater runs for at least 180 s", "lasts 144 h"]),
        ("room", {"occupied_hours": (8.5, 18), "idle_band": (15, 28)}, ["08:30 to 18:00", "15 to 28 °C", "heat-wave"]),
        ("dx", {"units": 2, "shift_hours": (0, 24)}, ["2 copies of the unit", "invented factory", "around the clock"]),
    ],
)
def test_the_assumptions_follow_the_settings(plant, keywords, expected):
    said = " ".join(assumptions(make_task(plant, **keywords)))
    assert [words for words in expected if words not in said] == []


def test_a_log_without_a_clock_is_named():
    model = thermogym.load_model("household")
    elapsed = replace(model, data_range=model.data_range | {"clock": "elapsed"})
    said = [" ".join(assumptions(make_task("fridge", model=each))) for each in (model, elapsed)]
    assert ["elapsed time" in each for each in said] == [False, True]
