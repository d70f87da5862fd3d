"""The filters that leave steady running: three of ours, then the six of Min and Kim (2025), Table 3.

A derived threshold is set for each step, and wide of what the unit usually does there: one that cut into
ordinary scatter would select rows by their outcome, and so flatten every fitted slope.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from thermogym.data.logs.times import GAP_STEPS, usual_step
from thermogym.plants.dx.fit.filter_options import PAPER_THRESHOLDS, FilterSettings

OVER_RATED = 1.15
COMPLETE, RUNNING = "complete", "running"
SETTLED, TEMP_DROP, CAPACITY = "settled", "5. temperature drop", "6. capacity"
_FEWEST_ROWS_IN_STEP = 30
_OFF_SHARES = {"airflow": 0.05, "power": 0.1, "capacity": 0.05}
_CHANGE_SHARES = {"stage": 0.05, "fan_speed": 0.1, "airflow": 0.2}
# A row that ends in a stop holds part of it, and a logged stage may lag the compressor.
_BEFORE_CHANGE = pd.Timedelta(minutes=1)
_KDE_BINS = 4096


@dataclass(frozen=True)
class Filter:
    """What one filter did to the rows that the earlier ones left.

    Attributes:
        rule: What a kept row satisfies, with the threshold.
        source: Where the threshold came from.
        skipped: Why the filter did not run, or "".
        limits: For each step, the lowest and highest value kept.
    """

    name: str
    rule: str = ""
    source: str = ""
    removed: int = 0
    skipped: str = ""
    limits: dict[str, tuple[float, float]] = field(default_factory=dict, repr=False)


def apply_filters(rows: pd.DataFrame, settings: FilterSettings) -> tuple[pd.Series, list[Filter]]:
    """The name of the filter that removed each row, or "", and an account of each filter."""
    sieve = _Sieve(rows, settings)
    for apply in (_complete, _running, _settled, _warm, _flowing, _mild, _rejecting, _usual_drop, _possible):
        apply(sieve)
    return sieve.removed_by, sieve.filters


def cooling_column(rows: pd.DataFrame) -> str:
    """Total capacity or, in a log without the humidities that it needs, its sensible part."""
    return "capacity" if "capacity" in rows else "sensible"


def density(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A grid and the Gaussian kernel density on it, with Scott's bandwidth. Binned, so its cost is linear."""
    bandwidth = max(float(np.std(values)) * len(values) ** -0.2, 1e-3)
    span = (values.min() - 4 * bandwidth, values.max() + 4 * bandwidth)
    heights, edges = np.histogram(values, _KDE_BINS, span, density=True)
    return (edges[:-1] + edges[1:]) / 2, gaussian_filter1d(heights, bandwidth / (edges[1] - edges[0]), mode="constant")


class _Sieve:
    def __init__(self, rows: pd.DataFrame, settings: FilterSettings) -> None:
        self.rows, self.settings = rows, settings
        self.kept = pd.Series(True, rows.index)
        self.off = ~self.kept
        self.removed_by = pd.Series("", rows.index, dtype=object)
        self.filters: list[Filter] = []

    def lacks(self, name: str, column: str) -> bool:
        if column not in self.rows:
            self.skip(name, f"the log has no {column}")
        return column not in self.rows

    def skip(self, name: str, reason: str) -> None:
        self.filters.append(Filter(name, skipped=reason))

    def remove(
        self, name: str, failed: pd.Series, rule: str, source: str, limits: dict[str, tuple[float, float]] | None = None
    ) -> None:
        failed = failed & self.kept
        self.removed_by[failed] = name
        self.kept &= ~failed
        self.filters.append(Filter(name, rule, source, int(failed.sum()), limits=limits or {}))

    def by_step(self, values: pd.Series, fewest: int = _FEWEST_ROWS_IN_STEP) -> dict[str, pd.Series]:
        groups = values[self.kept].dropna().groupby(self.rows["step"], observed=True)
        return {str(step): group for step, group in groups if len(group) >= fewest}

    def keep_within(
        self, name: str, values: pd.Series, limits: dict[str, tuple[float, float]], rule: str, source: str
    ) -> None:
        """A row whose value is missing, or whose step has no limits, is not judged."""
        if not limits:
            self.skip(name, f"no step has the {_FEWEST_ROWS_IN_STEP} rows that a derived threshold needs")
            return
        low, high = (
            self.rows["step"].map({step: ends[end] for step, ends in limits.items()}).astype(float) for end in (0, 1)
        )
        self.remove(name, (values < low) | (values > high), rule, source, limits)

    def keep_from(
        self, name: str, values: pd.Series, setting: str, rule: str, derive: Callable[[pd.Series], float], how: str
    ) -> None:
        if given := self.settings.threshold(setting):
            lowest, source = dict.fromkeys(self.rows["step"].cat.categories, given[0]), given[1]
        else:
            lowest, source = {step: derive(group) for step, group in self.by_step(values).items()}, f"derived: {how}"
        limits = {step: (np.nextafter(low, np.inf) if ">" in rule else low, np.inf) for step, low in lowest.items()}
        self.keep_within(name, values, limits, rule.format(_span(list(lowest.values()))), source)


def _complete(sieve: _Sieve) -> None:
    wanted = ("indoor_temp", "outdoor_temp", "airflow", "stage", "indoor_humidity_ratio", cooling_column(sieve.rows))
    needed = [name for name in wanted if name in sieve.rows]
    sieve.remove(COMPLETE, sieve.rows[needed].isna().any(axis=1), f"has {', '.join(needed)}", "ours")


def _running(sieve: _Sieve) -> None:
    rows = sieve.rows
    levels = [name for name in ("stage", "fan_speed") if name in rows]
    switched_off = (rows[levels] == 0).any(axis=1)
    sieve.off, rules = switched_off, [f"{name} > 0" for name in levels]
    for kind, share in _OFF_SHARES.items():
        name = cooling_column(rows) if kind == "capacity" else kind
        if name in rows and (peak := rows.loc[~switched_off, name].quantile(0.99)) > -np.inf:
            floor = max(share * peak, 0.0)
            sieve.off = sieve.off | (rows[name] <= floor)
            rules.append(f"{name} > {_span([floor])} {'m³/s' if name == 'airflow' else 'W'}")
    sieve.remove(RUNNING, sieve.off, ", ".join(rules), "ours: 5% of the 99th percentile, and 10% for power")


def _settled(sieve: _Sieve) -> None:
    name, rows, minutes = SETTLED, sieve.rows, sieve.settings.settle_minutes
    if sieve.lacks(name, "time"):
        return
    unwatched = rows["discharge_temp"].isna() if "discharge_temp" in rows else pd.Series(True, rows.index)
    if not minutes or not unwatched[sieve.kept].any():
        sieve.skip(name, "filter 1 sees the start-ups" if minutes else "settle_minutes is 0")
        return
    # Rows that a join added for another file's clock have no readings, and say nothing of a stop.
    state = rows.assign(off=sieve.off)[sieve.removed_by != COMPLETE]
    near = [_near_change(run, pd.Timedelta(minutes=minutes)) for _, run in state.groupby("run")]
    failed = pd.concat([*near, pd.Series([], dtype=bool)]).reindex(rows.index, fill_value=False) & unwatched
    rule = f"{minutes:g} min or more after a start, a gap or a change of step, and over 1 min before a stop or change"
    sieve.remove(name, failed, rule, "ours, in place of filter 1")


def _near_change(run: pd.DataFrame, settle: pd.Timedelta) -> pd.Series:
    time = run["time"]
    changed = run["off"].astype(int).diff().abs() > 0
    for name in [name for name in ("stage", "fan_speed") if name in run] or run.columns.intersection(["airflow"]):
        level = run[name].ffill()
        changed |= level.diff().abs() > _CHANGE_SHARES[name] * np.maximum(level, level.shift())
    resumed = ~(time.diff() <= max(GAP_STEPS * usual_step(time), settle))
    since = time - time.where(changed | resumed).ffill()
    until = time.where(changed).shift(-1).bfill() - time
    return (since < settle) | (until <= _BEFORE_CHANGE)


def _warm(sieve: _Sieve) -> None:
    def warmed_up(discharge: pd.Series) -> float:
        # Start-ups can be much of a step's rows, so its spread is taken from the hot side only.
        usual, hot = discharge.quantile([0.5, 0.84])
        outdoor = sieve.rows["outdoor_temp"][discharge.index].median()
        return usual - max(0.15 * (usual - outdoor), 3 * (hot - usual))

    if not sieve.lacks(name := "1. discharge temperature", "discharge_temp"):
        how = "each step's median, less 15% of its rise over outdoors or, if more, three robust standard deviations"
        values = sieve.rows["discharge_temp"]
        sieve.keep_from(name, values, "min_discharge_temp", "discharge_temp ≥ {} °C", warmed_up, how)


def _flowing(sieve: _Sieve) -> None:
    if not sieve.lacks(name := "2. refrigerant flow", "refrigerant_flow"):
        sieve.keep_from(
            name,
            sieve.rows["refrigerant_flow"],
            "min_refrigerant_flow",
            "refrigerant_flow > {} kg/s",
            lambda flow: 0.1 * flow.median(),
            "a tenth of each step's median, as an idle meter wanders around zero",
        )


def _mild(sieve: _Sieve) -> None:
    outdoor = sieve.rows["outdoor_temp"]
    highest, source = sieve.settings.threshold("max_outdoor_temp") or (
        max(PAPER_THRESHOLDS["max_outdoor_temp"], _fences(outdoor[sieve.kept])[1]),
        "derived: the upper fence, and no less than the paper's 40 °C",
    )
    sieve.remove("3. outdoor temperature", outdoor > highest, f"outdoor_temp ≤ {_span([highest])} °C", source)


def _rejecting(sieve: _Sieve) -> None:
    if not sieve.lacks(name := "4. condenser rise", "outdoor_exhaust_temp"):
        sieve.keep_from(
            name,
            sieve.rows["outdoor_exhaust_temp"] - sieve.rows["outdoor_temp"],
            "min_condenser_rise",
            "the condenser's air warms by ≥ {} K",
            lambda rise: min(rise.median() / 2, max(_fences(rise)[0], rise.median() / 4)),
            "each step's lower fence, kept between a quarter and half of its median",
        )


def _usual_drop(sieve: _Sieve) -> None:
    if sieve.lacks(TEMP_DROP, "supply_temp"):
        return
    drop, given = sieve.rows["indoor_temp"] - sieve.rows["supply_temp"], sieve.settings.threshold("temp_drop_band")
    limits = {}
    for step, group in sieve.by_step(drop).items():
        grid, heights = density(group.to_numpy())
        mode = float(grid[heights.argmax()])
        low, high = _fences(group)
        band = given[0] if given else max(PAPER_THRESHOLDS["temp_drop_band"], mode - low, high - mode)
        limits[step] = (mode - band, mode + band)
    bands = _span([(high - low) / 2 for low, high in limits.values()])
    source = given[1] if given else "derived: out to each step's farther fence, and no less than the paper's 2 K"
    sieve.keep_within(TEMP_DROP, drop, limits, f"the air's drop is within {bands} K of its step's mode", source)


def _possible(sieve: _Sieve) -> None:
    settings, column = sieve.settings, cooling_column(sieve.rows)
    cooling, steps = sieve.rows[column], sieve.rows["step"].cat.categories
    if settings.max_capacity:
        highest, source = dict.fromkeys(steps, settings.max_capacity), "given"
    elif percentile := settings.capacity_percentile:
        highest = dict.fromkeys(steps, cooling[sieve.kept].quantile(percentile / 100))
        source = f"percentile {percentile:g}, which drops rows even if all are valid"
    elif rated := settings.threshold("rated_capacity"):
        highest, source = dict.fromkeys(steps, OVER_RATED * rated[0]), f"115% of the rated capacity ({rated[1]})"
    else:
        groups = sieve.by_step(cooling)
        highest = {step: max(OVER_RATED * group.median(), _fences(group)[1]) for step, group in groups.items()}
        source = "derived: each step's upper fence, and no less than 115% of its median"
    limits = {step: (-np.inf, high) for step, high in highest.items()}
    sieve.keep_within(CAPACITY, cooling, limits, f"{column} ≤ {_span(list(highest.values()))} W", source)


def _fences(values: pd.Series) -> tuple[float, float]:
    """The 10th to 90th percentile, with that span added at each end: ±3.8 standard deviations of a normal."""
    low, high = values.quantile([0.1, 0.9])
    return 2 * low - high, 2 * high - low


def _span(values: list[float]) -> str:
    ends = (min(values, default=np.nan), max(values, default=np.nan))
    return " to ".join(dict.fromkeys(f"{end:,.0f}" if abs(end) >= 1000 else f"{end:.3g}" for end in ends))
