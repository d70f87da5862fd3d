"""Find levels that the equipment can really run at, by a beam search on the model with exact switching.

Each path branches into a few roundings of what the guide would do from there. Paths are ranked by their reward so
far, less the guide's cost for the rest. Of those with about the same temperatures and as many machines running, only
the best goes on, which makes this dynamic programming on a grid around the guide.

Paths branch, and are ranked, once in each decision. Set points have no guide but the cost for the rest, so they branch
around the last ones, the known ones and the temperatures.
"""

from functools import partial
from typing import Any

import numpy as np

from thermogym.agents.planning.descent import Guide, Problem, penalty, steered_to
from thermogym.agents.planning.dynamics import Dynamics
from thermogym.agents.planning.thermostatted import Thermostatted
from thermogym.compiler.broadcasting import Compiled
from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.controls import Control, SteppedControl

CELLS, CELLS_ACROSS_BAND = 1021, 60
MOST_BRANCHES = 16
HOLD_SHARE, OFF_SHARE = 0.2, 0.07
LEAST_SHIFT, MOST_SHIFT = 0.005, 0.3
# As shares of a set point's range.
SETPOINT_SHIFTS = 0.01, 0.7
# In a model without noise, set points sway by this share from step to step, or a plan would ride the edge of a switch.
# The first step needs none, as its readings are known.
SETPOINT_SWAY = 0.01


def random_perturbations(dynamics: Dynamics, width: int, seed: int = 0) -> np.ndarray:
    """How each branch departs from the guide, as [draw, value, branch, path]. Every episode uses the same.

    The values are whether it copies the known plan, which the last does, and then each control's shift, rounding and
    hold. A plant with few possible actions tries them all, and has each control's level instead. A set point has a
    shift, and a number that chooses from what.
    """
    task, rng = dynamics.task, np.random.default_rng(seed)
    shape = (31, len(task.controls), width, task.action_count if _tries_all(dynamics) else MOST_BRANCHES)
    if _tries_all(dynamics):
        choices = np.unravel_index(np.arange(task.action_count), [len(control.levels) for control in task.controls])
        levels = np.array([control.levels[choice] for control, choice in zip(task.controls, choices, strict=True)])
        drawn = np.broadcast_to(levels[:, None], shape)
    elif isinstance(dynamics, Thermostatted):
        least, most = SETPOINT_SHIFTS
        shift = rng.standard_normal(shape) * least * (most / least) ** rng.random(shape)
        drawn = np.hstack([shift * (rng.random(shape) > HOLD_SHARE), rng.random(shape)])
    else:
        shift = rng.standard_normal(shape) * LEAST_SHIFT
        shift *= (MOST_SHIFT / LEAST_SHIFT) ** rng.random((shape[0], 1, *shape[2:]))
        shift[rng.random(shape) < OFF_SHARE] = -1.0
        hold = rng.random(shape) < HOLD_SHARE
        shift[..., 0], hold[..., 0] = 0.0, False
        drawn = np.hstack([shift, rng.random(shape, np.float32), hold])
    drawn = np.pad(drawn.swapaxes(2, 3), ((0, 0), (1, 0), (0, 1), (0, 0)))
    drawn[:, 0, -1] = 1.0
    return drawn


def stepped(dynamics: Dynamics, control: Control) -> bool:
    return dynamics.task.discrete or control.on_off or isinstance(control, SteppedControl)


class Search:
    def __init__(self, guided: Dynamics, exact: Dynamics, repeats: int) -> None:
        """Guides are made on the first model, and paths run on the second. A level holds for `repeats` steps."""
        self._repeats, self._grow = repeats, Compiled(partial(_grow, guided, exact, repeats > 1))

    def __call__(
        self, problem: Problem, guide: Guide, last: np.ndarray, known: np.ndarray, perturbations: np.ndarray
    ) -> np.ndarray:
        """The best path's levels, as [control, step, episode], after the `last` levels that ran.

        One path always follows the `known` levels, and any other may copy them. So the result is no worse.
        """
        (controls, steps, count), width = known.shape, perturbations.shape[-1]
        limits = np.vstack([problem.margin, problem.softness])[:, None].repeat(steps, axis=1)
        if (repeats := self._repeats) > 1:
            # Feedback that suits one step would overshoot if it were held.
            guide = guide._replace(
                shares=_held(guide.shares, repeats), gains=_held(guide.gains, repeats) / repeats**0.5
            )
        decides = np.broadcast_to(np.arange(steps)[:, None] % repeats == 0, (1, steps, count))
        sways = np.broadcast_to(np.append(0, (-1) ** np.arange(1, steps))[:, None], decides.shape)
        ahead = np.vstack([*guide, limits, known, problem.active, decides, sways, problem.rows])[..., None, None]
        steps //= repeats
        paths = np.vstack([last, problem.first, np.zeros(count)])[..., None]
        episodes, winners = np.arange(count)[:, None], np.empty(count * CELLS, int)
        parents, levels = np.empty((steps, count, width), int), np.empty((controls, steps, count, width))
        for step in range(steps):
            drawn = perturbations[step % len(perturbations)]
            grown = paths[:, :, None]
            for within in range(step * repeats, (step + 1) * repeats):
                grown, merits, cells = self._grow(grown, ahead[:, within], drawn)
            kept = _best(merits.reshape(count, -1), cells.reshape(count, -1) + CELLS * episodes, winners, width)
            branches, parents[step] = np.divmod(kept, width)
            paths = grown[:, episodes, branches, parents[step]]
            levels[:, step] = paths[:controls]
        path, found, every = np.zeros(count, int), np.empty((controls, steps, count)), episodes[:, 0]
        for step in reversed(range(steps)):
            found[:, step], path = levels[:, step, every, path], parents[step, every, path]
        return found.repeat(repeats, axis=1)


def _held(values: np.ndarray, repeats: int) -> np.ndarray:
    """The mean over each decision."""
    return (
        values.reshape(len(values), values.shape[1] // repeats, repeats, values.shape[2])
        .mean(axis=2)
        .repeat(repeats, axis=1)
    )


def _best(merits: np.ndarray, cells: np.ndarray, winners: np.ndarray, width: int) -> np.ndarray:
    """Of each row, the places of the best in each cell, best first, then of the best others, and then the last."""
    count, size = merits.shape
    starts, ranks = np.arange(0, count * size, size)[:, None], np.arange(size, dtype=np.int32)
    rising = merits.argsort(axis=1)
    cells = cells.astype(int).take(rising + starts)
    # Of several values for one place, NumPy keeps the last.
    winners[cells.ravel()] = np.tile(ranks, count)
    ranked = np.sort((winners.take(cells) == ranks) * np.int32(size) + ranks, axis=1)
    kept = rising.take(ranked[:, : -width - 1 : -1] % size + starts)
    kept[:, -1] = size - 1
    return kept


def _grow(guided: Dynamics, dynamics: Dynamics, holds: bool, xp: Namespace, path: Any, ahead: Any, drawn: Any) -> Any:
    """One branch of a path, which is its last levels, its state and its reward so far. Also its merit and its cell."""
    n, m, limits = len(guided.steered), len(dynamics.controls), len(dynamics.excesses)
    sizes = [n, len(guided.controls), len(guided.controls) * n, n, n, n * n, limits, limits, m, 3]
    *parts, margin, softness, known, (active, decides, sway), row = np.split(ahead, np.cumsum(sizes))
    here, before, state = Guide(*parts), path[:m], path[m:-1]
    if isinstance(dynamics, Thermostatted):
        own = _setpoints(dynamics, xp, dict(zip(dynamics.after, state, strict=True)), before, known, drawn[1:])
    else:
        own = _branch(dynamics, xp, steered_to(dynamics, state, *here[:3]), before, drawn[1:])
    levels = [xp.where(drawn[0] > 0, *pair) for pair in zip(known, own, strict=True)]
    if holds:
        levels = [xp.where(decides > 0, *pair) for pair in zip(levels, before, strict=True)]
    sway = sway * SETPOINT_SWAY * float(isinstance(dynamics, Thermostatted) and not dynamics.foreseen)
    swayed = [level + sway * (c.high - c.low) for c, level in zip(dynamics.task.controls, levels, strict=True)]
    after, reward, excesses, weights = dynamics.advance(xp, row, state, swayed)
    total = path[-1] + active * (reward - penalty(xp, excesses + margin, weights, softness))
    off = after[[list(dynamics.after).index(name) for name in guided.steered]] - here.after
    merit = total - off @ (here.slope + here.curvature.reshape(n, n) @ off / 2)
    return [*levels, *after, total], [xp.where(merit < np.inf, merit, -np.inf)], [_cell(dynamics, xp, after, excesses)]


def _tries_all(dynamics: Dynamics) -> bool:
    task = dynamics.task
    return all(stepped(dynamics, control) for control in task.controls) and task.action_count <= MOST_BRANCHES


def _branch(dynamics: Dynamics, xp: Namespace, shares: Any, before: Any, drawn: Any) -> Any:
    """Shift each share, and round it up or down at random to a level that its control has."""
    if _tries_all(dynamics):
        return drawn
    levels = []
    for index, (shift, rounding, hold) in enumerate(drawn.reshape(3, -1).T):
        control, low = dynamics.task.controls[index], dynamics.controls[index].low
        wanted = xp.clip(xp.clip(shares[index], 0, 1) + shift, 0, 1) * control.high
        steps = np.maximum(control.levels[1:], low).tolist() if stepped(dynamics, control) else [low]
        level: Value = 0.0
        for lower, upper in zip([0.0, *steps], steps, strict=False):
            level = xp.where(wanted > lower + rounding * (upper - lower), upper, level)
        level = level if stepped(dynamics, control) else xp.where(wanted > low, wanted, level)
        levels.append(xp.where(hold > 0, before[index], level))
    return levels


def _setpoints(dynamics: Dynamics, xp: Namespace, state: Values, before: Any, known: Any, drawn: Any) -> Any:
    setpoints = []
    for control, last, planned, (shift, choice) in zip(
        dynamics.task.controls, before, known, drawn.reshape(2, -1).T, strict=True
    ):
        start = xp.where(choice < 0.3, last, xp.where(choice < 0.6, planned, state[control.name]))
        setpoints.append(xp.clip(start + shift * (control.high - control.low), control.low, control.high))
    return setpoints


def _cell(dynamics: Dynamics, xp: Namespace, after: Any, excesses: Any) -> Value:
    named = dict(zip(dynamics.after, after, strict=True))
    cell: Value = sum(named[name] for name in dynamics.equipment if name.endswith("_running"))
    for index, (low, high) in enumerate(dynamics.task.bands.values()):
        place = xp.floor(excesses[2 * index] * (CELLS_ACROSS_BAND / max(high - low, 1.0)))
        cell = cell + place * (len(dynamics.task.machines) + 1) * 17**index
    cell = xp.floor(cell) - CELLS * xp.floor((xp.floor(cell) + 0.5) / CELLS)
    return xp.where(abs(cell) < CELLS, abs(cell), 0.0)
