"""Fit the embedded weather generator, and compare it with its data: python model_zoo/seoul_weather.py SeoulBikeData.csv

It rewrites thermogym/data/outdoors/weather_seoul.json, and prints the table of model_zoo/seoul-weather.md.
"""

import json
import re
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
from scipy import optimize, stats

import thermogym
from thermogym.data.outdoors import generator, solar

SITE = {"latitude": 37.571, "longitude": 126.966, "utc_offset_h": 9}
PERIODS = {
    "summer": ("2018-06-01", "2018-08-31"),
    "heat-wave": ("2018-07-28", "2018-08-14"),
    "mild": ("2018-06-01", "2018-07-10"),
}
CREDIT = (
    "Fitted to the weather in 'Seoul Bike Sharing Demand' (Sathishkumar V E, Jangwoo Park and Yongyun Cho, 2020), "
    "UCI Machine Learning Repository, data set 560, CC BY 4.0."
)
QUANTILES, LAGS_H = np.linspace(0, 1, 41), np.arange(1, 49)


def read_seoul(path: Path):
    columns = {"outdoor_temp": "Temperature(°C)", "outdoor_rh": "Humidity(%)", "solar": "Solar Radiation (MJ/m2)"}
    return thermogym.read_weather(
        path, **SITE, stamps="end", columns=columns, units={"solar": "MJ/m2/h"}, date_format="day-first"
    )


def hourly(path: Path) -> pd.DataFrame:
    """Temperatures on the hour, and the sun over the hour that ends then."""
    weather = read_seoul(path)
    times = pd.date_range("2018-05-01", "2018-09-30", freq="h")
    times_s = (times - pd.Timestamp(0)).total_seconds().to_numpy()
    up = solar.sun_at(weather.site, times_s[:, None] - np.arange(150, 3600, 300)).up
    sun, clear = weather.irradiance().mean(times_s - 3600, times_s), solar.clear_sky_w_m2(up).mean(axis=1)
    temp, dew = (series.mean(times_s - 300, times_s + 300) for series in (weather.temp, weather.dew_point))
    frame = pd.DataFrame({"temp": temp, "dew": dew, "sun": sun, "clear": clear}, times)
    frame["brightness"] = (frame["sun"] / frame["clear"]).where(frame["clear"] > 250)
    frame["recent"] = frame["brightness"].interpolate().rolling(int(generator.RECENT_SUN_H), center=True).mean()
    return frame


def wander(signal: pd.Series) -> dict:
    scores = pd.Series(stats.norm.ppf((signal.rank() - 0.5) / signal.count()))
    pairs = np.array([(scores.notna() & scores.shift(lag).notna()).sum() for lag in LAGS_H])
    lags = LAGS_H[pairs > 30]
    (fast_share, fast_h, slow_h), _ = optimize.curve_fit(
        lambda lag, share, fast, slow: share * np.exp(-lag / fast) + (1 - share) * np.exp(-lag / slow),
        lags,
        [scores.autocorr(lag) for lag in lags],
        p0=(0.5, 3, 48),
        sigma=np.sqrt(lags),
        bounds=((0, 0.5, 12), (1, 12, 240)),
    )
    return {"quantiles": signal.quantile(QUANTILES), "fast_share": fast_share, "fast_h": fast_h, "slow_h": slow_h}


def fit(frame: pd.DataFrame) -> dict:
    """Least squares, with three harmonics of the day for each pattern and one for each response to the sun."""

    def harmonics(hours: np.ndarray, count: int) -> np.ndarray:
        turns = np.outer(hours, np.arange(1, count + 1)) * (np.pi / 12)
        return np.column_stack([np.ones(len(hours)), np.cos(turns), np.sin(turns)])

    hours, day = frame.index.hour.to_numpy(), np.arange(24)
    sunniness = (frame["recent"] - frame["brightness"].mean()).to_numpy()
    design = np.column_stack([harmonics(hours, 3), harmonics(hours, 1) * sunniness[:, None]])
    temp = np.linalg.lstsq(design, frame["temp"])[0]
    warmth = frame["temp"] - design @ temp
    design = np.column_stack([design, warmth])
    dew = np.linalg.lstsq(design, frame["dew"])[0]
    return {
        "day_of_year": frame.index[len(frame) // 2].day_of_year,
        "temp_pattern": harmonics(day, 3) @ temp[:7],
        "temp_per_sunniness": harmonics(day, 1) @ temp[7:],
        "dew_pattern": harmonics(day, 3) @ dew[:7],
        "dew_per_sunniness": harmonics(day, 1) @ dew[7:10],
        "dew_per_warmth": dew[10],
        "brightness": wander(frame["brightness"]),
        "warmth": wander(warmth),
        "dampness": wander(frame["dew"] - design @ dew),
    }


def rounded(value: object) -> object:
    if isinstance(value, dict):
        return {name: rounded(each) for name, each in value.items()}
    return np.round(np.asarray(value), 3).tolist()


def generated(name: str, days: int = 2000) -> list[np.ndarray]:
    envs = gym.make_vec("thermogym/DXUnit-v0", days, weather=name, step_s=3600)
    seen = [envs.reset(seed=0)[0], *(envs.step(envs.action_space.sample())[0] for _ in range(23))]
    readings = envs.unwrapped.readings(np.stack(seen, axis=1))
    return [readings[name] for name in ("outdoor_temp", "outdoor_dew_point", "solar")]


def row(label: str, temp: np.ndarray, dew: np.ndarray, sun: np.ndarray) -> str:
    """Each array has a row for each day."""
    daily = (temp.mean(axis=1), temp.max(axis=1), np.ptp(temp, axis=1), dew.mean(axis=1), sun.sum(axis=1) / 1000)
    cells = [f"{values.mean():.1f} ± {values.std():.1f}" for values in daily]
    return f"| {label} | {' | '.join(cells)} | {np.corrcoef(daily[2], daily[4])[0, 1]:.2f} | {temp.max():.1f} |"


if __name__ == "__main__":
    measured = hourly(Path(sys.argv[1]))
    seasons = {name: measured[first:last] for name, (first, last) in PERIODS.items()}
    saved = {"credit": CREDIT, "site": SITE, "climates": {name: rounded(fit(days)) for name, days in seasons.items()}}
    text = re.sub(r"\[[^]]*]", lambda found: " ".join(found[0].split()), json.dumps(saved, indent=1))
    generator.CLIMATES_FILE.write_text(text + "\n", encoding="utf-8")
    for name, days in seasons.items():
        print(row(f"`{name}`, measured", *(days[each].to_numpy().reshape(-1, 24) for each in ("temp", "dew", "sun"))))
        print(row("generated", *generated(name)))
