"""The posterior of a DX unit's curve, from block means whose errors are correlated in time and within a run.

NUTS samples the errors' model. Given that, the coefficients are normal about their least-squares estimate, and are
drawn exactly. Conditioning on that estimate, and not on every block, keeps the slopes steady-state ones: a full
likelihood would learn them mostly from quick changes, which the unit follows only in part.
"""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd
from numpyro import distributions
from numpyro.infer.hmc import hmc
from numpyro.infer.util import potential_energy

from thermogym.data.times import usual_step
from thermogym.model_zoo.calibration.nuts import CHAINS
from thermogym.model_zoo.calibration.priors import Prior
from thermogym.model_zoo.dx.curves import column_scales, least_squares

MOST_BLOCKS = 3000
_LONGEST_BLOCK_S, _WANTED_BLOCKS = 1800.0, 100
_WARM_UP = 150
_LEAST_ERROR_SHARE = 1e-4
_UNRELATED_GAP = 1e6
_ERROR_PRIORS = {
    "extra_spread": Prior("log", 0.7, 1.0),
    "run_spread": Prior("log", 0.3, 1.0),
    "block_correlation": Prior("logit", 0.5, 2.0),
    "averaging": Prior("logit", 0.5, 1.5),
}


class Blocks(NamedTuple):
    """Residuals in units of their usual size. `gap` is the time since the block before, in block lengths."""

    residual: np.ndarray
    log_size: np.ndarray
    gap: np.ndarray
    run: np.ndarray
    offset: np.ndarray
    present: np.ndarray


class CurvePosterior(NamedTuple):
    """`coefficients` is `[chain, draw, term]`, and each of the `errors` is `[chain, draw]`."""

    coefficients: np.ndarray
    errors: dict[str, np.ndarray]
    prior_mean: np.ndarray
    prior_sd: np.ndarray
    blocks: int
    divergences: int


def block_length_s(rows: pd.DataFrame) -> float:
    """Up to half an hour, so that the coil's lag behind its inputs averages out."""
    step_s = max(usual_step(rows["time"][rows["run"] == rows["run"].mode()[0]]).total_seconds(), 1e-3)
    running_s = step_s * len(rows)
    return max(min(running_s / _WANTED_BLOCKS, _LONGEST_BLOCK_S), running_s / MOST_BLOCKS, step_s)


def sample_curve(
    rows: pd.DataFrame, table: np.ndarray, block_s: float | None, draws: int, rng: np.random.Generator
) -> CurvePosterior:
    """`rows` has each row's `value` and the `shape` of its scatter. `table` has its terms, the constant first."""
    usual_w = rows["value"].mean()
    prior_mean = np.eye(table.shape[1])[0] * usual_w
    prior_sd = max(rows["value"].std(), 0.05 * usual_w) / column_scales(table)
    means = _block_means(rows, table * prior_sd, block_s, rng)
    terms, excess = means[list(range(table.shape[1]))].to_numpy(), means["value"].to_numpy() - usual_w
    weight, shape = (means["size"] / means["size"].mean()).to_numpy(), means["shape"].to_numpy()

    rough = excess - terms @ least_squares(terms, excess)
    error_w = max(float(np.sqrt(np.mean((rough / shape) ** 2))), _LEAST_ERROR_SHARE * usual_w)
    inverse = np.linalg.inv(terms.T @ (weight[:, None] * terms) + error_w**2 * np.eye(table.shape[1]))
    estimator = inverse @ (terms.T * weight)
    estimate = estimator @ excess

    run = pd.factorize(means["run"])[0]
    gap = np.maximum(np.diff(means["seconds"], prepend=0) / block_s, 0.5) if block_s else _UNRELATED_GAP
    blocks = Blocks(
        residual=(excess - terms @ estimate) / (error_w * shape),
        log_size=np.log(weight),
        gap=np.where(np.diff(run, prepend=-1) == 0, gap, _UNRELATED_GAP),
        run=run,
        offset=np.full(len(run), float(run.any())),
        present=np.ones(len(run)),
    )
    found, divergences = _sample_errors(blocks, math.ceil(draws / CHAINS), rng)

    errors_w = _simulated(blocks, {name: chains.ravel() for name, chains in found.items()}, rng) * (error_w * shape)
    slips = errors_w @ estimator.T
    # Residuals are smaller than errors, by the part that the fit absorbed.
    regained = math.sqrt(np.mean(errors_w**2) / np.mean((errors_w - slips @ terms.T) ** 2))
    slips = regained * slips + error_w**2 * rng.normal(size=slips.shape) @ inverse
    errors = {"block_error_w": found["spread"] * error_w}
    errors |= {"block_correlation": found["block_correlation"]} if block_s else {}
    errors |= {"run_offset_w": found["run_spread"] * error_w} if run.any() else {}
    coefficients = (prior_mean + prior_sd * (estimate + slips)).reshape(CHAINS, -1, table.shape[1])
    return CurvePosterior(coefficients, errors, prior_mean, prior_sd, len(run), divergences)


def _block_means(
    rows: pd.DataFrame, table: np.ndarray, block_s: float | None, rng: np.random.Generator
) -> pd.DataFrame:
    columns = pd.DataFrame(table, rows.index).join(rows[["value", "shape", "run"]])
    if block_s is None:
        return columns.sample(min(len(columns), MOST_BLOCKS), random_state=rng).sort_index().assign(size=1)
    seconds = (rows["time"] - rows["time"].min()).dt.total_seconds()
    keys = [rows["run"].to_numpy(), (seconds // block_s).to_numpy(), rows["step"].cat.codes.to_numpy()]
    groups = columns.assign(seconds=seconds).groupby(keys)
    return groups.mean().assign(size=groups.size()).sort_values(["run", "seconds"])


def _error_params(xp: Any, z: Any) -> dict[str, Any]:
    found = {name: prior.value(xp, z[..., index]) for index, (name, prior) in enumerate(_ERROR_PRIORS.items())}
    # The floors keep a log without any noise from shrinking the posterior for ever.
    return found | {"spread": 0.1 + found["extra_spread"], "block_correlation": 0.999 * found["block_correlation"]}


def _model(blocks: Blocks) -> None:
    """A block's error is its run's offset, which is integrated out, plus a first-order autoregression in time."""
    params = _error_params(jnp, numpyro.sample("z", distributions.Normal(jnp.zeros(len(_ERROR_PRIORS)), 1.0)))
    log_sd = jnp.log(params["spread"]) - params["averaging"] / 2 * blocks.log_size
    kept = jnp.exp(jnp.log(params["block_correlation"]) * blocks.gap)
    fresh = jnp.sqrt(1 - kept**2)
    series = jnp.stack([blocks.residual, params["run_spread"] * blocks.offset]) * jnp.exp(-log_sd)
    errors, offset = blocks.present * (series - kept * jnp.roll(series, 1, axis=1)) / fresh
    weight, pull = (jax.ops.segment_sum(offset * other, blocks.run, len(offset)) for other in (offset, errors))
    numpyro.factor("blocks", -0.5 * errors @ errors - blocks.present @ (log_sd + jnp.log(fresh)))
    numpyro.factor("runs", 0.5 * jnp.sum(pull**2 / (1 + weight) - jnp.log1p(weight)))


@partial(jax.jit, static_argnames="draws")
def _chain(blocks: Blocks, start: Any, key: Any, draws: int) -> tuple[Any, Any]:
    """One compiled call. NumPyro's `MCMC` would spend most of its time compiling single operations."""
    begin, move = hmc(lambda z: potential_energy(_model, (blocks,), {}, {"z": z}))

    def step(state: Any, _: None) -> tuple[Any, tuple[Any, Any]]:
        state = move(state)
        return state, (state.z, state.diverging)

    state = begin(start, _WARM_UP, step_size=0.1, max_tree_depth=5, trajectory_length=None, rng_key=key)
    return jax.lax.scan(step, state, length=_WARM_UP + draws)[1]


def _sample_errors(blocks: Blocks, draws: int, rng: np.random.Generator) -> tuple[dict[str, np.ndarray], int]:
    # Padding lets the outputs, and most logs, share the compiled sampler.
    spare = -len(blocks.run) % 1024
    padded = Blocks(*(np.pad(part, (0, spare), "edge") for part in blocks))
    padded = padded._replace(present=np.pad(blocks.present, (0, spare)))
    with jax.enable_x64(True):
        chains = [
            _chain(padded, rng.uniform(-1, 1, len(_ERROR_PRIORS)), rng.integers(2**32, size=2, dtype=np.uint32), draws)
            for _ in range(CHAINS)
        ]
        z, diverged = (np.array(part)[:, _WARM_UP:] for part in zip(*chains, strict=True))
    return _error_params(np, z), int(diverged.sum())


def _simulated(blocks: Blocks, params: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Errors as `_model` describes them: `[draw, block]`."""
    errors = rng.normal(size=(len(blocks.run), len(params["spread"])))
    for index in np.flatnonzero(blocks.gap < _UNRELATED_GAP):
        kept = params["block_correlation"] ** blocks.gap[index]
        errors[index] = kept * errors[index - 1] + np.sqrt(1 - kept**2) * errors[index]
    errors *= params["spread"] * np.exp(-params["averaging"] / 2 * blocks.log_size[:, None])
    offsets = params["run_spread"] * rng.normal(size=(blocks.run.max() + 1, errors.shape[1]))
    return (errors + blocks.offset[:, None] * offsets[blocks.run]).T
