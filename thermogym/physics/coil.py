"""What a cooling coil can do to the air that passes it."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from thermogym.physics import moist_air
from thermogym.physics.values import Namespace, Value, Values

RATING_OUTDOOR_TEMP = 35.0
"""The outdoor temperature in °C at which air conditioners are rated (AHRI 210/240)."""

_HOTTEST_DEW_POINT = 55.0
_LEAST_FLOW_KG_S = 1e-6
_ENTHALPY_SHIFT, _ENTHALPY_SCALE = 30e3, 130e3


@cache
def _saturation_curve(pressure_pa: float) -> tuple[list[float], float, float]:
    """A polynomial for the temperature of saturated air, raised so that it never errs on the side of fog."""
    temps = np.linspace(-0.25, _HOTTEST_DEW_POINT + 5, 242)
    enthalpies = moist_air.enthalpy_j_per_kg(temps, moist_air.saturation_humidity_ratio(np, temps, pressure_pa))
    scaled = np.log((enthalpies + _ENTHALPY_SHIFT) / _ENTHALPY_SCALE)
    coefficients = np.polyfit(scaled, temps, 5)
    coefficients[-1] += 1.05 * (temps - np.polyval(coefficients, scaled)).max()
    return coefficients.tolist(), float(enthalpies[0]), float(enthalpies[-1])


def saturation_temp(xp: Namespace, enthalpy: Value, pressure_pa: float = moist_air.STANDARD_PRESSURE_PA) -> Value:
    """The temperature of saturated air with this enthalpy in J/kg, from 0 to 60 °C. At most 0.03 K too high.

    >>> round(float(saturation_temp(np, 57_420.0)), 1)
    20.0
    """
    coefficients, lowest, highest = _saturation_curve(pressure_pa)
    scaled = xp.log((xp.clip(enthalpy, lowest, highest) + _ENTHALPY_SHIFT) / _ENTHALPY_SCALE)
    temp = coefficients[0]
    for coefficient in coefficients[1:]:
        temp = temp * scaled + coefficient
    return temp


@dataclass(frozen=True)
class Coil:
    """Return air meeting a coil that never gets colder than `floor_temp`, which is at least 0 °C.

    A share `contact` of the air leaves at the state of the coil's surface, and the rest bypasses it unchanged.
    """

    xp: Namespace
    temp: Value
    humidity_ratio: Value
    flow_kg_s: Value
    contact: Value
    floor_temp: Value
    pressure_pa: float

    @classmethod
    def meeting(cls, xp: Namespace, air: Values, airflow_m3_s: Value, contact: Value, floor_temp: Value) -> "Coil":
        """`air` has `indoor_temp` and `indoor_humidity_ratio`. Water beyond saturation is mist, which is ignored."""
        temp, humidity_ratio, pressure_pa = air["indoor_temp"], air["indoor_humidity_ratio"], moist_air.pressure_in(air)
        most = moist_air.saturation_humidity_ratio(xp, xp.clip(temp, -100.0, _HOTTEST_DEW_POINT), pressure_pa)
        flow_kg_s = moist_air.density_kg_m3(pressure_pa) * xp.maximum(airflow_m3_s, 0.0)
        return cls(xp, temp, xp.clip(humidity_ratio, 0.0, most), flow_kg_s, contact, floor_temp, pressure_pa)

    def most_capacity_w(self) -> Value:
        """The frost limit: the cooling with the coil's surface at its floor."""
        drop = self._enthalpy() - moist_air.enthalpy_j_per_kg(self.floor_temp, self._driest())
        return self.flow_kg_s * self.contact * self.xp.maximum(drop, 0.0)

    def most_latent_w(self) -> Value:
        return (
            self.flow_kg_s * self.contact * ((self.humidity_ratio - self._driest()) * moist_air.VAPORISATION_J_PER_KG)
        )

    def sensible_w(self, capacity_w: Value) -> Value:
        """The part of a capacity that cools the air, from the apparatus dew point."""
        surface = self._enthalpy() - capacity_w / self.xp.maximum(self.flow_kg_s * self.contact, _LEAST_FLOW_KG_S)
        return self.flow_kg_s * self.contact * self._specific_heat() * (self.temp - self._coldest(surface))

    def least_latent_w(self, sensible_w: Value) -> Value:
        """What must condense for the air to be cooled this far without fog."""
        xp, flow_kg_s = self.xp, self.xp.maximum(self.flow_kg_s, _LEAST_FLOW_KG_S)
        temp = xp.clip(
            self.temp - sensible_w / (flow_kg_s * self._specific_heat()), self.floor_temp, _HOTTEST_DEW_POINT
        )
        excess = xp.maximum(self.humidity_ratio - self._saturated(temp), 0.0)
        return self.flow_kg_s * excess * (moist_air.VAPORISATION_J_PER_KG + moist_air.VAPOUR_J_PER_KG_K * temp)

    def deliver(self, capacity_w: Value, sensible_w: Value) -> dict[str, Value]:
        """The supply air for a capacity within the frost limit. Fog condenses, which lowers the sensible part."""
        xp, flow_kg_s = self.xp, self.xp.maximum(self.flow_kg_s, _LEAST_FLOW_KG_S)
        enthalpy = self._enthalpy() - capacity_w / flow_kg_s
        w_per_k = flow_kg_s * self._specific_heat()
        most_w = xp.minimum(capacity_w, w_per_k * (self.temp - saturation_temp(xp, enthalpy, self.pressure_pa)))
        sensible_w = xp.maximum(xp.minimum(sensible_w, most_w), 0.0)
        temp = self.temp - sensible_w / w_per_k
        latent_j_per_kg = moist_air.VAPORISATION_J_PER_KG + moist_air.VAPOUR_J_PER_KG_K * temp
        return {
            "capacity_w": capacity_w,
            "sensible_w": sensible_w,
            "supply_temp": temp,
            "supply_humidity_ratio": self.humidity_ratio - (capacity_w - sensible_w) / (flow_kg_s * latent_j_per_kg),
        }

    def _enthalpy(self) -> Value:
        return moist_air.enthalpy_j_per_kg(self.temp, self.humidity_ratio)

    def _specific_heat(self) -> Value:
        return moist_air.specific_heat_j_per_kg_k(self.humidity_ratio)

    def _saturated(self, temp: Value) -> Value:
        return moist_air.saturation_humidity_ratio(self.xp, temp, self.pressure_pa)

    def _driest(self) -> Value:
        return self.xp.minimum(self.humidity_ratio, self._saturated(self.floor_temp))

    def _coldest(self, enthalpy: Value) -> Value:
        """Air cooled to this enthalpy is either saturated, or as moist as it came."""
        dry_temp = moist_air.temp_from_enthalpy(enthalpy, self.humidity_ratio)
        return self.xp.maximum(dry_temp, saturation_temp(self.xp, enthalpy, self.pressure_pa))
