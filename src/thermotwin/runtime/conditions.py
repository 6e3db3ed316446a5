"""What is wrong in one period, with one alarm for one cause."""

import math
from collections.abc import Callable, Hashable, Iterator, Sequence

from thermotwin.core.alarm import Cause, Priority
from thermotwin.core.asset import Asset, Channel
from thermotwin.core.clock import duration_text
from thermotwin.core.event import Event, Verdict
from thermotwin.core.gap import Gap
from thermotwin.core.names import listed
from thermotwin.core.units import scale_of
from thermotwin.devices.plant import Sample
from thermotwin.diagnosis.limits import DEADBAND_C, DEADBAND_SHARE
from thermotwin.runtime.annunciator import Condition
from thermotwin.runtime.diagnoser import Findings
from thermotwin.runtime.outages import UNSTEADY_OUTAGES, UNSTEADY_S, Outages, identity_of

LOST_AFTER_S, LOST_AFTER_PERIODS = 3.0, 2  # one bad reply is mended sooner than this, and is no alarm
VERDICT_PRIORITIES: dict[Verdict, Priority] = {"equipment": "high", "sensor": "medium", "undetermined": "low"}
EARLY_WARNING = "limit_ahead"
LIMIT = "limit"  # the monitor reports limits too, but their alarms must not depend on it


class Conditions:
    def __init__(self, asset: Asset, limits: dict[str, float], stands: Callable[[Hashable], bool]) -> None:
        self._asset, self._stands, self._outages = asset, stands, Outages(asset)
        real_time = max(asset.speed, 1.0) if math.isfinite(asset.speed) else 1.0
        self._lost_after_s = max(LOST_AFTER_S * real_time, LOST_AFTER_PERIODS * asset.period_s)
        lows = {name: channel.low_limit for name, channel in asset.channels.items() if channel.low_limit is not None}
        self._limits = [
            (Cause("limit", kind, (name,), asset.channels[name].alarm.priority, ""), limit, sign)
            for kind, sign, levels in (("high_limit", 1, limits), ("low_limit", -1, lows))
            for name, limit in levels.items()
        ]

    def present(self, sample: Sample, findings: Findings, trip: Cause | None) -> list[Condition]:
        limits = list(self._beyond_limits(sample, findings, trip))
        too_hot = {condition.cause.channels[0] for condition in limits if condition.cause.kind == "high_limit"}
        self._outages.note(sample)
        events = [event for event in self._outages.unexplained(findings.standing, sample) if event.kind != LIMIT]
        return [*limits, *self._lost(sample, events), *(_diagnosed(event, too_hot) for event in events)]

    def unknown(self, cause: Cause, sample: Sample, findings: Findings) -> bool:
        """Whether this period could not have shown the cause, had it been there."""
        if cause.source in ("communication", "trip", "system"):
            return cause.kind == "no_reading" and self._unheard(cause.channels, sample)
        if cause.source == "diagnosis" and not findings.settled:
            return True
        return self._unheard(cause.channels, sample)

    def _unheard(self, channels: Sequence[str], sample: Sample) -> bool:
        return any(sample.readings[name].gap for name in channels if name in sample.readings)

    def _beyond_limits(self, sample: Sample, findings: Findings, trip: Cause | None) -> Iterator[Condition]:
        """A verdict cancels no limit alarm; but where it replaces a reading, the estimate can raise one too."""
        for cause, limit, sign in self._limits:
            (name,) = cause.channels
            channel = self._asset.channels[name]
            threshold = sign * limit - (_deadband(channel, limit) if self._stands(cause.key) else 0.0)
            for says, value in (
                ("reads", sample.readings[name].value),
                ("is estimated at", findings.stand_ins.get(name)),
            ):
                if value is not None and sign * value >= threshold:
                    unit, side = f" {channel.unit}".rstrip(), "high" if sign > 0 else "low"
                    evidence = f"{name} {says} {value:.5g}{unit}, and its {side} limit is {limit:g}{unit}."
                    advice = "Reduce the load or the heat, and check the cooling." if sign > 0 else "Check the process."
                    tripped = sign > 0 and trip and trip.kind == "over_temperature" and name in trip.channels
                    yield Condition(
                        Cause("limit", cause.kind, cause.channels, cause.priority, evidence, advice),
                        channel.alarm.on_delay_s,
                        channel.alarm.off_delay_s,
                        "the over-temperature trip" if tripped else None,
                    )
                    break

    def _lost(self, sample: Sample, events: Sequence[Event]) -> Iterator[Condition]:
        for device, problem in sample.problems.items():
            evidence = f"Device {device} is not read: {problem}. Its channels are {listed(self._asset.on(device))}."
            advice = "Check its power, its cable and its settings; `thermotwin inspect` polls it once."
            cause = Cause("communication", "device_lost", (), "high", evidence, advice, device=device)
            yield Condition(cause, self._lost_after_s)
        for device in self._outages.unsteady(sample):
            evidence = f"Device {device} has dropped out {UNSTEADY_OUTAGES} times within {duration_text(UNSTEADY_S)}."
            advice = "Check the cable, its shield and its termination, or lengthen timeout_s."
            yield Condition(Cause("communication", "device_unsteady", (), "low", evidence, advice, device=device))
        blamed = {name for event in events if event.verdict == "sensor" for name in event.channels}
        for name, reading in sample.readings.items():
            if reading.gap and self._asset.channels[name].device not in sample.problems:
                why = (
                    "its device marks the value as invalid" if reading.gap == Gap.FLAGGED else "nothing arrives for it"
                )
                evidence, advice = f"{name} has no reading: {why}.", "Check the sensor and its leads."
                cause = Cause("communication", "no_reading", (name,), "medium", evidence, advice)
                if name not in blamed or self._stands(cause.key):
                    yield Condition(
                        cause, self._lost_after_s, suppressed_by="the diagnosis" if name in blamed else None
                    )


def _diagnosed(event: Event, too_hot: set[str]) -> Condition:
    """With no delays: the monitor has its own."""
    priority = VERDICT_PRIORITIES[event.verdict]
    cause = Cause("diagnosis", event.kind, event.channels, priority, event.evidence, event.advice, event.verdict)
    overtaken = event.kind == EARLY_WARNING and too_hot.issuperset(event.channels)
    return Condition(cause, 0.0, 0.0, "the limit alarm" if overtaken else None, identity_of(event))


def _deadband(channel: Channel, limit: float) -> float:
    if channel.alarm.deadband is not None:
        return channel.alarm.deadband
    if channel.role == "temperature":
        return DEADBAND_C * scale_of(channel.unit).per_celsius
    return DEADBAND_SHARE * abs(limit)
