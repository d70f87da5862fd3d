"""The sizes by which a task measures its model. A model stores them, so a changed copy is scored as the original is."""

from dataclasses import replace

import numpy as np

from thermogym.model import Model

# An episode that leaves more of its electricity than this to settlement is too short to stand for continuous running.
MOST_SETTLED_SHARE = 0.1
TYPICAL_ROOM_DUTY = 0.3
# The paper's factory is sized for three of its units, each rated at this much sensible cooling.
PAPER_SENSIBLE_W = 3 * 36_425.2
TYPICAL_LOAD_W = 58e3


def with_scales(model: Model) -> Model:
    if "typical_power_w" in model.task:
        return model
    draws, scales = model.draws, {}
    if model.plant == "fridge":
        from thermogym.plants.fridge.scales import fridge_scales

        scales = fridge_scales(model)
    elif model.plant == "room":
        cop = draws["rated_cop" if model.structure["name"] == "layered" else "nominal_cop"]
        full_w = [np.median(draws[name] / cop) for name in ("cooling_w", "heating_w") if name in draws]
        scales = {"typical_power_w": TYPICAL_ROOM_DUTY * float(max(full_w, default=0.0))}
    elif model.plant == "dx":
        load_w = TYPICAL_LOAD_W * model.task["rated_sensible_w"] / PAPER_SENSIBLE_W
        scales = {"typical_power_w": load_w / float(np.median(draws["nominal_cop"]))}
    return replace(model, task=model.task | scales)
