"""A task per plant, and the drivers that run any task."""
