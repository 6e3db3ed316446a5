"""`thermotwin forecast`"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from thermotwin.cli.console import AsJson, progress, remark
from thermotwin.cli.destinations import check_destination
from thermotwin.cli.diagnosing import Job
from thermotwin.cli.evaluate._shared import Report, show
from thermotwin.cli.learner_options import LearnerOptions
from thermotwin.cli.learning import Lesson, Method
from thermotwin.cli.options import Logs, Reading, RoleOptions, grouped, numbers
from thermotwin.cli.printing import remark_roles
from thermotwin.core.errors import InputError
from thermotwin.core.moments import parse_moment

if TYPE_CHECKING:
    from thermotwin.core.forecast import Forecast
    from thermotwin.core.log import Log
    from thermotwin.diagnosis.monitor import Monitor

SHOWN_HORIZONS = 3  # of readings before the forecast, in a plot


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=text, rich_help_panel="Known loads")


@dataclass(frozen=True)
class Loads:
    plan: Annotated[
        Path | None, _option("--plan", "FILE", "A timetable of inputs, by clock time or by seconds from the last row.")
    ] = None
    held: Annotated[list[str] | None, _option("--set", "INPUT=VALUE", "What if this input were held at that?")] = None

    def future(self, monitor: "Monitor") -> "Log | None":
        import numpy as np

        from thermotwin.core.log import Log
        from thermotwin.core.names import listed, match
        from thermotwin.formats.reader import read

        held = numbers(self.held, "--set")
        if unknown := held.keys() - match(held, monitor.roles.causes).keys():
            inputs = listed(monitor.roles.causes) or "none"
            raise InputError(f"--set {listed(sorted(unknown))}: that is no input of the model, which has {inputs}.")
        if self.plan and held:
            raise InputError("Give --plan or --set, not both. A plan can hold a column at one value.")
        if self.plan:
            return _checked(read(self.plan, remark=remark), monitor)
        return Log(np.zeros(1), {name: np.array([value]) for name, value in held.items()}) if held else None


def _checked(plan: "Log", monitor: "Monitor") -> "Log":
    """A load that is missed in a plan would keep its present value, and the forecast would not show it."""
    import numpy as np

    from thermotwin.core.names import listed, match

    planned, inputs = match(plan.columns, monitor.roles.causes), listed(monitor.roles.causes) or "none"
    if planned and (others := [name for name in plan.columns if name not in planned]):
        remark(f"The plan's {listed(others)} is not used: the model's inputs are {inputs}.")
    for name in planned:
        if (blank := np.isnan(plan[name])).all():
            raise InputError(f"{plan.source} gives no number for {name}. Fill in that column, or remove it.")
        if blank.any():
            remark(
                f"The plan has no number for {name} at {plan.clock.text(plan.time[blank][0])}: the one before holds."
            )
    if not plan.clock.dated and plan.time.min() >= (monitor.horizon_s or math.inf):
        raise InputError(
            f"{plan.source} begins {plan.time.min():g} s after the last row, and the forecast ends at "
            f"{monitor.horizon_s:g} s. Write its times as seconds after that row, or with their dates."
        )
    return plan


@dataclass
class Cut:
    """Lets through the rows up to a moment, and keeps those near it to plot."""

    moment: str | None
    horizon_s: float
    near: list["Log"] = field(default_factory=list)

    def __call__(self, chunks: Iterable["Log"]) -> Iterator["Log"]:
        for chunk in chunks:
            end = math.inf if self.moment is None else parse_moment(self.moment, chunk.clock)
            before = chunk if self.moment is None else chunk.rows(chunk.time <= end)
            if not (len(before) or self.near):
                raise InputError(f"The log begins at {chunk.clock.text(chunk.time[0])}. Give a later --at.")
            if len(before):
                oldest, now = before.time[-1] - SHOWN_HORIZONS * self.horizon_s, before.time[0]
                self.near = [log for log in self.near if oldest <= log.time[-1] < now]
                yield before
            self.near.append(chunk)
            if chunk.time[-1] > end + self.horizon_s:
                return

    def readings(self, monitor: "Monitor", origin: float) -> "Log":
        from thermotwin.diagnosis.intake import own_channels
        from thermotwin.formats.history import joined

        log = own_channels(joined(self.near), monitor.roles)[0]
        return log.rows((log.time >= origin - SHOWN_HORIZONS * self.horizon_s) & (log.time <= origin + self.horizon_s))


@grouped
def command(
    logs: Logs,
    loads: Loads,
    roles: RoleOptions,
    method: Method,
    reading: Reading,
    model: Annotated[Path | None, typer.Option("--model", metavar="MODEL", help="A model that `fit` saved.")] = None,
    healthy: Annotated[
        list[Path] | None, typer.Option(metavar="LOG", help="Learn from this log first. With neither: from LOG itself.")
    ] = None,
    at: Annotated[str | None, typer.Option(metavar="TIME", help="Forecast from this moment, not the last row.")] = None,
    report: Report = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write the curves as .csv or .parquet.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """How hot will it get, and how long is left? Exits with 1 when a limit is expected to be reached."""
    from thermotwin.report.forecast import forecast_answer, forecast_sections

    if model and (healthy, method, replace(roles, limit=None, asset=None)) != (None, Method(), RoleOptions()):
        raise InputError(
            "A saved model is learnt already, with its roles and its horizon. "
            "Leave out those options, or learn anew with --healthy in place of --model."
        )
    until = method.until or (None if healthy else at)  # nothing after the forecast's moment is learnt
    method = replace(method, until=until, forecaster=method.forecaster or "default")
    job = Job(tuple(logs), model, tuple(healthy or ()), Lesson(reading, roles, method, LearnerOptions()), None, None)
    for path, suffixes in ((report, (".html", ".htm")), (output, (".csv", ".parquet"))):
        if path:
            check_destination(path, [*job.reads, *filter(None, [loads.plan])], suffixes)

    with progress() as shown:
        monitor = job.monitor(shown)
    if not model:
        remark_roles(monitor)
    cut, future = Cut(at, monitor.horizon_s or 0.0), loads.future(monitor)
    with progress() as shown:
        monitor, chunks = job.opened(monitor, shown)
        forecast = monitor.forecast(cut(chunks), future)
    if future and future.clock.dated and not forecast.clock.dated:
        raise InputError("The plan has dates, and the log has none. Write its times as seconds after the last row.")
    given = "the planned load" if future else "the load going on as it usually does"
    summary = f"From {forecast.clock.text(forecast.origin)}, with {given}."
    sections = forecast_sections(forecast, cut.readings(monitor, forecast.origin) if report else None)
    if (answer := forecast_answer(forecast)) and not as_json:
        print(answer)
    show(answer or "Forecast", summary, sections, report, forecast.to_dict() if as_json else None)
    if output:
        _write(output, forecast)
    raise typer.Exit(int(any(forecast.time_to_limit(name).expected_s < math.inf for name in forecast.limits)))


def _write(path: Path, forecast: "Forecast") -> None:
    from thermotwin.formats.writer import time_column, write_table

    curves = {"": forecast.mean, " low": forecast.low, " high": forecast.high}
    columns = {name + end: curve[name] for name in forecast.mean for end, curve in curves.items()}
    time = time_column(forecast.origin + forecast.leads, forecast.clock)
    write_table(path, {"time": time, "lead_s": forecast.leads, **columns})
