"""The 46 candidate regressions of Min and Kim (2025), Table A3: their structure, fit, scores and intervals."""

import itertools
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import stats
from sklearn.metrics import mean_absolute_error, root_mean_squared_error

from thermogym.plants.dx.fit import curves
from thermogym.studies import r_squared

# The paper's names for our columns.
VARIABLES = {"t_in": "indoor_temp", "t_out": "outdoor_temp", "airflow": "airflow", "w_in": "indoor_humidity_ratio"}
FORMS = {"linear": "linear", "log_tout": "logarithmic", "inv_tout": "reciprocal", "poly2": "quadratic"}
_OUTDOOR_TERMS = {"log_tout": "log(t_out)", "inv_tout": "inv(t_out)"}
_LEAST_OUTDOOR_TEMP = 1.0
_ROWS_PER_TERM = 2


class Candidate(NamedTuple):
    """One of `FORMS` in some of `VARIABLES`.

    >>> Candidate("poly2", ("t_in", "airflow")).terms
    ('1', 't_in', 'airflow', 't_in^2', 't_in*airflow', 'airflow^2')
    """

    form: str
    variables: tuple[str, ...]

    @property
    def name(self) -> str:
        return f"{FORMS[self.form]} in {', '.join(self.variables)}"

    @property
    def terms(self) -> tuple[str, ...]:
        if self.form in _OUTDOOR_TERMS:
            return ("1", _OUTDOOR_TERMS[self.form], *(name for name in self.variables if name != "t_out"))
        pairs = itertools.combinations_with_replacement(self.variables, 2) if self.form == "poly2" else ()
        return ("1", *self.variables, *(f"{a}^2" if a == b else f"{a}*{b}" for a, b in pairs))

    def design(self, rows: pd.DataFrame) -> np.ndarray:
        """A column for each term but the constant."""
        return np.column_stack([_term(term, rows) for term in self.terms[1:]])

    def obstacle(self, rows: pd.DataFrame, training: np.ndarray) -> str:
        """Why this can't be fitted to the `training` ones of `rows`, or ""."""
        for column in (VARIABLES[name] for name in self.variables):
            if column not in rows:
                return f"the log has no {column}"
            if not np.ptp(rows[column].to_numpy()[training]) > 1e-9:
                return f"{column} never varies"
        if self.form in _OUTDOOR_TERMS and rows["outdoor_temp"].min() < _LEAST_OUTDOOR_TEMP:
            return f"outdoor_temp falls below {_LEAST_OUTDOOR_TEMP:g} °C, near the pole of this form"
        return "too few rows for its terms" if training.sum() < _ROWS_PER_TERM * len(self.terms) else ""


CANDIDATES = tuple(
    Candidate(form, variables)
    for count in range(1, len(VARIABLES) + 1)
    for variables in itertools.combinations(VARIABLES, count)
    for form in FORMS
    if form not in _OUTDOOR_TERMS or "t_out" in variables
)
EQ12 = Candidate("linear", ("t_in", "t_out", "airflow"))


class Regression(NamedTuple):
    """A candidate fitted by ordinary least squares, with a coefficient for each of its terms."""

    candidate: Candidate
    coefficients: np.ndarray

    def predict(self, rows: pd.DataFrame) -> np.ndarray:
        return self.coefficients[0] + self.candidate.design(rows) @ self.coefficients[1:]

    def equation(self) -> str:
        pairs = zip(self.coefficients[1:], self.candidate.terms[1:], strict=True)
        rest = "".join(f" {'−' if value < 0 else '+'} {abs(value):.7g}·{term}" for value, term in pairs)
        return f"{self.coefficients[0]:.7g}{rest}"


def least_squares(design: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The constant, then a coefficient for each column."""
    # By columns, sums over many rows are several times as quick.
    scaler, regression = curves.least_squares().fit(np.asfortranarray(design), target)
    slopes = regression.coef_ / scaler.scale_
    return np.append(regression.intercept_ - slopes @ scaler.mean_, slopes)


def cross_validated(design: np.ndarray, target: np.ndarray, folds: np.ndarray) -> np.ndarray:
    """Each row's prediction by a fit to the other folds."""
    predicted = np.empty(len(target))
    for inside in (folds == fold for fold in np.unique(folds)):
        constant, *slopes = least_squares(design[~inside], target[~inside])
        predicted[inside] = constant + design[inside] @ slopes
    return predicted


def scores(fitted: Regression, rows: pd.DataFrame) -> dict[str, float]:
    """Eqs. 8 to 11. A score that the rows don't define is NaN."""
    pair, spare = (rows["target_kw"], fitted.predict(rows)), len(rows) - len(fitted.coefficients)
    adjusted = 1 - (1 - r_squared(*pair)) * (len(rows) - 1) / spare if spare > 0 else np.nan
    errors = {"rmse_kw": root_mean_squared_error(*pair), "mae_kw": mean_absolute_error(*pair)}
    return {"r2": r_squared(*pair), "adj_r2": adjusted} | errors


def select(squared_errors: dict[Candidate, np.ndarray], groups: np.ndarray) -> Candidate:
    """The candidate with the fewest terms whose cross-validated error is within a standard error of the best's.

    The standard error is that of the paired difference, with each of `groups` as one observation.
    """
    _, group, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    best = min(squared_errors.values(), key=np.mean)

    def as_good(errors: np.ndarray) -> bool:
        excess = np.mean(errors - best)
        spread = np.sqrt(np.sum((np.bincount(group, errors - best) - sizes * excess) ** 2)) / len(best)
        return bool(excess <= spread + 1e-12)

    good = [candidate for candidate, errors in squared_errors.items() if as_good(errors)]
    return min(good, key=lambda candidate: (len(candidate.terms), squared_errors[candidate].mean()))


def intervals(fitted: Regression, rows: pd.DataFrame, target: np.ndarray, stretches: np.ndarray) -> pd.DataFrame:
    """95% intervals from a jackknife that leaves out one of `stretches` at a time, so errors may be autocorrelated.

    `independent_half_width` is what the usual formula would give. Terms that the rows can't tell apart get NaN.
    """
    design, labels = fitted.candidate.design(rows), np.unique(stretches)
    without = np.array([least_squares(design[stretches != label], target[stretches != label]) for label in labels])
    half_width = stats.t.ppf(0.975, len(labels) - 1) * np.sqrt((len(labels) - 1) * without.var(axis=0))

    full = np.column_stack([np.ones(len(design)), design])
    scale = np.linalg.norm(full, axis=0)
    _, singular, directions = np.linalg.svd(full / scale, full_matrices=False)
    seen = singular > 1e-9 * singular[0]
    entangled = np.where((np.abs(directions[~seen]) > 1e-6).any(axis=0), np.nan, 1.0)
    spare = len(target) - seen.sum()
    noise = np.sqrt(np.sum((fitted.predict(rows) - target) ** 2) / spare)
    independent = noise * np.linalg.norm(directions[seen] / singular[seen, None], axis=0) / scale
    table = pd.DataFrame({"term": fitted.candidate.terms, "estimate": fitted.coefficients})
    table["lo"], table["hi"] = (fitted.coefficients + sign * entangled * half_width for sign in (-1, 1))
    return table.assign(independent_half_width=entangled * stats.t.ppf(0.975, spare) * independent)


def _term(term: str, rows: pd.DataFrame) -> np.ndarray:
    if term in _OUTDOOR_TERMS.values():
        outdoor_temp = rows["outdoor_temp"].to_numpy()
        return np.log(outdoor_temp) if term.startswith("log") else 1 / outdoor_temp
    factors = [term[:-2]] * 2 if term.endswith("^2") else term.split("*")
    return np.prod([rows[VARIABLES[name]].to_numpy() for name in factors], axis=0)
