"""The agents that plan through the model: `mpc` and `oracle`. They need JAX, so the catalog imports them on demand."""
