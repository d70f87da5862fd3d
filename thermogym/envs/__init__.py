"""The drivers, each of which runs any task: one environment, a batch, and JAX."""
