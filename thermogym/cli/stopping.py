"""Ctrl-C and SIGTERM unwind a command, so that workers stop and half-written files go. A second one ends it at once."""

import atexit
import gc
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_USUAL = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


@contextmanager
def stopping_cleanly() -> Iterator[None]:
    received: list[int] = []
    usual_hook = sys.unraisablehook

    def stop(number: int, frame: Any) -> None:
        signal.signal(number, signal.SIG_DFL)
        received.append(number)
        # Tearing the interpreter down while XLA still compiles would crash it.
        atexit.register(_end_by, number)
        raise KeyboardInterrupt

    def try_again(lost: Any) -> None:
        """Python drops what is raised inside a garbage collector's callback, and JAX has one."""
        if not (received and lost.exc_type is KeyboardInterrupt):
            return usual_hook(lost)
        signal.signal(received[-1], stop)
        threading.Timer(0.05, signal.raise_signal, received[-1:]).start()

    with ExitStack() as undo:
        for number, usual in _USUAL.items():
            if signal.getsignal(number) == usual and threading.current_thread() is threading.main_thread():
                undo.callback(signal.signal, number, signal.signal(number, stop))
        undo.callback(setattr, sys, "unraisablehook", usual_hook)
        sys.unraisablehook = try_again
        yield


def _end_by(number: int) -> None:
    gc.collect()  # frees the workers' semaphores
    sys.stdout.flush()
    signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
