"""The live loop: read, control, interlock, write; then diagnose, alarm and record. It never waits for a disk."""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from thermotwin.core.alarm import Alarm, Cause, Priority
from thermotwin.core.asset import Asset
from thermotwin.core.clock import duration_text
from thermotwin.core.event import Event
from thermotwin.core.request import EXPIRY_S, Answer, Change, Request
from thermotwin.devices.plant import Plant, Sample
from thermotwin.devices.simulator import Simulator
from thermotwin.historian.status import Fault, Status
from thermotwin.historian.stop_switch import StopSwitch
from thermotwin.historian.writer import Entry, Reply
from thermotwin.runtime.annunciator import Annunciator, Condition
from thermotwin.runtime.conditions import Conditions
from thermotwin.runtime.desk import Desk
from thermotwin.runtime.diagnoser import Diagnoser, Findings
from thermotwin.runtime.heat import UNSTOPPABLE, Heat
from thermotwin.runtime.model import Model
from thermotwin.runtime.notices import Notices
from thermotwin.runtime.recorder import Errand, Recorder
from thermotwin.runtime.row import Row

STATUS_EVERY_S = 0.2
UNDELIVERED_AFTER_S = 60.0
OVERRUN_SHARE, OVERRUN_MEMORY = 0.1, 100  # an alarm when this share of about that many periods is missed


class Loop:
    """All of its state belongs to one thread, but for `_diagnosed`, which the diagnosis calls from its own."""

    def __init__(
        self,
        asset: Asset,
        plant: Plant,
        heat: Heat,
        model: Model | None,
        recorder: Recorder,
        notices: Notices,
        alarms: tuple[list[Alarm], int],
        simulator: Simulator | None,
    ) -> None:
        """`alarms` are those that the last run left open, and the number of the next."""
        self.heat = heat
        self.diagnoser = model and Diagnoser(model, plant.clock, self._diagnosed, threaded=plant.paced)
        self.sample: Sample | None = None
        self.heard = False  # any reading at all
        self._asset, self._plant, self._recorder, self._notices = asset, plant, recorder, notices
        self._simulator = simulator
        self._annunciator = Annunciator(*alarms, self._alarm_changed)
        self._conditions = Conditions(asset, model.limits if model else asset.limits, self._annunciator.stands)
        self._desk = Desk(heat, self._annunciator, simulator)
        self._row: Row | None = None
        self._entries: list[Entry] = []
        self._errands: list[Errand] = []
        self._periods = self._overruns = 0
        self._overrun_share = self._status_due = self._no_start_until = 0.0

    def begin(self) -> None:
        self._write()  # so that the first row finds the heaters at a known command: off
        self.note("begin", "Heaters are enabled." if self.heat.enabled else "")
        self.report()

    def period(self, sample: Sample) -> None:
        heat = self.heat
        heat.step(sample)
        self._write()

        self.sample, self._row = sample, Row.of(sample, heat.setpoints, heat.commands)
        if self.diagnoser:
            self.diagnoser.give(self._row)
        else:
            self._diagnosed(self._row, [], None)
        self._recorder.add(self._row, wait=not self._plant.paced)
        self._count(sample)

        findings = self._findings()
        present = [
            *heat.conditions(),
            *self._conditions.present(sample, findings, heat.trip),
            *self._troubles(findings),
        ]
        self._annunciator.update(
            sample.time, sample.elapsed_s, present, lambda cause: self._conditions.unknown(cause, sample, findings)
        )

    def _diagnosed(self, row: Row, events: list[Event], forecast: dict[str, Any] | None) -> None:
        row.complete = True
        for event in events:
            notices, errands = self._notices.about_event(event)
            self._recorder.put([event, *notices], errands)
        self._notices.publish(row, forecast)

    def serve_requests(self) -> None:
        while self.sample and not self._recorder.requests.empty():
            number, request = self._recorder.requests.get()
            if request.action == "start" and time.monotonic() < self._no_start_until:
                answer = Answer("refused", "The heat was stopped a moment ago, maybe after this request. Ask again.")
            else:
                answer = self.serve(request)
            self._entries.append(Reply(number, answer))

    def heed(self, switch: StopSwitch) -> None:
        """Heat that nobody could stop does not stay on."""
        if switch.pressed.is_set():
            self.serve(Request("stop", "stop switch", text="The history did not take the request."))
            self._no_start_until = time.monotonic() + EXPIRY_S  # an earlier start may still lie in the history
            switch.pressed.clear()
        elif self.heat.heating and switch.unusable_s > EXPIRY_S:
            self.heat.latch(UNSTOPPABLE)

    def serve(self, request: Request) -> Answer:
        answer, changes = self._desk.serve(request, self.sample.time if self.sample else 0.0)
        if request.action == "stop":
            self._write()  # now, and not when the next period comes
        self._entries += changes
        return answer

    def note(self, action: str, note: str = "") -> None:
        self._entries.append(Change(time.time(), "run", action, note=note))

    def report(self, *, running: bool = True) -> None:
        """Hand over what has happened, together with the status that goes with it."""
        if running and not self._entries and time.monotonic() < self._status_due:
            return
        self._status_due = time.monotonic() + STATUS_EVERY_S
        self._recorder.put([*self._entries, self.status(running=running)], self._errands)
        self._entries, self._errands = [], []

    def _write(self) -> None:
        if self.heat.enabled:
            self._plant.write(self.heat.commands)

    def _count(self, sample: Sample) -> None:
        self._periods += 1
        self._overruns += sample.missed
        self._overrun_share += (bool(sample.missed and not sample.problems) - self._overrun_share) / OVERRUN_MEMORY
        self.heard = self.heard or not all(reading.gap for reading in sample.readings.values())
        if step_s := sample.clock_step_s:
            way = "forward" if step_s > 0 else "back"
            self.note("clock", f"The computer's clock was set {way} by {duration_text(abs(step_s))}.")
            self._annunciator.shift_shelves(step_s)

    def _findings(self) -> Findings:
        return self.diagnoser.findings if self.diagnoser else Findings()

    def _troubles(self, findings: Findings) -> Iterator[Condition]:
        """Of the run itself."""

        def trouble(kind: str, priority: Priority, evidence: str, advice: str, device: str | None = None) -> Cause:
            return Cause("system", kind, (), priority, evidence, advice, device=device)

        if problem := self._recorder.problem:
            evidence = f"The history cannot be written: {problem}. The interlocks and a stop still work."
            yield Condition(trouble("history_failed", "high", evidence, "Free some space; new rows wait in memory."))
        if findings.problem:
            evidence = f"There is no diagnosis: {findings.problem}. Limits and interlocks still work."
            yield Condition(
                trouble("diagnosis_failed", "medium", evidence, "Check the model, and the computer's load.")
            )
        if self._overrun_share > OVERRUN_SHARE:
            evidence = f"More than {OVERRUN_SHARE:.0%} of recent periods were missed."
            yield Condition(trouble("overruns", "low", evidence, "Lengthen period_s, or speed up the slowest device."))
        for where, problem in self._notices.problems.items():
            evidence = f"Notices for {where} are waiting: {problem}."
            cause = trouble("notices_waiting", "low", evidence, "They go out when it is back.", where)
            yield Condition(cause, UNDELIVERED_AFTER_S)

    def _alarm_changed(self, alarm: Alarm, before: Alarm | None) -> None:
        notices, errands = self._notices.about_alarm(alarm, before)
        self._entries += [alarm, *notices]
        self._errands += errands

    def status(self, *, running: bool) -> Status:
        heat, findings, simulator = self.heat, self._findings(), self._simulator
        faults = simulator.machine.faults if simulator else {}
        status = Status(
            time.time(),
            running=running,
            heaters_enabled=heat.enabled,
            heating=heat.heating,
            trip=heat.trip,
            controller=self._asset.control.controller if heat.enabled else "",
            zones=heat.zones(),
            forecast=findings.forecast,
            unfamiliar=findings.unfamiliar,
            periods=self._periods,
            overruns=self._overruns,
            faults={
                name: Fault(text, bool(simulator and name in simulator.faults_on)) for name, text in faults.items()
            },
        )
        if self.sample is None or self._row is None:
            return status
        row = self._row
        if findings.row and not row.complete:  # the newest readings, beside the newest estimates
            row = row.judged_as(findings.row)
        used = dict.fromkeys(str(channel.device) for channel in self._asset.channels.values())
        channels = {name: row.latest(name) for name in self._asset.channels}
        return replace(status, time=row.time, channels=channels, devices=used | self.sample.problems)
