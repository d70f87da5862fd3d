"""Direct-expansion (DX) air conditioners that cool a factory."""

from pathlib import Path

from thermogym.data.roles import LogRoles
from thermogym.plant import Plant, folders_in

PLANT = Plant(
    name="dx",
    env_id="thermogym/DXUnit-v0",
    task=f"{__name__}.task:DXTask",
    models=folders_in(Path(__file__).with_name("models"), "model.json", first="paper"),
    log=LogRoles(
        needed=(
            ("indoor_temp",),
            ("outdoor_temp",),
            ("capacity", *(f"{flow} with supply_temp" for flow in ("airflow", "velocity_pressure", "fan_speed"))),
        ),
        optional=(
            *("time", "stage", "indoor_rh", "indoor_dew_point", "supply_rh", "supply_dew_point"),
            *("power", "discharge_temp", "refrigerant_flow", "outdoor_exhaust_temp"),
        ),
    ),
    fit=f"{__name__}.fit.method:METHOD",
    fit_options=f"{__name__}.fit.fitting:Settings",
    rules=f"{__name__}.rules:RULES",
    trained_agents=folders_in(Path(__file__).with_name("agents"), "agent.json"),
)
