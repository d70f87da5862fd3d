from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, max_examples=30, deadline=None, database=None)
settings.load_profile("seeded")

ABSENT = {name for name in ("torch", "stable_baselines3", "distributed", "minari", "h5py") if not find_spec(name)}


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the measured logs belong to others and are not in this repository")
    return folder


@pytest.fixture(scope="module")
def near_the_mode():
    """For the rest of the module, draws around the mode stand in for NUTS."""

    def sample(landscape, data, mode, axes, draws, *_):
        return mode + np.random.default_rng(0).normal(0, 0.1, (4, draws // 4, len(mode))) @ axes.T, 0

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("thermogym.calibration.inference.posterior.sample", sample)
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
