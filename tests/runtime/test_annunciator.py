import math

import pytest

from thermotwin.core.alarm import Cause
from thermotwin.core.asset import Asset
from thermotwin.core.errors import InputError
from thermotwin.core.event import Event
from thermotwin.core.gap import Gap
from thermotwin.devices.link import SILENT, Reading
from thermotwin.devices.plant import Sample
from thermotwin.diagnosis import early_warning
from thermotwin.runtime.annunciator import Annunciator, Condition
from thermotwin.runtime.conditions import Conditions
from thermotwin.runtime.diagnoser import Findings

LOST = None


class Panel:
    """One temperature with a limit of 100 °C, read once a second."""

    def __init__(self, restored=(), **keys):
        channel = {"role": "temperature", "unit": "°C", "limit": 100, "device": "rack"} | keys
        devices = {"rack": {"type": "simulated", "machine": "block"}}
        asset = Asset.from_table({"devices": devices, "channels": {"t": channel}})
        self.alarms, self.now = {alarm.id: alarm for alarm in restored}, 0.0
        self.annunciator = Annunciator(restored, len(restored) + 1, lambda new, old: self.alarms.update({new.id: new}))
        self.conditions = Conditions(asset, asset.limits, self.annunciator.stands)

    def read(self, *values, trip=None, **found):
        findings = Findings(**found)
        for value in values:
            self.now += 1
            reading = SILENT if value is LOST else Reading(value, Gap.FLAGGED if math.isnan(value) else Gap.NONE)
            sample = Sample(self.now, self.now, {"t": reading}, {"rack": "unplugged"} if value is LOST else {})
            present = self.conditions.present(sample, findings, trip)
            self.annunciator.update(
                self.now, self.now, present, lambda c, s=sample: self.conditions.unknown(c, s, findings)
            )
        return [(alarm.cause.kind, alarm.state) for alarm in self.alarms.values()]


def event(kind, verdict="sensor", evidence="", number=1):
    return Event(1.0, verdict, kind, ("t",), evidence, number=number)


def test_an_alarm_is_over_only_when_cleared_and_acknowledged():
    panel = Panel(alarm={"off_delay_s": 0})
    assert panel.read(99.9) == []
    assert panel.read(100) == [("high_limit", "unacknowledged")]
    assert panel.read(50) == [("high_limit", "returned")]
    assert panel.read(101) == [("high_limit", "unacknowledged")]
    assert panel.annunciator.acknowledge(panel.alarms[1], "operator", 5).occurrences == 2
    assert panel.read(101) == [("high_limit", "acknowledged")]
    assert panel.read(50) == [("high_limit", "normal")]
    assert panel.read(101) == [("high_limit", "normal"), ("high_limit", "unacknowledged")]


def test_deadband_and_delays_stop_chatter():
    panel = Panel(alarm={"deadband": 2, "on_delay_s": 2, "off_delay_s": 3})
    assert panel.read(101, 101, 99, 101, 101) == []
    panel.read(101, *[98.5] * 10, 97, 97, 97, 99, 97, 97, 97)
    assert (panel.alarms[1].raised, panel.alarms[1].cleared, panel.alarms[1].occurrences) == (6, None, 1)
    assert panel.read(97) == [("high_limit", "returned")]


def test_a_low_limit():
    assert Panel(low_limit=5).read(6, 5) == [("low_limit", "unacknowledged")]


@pytest.mark.parametrize(("silence", "kind"), [(LOST, "device_lost"), (math.nan, "no_reading")])
def test_silence_is_an_alarm_and_clears_none(silence, kind):
    panel = Panel()
    assert panel.read(101, silence, 101) == [("high_limit", "unacknowledged")]
    assert panel.read(*[silence] * 100) == [("high_limit", "unacknowledged"), (kind, "unacknowledged")]
    assert panel.read(*[20] * 10) == [("high_limit", "returned"), (kind, "returned")]


def test_a_shelf_expires_and_the_alarm_sounds_again():
    panel = Panel()
    panel.read(101)
    panel.annunciator.shelve(panel.annunciator.acknowledge(panel.alarms[1], "operator", 1), until=20)
    assert panel.read(*[50] * 8, *[101] * 8) == [("high_limit", "shelved")]
    assert panel.read(*[101] * 3) == [("high_limit", "unacknowledged")]


def test_a_trip_cannot_be_shelved():
    panel = Panel()
    panel.annunciator.update(0, 0, [Condition(Cause("trip", "not_warming", (), "high", ""))], bool)
    with pytest.raises(InputError, match="cannot be shelved"):
        panel.annunciator.shelve(panel.alarms[1], until=20)


def test_no_verdict_cancels_a_limit_alarm_and_an_estimate_can_raise_one():
    blamed = {"standing": (event("bias"),)}
    assert ("high_limit", "unacknowledged") in Panel().read(101, stand_ins={"t": 40}, **blamed)
    assert ("high_limit", "unacknowledged") in Panel().read(0, stand_ins={"t": 101}, **blamed)


def test_one_alarm_for_one_cause():
    dead = {"standing": (event("open"),)}
    assert Panel().read(*[LOST] * 9, 20, **dead) == [("device_lost", "unacknowledged")]
    assert Panel().read(LOST, 20, 20, **dead) == []
    assert Panel().read(LOST, *[math.nan] * 9, **dead) == [("open", "unacknowledged")]
    assert Panel().read(*[LOST, 20] * 5, **dead) == [("device_unsteady", "unacknowledged")]
    assert Panel().read(101, standing=(event("limit", "equipment"),)) == [("high_limit", "unacknowledged")]
    warned = {"standing": (event(early_warning.KIND, "equipment"),)}
    assert Panel().read(90, 101, **warned) == [(early_warning.KIND, "suppressed"), ("high_limit", "unacknowledged")]
    panel, trip = Panel(), Cause("trip", "over_temperature", ("t",), "high", "")
    assert panel.read(101, trip=trip) == [("high_limit", "suppressed")]
    assert panel.read(101) == [("high_limit", "unacknowledged")]


def test_an_amended_event_stays_one_alarm():
    panel = Panel()
    panel.read(20, standing=(event("open"),))
    assert panel.read(20, standing=(event("intermittent", evidence="Twice."),)) == [("intermittent", "unacknowledged")]
    assert panel.alarms[1].cause.evidence == "Twice."


def test_a_restarted_diagnosis_gets_time_to_find_its_alarms_again():
    before = Panel()
    before.read(20, standing=(event("bias"),))
    panel = Panel(list(before.alarms.values()))
    assert panel.read(*[20] * 50, settled=False) == [("bias", "unacknowledged")]
    assert panel.read(*[20] * 10) == [("bias", "returned")]
