"""From a log to a model: fitting, prediction and the fit's report."""
