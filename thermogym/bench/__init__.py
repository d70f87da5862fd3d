"""Controllers compared on the same test episodes: runs, statistics and the report."""

from thermogym.bench.recording import record
from thermogym.bench.results import Results
from thermogym.bench.runner import cached, run
from thermogym.bench.scenarios import ResultsByScenario
from thermogym.bench.stored import load_results

__all__ = ["Results", "ResultsByScenario", "cached", "load_results", "record", "run"]
