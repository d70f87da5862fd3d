"""Members left to their thermostats, which is how a fleet gets its first state and its baseline."""

from collections.abc import Mapping

import numpy as np

from thermogym.agents.recurrence import Recurrence
from thermogym.agents.rules.tuning import TunedRule
from thermogym.compiler.kernel import MANY_ELEMENTS, Argument, Kernel, Layout, aligned_empty, lanes_for
from thermogym.compiler.threads import side_by_side
from thermogym.compiler.tracing import Stage, cut
from thermogym.envs.compile.program import filled
from thermogym.envs.compile.trace import Trace
from thermogym.fleet.member import LAST_POWER, Member

MEMBERS_AT_ONCE = 512


class Cycling:
    """It works out nothing but the states in `names`, which are all that the power and the sensors depend on."""

    def __init__(self, thermostat: TunedRule) -> None:
        self._member, plant = (member := Member(thermostat, broadcast=True)), thermostat.task
        trace = Trace(member)  # type: ignore[arg-type]
        xp, episode = trace.xp, trace.episode
        stepped = member.step(xp, episode, trace.state, trace.step, dict.fromkeys(member.action_names, 0.0))[0]
        wanted = [stepped[LAST_POWER], *plant.observe(xp, episode, trace.state, trace.step).values()]
        watched = [LAST_POWER, *(name for machine in plant.machines for name in machine.state_names)]
        after = Recurrence(xp, trace.state, trace.state | stepped, wanted, map(trace.state.get, watched)).after
        constants = [node for node in cut(after.values(), Stage.TIME)[1] if node.stage == Stage.EPISODE]
        self.names, kept = list(after), [*(trace.state[name] for name in after), *constants]
        self._lanes, self._rows = lanes_for(MANY_ELEMENTS, len(cut(after.values(), Stage.TIME)[0])), len(kept)
        first = [*(trace.first[name] for name in after), *constants]
        self._start = Kernel([Argument(Layout.ROWS, trace.given), Argument(Layout.BLOCKS, writes=first)], self._lanes)
        stepping = [Argument(Layout.NUMBER, [trace.step]), Argument(Layout.BLOCKS, kept, list(after.values()))]
        self._step = Kernel(stepping, self._lanes)

    def begin(self, given: np.ndarray, state: Mapping[str, np.ndarray]) -> "Running":
        """Members with these columns of parameters and keys, in the plant's first state but for `state`."""
        width = self._start.padded(count := given.shape[1])
        memory = aligned_empty((width // self._lanes, self._rows, self._lanes))
        self._start.over(count)(filled(given, width), memory)
        for place, name in enumerate(self.names):
            if name in state:
                memory[:, place] = filled(state[name][None], width).reshape(-1, self._lanes)
        return Running(self._step, memory, self.names, count)


class Running:
    """Members don't affect each other here, so each part of them takes all its steps at once, within the cache."""

    def __init__(self, step: Kernel, memory: np.ndarray, names: list[str], count: int) -> None:
        self._step, self._memory, self._names, self._count = step, memory, names, count
        blocks = MEMBERS_AT_ONCE // step.lanes
        self._parts = [memory[first : first + blocks] for first in range(0, len(memory), blocks)]

    def run(self, steps: range) -> "Running":
        def through(part: np.ndarray) -> None:
            advance = self._step.over(part[:, 0].size)
            for step in steps:
                advance(step, part)

        side_by_side(through, self._parts)
        return self

    def mean_power_w(self, steps: range) -> np.ndarray:
        """Run these steps, and return the power in each. The members must fill whole blocks."""
        row = self._memory[:, self._names.index(LAST_POWER)]
        advance, found = self._step.over(row.size), np.empty((len(steps), *row.shape[1:]))
        for place, step in enumerate(steps):
            advance(step, self._memory)
            np.add.reduce(row, out=found[place])
        return found.sum(axis=1) / row.size

    @property
    def state(self) -> dict[str, np.ndarray]:
        return {name: self._memory[:, place].flatten()[: self._count] for place, name in enumerate(self._names)}
