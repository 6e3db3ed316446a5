"""The one path that every row takes, whether it comes in a whole log, a chunk of one or live."""

from collections.abc import Mapping

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.clock import Clock
from thermotwin.core.event import Ledger, Quality
from thermotwin.core.rows import Rows
from thermotwin.core.units import Scale
from thermotwin.diagnosis.limits import LimitWatch
from thermotwin.diagnosis.results import Checked
from thermotwin.diagnosis.twin import Twin

SUBSTITUTED, MISSING = np.int8(Quality.SUBSTITUTED), np.int8(Quality.MISSING)


class Pipeline:
    """First each sensor is validated. Everything after that sees validated readings."""

    def __init__(self, twin: Twin, scales: Mapping[str, Scale], clock: Clock) -> None:
        self.twin, self.scales, self.ledger = twin, scales, Ledger(clock)
        self.sensors = len(twin.roles.temperatures)
        verdicts = Ledger(clock) if twin.three_sigma else self.ledger
        self.validations = [validator.start(verdicts, scales) for validator in twin.validators]
        self.narx = twin.narx.start() if twin.narx else None
        self.three_sigma = twin.three_sigma.start() if twin.three_sigma else None
        self.limits = LimitWatch(twin.limits_c, twin.roles, self.ledger, scales) if twin.limits else None

    def advance(self, rows: Rows) -> tuple[Checked, Floats]:
        """What the first level found, and `rows.values` with estimates in place of broken sensors' readings."""
        checked = self._validate(rows)
        if self.twin.narx and self.narx:
            seen = rows if self.three_sigma else rows._replace(values=self._validated(rows, checked))
            checked = checked._replace(estimates=self.twin.narx.advance(self.narx, seen))
        if self.twin.three_sigma and self.three_sigma:
            self.validations[0].narrator.ledger.news()  # the default verdicts are not wanted
            judged = self.twin.three_sigma.advance(self.three_sigma, rows, checked.estimates, self.ledger, self.scales)
            checked = Checked(checked.estimates, *judged, checked.unfamiliar)
        validated = self._validated(rows, checked)
        if self.limits:
            self.limits.advance(rows, validated)
        return checked, validated

    def _validate(self, rows: Rows) -> Checked:
        if len(self.validations) == 1:
            return self.validations[0].advance(rows)
        shape = len(rows.time), self.sensors
        whole = Checked(np.empty(shape), np.empty(shape), np.empty(shape, np.int8), np.zeros(shape[0], bool))
        for validation in self.validations:
            columns = validation.validator.columns
            part = validation.advance(rows._replace(values=np.ascontiguousarray(rows.values[:, columns])))
            mine = columns[: part.estimates.shape[1]]
            whole.estimates[:, mine], whole.bands[:, mine], whole.quality[:, mine] = part[:3]
            whole.unfamiliar[part.unfamiliar] = True
        return whole

    def _validated(self, rows: Rows, checked: Checked) -> Floats:
        values = rows.values.copy()
        readings = values[:, : self.sensors]
        np.copyto(readings, checked.estimates, where=checked.quality == SUBSTITUTED)
        checked.quality[np.isnan(readings)] = MISSING
        return values
