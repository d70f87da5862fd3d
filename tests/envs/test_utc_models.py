"""A model whose log was stamped in UTC needs its zone just where it has a daily pattern that meets local hours."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import thermogym
from thermogym.errors import InputError
from thermogym.tasks import make_task

ROOM = Path(__file__).parents[1] / "released" / "4bc2c5b" / "models" / "room"


def in_utc(source):
    model = thermogym.load_model(source)
    return replace(model, data_range=model.data_range | {"clock": "UTC"})


def test_a_built_in_climate_keeps_local_hours_too():
    with pytest.raises(InputError, match="hours off against the weather"):
        make_task("room", model=in_utc(ROOM), scenario="mild")
    assert make_task("room", model=in_utc(ROOM)).settings.weather == "log"
    assert make_task("room", model=in_utc(ROOM), scenario="mild", timezone="Asia/Seoul").settings.weather == "mild"


def test_a_model_without_a_daily_pattern_needs_no_zone():
    ours, usual = (make_task("dx", model=model, scenario="time-of-use") for model in (in_utc("nist"), "nist"))
    np.testing.assert_array_equal(ours.accounts.tables["price"], usual.accounts.tables["price"])
    assert ours.model.data_range["clock"] == "local"
