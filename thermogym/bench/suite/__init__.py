"""The standard tasks, and one score over them all."""
