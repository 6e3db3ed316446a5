"""One machine's diagnosis as the command line asks for it, here or on a fleet's worker."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thermotwin.cli.learning import Lesson
from thermotwin.core.progress import Progress, silent

if TYPE_CHECKING:
    from thermotwin.core.log import Log
    from thermotwin.diagnosis.monitor import Monitor
    from thermotwin.report.outcome import Outcome


@dataclass(frozen=True)
class Job:
    logs: tuple[Path, ...]
    model: Path | None
    healthy: tuple[Path, ...]  # with neither these nor a model, the logs' own healthy part
    lesson: Lesson
    report: Path | None
    output: Path | None

    @property
    def reads(self) -> tuple[Path, ...]:
        return (*self.logs, *self.healthy, *filter(None, [self.model]), *self.lesson.files)

    @property
    def writes(self) -> tuple[Path, ...]:
        return tuple(filter(None, [self.report, self.output]))

    def monitor(self, progress: Progress = silent) -> "Monitor":
        from thermotwin.diagnosis.monitor import load

        return load(self.model) if self.model else self.lesson.learn(self.healthy or self.logs, progress)

    def diagnose(self, monitor: "Monitor", progress: Progress = silent) -> "Outcome":
        from thermotwin.report.delivery import deliver

        return deliver(*self.opened(monitor, lambda _, done: progress("Diagnosing", done)), self.report, self.output)

    def opened(self, monitor: "Monitor", progress: Progress = silent) -> tuple["Monitor", Iterator["Log"]]:
        """The monitor with the given limits, which like every number shown are in the logs' units; and the logs."""
        chunks = self.lesson.reading.read_chunks(self.logs, progress)
        first = next(chunks)
        return monitor.with_limits(self.lesson.roles.limits(), first.units), chain([first], chunks)

    def __call__(self) -> dict[str, Any]:
        return self.diagnose(self.monitor()).to_dict()
