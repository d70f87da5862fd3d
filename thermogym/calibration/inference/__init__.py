"""Bayesian inference for a plant with hidden states: likelihood, sampler and forecasts."""
