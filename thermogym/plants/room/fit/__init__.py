"""How this plant is fitted to a log."""
