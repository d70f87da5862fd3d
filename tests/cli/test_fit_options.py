import subprocess
import sys

SCRIPT = """
import dataclasses, sys, thermogym
from thermogym.cli import main
from thermogym.options import option

@dataclasses.dataclass
class Options:
    litres: float = option(1.5, "What it holds.", "L")

like = thermogym.registered_plants()["fridge"]
thermogym.register(dataclasses.replace(like, name="kettle", env_id="lab/Kettle-v0", fit_options=Options))
main(["fit", "--help"], standalone_mode=False)
print(sorted({"jax", "pandas"} & set(sys.modules)))
"""


def test_help_offers_each_registered_plants_options_and_imports_nothing_heavy():
    printed = subprocess.run([sys.executable, "-c", SCRIPT], capture_output=True, text=True, check=True).stdout
    words = " ".join(printed.split())
    assert "--litres L [kettle] What it holds. Default: 1.5." in words and "--latent [room]" in words
    assert words.endswith("[]")
