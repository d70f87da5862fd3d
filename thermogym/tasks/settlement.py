"""The heat that a plant stores, and the electricity that would put it back where it began."""

from collections.abc import Sequence
from dataclasses import dataclass

from thermogym.physics.values import Namespace, Value, Values

J_PER_KWH = 3.6e6
# An episode that leaves more of its electricity than this to settlement is too short to stand for continuous running.
MOST_SETTLED_SHARE = 0.1


@dataclass(frozen=True)
class StoredHeat:
    """How heat that is gained or lost over an episode is paid for, so that ending warm or cold saves nothing.

    Each COP is a number, or the name of a parameter or state. With only one, ending the other way is credited. With
    both, either way is charged.

    Attributes:
        cooling_cop: Heat removed for each unit of electricity.
        heating_cop: Heat added for each unit of electricity.
        idle_states: If the weather alone can store heat that would be credited, the states that actions move. A copy
            of them runs with the machines off, and what it stores earns no credit.
    """

    cooling_cop: float | str | None = None
    heating_cop: float | str | None = None
    idle_states: tuple[str, ...] = ()

    @property
    def both_ways(self) -> bool:
        return None not in (self.cooling_cop, self.heating_cop)

    def owed_kwh(self, xp: Namespace, named: Values, gained_j: Value, capacities: Sequence[Value] = ()) -> Value:
        """`capacities` are the shares of their cooling and of their heating that weakened machines still give."""
        cooling, heating = capacities or (1, 1)
        cops = ((cooling, self.cooling_cop), (-heating, self.heating_cop))
        owed = [gained_j / ((named[c] if isinstance(c, str) else c) * (part * J_PER_KWH)) for part, c in cops if c]
        return xp.maximum(*owed) if self.both_ways else sum(owed)
