"""An unfinished training run on disk: one file of arrays and JSON, beside the agent's folder."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from thermogym.agents.network import Layers, arrays_of, layers_in
from thermogym.errors import InputError
from thermogym.outputs import StrPath, new_file

FORMAT_VERSION = 1
Arrays = dict[str, np.ndarray]


def path_beside(out: StrPath) -> Path:
    folder = Path(out).resolve()
    return folder.with_name(f"{folder.name}.checkpoint.npz")


@dataclass
class Checkpoint:
    """What was asked for, the validation return at each count of steps, the best policy, and the learner's state."""

    arguments: dict[str, Any]
    returns: dict[int, float] = field(default_factory=dict)
    best: Layers = ()
    learner: Arrays = field(default_factory=dict)

    @property
    def done(self) -> int:
        return max(self.returns, default=0)

    @property
    def best_steps(self) -> int:
        return max(self.returns, key=self.returns.__getitem__)

    def write(self, path: Path) -> None:
        header = {"format_version": FORMAT_VERSION, "arguments": self.arguments, "returns": self.returns}
        arrays: dict[str, Any] = {f"learner.{name}": array for name, array in self.learner.items()}
        arrays |= arrays_of(self.best) | {"header": np.array(json.dumps(header | {"layers": len(self.best)}))}
        with new_file(path) as file:
            np.savez(file, allow_pickle=False, **arrays)

    @classmethod
    def read(cls, path: Path, arguments: dict[str, Any]) -> Self:
        """The run in this file, which must have had these arguments."""
        try:
            with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
                header = json.loads(stored["header"].item())
                if (version := header["format_version"]) != FORMAT_VERSION:
                    raise refusal(path, f"it has format {version}, not {FORMAT_VERSION}")
                for name, ours in json.loads(json.dumps(arguments)).items():
                    if (theirs := header["arguments"][name]) != ours:
                        raise refusal(path, f"it has {name} {theirs!s:.200}, not {ours!s:.200}")
                return cls(
                    arguments,
                    {int(done): float(score) for done, score in header["returns"].items()},
                    layers_in(stored, header["layers"]),
                    {name.removeprefix("learner."): stored[name] for name in stored if name.startswith("learner.")},
                )
        except InputError:
            raise
        except Exception as error:  # decoders raise errors of every kind
            raise refusal(path, f"it is damaged ({error!r})") from error


def refusal(path: Path, cause: str) -> InputError:
    return InputError(
        f"Can't go on from the unfinished run in {path}: {cause}. Choose another folder, or pass --force to start anew."
    )
