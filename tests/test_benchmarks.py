"""The benchmarks still run, and measure what they say."""

import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


@pytest.fixture
def measure(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    return import_module("benchmarks.measure")


def test_every_module_imports_and_every_topic_can_run(measure):
    found = {
        each.name: import_module(f"benchmarks.{each.name}") for each in pkgutil.iter_modules([ROOT / "benchmarks"])
    }
    assert all(callable(found[topic].main) for topic in found["__main__"].TOPICS)


def test_a_commands_memory_is_its_own(measure):
    bare, large = (measure.python("-c", f"b'x' * ({mib} << 20)", once=True).peak_mib for mib in (0, 200))
    assert bare < 50 and large - bare == pytest.approx(200, abs=20)


def test_a_command_that_fails_is_not_timed(measure):
    with pytest.raises(SystemExit, match="ZeroDivisionError"):
        measure.python("-c", "1 / 0")


def test_an_unknown_topic_is_refused_before_any_work():
    command = [sys.executable, "-m", "benchmarks", "start", "warp"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout) == (2, "") and "warp" in result.stderr
