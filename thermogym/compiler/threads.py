"""A kernel's elements, shared among the cores where there are enough to repay that."""

import multiprocessing
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any

from thermogym.compiler.kernel import ALL, NONE, Kernel

# Waking a thread takes about as long as this many operations.
LEAST_OPERATIONS = 1_000_000


def thread_count() -> int:
    """`OMP_NUM_THREADS` if that is set. Otherwise a worker process has one, as its siblings have the other cores."""
    if (given := os.environ.get("OMP_NUM_THREADS", "")).isdecimal():
        return max(int(given), 1)
    if multiprocessing.parent_process():
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def in_parallel(kernel: Kernel, count: int) -> Callable[..., bool]:
    """`kernel.over(count)`, on as many threads as pay."""
    parts = min(thread_count(), count * kernel.operations // LEAST_OPERATIONS, count // kernel.lanes)
    if parts <= 1:
        return kernel.over(count)
    all_valid = kernel.over(count, ALL, NONE)
    own, *others = (kernel.over(count, NONE, (part / parts, (part + 1) / parts)) for part in range(parts))

    def run(*arguments: Any) -> bool:
        if not all_valid(*arguments):
            return False
        running = [_pool(os.getpid()).submit(each, *arguments) for each in others]
        try:
            return own(*arguments) and all(each.result() for each in running)
        finally:
            wait(running)

    return run


def side_by_side(function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
    """`map` on threads, for a function that spends its time in machine code. It must not use threads itself."""
    return list((_pool(os.getpid()).map if thread_count() > 1 else map)(function, *arguments))


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, as threads don't survive a fork."""
    return ThreadPoolExecutor(thread_count(), "thermogym")
