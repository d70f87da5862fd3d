"""The compressor's runs, inferred from the saw-tooth of a thermometer."""

from collections.abc import Sequence

import pandas as pd


def compressor_runs(runs: Sequence[pd.DataFrame]) -> list[pd.Series]:
    raise NotImplementedError
