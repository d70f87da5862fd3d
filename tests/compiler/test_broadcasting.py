import numpy as np
import pytest

from thermogym.compiler.broadcasting import Compiled
from thermogym.compiler.quantities import traced

rng = np.random.default_rng(0)


@pytest.mark.parametrize("count", [1, 5, 16, 19])
def test_arrays_of_any_layout_broadcast_as_in_numpy(count):
    compiled = Compiled(lambda xp, a, b, c: ([a[0] * b[1] + c[0], a[1]], [2.5, a[0] < b[0]]))
    a, c = rng.random((2, 3, 1, count))[:, ::-1], rng.random((1, 4, 1)).astype(np.float32)
    for b in (rng.random((count, 4, 2)).T, rng.random((2, 2 * count))[:, ::2], rng.random(2)):
        expected = np.broadcast_arrays(a[0] * b[1] + c[0], a[1], 2.5, a[0] < b[0])
        np.testing.assert_allclose(np.vstack(compiled(a, b, c)), expected, rtol=1e-15)
    with pytest.raises(ValueError, match="broadcast"):
        compiled(a, rng.random((2, 2, 1, count)), c)


def test_a_scan_carries_its_state_through_the_steps():
    compiled = Compiled(lambda xp, pair, step: ([pair[1], pair[0] + step[0]], [pair[0]]))
    first, steps = rng.random((2, 11)), rng.random((1, 7, 3, 11))
    state, history = first[:, None] + np.zeros((3, 11)), []
    for step in steps[0]:
        history.append(state[0])
        state = np.array([state[1], state[0] + step])
    last, kept = compiled.scan(first, steps)
    assert last.tolist() == state.tolist() and kept[0].tolist() == np.array(history).tolist()
    assert compiled.scan(first, steps, every_step=False)[1][0].tolist() == history[-1].tolist()


def on_numpy(a, b):
    steps = np.interp(a, [-1, 0.5, 1], [3, 0, 2]) + np.searchsorted([-0.5, 0, 1], a) + np.ceil(b) * np.sign(a)
    return np.where((a == b) | (a > 1), steps, -steps) + (a != 0)


def on_jax(a, b):
    import jax
    import jax.numpy as jnp

    smooth = jax.nn.sigmoid(a) + jax.nn.relu(b) ** 3 + jax.nn.softplus(a) - jnp.clip(a * b, -1, 0.5)
    return jnp.where(a >= b, smooth, jnp.abs(b)) + (a < 0) + (3 * b).astype(int)


@pytest.mark.parametrize("function", [on_numpy, on_jax])
def test_code_for_arrays_is_traced_to_the_same_values(function):
    given = np.array(np.meshgrid(*[np.linspace(-2, 2, 17)] * 2)).reshape(2, -1)
    (found,) = Compiled(lambda xp, pair: [[traced(xp, function, pair)]])(given)
    np.testing.assert_allclose(found[0], function(*given), atol=1e-5)
