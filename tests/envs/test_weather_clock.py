"""The keyword `timezone` puts the weather on the clock that it puts the prices on."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from thermogym.tasks import make_task

TMY3 = Path(__file__).parents[1] / "data" / "cases" / "typical-year-csv" / "tmy3.csv.gz"


def temps(plant, weather, **keywords):
    return make_task(plant, weather=weather, episode_hours=24, **keywords).clock.sources["weather"].temp


@pytest.mark.parametrize(("plant", "site"), [("room", {}), ("dx", {"latitude": 40.4, "longitude": -3.7})])
def test_weather_in_utc_peaks_at_the_plants_local_hour(tmp_path, plant, site):
    times = pd.date_range("2023-07-01", periods=96, freq="h", tz="UTC")
    table = pd.DataFrame({"time": times, "outdoor_temp": 25 + 5 * np.cos((times.hour - 15) * np.pi / 12)})
    table.assign(outdoor_rh=50).to_csv(tmp_path / "utc.csv", index=False)
    found = temps(plant, {"path": tmp_path / "utc.csv", "ignore": ["solar"], **site}, timezone="Europe/Madrid")
    assert found.times_s[found.values.argmax()] / 3600 % 24 == pytest.approx(17, abs=0.1)


def test_a_typical_year_follows_summer_time_only_in_its_own_zone():
    july_s = 195 * 86_400 + np.arange(24) * 3600.0
    plain, abroad, at_home = (temps("dx", TMY3, timezone=zone) for zone in (None, "Asia/Seoul", "America/New_York"))
    np.testing.assert_array_equal(abroad.values, plain.values)
    np.testing.assert_allclose(at_home.mean(july_s + 3600, july_s + 7200), plain.mean(july_s, july_s + 3600))
