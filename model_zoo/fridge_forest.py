"""Score the fridge paper's random forest on a measured log whose columns are named after their roles.

The forest is fitted to the first 70% of the rows. In the rest, the readings are hidden for 1,000 minutes at a time with
250 minutes shown in between, in two staggered passes. Prints the RMSE over the hidden rows, beside plain baselines.
"""

import argparse

import numpy as np
import pandas as pd

from thermogym.model_zoo import forest_forecast

TRAINING_SHARE = 0.7
HIDDEN_MINUTES, SHOWN_MINUTES = 1000, 250


def score(log: pd.DataFrame, role: str) -> pd.Series:
    training = log[: int(TRAINING_SHARE * len(log))]
    times = pd.to_datetime(log["time"])
    minutes = (times - times.iloc[len(training)]) / pd.Timedelta(minutes=1)
    period = HIDDEN_MINUTES + SHOWN_MINUTES
    errors = []
    for since_start in (minutes, minutes - period / 2):
        hidden = (since_start >= 0) & (since_start % period < HIDDEN_MINUTES)
        shown = log.assign(**{role: log[role].mask(hidden)})
        forecasts = pd.DataFrame(
            {
                "paper's forest": forest_forecast(training, shown, role),
                "training mean": training[role].mean(),
                "last reading": shown[role].ffill(),
            }
        )
        errors.append(forecasts.sub(log[role], axis=0)[hidden & log[role].notna()])
    return np.sqrt((pd.concat(errors) ** 2).mean(skipna=False))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="+", metavar="LOG.csv")
    parser.add_argument("--role", default="fresh_temp")
    arguments = parser.parse_args()
    for path in arguments.logs:
        rmse_k = score(pd.read_csv(path), arguments.role)
        print(f"{path}: RMSE of " + ", ".join(f"{name} {value:.2f} K" for name, value in rmse_k.items()))
