"""A task declares its machines, sensors, disturbances, limits and stored heat. The code here acts on them."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property, partial, reduce
from typing import Any, ClassVar

import numpy as np

from thermogym.data.series import HOUR_S
from thermogym.errors import InputError, require_known
from thermogym.model import Model
from thermogym.physics import noise
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Namespace, Value, Values
from thermogym.plant import find_plant
from thermogym.records import TaskRecord
from thermogym.tasks.accounts import Accounts
from thermogym.tasks.controls import Control
from thermogym.tasks.disturbances import Disturbance, Timer, weekends
from thermogym.tasks.episode import BAND_SHIFT, Episode, Now
from thermogym.tasks.interface import Interface, State
from thermogym.tasks.keywords import SCENARIOS, Keywords, interval, merged, number, series
from thermogym.tasks.limits import Excess, PowerCap
from thermogym.tasks.machines import Machine, Run
from thermogym.tasks.research.faults import Faults
from thermogym.tasks.research.forecasts import Forecasts, observed_leads
from thermogym.tasks.research.parameters import Parameters
from thermogym.tasks.research.starting import started_from
from thermogym.tasks.sensors import Reading, Sensor
from thermogym.tasks.settlement import StoredHeat
from thermogym.tasks.timing.clock import Clock


class Task(Interface):
    """A plant in its surroundings, as an environment runs it.

    A subclass names its `structures`, and writes `scales` and `declare`. If its equations are a thermal network, that
    is all. Otherwise it also writes `first_state`, `advance` and `sense`. Those are element-wise code on `now.xp`. They
    run on a tracer, on NumPy and on JAX, so they never branch on a value, and both sides of a `where` must be valid.

    Attributes:
        structures: The classes of its equations, by the name that a model's `structure` gives.
        keywords_type: A subclass of `Keywords`, if the environment has keywords of its own.
        record_type: A subclass of `TaskRecord`, if a model's `task` has entries of its own.
        scenarios: Sets of keywords, by name.
        scenario_models: The shipped model that a scenario is made for, and uses if none is named.
        meanings: What its own parameters mean, by name. In a name, `*` stands for anything, which `{}` repeats.
        forecast_leads: The hours ahead at which it observes forecasts of some disturbances, by name.
        machines: What the controller switches. Each is one action.
        sensors: What it observes first. A `Sensor` is noisy, and a plain `Reading` is a signal or a state as it is.
        further_observations: What it observes after the machines, and before the time and the prices.
        disturbances: What the plant meets by chance, by name.
        signals: Values that follow from the time or from the disturbances, by name.
        timers: Events that come by the clock.
        bands: The lowest and highest allowed value of each sensor that has a band. A signal `NAME_low` or `NAME_high`
            moves that edge.
        power_cap: A limit on power, if there is one.
        stored_heat: How ending warm or cold is paid for.
        extra_kpis: Outputs of `advance` to add up over an episode, each with its label in reports.
        violations: The KPIs in which an agent must do no worse than the thermostat for its saving to count.
        assumptions: Sentences for the benchmark's report on what was assumed, each with its keyword.
        cautions: Sentences on what a reader must know before quoting a saving.
    """

    structures: ClassVar[Mapping[str, type]]
    keywords_type: ClassVar[type[Keywords]] = Keywords
    record_type: ClassVar[type] = TaskRecord
    scenarios: ClassVar[Mapping[str, dict[str, Any]]] = SCENARIOS
    scenario_models: ClassVar[Mapping[str, str]] = {}
    meanings: ClassVar[Mapping[str, str]] = {}
    forecast_leads: ClassVar[Mapping[str, Sequence[float]]] = {}

    machines: Sequence[Machine]
    sensors: Sequence[Reading]
    bands: dict[str, tuple[float, float]]
    stored_heat: StoredHeat
    further_observations: Sequence[Reading] = ()
    timers: Sequence[Timer] = ()
    power_cap: PowerCap | None = None
    extra_kpis: Mapping[str, str] = {}
    violations: Sequence[str] = ("violation_kh",)
    assumptions: Sequence[str] = ()
    cautions: Sequence[str] = ()

    def __init__(self, model: Model, **keywords: Any) -> None:
        self.model, self.draws, self.equations = model, dict(model.draws), model.equations
        self.settings: Any = self.keywords_type(**self.model_keywords(model) | keywords)
        require_known("kind of actions", self.settings.actions, among=("continuous", "discrete", "setpoint"))
        if (reward_fn := self.settings.reward_fn) is not None and not callable(reward_fn):
            raise InputError(f"reward_fn must be a function of a step's quantities, not {reward_fn!r}.")
        self.discrete, self.typical_power_w = self.settings.actions == "discrete", model.task["typical_power_w"]
        self.disturbances: dict[str, Disturbance] = {}
        self.signals: dict[str, Any] = {}
        logged_zone = model.data_range.get("clock", "")
        self.timezone = self.settings.timezone or (logged_zone if "/" in logged_zone else None)
        prices, carbon = (series(name, getattr(self.settings, name), self.timezone) for name in ("prices", "carbon"))
        self.clock = self.make_clock({"prices": prices, "carbon": carbon})
        self.clock.run_on(max(observed_leads(self), default=0.0) * HOUR_S)
        self.step_s, self.episode_steps = self.clock.step_s, self.clock.episode_steps
        self.declare()
        if any(name.endswith("_weekend_w") for name in self.draws):
            self.disturbances["weekend"] = weekends(self.clock)
        if not self.machines:
            raise InputError("This model's log shows no equipment that switches, so there is nothing to control.")
        self.accounts = Accounts(self.settings, self.clock, prices, carbon, self.typical_power_w, self.extra_kpis)
        if self.accounts.peak_price_per_w:
            self.extra_kpis = {**self.extra_kpis, "demand_cost": "Demand charge"}
        self.signals |= self.accounts.tables | (self.power_cap.signals if self.power_cap else {})
        for timer in self.timers:
            self.signals |= timer.signals
        self.controls = tuple(machine.control for machine in self.machines)
        levels = [machine.level_reading for machine in self.machines]
        waits = filter(None, (machine.wait_reading(self.step_s) for machine in self.machines))
        self.forecasts = Forecasts(self)
        self.forecasts.declare_observed()
        self.faults, self.parameters = Faults(self), Parameters(self)
        observed = (*self.sensors, *levels, *waits, *self.further_observations, *self.accounts.observations)
        self.observations = (*observed, *self.accounts.peak_observations, *self.parameters.readings())
        self.observation_names = tuple(reading.name for reading in self.observations)
        self.action_names = tuple(control.name for control in self.controls)
        self.parameters.read_keywords()

    def __reduce__(self) -> tuple[Any, ...]:
        """Signals may be closures, which can't be pickled, so a copy is built again from the series already read."""
        as_given = {"settings": self.settings, "assumptions": self.assumptions}
        return partial(type(self), **vars(self.settings) | dict(self.clock.sources)), (self.model,), as_given

    def with_keywords(self, **changed: Any) -> "Task":
        """A copy, from the series already read."""
        return type(self)(self.model, **vars(self.settings) | dict(self.clock.sources) | changed)

    @classmethod
    @abstractmethod
    def scales(cls, model: Model) -> dict[str, Any]:
        """Entries for the model's `task` that follow from its draws: at least `typical_power_w`, the reward's scale."""

    @abstractmethod
    def declare(self) -> None:
        """Set `machines`, `sensors`, `bands`, `stored_heat` and any other declaration, from `model` and `settings`."""

    @classmethod
    def model_keywords(cls, model: Model) -> dict[str, Any]:
        """The keywords that come from the model, unless the scenario or the user gives them."""
        return {"step_s": model.task["step_s"]}

    def make_clock(self, sources: dict[str, Any]) -> Clock:
        """A task with an outdoors adds its weather to the prices and carbon that episodes must stay within."""
        return Clock(self.settings, sources)

    def first_state(self, now: Now) -> State:
        """The equations' state as an episode starts. By default, at rest in the middle half of each band."""
        shares = {role: 0.25 + now.episode.uniform(f"start {role}") / 2 for role in self.bands}
        return self.at_rest(now, {role: low + (high - low) * shares[role] for role, (low, high) in self.bands.items()})

    def advance(self, now: Now, state: Values, runs: Mapping[str, Run]) -> tuple[State, State]:
        """The states that a step changes, and its outputs: `power_w`, the net heat `gained_j`, and any for `info`."""
        return self.network_step(now, state, self.inputs(runs), now.pick(*self.disturbances))

    def sense(self, now: Now, state: Values) -> State:
        """The true value that each `Sensor` reads."""
        return {role: state[name] for role, name in self.equations.sensors.items()}

    def stored_heat_j(self, params: Values, state: Values) -> Value:
        """The heat that the plant holds. It must change by `gained_j` in each step, which `check_plant` tests."""
        return self.equations.stored_heat_j(params, state)

    def logged_bands(self, usual: Mapping[str, Any] | None = None) -> dict[str, tuple[float, float]]:
        """The model's bands, or else the `usual` ones, as the keyword `bands` changes them."""
        given = merged("bands", self.settings.bands, {**(usual or {}), **self.model.task.get("bands", {})})
        return {role: interval(f"The band of {role}", band, -100, 100) for role, band in given.items()}

    def logged_machines(self, declared: Mapping[str, Any] | None = None, controls: Any = None) -> list[Machine]:
        """A machine for each of the model's controls, as the keywords `ranges`, `min_on_s` and `min_off_s` change it.

        `declared` gives further fields of `Machine` by the control's name, as in `{"heater": {"heats": "water_temp"}}`.
        """
        record, settings, declared = self.model.task, self.settings, declared or {}
        logged = {control["name"]: control for control in controls or record["controls"]}
        main = [name for name in logged if declared.get(name, {}).get("counts_starts", True)]
        steps = []
        for keyword in ("min_on_s", "min_off_s"):
            # A number, like the model's own, is for the machines whose starts count.
            given = getattr(settings, keyword)
            given = {} if given is None else given if isinstance(given, Mapping) else dict.fromkeys(main, given)
            usual = {name: control.get(keyword, record[keyword] * (name in main)) for name, control in logged.items()}
            steps.append(
                [self.clock.whole_steps(number(keyword, s, 0)) for s in merged(keyword, given, usual).values()]
            )
        ranges = merged("ranges", settings.ranges, {name: control["range"] for name, control in logged.items()})
        return [
            Machine(Control.within(control, ranges[name]), on, off, control["drives"], **declared.get(name, {}))
            for (name, control), on, off in zip(logged.items(), *steps, strict=True)
        ]

    def inputs(self, runs: Mapping[str, Run]) -> State:
        """The level of each input of the equations that a machine drives."""
        return {key: factor * runs[m.name].mean_level for m in self.machines for key, factor in m.drives.items()}

    def at_rest(self, now: Now, temps: Values) -> State:
        """A thermal network at these temperatures, with random loads of their usual size."""
        shocks = {name: now.episode.normal(f"start {name}") for name in self.equations.shock_names}
        return self.equations.start(now.xp, now.params, temps, shocks)

    def network_step(self, now: Now, state: Values, inputs: Values, around: Values) -> tuple[State, State]:
        """`advance` for a thermal network. The hour and the random loads' shocks are added to what is `around` it."""
        shocks = {name: now.episode.normal(name, now.step) for name in self.equations.shock_names}
        around = {**around, "hour": now["hour"], **self.equations.rough_shocks(now.xp, now.params, shocks, now["hour"])}
        around |= now.pick(*self.disturbances.keys() & {"weekend"})
        after, outputs = self.equations.step(now.xp, now.params, state, inputs, around, self.step_s)
        return after, {"gained_j": (outputs.pop("heat_in_w") - outputs.pop("cooling_w")) * self.step_s, **outputs}

    def start(self, xp: Namespace, episode: Episode, temps: Values | None = None) -> State:
        now = Now(self, episode, 0.0)
        state = self.first_state(now) | {"heat_gained_j": 0.0}
        state = started_from(self, xp, state, temps) if temps else state
        state |= {f"idle_{name}": state[name] for name in self._idle_states}
        state |= {name: 0.0 for machine in self.machines for name in machine.state_names} | self.accounts.start()
        state |= self.faults.machines_at_start()
        return state | self.faulty_readings(now, state)

    def evolve(self, now: Now, state: Values, controls: Sequence[Control], commands: Values) -> tuple[State, State]:
        """The next state of the machines and the plant, and all that the step measures but its accounts."""
        xp, after, runs = now.xp, dict(state), {}
        for machine, control in zip(self.machines, controls, strict=True):
            wanted, level = (
                control.wanted(xp, commands[machine.name]),
                control.running_level(xp, commands[machine.name]),
            )
            remembered, wanted, level = self.faults.obeyed(now, machine, state, wanted, level)
            changed, runs[machine.name] = machine.step(now, state, wanted, level, self.step_s)
            after |= changed | remembered
        changed, outputs = self._weakened(now, state, runs) if self.faults.weakens else self.advance(now, state, runs)
        # Summing flows keeps float32 accurate where the stored heat is huge beside one step's change in it.
        after |= changed | {"heat_gained_j": state["heat_gained_j"] + outputs["gained_j"]}
        edges = [edge for role in self.bands for edge in (f"{role}_low", f"{role}_high") if edge in self.signals]
        levels = {name: run.mean_level for name, run in runs.items()}
        starts = sum(runs[machine.name].starts for machine in self.machines if machine.counts_starts)
        return after, self.sense(now.later(), after) | now.pick(*edges) | levels | outputs | {"starts": starts}

    def _weakened(self, now: Now, state: Values, runs: Mapping[str, Run]) -> tuple[State, State]:
        """`advance` with machines that use their usual electricity, but give only a share of their heat or cold."""
        shares = {name: self.faults.capacity(now, name) for name in runs}
        weak = {
            n: run._replace(running=run.running * shares[n], starts=run.starts * shares[n]) for n, run in runs.items()
        }
        after, outputs = self.advance(now, state, weak)
        return after, outputs | {"power_w": self.advance(now, state, runs)[1]["power_w"]}

    def owed_kwh(self, now: Now, state: Values, gained_j: Value) -> Value:
        """The electricity that would take this heat out again."""
        return self.stored_heat.owed_kwh(now.xp, {**now.params, **state}, gained_j, self.faults.settling_shares(now))

    def excesses(self, now: Now, measured: Values) -> list[Excess]:
        """How far the step is beyond each band, top first, and then any cap."""
        found, weight, step_h = [], self.accounts.violation_weight, self.step_s / HOUR_S
        for role, (low, high) in self.bands.items():
            temp = measured[role] - now.params[BAND_SHIFT] if BAND_SHIFT in now.params else measured[role]
            sides = (temp - measured.get(f"{role}_high", high), measured.get(f"{role}_low", low) - temp)
            found.append(Excess(sides, weight, "violation_kh", step_h))
        if self.power_cap:
            found.append(self.power_cap.excess(now, measured["power_w"], self.accounts.typical_power_w))
        return found

    def step(
        self, xp: Namespace, episode: Episode, state: Values, step: Value, commands: Values
    ) -> tuple[State, Value, State]:
        now = Now(self, episode, step)
        after, measured = self.evolve(now, state, self.controls, commands)
        owed_kwh = partial(self.owed_kwh, now, state)
        settlement_kwh = owed_kwh(measured.pop("gained_j"))
        if self.stored_heat.both_ways:
            settlement_kwh = owed_kwh(after["heat_gained_j"]) - owed_kwh(state["heat_gained_j"])
        if self._idle_states:
            after |= self._idle_step(now, state)
            was_free_kwh, free_kwh = (xp.maximum(-owed_kwh(each["idle_heat_gained_j"]), 0.0) for each in (state, after))
            settlement_kwh = settlement_kwh + (free_kwh - was_free_kwh)
        after |= self.accounts.meter.step(xp, state, measured["power_w"])
        quantities, reward = self.accounts.priced(now, measured | {"settlement_kwh": settlement_kwh}, state, after)
        quantities["violation_kh"], constraint = 0.0, 0.0
        for excess in self.excesses(now, measured):
            beyond = reduce(xp.maximum, (*excess.sides, 0.0))
            quantities[excess.kpi] = quantities.get(excess.kpi, 0.0) + beyond * excess.per_unit
            reward = reward - beyond * excess.weight
            constraint = constraint + beyond * xp.where(excess.per_unit > 0, self.step_s / HOUR_S, 0.0)
        after |= self.faulty_readings(now.later(), after, state)
        return after | self.accounts.added_up(state, quantities), reward, quantities | {"constraint": constraint}

    def measure(self, now: Now, state: Values) -> State:
        """What each `Sensor` reads, with its noise."""
        true = self.sense(now, state)
        return {each.name: true[each.name] + each.error(now) for each in self.sensors if isinstance(each, Sensor)}

    def observe(self, xp: Namespace, episode: Episode, state: Values, step: Value) -> State:
        faulty = {name: state[f"{name}_reading"] for name in self.faults.of_sensors}
        return self._healthy(Now(self, episode, step), state) | faulty

    def faulty_readings(self, now: Now, state: Values, last: Values | None = None) -> State:
        """The states that hold what each faulty sensor reads."""
        return self.faults.sensed(now, self._healthy(now, state), last) if self.faults.of_sensors else {}

    def _healthy(self, now: Now, state: Values) -> State:
        known = {
            **{name: now.params[name] for name in self.settings.observe_params},
            **state,
            **self.measure(now, state),
        }
        for name in self.action_names:
            known |= {name: state[f"{name}_level"], f"{name}_wait_s": state.get(f"{name}_wait", 0.0) * self.step_s}
        return {name: known[name] if name in known else now[name] for name in self.observation_names}

    @classmethod
    def try_out(cls, model: Model) -> None:
        """Take a step with every draw: the structure, the parameters and the controls must fit together."""
        task = cls(model, episode_hours=model.task["step_s"] / HOUR_S, typical_power_w=1.0)
        if inputs := getattr(task.equations, "inputs", None):
            require_known("input", *(name for machine in task.machines for name in machine.drives), among=inputs)
        task.require_finite(task.draws)

    def require_finite(self, params: Values) -> None:
        for command in (1.0, -1.0):
            after, quantities, seen = self._first_step(params, command)
            for name, values in (after | quantities | seen).items():
                if not np.isfinite(values).all():
                    raise InputError(f"its parameters give no finite {name}")

    @cached_property
    def quantity_names(self) -> tuple[str, ...]:
        """The keys of a step's `info`."""
        return tuple(self._first_step({name: values[0] for name, values in self.draws.items()}, 1.0)[1])

    def _first_step(self, params: Values, command: float) -> tuple[State, State, State]:
        episode, commands = Episode(NUMPY, params, np.zeros(1, np.uint32)), dict.fromkeys(self.action_names, command)
        with np.errstate(all="ignore"):
            after, _, quantities = self.step(NUMPY, episode, self.start(NUMPY, episode), 0.0, commands)
            return after, quantities, self.observe(NUMPY, episode, after, 1.0)

    @property
    def plant(self) -> "Task":
        """The task at the plant's own steps, with its machines as actions, under any `actions` and `decision_s`."""
        return self

    @property
    def _idle_states(self) -> tuple[str, ...]:
        return (*self.stored_heat.idle_states, "heat_gained_j") if self.stored_heat.idle_states else ()

    def _idle_step(self, now: Now, state: Values) -> State:
        before = {**state, **{name: state[f"idle_{name}"] for name in self._idle_states}}
        after, outputs = self.advance(now, before, {control.name: Run(0.0, control.low) for control in self.controls})
        after["heat_gained_j"] = before["heat_gained_j"] + outputs["gained_j"]
        return {f"idle_{name}": after[name] for name in self._idle_states}

    def kpis(self, state: Values) -> dict[str, Value]:
        return self.accounts.kpis(state)

    def own_reward(self, quantities: Values, reward: Value) -> Value:
        """What `reward_fn` pays for a step. Its energy, cost and CO₂ are settled, or ending warm would pay."""
        settled = {
            "energy_kwh": quantities["energy_kwh"] + quantities["settlement_kwh"],
            "cost": quantities["settled_cost"],
            "emissions_kg": quantities["settled_emissions_kg"],
        }
        reward_fn: Any = self.settings.reward_fn
        return reward_fn({**quantities, **settled, "reward": reward})

    def chart_panels(self) -> dict[str, tuple[str, ...]]:
        """The label of each panel that `render` draws, and the step's quantities in it."""
        zones = {f"{role.removesuffix('_temp')} °C": (role,) for role in self.bands}
        controls = {f"{name}\nlevel": (name,) for name in self.action_names}
        return {**zones, **controls, "W": ("power_w",), "per kWh": ("price",)}

    @property
    def env_id(self) -> str:
        return find_plant(self.model.plant).env_id

    def pick_draw(self, xp: Namespace, key: Value) -> Value:
        return xp.integer(key, noise.stream_number("draw"), self.model.draw_count).astype(int)

    def checked_draw(self, draw: Any) -> np.ndarray:
        draws, count = np.asarray(draw), self.model.draw_count
        if draws.dtype.kind not in "iu" or (draws < 0).any() or (draws >= count).any():
            raise InputError(f"draw must be a whole number from 0 to {count - 1}, not {draw!r:.60}.")
        return draws
