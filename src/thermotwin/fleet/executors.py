"""Where independent tasks run: on this machine's cores, or on a Dask cluster that is already up."""

import multiprocessing
import os
import signal
from collections.abc import Iterator
from concurrent.futures import Executor, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager

from thermotwin.core.errors import DeviceError, InputError, require

CONNECT_S = 10
THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")


def executor(scheduler: str | None = None, workers: int | None = None) -> AbstractContextManager[Executor]:
    """The cluster at the `scheduler` address, or else `workers` local processes (by default, one for each core)."""
    return _cluster(scheduler) if scheduler else _local(workers or cores())


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _local(workers: int) -> Iterator[Executor]:
    # A forked copy of a process with Polars or OpenMP threads can deadlock, so workers start afresh.
    context = multiprocessing.get_context("spawn")
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, context, _prepare_worker, (max(1, cores() // workers),)) as pool:
        try:
            yield pool
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            raise


def _prepare_worker(threads: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends its workers
    for name in THREAD_LIMITS:
        os.environ.setdefault(name, str(threads))


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    distributed = require("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=CONNECT_S, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{address!r} is not a Dask scheduler's address. Write it as tcp://HOST:PORT.") from error
    except OSError as error:
        raise DeviceError(f"No Dask scheduler answers at {address}. Start one there with: dask scheduler") from error
    with client:
        # Tasks read and write files, so Dask must not answer one from the result of an earlier, equal call.
        yield client.get_executor(pure=False)
