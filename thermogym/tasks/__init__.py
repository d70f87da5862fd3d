"""What a plant's task is built from: machines, sensors, disturbances, limits and stored heat."""

from thermogym.tasks.controls import Control, SteppedControl
from thermogym.tasks.disturbances import Disturbance, Timer, ambient_air, random_events
from thermogym.tasks.episode import Now
from thermogym.tasks.keywords import SCENARIOS, Keywords
from thermogym.tasks.limits import PowerCap
from thermogym.tasks.machines import Machine, Run
from thermogym.tasks.making import make_task
from thermogym.tasks.sensors import Reading, Sensor
from thermogym.tasks.settlement import StoredHeat
from thermogym.tasks.task import Task

__all__ = [
    "SCENARIOS",
    "Control",
    "Disturbance",
    "Keywords",
    "Machine",
    "Now",
    "PowerCap",
    "Reading",
    "Run",
    "Sensor",
    "SteppedControl",
    "StoredHeat",
    "Task",
    "Timer",
    "ambient_air",
    "make_task",
    "random_events",
]
