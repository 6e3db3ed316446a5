"""The inverter paper's preparation of a table: outlier filter, min-max scaling, one-hot columns and the split."""

from dataclasses import dataclass

import numpy as np

from thermotwin.core.arrays import Bools, Floats, Ints, expect, expect_numbers

FENCE = 1.5  # Tukey's: an outlier lies this many interquartile ranges outside the quartiles
MOST_STATES = 8  # a column of more whole numbers than this is a measurement
ONE_WAY = 0.97  # of a counter's moves; the rest are resets
SPLIT = (0.8, 0.9)  # where training, and then validation, ends


def split(rows: int) -> tuple[slice, slice, slice]:
    """Training, validation and test rows: 80%, 10% and 10%, in order of time."""
    first, second = (round(rows * share) for share in SPLIT)
    return slice(0, first), slice(first, second), slice(second, rows)


def is_status(column: Floats) -> bool:
    """Whether a column holds only a few whole numbers, as modes, flags and fault codes do."""
    states = np.unique(column[np.isfinite(column)])
    return 0 < len(states) <= MOST_STATES and bool(np.all(states == np.round(states)))


def is_counter(column: Floats) -> bool:
    """Whether a column only ever goes one way, apart from wrapping round: a row number, a meter or a heartbeat."""
    known = column[np.isfinite(column)]
    levels, steps = np.unique(known), np.diff(known)
    if len(levels) < 2:
        return False
    if len(levels) <= MOST_STATES and np.mean(steps != 0) < ONE_WAY:
        return False  # a mode may also go round its states, but rests in them
    turn = np.ptp(levels) + np.diff(levels).min()
    rising = (steps[steps != 0] + turn / 2) % turn > turn / 2
    return bool(max(rising.mean(), 1 - rising.mean()) >= ONE_WAY)


def outliers(values: Floats) -> Bools:
    """Cells outside their column's interquartile fences. A column whose quartiles are equal has none."""
    found = np.zeros(values.shape, dtype=bool)
    for index, column in enumerate(values.T):
        if np.isfinite(column).any():
            low, high = np.nanpercentile(column, [25, 75])
            reach = FENCE * (high - low) or np.inf
            found[:, index] = (column < low - reach) | (column > high + reach)
    return found


@dataclass(frozen=True, eq=False)
class Encoder:
    """Turns columns into features that span 0 to 1 in training: one for a measurement, one for each state of a status.

    Values beyond the training range are not clipped, so that an overheat stays one. An unknown state sets no feature.
    """

    source: Ints  # the column that each feature is made from
    state: Floats  # the state that a feature marks; NaN for a measurement
    low: Floats
    span: Floats
    usual: Floats  # each feature's training mean, which stands in where there is no reading

    def __post_init__(self) -> None:
        expect_numbers(self.low, self.span, self.usual)
        for array in (self.source, self.state, self.low, self.span, self.usual):
            expect(array, self.source.size)

    @classmethod
    def fit(cls, training: Floats, statuses: Bools) -> "Encoder":
        """Learn from the training rows alone. `statuses` marks the columns to one-hot encode."""
        features = []
        for index, column in enumerate(training.T):
            known = column[np.isfinite(column)]
            if statuses[index]:
                features += [(index, state, 0, 1, np.mean(known == state)) for state in np.unique(known)]
            elif known.size:
                low, span = known.min(), np.ptp(known) or 1
                features.append((index, np.nan, low, span, (known.mean() - low) / span))
        source, *others = np.array(features, dtype=float).reshape(-1, 5).T.copy()
        return cls(source.astype(np.int64), *others)

    def encode(self, values: Floats) -> Floats:
        """Columns, along the last axis, to features."""
        picked = values[..., self.source]
        features = np.where(np.isnan(self.state), (picked - self.low) / self.span, picked == self.state)
        return np.where(np.isfinite(picked), features, self.usual)

    def only(self, features: Bools) -> "Encoder":
        return Encoder(**{name: array[features] for name, array in vars(self).items()})
