"""The source paper's analysis, run on a log."""
