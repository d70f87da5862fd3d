"""A direct-expansion unit in steady running, and the one of Min and Kim (2025), DOI 10.3390/en18236160."""

from dataclasses import dataclass
from typing import Protocol

from thermogym.physics.coil import RATING_OUTDOOR_TEMP, Coil
from thermogym.physics.moist_air import density_kg_m3, density_share, pressure_in
from thermogym.physics.values import Namespace, Value, Values

PAPER_AIRFLOWS_M3_S = (0.296, 0.714, 0.732, 0.854, 1.115, 1.690)
PAPER_RATED_CAPACITY_W, PAPER_RATED_POWER_W = 51_000.0, 16_600.0
PAPER_ENVELOPE = {"indoor_temp": (18.0, 32.0), "outdoor_temp": (23.0, 40.0), "airflow": (0.296, 1.690)}
PAPER_LARGEST_DROP_K = 22.7
PAPER_PARAMS = {
    "capacity_scale": 1.0,
    "derating_per_k": 0.0,
    "coil_floor_temp": 0.0,
    "coil_contact_kg_s": 4.0,
    "fan_power_w": 1200.0,
    "input_ratio": 0.2869,
    "input_ratio_per_k": 0.00297,
}
"""Eq. 12 as published. The coil is assumed, and the power model is ours, matched to the paper's Table 7."""


class Unit(Protocol):
    def performance(self, xp: Namespace, params: Values, conditions: Values, airflow_m3_s: Value) -> dict[str, Value]:
        """Steady running at `indoor_temp`, `indoor_humidity_ratio` and `outdoor_temp`. No airflow means off.

        The conditions may also have `pressure_pa`.
        Gives `capacity_w` (total), `sensible_w`, `power_w`, `supply_temp`, `supply_humidity_ratio`, and
        `outside_envelope`: 1 while it runs in conditions that its data don't cover.
        """
        ...


def eq12_capacity_w(indoor_temp: Value, outdoor_temp: Value, airflow_m3_s: Value) -> Value:
    """The paper's Eq. 12, with no limits: total cooling in a room near 83% RH. Its Table 7 gives 58.4 kW here:

    >>> round(eq12_capacity_w(26.7, 35.0, 1.69))
    58371
    """
    return -26_020 + 1410 * indoor_temp + 210 * outdoor_temp + 23_310 * airflow_m3_s


def paper_power_w(params: Values, capacity_w: Value, outdoor_temp: Value, airflow_m3_s: Value) -> Value:
    """A cubic fan law, and a compressor whose efficiency depends on the outdoor temperature alone. Both are assumed.

    >>> round(paper_power_w(PAPER_PARAMS, 58_371, 35.0, 1.69))
    17947
    """
    ratio = params["input_ratio"] + params["input_ratio_per_k"] * (outdoor_temp - RATING_OUTDOOR_TEMP)
    share = airflow_m3_s / PAPER_AIRFLOWS_M3_S[-1]
    return params["fan_power_w"] * share * share * share + capacity_w * ratio


def beyond(xp: Namespace, value: Value, low: Value, high: Value) -> Value:
    """Positive outside the range. The slack keeps its ends inside in single precision too."""
    return xp.maximum(low - value, value - high) - 1e-5 * high


@dataclass(frozen=True)
class PaperUnit:
    """Eq. 12 behind a coil with the bypass factor exp(−`coil_contact_kg_s` / mass flow), which splits off the drying.

    Capacity stops at the frost limit and at `most_capacity_w`, where the paper cut its data. It is not extrapolated
    upwards, and falls by the share `derating_per_k` for each kelvin above 35 °C outdoors. In thinner air it is that
    of the same mass flow at sea level, where it was measured.
    """

    most_capacity_w: float = 1.15 * PAPER_RATED_CAPACITY_W

    def performance(self, xp: Namespace, params: Values, conditions: Values, airflow_m3_s: Value) -> dict[str, Value]:
        indoor_temp, outdoor_temp = conditions["indoor_temp"], conditions["outdoor_temp"]
        outdoor_seen = xp.clip(outdoor_temp, *PAPER_ENVELOPE["outdoor_temp"])
        airflow = xp.maximum(airflow_m3_s, 0.0)
        pressure_pa = pressure_in(conditions)
        flow_kg_s = density_kg_m3(pressure_pa) * xp.maximum(airflow, 0.05)
        contact = 1 - xp.exp(-params["coil_contact_kg_s"] / flow_kg_s)
        coil = Coil.meeting(xp, conditions, airflow, contact, params["coil_floor_temp"])
        indoor_seen = xp.minimum(indoor_temp, PAPER_ENVELOPE["indoor_temp"][1])
        sea_level_airflow = xp.minimum(airflow * density_share(pressure_pa), PAPER_AIRFLOWS_M3_S[-1])
        published_w = eq12_capacity_w(indoor_seen, outdoor_seen, sea_level_airflow)
        derating = 1 - params["derating_per_k"] * xp.maximum(outdoor_temp - RATING_OUTDOOR_TEMP, 0.0)
        wanted_w = xp.clip(published_w, 0.0, self.most_capacity_w) * params["capacity_scale"] * xp.maximum(derating, 0)
        capacity_w = xp.minimum(xp.minimum(wanted_w, self.most_capacity_w), coil.most_capacity_w())
        found = coil.deliver(capacity_w, coil.sensible_w(capacity_w))

        margin = indoor_temp - found["supply_temp"] - PAPER_LARGEST_DROP_K
        for name, value in (("indoor_temp", indoor_temp), ("outdoor_temp", outdoor_temp), ("airflow", airflow_m3_s)):
            margin = xp.maximum(margin, beyond(xp, value, *PAPER_ENVELOPE[name]))
        fan_power_w = params["fan_power_w"] * density_share(pressure_pa)
        return found | {
            "power_w": paper_power_w({**params, "fan_power_w": fan_power_w}, capacity_w, outdoor_seen, airflow),
            "outside_envelope": xp.where((margin > 0) & (airflow > 0), 1.0, 0.0),
        }
