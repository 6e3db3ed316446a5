"""A logger that has gone silent or hangs on its last row. That is one fault, and leaves nothing to estimate from."""

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.clock import duration_text
from thermotwin.core.event import Event, Ledger
from thermotwin.core.kernels import kernel
from thermotwin.core.rows import Rows
from thermotwin.diagnosis.signs import CALM_PACES, OTHER
from thermotwin.diagnosis.twin import Twin

FROZEN_TIMES = 10.0  # the longest healthy rest of the liveliest channel
ALIVE, SILENT, FROZEN = range(3)
FINDINGS = {
    SILENT: ("open", "No channel has given a reading for {}.", "Check the logger, its supply and its link."),
    FROZEN: ("stuck", "No channel has changed for {}.", "The logger or its link hangs on one row: restart it."),
}


class Blackout:
    def __init__(self, twin: Twin, ledger: Ledger) -> None:
        self.names, self.ledger, timescale = twin.roles.channels, ledger, twin.validators[0].timescale
        self.least_s, self.rests_s = CALM_PACES * timescale.pace_s, np.full(len(self.names), np.inf)
        for validator in twin.validators:
            rests_s = np.maximum(FROZEN_TIMES * validator.normal.peaks["frozen_s"][0, 0], self.least_s)
            self.rests_s[validator.columns] = np.where(validator.normal.channels["role"] == OTHER, np.inf, rests_s)
        self.last, self.memory = np.full(len(self.names), np.nan), np.zeros(3)

    def advance(self, rows: Rows) -> Rows:
        """The rows, without the readings that a hung logger only repeats."""
        before = self.memory[0]
        found = _states(rows.values, rows.step_s, self.rests_s, self.least_s, self.last, self.memory)
        if not before and not np.count_nonzero(found[0]):
            return rows
        states, idle_s = found
        for row in np.flatnonzero(np.diff(states, prepend=before)):
            time = float(rows.time[row])
            self.ledger.end(__name__, time)
            if states[row] != ALIVE:
                kind, evidence, advice = FINDINGS[int(states[row])]
                evidence = evidence.format(duration_text(idle_s[row]))
                self.ledger.raise_(__name__, Event(time, "sensor", kind, self.names, evidence, advice))
        return rows._replace(values=np.where(states[:, None] == FROZEN, np.nan, rows.values))


@kernel()
def _states(values: Floats, step_s: Floats, rests_s: Floats, least_s: float, last: Floats, memory: Floats) -> Floats:
    """Each row's state, and its seconds without news. `memory` has the last row's, and if it was read."""
    found = np.empty((2, len(values)))
    for row in range(len(values)):
        news, read, allowed_s = False, False, np.inf
        for channel in range(len(last)):
            value = values[row, channel]
            if not np.isnan(value):
                news, read, last[channel] = news or value != last[channel], True, value
                if value != 0:  # a load may rest at 0 for ever
                    allowed_s = min(allowed_s, rests_s[channel])
        if news or read != memory[2]:
            memory[0], memory[1], memory[2] = ALIVE, 0.0, read
        else:
            memory[1] += min(step_s[row], least_s / 10)
        if memory[1] > (allowed_s if read else least_s):
            memory[0] = FROZEN if read else SILENT
        found[0, row], found[1, row] = memory[0], memory[1]
    return found
