import numpy as np
import pytest
from click.testing import CliRunner

from thermogym.calibration.inference import posterior
from thermogym.cli import main


@pytest.fixture
def chains_apart(monkeypatch):
    """In place of NUTS, chains that each stay in a place of their own."""

    def sample(landscape, data, mode, axes, draws, *_):
        steps = np.random.default_rng(0).normal(0, 0.01, (4, draws // 4, len(mode))) + np.arange(4)[:, None, None] / 10
        return mode + steps @ axes.T, 0

    monkeypatch.setattr(posterior, "sample", sample)


@pytest.fixture
def rejection(tmp_path):
    """What `thermogym fit` says of a log that it must reject."""

    def run(plant, log, *options):
        log.to_csv(tmp_path / "log.csv", index=False)
        arguments = ["fit", plant, str(tmp_path / "log.csv"), "--out", str(tmp_path / "model"), *options]
        result = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert result.exit_code == 1, result.output
        assert not (tmp_path / "model").exists()
        reason = result.output.partition("Error: ")[2]
        assert f"Rejected. {reason[:25]}" in (tmp_path / "model.rejected.html").read_text()
        return reason

    return run
