"""The controllers of a fleet."""
