"""How `fit` and `predict` treat a fridge."""

from thermogym.model_zoo.forecast_report import Remarks
from thermogym.model_zoo.fridge.fit import Settings, fit
from thermogym.model_zoo.fridge.structure import plant_of
from thermogym.model_zoo.fridge.usage import with_levels
from thermogym.model_zoo.hidden_state import HiddenStateMethod

REMARKS = Remarks(
    parameters="A log shows only ratios of heat to heat capacity. Watts of heat rest on the assumed COP.",
    task="Each is a keyword of the environment. The band is where the fitted rows stayed, so set your own limits.",
    band="a band taken from the fitted rows",
)
METHOD = HiddenStateMethod(Settings, fit, plant_of, with_levels, REMARKS, derived_inputs=("compressor", "defrost"))
