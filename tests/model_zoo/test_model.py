import json

import numpy as np
import pytest

from thermogym import load_model
from thermogym.errors import InputError


@pytest.fixture
def folder(tmp_path):
    load_model("household").write(tmp_path)
    return tmp_path


def test_a_model_comes_back_whole(folder):
    model, again = load_model("household"), load_model(folder)
    assert (again.task, again.structure, again.provenance) == (model.task, model.structure, model.provenance)
    assert all((again.draws[name] == values).all() for name, values in model.draws.items())


def test_a_newer_format_is_refused(folder):
    file = folder / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="format 99"):
        load_model(folder)


@pytest.mark.parametrize("draws", [{"cooling_w": np.array([{}])}, {"cooling_w": [np.nan]}, {"cooling_w": [1.0]}])
def test_pickled_broken_or_missing_draws_are_refused(folder, draws):
    np.savez(folder / "draws.npz", **draws)
    with pytest.raises(InputError, match="damaged"):
        load_model(folder)


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'cold-room'"):
        load_model("coldroom")
