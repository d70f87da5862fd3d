"""What fridges.py and rooms.py share: from a recipe to a shipped model, and to the tables in its card."""

import argparse
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

import gymnasium as gym

import thermogym

PLANTS = Path(__file__).parents[1] / "thermogym" / "plants"
SCALES = ("typical_power_w", "capacity_w", "episode_days")
# These entries of a task fix an environment's observations, actions and rewards.
KEPT_BY_A_RELEASE = (
    *("step_s", "min_on_s", "min_off_s", "bands", "controls", "switching", "ambient", "doors", "power"),
    *("defrost", "defrost_in_whole_steps", *SCALES),
)
REPLAYED = {"duty": "duty", "starts_per_day": "starts a day", "swing_k": "swing, K", "daily_kwh": "kWh a day"}


@dataclass(frozen=True)
class Recipe:
    """One shipped model. Only `fit` changes how it is fitted, so any plain fit of the same log serves the rest.

    Attributes:
        log: The name of its folder of data, or a function that simulates it.
        credit: Where the log comes from.
        task: Entries that replace what the log shows of the task.
        fit: Further keywords of `thermogym.fit`.
        finish: A last change to the model.
        released: Whether it must keep the observations and scales of the model that it replaces.
    """

    log: str | Callable
    credit: str
    task: dict = field(default_factory=dict)
    fit: dict = field(default_factory=dict)
    finish: Callable = lambda model: model
    released: bool = False


def main(plant, recipes, card, description, without_log=None):
    """`without_log` has a function for each model that needs no fit."""
    without_log = without_log or {}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", help=f"any of {', '.join([*recipes, *without_log])}; none for the tables")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="holds PLANT/LOG/log.csv")
    parser.add_argument("--fitted", type=Path, help="a model folder, or a folder of them named after their logs")
    parser.add_argument("--reports", type=Path, default=Path("build/models"), help="for new fits")
    parser.add_argument("--out", type=Path, help="write the models here, and leave the package and its card alone")
    arguments, shipped, fits = parser.parse_args(), PLANTS / plant / "models", {}
    if unknown := set(arguments.names) - {*recipes, *without_log}:
        parser.error(f"no recipe is called {', '.join(sorted(unknown))}")
    out = arguments.out or shipped
    for name in arguments.names:
        if name in without_log:
            model = without_log[name]()
        else:
            recipe = recipes[name]
            if (key := (recipe.log, repr(recipe.fit))) not in fits:
                fits[key] = fitted(plant, name, recipe, arguments)
            model = finished(fits[key], recipe, thermogym.load_model(shipped / name) if recipe.released else None)
        (out / name).mkdir(parents=True, exist_ok=True)
        model.write(out / name)
    text = tables({name: thermogym.load_model(out / name) for name in recipes if (out / name).is_dir()})
    print(text)
    if not arguments.out:
        marked = r"(?s)(?<=<!-- tables -->\n).*(?=<!-- end of tables -->)"
        card.write_text(re.sub(marked, f"\n{text}\n\n", card.read_text(encoding="utf-8")), encoding="utf-8")


def fitted(plant, name, recipe, arguments):
    if callable(recipe.log):
        return thermogym.fit(plant, recipe.log(), arguments.reports / name, simulated=True, **recipe.fit)
    log = arguments.data / plant / recipe.log / "log.csv"
    if not arguments.fitted:
        return thermogym.fit(plant, log, arguments.reports / name, **recipe.fit)
    folder = arguments.fitted if (arguments.fitted / "model.json").exists() else arguments.fitted / recipe.log
    model = thermogym.load_model(folder, plant)
    if model.data_range["spans"][0][0] != thermogym.read_log(log, plant).runs[0]["time"].iloc[0].isoformat():
        raise SystemExit(f"{folder} was not fitted to {log}.")
    return model


def finished(model, recipe, released):
    model = replace(model, task=model.task | recipe.task, provenance=model.provenance | {"credit": recipe.credit})
    model = recipe.finish(model)
    # Opening a model works out the scales that it lacks.
    task = {key: value for key, value in model.task.items() if key not in SCALES}
    if released:
        task |= {key: released.task[key] for key in KEPT_BY_A_RELEASE if key in released.task}
    model = thermogym.load_model(replace(model, task=task))
    model = replace(model, task=model.task | recipe.task)
    if released and (now := interface(model)) != (before := interface(released)):
        raise SystemExit(f"This fit would change a released model's interface from\n{before}\nto\n{now}")
    return model


def interface(model):
    task = gym.make(thermogym.registered_plants()[model.plant].env_id, model=model).unwrapped.task
    return task.observations, task.controls, task.step_s, task.episode_steps, task.accounts.typical_step_cost


def tables(models):
    """Forecasts of each model's held-out rows, and the replay of its thermostat on them."""
    forecasts, replays = [], []
    for name, model in models.items():
        found = model.diagnostics
        for role, score in found["held_out"].items():
            errors = {label: f"{rmse_k:.2f}" for label, rmse_k in score["rmse_k"].items()}
            last = {"95% band covers": f"{score['coverage']:.0%}", "R-hat": f"{found['worst_r_hat']:.2f}"}
            forecasts.append({"model": f"`{name}`", "fitted to": model.source, "reading": f"`{role}`"} | errors | last)
        if replay := found.get("replay"):
            row = {"model": f"`{name}`" + " (inferred)" * replay["inferred"], "days": f"{replay['days']:.1f}"}
            for key, label in REPLAYED.items():
                row[label] = "{measured:.3g} / {simulated:.3g}".format(**replay[key]) if key in replay else ""
            errors = replay["guideline_14"]
            for key, label in (("nmbe", "NMBE"), ("daily_cv_rmse", "daily CV(RMSE)")):
                row[label] = "" if errors[key] is None else f"{errors[key]:.1%}"
            replays.append(row)
    return "\n\n".join(markdown(rows) for rows in (forecasts, replays) if rows)


def markdown(rows):
    header = list(dict.fromkeys(key for row in rows for key in row))
    lines = [header, ["---"] * len(header), *([row.get(key, "") for key in header] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
