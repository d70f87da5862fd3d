"""Bayesian calibration of any plant with hidden states: likelihood, sampler and forecasts."""
