"""A user's controller, given as `module:factory`, and the files that it rests on."""

import importlib
import inspect
import os
import re
import site
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Self

from thermogym.errors import InputError

Stamps = dict[str, list[int] | None]
_LIBRARIES = tuple(f"{place}{os.sep}" for place in (*site.getsitepackages(), Path(__file__).parents[1]))
_watching = threading.local()


@dataclass(frozen=True)
class Factory:
    """`folder` was the current one when the benchmark began, and comes first on the import path."""

    name: str
    folder: str

    @classmethod
    def named(cls, name: str) -> Self | None:
        """None if `name` is not of that form, or is a path."""
        if not re.fullmatch(r"\w[\w.]*:\w[\w.]*", name) or Path(name).exists():
            return None
        factory, module = cls(name, str(Path.cwd())), name.partition(":")[0]
        if module.endswith(".py") and Path(module).is_file():
            raise InputError(f"Name the module and not its file: {name.replace('.py:', ':')}.")
        importlib.invalidate_caches()
        top = module.partition(".")[0]
        if top == "__main__":
            raise InputError(f"{name} would run this script again. Pass the agent itself, or move it to a module.")
        if not (PathFinder.find_spec(top, [factory.folder]) or find_spec(top)):
            raise InputError(f"The agent {name} needs the module {top}, which is neither installed nor in this folder.")
        return factory

    @contextmanager
    def making(self, env: Any, stamps: Stamps) -> Iterator[Any]:
        """The agent, from freshly imported code, so that no block of episodes inherits from another or from an old
        version. `stamps` gains each file that is imported or read meanwhile."""
        hidden = self._unload()
        sys.path.insert(0, self.folder)
        importlib.invalidate_caches()
        _listen()
        _watching.stamps, _watching.written = stamps, set()
        try:
            factory = resolve_name(self.name)
            agent = factory(env) if inspect.signature(factory).parameters else factory()
            if not callable(getattr(agent, "predict", None)):
                raise TypeError(f"{self.name} must return an object with predict, not {agent!r:.60}")
            yield agent
        finally:
            _watching.stamps = None
            for path in _watching.written:
                stamps.pop(path, None)
            # An installed package stays imported from one block to the next, and so goes unheard.
            package = re.split(r"[.:]", self.name)[0]
            for name, file in _module_files().items():
                if name.partition(".")[0] == package:
                    stamps.setdefault(file, stamp(file))
            sys.path.remove(self.folder)
            self._unload()
            sys.modules.update(hidden)

    def _unload(self) -> dict[str, Any]:
        """Take the user's own modules out of `sys.modules`, and return them."""
        package, inside = re.split(r"[.:]", self.name)[0], f"{self.folder}{os.sep}"
        return {
            name: sys.modules.pop(name)
            for name, file in _module_files().items()
            if (file.startswith(inside) or name.partition(".")[0] == package)
            and file.endswith(".py")
            and not file.startswith(_LIBRARIES)
            and name.partition(".")[0] not in ("__main__", "__mp_main__", *sys.stdlib_module_names)
        }


def stamp(path: str) -> list[int] | None:
    """A file's size and the time of its last change, or None if there is no such file."""
    with suppress(OSError, ValueError):
        if Path(path).is_file():
            return [(status := Path(path).stat()).st_size, status.st_mtime_ns]
    return None


def _module_files() -> dict[str, str]:
    # From `__dict__`, since asking a lazy module for an attribute would import it.
    files = {name: getattr(module, "__dict__", {}).get("__file__") for name, module in list(sys.modules.items())}
    return {name: file for name, file in files.items() if isinstance(file, str)}


@cache
def _listen() -> None:
    """Python's audit events tell which files are opened and which modules run: a controller's weights, say."""

    def heard(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("open", "exec") or (stamps := getattr(_watching, "stamps", None)) is None:
            return
        file = arguments[0] if event == "open" else getattr(arguments[0], "co_filename", None)
        if not isinstance(file, str | os.PathLike):
            return
        path = os.path.abspath(file)  # noqa: PTH100 (resolving links would miss one that is pointed elsewhere)
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            _watching.written.add(path)
        elif path not in stamps and "__pycache__" not in path and not path.startswith(("/proc/", "/sys/")):
            stamps[path] = stamp(path)

    sys.addaudithook(heard)
