"""Training, and the algorithms that it offers."""
