"""A task's step for a batch, as NumPy calls on arrays that are laid out once. A step allocates only what it returns."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from thermogym.envs.compile.tape import Call, Entry, Filled, Recording, Varies, copied
from thermogym.physics.values import Value, Values
from thermogym.tasks.task import Task

# A larger batch is stepped a slab at a time, so that intermediate values stay in the cache.
SLAB_ENVS = 4096
BLOCK_STEPS = 512
_CACHE_LINE_BYTES, _BYTES_PER_ENV, _LARGEST_BLOCK_BYTES = 64, 2**12, 2**24


class _Slab(NamedTuple):
    envs: slice
    calls: list[Call]
    observation: list[Value]
    scores: list[Value]
    """The reward, then the quantities."""
    state_moves: list[Call]


class ArrayProgram:
    """Each call runs as rarely as it can: once an episode, once for a block of steps, or in every step."""

    def __init__(self, task: Task, count: int) -> None:
        self._task, self._count, self._memory = task, count, _Memory(min(count * _BYTES_PER_ENV, _LARGEST_BLOCK_BYTES))
        self._recording = recording = Recording(task)
        self.quantity_names = recording.quantity_names
        self._homes: dict[Entry, np.ndarray] = {recording.key: np.zeros(count, np.uint32)}
        self._state, self._params, self._action = map(
            self._house, (recording.state, recording.params, recording.action)
        )

        once = recording.that_vary(Varies.BY_ENV)
        self._homes |= {entry: self._memory.zeros(1, count, entry.dtype)[0] for entry in once}
        self._episode_calls = [self._bound(entry, self._homes) for entry in once]

        shared = [recording.step, *recording.that_vary(Varies.BY_STEP)]
        self._block = np.zeros(BLOCK_STEPS, np.dtype([("", entry.dtype) for entry in shared], align=True))
        self._row, names = np.zeros((), self._block.dtype), self._block.dtype.names or ()
        columns = {entry: self._block[name] for entry, name in zip(shared, names, strict=True)}
        self._steps, self._block_start = columns[recording.step], -1
        self._block_calls = [self._bound(entry, columns) for entry in shared[1:]]
        self._homes |= {entry: self._row[name] for entry, name in zip(shared, names, strict=True)}

        entries = recording.that_vary(Varies.BY_BOTH)
        scratch = self._allot(entries)
        self._slabs = [self._slab(entries, scratch, first) for first in range(0, count, SLAB_ENVS)]

    def start(self, params: Values, key: np.ndarray, state: Values) -> None:
        self._resume([*params.values()], key, [*state.values(), *self._recording.first_carried(params, key)])

    def step(self, step: int, action: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """New arrays of the observations, the rewards and the quantities. Environments run along the rows."""
        place = step % BLOCK_STEPS
        if step - place != self._block_start:
            self._block_start = -1
            self._steps[...] = np.arange(step - place, step - place + BLOCK_STEPS)
            for call in self._block_calls:
                call()
            self._block_start = step - place
        self._row[...] = self._block[place]
        self._action[...] = action
        observations = np.empty((len(self._recording.observation), self._count), np.float32)
        scores = np.empty((len(self._recording.scores), self._count))
        for slab in self._slabs:
            for call in slab.calls:
                call()
            for rows, values in ((observations[:, slab.envs], slab.observation), (scores[:, slab.envs], slab.scores)):
                for index, value in enumerate(values):
                    rows[index] = value
            for call in slab.state_moves:
                call()
        # A copy, as a kept reward would otherwise keep all the quantities in memory.
        return observations, scores[0].copy(), scores[1:]

    @property
    def state(self) -> dict[str, np.ndarray]:
        return dict(zip(self._recording.state_names, self._state.copy(), strict=False))

    def __reduce__(self) -> tuple[Any, ...]:
        """Copied views would no longer share their memory, so a copy lays itself out again."""
        return ArrayProgram, (self._task, self._count), (self._params, self._homes[self._recording.key], self._state)

    def __setstate__(self, started: tuple[Any, ...]) -> None:
        # Before the first reset, the parameters are zeros.
        with np.errstate(all="ignore"):
            self._resume(*started)

    def _resume(self, params: Sequence[Value], key: np.ndarray, state: Sequence[Value]) -> None:
        self._homes[self._recording.key][...] = key
        for row, value in zip((*self._params, *self._state), (*params, *state), strict=True):
            row[...] = value
        for call in self._episode_calls:
            call()

    def _house(self, entries: Sequence[Entry]) -> np.ndarray:
        rows = self._memory.zeros(len(entries), self._count, float)
        self._homes |= zip(entries, rows, strict=True)
        return rows

    def _allot(self, entries: list[Entry]) -> dict[Entry, np.ndarray]:
        """A next state overwrites the last if nothing reads that later. Other entries share scratch arrays."""
        recording, homes = self._recording, self._homes
        made = {entry: at for at, entry in enumerate(entries)}
        last_read = {each: at for at, entry in enumerate(entries) for each in entry.sources}
        last_read |= dict.fromkeys([*recording.observation, *recording.scores], len(entries))
        for before, after in zip(recording.state, recording.after, strict=True):
            if after in made and after not in homes and last_read.get(before, -1) <= made[after]:
                homes[after] = homes[before]
        last_read |= dict.fromkeys(recording.after, len(entries))

        scratch: dict[Entry, np.ndarray] = {}
        free: dict[np.dtype, list[np.ndarray]] = defaultdict(list)
        for at, entry in enumerate(entries):
            for each in entry.sources:
                if each in scratch and last_read[each] == at:
                    free[each.dtype].append(scratch[each])
            if entry not in homes:
                scratch[entry] = (
                    free[entry.dtype] or [*self._memory.zeros(1, min(self._count, SLAB_ENVS), entry.dtype)]
                ).pop()
        return scratch

    def _slab(self, entries: list[Entry], scratch: dict[Entry, np.ndarray], first: int) -> _Slab:
        envs, size = slice(first, first + SLAB_ENVS), min(SLAB_ENVS, self._count - first)
        # One view of each array, as NumPy checks at length whether two views overlap.
        views = {id(home): home[envs] if home.ndim else home for home in self._homes.values()}
        views |= {id(array): array[:size] for array in scratch.values()}
        arrays = {entry: views[id(array)] for entry, array in (self._homes | scratch).items()}
        observation, scores, after = (
            [arrays.get(value, value) for value in values]
            for values in (self._recording.observation, self._recording.scores, self._recording.after)
        )
        rows = [arrays[entry] for entry in self._recording.state]
        moves = [copied(value, row) for value, row in zip(after, rows, strict=True) if value is not row]
        return _Slab(envs, [self._bound(entry, arrays) for entry in entries], observation, scores, moves)

    def _bound(self, entry: Entry, arrays: dict[Entry, np.ndarray]) -> Call:
        out = arrays[entry]

        def given(each: Any) -> Any:
            if isinstance(each, Filled):
                return self._memory.filled(each, len(out)) if len(out) <= SLAB_ENVS else each
            if isinstance(each, np.ndarray) and each.ndim and self._count >= SLAB_ENVS // 4:
                return self._memory.copy_of(each)
            return arrays[each] if isinstance(each, Entry) else each

        return entry.bind(*map(given, entry.operands), out)


class _Memory:
    """Arrays cut from large blocks. NumPy asks Linux for huge pages for those, which makes scattered reads quicker."""

    def __init__(self, block_bytes: int) -> None:
        self._block_bytes, self._free = block_bytes, np.zeros(0, np.uint8)
        self._kept: dict[Any, np.ndarray] = {}

    def zeros(self, rows: int, length: int, dtype: Any = float) -> np.ndarray:
        """Each row starts on a cache line."""
        row_bytes = length * np.dtype(dtype).itemsize
        row_bytes += -row_bytes % _CACHE_LINE_BYTES
        if len(self._free) < rows * row_bytes:
            block = np.zeros(max(rows * row_bytes, self._block_bytes) + _CACHE_LINE_BYTES, np.uint8)
            self._free = block[-block.ctypes.data % _CACHE_LINE_BYTES :]
        used, self._free = np.split(self._free, [rows * row_bytes])
        return used.reshape(rows, row_bytes).view(dtype)[:, :length]

    def filled(self, value: float, length: int) -> np.ndarray:
        return self._keep((value, length), value, length)

    def copy_of(self, table: np.ndarray) -> np.ndarray:
        return self._keep(id(table), table, len(table))

    def _keep(self, key: Any, values: Value, length: int) -> np.ndarray:
        if key not in self._kept:
            self._kept[key] = self.zeros(1, length)[0]
            self._kept[key][...] = values
        return self._kept[key]
