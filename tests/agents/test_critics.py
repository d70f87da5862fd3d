import numpy as np
import pytest
import torch
from gymnasium import spaces

from thermogym.agents.learning import ppo, sac
from thermogym.agents.learning.sb3_critics import TwinReplay, TwinRollouts, compare_twins
from thermogym.agents.learning.sb3_soap import TorchSoap
from thermogym.agents.network import Network
from thermogym.tasks import make_task

BOX = spaces.Box(-np.inf, np.inf, (2,), np.float32)


def test_comparing_twins_gives_the_slopes_of_the_weighted_error():
    values, targets = torch.tensor(np.random.default_rng(0).normal(size=(2, 12, 1)))
    hooked, plain = (values.clone().requires_grad_() for _ in range(2))
    compare_twins(hooked, 4, 0.1)
    ((hooked - targets) ** 2).mean().backward()
    errors = (plain - targets).reshape(3, 4)
    (errors.var(dim=1, correction=0) + 0.1 * errors.mean(dim=1) ** 2).mean().backward()
    np.testing.assert_allclose(hooked.grad, plain.grad)


def test_rollout_batches_hold_each_step_once_beside_its_twins():
    buffer = TwinRollouts(3, BOX, BOX, "cpu", n_envs=4, twins=2, scenarios=1, most_spread_ratio=3.0)
    for step in range(3):
        seen, label = np.array([[step, env] for env in range(4)]), 10.0 * step + torch.arange(4)
        buffer.add(seen, -seen, np.zeros(4), np.zeros(4), label, -label)
    seen, actions, values, log_probs, *_ = map(np.concatenate, zip(*buffer.get(4), strict=True))
    assert sorted(values) == [10 * step + env for step in range(3) for env in range(4)]
    assert (values == seen @ [10, 1]).all() and (actions == -seen).all() and (log_probs == -values).all()
    assert (values[::2] % 2 == 0).all() and (values[1::2] == values[::2] + 1).all()


def test_replayed_returns_stop_at_an_episodes_end_and_never_pass_the_newest_step():
    buffer = TwinReplay(32, BOX, BOX, "cpu", n_envs=4, twins=2, n_steps=3, gamma=0.5)
    for step in range(11):
        seen = np.array([[step, env] for env in range(4)])
        buffer.add(seen, seen + np.array([1, 0]), -seen, seen @ [10, 1], np.full(4, step == 5), [])
    batch = buffer.sample(400)
    steps, envs = batch.observations.numpy().T
    assert set(steps) == set(range(3, 9)) and set(envs[::2]) == {0, 2}
    assert (steps[::2] == steps[1::2]).all() and (envs[1::2] == envs[::2] + 1).all()
    for step, env, action, after, done, reward, discount in zip(steps, envs, *batch[1:], strict=True):
        length = {4: 2, 5: 1}.get(step, 3)
        assert (action.tolist(), after.tolist()) == ([-step, -env], [step + length, env])
        assert (done, discount) == (0, 0.5**length)
        assert reward == sum(0.5**later * (10 * (step + later) + env) for later in range(length))


def test_soap_solves_a_badly_conditioned_regression():
    rng = np.random.default_rng(0)
    inputs = torch.tensor(rng.normal(size=(256, 1)) + 0.03 * rng.normal(size=(256, 3)), dtype=torch.float32)
    targets, layer = inputs @ torch.tensor([[2.0], [-3.0], [1.0]]) + 0.5, torch.nn.Linear(3, 1)
    for parameter in layer.parameters():
        parameter.data.zero_()
    optimiser = TorchSoap([layer])
    for left in np.linspace(1, 0, 400):
        optimiser.param_groups[0]["lr"] = 0.1 * float(left)
        optimiser.zero_grad()
        ((layer(inputs) - targets) ** 2).mean().backward()
        optimiser.step()
    assert [*layer.weight[0].tolist(), layer.bias.item()] == pytest.approx([2, -3, 1, 0.5], abs=0.05)


@pytest.mark.parametrize("algorithm", [ppo, sac])
def test_the_saved_policy_acts_as_in_training_without_the_true_state(algorithm, monkeypatch):
    monkeypatch.setitem(algorithm.SETTINGS, "envs", 64)
    task = make_task("fridge", episode_hours=0.5)
    learner = algorithm.Learner([task], 1, 0)
    learner.actor()[-1].weight.data *= 50 if algorithm is ppo else 2
    envs, record = learner.envs, {"algo": "any", "steps": 0, "seed": 0, "model": "any", "scenarios": []}
    output = getattr(algorithm, "OUTPUT", "clip")
    agent = Network(task, learner.policy(), algorithm.ACTIVATION, record, output, (), algorithm.averages(task))
    shown, memory = envs.reset(), None
    for step in range(2 * task.episode_steps):
        memory = memory if step % task.episode_steps else None
        ours, memory = agent.predict(shown[:, : len(task.observations)], memory)
        np.testing.assert_allclose(ours, learner.model.predict(shown, deterministic=True)[0], atol=1e-4)
        shown = envs.step(ours)[0]
    contents = envs.parts[0].state["fresh_contents_temp"]
    assert (
        max(np.corrcoef(contents, each)[0, 1] for each in shown[:, envs.features.count : -1].T if np.ptp(each)) > 0.9999
    )
