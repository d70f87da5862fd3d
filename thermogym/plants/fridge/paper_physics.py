"""Eq. 12 of Yoo (2024), *Machines* 12(1), 12, DOI 10.3390/machines12010012, for each compartment and in SI units."""

from dataclasses import dataclass
from functools import cached_property

from thermogym.physics.values import Namespace, Value, Values
from thermogym.plants.fridge.physics import Fridge

NOISE_STEP_S = 60.0
"""`ZONE_process_noise_k` is the standard deviation of a compartment's random change over this long."""
FADE_K = 10.0


@dataclass(frozen=True)
class PaperFridge(Fridge):
    """`Fridge`'s interface and electric power, with one independent temperature per compartment.

        C·dT/dt = γ·G·(T_amb − T) − α·P_fan − β·P_comp

    C is `ZONE_j_per_k` and G is `ZONE_air_w_per_k`. P_comp is `nominal_compressor_w` times the compressor's level.
    P_fan stands for cold air delivered. The paper's fan runs only with its compressor, so P_fan is `nominal_fan_w`
    times the fan's level or the compressor's, whichever is lower: otherwise a fan alone would cool for next to nothing.
    A `valve` is the paper's damper, and caps the first compartment's air in the same way. With neither, there is no α.

    We add a random change at each step, and `heater_w` where a heater is logged. As in the paper, doors and defrost
    add no heat. Eq. 12 would cool without end, so `step` fades the cooling out over the last `FADE_K` above
    `coldest_temp`, the lowest that the evaporator can reach.
    """

    coldest_temp: float | None = None

    @cached_property
    def nodes(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.compartments

    @cached_property
    def random_loads(self) -> dict[str, str]:  # type: ignore[override]
        return {}

    @property
    def shock_names(self) -> tuple[str, ...]:
        return tuple(f"{zone}_shock" for zone in self.compartments)

    def step(
        self, xp: Namespace, params: Values, state: Values, levels: Values, around: Values, step_s: Value
    ) -> tuple[dict[str, Value], dict[str, Value]]:
        """Advance by `step_s`. Arguments and outputs are those of `ThermalNetwork.step`."""
        after, outputs = self.thermal_step(xp, params, state, levels, around, step_s, self.coldest_temp)
        return after, {"power_w": self.power_w(xp, params, levels, around)} | outputs

    def thermal_step(
        self,
        xp: Namespace,
        params: Values,
        state: Values,
        levels: Values,
        around: Values,
        step_s: Value,
        coldest_temp: float | None = None,
    ) -> tuple[dict[str, Value], dict[str, Value]]:
        """`step` without the electric power. It solves the equation exactly, where the paper takes an Euler step."""
        after, cooling_w, net_w = {}, 0.0, 0.0
        for zone in self.compartments:
            temp, j_per_k = state[f"{zone}_temp"], params[f"{zone}_j_per_k"]
            leak_w_per_k = params[f"{zone}_gamma"] * params[f"{zone}_air_w_per_k"]
            terms = self.heat_terms(xp, params, zone, levels)
            driven_w = {name: params[name] * term for name, term in terms.items()}
            if coldest_temp is not None:
                cold_w = {name: watts for name, watts in driven_w.items() if name != "heater_w"}
                # No step is so long that it cools past the limit.
                fade_k = xp.maximum(FADE_K, -sum(cold_w.values()) * step_s / j_per_k)
                share = xp.minimum(xp.maximum((temp - coldest_temp) / fade_k, 0.0), 1.0)
                driven_w |= {name: share * watts for name, watts in cold_w.items()}
            heat_w = leak_w_per_k * (around["ambient_temp"] - temp) + sum(driven_w.values())
            heat_w = heat_w + around.get(f"{zone}_extra_w", 0.0)
            time_constants = step_s * leak_w_per_k / j_per_k
            spread = xp.sqrt(step_s / NOISE_STEP_S * mean_decay(xp, 2 * time_constants))
            random_k = params[f"{zone}_process_noise_k"] * spread * around[f"{zone}_shock"]
            zone_net_w = heat_w * mean_decay(xp, time_constants) + random_k * j_per_k / step_s
            after[f"{zone}_temp"] = temp + zone_net_w * step_s / j_per_k
            cooling_w = cooling_w - sum(watts for name, watts in driven_w.items() if name != "heater_w")
            net_w = net_w + zone_net_w
        return after, {"cooling_w": cooling_w, "heat_in_w": net_w + cooling_w}

    def heat_terms(self, xp: Namespace, params: Values, zone: str, levels: Values) -> dict[str, Value]:
        """Heat into a compartment, the leak apart, is the sum of these terms, each times the parameter of its name."""
        level, first = levels["compressor"], zone == self.compartments[0]
        terms = {}
        gates = [name for name in self.inputs if name == f"{zone}_fan" or (name == "valve" and first)]
        if gates:
            air = level
            for name in gates:
                air = xp.minimum(air, levels[name])
            terms[f"{zone}_alpha"] = -params["nominal_fan_w"] * air
        terms[f"{zone}_beta"] = -params["nominal_compressor_w"] * level
        if first and "heater" in self.inputs:
            terms["heater_w"] = levels["heater"]
        return terms


def mean_decay(xp: Namespace, time_constants: Value) -> Value:
    """The mean of exp(−t) from 0 to `time_constants`, accurate near zero even in single precision.

    >>> import numpy as np
    >>> mean_decay(np, np.array([0.0, 1.0])).round(4).tolist()
    [1.0, 0.6321]
    """
    small, large = xp.minimum(time_constants, 0.01), xp.maximum(time_constants, 0.01)
    series = 1 - small / 2 * (1 - small / 3 * (1 - small / 4))
    return xp.where(time_constants < 0.01, series, (1 - xp.exp(-large)) / large)
