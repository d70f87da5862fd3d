"""What Minari's `DataCollector` needs to record infos."""

import math
from typing import Any

from minari import StepDataCallback

from thermogym.envs.compile.trace import Trace


class MinariSteps(StepDataCallback):
    """Minari needs the same keys in every info. This keeps a step's quantities, which are NaN at a reset."""

    names: list[str] | None = None

    def __call__(self, env: Any, obs: Any, info: dict[str, Any], *given: Any, **keywords: Any) -> Any:
        if self.names is None:
            self.names = list(Trace(env.unwrapped.task).quantities)
        return super().__call__(env, obs, {name: info.get(name, math.nan) for name in self.names}, *given, **keywords)
