import runpy
from pathlib import Path

import thermogym
from thermogym.agents.rollout import play
from thermogym.envs.vector import NativeVectorEnv
from thermogym.plants.fridge.task import FridgeTask

SCRIPT = Path(__file__).parents[2] / "benchmarks" / "posterior_value.py"


def test_the_richer_plant_runs_in_the_fitted_models_task(monkeypatch):
    monkeypatch.setitem(FridgeTask.structures, "rich", None)  # So that the script's entry is removed afterwards.
    script, model = runpy.run_path(SCRIPT), thermogym.load_model("fridge/household")
    fitted, richer = (
        NativeVectorEnv(script["ENV_ID"], 2, **script["on"](each)) for each in (model, script["richer_plant"](model))
    )
    assert richer.task.episode_steps == fitted.task.episode_steps
    scores = play(richer, thermogym.agents.make("thermostat", fitted), script["EPISODES"][:2]).scores
    assert max(scores["violation_kh"]) < 2
