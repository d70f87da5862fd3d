"""An element-wise function of arrays that broadcast, as machine code."""

import math
from collections.abc import Callable, Collection, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from thermogym.compiler import native
from thermogym.compiler.kernel import Argument, Kernel, Layout, aligned_empty
from thermogym.compiler.tracing import Node, Stage, Tracer
from thermogym.physics.values import Value

_AXES = 3


class Compiled:
    """`function(xp, *groups)` takes one-dimensional arrays of traced values, and returns sequences of such values.

    Each group is the first axis of an array. The other axes, up to three, broadcast as in NumPy. It is quickest when
    the last of them is long. The function is traced at the first call.

    >>> product = Compiled(lambda xp, pair, scale: [[pair[0] * pair[1] * scale[0]]])
    >>> product(np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([[[1.0], [10.0]]]))[0].tolist()
    [[[3.0, 8.0], [30.0, 80.0]]]
    """

    def __init__(self, function: Callable[..., Sequence[Sequence[Value]]]) -> None:
        self._function, self._lanes = function, native.widest_lanes()
        self._kernels: dict[tuple[Any, ...], tuple[Kernel, list[int]]] = {}
        self._bound: dict[tuple[Any, ...], Callable[..., bool]] = {}

    def __call__(self, *arrays: np.ndarray) -> list[np.ndarray]:
        return self._run(arrays, carries=False, every_step=True)

    def scan(self, first: np.ndarray, *arrays: np.ndarray, every_step: bool = True) -> list[np.ndarray]:
        """Go through the first of the broadcast axes in order. The function's first result is its next first group.

        That comes back as it is after the last step. So do the others, unless they are kept for `every_step`.

        >>> running = Compiled(lambda xp, total, step: (total + step, total))
        >>> [each.tolist() for each in running.scan(np.zeros((1, 1)), np.array([[[1.0], [2.0], [3.0]]]))]
        [[[6.0]], [[[0.0], [1.0], [3.0]]]]
        """
        return self._run((first, *arrays), carries=True, every_step=every_step)

    def _run(self, arrays: Sequence[np.ndarray], carries: bool, every_step: bool) -> list[np.ndarray]:
        *shape, count = _broadcast(*[each.shape[1:] for each in arrays])
        width = count + -count % self._lanes
        if (form := (carries, *map(len, arrays))) not in self._kernels:
            self._kernels[form] = self._traced(carries, form[1:])
        kernel, sizes = self._kernels[form]
        given = [_in_whole_blocks(each, width) for each in arrays[carries:]]
        results = [_group(size, shape if every_step else shape[1:], width) for size in sizes]
        if carries:
            first = arrays[0].reshape(len(arrays[0]), *[1] * (len(shape) + 1 - arrays[0].ndim), *arrays[0].shape[1:])
            given.insert(0, _filled(_group(len(first), shape[1:], width), first))
        arguments = given + results
        if (key := (form, width, *shape, *[(each.shape, each.strides) for each in arguments])) not in self._bound:
            inner = shape[-1] if shape else 1
            strides = [width // self._lanes, inner, *(stride for each in arguments for stride in _strides(each))]
            self._bound[key] = kernel.over(math.prod(shape) * width, strides=strides)
        self._bound[key](*arguments)
        return [each[..., :count] for each in given[:carries] + results]

    def _traced(self, carries: bool, sizes: Sequence[int]) -> tuple[Kernel, list[int]]:
        xp = Tracer()
        groups = [[xp.input(Stage.STEP) for _ in range(size)] for size in sizes]
        returned = self._function(xp, *(np.array(group, object) for group in groups))
        results = [[each if isinstance(each, Node) else float(each) for each in group] for group in returned]
        arguments = [Argument(Layout.STRIDED, group) for group in groups]
        if carries:
            if len(results[0]) != sizes[0]:
                raise ValueError(f"It is given {sizes[0]} values to carry, but returns {len(results[0])}.")
            arguments[0] = Argument(Layout.STRIDED, groups[0], results.pop(0))
        arguments += [Argument(Layout.STRIDED, writes=group) for group in results]
        return Kernel(arguments, self._lanes), list(map(len, results))


def stacked(values: Collection[Value], shape: tuple[int, ...] | None = None) -> np.ndarray:
    """Numbers and arrays that broadcast, as one group."""
    if shape is None:
        shape = _broadcast((1,), *{getattr(value, "shape", ()) for value in values})
    group = np.empty((len(values), *shape))
    for index, value in enumerate(values):
        group[index] = value
    return group


@lru_cache(maxsize=256)
def _broadcast(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape := np.broadcast_shapes(*shapes)) > _AXES:
        raise ValueError(f"The shape {shape} has over {_AXES} axes.")
    return shape


def _group(size: int, shape: Sequence[int], width: int) -> np.ndarray:
    """[value, *shape, element], with the values of an element near each other in memory."""
    return aligned_empty((*shape, size, width)).transpose(len(shape), *range(len(shape)), -1)


def _in_whole_blocks(array: np.ndarray, width: int) -> np.ndarray:
    if array.shape[-1] == width and array.strides[-1] == 8 and array.dtype == float and array.ndim > 1:
        return array
    array = array[:, None] if array.ndim == 1 else array
    return _filled(_group(len(array), array.shape[1:-1], width), array)


def _filled(group: np.ndarray, array: np.ndarray) -> np.ndarray:
    """The last element fills the lanes beyond it."""
    if (count := array.shape[-1]) > 1:
        group[..., : count - 1] = array[..., :-1]
    group[..., count - 1 :] = array[..., -1:]
    return group


def _strides(array: np.ndarray) -> list[int]:
    """In bytes, between values and along the two outer axes."""
    values, *outer = [stride * (size > 1) for size, stride in zip(array.shape[:-1], array.strides, strict=False)]
    return [values, *[0] * (_AXES - 1 - len(outer)), *outer]
