"""Members left to their thermostats, which is how a fleet gets its first state and its baseline."""

from collections.abc import Callable, Mapping

import numpy as np

from thermogym.agents.recurrence import Recurrence
from thermogym.agents.rules.tuning import TunedRule
from thermogym.compiler.kernel import MANY_ELEMENTS, Argument, Kernel, Layout, aligned_empty, lanes_for
from thermogym.compiler.threads import in_parallel
from thermogym.compiler.tracing import Stage, cut
from thermogym.envs.compile.program import filled
from thermogym.envs.compile.trace import Trace
from thermogym.fleet.member import LAST_POWER, Member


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
        return Running(in_parallel(self._step, count), memory, self.names, count)


class Running:
    def __init__(self, step: Callable[..., bool], memory: np.ndarray, names: list[str], count: int) -> None:
        self._step, self._memory, self._names, self._count = step, memory, names, count

    def run(self, steps: range) -> "Running":
        for step in steps:
            self._step(step, self._memory)
        return self

    def mean_power_w(self, steps: range) -> np.ndarray:
        """Run these steps, and return the power in each. The members must fill whole blocks."""
        row, found = self._memory[:, self._names.index(LAST_POWER)], np.empty(len(steps))
        for place, step in enumerate(steps):
            self._step(step, self._memory)
            found[place] = row.sum()
        return found / row.size

    @property
    def state(self) -> dict[str, np.ndarray]:
        return {name: self._memory[:, place].flatten()[: self._count] for place, name in enumerate(self._names)}
