from types import SimpleNamespace

import numpy as np
import pytest

from thermogym.envs.namespace import NUMPY
from thermogym.envs.program import Program
from thermogym.envs.tracing import FUNCTIONS, Stage, Tracer

TABLE = np.array([1.0, 4.0, 9.0])


def expressions(xp, x, y, fixed, step):
    """Every operation, on values of every stage."""
    return [
        *(getattr(xp, name)(x) for name in (*FUNCTIONS, "arctan", "arccos")),
        *(x**y, x**2, 2**y, y % 0.3, abs(y), -y, xp.floor(y * 3), 1 / x, x / fixed, (x + 1) - fixed, 2 * x * fixed),
        *(xp.clip(y, -0.2, 0.3), xp.switch(y), xp.timer(x), x * 0, x, fixed, step * fixed, xp.minimum(x, np.inf)),
        xp.where((x > 0.5) & (y <= 0), x, 2.0),
        xp.where((x >= 0.5) | ~(y < 0), 1.0, y),
        (x > 0.5) * y,
        xp.lookup(TABLE, xp.floor(y * 9)),
        xp.sqrt(2 * xp.lookup(TABLE, step) + 1),
        sum(x * index for index in range(300)),
    ]


@pytest.mark.parametrize("on_floats", [True, False])
def test_generated_code_computes_what_numpy_does(on_floats):
    def transition(xp, episode, state, step, action):
        return state, expressions(xp, state["x"], action[0], episode.params["fixed"], step), 0.0, {}

    task = SimpleNamespace(draws=["fixed"], discrete=True, start=lambda *_: ["x"], transition=transition)
    program, rng = Program(task, on_floats), np.random.default_rng(0)
    xs, ys = rng.uniform(0.1, 0.9, 50), rng.uniform(-1, 1, 50)
    constants = program.constants([1.5], None)
    row = program.timeline(constants, 1.0)
    for x, y in zip(xs.tolist(), ys.tolist(), strict=True) if on_floats else [(xs, ys)]:
        expected = expressions(NUMPY, np.array(x), np.array(y), 1.5, 1.0)
        for ours, theirs in zip(program.step(constants, row, [x], [y])[1], expected, strict=True):
            np.testing.assert_allclose(ours, theirs, rtol=1e-12)


def test_branching_on_a_value_is_refused():
    with pytest.raises(TypeError, match=r"xp\.where"):
        max(Tracer().input(Stage.STEP), 0.0)
