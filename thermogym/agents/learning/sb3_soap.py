"""SOAP as one of torch's optimisers. Savings are a small part of the reward, and Adam is slow to resolve them."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch

from thermogym.agents.learning.gradient.soap import Soap


class _SteadySoap(Soap):
    """For many steps on noisy gradients."""

    memory, updates_to_new_axes = 0.99, 15


class TorchSoap(torch.optim.Optimizer):
    """It trains the linear layers among `modules`. Its `state` shares its memory with theirs."""

    def __init__(self, modules: Iterable[torch.nn.Module]) -> None:
        linear = [module for module in modules if isinstance(module, torch.nn.Linear)]
        super().__init__([parameter for layer in linear for parameter in layer.parameters()], {"lr": 0.0})
        self._layers: list[tuple[Any, Soap]] = []
        for layer in linear:
            soap = _SteadySoap(np.zeros((layer.out_features, layer.in_features + 1), np.float32))
            self.state[layer.weight] = {str(index): torch.from_numpy(each) for index, each in enumerate(soap.arrays)}
            self._layers.append((layer, soap))

    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for layer, soap in self._layers:
            gradient = np.column_stack([layer.weight.grad.numpy(), layer.bias.grad.numpy()])
            soap.matrix.fill(0.0)
            soap.ascend(gradient, self.param_groups[0]["lr"])
            layer.weight.detach().numpy()[:] -= soap.matrix[:, :-1]
            layer.bias.detach().numpy()[:] -= soap.matrix[:, -1]
