"""Controllers that follow Stable-Baselines3's `predict` protocol and run on NumPy alone, and their training."""

from thermogym.agents.base import Agent
from thermogym.agents.catalog import make, names
from thermogym.agents.training import train

__all__ = ["Agent", "make", "names", "train"]
