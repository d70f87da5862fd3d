"""Direct-expansion (DX) air conditioners that cool a factory."""

from pathlib import Path

from thermogym.data import HEAT, HUMIDITY, LEVEL, SWITCHED, TEMPERATURE, LogRoles, Quantity, Role
from thermogym.plant import Plant, folders_in

_AIRFLOW_M3_S = {"m³/s": 1, "cfm": 0.3048**3 / 60, "m³/h": 1 / 3600, "L/s": 1e-3, "m³/min": 1 / 60}
_PRESSURE_PA = {"Pa": 1, "mbar": 100, "inH2O": 249.08891, "mmH2O": 9.80665}
_MASS_FLOW_KG_S = {"kg/s": 1, "g/s": 1e-3, "kg/h": 1 / 3600, "lb/min": 0.45359237 / 60, "lb/h": 0.45359237 / 3600}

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
            *("power", "discharge_temp", "refrigerant_flow", "outdoor_exhaust_temp", "outdoor_pressure"),
        ),
        own={
            "supply_temp": Role("reading", TEMPERATURE, 45.0, keeps_row=True),
            "discharge_temp": Role("reading", TEMPERATURE, 120.0),
            "outdoor_exhaust_temp": Role("reading", TEMPERATURE, 62.0),
            **dict.fromkeys(("indoor_dew_point", "supply_dew_point"), Role("reading", TEMPERATURE, 32.0)),
            "supply_rh": Role("reading", HUMIDITY),
            "fan_speed": SWITCHED,
            "stage": Role("level", LEVEL, may_be_state=True, counts=True),
            "capacity": Role("reading", HEAT, keeps_row=True),
            "airflow": Role("input", Quantity(_AIRFLOW_M3_S, (-1.0, 1e3), (0.0, 30.0))),
            "velocity_pressure": Role("input", Quantity(_PRESSURE_PA, (-98.0, 1e4), (1.0, float("inf")))),
            "refrigerant_flow": Role("reading", Quantity(_MASS_FLOW_KG_S, (-1.0, 1e3))),
        },
    ),
    fit=f"{__name__}.fit.method:METHOD",
    fit_options=f"{__name__}.options:DxFitOptions",
    study=f"{__name__}.study.report:study",
    study_options=f"{__name__}.options:DxStudyOptions",
    rules=f"{__name__}.rules:RULES",
    trained_agents=folders_in(Path(__file__).with_name("agents"), "agent.json"),
)
