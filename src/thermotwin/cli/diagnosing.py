"""One machine's diagnosis as the command line asks for it, here or on a fleet's worker."""

from dataclasses import dataclass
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

        if self.model is None:
            return self.lesson.learn(self.healthy or self.logs, progress)
        monitor, limits = load(self.model), self.lesson.roles.limits()
        return monitor.with_limits(limits) if limits else monitor

    def diagnose(self, monitor: "Monitor", progress: Progress = silent) -> "Outcome":
        from thermotwin.report.delivery import deliver

        return deliver(monitor, self.lesson.reading.read_chunks(self.logs, progress), self.report, self.output)

    def __call__(self) -> dict[str, Any]:
        return self.diagnose(self.monitor()).to_dict()
