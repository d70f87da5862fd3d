"""Find levels that the equipment can really run at, by a beam search on the model with exact switching.

Each path branches into a few roundings of what the guide would do from there. Paths are ranked by their reward so
far, less the guide's cost for the rest. Of those with about the same temperatures and as many machines running, only
the best goes on, which makes this dynamic programming on a grid around the guide.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from thermogym.agents.planning.descent import Guide, Problem, penalty, steered_to
from thermogym.agents.planning.dynamics import Dynamics
from thermogym.physics.values import Value
from thermogym.tasks.controls import Control, SteppedControl

CELLS, CELLS_ACROSS_BAND = 1021, 60
MOST_BRANCHES = 16
HOLD_SHARE, OFF_SHARE = 0.2, 0.07
LEAST_SHIFT, MOST_SHIFT = 0.005, 0.3
_OUTRANKED = 1e3


class Perturbations(NamedTuple):
    """How each branch departs from the guide, as [draw, control, path, branch]. Every episode uses the same."""

    shift: Any
    rounding: Any
    hold: Any


def random_perturbations(dynamics: Dynamics, width: int, seed: int = 0) -> Perturbations:
    """A plant with few possible actions tries them all."""
    task, rng = dynamics.task, np.random.default_rng(seed)
    listed = all(stepped(dynamics, control) for control in task.controls) and task.action_count <= MOST_BRANCHES
    shape = (31, len(task.controls), width, task.action_count if listed else MOST_BRANCHES)
    if listed:
        choices = np.unravel_index(np.arange(task.action_count), [len(control.levels) for control in task.controls])
        shares = np.array([c.levels[choice] / c.high for c, choice in zip(task.controls, choices, strict=True)])
        return Perturbations(None, np.broadcast_to(shares[:, None], shape).astype(np.float32), None)
    shift = (
        rng.standard_normal(shape) * LEAST_SHIFT * (MOST_SHIFT / LEAST_SHIFT) ** rng.random((shape[0], 1, *shape[2:]))
    )
    shift[rng.random(shape) < OFF_SHARE] = -1.0
    hold = rng.random(shape) < HOLD_SHARE
    shift[..., 0], hold[..., 0] = 0.0, False
    return Perturbations(shift.astype(np.float32), rng.random(shape, np.float32), hold)


def stepped(dynamics: Dynamics, control: Control) -> bool:
    return dynamics.task.discrete or control.on_off or isinstance(control, SteppedControl)


def search(
    dynamics: Dynamics, problem: Problem, guide: Guide, perturbations: Perturbations, last: Any, known: Any
) -> Any:
    """The best path's levels, as [step, control, episode], after the `last` levels that ran.

    One path always follows the `known` levels, and any other may copy them. So the result is no worse.
    """
    width, branches, count = perturbations.rounding.shape[2], perturbations.rounding.shape[3] + 1, len(last[0])
    episodes = jnp.arange(count)[:, None]

    def grow(paths: tuple[Any, ...], given: tuple[Any, ...]) -> tuple[tuple[Any, ...], Any]:
        (state, before, earned), (index, *ahead) = paths, given
        row, active, here, usual = jax.tree.map(lambda each: each[..., None, None], ahead)
        state, before = jax.tree.map(lambda each: each[..., None], (state, before))
        departures = [state[name] - here.states[i] for i, name in enumerate(dynamics.steered)]
        drawn = jax.tree.map(lambda each: each[index % len(each)], perturbations)
        levels = _branches(dynamics, steered_to(here.shares, here.gains, departures), before, drawn)
        levels = jnp.concatenate([levels, usual + 0 * levels[..., :1]], axis=-1)
        after, reward, excesses, weights = dynamics.advance(row, state, list(levels))
        tightened = jnp.stack(excesses) + problem.margin[..., None, None]
        total = earned[..., None] + active * (reward - penalty(tightened, weights, problem.softness[..., None, None]))
        off = [after[name] - here.after[i] for i, name in enumerate(dynamics.steered)]
        bent = [here.slope[i] + sum(here.curvature[i, j] * o for j, o in enumerate(off)) / 2 for i in range(len(off))]
        merit = (total - sum(o * b for o, b in zip(off, bent, strict=True))).reshape(count, -1)

        cell = _cell(dynamics, after, excesses).reshape(count, -1)
        best = jnp.full((count, CELLS), -jnp.inf).at[episodes, cell].max(merit)[episodes, cell]
        # Twins tie, so the last of a cell's best stands for it.
        places = jnp.arange(width * branches)
        winner = jnp.full((count, CELLS), -1).at[episodes, cell].max(jnp.where(merit >= best, places, -1))
        kept = jax.lax.top_k(jnp.where(winner[episodes, cell] == places, merit, merit - _OUTRANKED), width)[1]
        kept = kept.at[:, -1].set(width * branches - 1)
        paths = jax.tree.map(
            lambda each: each.reshape(*each.shape[:-2], -1)[..., episodes, kept], (after, levels, total)
        )
        return (*paths[:2], paths[2] - paths[2][:, :1]), (kept // branches, paths[1])

    def back(path: Any, chosen: tuple[Any, Any]) -> tuple[Any, Any]:
        return chosen[0][episodes[:, 0], path], chosen[1][:, episodes[:, 0], path]

    root = jax.tree.map(lambda each: jnp.repeat(each[..., None], width, -1), (problem.first, last, jnp.zeros(count)))
    given = (jnp.arange(len(problem.rows)), problem.rows, problem.active, guide, known)
    return jax.lax.scan(back, jnp.zeros(count, int), jax.lax.scan(grow, root, given)[1], reverse=True)[1]


def _branches(dynamics: Dynamics, shares: Any, before: Any, perturbations: Perturbations) -> Any:
    """Shift each share, and round it up or down at random to a level that its control has."""
    levels = []
    for index, (control, relaxed) in enumerate(zip(dynamics.task.controls, dynamics.controls, strict=True)):
        if perturbations.shift is None:
            levels.append(perturbations.rounding[index] * control.high + 0 * shares[index])
            continue
        wanted = jnp.clip(jnp.clip(shares[index], 0, 1) + perturbations.shift[index], 0, 1) * control.high
        steps = np.maximum(control.levels[1:], relaxed.low) if stepped(dynamics, control) else [relaxed.low]
        level: Value = 0.0
        for lower, upper in zip([0.0, *steps], steps, strict=False):
            level = jnp.where(wanted > lower + perturbations.rounding[index] * (upper - lower), upper, level)
        level = level if stepped(dynamics, control) else jnp.where(wanted > relaxed.low, wanted, level)
        levels.append(jnp.where(perturbations.hold[index], before[index], level))
    return jnp.stack(levels)


def _cell(dynamics: Dynamics, after: dict[str, Value], excesses: list[Value]) -> Any:
    cell: Value = sum(after[name] for name in dynamics.equipment if name.endswith("_running"))
    for index, (low, high) in enumerate(dynamics.task.bands.values()):
        place = jnp.floor(excesses[2 * index] * (CELLS_ACROSS_BAND / max(high - low, 1.0)))
        cell = cell + place * (len(dynamics.controls) + 1) * 17**index
    return cell.astype(int) % CELLS
