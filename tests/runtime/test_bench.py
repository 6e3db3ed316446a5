"""The heater paper's experiment, over Modbus RTU."""

import math

from live import device_of

import thermotwin as tt
from thermotwin.devices.served import serve
from thermotwin.historian.history import History
from thermotwin.machines.block import CURRENT, HEATERS, SENSORS, Block, commissioning
from thermotwin.machines.machine import record
from thermotwin.runtime.session import Session


def test_eight_zones_reach_100_then_a_relay_opens_and_its_heater_is_named(tmp_path):
    healthy = [record(Block(seed), 5400, drive=commissioning(seed)).log for seed in (0, 1)]
    tt.fit(healthy, temperatures=SENSORS, heaters=HEATERS, current=CURRENT).save(tmp_path / "block.twin")

    with serve(Block(2), transport="rtu", speed=math.inf) as served:
        rack = served.table["devices"]["rack"] | device_of(served.server, timeout_s=60, baudrate=115200)
        asset = served.asset(model=tmp_path / "block.twin", control={"setpoint": 100}, devices={"rack": rack})
        hottest, settled_s, opened = 0.0, 0, None
        with Session(asset, tmp_path / "data", driven=True, announce=print) as session:
            for sample in session.periods():
                readings = [sample.readings[name].value for name in SENSORS]
                hottest = max(hottest, *readings)
                settled_s += all(abs(reading - 100) <= 0.5 for reading in readings)
                if sample.elapsed_s == 0:
                    session.heat.start()
                if settled_s == 120 and opened is None:
                    served.simulator.switch("open:u3", True)
                    opened = sample.time
                if sample.time > (opened or math.inf) + 60 or sample.elapsed_s > 2000:
                    break
        assert set(served.simulator.commands.values()) == {0}

    assert opened and hottest < 101
    alarms = History(tmp_path / "data").alarms()
    assert [(alarm.cause.kind, alarm.cause.channels) for alarm in alarms] == [("heater_open", ("u3",))]
    assert opened < alarms[0].raised <= opened + 45
