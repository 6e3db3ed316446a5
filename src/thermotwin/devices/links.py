"""From an asset's devices to links, and the checks that must pass before any is opened."""

import os
from collections.abc import Hashable
from typing import NamedTuple

from thermotwin.core.asset import Asset, Channel
from thermotwin.core.errors import InputError
from thermotwin.core.wiring import Device, ModbusDevice, ModbusRtu, ModbusTcp, Mqtt, Replay, Simulated
from thermotwin.devices.link import Link
from thermotwin.devices.modbus import ModbusLink
from thermotwin.devices.mqtt import MqttLink
from thermotwin.devices.registers import Span, span_of, spans_of, words_for
from thermotwin.devices.simulator import SimulatedLink, Simulator
from thermotwin.machines.catalog import make_machine

LEAST_FEEDS = 3  # heartbeats that must fit in a watchdog's timeout
_THIS_COMPUTER = ("127.0.0.1", "localhost", "::1")
_PTYS = ("/dev/pts/", "/dev/ttys")


class Opened(NamedTuple):
    link: Link
    devices: list[str]
    simulator: Simulator | None = None


def in_use(asset: Asset) -> dict[str, Device]:
    """The devices that have channels."""
    if loose := [name for name, channel in asset.channels.items() if channel.device is None]:
        raise InputError(f"Channel {loose[0]!r} has no device. Give it `device` and its place there, or remove it.")
    return {name: device for name, device in asset.devices.items() if asset.on(name)}


def open_links(asset: Asset, *, driven: bool) -> list[Opened]:
    """Nothing is sent yet. Unless `driven`, the links have no outputs, and so can write nothing."""
    groups: dict[Hashable, dict[str, Device]] = {}
    for name, device in in_use(asset).items():
        _check_device(asset, name, device)
        groups.setdefault(_line(device) or name, {})[name] = device
    opened: list[Opened] = []
    try:
        for devices in groups.values():
            opened.append(_open(asset, devices, driven))
    except BaseException:
        for each in opened:
            each.link.close()
        raise
    return opened


def check_outputs(asset: Asset) -> None:
    """Raise InputError unless every heater can be driven, and goes off when this program cannot see to it."""
    if not asset.heaters:
        raise InputError("The asset file has no heater to enable. Give a channel the role heater.")
    devices = in_use(asset)
    for name in asset.heaters:
        heater = asset.channels[name]
        try:
            _check_heater(asset, heater, devices[str(heater.device)])
        except ValueError as error:
            raise InputError(f"Heater {name!r} cannot be enabled: {error}. See docs/asset-file.md.") from None
    _check_addresses(asset)


def _line(device: Device) -> Hashable:
    """What devices that share a connection have in common."""
    if isinstance(device, ModbusTcp):
        return device.host, device.port
    return (os.path.realpath(device.port),) if isinstance(device, ModbusRtu) else None


def _open(asset: Asset, devices: dict[str, Device], driven: bool) -> Opened:
    name, device = next(iter(devices.items()))
    if isinstance(device, Mqtt):
        return Opened(MqttLink(asset, name, device), [name])
    if isinstance(device, Simulated):
        simulator = Simulator(make_machine(device.machine, device.seed))
        return Opened(SimulatedLink(asset, name, device, simulator, driven), [name], simulator)
    if len({(d.baudrate, d.parity, d.stopbits) for d in devices.values() if isinstance(d, ModbusRtu)}) > 1:
        raise InputError(f"{' and '.join(devices)} share a serial port. Give them one baudrate, parity and stopbits.")
    modbus = {name: device for name, device in devices.items() if isinstance(device, ModbusTcp | ModbusRtu)}
    if len({device.unit_id for device in modbus.values()}) < len(modbus):
        raise InputError(f"{' and '.join(devices)} share a connection. Give each its own unit_id, or make them one.")
    return Opened(ModbusLink(asset, modbus, driven), list(devices))


def _check_device(asset: Asset, name: str, device: Device) -> None:
    if isinstance(device, Replay):
        raise InputError(f"The replay {name!r} sets the clock, so every channel must be on it. Remove the others.")
    simulated = (
        isinstance(device, Simulated)
        or (isinstance(device, ModbusTcp) and device.host in _THIS_COMPUTER)
        or (isinstance(device, ModbusRtu) and os.path.realpath(device.port).startswith(_PTYS))
    )
    if asset.speed != 1 and not simulated:
        raise InputError(f"Device {name!r} runs in real time, but the speed is {asset.speed:g}. Remove the speed.")


def _check_heater(asset: Asset, heater: Channel, device: Device) -> None:
    if asset.channels[str(heater.heats)].limit is None:
        raise ValueError(f"its sensor {heater.heats!r} needs a limit")
    if heater.range is None or heater.off is None:
        raise ValueError("it needs a range and an off value")
    if heater.off > heater.range[0]:
        raise ValueError("its off value must not lie above the bottom of its range")
    if isinstance(device, Simulated):
        return
    if not isinstance(device, ModbusDevice) or heater.table not in ("holding", "coil"):
        raise ValueError("an output must be a Modbus holding register or coil")
    if not heater.is_bit:
        for command in (heater.off, *heater.range):
            words_for(command, heater, device)
    elif (heater.scale, heater.offset) != (1, 0):
        raise ValueError("a coil is 1 for heat and 0 for none, and takes no scale or offset")
    if device.watchdog is None and not asset.hardware_cutout:
        raise ValueError(
            f"its device may hold its last output if this program is killed or the cable is cut. Name the watchdog of "
            f"{heater.device!r}, or set hardware_cutout = true if an independent cut-out is fitted"
        )
    if device.watchdog and device.watchdog.timeout_s < LEAST_FEEDS * asset.period_s:
        raise ValueError(f"the watchdog is fed once a period, so its timeout_s must be at least {LEAST_FEEDS} periods")


def _check_addresses(asset: Asset) -> None:
    """An address that is written belongs to one heater or watchdog, and to nothing else."""
    for name, device in asset.devices.items():
        if not isinstance(device, ModbusDevice):
            continue
        channels = asset.on(name)
        written = {repr(key): span_of(channel) for key, channel in channels.items() if channel.heats}
        if device.watchdog:
            written["the watchdog"] = Span(device.watchdog.table, device.watchdog.register_, 1)
        used = [*written.items(), *((repr(key), span) for key, c in channels.items() for span in spans_of(c))]
        for owner, mine in written.items():
            for other, span in used:
                apart = span.address >= mine.address + mine.length or mine.address >= span.address + span.length
                if other != owner and span.table == mine.table and not apart:
                    raise InputError(f"On {name!r}, {owner} and {other} both use {mine}. Give each its own address.")
