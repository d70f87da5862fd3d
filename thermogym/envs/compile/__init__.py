"""Turn a task's step into fast code, for one environment or a batch."""
