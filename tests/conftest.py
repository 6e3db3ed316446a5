import os
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public_data():
    """Real logs, which are not part of the project."""
    folder = Path(os.environ.get("THERMOTWIN_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"the public measurements are not at {folder}")
    return folder


@pytest.fixture(scope="session")
def thermotwin():
    """Run the command line as a user does. It never shows a traceback."""

    def run(*arguments, **options):
        command = [sys.executable, "-m", "thermotwin", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=600, check=False, **options)
        assert "Traceback" not in result.stderr, result.stderr
        return result

    return run
