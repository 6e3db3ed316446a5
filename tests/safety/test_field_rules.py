"""Each test is a failure that heater firmware has had in the field."""

import json
import math
from dataclasses import asdict

import pytest
from heated import HOT_END, drive, oven

from thermotwin.control.period import ControlPeriod
from thermotwin.control.suggestions import interlock_for
from thermotwin.control.zones import process_of, rules_of, watcher_of
from thermotwin.core.errors import InputError
from thermotwin.machines.block import Block
from thermotwin.machines.machine import Spell
from thermotwin.safety.trip import Trip
from thermotwin.scenarios.loop import closed_loop
from thermotwin.scenarios.plants import block_asset, machine_of


def heating(asset, setpoint):
    period = ControlPeriod(asset)
    period.set_setpoint(setpoint)
    period.start()
    return period


def after(seconds, value):
    return lambda time, readings: readings | ({"t": value} if time >= seconds else {})


def test_a_lagging_heater_is_allowed_its_dead_time():
    kiln = {"gain": 4.0, "time_constant": 3000.0, "delay": 150.0, "lag": 60.0}
    untuned = oven(kiln, period_s=5.0)
    numbers = interlock_for(process_of(untuned, "u"), rules_of(untuned, "u"), 5.0)
    strict, tuned = heating(untuned, 200), heating(oven(kiln, period_s=5.0, interlock=numbers), 200)
    drive(strict, 600)
    true, _ = drive(tuned, 6000)
    assert strict.trip.kind == "not_warming"
    assert tuned.trip is None
    assert true[-1, 0] == pytest.approx(200, abs=0.5)


@pytest.mark.parametrize(("feedforward", "deepest"), [({}, (5, 15)), ({"fan": 35.0}, (0, 5))])
def test_a_fan_that_starts_hours_in_does_not_trip_and_is_met_by_feedforward(feedforward, deepest):
    asset = oven(channels={"fan": {"role": "input"}}, loop={"feedforward": feedforward})
    period, machine = heating(asset, 200), machine_of(asset, seed=0)
    drive(period, 7200, machine, lambda time, readings: readings | {"fan": 0.0})
    machine.draw(0.35)
    true, _ = drive(period, 600, machine, lambda time, readings: readings | {"fan": 1.0})
    assert period.trip is None
    assert deepest[0] < 200 - true.min() < deepest[1]


def test_heat_without_a_command_trips_and_says_that_software_cannot_stop_it():
    run = closed_loop(heating(block_asset(), 40), Block(), 1500, spells=[Spell("shorted:u3", 300)])
    assert run.trip.kind == "warming_while_off"
    assert "cut the heaters' power" in run.trip.advice
    assert run.temperatures["t3"][int(run.trip_s)] < 50


def test_a_shorted_zone_is_caught_while_an_uncoupled_cooler_one_is_driven():
    second = {"t2": {"role": "temperature", "limit": 280}, "u2": {"role": "heater", "heats": "t2", "range": (0, 100)}}
    watcher = watcher_of(oven(channels=second))
    for time in range(200):
        causes = watcher.check(1, {"t": 25 + 0.2 * time, "t2": 30 + 0.05 * time}, {"u": 0, "u2": 20})
    assert [(cause.kind, cause.channels) for cause in causes] == [("warming_while_off", ("u", "t"))]


def test_neighbours_may_warm_an_idle_zone():
    period = heating(block_asset(), 90)
    period.set_profile((), "u4")
    run = closed_loop(period, Block(), 1200)
    assert run.trip is None
    assert run.commands["u4"].max() == 0
    assert run.temperatures["t4"][-1] > 89


@pytest.mark.parametrize("state", ["heating", "stopped"])
def test_an_unplugged_sensor_that_reads_room_temperature_trips_at_once(state):
    period = heating(oven(), 200)
    machine = machine_of(period.asset)
    drive(period, 300, machine)
    if state == "stopped":
        period.stop()
    _, commands = drive(period, 5, machine, after(0, 25.0))
    assert period.trip.kind == "impossible_reading"
    assert "175.0 °C in 1.0 s" in period.trip.evidence
    assert commands.max() == 0


def test_a_sensor_stuck_just_under_the_set_point_trips():
    period = heating(oven(limit=500.0), 200)
    drive(period, 900, tamper=after(300, 199.5))
    assert period.trip.kind == "not_warming"


@pytest.mark.parametrize(("fault", "kind"), [("detached:t3", "not_warming"), ("dead:t3", "impossible_reading")])
def test_a_failed_sensor_of_the_block_turns_all_eight_off(fault, kind):
    run = closed_loop(heating(block_asset(), 60), Block(), 700, spells=[Spell(fault, 400)])
    assert (run.trip.kind, run.trip.channels[-1]) == (kind, "t3")
    assert run.temperatures["t3"].max() < 62
    assert all(values[int(run.trip_s) :].max() == 0 for values in run.commands.values())


def test_a_frozen_input_module_does_not_vouch_for_itself():
    period = heating(block_asset(), 60)
    for _ in range(600):
        period.step(1, {f"t{zone}": 59.5 + zone % 2 for zone in range(1, 9)})
    assert period.trip.kind == "not_warming"


def test_watching_a_machine_that_holds_its_own_temperature_raises_nothing_until_full_heat_fails():
    watcher = watcher_of(oven())
    assert not any(watcher.check(1, {"t": 200.0}, {"u": 45}) for _ in range(1000))
    assert any(watcher.check(1, {"t": 200.0}, {"u": 100}) for _ in range(200))


def test_the_block_works_on_with_an_open_heater():
    run = closed_loop(heating(block_asset(), 60), Block(), 1200, spells=[Spell("open:u1", 400)])
    assert run.trip is None
    assert run.temperatures["t1"][-1] == pytest.approx(60, abs=0.5)


def test_hard_limits_need_no_model_and_a_wrong_model_blocks_nothing():
    bare = ControlPeriod(oven(None, limit=120.0))
    bare.set_manual(100)
    bare.start()
    drive(bare, 200, machine_of(oven()))
    assert bare.trip.kind == "over_temperature"

    wrong = heating(oven(HOT_END | {"gain": 8.0, "delay": 5.0}), 200)
    drive(wrong, 900, machine_of(oven(), seed=0))
    assert wrong.trip is None


def test_a_step_test_may_level_off():
    period = ControlPeriod(oven(None))
    period.set_manual(50)
    period.start()
    drive(period, 2000, machine_of(oven()))
    assert period.trip is None


def test_a_weak_step_test_with_its_sensor_out_trips():
    period = ControlPeriod(oven(None))
    period.set_manual(20)
    period.start()
    drive(period, 700, machine_of(oven()), after(0, 25.0))
    assert period.trip.kind == "not_warming"


def test_a_stale_reading_turns_the_heat_off():
    period = heating(oven(), 200)
    commands = [period.step(1, {"t": 25.0}, {"t": age})["u"] for age in range(8)]
    assert commands == [100] * 6 + [0] * 2
    assert period.trip.kind == "stale_reading"


@pytest.mark.parametrize("readings", [{"t": math.nan}, {"t": math.inf}, {"t": -math.inf}, {"t": None}, {}, {"t": -127}])
def test_no_number_leaves_the_heater_on(readings):
    period = heating(oven(), 200)
    assert period.step(1, {"t": 25.0}) == {"u": 100}
    assert period.step(1, readings) == {"u": 0}
    assert period.step(1, {"t": 25.0}) == {"u": 0}


def test_a_device_that_has_not_answered_yet_is_no_trip_until_heat_is_wanted():
    period = ControlPeriod(oven(setpoint=200))
    assert period.step(1, {}) == {"u": 0}
    assert period.trip is None
    period.start()
    period.step(1, {})
    assert period.trip.kind == "no_reading"


def test_a_trip_needs_its_cause_gone_then_a_reset_then_a_start():
    period = heating(oven(limit=30.0), 29)
    period.step(1, {"t": 31.0})
    for refused in (period.start, period.reset):
        with pytest.raises(InputError, match=r"31\.0 °C, and its limit is 30\.0 °C"):
            refused()
    period.set_setpoint(28)
    assert period.step(1, {"t": 25.0}) == {"u": 0}
    period.reset()
    assert period.step(1, {"t": 25.0}) == {"u": 0}
    period.start()
    assert period.step(1, {"t": 25.0})["u"] > 0


def test_a_trip_survives_being_stored():
    first = heating(oven(), 200)
    first.step(1, {"t": 300.0})
    second = heating(oven(), 200)
    second.latch(Trip(**json.loads(json.dumps(asdict(first.trip)))))
    assert second.step(1, {"t": 25.0}) == {"u": 0}
    assert str(second.trip) == str(first.trip)


def test_defaults_follow_the_sensors_unit():
    rules = rules_of(oven(unit="°F", interlock={"band": 3}), "u")
    assert (rules.least_rise, rules.lowest, rules.band) == (3.6, -58, 3)


@pytest.mark.parametrize(
    ("keys", "named"), [({"limit": None}, "limit"), ({"off": None}, "off"), ({"off": 100}, "scale")]
)
def test_heating_is_refused_without_the_numbers_that_make_it_safe(keys, named):
    with pytest.raises(InputError, match=named):
        ControlPeriod(oven(**keys))
