import numpy as np
import pytest
from heated import HOT_END, drive, oven

from thermotwin.control.period import ControlPeriod
from thermotwin.core.errors import InputError
from thermotwin.machines.block import Block
from thermotwin.scenarios.loop import closed_loop
from thermotwin.scenarios.plants import block_asset, machine_of


def started(asset):
    period = ControlPeriod(asset)
    period.start()
    return period


def test_a_profile_ramps_without_lag_and_soaks_from_arrival():
    profile = [{"setpoint": 85, "ramp_per_min": 12, "soak_s": 100}, {"setpoint": 200, "soak_s": 200}, {"setpoint": 50}]
    true = drive(started(oven(control={"profile": profile})), 1400)[0][:, 0]
    assert true[50:280] == pytest.approx(25 + 0.2 * np.arange(50, 280), abs=0.3)
    assert np.count_nonzero(abs(true[:500] - 85) < 0.3) == pytest.approx(105, abs=10)
    assert np.count_nonzero(abs(true - 200) < 1) == pytest.approx(205, abs=6)
    assert true[-1] == pytest.approx(50, abs=0.3)


def test_a_ramp_starts_again_from_where_the_zone_has_cooled_to():
    period = started(oven(control={"setpoint": 100, "ramp_per_min": 30}))
    machine = machine_of(period.asset)
    drive(period, 300, machine)
    period.stop()
    true, commands = drive(period, 300, machine)
    period.start()
    drive(period, 1, machine)
    assert commands.max() == 0
    assert period.setpoints["u"] == pytest.approx(true[-1, 0], abs=0.2)


def test_coupled_zones_do_not_fight_over_their_sensors_offsets():
    def spread_w(tolerance):
        asset = block_asset()
        control = asset.control.model_copy(update={"setpoint": 60.0, "sensor_tolerance": tolerance})
        run = closed_loop(ControlPeriod(asset.model_copy(update={"control": control})), Block(), 900)
        assert np.abs([true[-300:] - 60 for true in run.temperatures.values()]).max() < 0.15
        return np.ptp([np.mean(volts[-300:] ** 2) / 35 for volts in run.commands.values()])

    assert spread_w(None) < 1.5 < 3 < spread_w(0.0)


def test_fahrenheit_gives_the_same_heat():
    fahrenheit = oven(HOT_END | {"gain": 7.2, "ambient": 77.0}, unit="°F", limit=536.0, setpoint=392)
    assert drive(started(fahrenheit), 200)[1] == pytest.approx(drive(started(oven(setpoint=200)), 200)[1], abs=1e-3)


def test_the_inner_loop_holds_the_voltage_when_the_supply_sags():
    period = started(oven(channels={"v": {"role": "watched"}}, loop={"voltage": "v", "full_volts": 25}))
    period.set_manual(40)
    duty = 0.0
    for _ in range(30):
        duty = period.step(1, {"t": 25.0, "v": 20 * duty / 100})["u"]
    assert duty == pytest.approx(50, abs=0.1)


def test_pid_gains_alone_are_enough():
    period = started(oven(None, setpoint=200, loop={"kp": 3, "ti_s": 40}))
    assert drive(period, 600, machine_of(oven()))[0][-1, 0] == pytest.approx(200, abs=0.1)


@pytest.mark.parametrize(
    ("asset", "value", "zone", "said"),
    [
        (oven(), 280, None, "below its limit"),
        (oven(), float("nan"), None, "cannot be set"),
        (oven(setpoint_range=(20, 100)), 101, "t", "20 to 100"),
        (oven(), 100, "x", "no heated zone"),
        (oven(None), 100, None, "thermotwin tune"),
    ],
)
def test_a_bad_set_point_is_refused_and_changes_nothing(asset, value, zone, said):
    period = ControlPeriod(asset)
    with pytest.raises(InputError, match=said):
        period.set_setpoint(value, zone)
    assert period.setpoints == {}
