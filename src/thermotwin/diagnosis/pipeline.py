"""The one path that every row takes, whether it comes in a whole log, a chunk of one or live."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from thermotwin.core.arrays import Bools
from thermotwin.core.clock import Clock
from thermotwin.core.errors import InputError
from thermotwin.core.event import Ledger, Quality
from thermotwin.core.forecast import Forecast
from thermotwin.core.rows import Rows
from thermotwin.core.units import Scale
from thermotwin.diagnosis.blackout import Blackout
from thermotwin.diagnosis.early_warning import EarlyWarning
from thermotwin.diagnosis.heater_paper import Detecting
from thermotwin.diagnosis.limits import LimitWatch
from thermotwin.diagnosis.results import Checked
from thermotwin.diagnosis.twin import Twin
from thermotwin.diagnosis.validation import Validation

SUBSTITUTED, MISSING = np.int8(Quality.SUBSTITUTED), np.int8(Quality.MISSING)


class Pipeline:
    """A dead logger and open heaters are found first, then each sensor is validated. The rest see the result."""

    def __init__(self, twin: Twin, scales: Mapping[str, Scale], clock: Clock) -> None:
        self.twin, self.scales, self.ledger = twin, scales, Ledger(clock)
        self.sensors = len(twin.roles.temperatures)
        verdicts = Ledger(clock) if twin.three_sigma else self.ledger
        self.blackout = Blackout(twin, self.ledger) if len(twin.roles.channels) > 1 and not twin.three_sigma else None
        self.locating = twin.locator.start(twin.roles, self.ledger, scales) if twin.locator else None
        self.detecting = Detecting(twin.detector, twin.roles, self.ledger, scales) if twin.detector else None
        self.validations = [Validation(validator, verdicts, scales) for validator in twin.validators]
        self.narx = twin.narx.start() if twin.narx else None
        self.three_sigma = twin.three_sigma.start() if twin.three_sigma else None
        self.limits = LimitWatch(twin.limits_c, twin.roles, self.ledger, scales) if twin.limits else None
        self.warning = EarlyWarning(twin.forecaster, twin.limits_c, scales) if twin.forecaster else None
        self.watching = self.warning.start() if self.warning else None

    def advance(self, rows: Rows) -> Checked:
        as_read = rows
        if self.blackout:
            rows = self.blackout.advance(rows)
        if self.locating:
            rows = self._as_delivered(rows, self.locating.advance(rows))
        checked = self._validate(rows)
        if self.twin.narx or self.twin.three_sigma:
            checked = self._as_in_the_paper(rows, checked)
        checked.quality[np.isnan(checked.validated[:, : self.sensors])] = MISSING
        if self.detecting:
            self.detecting.advance(rows._replace(values=checked.validated))
        if self.limits:
            self.limits.advance(as_read, checked.validated)
        if self.warning and self.watching:
            validated = Rows(rows.time, rows.step_s, checked.validated)
            self.warning.advance(self.watching, validated, checked.quality == SUBSTITUTED, self.ledger)
        return checked

    def forecast(self, future: Rows | None) -> Forecast:
        if not (self.twin.forecaster and self.watching):
            raise InputError(
                "This model cannot forecast. Fit it again with a horizon (--horizon) or a limit (--limit)."
            )
        return replace(self.twin.forecaster.predict(self.watching.forecast, future), limits=self.twin.limits_c)

    def _as_delivered(self, rows: Rows, opened: Bools) -> Rows:
        """An open heater counts as one that is off, so that its cold zone is no second event."""
        if not opened.any():
            return rows
        values, first = rows.values.copy(), self.sensors + len(self.twin.roles.inputs)
        values[:, first : first + opened.shape[1]][opened] = 0.0
        return rows._replace(values=values)

    def _validate(self, rows: Rows) -> Checked:
        if len(self.validations) == 1:
            return self.validations[0].advance(rows)
        shape = len(rows.time), self.sensors
        estimates, bands = np.empty((2, *shape))
        whole = Checked(estimates, bands, np.empty(shape, np.int8), np.zeros(shape[0], bool), rows.values.copy())
        for validation in self.validations:
            columns = validation.validator.columns
            part = validation.advance(rows._replace(values=np.ascontiguousarray(rows.values[:, columns])))
            mine = columns[: part.estimates.shape[1]]
            whole.estimates[:, mine], whole.bands[:, mine], whole.quality[:, mine] = part[:3]
            whole.unfamiliar[part.unfamiliar], whole.validated[:, columns] = True, part.validated
        return whole

    def _as_in_the_paper(self, rows: Rows, checked: Checked) -> Checked:
        """The converter paper's estimates or its rule, or both, take the place of the default ones."""
        estimates, bands, quality, _, validated = checked
        if self.twin.three_sigma:
            self.validations[0].narrator.ledger.news()  # the default verdicts are dropped
            validated = rows.values.copy()
        if self.twin.narx and self.narx:
            estimates = self.twin.narx.advance(self.narx, rows._replace(values=validated.copy()))
        if self.twin.three_sigma and self.three_sigma:
            bands, quality = self.twin.three_sigma.advance(self.three_sigma, rows, estimates, self.ledger, self.scales)
        np.copyto(validated[:, : self.sensors], estimates, where=quality == SUBSTITUTED)
        return Checked(estimates, bands, quality, checked.unfamiliar, validated)
