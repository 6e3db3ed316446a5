"""A cache that cannot be written costs time, and nothing else."""

import os
import subprocess
import sys

import pytest

MODULE = """
from thermotwin.core.kernels import kernel

@kernel()
def scaled(x):
    return {factor} * x

print(scaled(3), sum(scaled.stats.cache_hits.values()))
"""


def run(folder, prelude=""):
    blocked = folder / "a-file"
    blocked.touch()
    env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA")}
    env |= {"HOME": str(blocked), "XDG_CACHE_HOME": str(blocked)}
    command = [sys.executable, "-B", "-c", f"{prelude}\nimport module"]
    result = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
    assert not result.stderr
    return result.stdout.split()


def test_a_read_only_install_with_no_home_compiles_each_time(tmp_path):
    (tmp_path / "module.py").write_text(MODULE.format(factor=2))
    (tmp_path / "__pycache__").touch()  # not even root can make the folder now
    assert run(tmp_path) == ["6", "0"]


def test_a_full_disk_neither_fails_nor_revives_older_code(tmp_path):
    pytest.importorskip("resource")
    (tmp_path / "module.py").write_text(MODULE.format(factor=2))
    assert [run(tmp_path), run(tmp_path)] == [["6", "0"], ["6", "1"]]
    (tmp_path / "module.py").write_text(MODULE.format(factor=10))
    room_for_the_index_alone = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))"
    assert [run(tmp_path, room_for_the_index_alone), run(tmp_path)] == [["30", "0"], ["30", "0"]]
