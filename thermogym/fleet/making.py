"""A fleet as a Gymnasium or a PettingZoo environment."""

from typing import TYPE_CHECKING, Any

from thermogym.errors import InputError, needing
from thermogym.fleet.central import FleetEnv
from thermogym.fleet.fleet import Fleet

if TYPE_CHECKING:
    from thermogym.fleet.parallel import ParallelFleet


def make_fleet(plant: str, size: int = 1000, render_mode: None = None, **keywords: Any) -> FleetEnv:
    """A Gymnasium environment in which one controller runs `size` plants.

    Args:
        plant: The plant's name or Gymnasium id.
        size: The number of members, up to a million.
        render_mode: A fleet draws nothing. The report of `bench` has its plots.
        **keywords: `models`, `scenario`, `control`, the other keywords of a fleet, and those of the plant.
    """
    if render_mode is not None:
        raise InputError(f"A fleet draws nothing, so render_mode must be None, not {render_mode!r:.40}.")
    return FleetEnv(Fleet(plant, size, **keywords))


def make_parallel(plant: str, size: int = 1000, reward: str = "shared", **keywords: Any) -> "ParallelFleet":
    """`make_fleet` as a PettingZoo `ParallelEnv`, with an agent for each member. `reward` is `shared` or `local`."""
    with needing("make_parallel", "pettingzoo"):
        from thermogym.fleet.parallel import ParallelFleet

    return ParallelFleet(make_fleet(plant, size, **keywords), reward)
