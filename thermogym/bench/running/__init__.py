"""Who enters a benchmark, and where its jobs run."""
