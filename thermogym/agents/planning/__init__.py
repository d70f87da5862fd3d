"""The agents that plan through the model: `mpc` and `oracle`."""
