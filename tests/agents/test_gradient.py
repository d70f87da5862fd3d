import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

import thermogym
from thermogym.agents import make, train
from thermogym.agents.learning import gradient
from thermogym.agents.learning.gradient_rollout import Rollouts, starts_saved
from thermogym.agents.learning.gradient_soap import scale_by_soap
from thermogym.agents.network import Network
from thermogym.agents.rollout import play
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError
from thermogym.seeds import VALIDATION
from thermogym.tasks import make_task

FRIDGE = "thermogym/Fridge-v0"
RECORD = {"algo": "gradient", "seed": 0, "steps": 0, "model": "", "scenarios": []}


@pytest.mark.filterwarnings("error:The agent")
def test_by_default_it_needs_no_torch_and_beats_the_thermostat_on_an_on_off_plant(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    keywords = {"model": "cold-room", "scenario": "time-of-use", "step_s": 300, "episode_hours": 24}
    assert train("fridge", tmp_path, steps=1_500_000, **keywords).training["algo"] == "gradient"
    envs = NativeVectorEnv(FRIDGE, 64, **keywords)
    ours, theirs = (play(envs, make(name, envs), VALIDATION[1000:1064]).scores for name in (tmp_path, "thermostat"))
    assert ours["return"].mean() > theirs["return"].mean()
    assert ours["violation_kh"].mean() <= theirs["violation_kh"].mean()


@pytest.fixture(scope="module")
def on_long_episodes():
    """Episodes of 40,320 steps, in 24 stretches."""
    return gradient.Learner([make_task(FRIDGE, model="cold-room")], 10**7, seed=1)


def test_long_episodes_are_played_through_in_stretches_at_several_ages(on_long_episodes):
    done = [on_long_episodes.update() for _ in range(6 * 24)]
    assert set(np.diff(done)) == {8 * 1680}
    states = [state for _, state in on_long_episodes._players[0].positions]
    assert [int(state.step) // 1680 for state in states] == [24, 4, 8, 12, 16, 20]
    assert len(np.unique([state.key for state in states])) == 6 * 8


def test_a_restored_learner_repeats_its_updates(on_long_episodes, tmp_path):
    learner = on_long_episodes

    def after_two_more():
        return [learner.update(), learner.update()], learner.policy()[0][0].tolist()

    before = after_two_more()
    np.savez(tmp_path / "state.npz", allow_pickle=False, **learner.state())
    expected = after_two_more()
    learner.restore(dict(np.load(tmp_path / "state.npz", allow_pickle=False)))
    assert after_two_more() == expected
    assert expected[1] != before[1]


@pytest.mark.parametrize("env_id", [each.env_id for each in thermogym.registered_plants().values()])
def test_a_discrete_agent_takes_the_level_that_training_rounded_to(env_id):
    task, rng = make_task(env_id, actions="discrete"), np.random.default_rng(0)
    matrix = rng.normal(0, 0.2, (len(task.observations) + 1, len(task.controls))).astype(np.float32)
    observations = rng.normal(size=(300, len(task.observations))).astype(np.float32)
    rounded = np.array(Rollouts(task, 1.0)._rounded(jnp.asarray(observations @ matrix[:-1] + matrix[-1])))
    scores = gradient.as_choices(task, matrix)
    chosen, _ = Network(task, [(scores[:-1], scores[-1])], "tanh", RECORD).predict(observations)
    choices = np.unravel_index(chosen, [len(control.levels) for control in task.controls])
    for control, choice, command in zip(task.controls, choices, rounded.T, strict=True):
        assert set(choice) == set(range(len(control.levels)))
        expected = control.command(control.levels[choice])
        assert np.where(command > control.threshold, command, -1) == pytest.approx(expected, abs=1e-6)


def test_longer_spells_save_what_the_count_of_cycles_says():
    """A sawtooth margin rises by 0.01 a step to its switch. Lowering it by d puts each start off by 100 d steps."""
    off_steps, on_steps, cycles = 300, 100, 20
    phase = np.arange(cycles * (off_steps + on_steps)) % (off_steps + on_steps)
    running, margin = phase >= off_steps, 0.01 * (phase - off_steps + 0.5)
    slopes = starts_saved(margin[:, None], running[:, None], ~running[:, None], width=0.2)
    # At the same duty, the starts go as 1 / off_steps. The switch cuts the logistic's slope off at its middle.
    assert float(slopes.sum()) == pytest.approx(-cycles * 100 / off_steps / 2, rel=0.01)


def test_starting_the_compressor_has_about_the_slope_of_its_real_cost():
    env = thermogym.make_jax(FRIDGE, switch_mode="straight-through", switch_width=0.2, defrost=None)

    def power_w(command):
        return env.step(env.reset(0)[1], jnp.array([command, -1.0, -1.0]))[5]["power_w"]

    with jax.disable_jit():
        off_w, slope = jax.jvp(power_w, (-0.501,), (1.0,))
        assert float(slope) * 4 * 0.2 == pytest.approx(float(power_w(-0.499) - off_w), rel=0.35)


def test_soap_solves_a_badly_scaled_problem_that_adam_does_not():
    rng = np.random.default_rng(0)
    inputs = np.logspace(0, -3, 6)[:, None] * np.linalg.qr(rng.normal(size=(6, 6)))[0]
    best = rng.normal(size=(6, 3))

    def distance_left(scaling):
        optimiser = optax.chain(scaling, optax.scale_by_learning_rate(optax.linear_schedule(0.1, 0, 300)))

        def update(carried, _):
            gradients = jax.grad(lambda matrices: ((inputs @ (matrices[0] - best)) ** 2).sum())(carried[0])
            moves, state = optimiser.update(gradients, carried[1])
            return (optax.apply_updates(carried[0], moves), state), None

        first = [jnp.zeros((6, 3))]
        return np.linalg.norm(jax.lax.scan(update, (first, optimiser.init(first)), length=300)[0][0][0] - best)

    assert distance_left(scale_by_soap()) < distance_left(optax.scale_by_adam(0.9, 0.95)) / 3


def test_a_reward_that_jax_cannot_trace_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"jax\.numpy"):
        train("fridge", tmp_path / "a", model="cold-room", reward_fn=lambda step: -np.maximum(step["cost"], 0))
    assert not list(tmp_path.iterdir())
