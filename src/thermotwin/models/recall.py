"""The virtual sensors' lag bank at work, and what it assumes of the time before a log."""

from dataclasses import dataclass, replace

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.roles import Roles
from thermotwin.models.lags import lag_bank, start_bank
from thermotwin.models.signals import DEPTH, LAG_TICKS, ROOM_C, Signals
from thermotwin.models.timescale import Timescale

QUICK_LAGS = 4  # of a heater in a warm machine, these start at the first reading
LEAST_RISE_C = 10.0  # over room temperature, for a zone's warmth to say something of its heater
SETTLING_TICKS = 2  # less the first row: a lag starts at the mean over this time, and not at one noisy reading


@dataclass
class Recall:
    signals: Signals
    roles: Roles
    lags_s: Floats
    settling_s: float
    bank: Floats
    age_s: float = 0.0  # since the log began, as far as it matters

    @classmethod
    def start(cls, signals: Signals, roles: Roles, timescale: Timescale) -> "Recall":
        settling_s = SETTLING_TICKS * (timescale.tick_s - timescale.period_s)
        return cls(signals, roles, LAG_TICKS * timescale.tick_s, settling_s, start_bank(len(signals), DEPTH))

    def copy(self) -> "Recall":
        return replace(self, bank=self.bank.copy())

    @property
    def features(self) -> Floats:
        """Those of the last row."""
        return np.nan_to_num(np.diff(self.bank, axis=1, prepend=0)).ravel()

    def advance(self, scaled: Floats, step_s: Floats) -> Floats:
        """Rows × features. A log may start on the first row only."""
        early: list[Floats] = []
        while len(early) < len(scaled) and (self.age_s < self.settling_s or step_s[len(early)] == np.inf):
            early.append(self._settle(scaled[len(early)], step_s[len(early)]))
        later = lag_bank(scaled[len(early) :], step_s[len(early) :], self.lags_s, self.bank)
        features = later.reshape(-1, self.bank.size)
        return np.vstack([*early, features]) if early else features

    def _settle(self, scaled: Floats, step_s: float) -> Floats:
        if step_s == np.inf:
            self.bank[:], self.age_s = self._before_the_log(scaled), 0.0
            return self.features
        self.age_s += step_s
        averaged = ~np.isin(self.roles.channels, list(self.roles.heaters))[self.signals.channel]
        running_mean = self.bank.copy()
        lag_bank(scaled[None], np.array([step_s]), np.minimum(self.lags_s, self.age_s + step_s / 2), running_mean)
        lag_bank(scaled[None], np.array([step_s]), self.lags_s, self.bank)
        self.bank[averaged] = running_mean[averaged]
        return self.features

    def _before_the_log(self, first: Floats) -> Floats:
        """The lags at a log's start. How warm the zones are tells what their heaters gave: none, at room temperature.

        Other loads are taken to have been as first read. Guessing theirs lets a fit tell the logs apart, which made
        for more false alarms on real machines.
        """
        signals, count = self.signals, len(self.roles.temperatures)
        usual_rise = signals.centre[:count] - ROOM_C
        telling = np.isfinite(first[:count]) & (np.abs(usual_rise) > LEAST_RISE_C)
        if not telling.any():
            return first[:, None]
        rises = usual_rise + first[:count] * signals.scale[:count]
        warmth = np.clip(np.quantile(rises[telling] / usual_rise[telling], 0.5, method="higher"), 0, 1.5)
        is_heater = np.isin(self.roles.channels, list(self.roles.heaters))[signals.channel] & np.isfinite(first)
        earlier = np.where(is_heater, (warmth - 1) * signals.centre / signals.scale, first)
        lags = earlier[:, None] + np.outer(first - earlier, min(warmth, 1) * (np.arange(DEPTH) < QUICK_LAGS))
        lags[:, 0] = first
        return lags
