"""Pure functions for each plant: no I/O and no randomness."""
