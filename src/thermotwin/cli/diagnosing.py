"""One machine's diagnosis as the command line asks for it, here or on a fleet's worker."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thermotwin.cli.learning import Lesson
from thermotwin.core.progress import Progress, silent

if TYPE_CHECKING:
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

        chunks = self.lesson.reading.read_chunks(self.logs, lambda _, done: progress("Diagnosing", done))
        first = next(chunks)
        # Like every number that a diagnosis shows, its limits are in the units of the diagnosed log.
        limited = monitor.with_limits(self.lesson.roles.limits(), first.units)
        return deliver(limited, chain([first], chunks), self.report, self.output)

    def __call__(self) -> dict[str, Any]:
        return self.diagnose(self.monitor()).to_dict()
