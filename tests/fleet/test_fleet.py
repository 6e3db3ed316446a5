import json
import re
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import unquote

import pytest

from thermotwin.core.errors import DeviceError, InputError
from thermotwin.fleet import executors
from thermotwin.formats.writer import write_log
from thermotwin.machines.cooling_loop import CoolingLoop
from thermotwin.machines.machine import Spell, record

FAULTS = {"a": None, "b #2": "open:t_in", "c": "fan", "d": None}
RANKED = [("c", "equipment"), ("b #2", "sensor"), ("e", "failed"), ("a", "none"), ("d", "none")]
# A worker with this preload is killed in the middle of its first unit, as it is about to finish a file.
DOOMED = "import os, signal; os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)"


@pytest.fixture(scope="module")
def home(tmp_path_factory, thermotwin):
    """Healthy and later logs of four units, a fifth whose files are bad, and the models that `fit --fleet` made."""
    folder = tmp_path_factory.mktemp("fleet")
    for name in (*FAULTS, "e"):
        for month in ("may", "june"):
            (folder / month / name).mkdir(parents=True)
            (folder / month / name / "log.csv").write_text("")
    for seed, (name, fault) in enumerate(FAULTS.items()):
        spells = [Spell(fault, 2000)] if fault else []
        write_log(folder / "may" / name / "log.csv", record(CoolingLoop(seed), 14400, 4).log)
        write_log(folder / "june" / name / "log.csv", record(CoolingLoop(seed + 10), 3600, 4, spells=spells).log)
    fitted = thermotwin("fit", "may", "--fleet", "--output", "models", "--workers", 2, cwd=folder)
    assert fitted.returncode == 2
    assert "4 of 5 units have a model" in fitted.stdout
    return folder


def diagnose(thermotwin, home, name, *options):
    line = f"diagnose june --fleet --model models --json --report {name}.html --output {name}"
    result = thermotwin(*line.split(), *options, cwd=home)
    assert result.returncode == 2, result.stderr
    return json.loads(result.stdout)["units"]


@pytest.fixture(scope="module")
def local(thermotwin, home):
    return diagnose(thermotwin, home, "local", "--workers", 2)


def test_the_summary_ranks_the_units_and_links_to_their_reports(local, home):
    assert [(unit["unit"], unit["verdict"]) for unit in local] == RANKED
    links = re.findall(r'<a href="([^"#]+)">([^<]+)</a>', (home / "local.html").read_text())
    assert [name for _, name in links] == ["c", "b #2", "a", "d"]
    assert all((home / unquote(path)).is_file() for path, _ in links)


def test_a_rerun_keeps_the_results_and_does_only_what_is_missing(thermotwin, home, local):
    (home / "local_units" / "c.html").unlink()
    again = diagnose(thermotwin, home, "local")
    assert [unit["unit"] for unit in again if not unit["reused"]] == ["c", "e"]
    assert [unit | {"reused": False} for unit in again] == local


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("diagnose june may --fleet --model models", "one folder"),
        ("diagnose june/a --fleet --model models", "no subfolders"),
        ("diagnose june --fleet --model nothing.twin", "nothing.twin"),
        ("fit may --fleet --output may/models", "inside the fleet"),
    ],
)
def test_a_mistake_that_all_units_share_is_one_message(thermotwin, home, line, message):
    result = thermotwin(*line.split(), cwd=home)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


def test_a_scheduler_that_does_not_answer_is_a_clear_error(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(executors, "CONNECT_S", 0.5)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = "{}:{}".format(*silent.getsockname())
        with pytest.raises(DeviceError, match="No Dask scheduler answers"), executors.executor(f"tcp://{address}"):
            pass
        with pytest.raises(InputError, match="tcp://HOST:PORT"), executors.executor(f"pigeon://{address}"):
            pass


def test_a_dask_cluster_that_loses_a_worker_gives_the_local_results(thermotwin, home, local, tmp_path):
    distributed = pytest.importorskip("distributed")
    contact = tmp_path / "scheduler.json"
    (tmp_path / "doomed.py").write_text(DOOMED)
    shared = f"--host 127.0.0.1 --no-dashboard --dashboard-address 127.0.0.1:0 --scheduler-file {contact.name}".split()

    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *shared]
            process = stack.enter_context(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        worker = ("worker", "--no-nanny", "--nthreads", "1", "--local-directory", ".")
        survivor, doomed = start(*worker), start(*worker, "--preload", "doomed.py")
        with distributed.Client(scheduler_file=str(contact), timeout=120) as client:
            client.wait_for_workers(2, timeout=120)
            address = client.scheduler.address
        shutil.move(home / "june" / "e", home / "e")  # so that each task writes a file, which is what kills
        stack.callback(shutil.move, home / "e", home / "june" / "e")
        line = f"diagnose june --fleet --model models --json --report dask.html --output dask --scheduler {address}"
        result = thermotwin(*line.split(), cwd=home)
        assert (doomed.wait(60), survivor.poll()) == (-signal.SIGKILL, None)

    assert result.returncode == 1
    assert json.loads(result.stdout)["units"] == [unit for unit in local if not unit["problem"]]
    for name in FAULTS:
        for written in (f"{{}}/{name}.csv", f"{{}}_units/{name}.html"):
            assert (home / written.format("dask")).read_bytes() == (home / written.format("local")).read_bytes()
