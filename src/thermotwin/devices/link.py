"""The one interface to devices that are polled. A link is one connection: a serial bus, a socket or a broker."""

import math
from collections.abc import Mapping
from typing import NamedTuple, Protocol

from thermotwin.core.gap import Gap
from thermotwin.core.wiring import Device, ModbusDevice, Wiring

LARGEST_READING = 1e30  # beyond this a number is a marker or a wrong format, and overflows what is done with it


class Reading(NamedTuple):
    value: float = math.nan
    gap: Gap = Gap.SILENT
    raw: float | None = None
    age_s: float = 0.0  # since it was measured, where that was before this period


SILENT = Reading()


class Poll(NamedTuple):
    readings: dict[str, Reading]  # a channel that is left out is silent
    problems: dict[str, str]  # by device; a sound one is left out


class Link(Protocol):
    """Calls may block for a timeout. A device's failure is reported in the next `Poll`, and is never raised."""

    def read(self, elapsed_s: float) -> Poll:
        """`elapsed_s` counts the machine's seconds since the run began. A driven heater reads as what it was sent."""

    def write(self, commands: Mapping[str, float], elapsed_s: float) -> float:
        """Send this link's heater commands. Returns the seconds until a time-proportioned output next switches."""

    def switch_off(self) -> bool:
        """Send every driven heater its `off` value. True if all confirmed it."""

    def close(self) -> None: ...


class ReadOnly:
    """For a link that has no outputs."""

    def write(self, commands: Mapping[str, float], elapsed_s: float) -> float:
        return math.inf

    def switch_off(self) -> bool:
        return True


def scaled(raw: float, channel: Wiring, device: Device | ModbusDevice) -> Reading:
    """Sentinels are matched before scaling, and never become a number."""
    value = raw * channel.scale + channel.offset
    if raw in channel.missing or raw in device.missing or not abs(value) < LARGEST_READING:
        return Reading(math.nan, Gap.FLAGGED, raw)
    if (channel.scale, channel.offset) != (1, 0):
        value = float(f"{value:.12g}")  # 234 × 0.1 is 23.4, and not 23.400000000000002
    return Reading(value, Gap.NONE, raw)
