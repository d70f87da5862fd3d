import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from thermogym.compiler.threads import thread_count


def test_a_worker_process_keeps_to_one_thread_unless_told(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "5")
    assert thread_count() == 5
    monkeypatch.delenv("OMP_NUM_THREADS")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 2, 4}, raising=False)
    assert thread_count() == 3
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert pool.submit(thread_count).result() == 1
