"""What a process sets so that it can run beside others."""

import os


def share_the_gpu() -> None:
    """Call before JAX or TensorFlow first computes. Each would otherwise reserve most of a GPU's memory at once."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
