import math
import struct

import pytest
from hypothesis import given
from hypothesis import strategies as st
from live import Tables, asset_of, device_of, eventually

from thermotwin.core.errors import InputError
from thermotwin.core.gap import Gap
from thermotwin.devices.links import check_outputs, open_links
from thermotwin.devices.probe import probe
from thermotwin.devices.registers import Span, batches, decode, encode, proportioned
from thermotwin.devices.server import Mishap, ModbusServer

both_transports = pytest.mark.parametrize("transport", ["tcp", "rtu"])
HEATER = {"role": "heater", "heats": "t", "range": [0, 25], "off": 0, "register": 100, "scale": 0.01}
WATCHDOG = {"register": 200, "timeout_s": 10}


def link_to(asset, driven=False):
    ((link, *_),) = open_links(asset, driven=driven)
    return link


def sound_poll(link):
    return eventually(lambda: not (poll := link.read(0)).problems and poll)


@both_transports
def test_every_table_format_and_sentinel(transport):
    holding = {0: 65481, 1: 32767, 2: 0x8000, 3: 0, 4: 0x41C8, 5: 0xFFFF, 6: 0xFFFE, 7: 850, 8: 0b100}
    memory = Tables(holding=holding, input={0: 0x41BB, 1: 0x3333, 2: 0x7FC0, 3: 0}, coil={7: 1}, discrete={2: 0})
    channels = {
        "signed tenths": ({"register": 0, "scale": 0.1}, -5.5),
        "unsigned, offset": ({"register": 0, "format": "uint16", "offset": -1}, 65480),
        "the device's sentinel": ({"register": 1, "scale": 0.1}, None),
        "a sentinel written as bits": ({"register": 2, "missing": [0x8000]}, None),
        "swapped words": ({"register": 3, "format": "float32", "word_order": "little"}, 25.0),
        "long": ({"register": 5, "format": "int32"}, -2),
        "status bit set": ({"register": 7, "status_register": 8, "status_mask": 0b100}, None),
        "status bit clear": ({"register": 7, "status_register": 8, "status_mask": 0b011}, 850),
        "float": ({"table": "input", "register": 0, "format": "float32"}, 23.4),
        "not a number": ({"table": "input", "register": 2, "format": "float32"}, None),
        "coil": ({"table": "coil", "register": 7}, 1),
        "discrete": ({"table": "discrete", "register": 2}, 0),
    }
    with ModbusServer({1: memory}, transport) as server:
        asset = asset_of(device_of(server, missing=[32767], timeout_s=20), {k: v[0] for k, v in channels.items()})
        found = probe(asset)
    assert {row.channel: row.value for row in found} == {name: value for name, (_, value) in channels.items()}
    assert (found[0].raw, found[2].raw, found[2].where) == (-55, 32767, "holding 1, int16")
    assert [request[0] for request in memory.requests] == ["read"] * 4  # one for each table


@both_transports
@pytest.mark.parametrize(
    "mishaps",
    [
        [Mishap("late", 0.15)],
        [Mishap("late", 0.35)],
        [Mishap("none"), Mishap("late", 0.7)],
        [Mishap("late", 0.18)] * 5,
        [Mishap("short")],
        [Mishap("corrupt")],
        [Mishap("lost")],
    ],
    ids=["late", "later", "latest", "slow spell", "short", "corrupt", "lost"],
)
def test_a_bad_reply_never_shifts_a_reading(transport, mishaps):
    """The two blocks are equally long, so only resynchronisation can tell their replies apart."""
    words = {address: address + 1 for address in (0, 1, 2, 50, 51, 52)}
    with ModbusServer({1: Tables(holding=words)}, transport) as server:
        link = link_to(asset_of(device_of(server, timeout_s=0.1), {f"r{at}": {"register": at} for at in words}))
        sound_poll(link)
        server.mishaps.extend(mishaps)
        polls = []

        def settled():
            polls.append(link.read(0))
            return not server.mishaps and len(polls) > 5 and not any(poll.problems for poll in polls[-5:])

        eventually(settled)
        link.close()
    assert any(poll.problems for poll in polls)
    for poll in polls:
        assert {name: r.value for name, r in poll.readings.items()} in ({}, {f"r{at}": v for at, v in words.items()})


@given(noise=st.binary(min_size=1, max_size=40))
def test_any_bytes_in_reply_are_a_problem_and_no_reading(noise):
    with pytest.MonkeyPatch.context() as patch, ModbusServer({1: Tables(holding={0: 7})}, "rtu") as server:
        patch.setattr(server, "_reply", lambda line, frame: line.write(b"\x01\x03" + noise))
        (found,) = probe(asset_of(device_of(server, timeout_s=0.01), {"t": {"register": 0}}))
    assert found.value is None and found.problem


def test_a_dead_device_does_not_silence_the_others_on_its_bus():
    with ModbusServer({1: Tables(holding={0: 11}), 3: Tables(holding={0: 33})}, "rtu") as server:
        devices = {f"d{unit}": device_of(server, unit_id=unit, timeout_s=0.2) for unit in (1, 2, 3)}
        channels = {f"t{unit}": {"device": f"d{unit}", "register": 0} for unit in (1, 2, 3)}
        link = link_to(asset_of(None, channels, devices=devices))
        poll = eventually(lambda: len((poll := link.read(0)).readings) == 2 and poll)
        link.close()
    assert {name: reading.value for name, reading in poll.readings.items()} == {"t1": 11, "t3": 33}
    assert list(poll.problems) == ["d2"]


def test_it_reconnects_after_the_device_restarts():
    with ModbusServer({1: Tables(holding={0: 1})}) as server:
        link = link_to(asset_of(device_of(server, timeout_s=0.2), {"t": {"register": 0}}))
        sound_poll(link)
    assert "rack" in link.read(0).problems
    with ModbusServer({1: Tables(holding={0: 2})}, port=server.port):
        assert sound_poll(link).readings["t"].value == 2
        link.close()


def test_it_reopens_a_serial_port_that_was_unplugged(tmp_path):
    port = tmp_path / "by-id"
    link = link_to(asset_of({"type": "modbus-rtu", "port": str(port), "timeout_s": 0.2}, {"t": {"register": 0}}))
    for value in (1, 2):
        assert "rack" in link.read(0).problems
        with ModbusServer({1: Tables(holding={0: value})}, "rtu") as server:
            port.symlink_to(server.port)
            assert sound_poll(link).readings["t"].value == value
            port.unlink()
    link.close()


def test_a_refused_address_is_explained_and_spares_the_rest():
    with ModbusServer({1: Tables(holding={0: 5})}) as server:
        good, bad = probe(asset_of(device_of(server, timeout_s=20), {"a": {"register": 0}, "b": {"register": 40001}}))
    assert (good.value, good.problem) == (5, None)
    assert "40001 is register 0" in bad.problem


@both_transports
def test_off_goes_out_before_resynchronisation_and_heat_waits_for_it(transport):
    memory = Tables(holding={0: 200, 1: 0, 2: 0, 100: 0, 200: 0})
    channels = {"t": {"register": 0}, "more": {"register": 1, "format": "int32"}, "u": HEATER}
    with ModbusServer({1: memory}, transport) as server:
        link = link_to(asset_of(device_of(server, timeout_s=0.2, watchdog=WATCHDOG), channels), driven=True)
        eventually(lambda: (link.write({"u": 12.5}, 0), link.read(0).readings.get("u", [0])[0] == 12.5)[1])
        assert ("holding", 100, [1250]) in memory.writes and memory.words["holding", 200] > 0
        memory.requests.clear()
        server.mishaps.append(Mishap("lost"))
        assert link.read(0).problems
        link.write({"u": 25}, 0)
        assert sound_poll(link).readings["u"][:2] == (0, Gap.NONE)
        link.close()
    assert memory.requests[:2] == [("read", "holding", 0, 3), ("write", "holding", 100, [0])]
    assert {tuple(values) for _, _, values in memory.writes} == {(0,)}


@pytest.mark.parametrize("singly", [False, True])
def test_coils_are_time_proportioned(singly):
    memory = Tables(holding={0: 200}, coil={4: 0})
    relay = {"role": "heater", "heats": "t", "range": [0, 100], "off": 0, "table": "coil", "register": 4, "cycle_s": 2}
    with ModbusServer({1: memory}) as server:
        device = device_of(server, timeout_s=20, write_singly=singly)
        link = link_to(asset_of(device, {"t": {"register": 0}, "u": relay}), driven=True)
        waits = [link.write({"u": 25}, elapsed_s) for elapsed_s in (0.0, 0.5, 2.25)]
        assert link.read(0).readings["u"].value == 25
        assert link.switch_off()
        link.close()
    assert waits == [0.5, 1.5, 0.25]
    assert [values for _, _, values in memory.writes] == [[1], [0], [1], [0]]


@given(command=st.floats(-10, 110))
def test_a_coil_is_on_for_its_share_of_the_cycle(command):
    relay = {"role": "heater", "heats": "t", "range": [0, 100], "table": "coil", "register": 4}
    coil = asset_of({"type": "modbus-rtu", "port": "unused"}, {"t": {"register": 0}, "u": relay}).channels["u"]
    share = sum(proportioned(command, coil, step / 100)[0] for step in range(200)) / 2
    assert share == pytest.approx(min(max(command, 0), 100), abs=0.51)


@given(words=st.lists(st.integers(0, 65535), min_size=2, max_size=2), order=st.sampled_from(["big", "little"]))
def test_words_decode_and_encode_back(words, order):
    for format_ in ("int16", "uint16", "int32", "uint32", "float32"):
        used = words if format_.endswith("32") else words[:1]
        value = decode(used, format_, order)
        assert math.isnan(value) or encode(value, format_, order) == used
    assert decode(words, "uint32") == struct.unpack(">I", struct.pack(">HH", *words))[0]


@given(
    spans=st.lists(st.builds(Span, st.sampled_from(["holding", "input"]), st.integers(0, 400), st.integers(1, 2))),
    gap=st.integers(0, 20),
    most=st.integers(2, 125),
)
def test_batches_hold_every_value_whole(spans, gap, most):
    joined = batches(spans, gap, most)
    assert all(batch.length <= most for batch in joined)
    for table, address, length in spans:
        assert any(
            b.table == table and b.address <= address and address + length <= b.address + b.length for b in joined
        )


@pytest.mark.parametrize(
    ("device", "sensor", "heater", "message"),
    [
        ({"watchdog": None}, {}, {}, "hardware_cutout"),
        ({"watchdog": WATCHDOG | {"timeout_s": 1}}, {}, {}, "at least 3 periods"),
        ({"watchdog": WATCHDOG | {"register": 100}}, {}, {}, "both use holding 100"),
        ({}, {"limit": None}, {}, "needs a limit"),
        ({}, {}, {"off": None}, "an off value"),
        ({}, {}, {"off": 25}, "must not lie above"),
        ({}, {}, {"range": None}, "a range"),
        ({}, {}, {"scale": 0.0001}, "int16 cannot hold"),
        ({}, {}, {"table": "input"}, "holding register or coil"),
        ({}, {}, {"register": 0}, "both use holding 0"),
    ],
)
def test_heating_is_refused_unless_it_is_safe(device, sensor, heater, message):
    def asset(device, sensor, heater):
        rack = {"type": "modbus-rtu", "port": "unused", "watchdog": WATCHDOG} | device
        return asset_of(rack, {"t": {"register": 0, "limit": 150} | sensor, "u": HEATER | heater})

    check_outputs(asset({}, {}, {}))
    with pytest.raises(InputError, match=message):
        check_outputs(asset(device, sensor, heater))


def test_real_hardware_cannot_be_sped_up():
    with pytest.raises(InputError, match="real time"):
        open_links(asset_of({"type": "modbus-rtu", "port": "unused"}, {"t": {"register": 0}}, speed=5), driven=False)
