"""A trained policy on NumPy, and the folder that stores it: `agent.json` and `weights.npz`."""

import json
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from thermogym.agents.base import Agent, Memory
from thermogym.errors import InputError, blamed_on, check_format
from thermogym.tasks.task import Task

FORMAT_VERSION = 1
ACTIVATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "tanh": np.tanh,
    "relu": lambda values: np.maximum(values, 0),
}
OUTPUTS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "clip": lambda values: np.clip(values, -1, 1),
    "tanh": np.tanh,
}
Layers = Sequence[tuple[np.ndarray, np.ndarray]]


class Misfit(InputError):
    """An agent was trained for other observations or actions than this environment's."""


class Network(Agent):
    """A multilayer perceptron of (weights [in, out], biases).

    Its `output` is one of `OUTPUTS`, or `choice`: the largest picks a discrete action. That suits continuous
    environments too, as each of its levels is a continuous action.
    """

    def __init__(
        self, task: Task, layers: Layers, activation: str, training: dict[str, Any], output: str = "clip"
    ) -> None:
        super().__init__(task)
        self.layers, self.activation, self.training = layers, activation, training
        self.output = "choice" if task.discrete else output
        self._activate = ACTIVATIONS[activation]
        self._to_actions = self._chosen if self.output == "choice" else OUTPUTS[output]
        self.train_seed = int(training["seed"])
        self.description = (
            f"{training['algo'].upper()}, trained for {training['steps']:,} steps with seed {self.train_seed} on the "
            f"model {training['model']}, in {', '.join(training['scenarios'])}."
        )

    def act(self, observations: np.ndarray, memory: Memory) -> tuple[np.ndarray, Memory]:
        *hidden, (weights, biases) = self.layers
        values = observations
        for hidden_weights, hidden_biases in hidden:
            values = self._activate(values @ hidden_weights + hidden_biases)
        return self._to_actions(values @ weights + biases), memory

    def _chosen(self, values: np.ndarray) -> np.ndarray:
        indices, controls = values.argmax(axis=-1), self.task.controls
        if self.task.discrete:
            return indices
        choices = np.unravel_index(indices, [len(control.levels) for control in controls])
        return self.task.action({c.name: c.levels[choice] for c, choice in zip(controls, choices, strict=True)})

    def write(self, folder: Path, env_id: str) -> None:
        """Write both files into a folder that exists."""
        described = {
            "format_version": FORMAT_VERSION,
            "env": interface(env_id, self.task, self.output == "choice"),
            "network": {"layers": len(self.layers), "activation": self.activation, "output": self.output},
            "training": self.training,
        }
        (folder / "agent.json").write_text(json.dumps(described, indent=1) + "\n", encoding="utf-8")
        np.savez_compressed(folder / "weights.npz", allow_pickle=False, **arrays_of(self.layers))


def arrays_of(layers: Layers) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    for index, (weights, biases) in enumerate(layers):
        arrays |= {f"weights_{index}": weights, f"biases_{index}": biases}
    return arrays


def layers_in(arrays: Mapping[str, np.ndarray], count: int) -> Layers:
    return [
        (arrays[f"weights_{index}"].astype(np.float32), arrays[f"biases_{index}"].astype(np.float32))
        for index in range(count)
    ]


def interface(env_id: str, task: Task, discrete: bool = False) -> dict[str, Any]:
    """All that gives a network's inputs and outputs their meaning. Nine digits leave out rounding noise."""
    return {
        "id": env_id,
        "observations": {r.name: {"centre": _rounded(r.centre), "scale": _rounded(r.scale)} for r in task.observations},
        "actions": {c.name: {"low": _rounded(c.low), "high": _rounded(c.high)} for c in task.controls},
        "action_kind": "discrete" if discrete else task.settings.actions,
        "step_s": _rounded(task.step_s),
    }


def first_difference(theirs: dict[str, Any], ours: dict[str, Any]) -> str | None:
    """How two interfaces differ, in words."""
    for part, here in ours.items():
        there = theirs[part]
        if not isinstance(here, dict):
            if there != here:
                return f"its {part} is {there}, not {here}"
        elif list(there) != list(here):
            return f"its {part} are ({', '.join(there)}), not ({', '.join(here)})"
        elif changed := [name for name in here if there[name] != here[name]]:
            return f"among its {part}, {changed[0]} has {there[changed[0]]}, not {here[changed[0]]}"
    return None


def read(folder: Path, name: str, env_id: str, task: Task) -> Network:
    description, arrays, remedy = folder / "agent.json", folder / "weights.npz", "Restore it, or train the agent again."
    with blamed_on(description, remedy):
        described = json.loads(description.read_text(encoding="utf-8-sig"))
        check_format(name, "agent", described["format_version"], FORMAT_VERSION)
        shape, training, theirs = described["network"], described["training"], described["env"]
        difference = first_difference(theirs, interface(env_id, task, theirs["action_kind"] == "discrete"))
        agent, count = Network(task, (), shape["activation"], training, shape["output"]), int(shape["layers"])
    if difference:
        raise Misfit(
            f"The agent {name} was trained for another environment (model {training['model']}): "
            f"{difference}. `thermogym train` makes one for this environment."
        )
    with blamed_on(arrays, remedy), arrays.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        agent.layers = layers_in(stored, count)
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
