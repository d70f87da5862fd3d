"""Rewrite the tables in each environment's page from the definitions that build it: python docs/tables.py"""

import re
from pathlib import Path

import thermogym
from thermogym.plant import find_plant
from thermogym.tasks import make_task


def table(header: str, rows: list[list[str]]) -> str:
    cells = header.split(", ")
    return "".join(f"| {' | '.join(row)} |\n" for row in [cells, ["---"] * len(cells), *rows])


def model_row(plant: str, name: str) -> list[str]:
    task = make_task(plant, model=f"{plant}/{name}")
    return [
        f"`{name}`",
        f"{task.step_s:g} s",
        ", ".join(f"`{control.name}`" + " (on/off)" * control.on_off for control in task.controls),
        ", ".join(f"`{role}` {low:.3g} to {high:.3g}" for role, (low, high) in task.bands.items()),
        f"{task.accounts.typical_power_w:,.0f} W",
    ]


def tables(plant: str) -> dict[str, str]:
    task = make_task(plant)
    readings = [[f"`{r.name}`", r.unit, f"{r.centre:.3g}", f"{r.scale:.3g}", r.meaning] for r in task.observations]
    controls = [
        [f"`{c.name}`", f"{c.threshold:g}", f"{c.low:.3g} to {c.high:.3g}", ", ".join(f"{x:.4g}" for x in c.levels)]
        for c in task.controls
    ]
    models = [model_row(plant, name) for name in find_plant(plant).models]
    return {
        "models": table("model, step, actions, bands in °C, typical power", models),
        "actions": table("action, off up to, running level, discrete levels", controls),
        "observations": table("observation, unit, centre, scale, meaning", readings),
    }


def updated(page: str, plant: str) -> str:
    made = tables(plant)
    return re.sub(r"(<!-- table: (\w+) -->\n)(?:\|.*\n)*", lambda found: found[1] + made[found[2]], page)


if __name__ == "__main__":
    for plant in thermogym.registered_plants():
        path = Path(__file__).with_name(f"{plant}.md")
        path.write_text(updated(path.read_text(encoding="utf-8"), plant), encoding="utf-8")
