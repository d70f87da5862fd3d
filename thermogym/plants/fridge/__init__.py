"""A fridge, cold room or fermentation chamber."""

from pathlib import Path

from thermogym.data.roles import LogRoles
from thermogym.plant import Plant, folders_in

PLANT = Plant(
    name="fridge",
    env_id="thermogym/Fridge-v0",
    task=f"{__name__}.task:FridgeTask",
    models=folders_in(Path(__file__).with_name("models"), "model.json", first="household"),
    log=LogRoles(
        needed=(("time",), ("fresh_temp", "freezer_temp"), ("compressor", "power")),
        optional=("ambient_temp", "contents_temp", "fresh_fan", "freezer_fan", "valve", "door", "defrost", "heater"),
    ),
    fit=f"{__name__}.fit.method:METHOD",
    fit_options=f"{__name__}.fit.options:FridgeOptions",
    rules=f"{__name__}.rules:RULES",
    trained_agents=folders_in(Path(__file__).with_name("agents"), "agent.json"),
)
