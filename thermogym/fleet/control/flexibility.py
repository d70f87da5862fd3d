"""How much a fleet can shed, for how long, and with what rebound."""

from collections.abc import Mapping, Sequence
from itertools import product

import numpy as np

from thermogym.data.series import DAY_S, HOUR_S
from thermogym.fleet.control.priority import Priority
from thermogym.fleet.fleet import Fleet
from thermogym.fleet.grid import REBOUND_H
from thermogym.fleet.run import Run
from thermogym.seeds import TRAINING

SHARES, NOTICES_H = (0.1, 0.2, 0.3, 0.5, 0.75), (0.0, 4.0)
START_H, LONGEST_H = 17.0, 4.0
# It holds while the sum is within this share of the baseline of its goal, and at most this share more of the members
# are outside their bands than under thermostats. A miss counts if it lasts.
POWER_TOLERANCE, OUTSIDE_TOLERANCE = 0.05, 0.05
LASTING_S, MEMBERS, MEMBERS_IN_SEARCH, MOST_EPISODES = 900.0, 1000, 256, 3
# In halves of a band.
LIMITS, STORED = (0.3, 0.8, 2.0), (0.2, 0.5, 0.9)


def flexibility(fleet: Fleet, seeds: Sequence[int]) -> dict[str, np.ndarray]:
    """A row for each share of the baseline and each notice. The time is the shortest in the episodes of these seeds.

    `priority` sheds. How far it may move set points is whatever holds longest in training episodes.
    """
    small, large = (_for_a_day(fleet, most) for most in (MEMBERS_IN_SEARCH, MEMBERS))
    roles = list(dict.fromkeys(role.removesuffix("_temp") for group in fleet.groups for role in group.plant.bands))
    tried = np.array(list(product(SHARES, (0.0, *STORED), *[LIMITS] * len(roles))))
    held = np.min([_shed(small, seed, roles, tried, np.inf, searching=True)[0] for seed in TRAINING[:2]], axis=0)
    chosen = tried[
        [
            np.where((tried[:, 0] == share) & (notice_h > 0 or tried[:, 1] == 0), held, -1).argmax()
            for notice_h, share in product(NOTICES_H, SHARES)
        ]
    ]
    seeds, step_h = seeds[:MOST_EPISODES], fleet.step_s / HOUR_S
    held = np.min([_shed(large, seed, roles, chosen, np.inf)[0] for seed in seeds], axis=0)
    # Notice can be ignored.
    unwarned = np.arange(len(chosen)) % len(SHARES)
    better = np.where(held[unwarned] > held, unwarned, np.arange(len(chosen)))
    chosen, held = chosen[better], held[better]
    found = np.mean([_shed(large, seed, roles, chosen, held)[1] for seed in seeds], axis=0)
    usual_kw, rebound_kw, rebound_kwh = found * (fleet.typical_power_w / large.typical_power_w / 1000)
    return {
        "notice_h": np.repeat(NOTICES_H, len(SHARES)),
        "share": chosen[:, 0],
        "shed_kw": chosen[:, 0] * usual_kw,
        "held_h": held * step_h,
        "rebound_kw": np.where(held, rebound_kw, np.nan),
        "rebound_kwh": np.where(held, rebound_kwh * step_h, np.nan),
    }


def _for_a_day(fleet: Fleet, members: int) -> Fleet:
    size, steps = max(members, len(fleet.groups)), fleet.task.clock.whole_steps(DAY_S)
    return fleet.cut_to(size, steps, control="each", demand_cap=None, regulation=None)


def _shed(
    fleet: Fleet, seed: int, roles: Sequence[str], cases: np.ndarray, steps: float | np.ndarray, searching: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The steps for which each case holds. Then its mean baseline, and its highest and summed power above the
    thermostats' once it is let go after `steps`. A case is a share, what is stored, and each role's limit."""
    # The last copy is left to its thermostats.
    shares, stored, *limits = np.vstack([cases, np.zeros(cases.shape[1])]).T[..., None]
    knobs: Mapping[str, np.ndarray] = {
        f"{role}_{name}": value
        for role, limit in zip(roles, limits, strict=True)
        for name, value in (("stored", stored), ("less_if_resting", limit), ("less_if_running", limit))
    }
    whole_steps = fleet.task.clock.whole_steps
    first, longest, notice, after = (whole_steps(h * HOUR_S) for h in (START_H, LONGEST_H, NOTICES_H[-1], REBOUND_H))
    # The search looks further, to part cases that would tie, and stores with care, to leave a margin for other days.
    longest += after * searching
    ends = first + np.append(np.broadcast_to(np.minimum(steps, longest), len(cases)), 0).astype(int)[:, None]
    run, agent = Run(fleet, len(shares)), Priority(fleet, knobs)
    rows, memory, misses = run.reset(seed), None, np.full((2, len(shares), fleet.episode_steps), -1.0)
    baseline_w = run.request.baseline_w
    for step in range(min(first + longest + after * np.isfinite(steps).all(), fleet.episode_steps)):
        goal_w = np.where((first <= step) & (step < ends), (1 - shares) * baseline_w[step], np.inf)
        storing = np.clip(2 + 2 * (step - first) / notice, 0, 1) * (step < ends)
        actions, memory = agent.within(rows, memory, storing, -np.inf, goal_w / fleet.typical_power_w)
        rows, _, (power_w, *_) = run.step(actions)
        if step >= first - notice:
            outside = (run.members()["violation_kh"] > 0).mean(axis=1)
            allowed = OUTSIDE_TOLERANCE * (0.5 if searching and step < first else 1.0)
            over = np.maximum(power_w - goal_w[:, 0], -baseline_w[step]) / max(baseline_w[step], 1e-9)
            misses[:, :, step] = outside - outside[-1] - allowed, over - POWER_TOLERANCE
    windows = np.lib.stride_tricks.sliding_window_view(misses, whole_steps(LASTING_S), axis=-1)
    failed = ((windows[..., 0] > 0) & (windows.mean(axis=-1) > 0)).any(axis=0)
    failed[:, min(first + longest, failed.shape[1] - 1)] = True
    held = np.maximum(failed.argmax(axis=1)[:-1] - first, 0)
    if not np.isfinite(steps).all():
        return held, np.empty(0)
    above_w = [(run.power_w[case] - run.power_w[-1])[end : end + after] for case, end in enumerate(ends[:-1, 0])]
    usual_w = [baseline_w[first : max(end, first + 1)].mean() for end in ends[:-1, 0]]
    return held, np.array([usual_w, list(map(np.max, above_w)), list(map(np.sum, above_w))])
