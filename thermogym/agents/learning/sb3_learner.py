"""What Stable-Baselines3's algorithms share as learners: repeatable updates, and a state of plain arrays."""

import random
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from stable_baselines3.common.logger import Logger
from torch.distributions import Distribution

from thermogym.agents.learning.checkpoint import Arrays
from thermogym.agents.learning.sb3_envs import TrainingEnvs
from thermogym.agents.network import Layers
from thermogym.tasks.task import Task


class SB3Learner(ABC):
    """SB3 saves by pickling, so this takes a model's tensors and counters out itself."""

    counters: tuple[str, ...] = ("num_timesteps",)

    settings: dict[str, Any]

    def __init__(self, env_id: str, tasks: Sequence[Task], steps: int, seed: int) -> None:
        self.steps, self.seed = steps, seed
        self.envs = TrainingEnvs(env_id, tasks, self.settings)
        with _repeatable(seed, 0):
            self.model = self.build()
        # The default logger leaves a folder in the temporary directory on each call of learn.
        self.model.set_logger(Logger(None, []))
        # Nothing reads the statistics that this gathers from every environment at every step.
        self.model._update_info_buffer = lambda infos, dones=None: None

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
            "n_steps": settings["n_steps"],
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
        for number, optimiser in enumerate(self.optimisers()):
            for index, moments in optimiser.state_dict()["state"].items():
                tensors |= {f"optimiser_{number}.{index}.{name}": value for name, value in moments.items()}
        arrays = {name: np.array(tensor.numpy(force=True)) for name, tensor in tensors.items()}
        return arrays | {name: np.array(getattr(self.model, name)) for name in self.counters} | self.envs.state()

    def restore(self, state: Arrays) -> None:
        for name, tensor in self.model.policy.state_dict().items():
            tensor.copy_(torch.tensor(state[name]))
        for number, optimiser in enumerate(self.optimisers()):
            moments: dict[int, dict[str, torch.Tensor]] = {}
            for key in filter(lambda key: key.startswith(f"optimiser_{number}."), state):
                _, index, name = key.split(".")
                moments.setdefault(int(index), {})[name] = torch.tensor(state[key])
            optimiser.load_state_dict(optimiser.state_dict() | {"state": moments})
        for name in self.counters:
            setattr(self.model, name, state[name].item())
        self.model._last_obs, self.model._last_episode_starts = self.envs.restore(state)


class ReplayLearner(SB3Learner):
    """An off-policy algorithm, whose state includes its replay buffer."""

    _KEYWORDS = ("train_freq", "gradient_steps", "buffer_size", "tau", "target_update_interval")
    _STORED = ("observations", "next_observations", "actions", "rewards", "dones", "timeouts")

    def common(self, **policy: Any) -> dict[str, Any]:
        own = {name: self.settings[name] for name in self._KEYWORDS}
        return super().common(**policy) | own | {"learning_starts": 0}

    def state(self) -> Arrays:
        buffer = self.model.replay_buffer
        return super().state() | {f"buffer.{n}": np.array(getattr(buffer, n)) for n in (*self._STORED, "pos", "full")}

    def restore(self, state: Arrays) -> None:
        super().restore(state)
        buffer = self.model.replay_buffer
        buffer.pos, buffer.full = int(state["buffer.pos"]), bool(state["buffer.full"])
        for name in self._STORED:
            getattr(buffer, name)[:] = state[f"buffer.{name}"]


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
        checking = Distribution._validate_args
        Distribution.set_default_validate_args(False)
        try:
            yield word
        finally:
            Distribution.set_default_validate_args(checking)
            torch.set_num_threads(threads)
            random.setstate(python_state)
            np.random.set_state(numpy_state)  # noqa: NPY002
