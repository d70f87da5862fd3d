"""Write files and folders whole or not at all, and never over someone's other work."""

import errno
import glob
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from thermogym.errors import InputError

StrPath = str | os.PathLike[str]

MANIFEST = ".thermogym.json"
# A younger staging folder may belong to a run that is still going.
ABANDONED_AFTER_S = 24 * 3600
_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


def paths_among(sources: object) -> list[Path]:
    """The files among one source or several, which may also be tables in memory."""
    listed = sources if isinstance(sources, list | tuple) else [sources]
    return [Path(source) for source in listed if isinstance(source, str | os.PathLike)]


def check_folder(path: StrPath, kind: str, force: bool = False, keep: Iterable[Path] = ()) -> None:
    """Refuse `path` unless it is new, empty, or only an earlier output of this `kind`. Call it before long work.

    Not even `force` replaces a folder that holds one of the inputs in `keep`.
    """
    folder = Path(path)
    restore(folder)
    for source in keep:
        if source.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"Can't replace {folder}: it holds the input {source}. Choose another folder.")
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise InputError(f"Can't write the folder {folder}: {nearest} is a file.")
    for place in (nearest, folder.resolve().parent) if folder.exists() else (nearest,):
        if not os.access(place, os.W_OK):
            raise InputError(f"Can't write the folder {folder}: no permission to write in {place}.")
    if not folder.exists():
        return
    if os.path.ismount(folder.resolve()):
        raise InputError(f"Can't replace {folder}: it is a mount point. Choose a folder inside it.")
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
        for name in (*_contents(fresh), MANIFEST):
            _flush(fresh / name)
        check_folder(path, kind, force)
        if folder.exists():
            folder.rename(earlier)
        fresh.rename(folder)


@contextmanager
def new_file(path: StrPath) -> Iterator[Path]:
    """Yield a staging file that takes the place of `path` once the block has ended without an error."""
    file = Path(path).resolve()
    if file.exists() and not file.is_file():
        raise InputError(f"Can't write the file {path}: it is a folder or a device.")
    with _staging_beside(file) as staging:
        yield staging / file.name
        _flush(staging / file.name)
        (staging / file.name).replace(file)


def restore(path: StrPath) -> None:
    """Put back a folder that a killed run had moved aside, in the instant before its successor would have moved in."""
    if not os.path.exists(path):  # noqa: PTH110 (Path raises on long text)
        folder = Path(path).resolve()
        for staging in _stagings(folder):
            _put_back(staging, folder)


@contextmanager
def _staging_beside(target: Path) -> Iterator[Path]:
    # On the same file system as the target, so that the final rename is atomic.
    target.parent.mkdir(parents=True, exist_ok=True)
    for left in _stagings(target):
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > ABANDONED_AFTER_S:
                shutil.rmtree(left)
    staging = Path(tempfile.mkdtemp(prefix=f".{target.name}.partial-", dir=target.parent))
    try:
        yield staging
    except OSError as error:
        if error.errno in _NO_ROOM:
            raise OSError(error.errno, os.strerror(error.errno), str(target)) from error
        raise
    finally:
        _put_back(staging, target)
        shutil.rmtree(staging)


def _stagings(target: Path) -> list[Path]:
    return sorted(target.parent.glob(f".{glob.escape(target.name)}.partial-????????"))


def _put_back(staging: Path, folder: Path) -> None:
    # Once `new` has moved in, `earlier` may be half deleted.
    if (staging / "new").is_dir() and (staging / "earlier").is_dir() and not folder.exists():
        (staging / "earlier").rename(folder)


def _flush(file: Path) -> None:
    """Some file systems report a full disk only now, and a power cut must not find the rename done before the data."""
    with file.open("r+b") as stream:
        os.fsync(stream.fileno())


def _contents(folder: Path) -> set[str]:
    files = (file for file in folder.rglob("*") if (file.is_symlink() or not file.is_dir()) and file.name != MANIFEST)
    return {file.relative_to(folder).as_posix() for file in files}


def _written_earlier(folder: Path, kind: str) -> set[str]:
    try:
        manifest = json.loads((folder / MANIFEST).read_text(encoding="utf-8"))
        return set(manifest["files"]) if (manifest["version"], manifest["kind"]) == (1, kind) else set()
    except (OSError, ValueError, KeyError, TypeError):
        return set()
