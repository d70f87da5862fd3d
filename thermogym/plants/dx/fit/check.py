"""A DX fit's predictions on rows that it did not see, beside plain baselines."""

from typing import Any

import numpy as np
import pandas as pd

from thermogym.model import Model
from thermogym.plants.dx.fit import curves
from thermogym.plants.dx.fit.bands import predict_rows

PREDICTORS = {"mean": "this model", "step_mean": "the step's mean", "linear": "linear", "quadratic": "full quadratic"}


def held_out(model: Model, training: pd.DataFrame, held: pd.DataFrame) -> pd.DataFrame:
    """A row for each held-out row and fitted output. The baselines are least squares on the same training rows."""
    if held.empty:
        return pd.DataFrame(columns=["output"])
    centres, parts = model.structure["centres"], []
    predicted = predict_rows(model, held)
    linear = curves.linear_terms(centres)
    for output in model.structure["terms"]:
        logged = training.dropna(subset=output)
        means = logged[output].groupby(logged["step"].astype(str)).mean()
        part = pd.DataFrame({end: predicted[f"{output}_{end}"] for end in ("mean", "lo", "hi")})
        part["step_mean"] = held["step"].astype(str).map(means).fillna(logged[output].mean())
        for name, terms in (("linear", linear), ("quadratic", linear + curves.second_order_terms(centres))):
            baseline = curves.least_squares().fit(curves.design(logged, terms, centres), logged[output])
            part[name] = baseline.predict(curves.design(held, terms, centres))
        parts.append(part.assign(output=output, logged=held[output]))
    return pd.concat(parts, ignore_index=True).dropna()


def origin(training: pd.DataFrame, held: pd.DataFrame) -> dict[str, Any]:
    """What the held-out scores rest on."""
    return {
        "runs": held["run"].nunique(),
        "runs_also_fitted": len(set(held["run"]) & set(training["run"])),
        "timed": "time" in held,
        "absent_steps": sorted(set(training["step"]) - set(held["step"])),
    }


def scores(checked: pd.DataFrame) -> dict[str, dict[str, Any]]:
    found = {}
    for output, rows in checked.groupby("output", sort=False):
        logged = rows["logged"]
        rmse_w = {name: float(np.sqrt(((rows[name] - logged) ** 2).mean())) for name in PREDICTORS}
        variance = float(logged.var(ddof=0))
        found[str(output)] = {
            "rows": len(rows),
            "rmse_w": {PREDICTORS[name]: round(value, 1) for name, value in rmse_w.items()},
            "rmse_share": round(rmse_w["mean"] / float(logged.mean()), 4),
            "r2": round(1 - rmse_w["mean"] ** 2 / variance, 4) if variance > 0 else None,
            "band_sd_w": round(float(np.sqrt(((rows["hi"] - rows["mean"]) ** 2).mean())) / 1.96, 1),
            "coverage": round(float(logged.between(rows["lo"], rows["hi"]).mean()), 4),
        }
    return found
