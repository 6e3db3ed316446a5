import math
import threading
import time
from itertools import islice

import pytest
from live import Tables, asset_of, device_of, eventually
from pymodbus.client import ModbusTcpClient

from thermotwin.core.gap import Gap
from thermotwin.devices.polled import PolledPlant
from thermotwin.devices.probe import probe
from thermotwin.devices.served import FAULTS, TRUTH, serve
from thermotwin.devices.server import ModbusServer
from thermotwin.devices.simulator import Simulator
from thermotwin.machines.block import Block
from thermotwin.machines.catalog import MACHINES, make_machine

BLOCK = {"type": "simulated", "machine": "block"}


@pytest.fixture
def plant_of():
    plants = []
    yield lambda asset, **options: plants.append(PolledPlant(asset, **options)) or plants[-1]
    for plant in plants:
        plant.close()


@pytest.mark.parametrize("transport", ["tcp", "rtu"])
@pytest.mark.parametrize("name", MACHINES)
def test_a_served_machine_reads_as_the_machine_does(name, transport):
    with serve(make_machine(name), transport=transport, speed=math.inf) as served:
        found = probe(served.asset(devices={"rack": device_of(served.server, timeout_s=60)}))
        assert {row.channel: row.value for row in found} == pytest.approx(served.simulator.readings, rel=1e-6)


def test_any_client_can_switch_a_fault_and_read_the_truth():
    with serve(Block()) as served, ModbusTcpClient("127.0.0.1", port=served.server.port, timeout=60) as client:
        client.write_coil(FAULTS + list(Block.faults).index("dead:t1"), True)
        eventually(lambda: client.read_holding_registers(0).registers == [0])
        truth = client.read_input_registers(TRUTH, count=2).registers
        assert client.convert_from_registers(truth, client.DATATYPE.FLOAT32) == pytest.approx(30)
        assert client.write_register(0, 1).isError()


def test_outputs_hold_until_the_watchdog_bites():
    simulator = Simulator(Block(), watchdog_s=5)
    simulator.command({"u1": 20})
    simulator.advance_to(100)
    simulator.feed_watchdog()
    simulator.advance_to(104.9)
    assert simulator.readings["u1"] == 20
    simulator.advance_to(105.1)
    assert simulator.readings["u1"] == 0


@pytest.mark.parametrize("step_s", [-3600, 86400])
def test_stamps_follow_the_clock_when_it_is_set_but_periods_do_not(plant_of, step_s):
    error_s = [0.0]
    plant = plant_of(asset_of(BLOCK, {"t1": {}}, period_s=0.05), wall=lambda: time.time() + error_s[0])
    samples = filter(None, plant.samples())
    before = next(samples)
    error_s[0] = step_s
    after, later = islice(samples, 2)
    assert after.clock_step_s == pytest.approx(step_s, abs=1) and later.clock_step_s == 0
    assert 0 < after.elapsed_s - before.elapsed_s < 100
    assert after.time - before.time == pytest.approx(after.clock_step_s + after.elapsed_s - before.elapsed_s, abs=1e-3)


def test_missed_periods_are_counted_and_no_step_of_the_clock(plant_of):
    samples = filter(None, plant_of(asset_of(BLOCK, {"t1": {}}, period_s=0.5)).samples())
    next(samples)
    time.sleep(2.6)
    late = next(samples)
    assert late.missed >= 4 and late.elapsed_s >= 2.5 and late.clock_step_s == 0


def test_a_slow_device_holds_up_no_other_and_its_reading_goes_stale(plant_of):
    memory, release = Tables(holding={0: 5}), threading.Event()
    with ModbusServer({1: memory}) as server:
        devices = {"rack": BLOCK, "slow": device_of(server, timeout_s=60, stale_s=1)}
        asset = asset_of(None, {"t1": {}, "t": {"device": "slow", "register": 0}}, devices=devices, period_s=0.05)
        samples = filter(None, plant_of(asset).samples())
        next(sample for sample in samples if sample.readings["t"].value == 5)
        memory.read = lambda *request: release.wait(60) and [5]
        stale = next(sample for sample in samples if list(sample.problems) == ["slow"])
        release.set()
        next(sample for sample in samples if not sample.problems)
    assert stale.problems == {"slow": "no answer in time"}
    assert (stale.readings["t"].gap, stale.readings["t1"].gap) == (Gap.SILENT, Gap.NONE)


def test_a_coil_switches_between_periods(plant_of):
    memory = Tables(holding={0: 200}, coil={0: 0})
    relay = {"role": "heater", "heats": "t", "range": [0, 1], "off": 0, "table": "coil", "register": 0, "cycle_s": 0.2}
    with ModbusServer({1: memory}) as server:
        plant = plant_of(asset_of(device_of(server), {"t": {"register": 0}, "u": relay}, period_s=600), driven=True)
        plant.write({"u": 0.5})
        eventually(lambda: min(memory.writes.count(("coil", 0, [state])) for state in (0, 1)) >= 3)
        assert plant.close() == []
    assert memory.words["coil", 0] == 0
