"""A task's physical parameters, and how `params` and `param_scale` change them for an episode."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from thermogym.compiler.tracing import Stage, Tracer, cut
from thermogym.errors import InputError, require_known
from thermogym.model import check_parameter, unit_of
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Namespace, Value, Values
from thermogym.tasks.episode import Episode, Now
from thermogym.tasks.keywords import LARGEST_NUMBER, span
from thermogym.tasks.machines import Run
from thermogym.tasks.sensors import Reading

if TYPE_CHECKING:
    from thermogym.tasks.interface import Interface

KEYWORDS = ("params", "param_scale")
# The first pattern that fits a name gives its meaning, in which {} is what * stood for.
MEANINGS = {
    "standby_power_w": "electric power with everything off",
    "nominal_cop": "heat moved for each unit of electricity, at which stored heat is settled",
    "reference_temp": "temperature from which stored heat is counted",
    "*_power_w_per_k": "rise in electric power for each kelvin, in the {} term",
    "*_power_w": "electric power of the {} term at full level",
    "*_noise_k": "standard deviation of the noise in {}",
    "*_wall_w_per_k": "conductance between the {} node and the surroundings",
    "*_j_per_k": "heat capacity of the {} node",
    "*_w_per_k": "conductance that ties the {} node to its neighbour",
    "*_load_w": "mean heat that nobody logged, into {}",
    "*_daily_????_w": "a wave of the daily pattern of the heat into {}",
    "*_weekend*_w": "part of what differs at weekends in the heat into {}",
    "*_sd_w": "standard deviation of the random load {}",
    "*_memory_s": "how long the random load {} lasts",
    "*_warm_tail": "how heavy the warm tail of the random load {} is",
    "*_cold_tail": "how heavy the cold tail of the random load {} is",
    "*_busy_???": "a wave of the daily pattern in the size of the random load {}",
    "cooling_w": "cooling at full level",
    "heating_w": "heating at full level",
    "heater_w": "heat that the heater gives at full level",
}
# A settlement's COP follows a change in the equipment by at most this factor, so a dead machine gives no infinity.
_MOST_COP_FACTOR = 20.0
_UNCHANGED = (1.0, 1.0, 0.0, 0.0)
Changes = dict[str, Any]
"""For each parameter, the ends of a factor and the ends of what is then added. Each may vary by environment."""


class Parameter(NamedTuple):
    """One physical parameter of a model. `low` and `high` hold 90% of its draws."""

    unit: str
    meaning: str
    median: float
    low: float
    high: float


class Parameters:
    """Turns a draw into an episode's parameters."""

    def __init__(self, task: Any) -> None:
        self._task, self.names = task, list(task.draws)
        self.changes: Changes = {}

    def read_keywords(self) -> None:
        """Once the task can take a step, which shows the parameters that it has."""
        settings = self._task.settings
        self.changes = self.changed_by({name: getattr(settings, name) for name in KEYWORDS})
        require_known("parameter", *settings.observe_params, among=self.used if settings.observe_params else ())

    @cached_property
    def used(self) -> list[str]:
        """A model also keeps figures that only its fit or its forecasts need."""
        task: Interface = self._task
        xp = Tracer()
        episode = Episode(xp, {name: xp.input(Stage.EPISODE) for name in self.names}, xp.input(Stage.EPISODE))
        first = task.start(xp, episode)
        state, commands = ({name: xp.input(Stage.STEP) for name in names} for names in (first, task.action_names))
        after, reward, quantities = self._task.step(xp, episode, state, step := xp.input(Stage.TIME), commands)
        sensed = self._task.measure(Now(task, episode, step), state)
        return used_in([*first.values(), *after.values(), reward, *quantities.values(), *sensed.values()], episode)

    @cached_property
    def described(self) -> dict[str, Parameter]:
        meanings, draws = [*self._task.meanings.items(), *MEANINGS.items()], self._task.draws
        return {
            name: Parameter(
                self._task.model.units.get(name) or unit_of(name),
                _meaning(name, meanings),
                *np.quantile(draws[name], (0.5, 0.05, 0.95)).tolist(),
            )
            for name in self.used
        }

    def readings(self) -> list[Reading]:
        """Scaled by the model alone, so that an agent reads a value alike whatever range it was trained on."""
        names = self._task.settings.observe_params
        if not isinstance(names, list | tuple) or len(set(map(str, names))) < len(names):
            raise InputError(f"observe_params must be a list of different parameters' names, not {names!r:.80}.")
        require_known("parameter", *names, among=self.names)
        found = []
        for name in names:
            unit, draws = unit_of(name), self._task.draws[name]
            centre = float(np.median(draws))
            scale = 10.0 if unit == "°C" else max(abs(centre), float(np.std(draws))) or 1.0
            found.append(Reading(name, unit, centre, scale, "this episode's value of the parameter"))
        return found

    def changed_by(self, given: Mapping[str, Any], count: int | None = None) -> Changes:
        """The keywords' changes, with those of `reset`'s options for `count` environments in their place."""
        changes, named = dict(self.changes), dict[str, Any]()
        for keyword in KEYWORDS:
            for name, value in by_name(keyword, given.get(keyword), count).items():
                require_known("parameter", name, among=self.used)
                ends = _ends(f"{keyword} of {name}", value, count)
                chosen = ~np.isnan(ends[0])
                if np.any(named.get(name, False) & chosen):
                    raise InputError(f"{name} is in both params and param_scale. Choose one.")
                new = np.concatenate([ends, 0 * ends] if keyword == "param_scale" else [0 * ends, ends])
                old = np.reshape(changes.get(name, _UNCHANGED), (4, -1))
                named[name], changes[name] = chosen, np.where(chosen, new, old)
                self._check(name, changes)
        return changes

    def rows(self, keys: np.ndarray, draws: np.ndarray, changes: Changes) -> np.ndarray:
        """A row for each parameter, and a column for each episode."""
        drawn = self._table.take(draws, axis=1)
        if not changes:
            return drawn
        params = _changed(Episode(NUMPY, dict(zip(self.names, drawn, strict=True)), keys), changes)
        rows = drawn.copy()
        for name in changes:
            rows[self.names.index(name)] = params[name]
        if cops := self._cops:
            (factors,) = self._compiled_cop_factors(drawn, rows, 1.0 * keys[None])
            for name, factor in zip(cops, factors, strict=True):
                rows[self.names.index(name)] *= np.where(_is_changed(changes, name), 1.0, factor)
        return rows

    def applied(self, episode: Episode, changes: Changes) -> Episode:
        """`rows` on any `xp`, for an episode that has its draw's parameters."""
        xp, params = episode.xp, _changed(episode, changes)
        factors = self._cop_factors(episode, episode._replace(params=params)) if changes else ()
        for name, factor in zip(self._cops, factors, strict=False):
            params[name] = params[name] * xp.where(_is_changed(changes, name), 1.0, factor)
        return episode._replace(params=params)

    @cached_property
    def _table(self) -> np.ndarray:
        return np.array(list(self._task.draws.values()))

    @cached_property
    def _cops(self) -> dict[str, list[float]]:
        """The parameters at which stored heat is settled, each with the signs of the heat that it is for."""
        settled, cops = self._task.stored_heat, dict[str, list[float]]()
        for cop, sign in ((settled.cooling_cop, -1.0), (settled.heating_cop, 1.0)):
            if cop in self.names:
                cops.setdefault(cop, []).append(sign)
        return cops

    def _cop_factors(self, drawn: Episode, changed: Episode) -> list[Value]:
        """A weaker or hungrier machine must settle at a lower COP, or it would profit by leaving its work undone."""
        xp = drawn.xp
        before, after = (self._efficiencies(episode) for episode in (drawn, changed))
        ratios = (new / old for old, new in zip(before, after, strict=True))
        return [xp.clip(ratio, 1 / _MOST_COP_FACTOR, _MOST_COP_FACTOR) for ratio in ratios]

    def _efficiencies(self, episode: Episode) -> list[Value]:
        """For each of `_cops`, the heat that the machines move in the first step, over their electricity."""
        task, xp = self._task, episode.xp
        # With such capacities no temperature moves, so only the equipment counts.
        still = {name: value * (1e9 if name.endswith("_j_per_k") else 1.0) for name, value in episode.params.items()}
        state, now = task.start(xp, episode), Now(task, episode._replace(params=still), 0.0)

        def outputs(running: Any) -> Values:
            runs = {each.name: Run(1.0 * (each is running), each.control.high) for each in task.machines}
            return task.advance(now, state, runs)[1]

        idle, found = outputs(None), []
        effects = [outputs(each) for each in task.machines if each.counts_starts or "heater" in each.drives]
        for signs in self._cops.values():
            heat_j, power_w = 1e-9, 1e-9
            for each in effects:
                moved_j = sum(xp.maximum(sign * (each["gained_j"] - idle["gained_j"]), 0.0) for sign in signs)
                heat_j = heat_j + moved_j
                power_w = power_w + xp.where(moved_j > 0, xp.abs(each["power_w"] - idle["power_w"]), 0.0)
            found.append(heat_j / power_w)
        return found

    @cached_property
    def _compiled_cop_factors(self) -> Any:
        from thermogym.compiler.broadcasting import Compiled

        def factors(xp: Namespace, drawn: Any, changed: Any, key: Any) -> list[list[Value]]:
            episodes = (Episode(xp, dict(zip(self.names, each, strict=True)), key[0]) for each in (drawn, changed))
            return [self._cop_factors(*episodes)]

        return Compiled(factors)

    def _check(self, name: str, changes: Changes) -> None:
        draws, change = self._task.draws[name], changes[name]
        extremes = np.concatenate([change[:2] * draw + change[2:] for draw in (draws.min(), draws.max())]).ravel()
        check_parameter(name, extremes)
        if name.endswith("_power_w") and extremes.min() < 0 <= draws.min():
            raise InputError(f"{name} must be 0 or more, not {extremes.min():g}")
        # Only a zero or a change of sign can have a step divide by nothing, or take a negative's root.
        if extremes.min() <= 0 < draws.min():
            try:
                self._task.require_finite(self._task.draws | {name: np.full_like(draws, extremes.min())})
            except InputError as error:
                raise InputError(f"With {name} at {extremes.min():g}, {error}.") from None


def used_in(results: Sequence[Value], episode: Episode) -> list[str]:
    """The parameters on which these traced values depend."""
    sources = {*results, *(value for node in cut(results)[0] for value in node.operands)}
    return [name for name, node in episode.params.items() if node in sources]


def by_name(option: str, given: Any, count: int | None) -> Mapping[str, Any]:
    """A dict whose values may be lists, from that or from a list with a dict or None for each environment."""
    if count and isinstance(given, list | tuple) and all(isinstance(each, Mapping | None) for each in given):
        names = dict.fromkeys(name for each in given for name in each or ())
        return {name: [(each or {}).get(name) for each in given] for name in names}
    if not isinstance(given, Mapping | None):
        raise InputError(f"{option} must be a dict of values by name, not {given!r:.60}.")
    return given or {}


def _ends(label: str, value: Any, count: int | None) -> np.ndarray:
    """The lowest and highest value as two rows, with NaN for an environment that is given None."""
    value = value.item() if isinstance(value, np.ndarray) and not value.ndim else value
    if count is None or not isinstance(value, list | tuple | np.ndarray):
        return np.array(span(label, value))[:, None]
    if len(value) != count:
        raise InputError(f"{label} must have one value, or one for each of the {count} environments, not {len(value)}.")
    if all(type(each) is not bool and isinstance(each, Real) and abs(each) < LARGEST_NUMBER for each in value):
        return np.array([value, value], float)
    return np.array([(np.nan, np.nan) if each is None else span(label, each) for each in value]).T


def _changed(episode: Episode, changes: Changes) -> dict[str, Value]:
    params = dict(episode.params)
    for name, (least_factor, most_factor, least, most) in changes.items():
        share = episode.uniform(f"parameter {name}")
        params[name] = params[name] * (least_factor + (most_factor - least_factor) * share) + (
            least + (most - least) * share
        )
    return params


def _is_changed(changes: Changes, name: str) -> Value:
    least_factor, most_factor, *_ = changes.get(name, _UNCHANGED)
    return (least_factor != 1) | (most_factor != 1)


def _meaning(name: str, meanings: Sequence[tuple[str, str]]) -> str:
    for pattern, meaning in meanings:
        if fnmatchcase(name, pattern):
            start, _, rest = pattern.partition("*")
            mark = rest.replace("*", "?").partition("?")[0]
            return meaning.format(name[len(start) : name.rindex(mark) if mark else None].replace("_", " "))
    return name.replace("_", " ")
