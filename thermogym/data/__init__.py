"""Logs, prices and usage patterns as validated arrays."""
