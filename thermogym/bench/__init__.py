"""Controllers compared on the same test episodes: runs, statistics and the report."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from thermogym.bench.files import load_results
    from thermogym.bench.recording import record
    from thermogym.bench.results import Results, ResultsByScenario
    from thermogym.bench.runner import cached, run
    from thermogym.bench.suite.results import SuiteResults
    from thermogym.bench.suite.training import train_suite

__all__ = ["Results", "ResultsByScenario", "SuiteResults", "cached", "load_results", "record", "run", "train_suite"]

# Each is imported on first use, as a worker process needs neither pandas nor Matplotlib.
_MODULES = {"load_results": "files", "record": "recording", "cached": "runner", "run": "runner"}
_MODULES |= dict.fromkeys(("Results", "ResultsByScenario"), "results")
_MODULES |= {"SuiteResults": "suite.results", "train_suite": "suite.training"}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'thermogym.bench' has no attribute {name!r}")
    return resolve_name(f"thermogym.bench.{_MODULES[name]}:{name}")
