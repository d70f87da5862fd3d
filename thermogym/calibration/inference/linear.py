"""A plant's step as matrices, and what the Kalman filter makes of them."""

import numpy as np

from thermogym.compiler.tape import Cells, Tape
from thermogym.physics import ThermalNetwork
from thermogym.physics.values import Namespace, Value, Values


def mean_step(
    plant: ThermalNetwork,
    xp: Namespace,
    params: Values,
    state: Values,
    inputs: Values,
    step_s: Value,
    shocks: Values | None = None,
) -> dict[str, Value]:
    """The plant's next state. The shocks that aren't given are 0."""
    around = {**inputs, **dict.fromkeys(plant.shock_names, 0.0), **(shocks or {})}
    return plant.step(xp, params, state, inputs, around, step_s)[0]


def sensor_rows(plant: ThermalNetwork) -> list[int]:
    return [plant.state_names.index(name) for name in plant.sensors.values()]


def sensor_variances(plant: ThermalNetwork, params: Values) -> list[Value]:
    return [params[f"{role}_noise_k"] ** 2 for role in plant.sensors]


def settled_covariance(tape: Tape, transition: Cells, process: Cells, information: Cells, doublings: int = 12) -> Cells:
    """The filter's predicted covariance after 2**`doublings` steps, by the doubling algorithm for Riccati equations."""
    a, g, h = (tape.cells(each) for each in (transition.T, information, process))
    times, identity = tape.product, np.eye(len(a))
    for _ in range(doublings):
        damped_a, damped_g = np.hsplit(tape.solve(times(g, h, identity), np.hstack([a, g])), 2)
        a, g, h = times(a, damped_a), times(times(a, damped_g), a.T, g), times(times(a.T, h), damped_a, h)
    return h


def echoes(tape: Tape, transition: Cells, kicks: Cells, rows: list[int], leads: int) -> Cells:
    """What is left of each column of `kicks` in these rows, 0 to `leads` − 1 steps on, as [lead, row, column].

    A lead is split into a long and a short part, so that one small product gives them all.
    """
    (size, columns), power = kicks.shape, transition
    short, long = tape.cells(kicks), tape.cells(np.eye(size)[rows])
    while (short.shape[1] // columns) ** 2 < leads:
        short, power = np.hstack([short, tape.product(power, short)]), tape.product(power, power)
    while (len(long) // len(rows)) * (short.shape[1] // columns) < leads:
        long, power = np.vstack([long, tape.product(long, power)]), tape.product(power, power)
    every = tape.product(long, short).reshape(-1, len(rows), short.shape[1] // columns, columns)
    return every.swapaxes(1, 2).reshape(-1, len(rows), columns)[:leads]
