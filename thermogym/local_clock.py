"""Move the daily patterns of a model whose log was stamped in UTC onto the local clock."""

import re
from copy import deepcopy
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

import numpy as np

from thermogym.data.options import zone_named
from thermogym.model import Model


def on_local_clock(model: Model, timezone: Any) -> Model:
    """The offset is the zone's in the middle of the log. A model that is on a local clock already stays as it is."""
    zone = None if timezone is None else zone_named(timezone)
    if model.data_range.get("clock") != "UTC":
        return model
    if zone is None:
        # A model with no daily pattern suits any clock.
        moved = _later(model, 1.0)
        timed = moved.task != model.task or any(moved.draws[name] is not each for name, each in model.draws.items())
        return model if timed else replace(model, data_range=model.data_range | {"clock": "local"})
    stamps = [datetime.fromisoformat(stamp).timestamp() for span in model.data_range.get("spans", ()) for stamp in span]
    offset = datetime.fromtimestamp(float(np.mean(stamps or [0])), zone).utcoffset() or timedelta(0)
    return replace(_later(model, offset / timedelta(hours=1)), data_range=model.data_range | {"clock": "local"})


def _later(model: Model, hours: float) -> Model:
    draws, task = dict(model.draws), deepcopy(model.task)
    for name in model.draws:
        if found := re.fullmatch(r"(.+_daily_)cos(\d+)(_w)", name):
            sine = "{}sin{}{}".format(*found.groups())
            turned = (draws[name] + 1j * draws[sine]) * np.exp(1j * int(found[2]) * hours * np.pi / 12)
            draws[name], draws[sine] = turned.real.copy(), turned.imag.copy()
    for entry in (each for each in task.values() if isinstance(each, dict)):
        for name, value in entry.items():
            if name == "peak_hour":
                entry[name] = (value + hours) % 24
            elif name.startswith("hourly_"):
                entry[name] = np.interp(np.arange(24) - hours, np.arange(24), value, period=24).tolist()
    return replace(model, draws=draws, task=task)
