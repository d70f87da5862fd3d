"""Write files and folders whole or not at all, and never over someone's other work."""

import errno
import functools
import glob
import hashlib
import inspect
import os
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Literal, ParamSpec, TypeVar

import msgspec

from thermogym.errors import InputError

StrPath = str | os.PathLike[str]
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

MANIFEST = ".thermogym.json"
# A younger staging folder may belong to a run that is still going.
ABANDONED_AFTER_S = 24 * 3600
_FORCE = "Choose another name, or pass --force to replace it."
_DISK_FULL, _DENIED = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG), (errno.EACCES, errno.EPERM, errno.EROFS)
# What file managers and office programs leave in a folder that was only looked at.
_CLUTTER = (".ds_store", "._*", "thumbs.db", "ehthumbs.db", "desktop.ini", ".directory", ".~lock.*#", "~$*")


class Manifest(msgspec.Struct):
    """What a command wrote, so that a rerun knows its own output. Earlier releases kept no digests."""

    version: Literal[1]
    kind: str
    files: list[str]
    sha256: dict[str, str | None] = {}


def paths_among(sources: object) -> list[Path]:
    """The files among one source or several, which may also be tables in memory."""
    listed = sources if isinstance(sources, list | tuple) else [sources]
    return [Path(source) for source in listed if isinstance(source, str | os.PathLike)]


def one_run_at_a_time(command: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """Make a function refuse at its start if another run is already working on the same `out`."""

    @functools.wraps(command)
    def alone(*given: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        out = inspect.signature(command).bind(*given, **keywords).arguments.get("out")
        with nullcontext() if out is None else _locked(out):
            return command(*given, **keywords)

    return alone


def check_writable(path: StrPath) -> None:
    """Refuse a file or folder that is read-only, or that can't be made or replaced where it lies."""
    target = Path(path).resolve()
    nearest = next(place for place in (*target.parents, target) if os.path.exists(place))  # noqa: PTH110 (Path raises)
    if not nearest.is_dir():
        raise InputError(f"Can't write {path}: {nearest} is a file.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"Can't write {path}: no permission to write in {nearest}. Choose another place.")
    if target.exists() and not (target.is_file() or target.is_dir()):
        raise InputError(f"Can't write {path}: it is a device or a pipe.")
    if target.exists() and not os.access(target, os.W_OK):
        raise InputError(f"Can't write {path}: it is read-only. Choose another name, or make it writable.")


def check_folder(path: StrPath, kind: str, force: bool = False, keep: Iterable[Path] = ()) -> None:
    """Refuse `path` unless it is new, empty, or only an earlier output of this `kind`. Call it before long work.

    Not even `force` replaces a folder that holds one of the inputs in `keep`.
    """
    folder = Path(path)
    restore(folder)
    for source in keep:
        if source.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"Can't replace {folder}: it holds the input {source}. Choose another folder.")
    check_writable(folder)
    if folder.is_file():
        raise InputError(f"Can't write the folder {folder}: it is a file.")
    if os.path.ismount(folder.resolve()):
        raise InputError(f"Can't replace {folder}: it is a mount point. Choose a folder inside it.")
    if Path.cwd().is_relative_to(folder.resolve()):
        raise InputError(f"Can't replace {folder}: it holds the working directory. Choose a new folder.")
    for inside in folder.rglob("*"):
        if not inside.is_symlink() and not _is_clutter(inside):
            check_writable(inside)
    if not force and (others := sorted(_contents(folder) - _unchanged(folder / MANIFEST, kind))):
        raise InputError(f"{folder} holds other work ({', '.join(others[:3])}). {_FORCE}")


def check_file(path: StrPath, kind: str, force: bool = False, keep: Iterable[Path] = ()) -> None:
    """As `check_folder`. Not even `force` replaces an input, or a part of a model, an agent or results."""
    file = _writable_file(path)
    if not file.exists():
        return
    for source in keep:
        if source.exists() and file.samefile(source):
            raise InputError(f"Writing {path} would overwrite the input {source}. Choose another name.")
    if owner := _owner_of(file):
        raise InputError(f"Can't replace {path}: it is a part of {owner}, which needs it. Choose another name.")
    if not force and file.stat().st_size and file.name not in _unchanged(_manifest_of(file), kind):
        raise InputError(f"{path} holds other work: {kind} didn't write it, or it has been changed since. {_FORCE}")


@contextmanager
def new_folder(path: StrPath, kind: str, force: bool = False) -> Iterator[Path]:
    """Yield a staging folder that takes the place of `path` once the block has ended without an error."""
    check_folder(path, kind, force)
    folder = Path(path).resolve()
    with _staging_beside(path) as staging:
        fresh, earlier = staging / "new", staging / "earlier"
        fresh.mkdir()
        yield fresh
        _write_manifest(fresh / MANIFEST, kind, sorted(_contents(fresh)))
        for name in (*_contents(fresh), MANIFEST):
            _flush(fresh / name)
        check_folder(path, kind, force)
        if folder.exists():
            folder.rename(earlier)
        fresh.rename(folder)


@contextmanager
def new_file(path: StrPath, kind: str | None = None, force: bool = False) -> Iterator[Path]:
    """Yield a staging file that takes the place of `path` once the block has ended without an error.

    Give a `kind` where the user chose the name. The file then replaces only what `check_file` allows.
    """
    with new_files([path], kind, force) as (staged,):
        yield staged


@contextmanager
def new_files(paths: Sequence[StrPath], kind: str | None = None, force: bool = False) -> Iterator[list[Path]]:
    """As `new_file`, for files that belong together. None moves in until all are on the disk and allowed to."""
    files = [_writable_file(path) for path in paths]
    with ExitStack() as stack:
        staged = [
            stack.enter_context(_staging_beside(path)) / file.name for path, file in zip(paths, files, strict=True)
        ]
        yield staged
        for path, fresh in zip(paths, staged, strict=True):
            _flush(fresh)
            if kind:
                _write_manifest(_manifest_of(fresh), kind, [fresh.name])
                check_file(path, kind, force)
        for file, fresh in zip(files, staged, strict=True):
            fresh.replace(file)
            if kind:
                _manifest_of(fresh).replace(_manifest_of(file))


def restore(path: StrPath) -> None:
    """Put back a folder that a killed run had moved aside, in the instant before its successor would have moved in."""
    if not os.path.exists(path):  # noqa: PTH110 (Path raises on long text)
        folder = Path(path).resolve()
        for staging in _stagings(folder):
            _put_back(staging, folder)


def _writable_file(path: StrPath) -> Path:
    check_writable(path)
    if Path(path).is_dir():
        raise InputError(f"Can't write the file {path}: it is a folder.")
    return Path(path).resolve()


@contextmanager
def _locked(path: StrPath) -> Iterator[None]:
    """The system lifts the lock when its process ends, so a killed run blocks no other."""
    from filelock import FileLock, Timeout

    check_writable(path)
    target = Path(path).resolve()
    made, file = [folder for folder in target.parents if not folder.exists()], target.parent / f".{target.name}.lock"
    lock = FileLock(file, timeout=0)
    try:
        with _errors_explained(path):
            lock.acquire()
    except Timeout:
        raise InputError(f"Another run is writing {path}. Wait for it to end, or choose another name.") from None
    try:
        yield
    finally:
        # Before the release, or it could be the next run's file.
        with suppress(OSError):
            file.unlink()
        lock.release()
        with suppress(OSError):
            for folder in made:
                folder.rmdir()


@contextmanager
def _errors_explained(path: StrPath) -> Iterator[None]:
    """They name the output, and not its hidden staging. `os.access` misses some refusals, above all on Windows."""
    try:
        yield
    except OSError as error:
        if error.errno in _DISK_FULL:
            raise OSError(error.errno, os.strerror(error.errno), str(Path(path).resolve())) from error
        if error.errno in _DENIED and Path(path).resolve().name in str(error.filename):
            raise InputError(f"Can't write {path}: it is read-only, or another program has it open.") from error
        raise


@contextmanager
def _staging_beside(path: StrPath) -> Iterator[Path]:
    # On the same file system as the target, so that the final rename is atomic.
    target = Path(path).resolve()
    for left in _stagings(target):
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > ABANDONED_AFTER_S:
                shutil.rmtree(left)
    with _errors_explained(path):
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=f".{target.name}.partial-", dir=target.parent) as staging:
            try:
                yield Path(staging)
            finally:
                _put_back(Path(staging), target)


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


def _is_clutter(file: Path) -> bool:
    return file.name.endswith(MANIFEST) or any(fnmatch(file.name.lower(), pattern) for pattern in _CLUTTER)


def _contents(folder: Path) -> set[str]:
    files = (file for file in folder.rglob("*") if (file.is_symlink() or not file.is_dir()) and not _is_clutter(file))
    return {file.relative_to(folder).as_posix() for file in files}


def _manifest_of(file: Path) -> Path:
    return file.with_name(f".{file.name}{MANIFEST}")


def _digest(file: Path) -> str | None:
    with suppress(OSError), file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
    return None


def _write_manifest(manifest: Path, kind: str, names: list[str]) -> None:
    digests = {name: _digest(manifest.parent / name) for name in names}
    manifest.write_bytes(msgspec.json.encode(Manifest(1, kind, names, digests)) + b"\n")


def _read_manifest(manifest: Path) -> Manifest:
    """One that is absent, damaged or newer lists nothing."""
    with suppress(OSError, ValueError, msgspec.DecodeError):
        return msgspec.json.decode(manifest.read_bytes(), type=Manifest)
    return Manifest(1, "", [])


def _unchanged(manifest: Path, kind: str) -> set[str]:
    listed = _read_manifest(manifest)
    names = listed.files if listed.kind == kind else ()
    return {name for name in names if listed.sha256.get(name) in (None, _digest(manifest.parent / name))}


def _owner_of(file: Path) -> Path | None:
    """The output folder to which the file belongs. A shipped or copied one has no manifest, but arrays beside JSON."""
    pairs = (("model.json", "draws.npz"), ("agent.json", "weights.npz"), (f"{file.stem}.json", f"{file.stem}.npz"))
    paired = any(file.name in pair and all(file.with_name(name).exists() for name in pair) for pair in pairs)
    listing = (up for up in file.parents if file.relative_to(up).as_posix() in _read_manifest(up / MANIFEST).files)
    return file.parent if paired or file.name == MANIFEST else next(listing, None)
