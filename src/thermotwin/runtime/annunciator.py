"""From conditions to alarms: delays, acknowledgement, shelving and suppression."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace
from typing import Any, NamedTuple

from thermotwin.core.alarm import Alarm, Cause
from thermotwin.core.errors import InputError

OFF_DELAY_S = 5.0


class Condition(NamedTuple):
    """A cause that is present now."""

    cause: Cause
    on_delay_s: float = 0.0
    off_delay_s: float = OFF_DELAY_S
    suppressed_by: str | None = None
    identity: Hashable = None  # of an event whose wording, kind or channels may be amended while it stands


class Annunciator:
    """Delays run on `elapsed_s`, which never steps; `time` only stamps. `changed` hears of every new state."""

    def __init__(self, restored: Iterable[Alarm], next_id: int, changed: Callable[[Alarm, Alarm | None], None]) -> None:
        self._open: dict[Hashable, Alarm] = {alarm.cause.key: alarm for alarm in restored}
        self._next_id, self._changed = next_id, changed
        self._present_since: dict[Hashable, float] = {}
        self._absent_since: dict[Hashable, float] = {}
        self._off_delays_s: dict[Hashable, float] = {}
        self._keys: dict[Hashable, Hashable] = {}  # by identity

    @property
    def open(self) -> list[Alarm]:
        return list(self._open.values())

    def stands(self, key: Hashable) -> bool:
        return key in self._open and self._open[key].cleared is None

    def update(
        self, time: float, elapsed_s: float, conditions: Iterable[Condition], unknown: Callable[[Cause], bool]
    ) -> None:
        """`unknown` says of an absent cause that nothing could have shown it. Silence never clears an alarm."""
        present: dict[Hashable, Condition] = {condition.cause.key: condition for condition in conditions}
        for condition in present.values():
            self._reword(self._keys.get(condition.identity), condition.cause)
        self._keys = {condition.identity: key for key, condition in present.items() if condition.identity}
        self._present_since = {key: self._present_since.get(key, elapsed_s) for key in present}
        for key, condition in present.items():
            if self.stands(key) or elapsed_s - self._present_since[key] >= condition.on_delay_s:
                self._raise(condition, time)

        absent = [
            key for key, a in self._open.items() if a.cleared is None and not (key in present or unknown(a.cause))
        ]
        self._absent_since = {key: self._absent_since.get(key, elapsed_s) for key in absent}
        for key in absent:
            if elapsed_s - self._absent_since[key] >= self._off_delays_s.get(key, OFF_DELAY_S):
                self._amend(self._open[key], cleared=time)

        for alarm in self.open:
            if alarm.shelved_until is not None and time >= alarm.shelved_until:
                self.unshelve(alarm, time)

    def has_raised(self, number: int | None) -> bool:
        return number is not None and 0 < number < self._next_id

    def find(self, number: int | None) -> Alarm:
        for alarm in self.open:
            if alarm.id == number:
                return alarm
        raise InputError(f"No open alarm has the number {number}.")

    def acknowledge(self, alarm: Alarm, who: str, time: float) -> Alarm:
        return alarm if alarm.acknowledged is not None else self._amend(alarm, acknowledged=time, acknowledged_by=who)

    def shelve(self, alarm: Alarm, until: float) -> Alarm:
        if alarm.cause.source == "trip":
            raise InputError("A trip cannot be shelved. Mend its cause, and reset it.")
        return self._amend(alarm, shelved_until=until)

    def unshelve(self, alarm: Alarm, time: float) -> Alarm:
        """It sounds again if its cause stands, and is over if not."""
        if alarm.shelved_until is None:
            raise InputError(f"Alarm {alarm.id} is not shelved.")
        if alarm.cleared is None:
            return self._amend(alarm, shelved_until=None, acknowledged=None, acknowledged_by=None)
        return self._amend(alarm, shelved_until=None, acknowledged=time)

    def shift_shelves(self, step_s: float) -> None:
        """When the clock is set, a shelf keeps its length."""
        for alarm in self.open:
            if alarm.shelved_until is not None:
                self._amend(alarm, shelved_until=alarm.shelved_until + step_s)

    def _reword(self, key: Hashable, cause: Cause) -> None:
        if self.stands(key) and self._open[key].cause != cause and (key == cause.key or cause.key not in self._open):
            old = self._open.pop(key)
            self._open[cause.key] = replace(old, cause=cause)
            self._changed(self._open[cause.key], old)

    def _raise(self, condition: Condition, time: float) -> None:
        cause, _, off_delay_s, suppressed_by, _ = condition
        self._off_delays_s[cause.key] = off_delay_s
        alarm = self._open.get(cause.key)
        if alarm is None:
            self._open[cause.key] = Alarm(self._next_id, cause, time, suppressed_by=suppressed_by)
            self._next_id += 1
            self._changed(self._open[cause.key], None)
        elif alarm.cleared is not None:
            again = {
                "cleared": None,
                "acknowledged": None,
                "acknowledged_by": None,
                "occurrences": alarm.occurrences + 1,
            }
            self._amend(alarm, cause=cause, suppressed_by=suppressed_by, **again)
        elif alarm.suppressed_by != suppressed_by:
            self._amend(alarm, suppressed_by=suppressed_by)

    def _amend(self, old: Alarm, **changes: Any) -> Alarm:
        new = self._open[old.cause.key] = replace(old, **changes)
        if new.state == "normal":
            del self._open[old.cause.key]
            self._off_delays_s.pop(old.cause.key, None)
        self._changed(new, old)
        return new
