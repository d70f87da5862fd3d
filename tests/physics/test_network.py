import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from thermogym.physics.network import Link, Tie, advance

NODES = "abcd"
# A ring with a chord, so that elimination fills in.
PAIRS = ["ab", "bc", "cd", "da", "bd"]


def network(seed, decades):
    rng = np.random.default_rng(seed)
    capacity = dict(zip(NODES, 1e3 * 10 ** rng.uniform(0, decades, 4), strict=True))
    links = [Link(*pair, 10 ** rng.uniform(0, decades)) for pair in PAIRS]
    return capacity, links, Tie("c", 20.0, 3.0), dict(zip(NODES, rng.uniform(-20, 20, 4), strict=True))


def test_converges_at_second_order_to_the_matrix_exponential():
    capacity, links, tie, start = network(0, 1)
    rates = np.zeros((5, 5))
    for link in links:
        i, j = NODES.index(link.node), NODES.index(link.other)
        rates[[i, j, i, j], [i, j, j, i]] += link.w_per_k * np.array([-1, -1, 1, 1])
    rates[2, [2, 4]] += tie.w_per_k * np.array([-1, tie.temp])
    rates[0, 4] += 50.0
    rates[:4] /= np.array(list(capacity.values()))[:, None]
    exact = (expm(rates * 1200) @ [*start.values(), 1])[:4]
    errors = []
    for steps in (20, 40):
        temps = start
        for _ in range(steps):
            temps, _ = advance(capacity, links, [tie], {"a": 50.0}, temps, 1200 / steps)
        errors.append(np.abs(list(temps.values()) - exact).max())
    assert errors[0] < 0.01
    assert errors[0] / errors[1] == pytest.approx(4, rel=0.1)


@given(st.integers(0, 10_000), st.floats(-1, 7))
def test_energy_balances_and_nothing_grows_at_any_step(seed, log_step):
    capacity, links, tie, start = network(seed, 4)
    step_s = 10**log_step
    after, mean = advance(capacity, links, [tie], {}, start, step_s)
    stored_j = sum(capacity[node] * (after[node] - start[node]) for node in NODES)
    assert stored_j == pytest.approx(tie.w_per_k * (tie.temp - mean["c"]) * step_s, rel=1e-6, abs=1e-3)
    before, later = (sum(capacity[n] * (temps[n] - tie.temp) ** 2 for n in NODES) for temps in (start, after))
    assert later <= before


@pytest.mark.parametrize("step_s", [0, np.zeros(2), np.zeros(2, np.float32)])
def test_a_step_of_no_time_changes_nothing(step_s):
    capacity, links, tie, start = network(0, 4)
    for temps in advance(capacity, links, [tie], {"a": 50.0}, start, step_s):
        for node in NODES:
            np.testing.assert_allclose(temps[node], start[node])
