import operator
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thermogym.envs.compile.array_program import ArrayProgram
from thermogym.envs.compile.program import Program
from thermogym.envs.compile.tracing import FUNCTIONS, Stage, Tracer
from thermogym.physics.namespace import NUMPY
from thermogym.tasks.episode import Episode

TABLE = np.array([1.0, 4.0, 9.0])
EDGES = np.array([-0.25, 0.5])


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
        *(xp.stairs(TABLE, EDGES, y), xp.switch(y + 0.25), (x + 1) * 3 + 2, (x * 3 + 1) * 2, xp.where(y < 0, 0.3, 0.0)),
        xp.sqrt(2 * xp.lookup(TABLE, step) + 1),
        sum(x * index for index in range(300)),
    ]


def task_of(expressions, start=("x",), after=lambda state, action: state):
    def transition(xp, episode, state, step, action):
        values = expressions(xp, state["x"], action[0], episode.params["fixed"], step)
        return after(state, action[0]), [], 0.0, dict(enumerate(values))

    return SimpleNamespace(draws=["fixed"], discrete=True, start=lambda *_: start, transition=transition)


def on_floats(task, xs, ys):
    program = Program(task)
    constants = program.constants(Episode(NUMPY, {"fixed": 1.5}, None))
    (row,) = program.timeline(constants, np.ones(1))
    return np.array([[*program.step(constants, row, [x], [y])[3].values()] for x, y in zip(xs, ys, strict=True)]).T


def on_arrays(task, xs, ys):
    program = ArrayProgram(task, len(xs))
    program.start({"fixed": 1.5}, np.uint32(0), {"x": xs})
    return program.step(1, np.array([ys]))[2]


@pytest.mark.parametrize("run", [on_floats, on_arrays])
def test_generated_code_computes_what_numpy_does(run):
    rng = np.random.default_rng(0)
    xs, ys = rng.uniform(0.1, 0.9, 50), np.append(rng.uniform(-1, 1, 48), EDGES)
    expected = expressions(NUMPY, xs, ys, 1.5, 1.0)
    for ours, theirs in zip(run(task_of(expressions), xs.tolist(), ys.tolist()), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)


OPERATIONS = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul")},
    **{name: name for name in ("minimum", "maximum")},
    "switch": lambda a, b, xp: xp.switch(a) + b,
    "where": lambda a, b, xp: xp.where(a < b, a, -0.5),
    "lookup": lambda a, b, xp: xp.lookup(TABLE, a) - b,
}
NUMBERS = st.sampled_from([-2.0, -0.5, 0.0, 0.25, 1.0, 3.0])


@settings(derandomize=True, max_examples=150, deadline=None)
@given(
    st.lists(st.tuples(st.sampled_from(list(OPERATIONS)), st.integers(1, 5), st.integers(1, 5) | NUMBERS), max_size=9)
)
def test_no_simplification_or_reuse_of_arrays_changes_a_value(operations):
    """The numbers are sums of a few powers of two, so no order of work rounds differently."""

    def program(xp, x, y, fixed, step):
        values = [step * fixed, step, fixed, x, y]
        for name, first, second in operations:
            a, b = values[-first], second if isinstance(second, float) else values[-second]
            rule = getattr(xp, name) if OPERATIONS[name] == name else OPERATIONS[name]
            values.append(rule(a, b, xp) if name in ("switch", "where", "lookup") else rule(a, b))
        return values[-2:]

    xs, ys = np.array([-1.5, 0.0, 0.5, 2.0]), np.array([1.0, 0.0, -0.5, 2.0])
    expected = np.broadcast_arrays(*program(NUMPY, xs, ys, np.float64(1.5), np.float64(1.0)), xs)[:-1]
    for run in (on_floats, on_arrays):
        np.testing.assert_allclose(run(task_of(program), xs.tolist(), ys.tolist()), expected, rtol=1e-12)


def test_states_that_trade_places_keep_their_values():
    def after(state, action):
        return {"x": state["y"], "y": state["x"], "sum": state["sum"] + action, "last_sum": state["sum"], "one": 1.0}

    first = {"x": 1.0, "y": 2.0, "sum": 3.0, "last_sum": 4.0, "one": 5.0}
    program = ArrayProgram(task_of(lambda xp, x, *_: [x], first, after), 1)
    program.start({"fixed": 0.0}, np.uint32(0), first)
    assert program.step(0, np.array([[10.0]]))[2][0] == 1.0
    assert program.state == {"x": 2.0, "y": 1.0, "sum": 13.0, "last_sum": 3.0, "one": 1.0}


def test_branching_on_a_value_is_refused():
    with pytest.raises(TypeError, match=r"xp\.where"):
        max(Tracer().input(Stage.STEP), 0.0)
