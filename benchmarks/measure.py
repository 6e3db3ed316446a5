"""What the benchmarks share: wall-clock time and peak memory, each from a process of its own, and Markdown tables."""

import math
import multiprocessing
import resource
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import chain
from pathlib import Path
from typing import NamedTuple

Work = Callable[[], object]

REPEAT_S, MOST_RUNS = 1.5, 15  # work is repeated until either is reached, and its best time counts
RSS_PER_MIB = 1 << (20 if sys.platform == "darwin" else 10)
# A child's peak memory starts at its parent's, so a bare interpreter starts the command and reports on it.
LAUNCHER = """
import resource, subprocess, sys, time
began = time.perf_counter()
status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)
print(time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, status)
"""


class Cost(NamedTuple):
    seconds: float
    peak_mib: float

    def __str__(self) -> str:
        return f"{duration(self.seconds)}, {self.peak_mib:,.0f} MiB"

    def times(self, factor: float) -> "Cost":
        return self._replace(seconds=self.seconds * factor)


def duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 0.1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    size = scale * seconds
    return f"{size:.{0 if size >= 10 else 1 if size >= 1 else 2}f} {unit}"


def table(headings: Sequence[str], rows: Iterable[Sequence[object]], number: str = ".3g") -> None:
    """Each row is printed as soon as it comes."""
    for row in chain((headings, ["---"] * len(headings)), rows):
        cells = (format(cell, number) if isinstance(cell, float) else str(cell) for cell in row)
        print("|", " | ".join(cells), "|", flush=True)
    print(flush=True)


def seconds_of(work: Work) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def repeated(run: Callable[[], float]) -> list[float]:
    """The seconds that each run says it took."""
    runs = [run()]
    while math.fsum(runs) < REPEAT_S and len(runs) < MOST_RUNS:
        runs.append(run())
    return runs


def best(work: Work) -> float:
    return min(repeated(lambda: seconds_of(work)))


def peak_mib(pid: int | str = "self") -> float:
    """Of this process, or on Linux of any."""
    if sys.platform == "linux":  # where getrusage would include the parent's peak
        return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / RSS_PER_MIB


def apart(job: Callable, *arguments: object):
    """In a fresh process, so that its processor time and memory are its own."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(job, *arguments).result()


def called(prepare: Callable[..., Work], *arguments: object) -> Cost:
    """The work that `prepare` returns. Only its memory includes the preparing, and the libraries that it imports."""
    return apart(_called, prepare, arguments)


def _called(prepare: Callable[..., Work], arguments: tuple) -> Cost:
    return Cost(best(prepare(*arguments)), peak_mib())


def python(*arguments: str, once: bool = False, cold: bool = False, **options: object) -> Cost:
    """A whole command, with the interpreter's start. Of one with workers, the memory is the largest process's.

    A run that had to compile is done again, unless it is meant to be `cold`.
    """
    peaks = []

    def run(may_compile: bool = cold) -> float:
        command = [sys.executable, "-c", LAUNCHER, sys.executable, *arguments]
        result = subprocess.run(command, capture_output=True, text=True, check=True, **options)
        seconds, rss, status = map(float, result.stdout.split())
        if status not in (0, 1) or "Traceback" in result.stderr:  # 1 means that it found events
            raise SystemExit(f"{shlex.join(arguments)} failed:\n{result.stderr}")
        if "Compiling" in result.stderr and not may_compile:
            return run(may_compile=True)
        peaks.append(rss / RSS_PER_MIB)
        return seconds

    return Cost(run() if once or cold else min(repeated(run)), max(peaks))


def verb(line: str, **options: object) -> Cost:
    return python("-m", "thermotwin", *shlex.split(line), **options)
