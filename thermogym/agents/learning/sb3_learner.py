"""What Stable-Baselines3's algorithms share as learners: repeatable updates, and a state of plain arrays."""

import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.logger import Logger

from thermogym.agents.learning.checkpoint import Arrays
from thermogym.agents.learning.sb3_envs import TrainingEnvs
from thermogym.agents.network import Average, Layers
from thermogym.tasks.task import Task


class SB3Learner(ABC):
    """SB3 saves by pickling, so this takes a model's tensors and counters out itself."""

    settings: dict[str, Any]

    def __init__(self, tasks: Sequence[Task], steps: int, seed: int) -> None:
        self.steps, self.seed = steps, seed
        self.envs = TrainingEnvs(tasks, self.settings, seed, self.averages(tasks[0]))
        with _repeatable(seed, 0):
            self.model = self.build()
        # The default logger leaves a folder in the temporary directory on each call of learn.
        self.model.set_logger(Logger(None, []))

    def averages(self, task: Task) -> Sequence[Average]:
        """The moving averages that its network reads."""
        return ()

    @abstractmethod
    def build(self) -> Any:
        """SB3's model, on `envs`."""

    @abstractmethod
    def actor(self) -> list[torch.nn.Module]:
        """The modules that give the deterministic action, in order."""

    @abstractmethod
    def anneal(self) -> None:
        """Set what depends on `share_done`, before an update."""

    def common(self, **policy: Any) -> dict[str, Any]:
        """The keywords that every algorithm takes. The learning rate falls to a hundredth."""
        settings = self.settings
        return {
            "policy": "MlpPolicy",
            "env": self.envs,
            "learning_rate": lambda _: settings["first_learning_rate"] * (1 - 0.99 * self.share_done),
            "gamma": self.envs.gamma,
            "batch_size": settings["batch_size"],
            "policy_kwargs": {"net_arch": settings["hidden_units"], "optimizer_kwargs": {"fused": True}, **policy},
            "seed": self.seed,
            "device": "cpu",
        }

    @property
    def share_done(self) -> float:
        return min(self.model.num_timesteps / self.steps, 1.0) if hasattr(self, "model") else 0.0

    def update(self) -> int:
        with _repeatable(self.seed, self.model.num_timesteps + 1) as word:
            self.model.action_space.seed(word)
            self.anneal()
            return self.model.learn(1, log_interval=None, reset_num_timesteps=False).num_timesteps

    def policy(self) -> Layers:
        linear = [module for module in self.actor() if isinstance(module, torch.nn.Linear)]
        layers = [(np.array(each.weight.numpy(force=True).T), np.array(each.bias.numpy(force=True))) for each in linear]
        return self.envs.features.folded_into(layers)

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [self.model.policy.optimizer]

    def state(self) -> Arrays:
        tensors = dict(self.model.policy.state_dict())
        for name, moments in self._moments():
            tensors |= {f"{name}/{moment}": value for moment, value in moments.items()}
        values = {name: tensor.numpy(force=True) for name, tensor in tensors.items()} | self.envs.state()
        return {name: np.array(value) for name, value in values.items()} | {"steps": np.array(self.model.num_timesteps)}

    def restore(self, state: Arrays) -> None:
        for name, tensor in self.model.policy.state_dict().items():
            tensor.copy_(torch.tensor(state[name]))
        for name, moments in self._moments():
            for key in (key for key in state if key.startswith(f"{name}/")):
                stored = torch.tensor(state[key])
                moments.setdefault(key.partition("/")[2], stored).copy_(stored)
        self.model.num_timesteps = int(state["steps"])
        self.envs.restore(state)

    def _moments(self) -> Iterator[tuple[str, dict[str, torch.Tensor]]]:
        """What its optimiser remembers of each parameter, by a name for the two."""
        for number, optimiser in enumerate(self.optimisers()):
            for index, parameter in enumerate(optimiser.param_groups[0]["params"]):
                yield f"optimiser_{number}.{index}", optimiser.state[parameter]


class ReplayLearner(SB3Learner):
    """An off-policy algorithm, whose state includes its replay buffer."""

    _KEYWORDS = ("train_freq", "gradient_steps", "buffer_size", "tau")
    _STORED = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts", "pos", "full")

    def common(self, **policy: Any) -> dict[str, Any]:
        own = {name: self.settings[name] for name in self._KEYWORDS}
        return super().common(**policy) | own | {"learning_starts": 0}

    def state(self) -> Arrays:
        buffer = self.model.replay_buffer
        return super().state() | {f"buffer.{n}": np.array(getattr(buffer, n)) for n in self._STORED}

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        for name in self._STORED:
            setattr(self.model.replay_buffer, name, state[f"buffer.{name}"][()])


@contextmanager
def _repeatable(seed: int, position: int) -> Iterator[int]:
    """SB3 draws from the global generators. Seed them by the run's position, and hand them back as they were."""
    threads, python_state, numpy_state = torch.get_num_threads(), random.getstate(), np.random.get_state()  # noqa: NPY002
    with torch.random.fork_rng(devices=[]):
        word = int(np.random.SeedSequence([seed, position]).generate_state(1)[0])
        torch.default_generator.manual_seed(word)
        np.random.seed(word)  # noqa: NPY002
        # A network this small gains nothing from more threads, and on a busy machine loses much.
        torch.set_num_threads(1)
        try:
            yield word
        finally:
            torch.set_num_threads(threads)
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
