"""Calibration, prediction and saved models."""
