"""XLA's CPU defaults suit large arrays. Calibration has many small ones, so it asks for others."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any

import jax
from jax.experimental.xla_metadata import set_xla_metadata

_OPTIONS: dict[str, Any] = {
    "xla_cpu_use_fusion_emitters": False,
    "xla_cpu_parallel_codegen_split_count": 1,
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_cpu_prefer_vector_width": 512,
}


def compiled(function: Callable[..., Any], **settings: Any) -> Callable[..., Any]:
    """`jax.jit` for an outermost function, with options that shorten both compiling and running it."""
    jitted = cache(lambda: jax.jit(function, compiler_options=_known_options(), **settings))
    return lambda *args: jitted()(*args)


def as_one_kernel(function: Callable[..., Any], *args: Any) -> Any:
    """`function(*args)`, with the hint that XLA gives its own small loops: compile it whole, not a kernel at a time.

    Launching a kernel costs more than running it on arrays this small. `function` must call no LAPACK routine.
    """

    @jax.jit
    def kernel(*args: Any) -> tuple[Any, Any]:
        # XLA aborts on such a kernel if it leaves an argument unread, so a second result reads them all.
        return function(*args), sum(leaf.ravel()[0].astype("float32") for leaf in jax.tree.leaves(args))

    results = set_xla_metadata(kernel(*args), xla_cpu_small_call="true", inlineable="false")
    return jax.lax.optimization_barrier(results)[0]


@cache
def _known_options() -> dict[str, Any]:
    """XLA drops options between releases, and refuses one that it doesn't know. Only speed depends on them."""
    known, trial = {}, jax.jit(lambda: None).lower()
    for name, value in _OPTIONS.items():
        with suppress(jax.errors.JaxRuntimeError):
            trial.compile({name: value})
            known[name] = value
    return known
