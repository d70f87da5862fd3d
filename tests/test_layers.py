import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "thermogym"
PLUMBING = ["errors", "outputs", "processes"]
LAYERS = [*PLUMBING, "physics", "data", "report", "model_zoo", "envs", "agents", "bench", "cli"]
# The package's own names lead to the drivers and beyond, so they rank with the environments.
RANKS = {name: rank for rank, name in enumerate(LAYERS)} | {"__version__": -1, "": LAYERS.index("envs") + 0.5}


def imported_layers(source, package):
    """The layer of every import from thermogym, at any depth in the file."""
    for node in ast.walk(ast.parse(source)):
        names = []
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            names = [f"{module}.{alias.name}" for alias in node.names]
        for root, layer, *_ in (f"{name}.".split(".") for name in names):
            if root == "thermogym":
                yield layer if layer in RANKS else ""


def test_hidden_imports_are_seen():
    source = "def f():\n    from ..bench import run\n    from thermogym import cli\n    import thermogym, os"
    assert list(imported_layers(source, "thermogym.data")) == ["bench", "cli", ""]


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_only_from_those_above_it(layer):
    files = [*PACKAGE.glob(f"{layer}/**/*.py"), *PACKAGE.glob(f"{layer}.py")]
    wrong = [
        (str(file.relative_to(PACKAGE)), other or "thermogym")
        for file in files
        for other in imported_layers(
            file.read_text(encoding="utf-8"), ".".join(file.relative_to(PACKAGE.parent).parts[:-1])
        )
        if RANKS[other] > RANKS[layer]
    ]
    assert files
    assert not wrong


def test_every_module_belongs_to_a_layer():
    tops = {file.relative_to(PACKAGE).parts[0].removesuffix(".py") for file in PACKAGE.rglob("*.py")}
    assert tops - {"__init__", "__main__"} == set(LAYERS)


def test_the_functional_core_needs_only_jax_numpy_and_gymnasium():
    script = """
import sys, jax, gymnasium
given = {name.partition(".")[0] for name in sys.modules}
import thermogym
for env_id.startswith("thermogym/"):
    env = thermogym.make_jax(env_id)
    jax.eval_shape(lambda: env.step(env.reset(0)[1], env.action_space.sample()))
print({name.partition(".")[0] for name in sys.modules} - given - sys.stdlib_module_names)
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert printed == "{'thermogym'}\n"


def test_stepping_imports_nothing_heavy():
    script = """
import sys, gymnasium as gym, thermogym
from thermogym.plant import find_plant
for plant, env_id in ((name, each.env_id) for name, each in thermogym.registered_plants().items()):
    for model in find_plant(plant).models:
        for env in (gym.make(env_id, model=model), gym.make_vec(env_id, 2, model=model)):
            env.reset(seed=0)
            env.step(env.action_space.sample())
print(sorted({"jax", "torch", "pandas", "matplotlib", "scipy", "sklearn"} & set(sys.modules)))
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"
