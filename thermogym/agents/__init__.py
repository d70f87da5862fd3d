"""Controllers that follow Stable-Baselines3's `predict` protocol and their training. Only training imports JAX."""

from thermogym.agents.base import Agent
from thermogym.agents.catalog import make, names
from thermogym.agents.exporting.writing import export
from thermogym.agents.learning.training import train

__all__ = ["Agent", "export", "make", "names", "train"]
