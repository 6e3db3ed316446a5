"""Requests from people: each is checked, applied, answered and written in the audit trail."""

import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from thermotwin.core.alarm import Alarm
from thermotwin.core.clock import duration_text
from thermotwin.core.errors import InputError
from thermotwin.core.heating import Segment
from thermotwin.core.request import LONGEST_SHELF_S, Answer, Change, Request
from thermotwin.devices.simulator import Simulator
from thermotwin.runtime.annunciator import Annunciator
from thermotwin.runtime.heat import Heat, heaters_named

MOST_TEXT = 2000
MOST_SEGMENTS = 200


class _Effect(NamedTuple):
    subject: str
    old: str = ""
    new: str = ""
    alarm: int | None = None


class Desk:
    def __init__(self, heat: Heat, annunciator: Annunciator, simulator: Simulator | None) -> None:
        self._heat, self._annunciator, self._simulator = heat, annunciator, simulator

    def serve(self, request: Request, now: float) -> tuple[Answer, list[Change]]:
        """`now` is the time of the latest row."""
        note = "" if request.action == "fault" else request.text[:MOST_TEXT]
        try:
            effects = list(self._apply(request, now))
        except InputError as error:
            subject = request.zone or ("" if request.alarm is None else f"alarm {request.alarm}")
            wanted = "" if request.value is None else f"{request.value:g}"
            refusal = Change(time.time(), request.who, request.action, subject, "", wanted, str(error), applied=False)
            return Answer("refused", str(error)), [refusal]
        changes = [
            Change(time.time(), request.who, request.action, *effect[:3], note, effect.alarm) for effect in effects
        ]
        told = "; ".join(f"{effect.subject}: {effect.new or 'noted'}" for effect in effects)
        if request.action == "stop" and (lost := self._heat.lost_outputs):
            message = f"The heat is stopped, but there is no word from {', '.join(lost)}. Check that it is off."
            return Answer("unconfirmed", message), changes
        return Answer("applied", f"{told[:1].upper()}{told[1:]}." if told else "There was nothing to change."), changes

    def _apply(self, request: Request, now: float) -> Iterator[_Effect]:
        if request.action in ("setpoint", "profile"):
            return self._aim(request)
        if request.action in ("start", "stop", "reset"):
            return self._switch(request)
        if request.action == "fault":
            return self._fault(request)
        return self._tend(request, now)

    def _aim(self, request: Request) -> Iterator[_Effect]:
        heat, segments = self._heat, request.profile
        if request.action == "setpoint":
            if request.value is None or not abs(request.value) < 1e6:
                raise InputError("A set point must be a temperature.")
            segments = (Segment(setpoint=request.value, ramp_per_min=heat.asset.control.ramp_per_min),)
        if len(segments) > MOST_SEGMENTS:
            raise InputError(f"A profile has at most {MOST_SEGMENTS} segments.")
        zones = heat.zones()
        heat.aim(segments, request.zone)
        olds = dict.fromkeys(_profile_text(zones[heater].profile) for heater in heaters_named(heat.asset, request.zone))
        yield _Effect(
            f"zone {request.zone}" if request.zone else "every zone", " | ".join(olds), _profile_text(segments)
        )

    def _switch(self, request: Request) -> Iterator[_Effect]:
        heat, old = self._heat, self._heat_state()
        if request.action == "reset" and not heat.trip:
            raise InputError("There is no trip to reset.")
        {"start": heat.start, "stop": heat.stop, "reset": heat.reset}[request.action]()
        yield _Effect("heat", old, self._heat_state())

    def _heat_state(self) -> str:
        if trip := self._heat.trip:
            return f"tripped ({trip.kind})"
        return "on" if self._heat.heating else "off"

    def _fault(self, request: Request) -> Iterator[_Effect]:
        if self._simulator is None:
            raise InputError("Faults can be switched only on a simulated machine that this run holds.")
        was_on = request.text in self._simulator.faults_on
        self._simulator.switch(request.text, bool(request.value))
        yield _Effect(f"fault {request.text}", "on" if was_on else "off", "on" if request.value else "off")

    def _tend(self, request: Request, now: float) -> Iterator[_Effect]:
        annunciator = self._annunciator
        if request.action == "comment":
            if not (request.text.strip() and annunciator.has_raised(request.alarm)):
                raise InputError("A comment needs some text, and the number of an alarm.")
            yield _Effect(f"alarm {request.alarm}", alarm=request.alarm)
            return
        if request.action == "acknowledge" and request.alarm is None:
            alarms = [alarm for alarm in annunciator.open if alarm.state in ("unacknowledged", "returned")]
        else:
            alarms = [annunciator.find(request.alarm)]
        for alarm in alarms:
            yield _Effect(f"alarm {alarm.id}", alarm.state, self._tended(alarm, request, now), alarm.id)

    def _tended(self, alarm: Alarm, request: Request, now: float) -> str:
        if request.action == "acknowledge":
            return self._annunciator.acknowledge(alarm, request.who, now).state
        if request.action == "unshelve":
            return self._annunciator.unshelve(alarm, now).state
        if request.value is None or not 0 < request.value <= LONGEST_SHELF_S:
            raise InputError(f"A shelf needs a length, of at most {duration_text(LONGEST_SHELF_S)}.")
        self._annunciator.shelve(alarm, now + request.value)
        return f"shelved for {duration_text(request.value)}"


def _profile_text(segments: Sequence[Segment]) -> str:
    def text(segment: Segment) -> str:
        ramp = f" at {segment.ramp_per_min:g}/min" if segment.ramp_per_min else ""
        return f"{segment.setpoint:g}{ramp}" + (f" for {duration_text(segment.soak_s)}" if segment.soak_s else "")

    return ", then ".join(map(text, segments)) or "no set point"
