"""How `fit` and `predict` treat a fridge."""

from thermogym.model_zoo.fridge.fit import Settings, fit
from thermogym.model_zoo.fridge.structure import plant_of
from thermogym.model_zoo.fridge.usage import with_levels
from thermogym.model_zoo.hidden_state import HiddenStateMethod

METHOD = HiddenStateMethod(Settings, fit, plant_of, with_levels, derived_inputs=("compressor", "defrost"))
