"""`forecast`, the observed forecasts, and what `mpc` takes from them."""

import pickle
from dataclasses import replace

import gymnasium as gym
import jax
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from numpy.testing import assert_allclose, assert_array_equal

import thermogym
from thermogym import agents
from thermogym.agents.planning.mpc import EpisodeMemory
from thermogym.errors import InputError
from thermogym.plants.fridge import task as fridge

FRIDGE, ROOM, DX = (f"thermogym/{name}-v0" for name in ("Fridge", "PCMRoom", "DXUnit"))
BUSY = {"scenario": "heavy-use", "ambient": {"day_sd_k": 2.0}}
PRICES = thermogym.Series.regular(np.random.default_rng(0).uniform(0.1, 0.4, 24 * 8))


def batch(env_id, count=2, **keywords):
    envs = gym.make_vec(env_id, count, **keywords)
    return envs, envs.reset(seed=0)[0]


def idle(envs, observations, steps):
    """The readings before each step, and its info, as [episode, step]."""
    rows = []
    for _ in range(steps):
        seen = envs.readings(observations)
        observations, *_, info = envs.step(-np.ones(envs.action_space.shape))
        rows.append(info | seen)
    return {name: np.column_stack([row[name] for row in rows]) for name in rows[0] if "kpis" not in name}


@pytest.mark.parametrize(
    ("env_id", "keywords", "names"),
    [
        (FRIDGE, {"defrost": {"period_s": 7200}, **BUSY}, "ambient_temp defrost"),
        (ROOM, {}, "outdoor_temp solar outdoor_dew_point outdoor_rh occupied indoor_temp_high"),
        (DX, {"scenario": "demand-response"}, "outdoor_temp solar cap_cut indoor_temp_high"),
    ],
)
def test_a_perfect_forecast_is_what_then_happens_even_past_the_end(env_id, keywords, names):
    keywords |= {"forecast_error": 0, "prices": PRICES, "start_day": 1, "start_hour": 9}
    short, (envs, first) = batch(env_id, episode_hours=1, **keywords)[0], batch(env_id, episode_hours=60, **keywords)
    ahead, happened = short.forecast(60), idle(envs, first, envs.task.episode_steps)
    for name in ("price", "carbon", *names.split()):
        assert_allclose(ahead[name], happened[name], rtol=1e-5, atol=1e-3, err_msg=name)
    assert set(short.linearize().disturbances) <= set(ahead)
    assert {f"{role}_{end}" for role in envs.task.bands for end in ("low", "high")} <= set(ahead)


@pytest.mark.parametrize(
    ("env_id", "keywords", "names"),
    [(FRIDGE, BUSY, ["ambient_temp"]), (ROOM, {}, ["outdoor_temp", "solar"]), (DX, {}, ["outdoor_temp"])],
)
def test_the_observed_forecasts_are_the_same_ones_also_after_a_fork(env_id, keywords, names):
    envs, first = batch(env_id, forecast_hours=[1, 2, 12, 24], prices=PRICES, start_hour=9, **keywords)
    plain = batch(env_id, prices=PRICES, start_hour=9, **keywords)[0].forecast(25)
    assert all(np.array_equal(values, plain[name]) for name, values in envs.forecast(25).items())
    idle(envs, first, 5)
    state, found = envs.get_state(), []
    for seed in (None, 7):
        seen, ahead = envs.readings(envs.set_state(state, seed)), envs.forecast(25)
        for name in (*names, "price"):
            labels = [name, *(f"{name}_in_{hours}h" for hours in (1, 2, 12, 24))]
            leads = np.array([0, 1, 2, 12, 24]) * round(3600 / envs.task.step_s)
            assert_allclose(ahead[name][:, leads].T, [seen[label] for label in labels], rtol=1e-5, atol=1e-4)
        found.append(ahead[names[0]])
    assert_allclose(found[0][:, 0], found[1][:, 0])
    assert abs(found[0] - found[1]).max() > 0.1


@pytest.mark.parametrize(
    ("env_id", "keywords", "name", "error_k"),
    [(ROOM, {}, "outdoor_temp", 0.4), (FRIDGE, BUSY | {"step_s": 600}, "ambient_temp", 0.2)],
)
def test_each_future_is_forecast_with_the_stated_error_and_no_less(env_id, keywords, name, error_k):
    envs, _ = batch(env_id, 1000, **keywords)
    envs.reset(seed=[3] * 1000)
    first = envs.set_state(envs.get_state(), seed=0)
    ahead, happened = envs.forecast(24)[name], idle(envs, first, 144)[name]
    assert happened[:, -1].std() > 0.5
    stated_k = error_k * np.sqrt(np.arange(144) / 6)
    assert_allclose((ahead - happened).std(axis=0), stated_k, rtol=0.1, atol=1e-4)
    assert (abs((ahead - happened).mean(axis=0)) < 0.12 * stated_k + 1e-4).all()


@pytest.mark.parametrize("error", [0, 1])
def test_other_future_noise_changes_no_forecast_or_observation(error):
    """With steady air around it, all that is left to chance is what nobody can foresee."""
    envs, _ = batch(FRIDGE, 2000, scenario="heavy-use", ambient=22, forecast_hours=[1, 12], forecast_error=error)
    envs.reset(seed=[3] * 2000)
    before, first = envs.forecast(12), envs.set_state(envs.get_state(), seed=0)
    for name, values in envs.forecast(12).items():
        assert_array_equal(values, before[name], name)
    sensors = set(envs.task.bands)
    assert {name for name, values in envs.readings(first).items() if np.ptp(values)} == sensors
    doors = idle(envs, first, 241)["door"][:, 1:]
    assert doors.sum(axis=1).std() > 0.1
    assert doors.mean() == pytest.approx(before["door"].mean(), rel=0.03)


def test_a_process_is_forecast_without_its_flutter():
    envs, first = batch(DX, 200, forecast_error=0)
    ratios = idle(envs, first, 288)["process_w"]
    envs.reset(seed=0)
    ratios = (ratios / envs.forecast(24)["process_w"])[:, 1:]
    assert (ratios.mean(), ratios.std()) == pytest.approx((1, 0.06 / 3**0.5), abs=0.002)


def test_a_disturbance_that_states_no_error_gives_nothing_of_its_future_away(monkeypatch):
    declared = fridge.ambient_air
    monkeypatch.setattr(fridge, "ambient_air", lambda *given: replace(declared(*given), error=None))
    envs, _ = batch(FRIDGE, 200, forecast_error=0, forecast_hours=[12], **BUSY)
    envs.reset(seed=[3] * 200)
    first = envs.set_state(envs.get_state(), seed=0)
    ahead, happened = envs.forecast(24)["ambient_temp"], idle(envs, first, 480)
    assert np.ptp(ahead, axis=0).max() < 1e-9 and happened["ambient_temp"][:, -1].std() > 1
    assert_allclose(ahead[:, 240], happened["ambient_temp_in_12h"][:, 0], atol=1e-4)


@pytest.mark.parametrize(("start_hour", "known_days"), [(0, 1), (12, 1), (13, 2), (23, 2)])
def test_prices_that_hold_data_are_known_a_day_ahead(start_hour, known_days):
    env = gym.make(DX, prices=PRICES, step_s=3600, start_day=2, start_hour=start_hour).unwrapped
    env.reset(seed=0)
    days = PRICES.values.reshape(-1, 24)[np.minimum(np.arange(4), known_days - 1) + 2]
    assert_allclose(env.forecast(72)["price"], days.ravel()[start_hour : start_hour + 72], atol=1e-8)


def test_every_driver_gives_the_same_forecast_with_a_value_for_each_decision():
    keywords = {"prices": PRICES, "start_hour": "random", "decision_s": 1800, "actions": "setpoint"}
    env, fenv = gym.make(ROOM, **keywords).unwrapped, thermogym.make_jax(ROOM, **keywords)
    with pytest.raises(ResetNeeded):
        env.forecast(1)
    env.reset(seed=1)
    sb3, envs = thermogym.make_sb3(ROOM, 2, **keywords), batch(ROOM, **keywords)[0]
    sb3.seed(0)
    sb3.reset()
    first, fine = env.forecast(30), batch(ROOM, prices=PRICES, start_hour="random")[0].forecast(30)
    assert_allclose(first["solar"], fine["solar"][1].reshape(60, 3).mean(axis=1))
    assert_array_equal(first["indoor_temp_high"], fine["indoor_temp_high"][1, 2::3])
    assert all(np.array_equal(each.forecast(30)[name][1], first[name]) for each in (sb3, envs) for name in first)
    env.step(np.zeros(1))
    state = fenv.reset(1)[1]
    on_jax = jax.jit(lambda state: fenv.forecast(state, 30))(state._replace(step=state.step + 1))
    for name, values in env.forecast(30).items():
        assert_allclose(on_jax[name], values, rtol=1e-4, atol=1e-3, err_msg=name)


@pytest.mark.parametrize("hours", [3, "12", [0], [1, 1], [-1], [[1, 2]], [None]])
def test_bad_leads_are_refused(hours):
    with pytest.raises(InputError, match="forecast_hours"):
        gym.make(FRIDGE, forecast_hours=hours)


@pytest.mark.parametrize("hours", [0, -1, "24", np.nan, 1e6])
def test_a_bad_length_is_refused(hours):
    with pytest.raises(InputError, match="hours must be"):
        batch(DX)[0].forecast(hours)


def decisions(agent, envs, steps, options=None):
    observations, state, found = envs.reset(seed=0, options=options)[0], None, []
    for _ in range(steps):
        actions, state = agent.predict(observations, state)
        observations, found = envs.step(actions)[0], [*found, actions]
    return np.array(found), state


def test_mpc_plans_on_the_forecast_of_the_environment_that_it_plays():
    envs = gym.make_vec(ROOM, 4, model="office", episode_hours=12, start_hour=6, forecast_hours=[], forecast_error=0)
    agent, asked = agents.make("mpc", envs), []
    forecast = envs._batch.forecast
    envs._batch.forecast = lambda count: asked.append(count) or forecast(count)
    told, alone = (decisions(each, envs, 36)[0] for each in (agent, pickle.loads(pickle.dumps(agent))))
    assert len(asked) == 36 and asked[0] == 72
    assert not np.array_equal(told, alone)
    agent.predict(envs.reset(seed=0)[0] + np.float32(0.01))
    assert len(asked) == 36


def test_mpc_follows_resets_start_or_refuses():
    keywords = {"model": "office", "episode_hours": 6, "scenario": "time-of-use"}
    envs, later = gym.make_vec(ROOM, 4, **keywords), gym.make_vec(ROOM, 4, start_hour=13, **keywords)
    agent = agents.make("mpc", envs)
    right = decisions(agents.make("mpc", later), later, 24)[0]
    assert np.ptp(right) > 0.1
    assert_array_equal(decisions(agent, envs, 24, {"start_hour": 13})[0], right)
    with pytest.raises(InputError, match="from hour 0, but is first asked at hour 13"):
        decisions(agent, later, 1)


@pytest.mark.parametrize(("error", "alike"), [(1, True), (0, False)])
def test_mpc_cannot_see_prices_that_are_not_published(error, alike):
    """Tomorrow's prices are dearer in one, but no lower, since the lowest price settles stored heat."""
    plans = []
    for factor in (1, 3):
        prices = thermogym.Series.regular((PRICES.values + 0.3) * np.where(np.arange(192) < 24, 0.3, factor))
        keywords = {"prices": prices, "typical_price": 0.2, "start_day": 0, "start_hour": 8, "forecast_error": error}
        envs = gym.make_vec(ROOM, 2, model="office", episode_hours=24, **keywords)
        plans.append(np.concatenate([part.ravel() for part in decisions(agents.make("mpc", envs), envs, 1)[1]]))
    assert np.array_equal(*plans) == alike


def test_mpc_knows_the_keywords_but_not_an_episodes_own_fault():
    keywords = {"model": "office", "episode_hours": 6, "params": {"cooling_w": 4321.0}}
    envs = gym.make_vec(ROOM, 2, faults={"machines": {"capacity": {"uniform": [0.2, 0.8]}}}, **keywords)
    agent, first = agents.make("mpc", envs), envs.reset(seed=0)[0]
    assert EpisodeMemory.of(agent.predict(first)[1]).belief.mean[:, -1] == pytest.approx(-0.5)
    assert agent._estimator.values(agent._estimator.first(envs.readings(first)))["cooling_w"] == 4321.0
