"""A trained policy on NumPy, and the folder that stores it: `agent.json` and `weights.npz`."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal

import msgspec
import numpy as np

from thermogym.agents.base import Agent, Memory
from thermogym.errors import InputError, blamed_on
from thermogym.records import read_record
from thermogym.tasks.task import Task

FORMAT_VERSION = 1
FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tanh": np.tanh,
    "relu": lambda values: np.maximum(values, 0),
    "clip": lambda values: np.clip(values, -1, 1),
}
Layers = Sequence[tuple[np.ndarray, np.ndarray]]


class Interface(msgspec.Struct):
    """All that gives a network's inputs and outputs their meaning."""

    id: str
    observations: dict[str, dict[str, float]]
    actions: dict[str, dict[str, float]]
    action_kind: Literal["continuous", "discrete"]
    step_s: float


class Shape(msgspec.Struct):
    layers: int
    activation: Literal["tanh", "relu"]
    output: Literal["clip", "tanh", "choice"]


class AgentRecord(msgspec.Struct):
    """`agent.json`. `training` is a record for people, which is kept whole."""

    format_version: int
    env: Interface
    network: Shape
    training: dict[str, Any]


class Misfit(InputError):
    """An agent was trained for other observations or actions than this environment's."""


class Network(Agent):
    """A multilayer perceptron of (weights [in, out], biases).

    Its `output` is `clip`, `tanh` or `choice`: the largest picks a discrete action. That suits continuous
    environments too, as each of its levels is a continuous action.
    """

    def __init__(
        self, task: Task, layers: Layers, activation: str, training: dict[str, Any], output: str = "clip"
    ) -> None:
        super().__init__(task)
        self.layers, self.activation, self.training = layers, activation, training
        self.output = "choice" if task.discrete else output
        self.train_seed = int(training["seed"])
        self.description = (
            f"{training['algo'].upper()}, trained for {training['steps']:,} steps with seed {self.train_seed} on the "
            f"model {training['model']}, in {', '.join(training['scenarios'])}."
        )

    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        *hidden, (weights, biases) = self.layers
        values = observations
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
        shape = Shape(len(self.layers), self.activation, self.output)  # type: ignore[arg-type]
        record = AgentRecord(FORMAT_VERSION, interface(self.task, self.output == "choice"), shape, self.training)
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


def first_difference(theirs: Interface, ours: Interface) -> str | None:
    """How two interfaces differ, in words."""
    for part, here in msgspec.structs.asdict(ours).items():
        there = getattr(theirs, part)
        if not isinstance(here, dict):
            if there != here:
                return f"its {part} is {there}, not {here}"
        elif list(there) != list(here):
            return f"its {part} are ({', '.join(there)}), not ({', '.join(here)})"
        elif changed := [name for name in here if there[name] != here[name]]:
            return f"among its {part}, {changed[0]} has {there[changed[0]]}, not {here[changed[0]]}"
    return None


def read(folder: Path, name: str, task: Task) -> Network:
    """The agent in a folder from `train`, which the user called `name`."""
    description, arrays, remedy = folder / "agent.json", folder / "weights.npz", "Restore it, or train the agent again."
    record = msgspec.convert(read_record(description, "agent", FORMAT_VERSION, AgentRecord, remedy), AgentRecord)
    with blamed_on(description, remedy):
        agent = Network(task, (), record.network.activation, record.training, record.network.output)
    if difference := first_difference(record.env, interface(task, record.env.action_kind == "discrete")):
        raise Misfit(
            f"The agent {name} was trained for another environment (model {record.training['model']}): "
            f"{difference}. `thermogym train` makes one for this environment."
        )
    with blamed_on(arrays, remedy), arrays.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        pairs = ((stored[f"weights_{index}"], stored[f"biases_{index}"]) for index in range(record.network.layers))
        agent.layers = [(weights.astype(np.float32), biases.astype(np.float32)) for weights, biases in pairs]
        _check_layers(agent.layers, task, agent.output)
    return agent


def _check_layers(layers: Layers, task: Task, output: str) -> None:
    width = len(task.observations)
    for index, (weights, biases) in enumerate(layers):
        if weights.shape != (width, *biases.shape) or biases.ndim != 1 or not np.isfinite(weights + biases).all():
            raise ValueError(f"layer {index} has the wrong shape, or is not finite")
        width = len(biases)
    if not layers or width != (task.action_count if output == "choice" else len(task.controls)):
        raise ValueError("the last layer doesn't give the actions")


def _rounded(value: float) -> float:
    return float(f"{value:.9g}")
