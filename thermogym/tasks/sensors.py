"""What a task observes, with units and scales. Spaces and the manual's tables are built from these."""

from dataclasses import dataclass

from thermogym.physics.values import Value
from thermogym.tasks.episode import Now

OBSERVATION_LIMIT = 100.0


@dataclass(frozen=True)
class Reading:
    """One observation, which agents see as (value − centre) / scale."""

    name: str
    unit: str
    centre: float
    scale: float
    meaning: str


@dataclass(frozen=True)
class Sensor(Reading):
    """A reading of the plant's true state, with noise. `noise` is its standard deviation, or the parameter that is."""

    meaning: str = "sensor, with its noise"
    noise: float | str = 0.0

    @classmethod
    def thermometer(cls, name: str, band: tuple[float, float]) -> "Sensor":
        """Centred on a band, and as noisy as the parameter `NAME_noise_k`."""
        low, high = band
        return cls(name, "°C", (low + high) / 2, max((high - low) / 2, 1.0), noise=f"{name}_noise_k")

    def error(self, now: Now) -> Value:
        size = now.params[self.noise] if isinstance(self.noise, str) else self.noise
        return size * now.episode.normal(f"{self.name} sensor", now.step)
