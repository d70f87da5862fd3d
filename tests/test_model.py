import shutil

import numpy as np
import pytest

from thermogym import load_model, registered_plants
from thermogym.errors import InputError

SHIPPED = [(plant.name, folder) for plant in registered_plants().values() for folder in plant.models.values()]


@pytest.fixture
def folder(tmp_path):
    load_model("household").write(tmp_path)
    return tmp_path


def test_a_model_comes_back_whole(folder):
    model, again = load_model("household"), load_model(folder)
    assert (again.task, again.structure, again.provenance) == (model.task, model.structure, model.provenance)
    assert all((again.draws[name] == values).all() for name, values in model.draws.items())


@pytest.mark.parametrize(("plant", "shipped"), SHIPPED, ids=lambda each: getattr(each, "name", each))
def test_a_copy_of_each_shipped_model_passes_the_checks(plant, shipped, tmp_path):
    assert load_model(shutil.copytree(shipped, tmp_path / "copy")).plant == plant


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"format_version": 2', '"format_version": 99', "format 99.*Upgrade"),
        ('"format_version": 2', '"format_version": "2"', "format_version must be a whole number"),
        ('"min_on_s"', '"min_on"', r"model\.json is damaged: .*missing required field `min_on_s`.*task"),
        ('"step_s": 180,', '"step_s": "3 min",', "Expected `float`, got `str`.*task.step_s"),
        ('"step_s": 180,', '"step_s": 0,', "> 0.0.*task.step_s"),
        ('"step_s": 180,', '"step_s": NaN,', "JSON is malformed"),
        ('"step_s": 180,', '"step_s": 180', r"model\.json is damaged.*byte \d+"),
        ('"measured"', '"measurd"', "'measurd'.*task.power"),
        ('"compressor": 1.0\n', '"compresor": 1.0\n', "no control drives the compressor"),
        ('"fresh_fan": 1.0\n', '"fresh_fun": 1.0\n', "Did you mean 'fresh_fan'"),
        ('"network"', '"netwrok"', "Did you mean 'network'"),
        ('"slow_probes": false', '"slow_probes": true', "lacks or misnames 'fresh_"),
        ('"plant": "fridge"', '"plant": "dx"', "Unknown dx structure"),
    ],
)
def test_an_edited_description_is_refused_with_the_cause(folder, old, new, message):
    text = (folder / "model.json").read_text()
    assert old in text
    (folder / "model.json").write_text(text.replace(old, new))
    with pytest.raises(InputError, match=message):
        load_model(folder)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (np.array([{}] * 1500), "allow_pickle"),
        (np.full(1500, np.nan), "finite"),
        (np.ones(3), "number of draws"),
        (np.ones((1500, 2)), "number of draws"),
        (np.full(1500, -1.0), "fresh_j_per_k must be above 0"),
        (None, "disagree about fresh_j_per_k"),
    ],
)
def test_bad_draws_are_refused_with_the_cause(folder, values, message):
    draws = load_model(folder).draws | {"fresh_j_per_k": values}
    np.savez(folder / "draws.npz", **{name: each for name, each in draws.items() if each is not None})
    with pytest.raises(InputError, match=rf"draws\.npz is damaged.*{message}"):
        load_model(folder)


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean 'cold-room'"):
        load_model("coldroom")
