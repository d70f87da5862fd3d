"""Is a model right for control? python benchmarks/thermostat_replay.py MODEL LOG

Runs the model's environment under a thermostat with the switching points and ambient temperature of the stretch that
the fit held out, and compares duty and starts with what was measured there. For a one-compartment, on/off plant.
"""

import argparse

import gymnasium as gym
import numpy as np

import thermogym
from thermogym.calibration.operation import ambient_pattern

EPISODES = 200

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("log")
    arguments = parser.parse_args()
    model = thermogym.load_model(arguments.model, "fridge")
    held_out = thermogym.read_log(arguments.log, "fridge").runs[0].iloc[model.provenance["rows"] :].dropna()
    switch = (held_out["compressor"] > 0.5).astype(int).diff()
    on_at, off_at = (held_out["fresh_temp"][switch == sign].median() for sign in (1, -1))
    days = (held_out["time"].iloc[-1] - held_out["time"].iloc[0]).total_seconds() / 86_400

    ambient = ambient_pattern(held_out["time"], held_out["ambient_temp"])
    envs = gym.make_vec("thermogym/Fridge-v0", EPISODES, model=model, ambient=ambient, episode_hours=24)
    obs, _ = envs.reset(seed=0)
    wanted, ran, truncated = np.zeros(EPISODES, bool), [], np.zeros(EPISODES, bool)
    while not truncated.all():
        temps = envs.readings(obs)["fresh_temp"]
        wanted = (temps >= on_at) | (wanted & (temps > off_at))
        obs, _, _, truncated, info = envs.step(np.where(wanted, 1.0, -1.0)[:, None])
        ran.append(envs.readings(obs)["compressor"])
    print(f"Thermostat: on at {on_at:.2f} °C, off at {off_at:.2f} °C; {days:.1f} held-out days.")
    print(f"Duty: measured {held_out['compressor'].mean():.3f}, simulated {np.mean(ran):.3f}")
    print(f"Starts a day: measured {(switch == 1).sum() / days:.0f}, simulated {info['kpis']['starts'].mean():.0f}")
