"""How `fit` and `predict` treat a fridge."""

from thermogym.calibration.forecast_report import Remarks
from thermogym.calibration.hidden_state import HiddenStateMethod
from thermogym.plants.fridge.fit.fitting import Settings, fit
from thermogym.plants.fridge.fit.log_task import with_levels

REMARKS = Remarks(
    parameters="A log shows only ratios of heat to heat capacity. Watts of heat rest on the assumed COP.",
    task="Each is a keyword of the environment. The band is where the fitted rows stayed, so set your own limits.",
    band="a band taken from the fitted rows",
)
METHOD = HiddenStateMethod(Settings, fit, with_levels, REMARKS, derived_inputs=("compressor", "defrost"))
