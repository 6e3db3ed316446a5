import json

import numpy as np
import pytest

import thermotwin as tt
from thermotwin.core.errors import InputError
from thermotwin.evaluation.backtest import backtest
from thermotwin.formats.writer import write_log
from thermotwin.machines.cooling_loop import LIMITS_C, CoolingLoop
from thermotwin.machines.machine import Spell, record


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forecast")
    write_log(folder / "healthy.csv", record(CoolingLoop(0), 9000, 10).log)
    write_log(folder / "fan.csv", record(CoolingLoop(1), 2000, 10, spells=[Spell("fan", 1500)]).log)
    tt.fit(tt.read(folder / "healthy.csv"), limits=LIMITS_C, horizon=400).save(folder / "loop.twin")
    return folder


def test_forecast_tells_the_time_to_the_limit_and_writes_its_files(thermotwin, folder):
    files = ["--report", "forecast.html", "--output", "curves.csv"]
    result = thermotwin("forecast", "fan.csv", "--model", "loop.twin", "--at", 1750, *files, cwd=folder)
    assert result.returncode == 1
    assert "From 1750 s" in result.stdout
    assert "in about" in result.stdout
    assert "90% interval" in (folder / "forecast.html").read_text()
    assert tt.read(folder / "curves.csv").time[[0, -1]].tolist() == [1750, 2150]


@pytest.mark.parametrize(
    ("limit", "status", "answer"),
    [(20, 1, "t_out (°C) is at or above its limit of 20 °C."), (200, 0, "No limit is expected within 6.7 min")],
)
def test_a_limit_given_beside_a_saved_model_decides_the_answer(thermotwin, folder, limit, status, answer):
    limits = ["--limit", f"t_out={limit}", "--limit", "t_in=200"]
    result = thermotwin("forecast", "fan.csv", "--model", "loop.twin", "--at", 1750, *limits, cwd=folder)
    assert result.returncode == status
    assert answer in result.stdout


def test_a_forecaster_is_learnt_only_when_something_asks_for_one(folder):
    log = tt.read(folder / "fan.csv").rows(slice(150))
    assert tt.fit(log).horizon_s is None
    assert tt.fit(log, forecaster="default").horizon_s > 0


def test_results_are_looked_up_without_the_unit_in_a_channel_s_name(folder):
    monitor, log = tt.load(folder / "loop.twin"), tt.read(folder / "fan.csv")
    forecast, diagnosis = monitor.forecast(log), monitor.diagnose(log)
    assert forecast.time_to_limit("t_out") == forecast.time_to_limit("t_out (°C)")
    assert diagnosis.estimates["T_in"] is diagnosis.estimates["t_in (°C)"]
    with pytest.raises(KeyError, match="t_in"):
        forecast.mean["oil"]
    with pytest.raises(InputError, match="no limit for 'oil'"):
        forecast.time_to_limit("oil")


def test_a_plan_and_a_what_if_agree(thermotwin, folder):
    (folder / "plan.csv").write_text("seconds,power\n0,1400\n1000,0\n")

    def outlet(*options):
        result = thermotwin("forecast", "healthy.csv", "--model", "loop.twin", "--json", *options, cwd=folder)
        assert result.returncode == 0
        return json.loads(result.stdout)["sensors"]["t_out (°C)"]["mean"]

    full = outlet("--set", "power=1400")
    assert outlet("--plan", "plan.csv") == pytest.approx(full)
    assert full[-1] > outlet("--set", "power=0")[-1] + 10


@pytest.mark.parametrize(
    ("plan", "status", "message"),
    [
        ("seconds,power,fan_sped\n0,1400,0\n100,0,0\n", 0, "fan_sped is not used"),
        ("seconds,power\n0,n/a\n100,700\n200,0\n", 0, "no number for power at 0 s"),
        ("seconds,power,ambient\n0,,20\n100,,21\n", 2, "no number for power"),
        ("time,power\n10:00:00,1400\n10:02:00,0\n", 2, "the forecast ends at 400 s"),
        ("time,power\n2026-03-13 10:00,1400\n2026-03-13 10:02,0\n", 2, "the log has none"),
    ],
)
def test_no_part_of_a_plan_is_passed_over_in_silence(thermotwin, folder, tmp_path, plan, status, message):
    (tmp_path / "plan.csv").write_text(plan)
    result = thermotwin("forecast", "healthy.csv", "--model", "loop.twin", "--plan", tmp_path / "plan.csv", cwd=folder)
    assert result.returncode == status
    assert message in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["forecast", "fan.csv", "--set", "t_in=3"], "no input of the model"),
        (["forecast", "fan.csv", "--at", "-5"], "Give a later --at"),
        (["forecast", "fan.csv", "--horizon", "60"], "learnt already"),
        (["forecast", "fan.csv", "--output", "fan.csv"], "among the files being read"),
        (["evaluate", "forecast", "fan.csv", "--horizon", "60"], "its own roles"),
    ],
)
def test_bad_usage_names_the_remedy(thermotwin, folder, arguments, message):
    result = thermotwin(*arguments, "--model", "loop.twin", cwd=folder)
    assert result.returncode == 2
    assert message in result.stderr


def test_evaluate_backtests_against_the_last_value(thermotwin, folder):
    options = ["--horizon", 40, "--origins", 60, "--json", "--report", "backtests.html"]
    result = json.loads(thermotwin("evaluate", "forecast", "healthy.csv", *options, cwd=folder).stdout)
    furthest = result["forecasters"]["default"]["sensors"]["t_out (°C)"]["leads"][-1]
    assert furthest["lead_s"] == 40
    assert furthest["rmse"] < 0.8 * furthest["last_value"]["rmse"]
    assert 0.7 < furthest["coverage"] <= 1
    assert "last value" in (folder / "backtests.html").read_text()


def test_a_backtest_sees_only_the_past_unless_it_is_told_the_load(folder):
    monitor, log = tt.load(folder / "loop.twin"), record(CoolingLoop(2), 5000, 10).log
    blind, told = (backtest(monitor, [log], origins=20, known_load=known) for known in (False, True))
    trials, origin = blind.sensors["t_out (°C)"], blind.origins[7]
    assert trials.mean[7, -1] == pytest.approx(monitor.forecast(log.rows(log.time <= origin)).mean["t_out (°C)"][-1])
    assert trials.true[7, -1] == np.interp(origin + 400, log.time, log["t_out"])
    assert told.sensors["t_out (°C)"].scores().rmse < 0.5 * trials.scores().rmse
    with pytest.raises(InputError, match="too few to check a forecast"):
        backtest(monitor, [log.rows(slice(30))])
