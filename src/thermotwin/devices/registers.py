"""Modbus values as 16-bit words, and which addresses are fetched together."""

import math
import struct
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from thermotwin.core.asset import Channel
from thermotwin.core.gap import Gap
from thermotwin.core.wiring import Format, ModbusDevice, ModbusTable, WordOrder
from thermotwin.devices.link import SILENT, Reading, scaled

_CODES = {"int16": ">h", "uint16": ">H", "int32": ">i", "uint32": ">I", "float32": ">f"}


class Span(NamedTuple):
    table: ModbusTable
    address: int
    length: int

    def __str__(self) -> str:
        last = f"–{self.address + self.length - 1}" if self.length > 1 else ""
        return f"{self.table} {self.address}{last}"


Words = Mapping[tuple[ModbusTable, int], int]


def decode(words: Sequence[int], format_: Format, order: WordOrder = "big") -> float:
    data = struct.pack(f">{len(words)}H", *(words if order == "big" else words[::-1]))
    (value,) = struct.unpack(_CODES[format_], data)
    return float(str(np.float32(value))) if format_ == "float32" else value  # the shortest decimal that it stands for


def encode(raw: float, format_: Format, order: WordOrder = "big") -> list[int]:
    """Raises ValueError where the format cannot hold the value."""
    try:
        data = struct.pack(_CODES[format_], raw if format_ == "float32" else round(raw))
    except (struct.error, OverflowError) as error:
        raise ValueError(f"{format_} cannot hold {raw:g}") from error
    words = list(struct.unpack(f">{len(data) // 2}H", data))
    return words if order == "big" else words[::-1]


def span_of(channel: Channel) -> Span:
    assert channel.register_ is not None
    return Span(channel.table, channel.register_, channel.width)


def spans_of(channel: Channel) -> list[Span]:
    """Its value, and its status if it has one."""
    status = [] if channel.status_register is None else [Span(channel.table, channel.status_register, 1)]
    return [span_of(channel), *status]


def batches(spans: Iterable[Span], max_gap: int, max_length: int) -> list[Span]:
    """Few requests that cover the spans. None splits a value, so that its words are from one moment."""
    joined: list[Span] = []
    for span in sorted(spans):
        if joined and (last := joined[-1]).table == span.table:
            length = max(last.length, span.address + span.length - last.address)
            if span.address <= last.address + last.length + max_gap and length <= max_length:
                joined[-1] = last._replace(length=length)
                continue
        joined.append(span)
    return joined


def reading_of(channel: Channel, device: ModbusDevice, words: Words) -> Reading:
    try:
        value, *status = ([words[s.table, s.address + i] for i in range(s.length)] for s in spans_of(channel))
    except KeyError:
        return SILENT
    raw = value[0] if channel.is_bit else decode(value, channel.format, channel.word_order or device.word_order)
    # Manuals print a sentinel as its bits, 0x8000, as often as the signed number that they stand for.
    bits = decode(value, "uint32" if channel.width == 2 else "uint16", channel.word_order or device.word_order)
    if bits in (*channel.missing, *device.missing) or (status and status[0][0] & channel.status_mask):
        return Reading(math.nan, Gap.FLAGGED, raw)
    if channel.is_bit and channel.heats and channel.range:
        return Reading(channel.range[int(raw)], Gap.NONE, raw)
    return scaled(raw, channel, device)


def words_for(command: float, channel: Channel, device: ModbusDevice) -> list[int]:
    return encode((command - channel.offset) / channel.scale, channel.format, channel.word_order or device.word_order)


def proportioned(command: float, channel: Channel, elapsed_s: float) -> tuple[bool, float]:
    """Whether a time-proportioned coil is on now, and the seconds until that changes."""
    assert channel.range is not None
    low, high = channel.range
    on_s, phase_s = channel.cycle_s * (command - low) / (high - low), elapsed_s % channel.cycle_s
    if not 0 < on_s < channel.cycle_s:
        return on_s > 0, math.inf
    return (True, on_s - phase_s) if phase_s < on_s else (False, channel.cycle_s - phase_s)
