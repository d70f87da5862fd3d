"""A user's controller, given as `module:factory`."""

import importlib
import inspect
import os
import re
import site
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from thermogym.errors import InputError

_LIBRARIES = tuple(f"{place}{os.sep}" for place in (*site.getsitepackages(), Path(__file__).parents[2]))
_NEVER_UNLOADED = {"__main__", "__mp_main__", *sys.stdlib_module_names}


def made_by(factory: Callable[..., Any], env: Any, task: str | None) -> Any:
    """It gets the environment if it takes an argument, and a suite task's name if it has a parameter `task`."""
    parameters = inspect.signature(factory).parameters
    named = {"task": task} if task and "task" in parameters else {}
    return factory(env, **named) if len(parameters) > len(named) else factory(**named)


@dataclass(frozen=True)
class Factory:
    """`folder` was the current one when the benchmark began, and comes first on the import path. `task` is the name of
    the suite's task that the agent is for."""

    name: str
    folder: str
    task: str | None = None

    @classmethod
    def named(cls, name: str) -> Self | None:
        """None if `name` is not of that form, or is a path."""
        if not re.fullmatch(r"\w[\w.]*:\w[\w.]*", name) or Path(name).exists():
            return None
        factory, top = cls(name, str(Path.cwd())), re.split(r"[.:]", name)[0]
        if ".py:" in name and Path(name.partition(":")[0]).is_file():
            raise InputError(f"Name the module and not its file: {name.replace('.py:', ':')}.")
        if top == "__main__":
            raise InputError(f"{name} would run this script again. Pass the agent itself, or move it to a module.")
        importlib.invalidate_caches()
        if not (PathFinder.find_spec(top, [factory.folder]) or find_spec(top)):
            raise InputError(f"The agent {name} needs the module {top}, which is neither installed nor in this folder.")
        return factory

    @contextmanager
    def making(self, env: Any) -> Iterator[Any]:
        """The agent, from freshly imported code, so that no block of episodes inherits from another or from an old
        version."""
        hidden = self._unload()
        sys.path.insert(0, self.folder)
        importlib.invalidate_caches()
        try:
            agent = made_by(resolve_name(self.name), env, self.task)
            if not callable(getattr(agent, "predict", None)):
                raise TypeError(f"{self.name} must return an object with predict, not {agent!r:.60}")
            yield agent
        finally:
            sys.path.remove(self.folder)
            self._unload()
            sys.modules.update(hidden)

    def _unload(self) -> dict[str, Any]:
        """Take the user's own modules out of `sys.modules`, and return them."""
        package, own = re.split(r"[.:]", self.name)[0], {}
        for name, module in list(sys.modules.items()):
            # From `__dict__`, since asking a lazy module for an attribute would import it.
            file, top = str(getattr(module, "__dict__", {}).get("__file__")), name.partition(".")[0]
            near = top == package or file.startswith(f"{self.folder}{os.sep}")
            if near and file.endswith(".py") and not file.startswith(_LIBRARIES) and top not in _NEVER_UNLOADED:
                own[name] = sys.modules.pop(name)
        return own
