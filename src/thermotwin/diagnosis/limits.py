"""Plain high limits. No verdict cancels one: a reading over its limit raises an event even if its sensor is blamed."""

from collections.abc import Mapping

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.event import Event, Ledger
from thermotwin.core.roles import Roles
from thermotwin.core.rows import Rows
from thermotwin.core.units import Scale

DEADBAND_C, DEADBAND_SHARE = 1.0, 0.01  # below the limit before an event ends: for a temperature, and for the rest
UNDER, DOUBTFUL, OVER = range(3)


class LimitWatch:
    def __init__(
        self, limits_c: Mapping[str, float], roles: Roles, ledger: Ledger, scales: Mapping[str, Scale]
    ) -> None:
        self.names, self.ledger, self.scales = list(limits_c), ledger, scales
        self.columns = np.array([roles.channels.index(name) for name in limits_c])
        self.limits = np.array(list(limits_c.values()))
        is_sensor = self.columns < len(roles.temperatures)
        self.clear = self.limits - np.where(is_sensor, DEADBAND_C, DEADBAND_SHARE * np.abs(self.limits))
        self.levels = np.full(len(self.names), UNDER)

    def advance(self, rows: Rows, validated: Floats) -> None:
        """`validated` is `rows.values` with estimates in place of broken sensors' readings."""
        read, trusted = rows.values[:, self.columns], validated[:, self.columns]
        highest = np.fmax(read, trusted)
        if not self.levels.any() and not (highest >= self.limits).any():
            return
        levels = np.where(trusted >= self.limits, OVER, np.where(read >= self.limits, DOUBTFUL, UNDER))
        for number, name in enumerate(self.names):
            # Only a reading ends the event: silence is no recovery, and an estimate no proof of one.
            cleared = (highest[:, number] < self.clear[number]) & ~np.isnan(read[:, number])
            state = np.where(cleared, -1, levels[:, number])
            telling = np.flatnonzero(state)
            for row in telling[np.diff(state[telling], prepend=0) != 0]:
                time = float(rows.time[row])
                if cleared[row]:
                    self.ledger.end(("limit", name), time)
                    self.levels[number] = UNDER
                elif state[row] > self.levels[number]:
                    self.levels[number] = state[row]
                    self.ledger.raise_(
                        ("limit", name), self._event(time, number, read[row, number], trusted[row, number])
                    )

    def _event(self, time: float, number: int, read: float, trusted: float) -> Event:
        name, limit = self.names[number], self.limits[number]
        level = self.scales[name].level
        if not trusted >= limit:
            evidence = f"{name} reads {level(read)}, over its {level(limit)} limit, but its sensor is faulty"
            evidence += "." if np.isnan(trusted) else f": the other channels put it at {level(trusted)}."
            advice = "Treat it as hot until a second thermometer says otherwise."
            return Event(time, "undetermined", "limit", (name,), evidence, advice)
        says = "reads" if read == trusted else "has a faulty sensor, and is estimated at"
        evidence = f"{name} {says} {level(trusted)}, at or over its {level(limit)} limit."
        return Event(time, "equipment", "limit", (name,), evidence, "Reduce the load or stop the machine.")
