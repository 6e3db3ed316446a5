"""What a command loads, and when: nothing heavy for help, no kernel twice, and none in the middle of a run."""

import os
import signal
import subprocess
import sys

import pytest
from live import alarm_of, ask, asset_of, eventually

import thermotwin as tt
from thermotwin.diagnosis import scores, signs
from thermotwin.formats.writer import write_log
from thermotwin.historian.history import History
from thermotwin.learners import forest
from thermotwin.machines.block import CURRENT, HEATERS, SENSORS, Block, commissioning
from thermotwin.machines.machine import record

TRAINING = {"lightgbm", "optuna", "sklearn", "torch", "xgboost"}
NUMERICAL = TRAINING | {"numba", "numpy", "onnxruntime", "pandas", "plotly", "polars", "scipy"}
# Numba takes this lock both to compile a kernel and to load one from its cache.
WATCHED_RUN = """
import sys
from numba.core import event
from thermotwin import Asset
from thermotwin.runtime.run import run

loads = event.RecordingListener()
event.register("numba:compiler_lock", loads)
counts = []
try:
    run(Asset.load(sys.argv[1]), sys.argv[2], enable_heaters=True, start_heat=True,
        announce=lambda line: counts.append(len(loads.buffer)))
except KeyboardInterrupt:
    print(counts[0], len(loads.buffer))
"""


@pytest.fixture(scope="module")
def block(tmp_path_factory):
    folder, log = tmp_path_factory.mktemp("block"), record(Block(), 7200, 2.0, drive=commissioning()).log
    monitor = tt.fit(log, temperatures=SENSORS, heaters=HEATERS, current=CURRENT, limits={"t1": 150})
    monitor.save(folder / "block.twin")
    write_log(folder / "log.csv", log.rows(slice(200)))
    return folder


def imported(thermotwin, *arguments):
    result = thermotwin(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert result.returncode in (0, 1), result.stderr
    return {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_help_imports_no_numerical_library(thermotwin):
    assert imported(thermotwin, "--help") & {"typer", *NUMERICAL} == {"typer"}


def test_a_saved_model_needs_no_training_library(thermotwin, block):
    modules = imported(thermotwin, "diagnose", block / "log.csv", "--model", block / "block.twin")
    assert modules & {"numba", "plotly", *TRAINING} == {"numba"}


def test_a_saved_model_runs_on_the_kernels_that_fitting_compiled(block):
    tt.load(block / "block.twin").diagnose(tt.read(block / "log.csv"))
    assert [len(kernel.signatures) for kernel in (signs.advance_signs, scores.advance_scores)] == [1, 1]
    assert len(forest._walk.signatures) <= 1


def test_compiling_is_announced_once_and_only_when_it_happens(thermotwin, tmp_path):
    env = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    what_if = ("simulate", "what-if", "--plant", "paper", "--controller", "pid", "--setpoint", "100")
    said = [thermotwin(*what_if, env=env).stderr.count("Compiling") for _ in range(2)]
    assert said == [1, 0]


def test_no_kernel_is_compiled_or_loaded_once_a_run_has_begun(block, tmp_path):
    channels = {channel.name: channel.table() for channel in Block.channels}
    keys = {"speed": 100, "period_s": 2, "model": str(block / "block.twin"), "control": {"setpoint": 100}}
    asset = asset_of({"type": "simulated", "machine": "block"}, channels, **keys)
    (tmp_path / "block.toml").write_text(asset.to_toml(), encoding="utf-8")
    command = [sys.executable, "-c", WATCHED_RUN, tmp_path / "block.toml", tmp_path / "data"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run, History(tmp_path / "data") as history:
        try:
            eventually(lambda: (status := history.status()) and status.forecast and status.periods > 100)
            for fault, kind in (("open:u3", "heater_open"), ("dead:t5", "open")):
                assert ask(history, "fault", text=fault, value=1).outcome == "applied"
                alarm_of(history, kind)
        finally:
            run.send_signal(signal.SIGINT)
        before, after = map(int, run.stdout.read().split())
    assert 0 < before == after
