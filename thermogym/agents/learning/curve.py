"""A run's learning curve: the validation return of each checkpoint."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from thermogym.errors import InputError, needing
from thermogym.outputs import StrPath

Log = Callable[[int, float], None]


def write_curve(folder: Path, returns: Mapping[int, float], thermostat_return: float) -> None:
    rows = [f"{steps},{found:.6g},{thermostat_return:.6g}\n" for steps, found in returns.items()]
    (folder / "curve.csv").write_text("".join(["steps,validation_return,thermostat_validation_return\n", *rows]))


@contextmanager
def tensorboard_log(folder: StrPath | None, out: StrPath) -> Iterator[Log]:
    """A function of the steps and the return, which does nothing without a folder."""
    if folder is None:
        yield lambda steps, found: None
        return
    if (path := Path(folder).resolve()).is_relative_to(Path(out).resolve()):
        raise InputError(f"The agent will replace all that is in {out}, so give tensorboard another folder.")
    with needing("tensorboard", "tensorboardX"):
        from tensorboardX import SummaryWriter
    try:
        writer = SummaryWriter(str(path))
    except OSError as error:
        raise InputError(f"Can't log to the folder {folder}: {error.strerror}.") from error

    def log(steps: int, found: float) -> None:
        writer.add_scalar("validation_return", found, steps)
        writer.flush()

    with closing(writer):
        yield log
