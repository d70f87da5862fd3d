"""What a process sets so that it can run beside others."""

import os


def run_xla_on_one_thread() -> None:
    """Call before JAX first computes. On calibration's small arrays, XLA's threads cost more than they gain."""
    os.environ.setdefault("PJRT_NPROC", "1")


def share_the_gpu() -> None:
    """Call before JAX or TensorFlow first computes. Each would otherwise reserve most of a GPU's memory at once."""
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
