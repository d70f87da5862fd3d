"""Train the smRNN in torch as the paper's Table 2 does: gradient descent, with an update after every sample."""

from collections.abc import Iterable

import numpy as np
import torch

from thermogym.errors import InputError

INITIAL_SD = 0.01


def initial_weights(series: int, hidden: int, seed: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(seed)
    shapes = {"wxh": (series, hidden), "whh": (series, hidden, hidden), "why": (series, hidden)}
    drawn = {name: rng.normal(0, INITIAL_SD, shape) for name, shape in shapes.items()}
    return drawn | {"bh": np.zeros((series, hidden)), "by": np.zeros(series)}


def descend(
    weights: dict[str, np.ndarray], z: np.ndarray, fresh: np.ndarray, epochs: Iterable[int], learning_rate: float
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """The weights after descending on ½·error² for standardised readings [time, series], and each epoch's mean error².

    The gradient stops at the previous hidden state, which is zeroed where a `fresh` stretch starts. It is written out,
    and works in place on fixed views, because autograd would spend ten times as long on each of these tiny updates.
    """
    threads = torch.get_num_threads()
    torch.set_num_threads(1)  # Waking threads costs far more than these sums.
    try:
        with torch.inference_mode():
            return _descend(weights, z, fresh, epochs, learning_rate)
    finally:
        torch.set_num_threads(threads)


def _descend(
    weights: dict[str, np.ndarray], z: np.ndarray, fresh: np.ndarray, epochs: Iterable[int], learning_rate: float
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    # `inner` multiplies the row (z, previous h, 1), and `outer` the column (h, 1).
    inner = torch.tensor(np.dstack([weights["wxh"], weights["whh"], weights["bh"]]))
    outer = torch.tensor(np.column_stack([weights["why"], weights["by"]])[..., None])
    row, column = torch.ones_like(inner[:, :1]), torch.ones_like(outer)
    reading, previous, inputs = row[..., :1], row[..., 1:-1].mT, row.mT
    hidden, why, readout = column[:, :-1], outer[:, :-1], outer.mT
    summed, slope, one = torch.empty_like(hidden), torch.empty_like(hidden), torch.ones_like(hidden)
    values = torch.tensor(z[..., None, None])
    errors = torch.zeros_like(values)
    samples = [(values[t], values[t + 1], errors[t], bool(fresh[t])) for t in np.flatnonzero(~fresh[1:])]
    losses = []
    for _ in epochs:
        for now, following, error, restarts in samples:
            if restarts:
                hidden.zero_()
            reading.copy_(now)
            previous.copy_(hidden)
            torch.tanh(torch.bmm(inner, inputs, out=summed), out=hidden)
            torch.baddbmm(following, readout, column, beta=-1, out=error)
            torch.addcmul(one, hidden, hidden, value=-1, out=slope).mul_(why).mul_(error)
            outer.addcmul_(error, column, value=-learning_rate)
            inner.addcmul_(slope, row, value=-learning_rate)
        losses.append(errors.square().sum(dim=0).flatten().numpy() / len(samples))
        if not np.isfinite(losses[-1]).all():
            raise InputError(f"The smRNN diverged at a learning rate of {learning_rate:g}. Lower it.")
    first, second = inner.numpy(), outer.numpy()[..., 0]
    trained = {"wxh": first[..., 0], "whh": first[..., 1:-1], "bh": first[..., -1]}
    return trained | {"why": second[:, :-1], "by": second[:, -1]}, np.array(losses)
