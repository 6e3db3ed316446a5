"""However a command ends, its status tells the truth, and it leaves no half-written file."""

import os
import signal
import subprocess
import sys

import pytest
from live import eventually, started

from thermotwin.cli import app

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses signals, limits and /dev/full")

# A verb that is caught in the middle of writing a file.
WRITING = """
import sys, time
from thermotwin.cli import app
from thermotwin.formats.atomic import replacing

def verb(**_):
    with replacing(sys.argv[1]) as file:
        file.write(b"new")
        print("writing", flush=True)
        time.sleep(600)

app._verbs = lambda package: verb
app.main()
"""


@pytest.fixture
def log(tmp_path):
    (path := tmp_path / "log.csv").write_text("time_s,t (°C)\n" + "".join(f"{i},{i % 7}\n" for i in range(50)), "utf-8")
    return path


@pytest.mark.parametrize("options", [[], ["--json"], ["--help"]])
def test_a_closed_pipe_is_quiet_and_is_not_taken_for_events(log, options):
    reader, writer = os.pipe()
    os.close(reader)
    with started("inspect", log, *options, stdout=writer, stderr=subprocess.PIPE) as process:
        os.close(writer)
        assert (process.stderr.read(), process.wait()) == ("", 141)


def test_a_result_that_meets_a_full_disk_is_one_error(log):
    with open("/dev/full", "w") as full, started("inspect", log, "--json", stdout=full, stderr=subprocess.PIPE) as p:  # noqa: PTH123
        [line] = p.stderr.readlines()
        assert "No space left" in line and p.wait() == 2


def test_a_terminal_without_a_degree_sign_gets_its_result(thermotwin, log):
    assert thermotwin("inspect", log, env=os.environ | {"PYTHONIOENCODING": "ascii"}).returncode == 0


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_file_that_does_not_fit_leaves_the_old_one(thermotwin, tmp_path, suffix):
    import resource

    (old := tmp_path / f"log{suffix}").write_text("old")
    result = thermotwin(
        *("simulate", "block", "--duration", 600, "--output", old),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": "1"},
    )
    assert result.returncode == 2 and f"Cannot write {old}" in result.stderr
    assert list(tmp_path.iterdir()) == [old] and old.read_text() == "old"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_old_file_and_no_draft(tmp_path, number):
    (old := tmp_path / "result").write_text("old")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WRITING, old], **pipes) as process:
        eventually(process.stdout.readline)
        process.send_signal(number)
        assert (process.stderr.read(), process.wait()) == (b"", 128 + number)
    assert list(tmp_path.iterdir()) == [old] and old.read_text() == "old"


@pytest.mark.parametrize(("error", "text"), [(MemoryError(), "not enough memory"), (KeyError("k"), "report it")])
def test_a_failure_is_not_taken_for_events(monkeypatch, capsys, error, text):
    def fail(package):
        raise error

    monkeypatch.setattr(app, "_verbs", fail)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    with pytest.raises(SystemExit) as ending:
        app.main()
    assert ending.value.code == 3 and text in capsys.readouterr().err
