"""SOAP, of Vyas et al. (2024), arXiv:2409.11321: Adam along the principal axes of a matrix's gradients."""

import numpy as np

MOMENTUM = 0.9


class Soap:
    """A matrix, and moving means: of its gradient, that one's two Gram matrices, and its squares along their axes."""

    memory = 0.95
    # The axes turn slowly, and finding them costs more than all the rest.
    updates_to_new_axes = 3

    def __init__(self, matrix: np.ndarray) -> None:
        self.matrix, self.count = matrix, np.array(0)
        self.gradient, self.squares = np.zeros((2, *matrix.shape), matrix.dtype)
        self.rows, self.columns, self.left, self.right = (
            np.zeros((size, size), matrix.dtype) for size in matrix.shape * 2
        )

    @property
    def arrays(self) -> list[np.ndarray]:
        return list(vars(self).values())

    def ascend(self, gradient: np.ndarray, rate: float) -> None:
        self.gradient += (1 - MOMENTUM) * (gradient - self.gradient)
        self.rows += (1 - self.memory) * (gradient @ gradient.T - self.rows)
        self.columns += (1 - self.memory) * (gradient.T @ gradient - self.columns)
        if self.count < self.updates_to_new_axes or self.count % self.updates_to_new_axes == 0:
            left, right = np.linalg.eigh(self.rows)[1], np.linalg.eigh(self.columns)[1]
            self.squares[:] = (left.T @ self.left) ** 2 @ self.squares @ (self.right.T @ right) ** 2
            self.left[:], self.right[:] = left, right
        self.count += 1
        self.squares += (1 - self.memory) * ((self.left.T @ gradient @ self.right) ** 2 - self.squares)
        sizes = np.sqrt(self.squares / (1 - self.memory ** int(self.count)))
        mean = self.left.T @ self.gradient @ self.right / (1 - MOMENTUM ** int(self.count))
        # Along an input that never changes, there is only rounding noise to scale up.
        self.matrix += rate * self.left @ (mean / (sizes + 1e-4 * sizes.max() + 1e-30)) @ self.right.T
