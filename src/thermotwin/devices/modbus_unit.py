"""Requests to one Modbus device, each with its reply checked."""

import math
from collections.abc import Callable, Mapping
from itertools import cycle
from typing import Any

from pymodbus.client import ModbusSerialClient, ModbusTcpClient
from pymodbus.exceptions import ConnectionException, ModbusException

from thermotwin.core.asset import Channel
from thermotwin.core.gap import Gap
from thermotwin.core.wiring import ModbusDevice, ModbusTable
from thermotwin.devices.link import Reading
from thermotwin.devices.registers import Span, batches, proportioned, reading_of, span_of, spans_of, words_for

Client = ModbusSerialClient | ModbusTcpClient

MOST_WRITTEN = 123  # registers in one request
_REFUSALS = {
    1: "it lacks that function; check `table` and `write_singly`",
    2: "no such address; registers count from 0, so 40001 is register 0",
    3: "it rejects that value or count; check `scale` and `max_count`",
    10: "the gateway has no path to it; check `unit_id`",
    11: "it does not answer the gateway; check `unit_id`",
}


class Failure(Exception):
    """An exchange went wrong, so a reply may still be on its way."""


class Refusal(Failure):
    """The device answered with an exception code."""


class Unit:
    def __init__(self, client: Client, settings: ModbusDevice, channels: dict[str, Channel], driven: bool) -> None:
        self.client, self.settings = client, settings
        self.outputs = {name: channel for name, channel in channels.items() if driven and channel.heats}
        self.inputs = {name: channel for name, channel in channels.items() if name not in self.outputs}
        self.sent: dict[str, Reading] = {}  # what the outputs last confirmed
        spans = (span for channel in self.inputs.values() for span in spans_of(channel))
        self._polls = batches(spans, settings.max_gap, settings.max_count)
        self._probes = cycle(_probes(self._polls)) if self._polls else None
        self._refusal_may_be_stale = False
        self._beat = 0

    def read(self) -> tuple[dict[str, Reading], str | None]:
        """Every input, and what the device refused, if anything."""
        words: dict[tuple[ModbusTable, int], int] = {}
        refused = None
        for span in self._polls:
            try:
                words |= {(span.table, span.address + i): word for i, word in enumerate(self._fetch(span))}
            except Refusal as refusal:
                if self._refusal_may_be_stale:
                    raise
                refused = str(refusal)
            self._refusal_may_be_stale = False
        return {name: reading_of(channel, self.settings, words) for name, channel in self.inputs.items()}, refused

    def probe(self) -> None:
        """Ask for a length that polling never uses. Once that comes back, every older reply has gone by."""
        try:
            if self._probes:
                self._fetch(next(self._probes))
        except Refusal:
            self._refusal_may_be_stale = True

    def write(self, commands: Mapping[str, float], elapsed_s: float) -> float:
        """Returns the seconds until a coil next switches."""
        self.sent = {}
        next_s = math.inf
        words: dict[tuple[ModbusTable, int], int] = {}
        for name, channel in self.outputs.items():
            if channel.is_bit:
                on, switch_s = proportioned(commands[name], channel, elapsed_s)
                values, next_s = [int(on)], min(next_s, switch_s)
            else:
                values = words_for(commands[name], channel, self.settings)
            words |= {(channel.table, span_of(channel).address + i): word for i, word in enumerate(values)}
        self._send_outputs(words)
        self.sent = {
            name: Reading(commands[name], Gap.NONE) if channel.is_bit else reading_of(channel, self.settings, words)
            for name, channel in self.outputs.items()
        }
        return next_s

    def switch_off(self) -> None:
        self.write({name: channel.off or 0.0 for name, channel in self.outputs.items()}, 0.0)

    def feed_watchdog(self) -> None:
        if self.outputs and (watchdog := self.settings.watchdog):
            self._beat = self._beat % 32766 + 1
            beat = self._beat % 2 if watchdog.table == "coil" else self._beat
            self._send(
                Span(watchdog.table, watchdog.register_, 1), [beat if watchdog.value is None else watchdog.value]
            )

    def _send_outputs(self, words: Mapping[tuple[ModbusTable, int], int]) -> None:
        """One output that fails must not keep the others from their values, least of all from `off`."""
        spans = [span_of(channel) for channel in self.outputs.values()]
        if not self.settings.write_singly:
            spans = batches(spans, 0, min(self.settings.max_count, MOST_WRITTEN))
        failures = []
        for span in spans:
            try:
                self._send(span, [words[span.table, span.address + i] for i in range(span.length)])
            except Failure as failure:
                failures.append(failure)
        if failures:
            raise failures[0]

    def _fetch(self, span: Span) -> list[int]:
        request = {
            "holding": self.client.read_holding_registers,
            "input": self.client.read_input_registers,
            "coil": self.client.read_coils,
            "discrete": self.client.read_discrete_inputs,
        }[span.table]
        reply = self._exchange(f"reading {span}", request, span.address, count=span.length)
        values = reply.registers if span.table in ("holding", "input") else reply.bits
        if len(values) != _reply_length(span):
            raise Failure(f"reading {span} gave {len(values)} values, so the reply was to another request")
        return [int(value) for value in values[: span.length]]

    def _send(self, span: Span, words: list[int]) -> None:
        client, coil, single = self.client, span.table == "coil", span.length == 1 and self.settings.write_singly
        values = [bool(word) for word in words] if coil else words
        if single:
            request: Callable[..., Any] = client.write_coil if coil else client.write_register
        else:
            request = client.write_coils if coil else client.write_registers
        reply = self._exchange(f"writing {span}", request, span.address, values[0] if single else values)
        if (reply.address, reply.count) != (span.address, span.length):
            raise Failure(f"writing {span} was confirmed for another address")

    def _exchange(self, what: str, request: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
        try:
            reply = request(*arguments, **keywords, device_id=self.settings.unit_id)
        except (ConnectionException, OSError) as error:
            raise Failure("cannot connect; it is off, unplugged, at another address or in use") from error
        except ModbusException as error:
            raise Failure(f"no sound reply within {self.settings.timeout_s:g} s to {what}") from error
        if reply.isError():
            code = reply.exception_code
            raise Refusal(f"{what} was refused with exception {code}: {_REFUSALS.get(code, 'see its manual')}")
        return reply


def _reply_length(span: Span) -> int:
    """Bits come in whole bytes."""
    return span.length if span.table in ("holding", "input") else 8 * math.ceil(span.length / 8)


def _probes(polls: list[Span]) -> list[Span]:
    """Reads whose replies no poll could be mistaken for. Several, so that one probe's reply is not the next one's."""
    longest = max(polls, key=_reply_length)
    used = {_reply_length(span) for span in polls if span.table == longest.table}
    unused = {
        _reply_length(span): span
        for length in range(longest.length + 16, 0, -1)
        if _reply_length(span := longest._replace(length=length)) not in used
    }
    inside = [span for span in unused.values() if span.length < longest.length]
    return inside or [min(unused.values())]
