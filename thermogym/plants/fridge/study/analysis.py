"""The analysis of Yoo (2024) on any fridge log: two learners against the Bayesian heat balance, Eq. 12."""

import functools
import math
from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tqdm import tqdm

from thermogym.calibration.inference.mixing import effective_draws, split_r_hat
from thermogym.calibration.timeline import Timeline
from thermogym.data.logs.log import Log
from thermogym.plants.fridge.fit.paper import PaperFit, fit_paper
from thermogym.plants.fridge.paper_physics import PaperFridge
from thermogym.plants.fridge.study import data, scores
from thermogym.plants.fridge.study.learners import SEARCH_SPACE, SEARCH_TREES, Change, Learner, forecast, search_forest
from thermogym.plants.fridge.study.options import FridgeStudyOptions
from thermogym.plants.fridge.study.scores import BAYESIAN, FOREST, LINEAR, WITH_LEAK, Trial

MOST_TEST_STEPS = 10_000
FOLDS = 5
# These set the scale of α, β and C, and nothing else: no forecast depends on them.
NOMINAL = {"cooling_w": 150.0, "compressor_power_w": 90.0}


class FridgeFindings(NamedTuple):
    step_s: float
    parts: dict[str, pd.DataFrame]
    fit: PaperFit
    tables: dict[str, pd.DataFrame]


def analyse(log: Log, options: FridgeStudyOptions, seed: int, progress: bool) -> FridgeFindings:
    step_s = data.grid_step_s(log.runs, options.step_minutes)
    steps = data.resample(data.with_compressor(log, log), step_s, options.ambient_temp)
    zones = data.zones_of(steps)
    fitted_column = {zone: f"{zone}_temp{'_imputed' * (options.missing == 'impute')}" for zone in zones}
    for column in fitted_column.values():
        data.check_enough(steps, column, data.LEAST_STEPS, "the log")
    training, validation, test = data.split(steps, (0.8, 0.1, 0.1))
    test = test[:MOST_TEST_STEPS]
    for zone, column in fitted_column.items():
        data.check_enough(training, column, data.LEAST_STEPS // 2, "the first 80% of the log")
        data.check_enough(validation, column, 5, "the log's ninth tenth")
        data.check_enough(test, f"{zone}_temp", 5, "the log's last tenth")

    locked = ("fresh_fan", "freezer_fan", "valve") if options.fan == "locked" else ()
    plant = PaperFridge(zones, tuple(name for name in data.inputs_of(steps) if name not in locked))
    timeline = Timeline(
        step_s=training["step_s"].to_numpy(),
        inputs={name: training[name].to_numpy().round(6) for name in (*plant.inputs, "ambient_temp")},
        readings={f"{zone}_temp": training[column].to_numpy() for zone, column in fitted_column.items()},
        known=training["known"].to_numpy(),
        row=np.arange(len(training)),
    )
    fit = fit_paper(plant, timeline, NOMINAL, options.draws, seed, progress, options.likelihood)

    rows: dict[str, list[dict[str, Any]]] = defaultdict(list)
    trajectories = []
    folds = data.split(pd.concat([training, validation]), [1 / FOLDS] * FOLDS)
    for column in tqdm(fitted_column.values(), "forests and scores", disable=None if progress else True):
        role = column.removesuffix("_imputed")
        learners: dict[str, Callable] = {}
        for suffix, with_leak in (("", False), (WITH_LEAK, True)):
            learner = functools.partial(Learner, column=column, with_leak=with_leak, scaling=options.scaling, seed=seed)
            tried = search_forest(functools.partial(learner, training), validation, options.candidates, seed)
            best = min(tried, key=lambda candidate: candidate["validation_rmse_k"])
            rows["search"] += [{"role": role, "model": FOREST + suffix, **one, "chosen": one is best} for one in tried]
            forest = functools.partial(learner, forest={key: best[key] for key in SEARCH_SPACE})
            learners |= {LINEAR + suffix: learner, FOREST + suffix: forest}
        rows["folds"] += _cross_validate(folds, role, learners)
        models = _fit_models(training, role, learners, options.trees)
        trajectories.append(_test(Trial(test, role), models, plant, fit, seed, rows))

    tables = {name: pd.DataFrame(table) for name, table in rows.items()} | {
        "screening": data.screening(training),
        "posterior": _posterior(plant, fit),
        "trajectories": pd.concat(trajectories, ignore_index=True),
    }
    return FridgeFindings(step_s, {"training": training, "validation": validation, "test": test}, fit, tables)


def _fit_models(training: pd.DataFrame, role: str, learners: Mapping[str, Callable], trees: int) -> dict[str, Change]:
    mean_temp = training[role].mean()
    return {name: learner(training, trees=trees) for name, learner in learners.items()} | {
        scores.PERSISTENCE: lambda inputs, temps: np.zeros_like(temps),
        scores.TRAINING_MEAN: lambda inputs, temps: mean_temp - temps,
    }


def _cross_validate(folds: list[pd.DataFrame], role: str, learners: Mapping[str, Callable]) -> list[dict[str, Any]]:
    rows = []
    for number, fold in enumerate(folds, 1):
        others = pd.concat([other for other in folds if other is not fold])
        if not all(data.increments(steps, role).count() for steps in (fold, others)):
            continue
        trial = Trial(fold, role)
        for name, change in _fit_models(others, role, learners, SEARCH_TREES).items():
            for mode in (scores.ONE_STEP, scores.RESTARTED):
                errors = trial.errors(trial.mean_forecast(change, trial.modes()[mode]))
                rows.append({"role": role, "mode": mode, "model": name, "fold": number, **errors})
    return rows


def _test(
    trial: Trial, others: Mapping[str, Change], plant: PaperFridge, fit: PaperFit, seed: int, rows: dict[str, list]
) -> pd.DataFrame:
    """Add the trial's scores to `rows`, and return its open-loop trajectories."""
    rng = np.random.default_rng(seed)
    params = {name: draws.reshape(-1, 1) for name, draws in fit.params.items()}

    def heat_balance(inputs: Mapping[str, np.ndarray], temps: np.ndarray, noisy: bool = False) -> np.ndarray:
        shock = rng.standard_normal((len(params["nominal_fan_w"]), temps.shape[-1])) if noisy else 0.0
        disturbance = {**inputs, **dict.fromkeys(plant.shock_names, shock)}
        state = dict.fromkeys(plant.state_names, temps)
        return plant.thermal_step(np, params, state, inputs, disturbance, inputs["step_s"])[0][trial.role] - temps

    rows["table3"] += scores.table_3(trial, {BAYESIAN: heat_balance, **others})
    trajectories = {}
    for mode, anchors in trial.modes().items():
        calm = forecast(heat_balance, trial.steps, anchors)
        noisy = forecast(functools.partial(heat_balance, noisy=True), trial.steps, anchors)
        # The sensor errs in the reading that a run starts from, and in the one that it is compared with.
        noisy += math.sqrt(2) * params[f"{trial.role}_noise_k"] * rng.standard_normal(noisy.shape)
        predictions = {BAYESIAN: calm.mean(axis=0)}
        predictions |= {name: trial.mean_forecast(change, anchors) for name, change in others.items()}
        rows["table4"] += scores.table_4(trial, mode, predictions)
        for kind, draws in (("parameter", calm), ("predictive", noisy)):
            lo, hi = predictions[f"{kind}_lo"], predictions[f"{kind}_hi"] = scores.band(draws)
            row = {"role": trial.role, "mode": mode, "band": kind}
            covered = ((lo <= trial.readings) & (trial.readings <= hi))[trial.scored].mean()
            rows["coverage"].append(row | {"coverage": covered, "mean_width_k": (hi - lo)[trial.scored].mean()})
        trajectories[mode] = predictions
    logged = {"role": trial.role, "time": trial.steps["time"].to_numpy(), "minutes": trial.minutes}
    return pd.DataFrame(logged | {"logged": trial.readings} | trajectories[scores.OPEN_LOOP])


def _posterior(plant: PaperFridge, fit: PaperFit) -> pd.DataFrame:
    """The sampled coefficients, then the ratios that a log can identify whatever C and G are taken to be."""
    draws, params = dict(fit.sampled), fit.params
    for zone in plant.compartments:
        j_per_k = params[f"{zone}_j_per_k"]
        for name, full_w in plant.heat_terms(np, params, zone, dict.fromkeys(plant.inputs, 1.0)).items():
            source = {f"{zone}_alpha": "fan", f"{zone}_beta": "compressor"}.get(name, "heater")
            draws[f"{zone}_{source}_k_per_min"] = 60 * params[name] * full_w / j_per_k
        draws[f"{zone}_time_constant_h"] = j_per_k / (params[f"{zone}_gamma"] * params[f"{zone}_air_w_per_k"]) / 3600
    table = pd.DataFrame({name: chains.ravel() for name, chains in draws.items()}).quantile([0.5, 0.025, 0.975])
    table = table.set_axis(["median", "lo", "hi"]).T.assign(prior_upper=pd.Series(fit.upper_bounds))
    for column, diagnostic in (("r_hat", split_r_hat), ("effective_draws", effective_draws)):
        table[column] = [float(diagnostic(chains)) for chains in draws.values()]
    return table.reset_index(names="parameter")
