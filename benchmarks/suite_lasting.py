"""Does the oracle's saving on each task of the suite last? python benchmarks/suite_lasting.py [TASK...]

It plays the thermostat and the oracle on validation seeds, for the task's episode and for one five times as long, each
with a thermostat tuned for that length. Seeds are added until the ratio of the savings is known well enough, whatever
that ratio is. Finished blocks are kept in build/lasting; delete it after changing an environment or either agent.
Without TASK, it writes suite_lasting.md beside this file.
"""

import sys
from pathlib import Path

import numpy as np

import thermogym
from thermogym.agents.fingerprint import fingerprint
from thermogym.agents.planning.oracle import Oracle
from thermogym.agents.rollout import play
from thermogym.bench.statistics import paired_difference
from thermogym.bench.suite.tables import as_markdown
from thermogym.bench.suite.tasks import VERSION, chosen
from thermogym.envs.vector import NativeVectorEnv
from thermogym.seeds import VALIDATION
from thermogym.tasks.timing.days import YEAR_DAYS

KEPT = Path(__file__).resolve().parents[1] / "build" / "lasting"
LONGER, TOLERANCE = 5, 0.1
BLOCK, STRETCHES, MOST_BLOCKS, STANDARD_ERROR = 32, 8, 4, 0.05
SCORES = ("settled_cost", "return", "settlement_kwh", "energy_kwh")
PAGE = f"""# Do the suite's savings last?

A short episode can flatter a controller, which may use up stored cold and leave the bill to the next day. So the
oracle's saving in settled cost on each task of `{VERSION}` should be within a tenth of its saving in an episode
{LONGER} times as long.

`python benchmarks/suite_lasting.py` writes this page. All results are simulated, on validation seeds, with a
thermostat tuned for each length. Both lengths play the same seeds, which are added {BLOCK} at a time until the ratio's
standard error is under {STANDARD_ERROR}, or there are {BLOCK * MOST_BLOCKS}. Brackets hold 95% bootstrap intervals.
The gain is in return, which scores rest on, and which also counts violation and starts.

Day-ahead prices differ much between days. So there, each long episode's days are also played as {LONGER} short ones in
turn, in stretches spread over the year, and the bootstrap resamples whole stretches.

Candidates that failed this check were left out: `cold-room` and `heat-pump-house` under `time-of-use`, and `nist` and
`heat-pump-house` with a demand charge. So the suite has no task on heating.

"""


def played(task, factor, block):
    """[agent, score, sample]. A sample is an episode or, with dated prices, a stretch of days."""
    keywords = task.keywords | {"episode_hours": factor * task.keywords["episode_hours"]}
    envs, seeds = NativeVectorEnv(task.id, BLOCK, **keywords), VALIDATION[BLOCK * block : BLOCK * (block + 1)]
    if (file := KEPT / f"{fingerprint(envs.task)}-{block}.npy").exists():
        return np.load(file)
    thermostat = thermogym.agents.make("thermostat", envs)

    def scores(envs, seeds):
        found = [play(envs, agent, seeds).scores for agent in (thermostat, Oracle(envs, thermostat))]
        return np.array([[each[name] for name in SCORES] for each in found])

    def stretch(index):
        """Left to themselves, the two lengths would be given different days, and so different prices."""
        days, own = task.keywords["episode_hours"] // 24, seeds[index::STRETCHES]
        first = YEAR_DAYS * (index * MOST_BLOCKS + block) // (STRETCHES * MOST_BLOCKS)
        starts = [day % YEAR_DAYS for day in range(first, first + LONGER * days, factor * days)]
        pieces = [scores(NativeVectorEnv(task.id, len(own), start_day=day, **keywords), own) for day in starts]
        return np.mean(pieces, axis=(0, -1))

    dated = envs.task.clock.days.dated
    found = np.stack([stretch(index) for index in range(STRETCHES)], axis=-1) if dated else scores(envs, seeds)
    KEPT.mkdir(parents=True, exist_ok=True)
    np.save(file, found)
    return found


def row(task):
    blocks, rng = [], np.random.default_rng(0)
    for block in range(MOST_BLOCKS):
        blocks.append([played(task, factor, block) for factor in (1, LONGER)])
        found = np.concatenate(blocks, axis=-1)  # [length, agent, score, episode]
        costs, count = found[:, :, 0], found.shape[-1]
        resampled = costs[..., rng.integers(count, size=(2000, count))].mean(axis=-1)
        ratios = np.divide(*(1 - resampled[:, 1] / resampled[:, 0]))
        if ratios.std() < STANDARD_ERROR:
            break
    short, long = 100 * (1 - costs[:, 1].mean(axis=-1) / costs[:, 0].mean(axis=-1))
    gains = [paired_difference(each[1, 1], each[0, 1], percent=True) for each in found]
    return {
        "Task": task.name,
        "Hours": str(task.keywords["episode_hours"]),
        "Seeds": str(BLOCK * len(blocks)),
        "Saving, %": f"{short:.1f}",
        "When longer, %": f"{long:.1f}",
        "Ratio": "{:.2f} [{:.2f}, {:.2f}]".format(short / long, *np.percentile(ratios, [2.5, 97.5])),
        "Lasts": "yes" if abs(short / long - 1) <= TOLERANCE else "no",
        "Gain, %": "{:.1f} [{:.1f}, {:.1f}]".format(*gains[0]),
        "Gain when longer, %": f"{gains[1].mean:.1f}",
        "Oracle's settlement, % of its energy": f"{100 * found[0, 1, 2].mean() / found[0, 1, 3].mean():z.1f}",
    }


if __name__ == "__main__":
    rows = []
    for task in chosen(sys.argv[1:] or None):
        rows.append(row(task))
        print(*rows[-1].values(), sep=" | ", flush=True)
    if not sys.argv[1:]:
        Path(__file__).with_suffix(".md").write_text(PAGE + as_markdown(rows), encoding="utf-8")
    sys.exit(any(each["Lasts"] == "no" for each in rows))
