"""A small Modbus device, on loopback TCP or on a pty. Like a real one, it answers one request at a time.

pymodbus frames the messages. Its own servers answer concurrently, so they cannot make a reply late the way RTU does.
"""

import os
import select
import socket
import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from io import FileIO, RawIOBase
from typing import Literal, NamedTuple, Protocol, Self

from pymodbus.exceptions import ModbusException
from pymodbus.framer.base import FramerRTU, FramerSocket
from pymodbus.pdu import ModbusPdu, PDUexception

from thermotwin.core.errors import DeviceError
from thermotwin.core.wiring import ModbusTable

Transport = Literal["tcp", "rtu"]

LOOPBACK = "127.0.0.1"
IDLE_S = 0.05
_READS: dict[int, ModbusTable] = {1: "coil", 2: "discrete", 3: "holding", 4: "input"}
_WRITES: dict[int, ModbusTable] = {5: "coil", 15: "coil", 6: "holding", 16: "holding"}
NO_SUCH_FUNCTION, NO_SUCH_ADDRESS = 1, 2


class Memory(Protocol):
    """One device's tables. Both calls raise LookupError for an address that it lacks."""

    def read(self, table: ModbusTable, address: int, count: int) -> list[int]: ...

    def write(self, table: ModbusTable, address: int, values: Sequence[int]) -> None: ...


class Mishap(NamedTuple):
    """What befalls one reply."""

    kind: Literal["none", "late", "short", "corrupt", "lost"]
    delay_s: float = 0.0


class ModbusServer:
    def __init__(
        self,
        units: Mapping[int, Memory],
        transport: Transport = "tcp",
        port: int = 0,
        idle: Callable[[], None] = lambda: None,
    ) -> None:
        self.mishaps: deque[Mishap] = deque()  # for the next replies, in order
        self.unplugged = False  # requests then never arrive
        self._units, self._idle = units, idle
        self._framer = FramerSocket(True, None) if transport == "tcp" else FramerRTU(True, None)
        self._closing = threading.Event()
        self._buffers: dict[RawIOBase, bytes] = {}  # by open line
        self._listener, self._terminal = None, None
        self.port: int | str
        if transport == "tcp":
            try:
                self._listener = socket.create_server((LOOPBACK, port))
            except OSError as error:
                raise DeviceError(f"Cannot listen on port {port}: {error.strerror}. Choose another port.") from error
            self.port = self._listener.getsockname()[1]
        else:
            import tty  # only POSIX has it

            line, self._terminal = os.openpty()
            tty.setraw(self._terminal)
            self._buffers[FileIO(line, "r+")], self.port = b"", os.ttyname(self._terminal)
        self._thread = threading.Thread(target=self._serve, name="modbus server", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing.set()
        self._thread.join()
        for line in self._buffers:
            line.close()
        if self._terminal is not None:
            os.close(self._terminal)
        if self._listener:
            self._listener.close()

    def _serve(self) -> None:
        while not self._closing.is_set():
            lines: list = [*self._buffers, *([self._listener] if self._listener else [])]
            ready = select.select(lines, [], [], IDLE_S)[0]
            if not ready:
                self._idle()
            for line in ready:
                if isinstance(line, socket.socket):
                    with line.accept()[0] as connection:  # it stays open until its file is closed
                        self._buffers[connection.makefile("rwb", buffering=0)] = b""
                    continue
                try:
                    self._receive(line)
                except (OSError, EOFError):
                    del self._buffers[line]
                    line.close()

    def _receive(self, line: RawIOBase) -> None:
        if not (data := line.read(4096)):
            raise EOFError
        data = b"" if self.unplugged else self._buffers[line] + data
        self._buffers[line] = b""
        with suppress(ModbusException):  # a request that cannot be read gets no reply
            while data:
                used, request = self._framer.handleFrame(data, 0, 0)
                data = data[used:]
                if request is None:
                    break
                if request.dev_id in self._units:
                    self._reply(line, self._framer.buildFrame(_answer(self._units[request.dev_id], request)))
            self._buffers[line] = data[-self._framer.MAX_SIZE :]

    def _reply(self, line: RawIOBase, frame: bytes) -> None:
        kind, delay_s = self.mishaps.popleft() if self.mishaps else Mishap("none")
        if kind == "late":
            self._closing.wait(delay_s)
        flipped = frame[:3] + bytes([frame[3] ^ 0x40]) + frame[4:]  # RTU: the first data byte; TCP: the protocol id
        line.write({"short": frame[:-3], "corrupt": flipped, "lost": b""}.get(kind, frame))


def _answer(memory: Memory, request: ModbusPdu) -> ModbusPdu:
    code, refusal = request.function_code, NO_SUCH_FUNCTION
    try:
        if code in _READS:
            words = memory.read(_READS[code], request.address, request.count)
            request.registers, request.bits = words, [bool(word) for word in words]
        elif code in _WRITES:
            memory.write(_WRITES[code], request.address, request.bits if _WRITES[code] == "coil" else request.registers)
    except LookupError:
        refusal = NO_SUCH_ADDRESS
    else:
        if code in _READS or code in _WRITES:
            request.is_request = False  # pymodbus uses one class for a request and its reply
            return request
    return PDUexception(request.dev_id, code & 0x7F, refusal, transaction_id=request.transaction_id)
