"""What plants' equations are built from: thermal networks, unlogged loads and moist air."""

from thermogym.physics.network import Link, Tie
from thermogym.physics.thermal_network import Flows, ThermalNetwork

__all__ = ["Flows", "Link", "ThermalNetwork", "Tie"]
