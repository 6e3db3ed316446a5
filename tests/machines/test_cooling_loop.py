import numpy as np
import pytest

from thermotwin.core.errors import InputError
from thermotwin.machines.cooling_loop import EQUIPMENT_FAULTS, FLOW_KW_K, LIMITS_C, CoolingLoop, losses_kw
from thermotwin.machines.machine import Spell, record


def run(*spells, seed=0, period_s=1.0, duration_s=3000):
    return record(CoolingLoop(seed), duration_s, period_s, spells=spells)


def test_the_coolant_carries_away_what_the_converter_loses():
    log, truth = run(duration_s=20_000)
    carried = FLOW_KW_K * (truth["t_out"] - truth["t_in"])
    assert carried.mean() == pytest.approx(losses_kw(log["power"]).mean(), rel=0.01)


@pytest.mark.parametrize("seed", range(3))
def test_a_healthy_run_stays_cool_and_uses_both_fan_speeds(seed):
    log, truth = run(seed=seed)
    assert log["t_out"].max() < LIMITS_C["t_out"] - 10
    assert set(log["fan_speed"]) == {50, 100}
    assert (log["p_in"] > log["p_out"]).all()
    assert np.array_equal(log["t_in"], log["t_in"].round(1))
    assert 0.02 < (log["t_in"] - truth["t_in"]).std() < 0.1


@pytest.mark.parametrize("fault", EQUIPMENT_FAULTS)
def test_equipment_faults_heat_the_outlet_without_boiling_it(fault):
    healthy, broken = run().truth["t_out"], run(Spell(fault, 600)).truth["t_out"]
    assert np.array_equal(healthy[:600], broken[:600])
    assert (broken - healthy).max() > 5
    assert broken.max() < 95
    if fault in ("fan", "low-flow"):
        assert broken.max() > LIMITS_C["t_out"]


def test_low_flow_shows_in_the_pressures():
    log = run(Spell("low-flow", 600)).log
    drop = log["p_in"] - log["p_out"]
    assert drop[700:].max() < drop[:600].min() / 4


def test_a_sensor_fault_changes_the_reading_and_not_the_machine():
    log, truth = run(Spell("bias:t_in", 600, 900))
    assert np.array_equal(truth["t_in"], run().truth["t_in"])
    assert np.allclose(log["t_in"] - truth["t_in"], 5 * np.roll(truth["bias:t_in"], 1), atol=0.3)


def test_the_seed_fixes_the_run_and_the_period_hardly_matters():
    assert np.array_equal(run().log["t_out"], run().log["t_out"])
    assert not np.array_equal(run().log["power"], run(seed=1).log["power"])
    assert np.abs(run(period_s=0.2).truth["t_out"][::5] - run().truth["t_out"]).max() < 0.3


def test_an_unknown_fault_is_refused():
    with pytest.raises(InputError, match="low-flow"):
        CoolingLoop().switch("pump", True)
