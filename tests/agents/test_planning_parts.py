"""The planners' model, forecasts and filter."""

from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from thermogym.agents.planning.dynamics import Dynamics
from thermogym.agents.planning.estimator import Estimator, jumped
from thermogym.agents.planning.forecast import Forecaster
from thermogym.agents.planning.oracle import true_inputs
from thermogym.agents.planning.planner import Planner
from thermogym.agents.planning.response import response_steps
from thermogym.agents.planning.suspicions import Suspicions
from thermogym.data.series import Series
from thermogym.envs import driver
from thermogym.physics.namespace import NUMPY
from thermogym.seeds import TRAINING, VALIDATION
from thermogym.tasks import make_task

FITTED_ROOM = Path(__file__).parents[1] / "released" / "4bc2c5b" / "models" / "room"


def episodes(task, seeds=VALIDATION[:16]):
    return driver.begin(task, np.array(seeds, np.uint32), None)[0]


def walk(task, episode):
    """The real task under random levels: what it shows and holds before each step, the levels, and the reward."""
    rng, state = np.random.default_rng(0), task.start(NUMPY, episode)
    count = len(episode.key)
    for step in range(task.episode_steps):
        seen = {name: v + np.zeros(count) for name, v in task.observe(NUMPY, episode, state, float(step)).items()}
        levels = np.array([rng.choice(c.levels[1:], count) * (rng.random(count) < 0.5) for c in task.controls])
        commands = {c.name: c.command(level) for c, level in zip(task.controls, levels, strict=True)}
        after, reward, _ = task.step(NUMPY, episode, state, float(step), commands)
        yield {name: seen[name] for name in task.observation_names}, state, levels, reward
        state = after


@pytest.mark.parametrize(
    ("plant", "keywords"),
    [
        ("fridge", {"scenario": "heavy-use", "defrost": {"period_s": 3600}}),
        ("fridge", {"model": "fermenter"}),
        ("dx", {"demand_cap": {"share": 0.2, "hours": (0, 12)}}),
        ("dx", {"model": "nist", "units": 2}),
        ("room", {"scenario": "time-of-use"}),
        ("room", {"model": FITTED_ROOM}),
    ],
)
def test_given_the_true_inputs_the_model_earns_the_real_return(plant, keywords):
    task = make_task(plant, episode_hours=1, start_hour="random", **keywords)
    model, episode = Dynamics(task), episodes(task)
    rows, real, planned = model.rows(true_inputs(model, episode)), 0.0, 0.0
    state = [task.start(NUMPY, episode)[name] for name in model.after]
    for row, (_, _, levels, reward) in zip(rows.swapaxes(0, 1), walk(task, episode), strict=True):
        state, within, excesses, weights = model.advance(NUMPY, row, state, levels)
        planned += within - sum(w * np.maximum(excess, 0) for w, excess in zip(weights, excesses, strict=True))
        real += reward
    assert np.ptp(real) > 1
    assert np.asarray(planned) == pytest.approx(real, rel=1e-3, abs=2e-3)


def weather_file(path, warmer_k, sun):
    times = pd.date_range("2024-07-01", periods=96, freq="h")
    temps = 25 + warmer_k * np.sin(np.arange(96) / 5)
    sun = sun * np.maximum(np.cos((times.hour - 12) * np.pi / 12), 0)
    pd.DataFrame({"time": times, "outdoor_temp": temps, "outdoor_rh": 60, "solar": sun}).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("plant", ["dx", "room"])
def test_no_weather_reaches_the_model_except_through_its_inputs(plant, tmp_path):
    files = weather_file(tmp_path / "a.csv", 2, 100), weather_file(tmp_path / "b.csv", 7, 300)
    first, other = (Dynamics(make_task(plant, weather=file, episode_hours=6)) for file in files)
    inputs = true_inputs(first, episodes(first.task))
    assert np.array_equal(first.rows(inputs), other.rows(inputs))
    assert not np.array_equal(first.rows(inputs), other.rows(true_inputs(other, episodes(other.task))))


def test_the_calendar_is_read_from_the_observations():
    prices = Series.regular(np.random.default_rng(0).uniform(0.1, 0.4, 24 * 6))
    task = make_task("fridge", prices=prices, start_hour="random", episode_hours=2)
    forecaster, episode = Forecaster(task, episodes(task, TRAINING[:32])), episodes(task)
    true, calendar = true_inputs(Dynamics(task), episode), np.zeros((3, 16))
    for step, (seen, *_) in enumerate(islice(walk(task, episode), 3)):
        calendar = forecaster.calendar(seen, step, calendar)
        assert calendar.tolist() == [true[name].tolist() for name in forecaster.choices]


@pytest.mark.parametrize(("name", "lead_steps", "least_k", "most_k"), [("now", 0, 0, 1e-9), ("3 h", 18, 0.4, 1.0)])
def test_the_forecast_is_exact_now_and_has_the_stated_error_later(name, lead_steps, least_k, most_k):
    task = make_task("room", episode_hours=24)
    forecaster, episode = Forecaster(task, episodes(task, TRAINING[:256])), episodes(task, VALIDATION[:128])
    seen = next(walk(task, episode))[0]
    expected = forecaster.ahead(seen, np.zeros((2, 128)), 0, 19)["outdoor_temp"]
    errors_k = (expected - true_inputs(Dynamics(task), episode)["outdoor_temp"][:19])[lead_steps]
    assert least_k <= np.sqrt(np.mean(errors_k**2)) <= most_k


def filtered(task, episode):
    """The filter, its belief, and what the real task shows and holds at each step of a walk."""
    faults = Suspicions(task)
    samples, calendar = episodes(faults.plant, TRAINING[:512]), np.zeros((2 + len(task.timers), len(episode.key)))
    estimator, forecaster = Estimator(Dynamics(faults.plant), samples, faults, 1), Forecaster(task, samples)
    before = None
    for step, (seen, state, _, _) in enumerate(walk(task, episode)):
        calendar = forecaster.calendar(seen, step, calendar)
        if before is None:
            belief = estimator.first(seen)
        else:
            inputs, spreads = forecaster.ahead(before, calendar, step - 1, 1), forecaster.spreads(calendar, step - 1)
            levels = [seen[name] for name in task.action_names]
            belief, _ = estimator.advanced(belief, inputs, spreads, levels, seen, step)
        before = seen
        yield estimator, belief, seen, state


@pytest.mark.parametrize(
    ("plant", "hours", "hidden"),
    [("fridge", 3, "freezer_drift_w"), ("dx", 6, "capacity_scale"), ("room", 12, "melt_temp")],
)
def test_the_filter_beats_the_sensor_or_the_prior(plant, hours, hidden):
    task = make_task(plant, episode_hours=hours, start_hour=6)
    episode, role, beliefs, errors_k = episodes(task, VALIDATION[:32]), next(iter(task.bands)), [], []
    for estimator, belief, seen, state in filtered(task, episode):
        beliefs.append(belief)
        errors_k.append([estimator.values(belief)[role] - state[role], seen[role] - state[role]])
    filtered_k, sensed_k = np.sqrt(np.mean(np.square(errors_k), axis=(0, 2)))
    learnt, assumed = (
        np.std(estimator.values(each)[hidden] - {**episode.params, **state}[hidden]) for each in (belief, beliefs[0])
    )
    assert filtered_k < sensed_k
    assert learnt < 0.9 * assumed


@pytest.mark.parametrize(
    "fault",
    [
        {"bias": {"uniform": [-2, 2]}, "start_h": "random"},
        {"bias": 1.5},
        {"drift": 8.0, "start_h": 2},
        {"noise": 1.0},
        {"dropout": 0.7},
    ],
)
def test_the_filter_sees_through_a_faulty_sensor(fault):
    task = make_task("dx", model="nist", episode_hours=6, start_hour=6, faults={"sensors": fault})
    errors_k = [
        np.subtract([estimator.values(belief)["indoor_temp"], seen["indoor_temp"]], state["indoor_temp"])
        for estimator, belief, seen, state in filtered(task, episodes(task))
    ]
    filtered_k, sensed_k = np.sqrt(np.mean(np.square(errors_k), axis=(0, 2)))
    assert filtered_k < 0.4 * sensed_k


def test_the_filter_finds_the_capacity_that_is_lost():
    faults = {"machines": {"capacity": {"uniform": [0.5, 1]}, "start_h": {"uniform": [1, 3]}}}
    task = make_task("dx", model="nist", episode_hours=6, start_hour=6, faults=faults)
    *_, (_, belief, _, _) = filtered(task, episode := episodes(task))
    true = np.array([fault.size(episode) for (fault,) in task.faults.of_machines.values()])
    assert np.sqrt(np.mean((1 + belief.mean.T[-3:] - true) ** 2)) < 0.4 * true.std()


def test_a_jump_is_weighed_as_bayes_rule_does_on_a_grid():
    surprise, signs = np.array([2.5, -1.0]), np.array([[3.0, 1.0], [0.5, -2.0]])
    chances, means, variances = np.array([1e-2, 3e-2]), np.array([0.2, 0.9]), np.array([0.4, 0.1])
    sizes = np.linspace(-6, 6, 1201)
    jumps = np.vstack([np.zeros(2), *(sizes[:, None] * each for each in np.eye(2))])
    priors = np.exp(-((sizes - means[:, None]) ** 2) / (2 * variances[:, None]))
    odds = np.append(1, (chances / (1 - chances) / priors.sum(axis=1))[:, None] * priors)
    weights = odds * np.exp(-np.square(surprise - jumps @ signs.T).sum(axis=1) / 2)
    mean, covariance = jumped(surprise[None, :, None], signs[None], chances, means, variances)
    assert mean.ravel() == pytest.approx(np.average(jumps, axis=0, weights=weights))
    assert covariance[0] == pytest.approx(np.cov(jumps.T, aweights=weights, bias=True))


@pytest.mark.parametrize(("model", "least_s", "most_s"), [("household", 180, 180), ("brew-fridge", 1200, 3600)])
def test_a_fan_answers_at_once_and_a_sensor_behind_lags_does_not(model, least_s, most_s):
    task = make_task("fridge", model=model, episode_hours=4)
    assert least_s <= response_steps(task, episodes(task)) * task.step_s <= most_s


def test_every_observed_disturbance_is_an_observation():
    for task in map(make_task, ("fridge", "dx", "room")):
        assert {each.follows for each in task.disturbances.values()} - {None} <= set(task.observation_names)


def test_a_plant_with_many_states_descends_alike_on_numpy(monkeypatch):
    task = make_task("room", episode_hours=3, start_hour=12)
    episode, guides = episodes(task, VALIDATION[:3]), []
    for most in (16, 0):
        monkeypatch.setattr("thermogym.agents.planning.descent.MOST_COMPILED_STATES", most)
        planner = Planner(task)
        inputs, first = true_inputs(planner.dynamics, episode), task.start(NUMPY, episode)
        problem = planner.problem(planner.dynamics, inputs, first, softness=0.1)
        guides.append(np.vstack(planner.descend(problem, planner.blind_guide(np.full((1, 18, 3), 0.3)), [0.01] * 5)))
    assert np.ptp(guides[0][len(planner.dynamics.steered)]) > 0.1
    np.testing.assert_allclose(*guides, rtol=1e-6, atol=1e-8)
