"""`export`, which writes a policy and its description."""

import hashlib
import json
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from thermogym.agents.base import Agent
from thermogym.agents.exporting import experience
from thermogym.agents.learning.training import input_paths
from thermogym.errors import InputError, needing
from thermogym.outputs import StrPath, check_file, new_files, one_run_at_a_time
from thermogym.tasks.keywords import number

STUCK_HOURS = 3.0


@one_run_at_a_time
def export(
    agent: StrPath | Agent,
    out: StrPath,
    *,
    model: Any = None,
    scenario: StrPath | Sequence[StrPath] | None = None,
    stuck_hours: float = STUCK_HOURS,
    force: bool = False,
    **keywords: Any,
) -> dict[str, Any]:
    """Write a trained agent as an ONNX file, and beside it a JSON file that says how to call it.

    It builds the agent's training environments again, to find the range of each input. Give `model`, `scenario` or
    `keywords` only for what has moved since, or was given to `train` as a Python object.

    Args:
        agent: A folder from `train`, a shipped agent as PLANT/NAME, or a network from `train` or `make`.
        out: The file, whose name ends in `.onnx`.
        model: The model that it was trained on. Of several, the one to export for, which is otherwise the first.
        scenario: The scenario that it was trained in, or a list of them.
        stuck_hours: A sensor whose reading stays exactly the same for so long has failed. 0 turns this check off.
        force: Replace other work in either file.
        **keywords: Keywords of the environment that it was trained in.

    Returns:
        The contents of the JSON file.
    """
    with needing("export", "onnx"):
        from thermogym.agents.exporting.description import described
        from thermogym.agents.exporting.policy import Policy

    if Path(out).suffix.lower() != ".onnx":
        raise InputError(f"The name of an exported policy ends in .onnx, as in policy.onnx, but {out} doesn't.")
    stuck_hours = number("stuck_hours", stuck_hours, 0, 1000)
    if isinstance(agent, str | PathLike):
        network, tasks = experience.opened(experience.folder_of(agent), model, scenario, keywords)
    else:
        network, tasks = experience.training_tasks(agent, model, scenario, keywords)
    paths = [Path(out), Path(out).with_suffix(".json")]
    for path in paths:
        check_file(path, "export", force, keep=input_paths(tasks, model))
    policy = Policy(network, experience.ranges(network, tasks), stuck_hours)
    graph = policy.graph.serialised(network.description)
    description = described(policy, hashlib.sha256(graph).hexdigest())
    with new_files(paths, "export", force) as (graph_file, description_file):
        graph_file.write_bytes(graph)
        description_file.write_text(json.dumps(description, indent=1, ensure_ascii=False) + "\n", encoding="utf-8")
    return description
