"""Controller comparisons."""
