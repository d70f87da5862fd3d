"""From a measured log to a calibrated Gymnasium environment and a controller comparison."""

__version__ = "0.1.0"
