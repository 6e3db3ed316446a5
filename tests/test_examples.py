"""Every `sh` and `python` block of the manual runs as written: a page's blocks in order, in an empty folder."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCKS = {
    page.name: blocks
    for page in sorted(ROOT.glob("docs/*.md"))
    if (blocks := re.findall(r"^```(sh|python)\n(.*?)^```", page.read_text(encoding="utf-8"), re.M | re.S))
}
# Status 1 means that events were found, which is what most examples show.
STRICT = "trap 'status=$?; [ $status -le 1 ] || exit $status' ERR\n"


def shell(script):
    with subprocess.Popen(["bash", "-c", STRICT + script + "\nexit 0"], start_new_session=True) as process:
        try:
            return process.wait(600)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)


@pytest.mark.parametrize("page", BLOCKS)
def test_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, code in BLOCKS[page]:
        if language == "sh":
            assert shell(code) == 0, code
        else:
            exec(code, names)
