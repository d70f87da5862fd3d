"""A model of a unit from its maker's table, which gives the gross capacity and the compressor's power alone."""

from dataclasses import replace

import numpy as np

from thermogym.model import Model, unit_of
from thermogym.plants.dx.structure import rating_point, ratings

CAUTION = "Capacity and the compressor's power are catalogue values, not measurements. The fans' power is assumed."


def catalogue_unit(
    fitted: Model, blower_power_w: tuple[float, float], outdoor_fan_power_w: tuple[float, float]
) -> Model:
    """Add the fans to a model that `fit` made from such a table, and mark it as resting on a catalogue.

    Args:
        fitted: The model of the table.
        blower_power_w: The lowest and highest that the indoor fan is assumed to draw at the top airflow.
        outdoor_fan_power_w: The same for the outdoor fan, which has one speed.
    """
    ranges = {"blower_power_w": blower_power_w, "outdoor_fan_power_w": outdoor_fan_power_w}
    rng = np.random.default_rng(fitted.provenance["seed"])
    draws = fitted.draws | {name: rng.uniform(*ends, fitted.draw_count) for name, ends in ranges.items()}
    model = replace(fitted, structure=fitted.structure | {"without_fans": True})
    central = {name: values.mean() for name, values in draws.items()}
    point = rating_point(model.data_range["pressure_pa"])
    rated = ratings(model.equations, central, model.task["airflows_m3_s"][-1], point)
    draws["nominal_cop"] = np.full(model.draw_count, rated["rated_capacity_w"] / rated["rated_power_w"])
    model = replace(
        model,
        draws=draws,
        task=model.task | rated | {"power": "assumed"},
        units=model.units | {name: unit_of(name) for name in ranges},
        provenance=model.provenance | {"catalogue": True, "assumed_fans": {k: list(v) for k, v in ranges.items()}},
        diagnostics=model.diagnostics | {"cautions": [CAUTION], "notes": [CAUTION]},
    )
    return replace(model, task=model.task | model.task_type.scales(model))
