"""From a log to a model. A plant whose equations are a `ThermalNetwork` needs only a `NetworkFit` and its priors."""

from thermogym.calibration.inference.priors import NetworkPriors, Part, Prior
from thermogym.calibration.network_fit import NetworkFit, Remarks, TrainingLog
from thermogym.calibration.options import PowerOptions

__all__ = ["NetworkFit", "NetworkPriors", "Part", "PowerOptions", "Prior", "Remarks", "TrainingLog"]
