"""What a plant's task must provide, and what the drivers get from it in return."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from thermogym.errors import InputError, unknown_name
from thermogym.model import Model
from thermogym.physics import noise
from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.clock import Clock, at
from thermogym.tasks.controls import Control, Reading
from thermogym.tasks.keywords import Settings

if TYPE_CHECKING:
    from thermogym.tasks.accounts import Accounts
    from thermogym.tasks.machines import MinimumTimes


class Episode(NamedTuple):
    """What stays fixed through an episode: a draw of the parameters, and the key to its noise."""

    xp: Namespace
    params: Values
    key: Value

    def uniform(self, stream: str, counter: Value = 0) -> Value:
        """A number in [0, 1). The counter, a step or a day, must not depend on actions."""
        return self.xp.uniform(self.key, noise.stream_number(stream), counter)

    def normal(self, stream: str, counter: Value = 0) -> Value:
        return self.xp.normal(self.key, noise.stream_number(stream), counter)

    def integer(self, stream: str, count: int) -> Value:
        """One of 0 … count − 1, once an episode."""
        return self.xp.integer(self.key, noise.stream_number(stream), count) if count > 1 else 0.0

    def one_of(self, stream: str, pools: Sequence[np.ndarray]) -> Value:
        """An entry of the pool for the seed's use: training, validation or test."""
        if all(pool is pools[0] for pool in pools):
            return at(self.xp, pools[0].astype(float), self.integer(stream, len(pools[0])))
        picks = [at(self.xp, pool.astype(float), self.integer(stream, len(pool))) for pool in pools]
        use = self.xp.seed_use(self.key)
        return self.xp.where(use < 0.5, picks[0], self.xp.where(use < 1.5, picks[1], picks[2]))


class Task(ABC):
    """A plant with its observations, controls and accounts.

    `start`, `step` and `observe` are pure, element-wise code on `xp` over flat dicts. They run on a tracer, on NumPy
    and on JAX, so they never branch on a value, and both sides of an `xp.where` must be valid numbers.
    """

    settings_type: ClassVar[type[Settings]]
    default_model: ClassVar[str]
    scenarios: ClassVar[dict[str, dict[str, Any]]]

    clock: Clock
    accounts: "Accounts"
    controls: tuple[Control, ...]
    machines: Sequence["MinimumTimes"] = ()
    observations: tuple[Reading, ...]
    bands: dict[str, tuple[float, float]]

    def __init__(self, model: Model, settings: Settings) -> None:
        if settings.actions not in ("continuous", "discrete"):
            raise unknown_name("kind of actions", settings.actions, ("continuous", "discrete"))
        if settings.reward_fn is not None and not callable(settings.reward_fn):
            raise InputError(f"reward_fn must be a function of a step's quantities, not {settings.reward_fn!r}.")
        self.model, self.settings, self.draws = model, settings, dict(model.draws)
        self.discrete = settings.actions == "discrete"

    @classmethod
    @abstractmethod
    def model_settings(cls, model: Model) -> dict[str, Any]:
        """The settings that come from the model unless the scenario or the user gives them."""

    @abstractmethod
    def start(self, xp: Namespace, episode: Episode) -> dict[str, Value]:
        """The first state."""

    @abstractmethod
    def step(
        self, xp: Namespace, episode: Episode, state: Values, step: Value, commands: Values
    ) -> tuple[dict[str, Value], Value, dict[str, Value]]:
        """The next state, the reward and the step's named quantities, given each control's continuous action."""

    @abstractmethod
    def observe(self, xp: Namespace, episode: Episode, state: Values, step: Value) -> dict[str, Value]:
        """Each of `observations` before this step, in physical units."""

    def kpis(self, state: Values) -> dict[str, Value]:
        return self.accounts.kpis(state)

    def own_reward(self, quantities: Values, reward: Value) -> Value:
        """What `reward_fn` pays for a step. Its energy, cost and CO₂ are settled, or ending warm would pay."""
        settled = {
            "energy_kwh": quantities["energy_kwh"] + quantities["settlement_kwh"],
            "cost": quantities["settled_cost"],
            "emissions_kg": quantities["settled_emissions_kg"],
        }
        reward_fn: Any = self.settings.reward_fn
        return reward_fn({**quantities, **settled, "reward": reward})

    def chart_panels(self) -> dict[str, tuple[str, ...]]:
        """The label of each panel that `render` draws, and the step's quantities in it."""
        zones = {f"{role.removesuffix('_temp')} °C": (role,) for role in self.bands}
        controls = {f"{name}\nlevel": (name,) for name in self.action_names}
        return {**zones, **controls, "W": ("power_w",), "per kWh": ("price",)}

    def band_in_words(self, role: str) -> str:
        """Where a band's top moves, `bands` has its lowest, and each step's quantities have `ROLE_high`."""
        return "{:g} to {:g} °C".format(*self.bands[role])

    @property
    def step_s(self) -> float:
        return self.clock.step_s

    @property
    def episode_steps(self) -> int:
        return self.clock.episode_steps

    @cached_property
    def observation_names(self) -> tuple[str, ...]:
        return tuple(reading.name for reading in self.observations)

    @cached_property
    def action_names(self) -> tuple[str, ...]:
        return tuple(control.name for control in self.controls)

    @cached_property
    def action_count(self) -> int:
        """The number of discrete actions: every combination of the controls' levels."""
        return math.prod(len(control.levels) for control in self.controls)

    def readings(self, observation: Any) -> dict[str, Value]:
        """An observation, or a batch of them, in physical units."""
        if np.shape(observation)[-1:] != (len(self.observations),):
            raise InputError(f"An observation has {len(self.observations)} entries, not shape {np.shape(observation)}.")
        if isinstance(observation, np.ndarray | list | tuple):
            array = np.asarray(observation, dtype=float)
            columns = array.tolist() if array.ndim == 1 else np.moveaxis(array, -1, 0)
        else:
            columns = [observation[..., index] for index in range(len(self.observations))]
        return {r.name: column * r.scale + r.centre for r, column in zip(self.observations, columns, strict=True)}

    def action(self, levels: Mapping[str, ArrayLike]) -> np.ndarray:
        """The action, or batch of them, that runs each control at its level. 0, or leaving it out, means off."""
        for name in levels:
            if name not in self.action_names:
                raise unknown_name("control", name, self.action_names)
        wanted = np.broadcast_arrays(*(levels.get(name, 0.0) for name in self.action_names))
        if not np.isfinite(wanted).all():
            raise InputError(f"Levels must be finite numbers, not {levels!r:.200}.")
        pairs = list(zip(self.controls, wanted, strict=True))
        if self.discrete:
            sizes = [len(control.levels) for control in self.controls]
            return np.asarray(np.ravel_multi_index([control.choice(level) for control, level in pairs], sizes))
        return np.stack([control.command(level) for control, level in pairs], axis=-1).astype(np.float32)

    def pick_draw(self, xp: Namespace, key: Value) -> Value:
        return xp.integer(key, noise.stream_number("draw"), self.model.draw_count).astype(int)

    def checked_draw(self, draw: Any) -> np.ndarray:
        draws, count = np.asarray(draw), self.model.draw_count
        if draws.dtype.kind not in "iu" or (draws < 0).any() or (draws >= count).any():
            raise InputError(f"draw must be a whole number from 0 to {count - 1}, not {draw!r:.60}.")
        return draws

    def observation(self, xp: Namespace, episode: Episode, state: Values, step: Value) -> list[Value]:
        seen = self.observe(xp, episode, state, step)
        return [(seen[reading.name] - reading.centre) / reading.scale for reading in self.observations]

    def transition(
        self, xp: Namespace, episode: Episode, state: Values, step: Value, action: Sequence[Value]
    ) -> tuple[dict[str, Value], list[Value], Value, dict[str, Value]]:
        """One whole step, as every driver runs it. A discrete action is a sequence of one index."""
        commands = self._decoded(xp, action[0]) if self.discrete else dict(zip(self.action_names, action, strict=True))
        after, reward, quantities = self.step(xp, episode, state, step, commands)
        return after, self.observation(xp, episode, after, step + 1), reward, quantities

    def _decoded(self, xp: Namespace, index: Value) -> dict[str, Value]:
        commands = {}
        for control in reversed(self.controls):
            size = len(control.levels)
            rest = xp.floor((index + 0.5) / size)
            commands[control.name] = xp.lookup(control.command(control.levels), index - rest * size)
            index = rest
        return commands
