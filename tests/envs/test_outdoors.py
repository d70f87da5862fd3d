import gymnasium as gym
import numpy as np
import pandas as pd
import pvlib
import pytest

import thermogym
from thermogym.data.outdoors.solar import Face
from thermogym.envs import driver
from thermogym.errors import InputError
from thermogym.tasks import Now, make_task

ID = "thermogym/DXUnit-v0"
TIMES = pd.date_range("2024-07-01", periods=4 * 24, freq="h")
RISING = pd.DataFrame({"time": TIMES, "outdoor_temp": 20 + np.arange(96) / 8, "outdoor_rh": 50, "solar": 0})


def observed(count=400, seeds_apart=1, **keywords):
    """The outdoors' readings as [step, episode], with the task and its episodes."""
    task = make_task("dx", **keywords)
    episode, _ = driver.begin(task, np.arange(count, dtype=np.uint32) * np.uint32(seeds_apart), None)
    now = Now(task, episode, np.arange(task.episode_steps)[:, None] + np.zeros(count))
    names = [name for name in task.observation_names if name.startswith(("outdoor_", "solar"))]
    return {name: now[name] + 0 * now.step for name in names}, task, episode


@pytest.mark.parametrize(("name", "first", "last"), [("summer", 182, 274), ("heat-wave", 239, 257), ("mild", 182, 222)])
def test_generated_days_resemble_the_measured_ones(shared_data, name, first, last):
    table = pd.read_csv(shared_data / "weather" / "seoul-2018-hourly" / "SeoulBikeData.csv")[24 * first : 24 * last]
    seen = observed(weather=name, step_s=3600)[0]
    for reading, column, scale, margin in [
        ("outdoor_temp", "Temperature(°C)", 1, 0.5),
        ("outdoor_dew_point", "Dew point temperature(°C)", 1, 0.8),
        ("solar", "Solar Radiation (MJ/m2)", 1e6 / 3600, 15),
    ]:
        measured = table[column].to_numpy().reshape(-1, 24).T * scale
        for summary in (np.mean, np.std, lambda days: days.mean(axis=0).std()):
            assert summary(seen[reading]) == pytest.approx(summary(measured), abs=margin)


def test_generated_sun_peaks_at_solar_noon_and_lights_each_face_in_turn():
    seen, task, episode = observed()
    day = pd.DatetimeIndex(["2018-07-17"], tz="Asia/Seoul")
    noon = pvlib.solarposition.sun_rise_set_transit_spa(day, 37.571, 126.966)["transit"].iloc[0]
    hours = (np.arange(288) + 0.5) / 12
    assert np.average(hours, weights=seen["solar"].mean(axis=1)) == pytest.approx(noon.hour + noon.minute / 60, abs=0.1)
    assert not seen["solar"][hours < 5].any()
    east, west, both = (
        task.outdoors.sun_on(faces).value(Now(task, episode, np.array([[96], [204]])))
        for faces in ({Face(90, 90): 1}, {Face(90, 270): 1}, {Face(90, 90): 2, Face(90, 270): 3})
    )
    assert east[0].mean() > 3 * west[0].mean() and west[1].mean() > 3 * east[1].mean()
    assert both == pytest.approx(2 * east + 3 * west)
    assert 0 < np.min(seen["outdoor_temp"][0] - task.outdoors.sky().value(Now(task, episode, 0))) < 8
    assert (seen["outdoor_dew_point"] <= seen["outdoor_temp"]).all()


def test_no_two_seeds_share_a_day():
    temps = observed(1000, step_s=3600)[0]["outdoor_temp"].T
    apart_k = np.abs(temps[:500, None] - temps[None, 500:]).max(axis=-1)
    assert apart_k.min() > 0.2


@pytest.mark.parametrize("weather", ["summer", thermogym.read_weather(RISING)], ids=["generated", "measured"])
def test_forecasts_are_unbiased_and_worse_further_ahead(weather):
    seen, perfect = observed(weather=weather)[0], observed(weather=weather, forecast_error=0)[0]
    for hours in (1, 3, 6):
        name, lead = f"outdoor_temp_in_{hours}h", 12 * hours
        np.testing.assert_allclose(perfect[name][:-lead], perfect["outdoor_temp"][lead:])
        error = seen[name] - perfect[name]
        assert (error.mean(), error.std()) == pytest.approx((0, 0.4 * hours**0.5), abs=0.06)
        assert np.corrcoef(error[0], error[1])[0, 1] > 0.95


def test_episodes_stay_within_the_data_and_forecasts_hold_its_last_value(tmp_path):
    RISING.to_csv(path := tmp_path / "site.csv", index=False)
    # Seeds of training, validation and test between them meet every day.
    first_temps = observed(seeds_apart=10**7, weather=path, start_day=(0, 3))[0]["outdoor_temp"][0]
    assert np.unique(first_temps.round(1)).tolist() == [20, 23, 26, 29]
    assert np.unique(observed(weather=path, start_day=(1, 2))[0]["outdoor_temp"][0].round(1)).tolist() == [23, 26]
    last = observed(1, weather=path, start_day=3, forecast_error=0)[0]
    assert last["outdoor_temp_in_6h"][-1] == pytest.approx(20 + 95 / 8)
    with pytest.raises(InputError, match="weather runs from 2024-07-01T00:00:00 to 2024-07-05"):
        make_task("dx", weather=path, episode_hours=120)


@pytest.mark.parametrize(
    ("text", "lowest", "highest"),
    [
        ('weather = "site.csv"', 20, 20.1),
        ('weather = "heat-wave"', 25, 35),
        ('[weather]\npath = "site.csv"\nunits = {outdoor_temp = "F"}', -6.7, -6.6),
    ],
)
def test_a_scenario_file_names_its_weather(tmp_path, text, lowest, highest):
    RISING.to_csv(tmp_path / "site.csv", index=False)
    (tmp_path / "mine.toml").write_text(f"start_day = 0\n{text}")
    env = gym.make(ID, scenario=tmp_path / "mine.toml")
    assert lowest < env.unwrapped.readings(env.reset(seed=0)[0])["outdoor_temp"] < highest


@pytest.mark.parametrize(
    ("weather", "message"),
    [("heatwave", "Did you mean 'heat-wave'"), (30, "must be a name"), ({"path": "a.csv", "lat": 3}, "latitude")],
)
def test_bad_weather_is_named(weather, message):
    with pytest.raises(InputError, match=message):
        make_task("dx", weather=weather)
