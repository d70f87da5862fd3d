"""`bench` for a fleet."""
