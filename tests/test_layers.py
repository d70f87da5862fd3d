"""The package's shape: layers, no cycles, small folders, and plants that only their own folders know."""

import ast
import re
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

import thermogym

PACKAGE = Path(__file__).parents[1] / "thermogym"
FILES = {
    ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): file
    for file in PACKAGE.rglob("*.py")
}
# A layer imports only from those before it. `data` and `plant` share one, as a plant names its logs' roles.
LAYERS = [
    ("version", "errors", "options", "processes", "seeds", "outputs"),
    ("physics", "records"),
    ("data", "plant", "compiler"),
    ("report", "model", "assumed", "local_clock"),
    ("calibration", "studies", "tasks"),
    ("envs",),
    ("agents",),
    ("fleet",),
    ("bench", "testing"),
    ("plants",),
    ("demo", "model_zoo", "cli", ""),
]
MAY_NAME_PLANTS = {"thermogym", "thermogym.model_zoo", "thermogym.agents.smrnn", "thermogym.demo"}
MAY_NAME_PLANTS |= {"thermogym.cli.demo_command"}
PLANT_WORDS = re.compile(r"(?i)(?<![a-z])(fridges?|(pcm)?rooms?|dx(units?)?|freezers?|smrnn)(?![a-z])|fresh_(temp|fan)")


def imported(source):
    """Every module of ours that the source imports, at any depth."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name in FILES)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "imports are absolute"
            members = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from {name if name in FILES else node.module for name in members} & FILES.keys()


IMPORTS = {name: set(imported(file.read_text(encoding="utf-8"))) - {name} for name, file in FILES.items()}


def rank(module):
    return next(place for place, names in enumerate(LAYERS) if f"{module}.".split(".")[1] in names)


def plant_of(module):
    return f"{module}..".split(".")[2] if module.startswith("thermogym.plants.") else None


def test_hidden_imports_and_names_are_seen():
    source = "def f():\n    from thermogym.bench import run\n    from thermogym import cli\n    import thermogym, os"
    assert list(imported(source)) == ["thermogym.bench", "thermogym.cli", "thermogym"]
    assert all(map(PLANT_WORDS.search, ("is_fridge", "'room'", "DXUnit-v0"))) and not PLANT_WORDS.search("headroom")


def test_a_layer_imports_only_from_those_before_it():
    pairs = [(name, other) for name in FILES.keys() - MAY_NAME_PLANTS for other in IMPORTS[name]]
    assert [(name, other) for name, other in pairs if rank(other) > rank(name)] == []


def test_there_is_no_import_cycle():
    assert len(list(TopologicalSorter(IMPORTS).static_order())) == len(FILES)


def test_only_its_own_folder_imports_from_a_plant():
    pairs = [(name, other) for name in FILES.keys() - MAY_NAME_PLANTS for other in IMPORTS[name]]
    assert [(name, other) for name, other in pairs if plant_of(other) not in (None, plant_of(name))] == []


def test_nothing_outside_the_plants_names_one():
    shared = [file for name, file in FILES.items() if name not in MAY_NAME_PLANTS and not plant_of(name)]
    lines = [(file, line) for file in shared for line in file.read_text(encoding="utf-8").splitlines()]
    assert [f"{file.relative_to(PACKAGE)}: {line.strip()}" for file, line in lines if PLANT_WORDS.search(line)] == []


def test_folders_and_files_stay_small():
    folders = {file.parent for file in FILES.values()}
    assert [folder for folder in folders if len(list(folder.glob("*.py"))) > 15] == []
    assert [file for file in FILES.values() if file.read_text(encoding="utf-8").count("\n") > 450] == []


def printed_by(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.strip()


def test_the_jax_driver_needs_no_further_library():
    script = """
import sys, jax, gymnasium, msgspec, filelock
given = {name.partition(".")[0] for name in sys.modules}
import thermogym
for name in thermogym.registered_plants():
    env = thermogym.make_jax(name)
    jax.eval_shape(lambda: env.step(env.reset(0)[1], env.action_space.sample()))
print({name.partition(".")[0] for name in sys.modules} - given - sys.stdlib_module_names)
"""
    assert printed_by(script) == "{'thermogym'}"


def test_stepping_imports_nothing_heavy():
    script = """
import sys, gymnasium as gym, thermogym
for plant in thermogym.registered_plants().values():
    for model in plant.models:
        for env in (gym.make(plant.env_id, model=model), gym.make_vec(plant.env_id, 2, model=model)):
            env.reset(seed=0)
            env.step(env.action_space.sample())
print(sorted({"jax", "torch", "pandas", "matplotlib", "scipy", "sklearn"} & set(sys.modules)))
"""
    assert printed_by(script) == "[]"


@pytest.mark.parametrize("plant", thermogym.registered_plants().values(), ids=lambda plant: plant.name)
def test_each_part_of_a_plant_loads(plant):
    for part in ("task", "fit", "rules", "study"):
        assert getattr(plant, part) is None or plant.load(part)
