import json

import numpy as np
import pytest
import torch

from thermogym.errors import InputError
from thermogym.model_zoo import load_smrnn
from thermogym.plants.room.smrnn import SmRNN
from thermogym.plants.room.study.smrnn_training import descend, initial_weights

RNG = np.random.default_rng(0)
WEIGHTS = {name: RNG.normal(0, 0.5, value.shape) for name, value in initial_weights(2, 3, 0).items()}
Z, FRESH = RNG.normal(size=(9, 2)), np.isin(np.arange(9), [0, 4, 5])


def network():
    return SmRNN(("a", "b"), 600.0, WEIGHTS | {"mean": np.array([30.0, 2.0]), "sd": np.array([3.0, 1.5])}, {})


def by_autograd(series, epochs, rate):
    """The model's two equations and torch's own SGD, one series at a time."""
    w = {name: torch.tensor(value[series], requires_grad=True) for name, value in WEIGHTS.items()}
    optimiser, z, losses = torch.optim.SGD(w.values(), rate), Z[:, series], np.zeros(epochs)
    for epoch in range(epochs):
        for t in (0, 1, 2, 5, 6, 7):
            if FRESH[t]:
                h = torch.zeros(3, dtype=torch.float64)
            h = torch.tanh(w["wxh"] * z[t] + w["whh"] @ h.detach() + w["bh"])
            squared = (w["why"] @ h + w["by"] - z[t + 1]) ** 2
            optimiser.zero_grad()
            (squared / 2).backward()
            optimiser.step()
            losses[epoch] += squared.item() / 6
    return {name: value.detach().numpy() for name, value in w.items()}, losses


@pytest.mark.parametrize("series", [0, 1])
def test_the_written_out_gradient_is_autograds_and_skips_gaps(series):
    trained, losses = descend(WEIGHTS, Z, FRESH, range(3), 0.05)
    expected, expected_losses = by_autograd(series, 3, 0.05)
    for name in WEIGHTS:
        assert np.abs(trained[name] - WEIGHTS[name])[series].min() > 0
        np.testing.assert_allclose(trained[name][series], expected[name], atol=1e-12)
    np.testing.assert_allclose(losses[:, series], expected_losses)


def test_numpy_runs_the_network_that_torch_trains():
    _, losses = descend(WEIGHTS, Z, FRESH, range(1), 0.0)
    mean, sd = network().arrays["mean"], network().arrays["sd"]
    following, _ = network().follow(mean + sd * Z, FRESH)
    errors = ((following[:-1] - mean) / sd - Z[1:])[~FRESH[1:]]
    np.testing.assert_allclose((errors**2).mean(axis=0), losses[0])


def test_divergence_is_named():
    with pytest.raises(InputError, match="diverged"):
        descend(WEIGHTS, Z, FRESH, range(200), 50.0)


def test_saved_networks_load_and_bad_ones_are_refused(tmp_path):
    network().write(tmp_path)
    np.testing.assert_array_equal(load_smrnn(tmp_path).follow(Z, FRESH)[0], network().follow(Z, FRESH)[0])
    described = json.loads((tmp_path / "smrnn.json").read_text())
    for change, message in (({"format_version": 2}, "Upgrade"), ({"series": ["a"]}, "wrong shape")):
        (tmp_path / "smrnn.json").write_text(json.dumps(described | change))
        with pytest.raises(InputError, match=message):
            load_smrnn(tmp_path)
    with pytest.raises(InputError, match="smrnn\\.json is missing"):
        load_smrnn(tmp_path / "elsewhere")
