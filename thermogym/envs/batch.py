"""Episodes in lockstep: the engine of every driver but JAX's."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from gymnasium.error import ResetNeeded

from thermogym.envs import driver
from thermogym.envs.compile.forecast import outlook
from thermogym.envs.compile.program import Program
from thermogym.envs.compile.trace import episode_of, lasting
from thermogym.envs.linear import LinearModel, linearized
from thermogym.envs.options import read_options
from thermogym.envs.rendering import Chart
from thermogym.errors import InputError
from thermogym.physics import noise
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Values
from thermogym.tasks import make_task
from thermogym.tasks.task import Task

Seeds = int | Sequence[int | None] | np.ndarray | None
# Each start_day and start_hour among `reset`'s options has a program of its own.
KEPT_PROGRAMS = 8


class Episodes(NamedTuple):
    """What holds through the episodes under way. `start` has the keywords that `reset`'s options changed.

    `first` is the state that they began in. The next episodes' seeds follow from `lineage`.
    """

    seeds: np.ndarray
    draws: np.ndarray
    given: np.ndarray
    first: np.ndarray
    lineage: np.ndarray
    start: tuple[tuple[str, Any], ...]
    forked: bool


class Snapshot(NamedTuple):
    """What `get_state` returns. It never changes, and can be pickled."""

    episodes: Episodes
    step: int
    state: np.ndarray
    form: tuple[Any, ...]
    returns: np.ndarray | float = 0.0


class Batch:
    """Episodes never end early, so all share one step count and restart together."""

    program: Program

    def __init__(self, task: Task, count: int, render_mode: str | None) -> None:
        if not isinstance(count, int | np.integer) or count < 1:
            raise InputError(f"num_envs must be a whole number, 1 or more, not {count!r}.")
        self.task, self.count, self.reward_fn = task, int(count), task.settings.reward_fn
        self._action_shape = (self.count,) if task.discrete else (self.count, len(task.controls))
        self.chart = Chart(task, self.count) if driver.checked_render_mode(render_mode) else None
        self._programs: dict[Any, tuple[Task, Program]] = {}
        self._episodes: Episodes | None = None
        self.steps_taken = 0
        # Steps may be taken up to this one. The state changes in place, so Ctrl-C can leave it half changed.
        self.last_step = 0

    @property
    def finished(self) -> bool:
        return self.steps_taken == self.task.episode_steps

    @property
    def progress(self) -> driver.Progress | None:
        if (episodes := self._episodes) is None:
            return None
        task, program = self._prepared(episodes.start, episodes.forked)
        episode = episode_of(NUMPY, task, episodes.given)
        beginning = None if episodes.forked else Snapshot(episodes, 0, episodes.first, self._form(program))
        return driver.Progress(episodes.seeds, episodes.draws, self.steps_taken, task, episode, beginning)

    @property
    def state(self) -> dict[str, np.ndarray]:
        self._started()
        rows = self.program.state
        rows.flags.writeable = False
        return dict(zip(self.program.state_names, rows, strict=True))

    def reset(
        self, seed: Seeds = None, options: Any = None, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        asked = read_options(self.task, options, self.count)
        task, program = self._prepared(asked.start, False)
        # A start_day holds no days out, but later episodes follow from these seeds.
        seeds = self._seeds_from(seed, task if task.clock.days.held_out else self.task, rng)
        keys, draws = driver.keys_and_draws(task, seeds, asked.draws)
        given = np.vstack([task.parameters.rows(keys, draws, asked.changes), keys])
        state = None
        if asked.temps:
            first = task.start(NUMPY, episode_of(NUMPY, task, given), asked.temps)
            state = np.array(np.broadcast_arrays(*first.values(), keys)[:-1], float)
        observations = self.begin(seeds, draws, given, state, asked.start)
        params = dict(zip(task.draws, given.copy(), strict=False))
        info = {"draw": draws.copy(), "seed": seeds.astype(np.int64)}
        return observations, info | {"params": {name: params[name] for name in program.parameter_names}}

    def begin(
        self,
        seeds: np.ndarray,
        draws: np.ndarray,
        given: np.ndarray,
        state: np.ndarray | None = None,
        start: tuple[tuple[str, Any], ...] = (),
    ) -> np.ndarray:
        """Start episodes with these rows of parameters and keys, and return their observations."""
        program = self._prepared(start, False)[1]
        state = program.first_state(given) if state is None else state
        episodes = Episodes(seeds, draws, given, state[:, : self.count], seeds, start, False)
        return self._resume(program, episodes, state, 0)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The observations, the rewards, and a row for each of the program's `quantity_names`."""
        if (step := self.steps_taken) >= (last_step := self.last_step):
            raise self.stopped()
        program, count = self.program, self.count
        if type(actions) is not np.ndarray or actions.shape != self._action_shape or actions.dtype.kind not in "fi":
            program.commands[...] = driver.checked_actions(self.task, actions, (count,))
        else:
            program.commands[...] = actions[:, None] if self.task.discrete else actions
        observations, rewards, quantities = program.new_results()
        self.last_step = 0
        if not program.step(step, program.memory, program.actions, observations, rewards, quantities):
            self.last_step = last_step
            driver.checked_actions(self.task, np.asarray(actions, float), (count,))
        self.steps_taken, self.last_step = step + 1, last_step
        if program.padded != count:
            observations, rewards, quantities = observations[:, :count], rewards[:, :count], quantities[:, :count]
        if self.chart:
            self.chart.record(self.named(quantities))
        reward = rewards[0] if self.reward_fn is None else self._own_reward(rewards, quantities)
        return observations.T, reward, quantities

    def snapshot(self) -> Snapshot:
        if not self.last_step:
            raise self.stopped()
        return Snapshot(self._started(), self.steps_taken, self.program.state, self._form(self.program))

    def restore(self, snapshot: Snapshot, seed: Seeds = None) -> np.ndarray:
        """The observations. One environment's snapshot serves for all."""
        if not isinstance(snapshot, Snapshot):
            raise InputError(f"set_state takes what get_state returned, not {snapshot!r:.60}.")
        episodes = snapshot.episodes
        if (count := len(episodes.seeds)) not in (1, self.count):
            raise InputError(f"That is the state of {count} environments, but there are {self.count} here.")
        forked = episodes.forked or seed is not None
        task, program = self._prepared(episodes.start, forked)
        if snapshot.form != self._form(program):
            raise InputError(
                "That state comes from an environment with another model, step or length, or other faults."
            )
        if count < self.count:
            seeds, draws, given, first, lineage = (np.repeat(each, self.count, axis=-1) for each in episodes[:5])
            # Each goes its own way after this episode, or all would play the same ones for ever.
            lineage[1:] = self.task.clock.seed_like(
                lineage[1:] + np.arange(1, self.count, dtype=np.uint32), lineage[1:]
            )
            episodes = Episodes(seeds, draws, given, first, lineage, episodes.start, episodes.forked)
        if seed is not None:
            seeds = self._seeds_from(seed, task)
            # Apart from the episodes that these seeds would start, or seed=n could replay the future of reset(seed=n).
            given = program.forked(episodes.given, noise.episode_key(np, noise.next_seed(~seeds)), snapshot.step)
            episodes = episodes._replace(given=given, forked=True)
        return self._resume(program, episodes, snapshot.state, snapshot.step)

    def forecast(self, count: int) -> dict[str, np.ndarray]:
        """For so many of the plant's steps."""
        episodes = self._started()
        task = self._prepared(episodes.start, episodes.forked)[0]
        return outlook(task, count).forecast(episodes.given, self.steps_taken * task.repeats, count)

    def linearized(self, hours: Any, levels: Any, batched: bool) -> LinearModel:
        episodes = self._started()
        task = self._prepared(episodes.start, episodes.forked)[0]
        return linearized(task, episodes.given, self.state, self.steps_taken, hours, levels, batched)

    def start_if_showing(self, seen: Values, time_s: float) -> tuple[tuple[str, Any], ...] | None:
        """The episodes' `start`, if they have run for this long and these are their observations, in physical units."""
        if not self.last_step or abs(self.steps_taken * self.task.step_s - time_s) > 0.5:
            return None
        episodes = self._started()
        own = self.program.observations(episodes.given, self.steps_taken)
        theirs = [(seen.get(r.name, np.nan) - r.centre) / r.scale for r in self.task.observations]
        alike = all(np.shape(each) == (self.count,) for each in theirs) and abs(own - np.array(theirs)).max() < 1e-4
        return episodes.start if alike else None

    def named(self, quantities: np.ndarray) -> dict[str, np.ndarray]:
        return dict(zip(self.program.quantity_names, quantities, strict=True))

    def kpis(self) -> dict[str, np.ndarray]:
        return self.task.kpis(dict(zip(self.program.state_names, self.program.state, strict=True)))

    def render(self) -> list[np.ndarray] | None:
        """Each environment's chart."""
        return [self.chart.draw(index) for index in range(self.count)] if self.chart else None

    def stopped(self) -> ResetNeeded:
        if self._episodes is None:
            return ResetNeeded("Call reset before step.")
        ended = f"The episode{'s' * (self.count > 1)} ended after {self.steps_taken} steps"
        cause = ended if self.last_step else "The last step or reset was interrupted"
        return ResetNeeded(f"{cause}. Call reset before the next step.")

    def __getstate__(self) -> dict[str, Any]:
        """A copy compiles its own code, perhaps for another processor."""
        kept = {name: value for name, value in vars(self).items() if name != "program"}
        return kept | {"_programs": {}, "snapshot": self.snapshot() if self.last_step else None}

    def __setstate__(self, copied: dict[str, Any]) -> None:
        snapshot = copied.pop("snapshot")
        vars(self).update(copied)
        if snapshot:
            self.restore(snapshot)

    def _started(self) -> Episodes:
        if self._episodes is None:
            raise ResetNeeded("Call reset first.")
        return self._episodes

    def _prepared(self, start: tuple[tuple[str, Any], ...], forked: bool) -> tuple[Task, Program]:
        """It is compiled when first needed, so an environment that is only inspected costs little."""
        if (found := self._programs.pop((start, forked), None)) is None:
            task = self.task
            if start:
                task = make_task(task.env_id, **driver.keywords_of(task) | dict(start))
            found = task, Program(task, self.count, forked)
            if len(self._programs) == KEPT_PROGRAMS:
                del self._programs[next(iter(self._programs))]
        self._programs[start, forked] = found
        return found

    def _resume(self, program: Program, episodes: Episodes, state: np.ndarray, step: int) -> np.ndarray:
        self.last_step = 0
        observations, self.quantities_at_rest = program.resume(episodes.given, state, step)
        self.program, self._episodes, self.steps_taken, self.last_step = (
            program,
            episodes,
            step,
            self.task.episode_steps,
        )
        if self.chart:
            self.chart.rewind(step)
        return observations.T

    def _form(self, program: Program) -> tuple[Any, ...]:
        """It settles the rows of a snapshot's arrays, which the compiled code reads unchecked."""
        task = self.task
        return program.state_names, task.parameters.names, lasting(task), task.step_s, task.episode_steps

    def _own_reward(self, rewards: np.ndarray, quantities: np.ndarray) -> np.ndarray:
        if self.program.reward_is_compiled():
            reward = rewards[1]
        else:
            reward = np.full(self.count, self.task.own_reward(self.named(quantities), rewards[0]), float)
        if np.count_nonzero(np.isfinite(reward)) < self.count:
            raise InputError("reward_fn returned NaN or an infinity.")
        return reward

    def _seeds_from(self, seed: Any, task: Task, rng: np.random.Generator | None = None) -> np.ndarray:
        if seed is not None and np.ndim(seed) == 0:
            if noise.checked_seed(seed) == seed < 2**32 - self.count:
                return np.arange(seed, int(seed) + self.count, dtype=np.uint32)
            seed = range(int(seed), int(seed) + self.count)
        if seed is not None and len(seed) != self.count:
            raise InputError(f"Give one seed, or one for each of the {self.count} environments, not {len(seed)}.")
        if self._episodes is None:
            drawn = (rng or np.random.default_rng()).integers(2**32, size=self.count, dtype=np.uint32)
            seeds = task.clock.seed_like(drawn)
        else:
            seeds = task.clock.seed_like(noise.next_seed(self._episodes.lineage), self._episodes.lineage)
        for index, each in enumerate(() if seed is None else seed):
            if each is not None:
                seeds[index] = driver.chosen_seed(task, each)
        return seeds
