"""The converter paper's rule: a sensor is at fault while  e = |reading − estimate|  is above  τ = μₑ + 3σₑ.

It has no other verdict, so it blames a real overheat on the sensor too. The paper watches one sensor; see `_to_blame`
for how several are told apart.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from thermotwin.core.arrays import Bools, Floats, expect
from thermotwin.core.event import Event, Ledger, Quality
from thermotwin.core.kernels import kernel
from thermotwin.core.rows import Rows
from thermotwin.core.units import CELSIUS, Scale

# Both in the healthy logs' sampling periods. The paper gives neither.
MEMORY = 1000  # of μ and σ
QUIET = 10  # under τ before an event ends, and without a reading before one is raised: the paper's window of lags
REACH = 2.0  # τ stays within this factor of its healthy value, or a drift slower than the memory would never show
LEAST_THRESHOLD_C = 0.01


class Watch(NamedTuple):
    """The running state, for each temperature."""

    mean: Floats  # of e
    square: Floats  # the mean of e²
    blamed: Bools
    quiet_s: Floats
    silent_s: Floats
    reading: Floats  # on the row before
    estimate: Floats


@dataclass(frozen=True, eq=False)
class ThreeSigma:
    names: tuple[str, ...]
    period_s: float
    mean: Floats  # μ and σ on healthy rows, in °C
    deviation: Floats

    def __post_init__(self) -> None:
        expect(self.mean, len(self.names))
        expect(self.deviation, len(self.names))
        if not self.period_s > 0:
            raise ValueError(f"rows cannot be {self.period_s} s apart")

    @classmethod
    def fit(cls, names: Sequence[str], residuals: Sequence[Floats], period_s: float) -> "ThreeSigma":
        """From each temperature's residuals on healthy rows that its estimate was not trained on. NaN is skipped."""
        mean, deviation = (np.array([of(np.abs(each)) for each in residuals]) for of in (np.nanmean, np.nanstd))
        return cls(tuple(names), period_s, mean, deviation)

    @property
    def thresholds(self) -> Floats:
        """τ before it has adapted."""
        return np.maximum(self.mean + 3 * self.deviation, LEAST_THRESHOLD_C)

    def start(self) -> Watch:
        count = len(self.names)
        timers, before = np.zeros((2, count)), np.full((2, count), np.nan)
        return Watch(self.mean.copy(), self.mean**2 + self.deviation**2, np.zeros(count, bool), *timers, *before)

    def advance(
        self, state: Watch, rows: Rows, estimates: Floats, ledger: Ledger, scales: Mapping[str, Scale] | None = None
    ) -> tuple[Floats, NDArray[np.int8]]:
        """τ in °C and the `Quality` of each reading, both rows × temperatures. `scales` gives the events' units."""
        readings, before = np.ascontiguousarray(rows.values[:, : len(self.names)]), state.blamed.copy()
        bands, blamed = _judge(state, rows.step_s, readings, estimates, self.thresholds, self.period_s)
        for row, sensor in np.argwhere(blamed != np.vstack([before, blamed[:-1]])):
            name, time = self.names[sensor], float(rows.time[row])
            if blamed[row, sensor]:
                seen = (float(each[row, sensor]) for each in (readings, estimates, bands))
                ledger.raise_((__name__, name), _event(time, name, (scales or {}).get(name, CELSIUS), *seen))
            else:
                ledger.end((__name__, name), time)
        quality = np.select(
            [blamed, np.isnan(readings), np.abs(readings - estimates) > bands],
            [Quality.SUBSTITUTED, Quality.MISSING, Quality.SUSPECT],
            Quality.GOOD,
        )
        return bands, quality.astype(np.int8)


def _event(time: float, name: str, scale: Scale, reading: float, estimate: float, threshold: float) -> Event:
    expected = f"the other channels put it at {scale.level(estimate)}"
    if np.isnan(reading):
        return Event(time, "sensor", "open", (name,), f"{name} gives no reading; {expected}.", "Check its cable.")
    return Event(
        time,
        "sensor",
        "open" if abs(scale.from_celsius(reading)) < 1e-9 else "deviation",
        (name,),
        f"{name} reads {scale.level(reading)}, but {expected}. "
        f"The μ+3σ threshold is {threshold * scale.per_celsius:.2g} {scale.symbol}.",
        "This rule cannot tell a broken sensor from real heat: check with a hand-held thermometer.",
        size=(reading - estimate) * scale.per_celsius,
    )


@kernel()
def _judge(
    watch: Watch, step_s: Floats, readings: Floats, estimates: Floats, healthy: Floats, period_s: float
) -> tuple[Floats, Bools]:
    bands, blamed = np.empty(readings.shape), np.empty(readings.shape, np.bool_)
    for row in range(len(readings)):
        passed_s = min(step_s[row], period_s * QUIET / 2)  # a gap shows neither a recovery nor a dead sensor
        deviation = np.sqrt(np.maximum(watch.square - watch.mean**2, 0.0))
        bands[row] = np.clip(watch.mean + 3 * deviation, healthy / REACH, healthy * REACH)
        errors = np.abs(readings[row] - estimates[row])
        for sensor in range(len(errors)):
            watch.silent_s[sensor] = watch.silent_s[sensor] + passed_s if np.isnan(errors[sensor]) else 0.0
            watch.quiet_s[sensor] = watch.quiet_s[sensor] + passed_s if errors[sensor] <= bands[row, sensor] else 0.0
        _to_blame(watch, readings[row], estimates[row], bands[row], period_s * (QUIET + 0.5))
        blamed[row] = watch.blamed
        if not watch.blamed.any():  # or the fault would become the new normal
            gain = -np.expm1(-passed_s / (period_s * MEMORY))
            for sensor, error in enumerate(errors):
                if not np.isnan(error):
                    watch.mean[sensor] += gain * (error - watch.mean[sensor])
                    watch.square[sensor] += gain * (error**2 - watch.square[sensor])
        watch.reading[:], watch.estimate[:] = readings[row], estimates[row]
    return bands, blamed


@kernel()
def _to_blame(watch: Watch, readings: Floats, estimates: Floats, bands: Floats, wait_s: float) -> None:
    """A broken sensor spoils its neighbours' estimates, so they pass their thresholds too.

    Only the worst is blamed, and beside it those whose own reading leapt or stopped.
    """
    worst, most = -1, 1.0
    for sensor in range(len(readings)):
        excess = abs(readings[sensor] - estimates[sensor]) / bands[sensor]
        moved = abs(estimates[sensor] - watch.estimate[sensor])
        leapt = abs(readings[sensor] - watch.reading[sensor]) > max(bands[sensor], moved)
        if (excess > 1 and leapt) or watch.silent_s[sensor] > wait_s:
            watch.blamed[sensor] = True
        elif watch.quiet_s[sensor] > wait_s:
            watch.blamed[sensor] = False
        elif excess > most:
            worst, most = sensor, excess
    if worst >= 0 and not watch.blamed.any():
        watch.blamed[worst] = True
