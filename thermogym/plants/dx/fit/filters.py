"""The filters that leave steady running: three of ours, then the six of Min and Kim (2025), Table 3.

A derived threshold is set for each step, and wide of what the unit usually does there: one that cut into
ordinary scatter would select rows by their outcome, and so flatten every fitted slope.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from thermogym.data.logs.times import GAP_STEPS, usual_step
from thermogym.plants.dx.options import PAPER_THRESHOLDS, FilterOptions

OVER_RATED = 1.15
COMPLETE, RUNNING = "complete", "running"
SETTLED, TEMP_DROP, CAPACITY = "settled", "5. temperature drop", "6. capacity"
_FEWEST_ROWS_IN_STEP = 30
_CHANGE_SHARES = {"stage": 0.05, "fan_speed": 0.1, "airflow": 0.2}
# A row that ends in a stop holds part of it, and a logged stage may lag the compressor.
_BEFORE_CHANGE = pd.Timedelta(minutes=1)
_KDE_BINS = 4096


Limits = dict[str, tuple[float, float]]


class _Verdict(NamedTuple):
    """The rows that fail a filter, what a kept row satisfies and where that came from; or why it didn't run."""

    failed: pd.Series | bool = False
    rule: str = ""
    source: str = ""
    skipped: str = ""
    limits: Limits | None = None


def apply_filters(rows: pd.DataFrame, options: FilterOptions) -> tuple[pd.DataFrame, pd.DataFrame, dict[str, Limits]]:
    """The rows with `removed_by` and `kept`, a table of the filters, and each filter's limits."""
    rows, table, limits = rows.assign(removed_by="", kept=True), [], {}
    for name, column, judge in _FILTERS:
        verdict = judge(rows, options) if column in rows else _Verdict(skipped=f"the log has no {column}")
        failed, limits[name] = rows["kept"] & verdict.failed, verdict.limits or {}
        rows.loc[failed, ["removed_by", "kept"]] = name, False
        table.append((name, verdict.rule, verdict.source, failed.sum(), verdict.skipped, rows["kept"].sum()))
    return rows, pd.DataFrame(table, columns=["name", "rule", "source", "removed", "skipped", "left"]), limits


def step_columns(rows: pd.DataFrame) -> list[str]:
    """The columns that tell a unit's steps apart: its stage and fan speed or, lacking both, its airflow."""
    return list(rows.filter(["stage", "fan_speed"])) or list(rows.filter(["airflow"]))


def cooling_column(rows: pd.DataFrame) -> str:
    """Total capacity or, in a log without the humidities that it needs, its sensible part."""
    return "capacity" if "capacity" in rows else "sensible"


def density(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A grid and the Gaussian kernel density on it, with Scott's bandwidth. Binned, so its cost is linear."""
    bandwidth = max(float(np.std(values)) * len(values) ** -0.2, 1e-3)
    span = (values.min() - 4 * bandwidth, values.max() + 4 * bandwidth)
    heights, edges = np.histogram(values, _KDE_BINS, span, density=True)
    return (edges[:-1] + edges[1:]) / 2, gaussian_filter1d(heights, bandwidth / (edges[1] - edges[0]), mode="constant")


def _by_step(rows: pd.DataFrame, values: pd.Series) -> dict[str, pd.Series]:
    groups = values[rows["kept"]].dropna().groupby(rows["step"], observed=True)
    return {str(step): group for step, group in groups if len(group) >= _FEWEST_ROWS_IN_STEP}


def _within(rows: pd.DataFrame, values: pd.Series, limits: Limits, rule: str, source: str) -> _Verdict:
    """A row whose value is missing, or whose step has no limits, is not judged."""
    if not limits:
        return _Verdict(skipped=f"no step has the {_FEWEST_ROWS_IN_STEP} rows that a derived threshold needs")
    low, high = pd.DataFrame(limits).reindex(columns=rows["step"].astype(str)).to_numpy()
    return _Verdict((values < low) | (values > high), rule, source, limits=limits)


def _at_least(
    rows: pd.DataFrame, values: pd.Series, given: tuple[float, str] | None, rule: str, derive: Callable, how: str
) -> _Verdict:
    lowest, source = {step: derive(group) for step, group in _by_step(rows, values).items()}, f"derived: {how}"
    if given:
        lowest, source = dict.fromkeys(rows["step"].cat.categories, given[0]), given[1]
    limits = {step: (np.nextafter(low, np.inf) if ">" in rule else low, np.inf) for step, low in lowest.items()}
    return _within(rows, values, limits, rule.format(_span(list(lowest.values()))), source)


def _complete(rows: pd.DataFrame, options: FilterOptions) -> _Verdict:
    wanted = ["indoor_temp", "outdoor_temp", "airflow", "stage", "indoor_humidity_ratio", cooling_column(rows)]
    return _Verdict(rows.filter(wanted).isna().any(axis=1), f"has {', '.join(rows.filter(wanted))}", "ours")


def _running(rows: pd.DataFrame, options: FilterOptions) -> _Verdict:
    levels = rows.filter(["stage", "fan_speed"])
    off, rules = (levels == 0).any(axis=1), [f"{name} > 0" for name in levels]
    shares = pd.Series({"airflow": 0.05, "power": 0.1, cooling_column(rows): 0.05})
    peaks = rows[~off].reindex(columns=shares.index).quantile(0.99)
    for name, floor in (shares * peaks).dropna().clip(lower=0).items():
        off |= rows[name] <= floor
        rules.append(f"{name} > {_span([floor])} {'m³/s' if name == 'airflow' else 'W'}")
    return _Verdict(off, ", ".join(rules), "ours: 5% of the 99th percentile, and 10% for power")


def _settled(rows: pd.DataFrame, options: FilterOptions) -> _Verdict:
    minutes, unwatched = options.settle_minutes, pd.isna(rows.get("discharge_temp"))
    if not minutes or not (rows["kept"] & unwatched).any():
        return _Verdict(skipped="filter 1 sees the start-ups" if minutes else "settle_minutes is 0")
    # Rows that a join added for another file's clock have no readings, and say nothing of a stop.
    runs = rows[rows["removed_by"] != COMPLETE].groupby("run")
    near = pd.concat([_near_change(run, pd.Timedelta(minutes=minutes)) for _, run in runs])
    rule = f"{minutes:g} min or more after a start, a gap or a change of step, and over 1 min before a stop or change"
    return _Verdict(near.reindex(rows.index, fill_value=False) & unwatched, rule, "ours, in place of filter 1")


def _near_change(run: pd.DataFrame, settle: pd.Timedelta) -> pd.Series:
    time, changed = run["time"], run["kept"].astype(int).diff().abs() > 0
    for name in step_columns(run):
        level = run[name].ffill()
        changed |= level.diff().abs() > _CHANGE_SHARES[name] * np.maximum(level, level.shift())
    resumed = ~(time.diff() <= max(GAP_STEPS * usual_step(time), settle))
    since = time - time.where(changed | resumed).ffill()
    until = time.where(changed).shift(-1).bfill() - time
    return (since < settle) | (until <= _BEFORE_CHANGE)


def _warm(rows: pd.DataFrame, options: FilterOptions) -> _Verdict:
    def warmed_up(discharge: pd.Series) -> float:
        # Start-ups can be much of a step's rows, so its spread is taken from the hot side only.
        usual, hot = discharge.quantile([0.5, 0.84])
        return usual - max(0.15 * (usual - rows["outdoor_temp"][discharge.index].median()), 3 * (hot - usual))

    how = "each step's median, less 15% of its rise over outdoors or, if more, three robust standard deviations"
    given = options.threshold("min_discharge_temp")
    return _at_least(rows, rows["discharge_temp"], given, "discharge_temp ≥ {} °C", warmed_up, how)


def _flowing(rows: pd.DataFrame, options: FilterOptions) -> _Verdict:
    how = "a tenth of each step's median, as an idle meter wanders around zero"
    given, rule = options.threshold("min_refrigerant_flow"), "refrigerant_flow > {} kg/s"
    return _at_least(rows, rows["refrigerant_flow"], given, rule, lambda flow: 0.1 * flow.median(), how)


def _mild(rows: pd.DataFrame, options: FilterOptions) -> _Verdict:
    highest, source = options.threshold("max_outdoor_temp") or (
        max(PAPER_THRESHOLDS["max_outdoor_temp"], _fences(rows.loc[rows["kept"], "outdoor_temp"])[1]),
        "derived: the upper fence, and no less than the paper's 40 °C",
    )
    return _Verdict(rows["outdoor_temp"] > highest, f"outdoor_temp ≤ {_span([highest])} °C", source)


def _rejecting(rows: pd.DataFrame, options: FilterOptions) -> _Verdict:
    def least_rise(rise: pd.Series) -> float:
        return min(rise.median() / 2, max(_fences(rise)[0], rise.median() / 4))

    how = "each step's lower fence, kept between a quarter and half of its median"
    given, rule = options.threshold("min_condenser_rise"), "the condenser's air warms by ≥ {} K"
    return _at_least(rows, rows["outdoor_exhaust_temp"] - rows["outdoor_temp"], given, rule, least_rise, how)


def _usual_drop(rows: pd.DataFrame, options: FilterOptions) -> _Verdict:
    drop, given = rows["indoor_temp"] - rows["supply_temp"], options.threshold("temp_drop_band")
    limits = {}
    for step, group in _by_step(rows, drop).items():
        grid, heights = density(group.to_numpy())
        mode, (low, high) = float(grid[heights.argmax()]), _fences(group)
        band = given[0] if given else max(PAPER_THRESHOLDS["temp_drop_band"], mode - low, high - mode)
        limits[step] = (mode - band, mode + band)
    bands = _span([(high - low) / 2 for low, high in limits.values()])
    source = given[1] if given else "derived: out to each step's farther fence, and no less than the paper's 2 K"
    return _within(rows, drop, limits, f"the air's drop is within {bands} K of its step's mode", source)


def _possible(rows: pd.DataFrame, options: FilterOptions) -> _Verdict:
    cooling, steps = rows[cooling_column(rows)], rows["step"].cat.categories
    if options.max_capacity:
        highest, source = dict.fromkeys(steps, options.max_capacity), "given"
    elif percentile := options.capacity_percentile:
        highest = dict.fromkeys(steps, cooling[rows["kept"]].quantile(percentile / 100))
        source = f"percentile {percentile:g}, which drops rows even if all are valid"
    elif rated := options.threshold("rated_capacity"):
        highest, source = dict.fromkeys(steps, OVER_RATED * rated[0]), f"115% of the rated capacity ({rated[1]})"
    else:
        groups = _by_step(rows, cooling)
        highest = {step: max(OVER_RATED * group.median(), _fences(group)[1]) for step, group in groups.items()}
        source = "derived: each step's upper fence, and no less than 115% of its median"
    limits = {step: (-np.inf, high) for step, high in highest.items()}
    return _within(rows, cooling, limits, f"{cooling.name} ≤ {_span(list(highest.values()))} W", source)


# In the order applied, each with the column that it needs.
_FILTERS = (
    (COMPLETE, "step", _complete),
    (RUNNING, "step", _running),
    (SETTLED, "time", _settled),
    ("1. discharge temperature", "discharge_temp", _warm),
    ("2. refrigerant flow", "refrigerant_flow", _flowing),
    ("3. outdoor temperature", "outdoor_temp", _mild),
    ("4. condenser rise", "outdoor_exhaust_temp", _rejecting),
    (TEMP_DROP, "supply_temp", _usual_drop),
    (CAPACITY, "step", _possible),
)


def _fences(values: pd.Series) -> tuple[float, float]:
    """The 10th to 90th percentile, with that span added at each end: ±3.8 standard deviations of a normal."""
    low, high = values.quantile([0.1, 0.9])
    return 2 * low - high, 2 * high - low


def _span(values: list[float]) -> str:
    ends = (min(values, default=np.nan), max(values, default=np.nan))
    return " to ".join(dict.fromkeys(f"{end:,.0f}" if abs(end) >= 1000 else f"{end:.3g}" for end in ends))
