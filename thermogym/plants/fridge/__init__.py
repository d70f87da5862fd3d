"""A fridge, cold room or fermentation chamber."""

from pathlib import Path

from thermogym.data import SWITCHED, TEMPERATURE, Doubt, LogRoles, Role
from thermogym.plant import Plant, folders_in

PLANT = Plant(
    name="fridge",
    env_id="thermogym/Fridge-v0",
    task=f"{__name__}.task:FridgeTask",
    models=folders_in(Path(__file__).with_name("models"), "model.json", first="household"),
    log=LogRoles(
        needed=(("time",), ("fresh_temp", "freezer_temp")),
        optional=(
            *("compressor", "power", "ambient_temp", "contents_temp"),
            *("fresh_fan", "freezer_fan", "valve", "door", "defrost", "heater"),
        ),
        own={
            "fresh_temp": Role("reading", TEMPERATURE, 31.0),
            # −14 °F is −26 °C, as usual for a freezer as −14 °C is rare.
            "freezer_temp": Role(
                "reading", TEMPERATURE, -8.0, doubt=Doubt(-14.0, "a freezer", ("fresh_temp", "ambient_temp"))
            ),
            "contents_temp": Role("reading", TEMPERATURE, 32.0),
            **dict.fromkeys(("compressor", "fresh_fan", "freezer_fan", "valve", "defrost"), SWITCHED),
        },
    ),
    fit=f"{__name__}.fit.fitting:FIT",
    fit_options=f"{__name__}.fit.options:FridgeOptions",
    study=f"{__name__}.study.report:study",
    study_options=f"{__name__}.study.options:FridgeStudyOptions",
    rules=f"{__name__}.rules:RULES",
    trained_agents=folders_in(Path(__file__).with_name("agents"), "agent.json"),
)
