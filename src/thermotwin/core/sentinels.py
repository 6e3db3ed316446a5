"""Numbers that loggers write in place of a reading."""

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.names import is_temperature

OVERLOAD = 1e30  # instruments that speak SCPI write ±9.9e37, and others the largest 32-bit float
ABSOLUTE_ZERO = {"°C": -273.15, "°F": -459.67, "K": 0.0}

_ANY_CHANNEL = (-9999, -99999, -999999, -9999.9, -999.9, -999.25, -999.99, 99999999, -99999999, 999999999, -999999999)
# These could be a real power or speed, but no thermometer reads them: rows of nines, the ends of 16-bit registers
# at the usual scales, and an unplugged DS18B20 in °C and °F.
_TEMPERATURE = (
    *(-999, 9999, 9999.9, 99999, 999999, 8888, -8888, -888.88, -888.8, 7999, -7999, 6999, -6999),
    *(32767, -32767, -32768, 65535, 3276.7, -3276.7, -3276.8, 6553.5, -327.68),
    *(-127, -196.6),
)
_SMALLEST = min(map(abs, _ANY_CHANNEL + _TEMPERATURE))


def without_sentinels(values: Floats, name: str, unit: str) -> Floats:
    """The values with NaN for each sentinel and infinity; the same array if it holds none."""
    low, high = np.fmin.reduce(values, initial=np.inf), np.fmax.reduce(values, initial=-np.inf)
    floor = ABSOLUTE_ZERO.get(unit, -np.inf) if unit != "K" else -np.inf  # a difference in K may be negative
    if low > -_SMALLEST and high < 999:
        return values
    codes = _ANY_CHANNEL + _TEMPERATURE if is_temperature(name, unit) else _ANY_CHANNEL
    bad = (np.abs(values) >= OVERLOAD) | (values <= floor)
    for code in codes:
        if low - 0.01 <= code <= high + 0.01:
            bad |= (values == code) | (values == float(np.float32(code)))
    return np.where(bad, np.nan, values) if bad.any() else values
