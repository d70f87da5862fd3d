"""Controllers compared on the same test episodes: runs, statistics and the report."""

from thermogym.bench.files import load_results
from thermogym.bench.recording import record
from thermogym.bench.results import Results, ResultsByScenario
from thermogym.bench.runner import cached, run

__all__ = ["Results", "ResultsByScenario", "cached", "load_results", "record", "run"]
