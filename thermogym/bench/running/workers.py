"""Where jobs run: in this process, in joblib's worker processes, or on a Dask cluster."""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Container, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack, closing, contextmanager
from multiprocessing import resource_tracker

from joblib.externals import loky

from thermogym.bench.running.jobs import Job, Outcome, failed, perform
from thermogym.errors import InputError, ThermogymError
from thermogym.processes import share_the_gpu

WAIT_S = 20
# The same whatever the number of workers, since a sum's rounding can depend on how it is split among threads.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Workers:
    """This process alone. A job whose worker dies raises one of `deaths`, and with `shared_fate` others may too."""

    deaths: tuple[type[BaseException], ...] = ()
    shared_fate = False

    def slots(self) -> int:
        return 1

    def submit(self, job: Job) -> Future[Outcome]:
        future: Future[Outcome] = Future()
        future.set_result(perform(job))
        return future

    def close(self) -> None:
        """Stop all jobs."""

    def outcomes(self, jobs: Iterable[Job], dropped: Container[str]) -> Iterator[tuple[Job, Outcome]]:
        """As they finish. A job doesn't start once its label is in `dropped`.

        Where a worker's death can take other jobs with it, each of them runs again, alone, before it is blamed.
        """
        suspects: list[Job] = []
        yield from self._side_by_side(jobs, dropped, suspects)
        for job in suspects:
            yield from self._side_by_side([job], dropped, [])

    def _side_by_side(
        self, jobs: Iterable[Job], dropped: Container[str], suspects: list[Job]
    ) -> Iterator[tuple[Job, Outcome]]:
        waiting, crowded = deque(jobs), set()
        running: dict[Future[Outcome], Job] = {}
        while waiting or running:
            while waiting and len(running) < self.slots():
                if (job := waiting.popleft()).label not in dropped:
                    running[self.submit(job)] = job
            if self.shared_fate and len(running) > 1:
                crowded |= set(running.values())
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, error = running.pop(future), future.exception()
                if error is None:
                    yield job, future.result()
                elif not isinstance(error, self.deaths):
                    yield job, failed(error)
                elif job in crowded:
                    suspects.append(job)
                else:
                    yield job, Outcome(failure="Its worker process died: it crashed, exited or ran out of memory.")


class Local(Workers):
    """joblib's process pool, used directly: `joblib.Parallel` gives up on all jobs when one kills its worker."""

    deaths = (loky.BrokenProcessPool,)

    def __init__(self, count: int) -> None:
        self._count = count
        self._pools: dict[loky.ProcessPoolExecutor, Future[Outcome]] = {}

    def slots(self) -> int:
        return self._count

    def submit(self, job: Job) -> Future[Outcome]:
        """A pool of one for each worker: it starts only when needed, and its death spares the others' jobs."""
        for pool in [pool for pool, last in self._pools.items() if last.done()]:
            try:
                self._pools[pool] = pool.submit(perform, job)
                return self._pools[pool]
            except loky.BrokenProcessPool:
                del self._pools[pool]
        pool = loky.ProcessPoolExecutor(1, initializer=_start_worker, initargs=(os.getpid(),), env=_ONE_THREAD)
        with _ctrl_c_held():
            self._pools[pool] = pool.submit(perform, job)
        return self._pools[pool]

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[0].shutdown(kill_workers=True)


class Cluster(Workers):
    """It takes a job for each Dask worker at a time."""

    shared_fate = True

    def __init__(self, address: str) -> None:
        try:
            import distributed
        except ModuleNotFoundError as error:
            raise ThermogymError("--scheduler needs Dask. Install it with: pip install distributed") from error
        self.deaths = (distributed.KilledWorker,)
        try:
            self._client = distributed.Client(address, timeout=WAIT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"Can't reach a Dask scheduler at {address}: {error}") from error
        # It also runs on workers that join later.
        self._client.register_worker_callbacks(setup=share_the_gpu)
        self._executor = self._client.get_executor(pure=False)

    def slots(self) -> int:
        try:
            self._client.wait_for_workers(1, timeout=WAIT_S)
        except TimeoutError as error:
            raise ThermogymError("The Dask cluster has no workers. Start some, and run the command again.") from error
        return max(len(self._client.nthreads()), 1)

    def submit(self, job: Job) -> Future[Outcome]:
        return self._executor.submit(perform, job)

    def close(self) -> None:
        self._client.close()


def workers(count: int, scheduler: str | None) -> closing[Workers]:
    if scheduler is not None:
        return closing(Cluster(scheduler))
    return closing(Local(count) if count else Workers())


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """A worker that starts meanwhile never hears Ctrl-C, which it would answer with a traceback. `close` stops it."""
    with ExitStack() as undo:
        if os.name == "posix":
            resource_tracker.ensure_running()  # starting it later would lift the hold
            before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
            undo.callback(signal.pthread_sigmask, signal.SIG_SETMASK, before)
        yield


def _start_worker(parent: int) -> None:
    """A killed run must leave no worker computing."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    share_the_gpu()
    threading.Thread(target=watch, daemon=True).start()
