"""Controllers compared on the same test episodes: runs, statistics and the report."""

from thermogym.bench.results import Results
from thermogym.bench.runner import run

__all__ = ["Results", "run"]
