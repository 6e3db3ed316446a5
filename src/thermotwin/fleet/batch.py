"""One task for each unit. A failure stops no other unit, and what is done already is not done again."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, as_completed
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from thermotwin.core.errors import DeviceError, ThermotwinError
from thermotwin.core.progress import Progress, silent
from thermotwin.fleet.executors import cores, executor
from thermotwin.formats.atomic import replacing


@dataclass(frozen=True)
class Task:
    unit: str
    work: Callable[[], dict[str, Any]]  # goes to a worker, and returns what JSON can hold; its repr names its settings
    reads: tuple[Path, ...]  # files and folders
    writes: tuple[Path, ...]

    @property
    def receipt(self) -> Path | None:
        """Where the result is kept for a rerun: hidden, beside the first file that it writes."""
        return self.writes[0].with_name(f".{self.writes[0].name}.json") if self.writes else None


@dataclass(frozen=True)
class Done:
    unit: str
    result: dict[str, Any]  # empty when there is a problem
    problem: str = ""
    status: int = 0  # the problem's exit status
    reused: bool = False


def run(
    tasks: Sequence[Task], scheduler: str | None = None, workers: int | None = None, progress: Progress = silent
) -> list[Done]:
    """The outcome of each task, in the tasks' order."""
    # Taken before the work, so that a log which grows meanwhile is read again next time.
    orders = {task.unit: _fingerprint(task.reads, version("thermotwin"), repr(task.work)) for task in tasks}
    done = {task.unit: kept for task in tasks if (kept := _kept(task, orders[task.unit]))}
    missing = [task for task in tasks if task.unit not in done]
    for task, outcome in _spread(missing, scheduler, workers or cores()):
        _keep(task, orders[task.unit], outcome)
        done[task.unit] = outcome
        progress("Working through the fleet", len(done) / len(tasks))
    return [done[task.unit] for task in tasks]


def _spread(tasks: Sequence[Task], scheduler: str | None, workers: int) -> Iterator[tuple[Task, Done]]:
    """Each task with its outcome, as they finish."""
    if not tasks:
        return
    lost = set()
    with executor(scheduler, min(workers, len(tasks))) as pool:
        running = {pool.submit(_attempt, task): task for task in tasks}
        for future in as_completed(running):
            task, error = running[future], future.exception()
            if isinstance(error, BrokenExecutor) and len(tasks) > 1:
                lost.add(task.unit)
            elif error:
                yield task, Done(task.unit, {}, f"Its worker failed: {error!r}", DeviceError.exit_status)
            else:
                yield task, future.result()
    # A local worker that dies, as for want of memory, takes its whole pool along. The tasks that may have been running
    # then run alone, which shows the culprit. (Dask does the like by itself.)
    again = [task for task in tasks if task.unit in lost]
    for task in again[:workers]:
        yield from _spread([task], scheduler, 1)
    yield from _spread(again[workers:], scheduler, workers)


def _attempt(task: Task) -> Done:
    try:
        return Done(task.unit, task.work())
    except ThermotwinError as error:
        return Done(task.unit, {}, str(error), error.exit_status)


def _keep(task: Task, order: str, done: Done) -> None:
    if task.receipt and not done.problem:
        with replacing(task.receipt) as file:
            file.write(json.dumps({"fingerprint": _fingerprint(task.writes, order), "result": done.result}).encode())


def _kept(task: Task, order: str) -> Done | None:
    """The earlier result, if the inputs, the settings and the written files are as they were then."""
    if task.receipt is None:
        return None
    try:
        receipt = json.loads(task.receipt.read_bytes())
        same = receipt["fingerprint"] == _fingerprint(task.writes, order)
        return Done(task.unit, receipt["result"], reused=True) if same else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _fingerprint(paths: Iterable[Path], *settings: str) -> str:
    files = (file for path in paths for file in (path, *sorted(path.rglob("*"))))
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
    return hashlib.sha256(json.dumps([settings, stamps]).encode()).hexdigest()
