"""A room with an air conditioner or a heater, and walls that may hold a phase-change material."""

from pathlib import Path

from thermogym.data import TEMPERATURE, LogRoles, Role
from thermogym.plant import Plant, folders_in

PLANT = Plant(
    name="room",
    env_id="thermogym/PCMRoom-v0",
    task=f"{__name__}.task:RoomTask",
    models=folders_in(Path(__file__).with_name("models"), "model.json", first="pcm-board"),
    log=LogRoles(
        needed=(("time",), ("indoor_temp",), ("outdoor_temp",)),
        optional=("solar", "heating", "cooling", "power", "indoor_rh", "outdoor_rh", "reference_temp"),
        own={"reference_temp": Role("reading", TEMPERATURE, 46.0)},
    ),
    fit=f"{__name__}.fit.fitting:FIT",
    fit_options=f"{__name__}.fit.options:RoomOptions",
    study=f"{__name__}.study.report:study",
    study_options=f"{__name__}.study.options:RoomStudyOptions",
    rules=f"{__name__}.rules:RULES",
    trained_agents=folders_in(Path(__file__).with_name("agents"), "agent.json"),
    read_agent=f"{__name__}.smrnn_agents:read_agent",
)
