"""The public names of the two smRNN agents."""

from thermogym.plants.room.smrnn_agents import GuardedSmRNN, PaperSmRNN

__all__ = ["GuardedSmRNN", "PaperSmRNN"]
