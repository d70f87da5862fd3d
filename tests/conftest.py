from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings

from thermogym.cli import main

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")

SAMPLER = "thermogym.calibration.inference.posterior.sample"
EXTRAS = ("torch", "stable_baselines3", "distributed", "minari", "h5py", "onnx", "pettingzoo")
ABSENT = {name for name in EXTRAS if not find_spec(name)}


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the measured logs belong to others and are not in this repository")
    return folder


@pytest.fixture(scope="module")
def near_the_mode():
    """For the rest of the module, draws around the mode stand in for the sampler."""

    def sample(landscape, data, mode, axes, draws, *_):
        chains = mode + np.random.default_rng(0).normal(0, 0.1, (4, draws // 4, len(mode))) @ axes.T
        return SimpleNamespace(kept=chains, divergences=0, early=chains[:, :25])

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(SAMPLER, sample)
        yield


def absent_extra(error):
    """The extra's package that this error, or one behind it, asked for, if that is really not installed."""
    while error:
        if isinstance(error, ModuleNotFoundError) and error.name in ABSENT:
            return error.name
        error = error.__cause__ or error.__context__
    return None


def skipped_without_its_extra(report, call, place):
    if report.failed and call and call.excinfo and (name := absent_extra(call.excinfo.value)):
        report.outcome, report.longrepr = "skipped", (str(place.path), 0, f"Skipped: needs {name}")
    return report


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    report = yield
    return skipped_without_its_extra(report, getattr(report, "call", None), collector)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    return skipped_without_its_extra((yield), call, item)


@pytest.fixture
def chains_apart(monkeypatch):
    """In place of the sampler, chains that each stay in a place of their own."""

    def sample(landscape, data, mode, axes, draws, *_):
        steps = np.random.default_rng(0).normal(0, 0.01, (4, draws // 4, len(mode))) + np.arange(4)[:, None, None] / 10
        return SimpleNamespace(kept=mode + steps @ axes.T, divergences=0, early=mode + steps @ axes.T)

    monkeypatch.setattr(SAMPLER, sample)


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
