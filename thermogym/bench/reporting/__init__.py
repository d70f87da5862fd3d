"""A benchmark's findings as text, tables and plots."""
