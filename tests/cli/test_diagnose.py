import json
import sys

import numpy as np
import polars as pl
import pytest

import thermotwin as tt
from thermotwin.cli.app import main
from thermotwin.formats.writer import write_log
from thermotwin.machines.cooling_loop import CoolingLoop
from thermotwin.machines.machine import Spell, record
from thermotwin.report.delivery import deliver


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("diagnose")
    write_log(folder / "healthy.csv", record(CoolingLoop(0), 14400, 2).log)
    write_log(folder / "well.csv", record(CoolingLoop(1), 3600, 2).log)
    faulty = record(CoolingLoop(2), 14400, 2, spells=[Spell("open:t_in", 11000, 11600), Spell("fan", 13000)])
    write_log(folder / "faulty.csv", faulty.log)
    write_log(folder / "truth.csv", faulty.truth)
    tt.fit([tt.read(folder / "healthy.csv")]).save(folder / "model.twin")
    (folder / "empty.csv").touch()
    (folder / "short.csv").write_text("time_s,t_in (°C)\n0,20\n1,21\n2,22\n")
    (folder / "other.csv").write_text("time_s,oil (°C)\n0,20\n1,21\n2,22\n")
    (folder / "damaged.twin").write_bytes((folder / "model.twin").read_bytes()[:2000])
    return folder


@pytest.fixture
def cli(files, monkeypatch, capsys):
    """The command line in this process, which is much quicker than a new one: (status, output, errors)."""

    def run(line, *more):
        monkeypatch.chdir(files)
        monkeypatch.setattr(sys, "argv", ["thermotwin", *line.split(), *map(str, more)])
        with pytest.raises(SystemExit) as exit_:
            main()
        return exit_.value.code, *capsys.readouterr()

    return run


def verdicts(output):
    return {(event["verdict"], event["kind"]) for event in json.loads(output)["events"]}


def test_fit_shows_the_roles_and_each_sensor_and_keeps_the_limits(cli, tmp_path):
    status, output, _ = cli("fit healthy.csv --limit t_out=65 --horizon 120 --output", tmp_path / "m.twin")
    assert status == 0
    assert all(text in output for text in ("temperatures", "p_in", "Smallest detectable fault", "Vouched for by"))
    assert list(tt.load(tmp_path / "m.twin").limits.values()) == [65]

    status, output, _ = cli("fit well.csv --json --from", tmp_path / "m.twin", "--output", tmp_path / "n.twin")
    described = json.loads(output)
    assert list(described["limits"].values()) == [65]
    assert [0 < sensor["error"] < 1 for sensor in described["sensors"]] == [True, True]


def test_a_healthy_log_exits_with_0(cli):
    status, output, _ = cli("diagnose well.csv --model model.twin")
    assert (status, output) == (0, "No fault was found in the sensors or the equipment.\n")


@pytest.mark.parametrize("healthy", ["--model model.twin", "--healthy healthy.csv", "--healthy-until 10800"])
def test_each_way_of_saying_what_is_healthy_finds_both_faults(cli, healthy):
    status, output, _ = cli(f"diagnose faulty.csv --json --limit t_out=65 {healthy}")
    assert status == 1
    assert {("sensor", "open"), ("equipment", "overheating"), ("equipment", "limit")} <= verdicts(output)


def test_files_without_dates_follow_each_other(cli):
    _, output, errors = cli("diagnose well.csv faulty.csv --model model.twin --json")
    (dead,) = (event for event in json.loads(output)["events"] if event["kind"] == "open")
    assert "3600 s is added" in errors
    assert (dead["raised"], dead["end"]) == pytest.approx((3600 + 11000, 3600 + 11600), abs=10)


def test_a_limit_is_in_the_unit_of_the_diagnosed_log(cli, files, tmp_path):
    log = tt.read(files / "faulty.csv")
    columns = {name.replace("°C", "°F"): log[name] * 1.8 + 32 if "°C" in name else log[name] for name in log.channels}
    write_log(tmp_path / "fahrenheit.csv", tt.Log(log.time, columns))
    _, output, _ = cli("diagnose --model model.twin --limit t_out=149", tmp_path / "fahrenheit.csv")
    assert "its 149.0 °F limit" in output


def test_the_paper_s_methods_are_chosen_by_name(cli, tmp_path):
    assert cli("fit healthy.csv --learner elm --trials 0 --rule three-sigma -o", tmp_path / "m.twin")[0] == 0
    twin = tt.load(tmp_path / "m.twin").twin
    assert twin.narx.settings.learner == "elm"
    assert twin.three_sigma


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_the_output_replaces_only_a_broken_sensor_s_readings(cli, files, tmp_path, name):
    assert cli("diagnose faulty.csv --model model.twin --output", tmp_path / name)[0] == 1
    table = (pl.read_csv if name.endswith("csv") else pl.read_parquet)(tmp_path / name)
    time, validated, quality = (table[:, column].to_numpy() for column in range(3))
    replaced = quality == "substituted"
    assert replaced[(time > 11010) & (time < 11600)].all()
    assert not replaced[(time < 11000) | (time > 12000)].any()
    assert np.abs(validated - tt.read(files / "truth.csv")["t_in"])[replaced].max() < 2
    assert np.array_equal(validated[~replaced], tt.read(files / "faulty.csv")["t_in"][~replaced])


def test_small_chunks_give_the_same_events_and_file(files, tmp_path):
    monitor, log = tt.load(files / "model.twin"), tt.read(files / "faulty.csv")
    chunks = (log.rows(slice(start, start + 333)) for start in range(0, len(log), 333))
    outcome = deliver(monitor, chunks, tmp_path / "report.html", tmp_path / "chunks.csv")
    deliver(monitor, [log], output=tmp_path / "whole.csv")
    assert outcome.events == monitor.diagnose(log).events
    assert np.allclose(*(pl.read_csv(tmp_path / name)[:, 1] for name in ("chunks.csv", "whole.csv")))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("diagnose faulty.csv", "--healthy-until"),
        ("diagnose missing.csv --healthy healthy.csv", "missing.csv"),
        ("diagnose empty.csv --model model.twin", "empty"),
        ("diagnose other.csv --model model.twin", "t_in"),
        ("diagnose faulty.csv --model damaged.twin", "damaged"),
        ("diagnose faulty.csv --healthy short.csv", "3 rows"),
        ("diagnose faulty.csv --model model.twin --healthy healthy.csv", "Leave out --model"),
        ("diagnose faulty.csv --model model.twin --temperature t_in", "Leave out --model"),
        ("diagnose faulty.csv --model model.twin --limit oil=90", "no channel 'oil'"),
        ("diagnose faulty.csv --model model.twin --workers 2", "--fleet"),
        ("diagnose faulty.csv --healthy-until noon", "counts seconds"),
        ("diagnose faulty.csv --healthy-until 0", "No row lies before"),
        ("fit short.csv", "3 rows"),
        ("fit healthy.csv --learner magic", "magic"),
        ("fit healthy.csv --epochs 3", "--forecaster sttr"),
    ],
)
def test_bad_input_gets_one_message_and_overwrites_nothing(cli, tmp_path, line, message):
    options = {"--output": "old.twin"} if line.startswith("fit") else {"--report": "old.html", "--output": "old.csv"}
    for name in options.values():
        (tmp_path / name).write_text("precious")
    status, output, errors = cli(line, *(part for flag, name in options.items() for part in (flag, tmp_path / name)))
    assert (status, output) == (2, "")
    assert message in errors.splitlines()[-1]
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"] * len(options)


@pytest.mark.parametrize(
    "line",
    [
        "diagnose faulty.csv --model model.twin --output faulty.csv",
        "diagnose faulty.csv --healthy healthy.csv --output healthy.csv",
        "diagnose faulty.csv --model model.twin --report well.csv",
        "diagnose faulty.csv --model model.twin --output well.csv --report nowhere/report.html",
        "fit healthy.csv --output well.csv",
    ],
)
def test_a_result_never_takes_a_log_s_place(cli, files, line):
    before = {path: path.read_bytes() for path in files.iterdir()}
    status, _, errors = cli(line)
    assert status == 2
    assert "Cannot write" in errors
    assert {path: path.read_bytes() for path in files.iterdir()} == before


def test_simulate_writes_the_log_and_the_truth(cli, tmp_path):
    line = "simulate cooling-loop --duration 100 --fault open:t_in@20-30 --fault fan --output"
    assert cli(line, tmp_path / "run.csv")[0] == 0
    log, truth = tt.read(tmp_path / "run.csv"), tt.read(tmp_path / "run.truth.csv")
    assert (len(log), (log["t_in"] == 0).sum(), truth["open:t_in"].sum(), truth["fan"].sum()) == (500, 50, 50, 250)
    for fault in ("pump", "fan@soon", "fan@200", "fan@30-20"):
        assert cli(f"simulate cooling-loop --duration 100 --fault {fault} -o", tmp_path / "no.csv")[0] == 2


def test_the_demo_tells_its_three_stories_and_nothing_else(thermotwin, tmp_path):
    result = thermotwin("demo", "--json", cwd=tmp_path)
    assert result.returncode == 0
    events = json.loads(result.stdout)["events"]
    blamed = [(event["kind"], *event["channels"]) for event in events if event["verdict"] == "sensor"]
    assert blamed == [("open", "t_in"), ("stuck", "t_in")]
    assert {("equipment", "overheating"), ("equipment", "masked_overheating")} <= verdicts(result.stdout)
    assert (tmp_path / "thermotwin-demo" / "report.html").is_file()


def test_turbine_t06_s_report_leads_with_its_generator_sensors(cli, public_data, tmp_path):
    testing, training = (public_data / "edp-wind" / f"Turbine_idT06_{part}.csv" for part in ("testing", "training"))
    status, output, _ = cli("diagnose", testing, "--healthy", training, "--report", tmp_path / "t06.html")
    assert status == 1
    assert "All at once, from 2016-07-20 14:30" in output.split("sensors failed")[1].splitlines()[1]
    first_finding = (tmp_path / "t06.html").read_text().split('class="finding"')[1]
    assert all(text in first_finding for text in (">sensor<", "205.0 °C", "Gen_Phase1", "Gen_Phase2", "Gen_Phase3"))
