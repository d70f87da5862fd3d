import numpy as np
import pytest

import thermogym
from thermogym.data.logs.log import read_log
from thermogym.model_zoo import simulate_specimen
from thermogym.plants.room.study.analysis import analyse
from thermogym.plants.room.study.options import RoomStudyOptions


def test_the_papers_settings_pass_its_gate_and_paraffin_alone_saves_nothing(shared_data):
    weather = thermogym.read_weather(
        shared_data / "weather" / "seoul-2018-hourly" / "SeoulBikeData.csv",
        **{"latitude": 37.571, "longitude": 126.966, "utc_offset_h": 9, "stamps": "end", "date_format": "day-first"},
        columns={"outdoor_temp": "Temperature(°C)", "outdoor_rh": "Humidity(%)", "solar": "Solar Radiation (MJ/m2)"},
        units={"solar": "MJ/m2/h"},
    )
    nc, ec100 = (simulate_specimen(name, weather, "2018-07-28 12:10", "2018-08-14 17:30") for name in ("nc", "ec100"))
    assert ec100.pop("melt_fraction").max() > 0.05
    log = ec100.assign(reference_temp=nc["indoor_temp"])
    # Sensor noise, as smooth series would make the gate too easy.
    log[["outdoor_temp", "indoor_temp", "reference_temp"]] += np.random.default_rng(0).normal(0, 0.1, (2481, 3))
    tables = analyse(read_log(log, "room"), RoomStudyOptions(), 0, False).tables
    assert (tables["scores"][["whole_r2", "test_r2"]] >= 0.97).to_numpy().sum() == 8
    hours = tables["table4"]
    assert (hours["temperature_h"] + hours["index_h"] - hours["both_h"]).tolist() == pytest.approx(hours["total_h"])
    assert hours["saving"].dropna().tolist() == pytest.approx([0, 0], abs=0.01)
