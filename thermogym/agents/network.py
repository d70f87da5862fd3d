"""A trained policy on NumPy, and the folder that stores it: `agent.json` and `weights.npz`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from thermogym.agents.base import Agent, Memory
from thermogym.errors import InputError, blamed_on, require_known
from thermogym.records import read_record
from thermogym.tasks.task import Task

FORMAT_VERSION = 2
FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tanh": np.tanh,
    "relu": lambda values: np.maximum(values, 0),
    "clip": lambda values: np.clip(values, -1, 1),
}
Layers = Sequence[tuple[np.ndarray, np.ndarray]]
Average = tuple[str, Annotated[float, msgspec.Meta(gt=0)]]
"""An observation's name, and the time constant in seconds of its moving average."""


class Interface(msgspec.Struct):
    """All that gives a network's inputs and outputs their meaning."""

    id: str
    observations: dict[str, dict[str, float]]
    actions: dict[str, dict[str, float]]
    action_kind: Literal["continuous", "discrete", "setpoint"]
    step_s: float


class Shape(msgspec.Struct):
    layers: int
    activation: Literal["tanh", "relu"]
    output: Literal["clip", "tanh", "choice"]
    averages: list[Average] = []  # since format 2


class AgentRecord(msgspec.Struct, omit_defaults=True):
    """`agent.json`. `training` is a record for people, which is kept whole. `other_envs` are its further models'."""

    format_version: int
    env: Interface
    network: Shape
    training: dict[str, Any]
    other_envs: list[Interface] = []


class Misfit(InputError):
    """An agent was trained for other observations or actions than this environment's."""


class Network(Agent):
    """A multilayer perceptron of (weights [in, out], biases).

    Its `output` is `clip`, `tanh` or `choice`: the largest picks a discrete action. That suits continuous
    environments too, as each of its levels is a continuous action.

    Its inputs are the observations, and then its moving `averages` of some of them, which start at the first reading.

    `trained_for` has an interface for each of its models. It reads each model's observations on that model's scale,
    on which a band's edges are alike for all. Only `observe_params` are put on the first's, to tell the models apart.
    """

    def __init__(
        self,
        task: Task,
        layers: Layers,
        activation: str,
        training: dict[str, Any],
        output: str = "clip",
        trained_for: Sequence[Interface] = (),
        averages: Sequence[Average] = (),
    ) -> None:
        super().__init__(task)
        self.layers, self.activation, self.training = layers, activation, training
        self.output = "choice" if task.discrete else output
        self.trained_for = list(trained_for) or [interface(task, self.output == "choice")]
        self._factor, self._offset = context_scale(task, self.trained_for[0])
        self.averages, (self._columns, self._rates) = list(averages), averaging(task, averages)
        self.train_seed = int(training["seed"])
        self.description = (
            f"{training['algo'].upper()}, trained for {training['steps']:,} steps with seed {self.train_seed} on the "
            f"model{'s' * (len(self.trained_for) > 1)} {training['model']}, in {', '.join(training['scenarios'])}"
            f"{_with_keywords(training)}."
        )

    def on(self, task: Task) -> "Network":
        """The same agent, for another of the environments that it was trained for."""
        if difference := misfit(self.trained_for, task):
            raise Misfit(f"This agent was trained for another environment: {difference}.")
        return Network(task, self.layers, self.activation, self.training, self.output, self.trained_for, self.averages)

    @property
    def memory_shapes(self) -> list[tuple[int, ...]]:
        return [(), (len(self.averages),)] if self.averages else []

    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        *hidden, (weights, biases) = self.layers
        values = observations * self._factor + self._offset
        if self.averages:
            (started, means), latest = memory, values[:, self._columns]
            means = np.where(started[:, None], means + self._rates * (latest - means), latest).astype(np.float32)
            values, memory = np.hstack([values, means]), (np.ones(len(values)), means)
        for hidden_weights, hidden_biases in hidden:
            values = FUNCTIONS[self.activation](values @ hidden_weights + hidden_biases)
        to_actions = self._chosen if self.output == "choice" else FUNCTIONS[self.output]
        return to_actions(values @ weights + biases), memory

    def _chosen(self, values: np.ndarray) -> np.ndarray:
        indices, controls = values.argmax(axis=-1), self.task.controls
        if self.task.discrete:
            return indices
        choices = np.unravel_index(indices, [len(control.levels) for control in controls])
        return self.task.action({c.name: c.levels[choice] for c, choice in zip(controls, choices, strict=True)})

    def write(self, folder: Path) -> None:
        """Write both files into a folder that exists."""
        shape = Shape(len(self.layers), self.activation, self.output, self.averages)  # type: ignore[arg-type]
        record = AgentRecord(FORMAT_VERSION, self.trained_for[0], shape, self.training, self.trained_for[1:])
        (folder / "agent.json").write_bytes(msgspec.json.format(msgspec.json.encode(record), indent=1) + b"\n")
        arrays: dict[str, Any] = {}
        for index, (weights, biases) in enumerate(self.layers):
            arrays |= {f"weights_{index}": weights, f"biases_{index}": biases}
        np.savez_compressed(folder / "weights.npz", allow_pickle=False, **arrays)


def interface(task: Task, discrete: bool = False) -> Interface:
    """What a network for this task sees and does. Nine digits leave out rounding noise."""
    observations = {r.name: {"centre": _rounded(r.centre), "scale": _rounded(r.scale)} for r in task.observations}
    actions = {c.name: {"low": _rounded(c.low), "high": _rounded(c.high)} for c in task.controls}
    kind: Any = "discrete" if discrete else task.settings.actions
    return Interface(task.env_id, observations, actions, kind, _rounded(task.step_s))


def context_scale(task: Task, first: Interface) -> tuple[np.ndarray, np.ndarray]:
    """The factor and the offset that put the task's `observe_params` on the scale of `first`, and leave the rest."""
    factor, offset = np.ones(len(task.observations), np.float32), np.zeros(len(task.observations), np.float32)
    for index, (name, own) in enumerate(interface(task).observations.items()):
        if name in task.settings.observe_params and (other := first.observations.get(name)):
            factor[index] = own["scale"] / other["scale"]
            offset[index] = (own["centre"] - other["centre"]) / other["scale"]
    return factor, offset


def averaging(task: Task, averages: Sequence[Average]) -> tuple[np.ndarray, np.ndarray]:
    """Each average's place among the observations, and the share of its gap to that which it closes in a step."""
    require_known("observation", *(name for name, _ in averages), among=task.observation_names)
    columns = np.array([task.observation_names.index(name) for name, _ in averages], int)
    return columns, -np.expm1([-task.step_s / time_s for _, time_s in averages], dtype=np.float32)


def misfit(trained_for: Sequence[Interface], task: Task) -> str | None:
    """How the first differs from the task, unless any of them fits."""
    differences = [first_difference(each, interface(task, each.action_kind == "discrete")) for each in trained_for]
    return differences[0] if all(differences) else None


def first_difference(theirs: Interface, ours: Interface, scales: bool = True) -> str | None:
    """How two interfaces differ, in words. Without `scales`, the observations and actions need only the same names."""
    for part in ("id", "action_kind", "observations", "actions", "step_s"):
        here, there = getattr(ours, part), getattr(theirs, part)
        if not isinstance(here, dict):
            if there != here:
                return f"its {part} is {there}, not {here}"
        elif list(there) != list(here):
            return f"its {part} are ({', '.join(there)}), not ({', '.join(here)})"
        elif changed := [name for name in here if scales and there[name] != here[name]]:
            return f"among its {part}, {changed[0]} has {there[changed[0]]}, not {here[changed[0]]}"
    return None


def read(folder: Path, name: str, task: Task) -> Network:
    """The agent in a folder from `train`, which the user called `name`."""
    description, arrays, remedy = folder / "agent.json", folder / "weights.npz", "Restore it, or train the agent again."
    record = msgspec.convert(read_record(description, "agent", FORMAT_VERSION, AgentRecord, remedy), AgentRecord)
    shape, trained_for = record.network, [record.env, *record.other_envs]
    difference = misfit(trained_for, task)
    with blamed_on(description, remedy):
        averages = () if difference else shape.averages
        agent = Network(task, (), shape.activation, record.training, shape.output, trained_for, averages)
    if difference:
        raise Misfit(
            f"The agent {name} was trained for another environment (model {record.training['model']})"
            f"{_with_keywords(record.training)}: {difference}. `thermogym train` makes one for this environment."
        )
    with blamed_on(arrays, remedy), arrays.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        pairs = ((stored[f"weights_{index}"], stored[f"biases_{index}"]) for index in range(record.network.layers))
        agent.layers = [(weights.astype(np.float32), biases.astype(np.float32)) for weights, biases in pairs]
        _check_layers(agent)
    return agent


def _check_layers(agent: Network) -> None:
    layers, task, output = agent.layers, agent.task, agent.output
    width = len(task.observations) + len(agent.averages)
    for index, (weights, biases) in enumerate(layers):
        if weights.shape != (width, *biases.shape) or biases.ndim != 1 or not np.isfinite(weights + biases).all():
            raise ValueError(f"layer {index} has the wrong shape, or is not finite")
        width = len(biases)
    if not layers or width != (task.action_count if output == "choice" else len(task.controls)):
        raise ValueError("the last layer doesn't give the actions")


def _with_keywords(training: dict[str, Any]) -> str:
    given = ", ".join(f"{name}={value!s:.100}" for name, value in training.get("keywords", {}).items())
    return f", with {given}" if given else ""


def _rounded(value: float) -> float:
    return float(f"{value:.9g}")
