"""The compiled loops, their adjoints and the tape, against JAX's own derivatives of the same sums."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from thermogym.compiler.tape import Tape, looped
from thermogym.compiler.threads import side_by_side

FUNCTIONS = {
    name: lambda xp, a, b, name=name: getattr(xp, name)(a * b)
    for name in ("exp", "expm1", "log", "log1p", "sqrt", "sin", "cos", "tanh", "arctan", "arccos", "floor")
} | {
    "power": lambda xp, a, b: a**b,
    "ratio": lambda xp, a, b: -a / b - b,
    "mod": lambda xp, a, b: (3 * a) % b,
    "abs": lambda xp, a, b: xp.abs(a - b),
    "extremes": lambda xp, a, b: xp.minimum(a, b) + 2 * xp.maximum(a, b),
    "where": lambda xp, a, b: xp.where(a < b, a * a, b),
}


@pytest.fixture(autouse=True)
def double_precision():
    with jax.enable_x64(True):
        yield


def applied(name, xp, fixed, state, point):
    return {}, {"result": FUNCTIONS[name](xp, fixed["a"], fixed["b"])}


@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_each_operation_has_its_value_and_slope(name, single):
    numbers, tape = np.random.default_rng(0).uniform(0.1, 0.9, (2, 11)), Tape()
    a, b = cells = tape.inputs(2, 11)
    found = tape.loop(applied, [name], {"a": a, "b": b}, {}, {}, single)[1]["result"]
    values, slopes = tape.run([(cells, numbers)], tape.product(found, np.ones((11, 1)))[0, 0])
    near = {"rtol": 1e-5, "atol": 1e-6} if single else {"rtol": 1e-12}
    np.testing.assert_allclose(values[found["place"]][0], FUNCTIONS[name](np, *numbers), **near)
    expected = jax.grad(lambda numbers: FUNCTIONS[name](jnp, *numbers).sum())(numbers)
    np.testing.assert_allclose(slopes[cells["place"]], expected, **near)


def swinging(xp, fixed, state, point):
    x = xp.sin(fixed["rate"] ** 2 * state["y"]) + point["data"] * point["drive"]
    return {"x": x, "y": state["x"] * state["y"] / 2 + fixed["own"]}, {"square": state["x"] ** 2}


@pytest.mark.parametrize(("lanes", "single", "summed"), [(1, False, False), (21, False, True), (21, True, False)])
def test_a_loops_gradient_is_that_of_a_plain_loop(lanes, single, summed):
    rng, steps = np.random.default_rng(0), 7
    numbers, data = rng.normal(0, 0.5, 1 + steps + 2 * lanes), rng.normal(size=(steps, lanes))

    def parts(given):
        rate, drive, own, x = given[0], given[1 : 1 + steps], *given[1 + steps :].reshape(2, lanes)
        return {"rate": rate, "own": own, "unread": rate}, {"x": x, "y": rate}, {"drive": drive, "data": data}

    def plain(given):
        (fixed, state, points), total = parts(given), 0.0
        for step in range(steps):
            state, found = swinging(jnp, fixed, state, {name: values[step] for name, values in points.items()})
            total += found["square"].sum()
        return total + state["y"].sum()

    tape = Tape()
    cells = tape.inputs(len(numbers))
    last, found = tape.loop(swinging, [], *parts(cells), single, summed)
    terms = np.concatenate([found["square"].ravel(), last["y"]])
    total = tape.product(terms[None], np.ones((len(terms), 1)))[0, 0]
    values, slopes = tape.run([(cells, numbers)], total)
    error = 1e-4 if single else 1e-11
    assert values[total["place"]] == pytest.approx(float(plain(numbers)), abs=error)
    np.testing.assert_allclose(slopes[cells["place"]], jax.grad(plain)(numbers), atol=error)


def test_products_and_solutions_have_their_gradients_on_every_thread():
    def total(times, solve, a):
        x = solve(times(a[:, :3], a[:, 1:].T, np.eye(3)), a)
        return times(x[:1], a[::-1].T, a[1:2, :3])[0, 1]

    tape, each = Tape(), np.random.default_rng(0).normal(size=(40, 3, 4))
    cells = tape.inputs(3, 4)
    result = total(tape.product, tape.solve, cells)
    slopes = side_by_side(lambda numbers: tape.run([(cells, numbers)], result)[1][cells["place"]], each)
    expected = jax.vmap(jax.grad(lambda a: total(lambda a, b, c: a @ b + c, jnp.linalg.solve, a)))(each)
    np.testing.assert_allclose(slopes, expected, rtol=1e-7)


def test_fewer_lanes_are_repeated_in_turn():
    def body(xp, fixed, state, point):
        total = state["total"] + fixed["size"] * point["data"] + xp.lookup(np.array([10.0, 20.0]), point["index"])
        return {"total": total}, {"total": total}

    data, sizes = np.arange(12.0).reshape(4, 3), np.array([1.0, -1.0])
    points = {"data": data, "index": np.array([-5, 0, 1, 9])}
    last, found = looped(body, [], {"size": sizes}, {"total": np.zeros(42)}, points)
    expected = np.cumsum(np.tile(data, 14) * np.tile(sizes, 21) + np.array([[10], [10], [20], [20]]), axis=0)
    np.testing.assert_array_equal(found["total"], expected)
    np.testing.assert_array_equal(last["total"], expected[-1])


@pytest.mark.parametrize(("shared_steps", "data_steps"), [(0, 0), (1, 500)])
def test_a_loop_that_would_leave_its_arrays_is_refused(shared_steps, data_steps):
    points = {"drive": np.ones(shared_steps), "data": np.ones((data_steps, 2))}
    with pytest.raises(ValueError, match="steps"):
        looped(swinging, [], {"rate": 1.0, "own": 0.0}, {"x": 0.0, "y": 0.0}, points)


def test_subnormal_numbers_are_back_after_a_run():
    looped(applied, ["ratio"], {"a": 1.0, "b": 2.0}, {}, {})
    assert np.float64(1e-300) * np.float64(1e-10) > 0
