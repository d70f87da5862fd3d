"""What a fleet's benchmark found."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from thermogym.bench.results import Results


@dataclass(frozen=True, eq=False, repr=False)
class FleetResults(Results):
    """`Results` whose KPIs are those of a whole fleet."""

    fleet: Any = None
    shed: Any = None

    @cached_property
    def baseline_idles(self) -> bool:
        return False

    @property
    def nominal_power(self) -> bool:
        return any(group.plant.model.task["power"] == "nominal" for group in self.fleet.groups)

    @property
    def flexibility(self) -> pd.DataFrame:
        """What the fleet can shed, for how long and with what rebound, as in flexibility.csv."""
        return pd.DataFrame(self.shed.scores)
