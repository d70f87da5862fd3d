"""Write files and folders whole or not at all, and never over someone's other work."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from thermogym.errors import InputError

StrPath = str | os.PathLike[str]

MANIFEST = ".thermogym.json"


def paths_among(sources: object) -> list[Path]:
    """The files among one source or several, which may also be tables in memory."""
    listed = sources if isinstance(sources, list | tuple) else [sources]
    return [Path(source) for source in listed if isinstance(source, str | os.PathLike)]


def check_folder(path: StrPath, kind: str, force: bool = False, keep: Iterable[Path] = ()) -> None:
    """Refuse `path` unless it is new, empty, or only an earlier output of this `kind`. Call it before long work.

    Not even `force` replaces a folder that holds one of the inputs in `keep`.
    """
    folder = Path(path)
    for source in keep:
        if source.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"Can't replace {folder}: it holds the input {source}. Choose another folder.")
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"Can't write the folder {folder}: {nearest} is a file.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"Can't write the folder {folder}: no permission to write in {nearest}.")
    if not folder.exists():
        return
    if Path.cwd().is_relative_to(folder.resolve()):
        raise InputError(f"Can't replace {folder}: it holds the working directory. Choose a new folder.")
    others = sorted(_contents(folder) - _written_earlier(folder, kind))
    if others and not force:
        raise InputError(
            f"{folder} holds other work ({', '.join(others[:3])}). "
            "Choose another folder, or pass --force to replace all that it holds."
        )


@contextmanager
def new_folder(path: StrPath, kind: str, force: bool = False) -> Iterator[Path]:
    """Yield a staging folder that takes the place of `path` once the block has ended without an error."""
    check_folder(path, kind, force)
    folder = Path(path).resolve()
    with _staging_beside(folder) as staging:
        fresh, earlier = staging / "new", staging / "earlier"
        fresh.mkdir()
        yield fresh
        manifest = {"version": 1, "kind": kind, "files": sorted(_contents(fresh))}
        (fresh / MANIFEST).write_text(json.dumps(manifest) + "\n", encoding="utf-8")
        check_folder(path, kind, force)
        try:
            if folder.exists():
                folder.rename(earlier)
            fresh.rename(folder)
        finally:
            if earlier.exists() and not folder.exists():
                earlier.rename(folder)


@contextmanager
def new_file(path: StrPath) -> Iterator[Path]:
    """Yield a staging file that takes the place of `path` once the block has ended without an error."""
    file = Path(path).resolve()
    if file.exists() and not file.is_file():
        raise InputError(f"Can't write the file {path}: it is a folder or a device.")
    with _staging_beside(file) as staging:
        yield staging / file.name
        (staging / file.name).replace(file)


@contextmanager
def _staging_beside(target: Path) -> Iterator[Path]:
    # On the same file system as the target, so that the final rename is atomic.
    target.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(tempfile.mkdtemp(prefix=f".{target.name}.", dir=target.parent))
    try:
        yield staging
    finally:
        shutil.rmtree(staging)


def _contents(folder: Path) -> set[str]:
    files = (file for file in folder.rglob("*") if not file.is_dir() and file.name != MANIFEST)
    return {file.relative_to(folder).as_posix() for file in files}


def _written_earlier(folder: Path, kind: str) -> set[str]:
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        return set(manifest["files"]) if manifest["kind"] == kind else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()
