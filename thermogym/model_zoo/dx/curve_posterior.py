"""The posterior of a DX unit's curve, from block means whose errors are correlated in time and within a run.

NUTS samples the errors' model with the coefficients integrated out: a curve can absorb the offsets of a few runs, so
small residuals are no evidence of small offsets. Given that model, the coefficients are normal about their
least-squares estimate, and are drawn exactly. Conditioning on that estimate, and not on every block, keeps the slopes
steady-state ones: a full likelihood would learn them mostly from quick changes, which the unit follows only in part.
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
from numpyro.diagnostics import split_gelman_rubin
from numpyro.infer.hmc import hmc
from numpyro.infer.util import potential_energy

from thermogym.data.times import usual_step
from thermogym.model_zoo.calibration.nuts import CHAINS
from thermogym.model_zoo.calibration.priors import Prior
from thermogym.model_zoo.dx.curves import column_scales, least_squares

MOST_BLOCKS = 3000
_LONGEST_BLOCK_S, _WANTED_BLOCKS = 1800.0, 100
_WARM_UP = 150
_SLOW_R_HAT, _SLOW_THINNING = 1.08, 6
_LEAST_ERROR_SHARE = 1e-4
_UNRELATED_GAP = 1e6
_PADDED_BLOCKS, _PADDED_TERMS = 384, 21
# A share of the output, as sensors' errors are. The scatter within a run says nothing of it, and one run has only this.
RUN_OFFSET_PRIOR = Prior("log", 0.015, 0.7, "the spread of whole runs about the curve, as a share of the output")
_ERROR_PRIORS = {
    "extra_spread": Prior("log", 0.7, 1.0),
    "run_offset_share": RUN_OFFSET_PRIOR,
    "block_correlation": Prior("logit", 0.5, 2.0),
    "averaging": Prior("logit", 0.5, 1.5),
}


class Blocks(NamedTuple):
    """In units of the residuals' usual size. `gap` is the time since the block before, in block lengths.

    `terms` are scaled so that their coefficients' priors are standard. A run's offset is a share of `offset`.
    """

    residual: np.ndarray
    terms: np.ndarray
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
    # One file of steady points is taken to be as many separate tests, whose offsets are part of their scatter.
    has_offsets = bool(block_s or run.any())
    blocks = Blocks(
        residual=(excess - terms @ estimate) / (error_w * shape),
        terms=terms / (error_w * shape[:, None]),
        log_size=np.log(weight),
        gap=np.where(np.diff(run, prepend=-1) == 0, gap, _UNRELATED_GAP),
        run=run,
        offset=has_offsets * (usual_w + terms @ estimate) / (error_w * shape),
        present=np.ones(len(run)),
    )
    found, divergences = _sample_errors(blocks, math.ceil(draws / CHAINS), rng)

    errors_w = _simulated(blocks, {name: chains.ravel() for name, chains in found.items()}, rng) * (error_w * shape)
    slips = errors_w @ estimator.T + error_w**2 * rng.normal(size=(len(errors_w), len(inverse))) @ inverse
    errors = {"block_error_w": found["spread"] * error_w}
    errors |= {"block_correlation": found["block_correlation"]} if block_s else {}
    errors |= {"run_offset_share": found["run_offset_share"]} if has_offsets else {}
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


def _model(blocks: Blocks, runs: int) -> None:
    """A block's error is its run's offset plus a first-order autoregression in time."""
    params = _error_params(jnp, numpyro.sample("z", distributions.Normal(jnp.zeros(len(_ERROR_PRIORS)), 1.0)))
    log_sd = jnp.log(params["spread"]) - params["averaging"] / 2 * blocks.log_size
    kept = jnp.exp(jnp.log(params["block_correlation"]) * blocks.gap)
    fresh = jnp.sqrt(1 - kept**2)
    # Whiten, and then integrate out the offsets and the coefficients in turn.
    series = jnp.column_stack([blocks.terms, blocks.residual, blocks.offset]) * jnp.exp(-log_sd)[:, None]
    white = (series - kept[:, None] * jnp.roll(series, 1, axis=0)) * (blocks.present / fresh)[:, None]
    pulls = jax.ops.segment_sum(white * white[:, -1:], blocks.run, runs)
    weight = params["run_offset_share"] ** 2 * pulls[:, -1]
    gram = white.T @ white - params["run_offset_share"] ** 2 * (pulls.T / (1 + weight)) @ pulls
    roots = jnp.diag(jnp.linalg.cholesky(gram[:-1, :-1] + jnp.eye(len(gram) - 1)))
    numpyro.factor("blocks", -0.5 * roots[-1] ** 2 - blocks.present @ (log_sd + jnp.log(fresh)))
    numpyro.factor("integrated", -0.5 * jnp.log1p(weight).sum() - jnp.log(roots[:-1]).sum())


@partial(jax.jit, static_argnames=("runs", "draws"))
def _chain(blocks: Blocks, runs: int, start: Any, key: Any, draws: int) -> tuple[Any, Any]:
    """One compiled call. NumPyro's `MCMC` would spend most of its time compiling single operations."""
    begin, move = hmc(lambda z: potential_energy(_model, (blocks, runs), {}, {"z": z}))

    def step(state: Any, _: None) -> tuple[Any, tuple[Any, Any]]:
        state = move(state)
        return state, (state.z, state.diverging)

    state = begin(
        start, _WARM_UP, step_size=0.1, dense_mass=True, max_tree_depth=5, trajectory_length=None, rng_key=key
    )
    return jax.lax.scan(step, state, length=_WARM_UP + draws)[1]


def _sample_errors(blocks: Blocks, draws: int, rng: np.random.Generator) -> tuple[dict[str, np.ndarray], int]:
    # Padding lets the outputs, and most logs, share the compiled sampler.
    spare, spare_terms = -len(blocks.run) % _PADDED_BLOCKS, max(_PADDED_TERMS - blocks.terms.shape[1], 0)
    padded = Blocks(*(np.concatenate([part, part[-1:].repeat(spare, axis=0)]) for part in blocks))
    padded = padded._replace(
        present=np.pad(blocks.present, (0, spare)), terms=np.pad(padded.terms, ((0, 0), (0, spare_terms)))
    )
    runs = 16 * (1 + int(blocks.run.max()) // 16)
    starts = rng.uniform(-1, 1, (CHAINS, len(_ERROR_PRIORS)))
    keys = rng.integers(2**32, size=(CHAINS, 2), dtype=np.uint32)
    # A slow drift and an offset can explain the same errors, and chains pass between the two only now and then.
    for thinning in (1, _SLOW_THINNING):
        with jax.enable_x64(True):
            chains = [_chain(padded, runs, *begin, draws * thinning) for begin in zip(starts, keys, strict=True)]
        z, diverged = (np.array(part)[:, _WARM_UP::thinning] for part in zip(*chains, strict=True))
        if split_gelman_rubin(z).max() < _SLOW_R_HAT:
            break
    return _error_params(np, z), int(diverged.sum())


def _simulated(blocks: Blocks, params: dict[str, np.ndarray], rng: np.random.Generator) -> np.ndarray:
    """Errors as `_model` describes them: `[draw, block]`."""
    errors = rng.normal(size=(len(blocks.run), len(params["spread"])))
    for index in np.flatnonzero(blocks.gap < _UNRELATED_GAP):
        kept = params["block_correlation"] ** blocks.gap[index]
        errors[index] = kept * errors[index - 1] + np.sqrt(1 - kept**2) * errors[index]
    errors *= params["spread"] * np.exp(-params["averaging"] / 2 * blocks.log_size[:, None])
    offsets = params["run_offset_share"] * rng.normal(size=(blocks.run.max() + 1, errors.shape[1]))
    return (errors + blocks.offset[:, None] * offsets[blocks.run]).T
