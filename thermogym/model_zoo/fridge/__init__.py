"""Calibration of fridges and cold rooms."""
