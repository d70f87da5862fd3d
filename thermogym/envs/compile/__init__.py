"""A task, traced and compiled."""
