from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import lfilter

import thermotwin as tt
from thermotwin.machines.block import CURRENT, HEATERS, SENSORS, Block, commissioning, steady
from thermotwin.machines.machine import Spell, record


def run(seconds, drive, *spells, period_s=1.0, **block):
    return record(Block(7, **block), seconds, period_s, drive=drive, spells=spells).log


def edited(log, **columns):
    return replace(log, columns={**log.columns, **columns})


def told(events):
    return [(event.kind, *event.channels) for event in events]


@pytest.fixture(scope="module")
def healthy():
    return [record(Block(seed), 3600, drive=commissioning(seed)).log for seed in (0, 1)]


@pytest.fixture(scope="module")
def monitors(healthy):
    return {
        current: tt.fit(healthy, temperatures=SENSORS, heaters=HEATERS, current=current) for current in (CURRENT, None)
    }


@pytest.fixture(params=[CURRENT, None], ids=["current", "no current"])
def monitor(request, monitors):
    return monitors[request.param]


def deadline_s(monitor):
    return 20 if monitor.roles.current else 45


@pytest.fixture(scope="module")
def pairs():
    """The paper's test: adjacent pairs are cut for a minute, while the block heats up."""
    spells = [Spell(f"open:u{2 * pair + n}", 300 + 200 * pair, 360 + 200 * pair) for pair in range(4) for n in (1, 2)]
    return run(1100, steady(15), *spells)


def test_each_pair_is_named_and_its_event_ends_when_it_is_reconnected(monitor, pairs):
    events = monitor.diagnose(pairs).events
    assert told(events) == [("heater_open", f"u{n}", f"u{n + 1}") for n in (1, 3, 5, 7)]
    for event, start in zip(events, (300, 500, 700, 900), strict=True):
        assert event.verdict == "equipment"
        assert 0 < event.raised - start <= deadline_s(monitor)
        assert 0 < event.end - (start + 60) <= deadline_s(monitor)
        assert (CURRENT in event.evidence) == bool(monitor.roles.current)


def test_a_lasting_fault_is_one_event_though_its_zone_runs_cold(monitor):
    events = monitor.diagnose(run(2400, steady(18), Spell("open:u3", 600))).events
    assert told(events) == [("heater_open", "u3")]
    assert events[0].end is None


def test_a_heater_that_never_worked_is_found(monitor):
    assert told(monitor.diagnose(run(200, steady(15), Spell("open:u6", 0))).events) == [("heater_open", "u6")]


def test_one_of_two_is_reconnected(monitor):
    events = monitor.diagnose(run(700, steady(15), Spell("open:u2", 300, 500), Spell("open:u7", 300))).events
    assert told(events) == [("heater_open", "u2", "u7"), ("heater_open", "u7")]
    assert events[0].end == events[1].raised and events[1].end is None


def test_saved_chunked_and_live_give_the_same_events(monitor, pairs, tmp_path):
    whole = monitor.diagnose(pairs).events
    monitor.save(tmp_path / "block.twin")
    loaded = tt.load(tmp_path / "block.twin")
    assert loaded.diagnose([pairs.rows(slice(start, start + 37)) for start in range(0, len(pairs), 37)]).events == whole
    stream, live = loaded.stream(), {}
    for row, time in enumerate(pairs.time):
        live |= {e.number: e for e in stream.step(time, {name: pairs[name][row] for name in pairs.channels}).events}
    assert list(live.values()) == whole


def test_healthy_logs_are_quiet_at_other_rates_and_with_late_commands(monitor):
    log = run(1500, commissioning(5), ambient_c=40)
    late = edited(log, **{name: np.roll(log[name], 1) for name in (*HEATERS, CURRENT)})
    gapped = log.rows((log.time < 500) | (log.time > 700))
    for each in (log, late, gapped, log.rows(slice(None, None, 7))):
        assert "heater_open" not in {event.kind for event in monitor.diagnose(each).events}


@pytest.mark.parametrize("period_s", [0.25, 3.0])
def test_a_log_of_another_rate(monitor, period_s):
    [event] = monitor.diagnose(run(400, steady(18), Spell("open:u4", 300), period_s=period_s)).events
    assert event.channels == ("u4",) and event.raised > 300


def test_a_faulty_sensor_is_no_open_heater(monitor):
    log = run(1000, steady(15))
    t3, after = log["t3"], log.time >= 500
    faults = [t3 * ~after, np.where(after, np.nan, t3), np.where(after, t3[500], t3), t3 - 0.5 * after]
    faults.append(t3 - 0.02 * after * (log.time - 500))
    for faulty in faults:
        assert "heater_open" not in {event.kind for event in monitor.diagnose(edited(log, t3=faulty)).events}


def test_a_heater_is_found_beside_a_dead_sensor(monitor):
    events = monitor.diagnose(run(700, steady(15), Spell("dead:t3", 300), Spell("open:u5", 600))).events
    assert told(events) == [("open", "t3"), ("heater_open", "u5")]


def test_with_the_current_neither_a_workpiece_nor_a_dead_meter_is_an_open_heater(monitors):
    log = run(800, steady(15))
    for each in (run(800, steady(15), Spell("workpiece:t3", 400)), edited(log, bus_a=log[CURRENT] * (log.time < 400))):
        assert "heater_open" not in {event.kind for event in monitors[CURRENT].diagnose(each).events}


def test_a_dead_meter_hides_no_open_heater(monitors):
    log = run(700, steady(15), Spell("open:u3", 600))
    events = monitors[CURRENT].diagnose(edited(log, bus_a=log[CURRENT] * (log.time < 200))).events
    assert [event.channels for event in events if event.kind == "heater_open"] == [("u3",)]


def oven(zones, seconds, period_s, seed, on_off, opened_s=np.inf):
    """Slow zones in a row with commands in %. The last heater opens."""
    rng, time = np.random.default_rng(seed), np.arange(0, seconds, period_s)
    levels = rng.uniform(20, 100, (len(time), zones))[(time // 600).astype(int)]
    commands = 100.0 * (time[:, None] % 200 < 2 * levels) if on_off else levels
    heat = commands.copy()
    heat[time >= opened_s, -1] = 0
    rise = heat @ (np.eye(zones) + 0.2 * np.eye(zones, k=1) + 0.2 * np.eye(zones, k=-1))
    for lag_s in (60, 1500):
        kept = np.exp(-period_s / lag_s)
        rise = lfilter([0, 1 - kept], [1, -kept], rise, axis=0)
    readings = (20 + rise + rng.normal(0, 0.1, rise.shape)).round(1)
    return tt.Log(
        time, {f"{kind}{n}": part[:, n] for kind, part in (("t", readings), ("q", commands)) for n in range(zones)}
    )


@pytest.mark.parametrize(
    ("zones", "period_s", "on_off"),
    [(1, 1.0, False), (1, 10.0, True), (2, 5.0, False), (2, 60.0, False), (12, 10.0, True)],
)
def test_other_machines(zones, period_s, on_off):
    heaters = {f"q{n}": f"t{n}" for n in range(zones)}
    seconds = 20_000 if period_s < 10 else 60_000
    monitor = tt.fit(oven(zones, seconds, period_s, 0, on_off), temperatures=[*heaters.values()], heaters=heaters)
    events = monitor.diagnose(oven(zones, 12_000, period_s, 1, on_off, opened_s=9000)).events
    [event] = [event for event in events if event.kind == "heater_open"]
    assert event.channels == (f"q{zones - 1}",) and 9000 < event.raised < 9600 and event.end is None


@pytest.mark.parametrize("current", [CURRENT, None])
def test_a_step_test_of_all_heaters_at_once_is_enough(current):
    monitor = tt.fit(run(3000, steady(15)), temperatures=SENSORS, heaters=HEATERS, current=current)
    assert any("driven alike" in text for text in monitor.remarks)
    spells = Spell("open:u3", 300, 400), Spell("open:u5", 700, 800), Spell("open:u6", 700, 800)
    events = monitor.diagnose(run(900, steady(18), *spells)).events
    assert told(events) == [("heater_open", "u3"), ("heater_open", "u5", "u6")] and all(event.end for event in events)
    assert not monitor.diagnose(run(900, commissioning(3))).events


def test_real_heaters(public_data):
    """No relay was opened in these runs, so a command is logged where the heater was off."""
    sine, _, step = map(tt.read, sorted((public_data / "tclab-dowling").glob("*.csv")))
    monitor = tt.fit(sine, temperatures=["T1", "T2"], heaters={"Q1": "T1"})
    assert "heater_open" not in {event.kind for event in monitor.diagnose(step).events}
    events = monitor.diagnose(edited(sine, Q1=np.where(sine.time > 500, 100.0, sine["Q1"]))).events
    assert 500 < next(event.raised for event in events if event.kind == "heater_open") < 620


def test_steady_logs_are_said_to_teach_nothing_and_do_not_spoil_an_earlier_model(monitors, pairs):
    log = run(2000, steady(15)).rows(slice(500, None))
    assert any("will be missed" in text for text in tt.fit(log, temperatures=SENSORS, heaters=HEATERS).remarks)
    taught = tt.fit(log, base=monitors[CURRENT])
    assert not any("will be missed" in text for text in taught.remarks)
    assert told(taught.diagnose(pairs).events) == told(monitors[CURRENT].diagnose(pairs).events)
