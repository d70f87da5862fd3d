import numpy as np
import pytest

from thermogym.model_zoo.calibration import posterior


@pytest.fixture(scope="module")
def near_the_mode():
    """For the rest of the module, draws around the mode stand in for NUTS."""

    def sample(landscape, data, mode, axes, draws, *_):
        return mode + np.random.default_rng(0).normal(0, 0.1, (4, draws // 4, len(mode))) @ axes.T, 0

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(posterior, "sample", sample)
        yield
