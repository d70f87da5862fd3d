import operator
import platform
from collections import OrderedDict

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from thermogym.compiler import native
from thermogym.compiler.kernel import Argument, Kernel, Layout
from thermogym.compiler.tracing import FUNCTIONS, Stage, Tracer
from thermogym.physics.namespace import NUMPY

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


def compiled(expressions, lanes, xs, ys):
    xp = Tracer()
    x, y, fixed, step = map(xp.input, (Stage.STEP, Stage.STEP, Stage.EPISODE, Stage.TIME))
    values = expressions(xp, x, y, fixed, step)
    arguments = [
        Argument(Layout.NUMBER, [step]),
        Argument(Layout.ROWS, [x, fixed]),
        Argument(Layout.COLUMNS, [None, y]),
    ]
    kernel = Kernel([*arguments, Argument(Layout.ROWS, writes=values)], lanes)
    xs, ys = (np.resize(np.asarray(each, float), kernel.padded(len(xs))) for each in (xs, ys))
    found = np.empty((len(values), len(xs)))
    assert kernel.over(len(xs))(1, np.array([xs, np.full(len(xs), 1.5)]), np.column_stack([xs, ys]), found)
    return found


each_width = pytest.mark.parametrize("lanes", [1, 4, 8])


@each_width
def test_generated_code_computes_what_numpy_does(lanes):
    rng = np.random.default_rng(0)
    xs, ys = rng.uniform(0.1, 0.9, 48), np.append(rng.uniform(-1, 1, 46), EDGES)
    expected = expressions(NUMPY, xs, ys, 1.5, 1.0)
    for ours, theirs in zip(compiled(expressions, lanes, xs, ys), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-12)


@pytest.mark.parametrize("name", ["exp", "expm1", "log", "log1p", "tanh"])
def test_our_own_functions_agree_with_numpys_to_rounding_over_their_whole_range(name):
    rng = np.random.default_rng(0)
    sizes = np.concatenate([10 ** rng.uniform(-307, 308, 4000), rng.uniform(0, 3, 2000), rng.uniform(0, 708, 1996)])
    xs = np.concatenate([sizes, [0.0, 1.0, np.inf, np.nan], -sizes, [-0.0, -1.0, -np.inf, -1e4]])
    with np.errstate(all="ignore"):
        expected = getattr(np, name)(xs)
    (found,) = compiled(lambda xp, x, *_: [getattr(xp, name)(x)], 8, xs, xs)
    np.testing.assert_allclose(found, expected, rtol=1e-15, atol=1e-307)


@each_width
def test_no_index_leaves_its_table(lanes):
    xs = [np.nan, np.inf, -np.inf, 1e300, -3e9, 3e9, 2.5, 1.9]
    (found,) = compiled(lambda xp, x, *_: [xp.lookup(TABLE, x)], lanes, xs, xs)
    assert found.tolist() == [1, 9, 1, 9, 1, 9, 9, 4]


def test_graphs_of_one_form_share_code_but_not_tables_or_constants():
    for table, factor in ((TABLE, 2.0), (-TABLE, 2.0), (TABLE, 3.0), (TABLE[:2], 3.0)):
        (found,) = compiled(lambda xp, x, *_, t=table, f=factor: [xp.lookup(t, x) * f], 4, [0, 1, 2, 3], [0] * 4)
        assert found.tolist() == (table.take([0, 1, 2, 3], mode="clip") * factor).tolist()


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
def test_no_simplification_changes_a_value(operations):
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
    np.testing.assert_allclose(compiled(program, 4, xs, ys), expected, rtol=1e-12)


def test_states_that_trade_places_keep_their_values():
    x, y, total, last_total, one = state = list(map(Tracer().input, [Stage.STEP] * 5))
    memory = np.array([1.0, 2.0, 3.0, 4.0, 5.0])
    Kernel([Argument(Layout.BLOCKS, state, [y, x, total + last_total * one, total, 1.0])], 1).over(1)(memory)
    assert memory.tolist() == [2.0, 1.0, 23.0, 3.0, 1.0]


def test_branching_on_a_value_is_refused():
    with pytest.raises(TypeError, match=r"xp\.where"):
        max(Tracer().input(Stage.STEP), 0.0)


@pytest.mark.skipif(platform.machine().lower() not in ("x86_64", "amd64"), reason="the code is for x86")
def test_the_plainest_processor_gives_the_same_episode(monkeypatch):
    def played():
        envs = gym.make_vec("thermogym/Fridge-v0", 5)
        envs.reset(seed=0)
        return [envs.step(np.full(envs.action_space.shape, level))[1] for level in np.linspace(-1, 1, 30)]

    here = played()
    monkeypatch.setattr(native, "_processor", lambda: {"cpu": "x86-64", "features": ""})
    monkeypatch.setattr("thermogym.compiler.kernel._kept", OrderedDict())
    np.testing.assert_allclose(played(), here, rtol=1e-9, atol=1e-12)
