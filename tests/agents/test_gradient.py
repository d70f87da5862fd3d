import sys
from itertools import pairwise

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import thermogym
from thermogym.agents import make, train
from thermogym.agents.learning import gradient
from thermogym.agents.learning.gradient import imitation
from thermogym.agents.learning.gradient.descent import Descent
from thermogym.agents.learning.gradient.rollout import Rollouts, TrainingStep, layer_values, rounded
from thermogym.agents.learning.gradient.slopes import EPISODES, Slopes, starts_saved
from thermogym.agents.learning.gradient.soap import Soap
from thermogym.agents.network import Network
from thermogym.agents.rollout import play
from thermogym.compiler.dense import LANES, dense_network
from thermogym.envs.vector import NativeVectorEnv
from thermogym.errors import InputError
from thermogym.seeds import TRAINING, VALIDATION, training_block
from thermogym.tasks import make_task

FRIDGE = "thermogym/Fridge-v0"
RECORD = {"algo": "gradient", "seed": 0, "steps": 0, "model": "", "scenarios": []}


@pytest.mark.filterwarnings("error:The agent")
def test_by_default_it_needs_no_torch_or_jax_and_beats_the_thermostat_on_an_on_off_plant(tmp_path, monkeypatch):
    for library in ("torch", "jax"):
        monkeypatch.setitem(sys.modules, library, None)
    keywords = {"model": "cold-room", "scenario": "time-of-use", "step_s": 300, "episode_hours": 24}
    assert train("fridge", tmp_path, steps=1_500_000, **keywords).training["algo"] == "gradient"
    envs = NativeVectorEnv(FRIDGE, 64, **keywords)
    ours, theirs = (play(envs, make(name, envs), VALIDATION[1000:1064]).scores for name in (tmp_path, "thermostat"))
    assert ours["return"].mean() > theirs["return"].mean()
    assert ours["violation_kh"].mean() <= theirs["violation_kh"].mean()


@pytest.mark.filterwarnings("error:The agent")
def test_it_beats_the_thermostat_where_a_lag_misleads_the_slopes(tmp_path, monkeypatch):
    monkeypatch.setitem(gradient.SETTINGS, "least_descent_steps", 300_000)
    keywords = {"model": "kegerator", "scenario": "time-of-use", "episode_hours": 24}
    train("fridge", tmp_path, steps=40_000_000, **keywords)
    envs = NativeVectorEnv(FRIDGE, 256, **keywords)
    ours, theirs = (play(envs, make(name, envs), VALIDATION[1000:1256]).scores for name in (tmp_path, "thermostat"))
    assert ours["return"].mean() > theirs["return"].mean()


@pytest.mark.parametrize("actions", ["continuous", "discrete"])
def test_the_copy_of_the_thermostat_learns_what_that_does_in_the_environment(actions):
    envs = NativeVectorEnv(FRIDGE, imitation.EPISODES, model="kegerator", episode_hours=8, actions=actions)
    task, thermostat = envs.task, make("thermostat", envs)
    step = TrainingStep(task, task, gradient.averages(task))
    widths = [len(step.inputs), 16, 16, 1]
    _, commands = shown = imitation.lessons(step, thermostat, task, widths, np.random.default_rng(0))
    seeds = training_block(np.random.default_rng(0), imitation.EPISODES)
    taken = play(envs, thermostat, seeds, transitions=True).transitions["actions"]
    assert 0.1 < (taken > 0).mean() < 0.9
    assert ((commands > 0) == (taken > 0).swapaxes(0, 1).ravel()).mean() > 0.99

    pupil = Descent(np.eye(widths[0] + 1), widths, gradient.SETTINGS, seed=0)
    copy = imitation.imitate(pupil, [shown], np.random.default_rng(0))
    inputs, commands = imitation.lessons(step, thermostat, task, widths, np.random.default_rng(1))
    assert ((layer_values(copy, inputs)[-1] > 0) == (commands > 0)).mean() > 0.97


def random_network(step, hidden=(8, 8)):
    rng, widths = np.random.default_rng(0), [len(step.inputs), *hidden, len(step.task.controls)]
    return widths, [rng.normal(0, 0.3, (outputs, inputs + 1)) for inputs, outputs in pairwise(widths)]


def test_the_compiled_network_adds_each_elements_own_outer_products():
    rng, widths, count = np.random.default_rng(0), (5, 7, 1, 2), 2 * LANES
    matrices = [rng.normal(size=(outputs, inputs + 1)) for inputs, outputs in pairwise(widths)]
    vectors = [[rng.normal(size=(size, count)) for size in each.shape[::-1]] for each in matrices]
    variations = np.vstack([each for pair in vectors for each in pair]).reshape(-1, 2, LANES).swapaxes(0, 1)
    inputs, outputs = rng.normal(size=(5, count)), np.empty((2, count), np.float32)
    given = np.concatenate([each.ravel() for each in matrices]), variations, inputs
    dense_network(widths, count)(*(np.ascontiguousarray(each, np.float32) for each in given), outputs)
    for element, values in enumerate(inputs.T):
        for matrix, (row, column) in zip(matrices, vectors, strict=True):
            values = np.tanh(sums := (matrix + np.outer(column[:, element], row[:, element])) @ np.append(values, 1))
        assert outputs[:, element] == pytest.approx(sums, abs=2e-3)


@pytest.mark.parametrize(
    ("plant", "keywords"),
    [
        ("fridge", {"scenario": "faulty", "demand_charge": 20, "actions": "discrete"}),
        ("room", {"actions": "setpoint", "decision_s": 1800}),
        # With AVX-512, this step's stack frame is large enough to be probed in a loop.
        ("dx", {"scenario": "humid", "episode_hours": 24}),
        ("fridge", {"model": "kegerator", "reward_fn": lambda step: -np.sqrt(step["violation_kh"]) - step["starts"]}),
    ],
)
def test_training_plays_the_episodes_that_the_saved_agent_does(plant, keywords):
    envs = NativeVectorEnv(plant, LANES, **{"episode_hours": 8} | keywords)
    task, averages = envs.task, gradient.averages(envs.task)
    widths, matrices = random_network(step := TrainingStep(task, task, averages))
    rollouts = Rollouts(step, widths, LANES)
    rollouts.start(TRAINING[:LANES])
    rollouts.use(matrices)
    rollouts.play(range(task.episode_steps))
    matrices[-1] = gradient.as_choices(task, matrices[-1].T).T if task.discrete else matrices[-1]
    agent = Network(task, [(each[:, :-1].T, each[:, -1]) for each in matrices], "tanh", RECORD, averages=averages)
    scores = play(envs, agent, TRAINING[:LANES]).scores
    expected = [scores["return"], *(scores[name] * step.violation_unit for name in task.violations)]
    assert len(totals := rollouts.totals()) == (1 if "reward_fn" in keywords else len(expected))
    # Rounding can move a switch by a step.
    assert np.isclose(totals, expected[: len(totals)], rtol=1e-3).mean() > 0.9


@pytest.mark.parametrize("decision_s", [None, 1200])
def test_away_from_switches_the_slopes_are_those_of_the_exact_closed_loop(decision_s):
    task = make_task("room", episode_hours=12, decision_s=decision_s, start_charge_s=0)
    widths, matrices = random_network(step := TrainingStep(task, task, gradient.averages(task)))
    matrices[-1] *= 0.3
    matrices[0][:, [at for at, name in enumerate(step.input_names) if name == "cooling"]] = 0
    player = Slopes(step, widths, {"switch_width": 0.01, "largest_fed_back_slope": 1e9, "first_caution": 1})
    nudges = np.random.default_rng(1).normal(size=(task.episode_steps, 1, EPISODES))

    def played(size):
        player.rollouts.start(TRAINING[:EPISODES])
        return player.play(matrices, range(task.episode_steps), size * nudges).slopes, player.rollouts.totals()[0]

    secants = (played(1e-3)[1] - played(-1e-3)[1]) / 2e-3
    errors = abs((played(0)[0] * nudges).sum(axis=(0, 1)) - secants)
    # In a few episodes, a secant spans the corner at the band's edge.
    assert np.quantile(errors, 0.8) < 0.01 * abs(secants).mean()


def test_a_restored_learner_repeats_its_updates_in_every_stage(tmp_path, monkeypatch):
    for name, value in {"least_descent_steps": 60_000, "episodes": 64, "trial_share": 0.4}.items():
        monkeypatch.setitem(gradient.SETTINGS, name, value)
    # Episodes of two stretches.
    tasks = [make_task(FRIDGE, model="kegerator", episode_hours=60, scenario=s) for s in ("default", "time-of-use")]
    learner, stages = gradient.Learner(tasks, 400_000, seed=1), set()
    for _ in range(4):
        for _ in range(2 if stages else 1):
            learner.update()
        np.savez(tmp_path / "state.npz", allow_pickle=False, **learner.state())
        restored = gradient.Learner(tasks, 400_000, seed=1)
        restored.restore(state := dict(np.load(tmp_path / "state.npz", allow_pickle=False)))
        stages.add(str(state["stage"]))
        assert restored.update() == learner.update()
        np.testing.assert_equal(restored.state(), learner.state())
    assert len(stages) == 3


@pytest.mark.parametrize("env_id", [each.env_id for each in thermogym.registered_plants().values()])
def test_a_discrete_agent_takes_the_level_that_training_rounded_to(env_id):
    task, rng = make_task(env_id, actions="discrete"), np.random.default_rng(0)
    matrix = rng.normal(0, 0.2, (len(task.observations) + 1, len(task.controls))).astype(np.float32)
    observations = rng.normal(size=(300, len(task.observations))).astype(np.float32)
    commands = observations @ matrix[:-1] + matrix[-1]
    scores = gradient.as_choices(task, matrix)
    chosen, _ = Network(task, [(scores[:-1], scores[-1])], "tanh", RECORD).predict(observations)
    choices = np.unravel_index(chosen, [len(control.levels) for control in task.controls])
    for control, choice, command in zip(task.controls, choices, commands.T, strict=True):
        assert set(choice) == set(range(len(control.levels)))
        expected = control.command(control.levels[choice])
        assert rounded(control, command) == pytest.approx(expected, abs=1e-6)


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

    soap, adam, mean, square = Soap(np.zeros((6, 3))), np.zeros((6, 3)), 0.0, 0.0
    for count, rate in enumerate(np.linspace(0.1, 0, 300), 1):
        soap.ascend(inputs.T @ inputs @ (best - soap.matrix), rate)
        slope = inputs.T @ inputs @ (best - adam)
        mean, square = 0.9 * mean + 0.1 * slope, 0.95 * square + 0.05 * slope**2
        adam += rate * mean / (1 - 0.9**count) / np.sqrt(square / (1 - 0.95**count))
    assert np.linalg.norm(soap.matrix - best) < np.linalg.norm(adam - best) / 3


@pytest.mark.parametrize(
    ("reward_fn", "message"),
    [(lambda step: -1.0 if step["cost"] > 0 else 0.0, r"np\.where"), (lambda step: np.log(-1 - step["cost"]), "NaN")],
)
def test_a_reward_that_cannot_be_compiled_or_is_not_finite_is_refused(tmp_path, reward_fn, message):
    with pytest.raises(InputError, match=message):
        train("fridge", tmp_path / "a", model="kegerator", reward_fn=reward_fn)
    assert not list(tmp_path.iterdir())


def test_where_the_reward_would_trade_comfort_for_cost_it_holds_the_band_better(monkeypatch):
    keywords = {"scenario": "time-of-use", "episode_hours": 24, "violation_weight": 0.5}
    envs = NativeVectorEnv("room", 256, **keywords)
    for name, value in {"least_descent_steps": 500_000, "episodes": 128, "first_caution": 1.0}.items():
        monkeypatch.setitem(gradient.SETTINGS, name, value)

    def violation_kh(most_caution):
        monkeypatch.setitem(gradient.SETTINGS, "most_caution", most_caution)
        learner = gradient.Learner([envs.task], 8_000_000, 0)
        while learner.update() < 8_000_000:
            pass
        agent = Network(envs.task, learner.policy(), "tanh", RECORD, averages=gradient.averages(envs.task))
        return play(envs, agent, VALIDATION[:256]).scores["violation_kh"].mean()

    theirs = play(envs, make("thermostat", envs), VALIDATION[:256]).scores["violation_kh"].mean()
    assert violation_kh(4.0) < theirs < violation_kh(1.0)


@pytest.mark.filterwarnings("ignore:The agent")
def test_it_learns_a_reward_that_has_no_useful_slope(tmp_path, monkeypatch):
    monkeypatch.setitem(gradient.SETTINGS, "least_descent_steps", 20_000)

    def reward_fn(step):
        return np.where(step["starts"] > 0, -1.0, 0.0) - np.sqrt(step["violation_kh"])

    record = train(
        "fridge", tmp_path, model="kegerator", episode_hours=3, steps=4_000_000, reward_fn=reward_fn
    ).training
    assert record["kept"]["validation_return"] > record["thermostat_validation_return"]


@pytest.mark.filterwarnings("ignore:The agent")
def test_the_learning_curve_is_in_the_agents_folder_and_on_request_in_tensorboards(tmp_path):
    events = pytest.importorskip("tensorboardX.proto.event_pb2")
    keywords = {"model": "kegerator", "episode_hours": 2, "steps": 20_000}
    with pytest.raises(InputError, match="another folder"):
        train("fridge", tmp_path / "agent", tensorboard=tmp_path / "agent" / "logs", **keywords)
    train("fridge", tmp_path / "agent", tensorboard=tmp_path / "logs", **keywords)
    curve = np.genfromtxt(tmp_path / "agent" / "curve.csv", delimiter=",", names=True)
    (file,), logged = (tmp_path / "logs").iterdir(), []
    rest = file.read_bytes()
    while rest:
        # A record is its length, a checksum, the event and another checksum.
        end = 12 + int.from_bytes(rest[:8], "little")
        event, rest = events.Event.FromString(rest[12:end]), rest[end + 4 :]
        logged += [(event.step, each.simple_value) for each in event.summary.value]
    assert len(logged) == 10
    np.testing.assert_allclose(logged, curve[["steps", "validation_return"]].tolist(), rtol=1e-5)
