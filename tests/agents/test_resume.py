import numpy as np
import pytest

from thermogym.agents import train
from thermogym.agents.learning import dqn, gradient, ppo, sac, training
from thermogym.errors import InputError

REPLAY = {"envs": 8, "gradient_steps": 4, "batch_size": 32, "buffer_size": 96, "first_learning_rate": 0.02}
SMALL = {
    "ppo": (ppo, {"envs": 4, "n_steps": 16, "batch_size": 32, "first_learning_rate": 0.02}),
    "sac": (sac, REPLAY),
    "dqn": (dqn, REPLAY),
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Trains briefly, and is interrupted on reaching the checkpoint `stop_at`. `run.written` counts checkpoints."""
    write = training.save_record
    for module, settings in SMALL.values():
        for name, value in settings.items():
            monkeypatch.setitem(module.SETTINGS, name, value)
    monkeypatch.setattr("thermogym.agents.learning.training.CHECKPOINTS", 4)

    def run(out="agent", stop_at=None, **keywords):
        def interrupted(checkpoint, path):
            if len(checkpoint.returns) == stop_at:
                raise KeyboardInterrupt
            run.written += 1
            write(checkpoint, path)

        run.written = 0
        monkeypatch.setattr(training, "save_record", interrupted)
        return train("fridge", tmp_path / out, **{"algo": "ppo", "steps": 256, "episode_hours": 0.5} | keywords)

    return run


@pytest.mark.parametrize("algo", SMALL)
def test_an_interrupted_run_goes_on_to_the_same_agent(run, tmp_path, algo):
    whole = run("whole", algo=algo)
    with pytest.raises(KeyboardInterrupt):
        run(stop_at=3, algo=algo)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["agent.checkpoint.npz", "whole"]
    resumed = run(algo=algo)
    assert run.written == 2
    assert resumed.training == whole.training
    assert len(set(whole.training["validation_returns"].values())) > 2
    np.testing.assert_array_equal(resumed.layers[-1][0], whole.layers[-1][0])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["agent", "whole"]


def test_gradient_goes_on_from_its_second_stage(run, monkeypatch):
    monkeypatch.setitem(gradient.SETTINGS, "least_descent_steps", 3_000)
    keywords = {"algo": "gradient", "steps": 400_000, "model": "kegerator", "episode_hours": 1}
    whole = run("whole", **keywords)
    with pytest.raises(KeyboardInterrupt):
        run(stop_at=3, **keywords)
    assert run(**keywords).training == whole.training
    assert whole.training["kept"]["steps"] == whole.training["steps"]
    assert run.written == 2


def test_other_arguments_never_resume(run, tmp_path):
    scenario = tmp_path / "mine.toml"
    scenario.write_text("prices = 0.2")
    first = {"scenario": scenario, "reward_fn": lambda step: step["reward"]}
    with pytest.raises(KeyboardInterrupt):
        run(stop_at=2, **first)
    for change, cause in [
        ({"seed": 1}, "it has seed 0, not 1"),
        ({"steps": 512}, "it has steps 256, not 512"),
        ({"reward_fn": lambda step: 2 * step["reward"]}, "the reward or the environment has changed"),
    ]:
        with pytest.raises(InputError, match=cause):
            run(**first | change)
    scenario.write_text("prices = 0.2\ncarbon = 0.1")
    with pytest.raises(InputError, match="model and scenario contents"):
        run(**first)
    run(force=True, **first)
    assert run.written == 4


def test_a_damaged_checkpoint_is_refused(run, tmp_path):
    (tmp_path / "agent.checkpoint.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(InputError, match=r"damaged.*--force"):
        run()
