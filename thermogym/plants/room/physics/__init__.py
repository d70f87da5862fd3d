"""The room's equations."""
