"""Where jobs run: in this process, in worker processes, or on a Dask cluster."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Container, Iterator, Sequence
from concurrent.futures import Executor, Future, as_completed
from contextlib import ExitStack, suppress
from typing import Any

import loky

from thermogym.bench.running.jobs import Outcome, failed, perform
from thermogym.errors import InputError, ThermogymError
from thermogym.processes import share_the_gpu

WAIT_S = 20
# The same whatever the number of workers, since a sum's rounding can depend on how it is split among threads.
# The first also holds for the compiled environments, and the last is XLA's.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "PJRT_NPROC"), "1")
# loky takes the memory that JAX holds for a leak, and replaces the worker between two jobs. That does no harm.
warnings.filterwarnings("ignore", "A worker (stopped|was restarted) while some jobs")


class Workers:
    """`count` processes, or the Dask cluster at `scheduler`. With neither, jobs run in this process.

    Another function than `perform` may do the `work`, on jobs of its own kind that have a `label`.
    """

    def __init__(self, count: int, scheduler: str | None, work: Callable[[Any], Outcome] | None = None) -> None:
        self._count, self._started, self._work = count, ExitStack(), work or perform
        self._death: type[Exception] = loky.BrokenProcessPool
        self._executor: Any = None if scheduler is None else self._cluster(scheduler)

    def close(self) -> None:
        """Stop all jobs."""
        self._started.close()

    def outcomes(
        self, jobs: Sequence[Any], dropped: Container[str], meanwhile: Callable[[], object] = lambda: None
    ) -> Iterator[tuple[Any, Outcome]]:
        """As they finish. Once a label is in `dropped`, its jobs need not run. `meanwhile` runs while workers do.

        A worker's death takes other jobs with it. They run again in halves, and only one that dies alone is blamed.
        """
        jobs, suspects = [job for job in jobs if job.label not in dropped], []
        if not (self._count or self._executor):
            yield from ((job, self._work(job)) for job in jobs if job.label not in dropped)
            return
        futures = {self._submit(job): job for job in jobs}
        meanwhile()
        for future in as_completed(futures):
            if not isinstance(error := future.exception(), self._death):
                yield futures[future], failed(error) if error else future.result()
            elif len(jobs) == 1:
                yield jobs[0], Outcome(failure="Its worker process died: it crashed, exited or ran out of memory.")
            else:
                suspects.append(futures[future])
        for half in filter(None, (suspects[::2], suspects[1::2])):
            yield from self.outcomes(half, dropped)

    def _submit(self, job: Any) -> Future[Outcome]:
        if self._executor:
            with suppress(loky.BrokenProcessPool):
                return self._executor.submit(self._work, job)
        self._executor = loky.ProcessPoolExecutor(
            self._count, initializer=_start, initargs=(os.getpid(),), env=_ONE_THREAD
        )
        self._started.callback(self._executor.shutdown, kill_workers=True)
        with ExitStack() as undo:
            # The workers start now, and inherit this. They would answer Ctrl-C with a traceback. `close` stops them.
            if threading.current_thread() is threading.main_thread():
                undo.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN))
            return self._executor.submit(self._work, job)

    def _cluster(self, address: str) -> Executor:
        try:
            import distributed

            client = distributed.Client(address, timeout=WAIT_S, set_as_default=False)
            self._started.callback(client.close)
            client.wait_for_workers(1, timeout=WAIT_S)
        except ModuleNotFoundError as error:
            raise ThermogymError("--scheduler needs Dask. Install it with: pip install distributed") from error
        except (OSError, ValueError) as error:
            self.close()
            raise InputError(f"Can't reach a Dask scheduler with workers at {address}: {error}") from error
        # It also runs on workers that join later.
        client.register_worker_callbacks(setup=share_the_gpu)
        self._death = distributed.KilledWorker
        return client.get_executor(pure=False)


def _start(parent: int) -> None:
    """A killed run must leave no worker computing."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    share_the_gpu()
    threading.Thread(target=watch, daemon=True).start()
