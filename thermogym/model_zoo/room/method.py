"""How `fit` and `predict` treat a room."""

from thermogym.model_zoo.forecast_report import Remarks
from thermogym.model_zoo.hidden_state import HiddenStateMethod
from thermogym.model_zoo.room.fit import Settings, fit
from thermogym.model_zoo.room.structure import plant_of
from thermogym.model_zoo.room.usage import with_levels

REMARKS = Remarks(
    parameters="A log shows only ratios of heat to heat capacity. Logged watts set the scale; otherwise it is nominal.",
    task="A log doesn't show what people find comfortable, so the band is assumed. Set your own in the environment.",
)
UNUSED_ROLES = ("indoor_rh", "outdoor_rh", "reference_temp")
METHOD = HiddenStateMethod(Settings, fit, plant_of, with_levels, REMARKS, unused_roles=UNUSED_ROLES)
