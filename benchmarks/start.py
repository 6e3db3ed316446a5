"""How soon a command answers, beside the imports that any other program for the job would need."""

import os
from collections.abc import Iterator
from tempfile import TemporaryDirectory

from benchmarks.inputs import SIZES, log_file, model_file
from benchmarks.measure import Cost, python, table, verb


def rows() -> Iterator[tuple[str, Cost]]:
    yield "`thermotwin --help`", verb("--help")
    yield '… `python -c "import numpy"`', python("-c", "import numpy")
    diagnose = f"diagnose {log_file(SIZES[0], 'faulty')} --model {model_file()}"
    with TemporaryDirectory() as cache:
        env = os.environ | {"NUMBA_CACHE_DIR": cache}
        yield f"`diagnose --model`, {SIZES[0]:,} rows, the first time ever", verb(diagnose, cold=True, env=env)
        yield "The same from then on", verb(diagnose, env=env)
    yield '… `python -c "import sklearn.ensemble"`', python("-c", "import sklearn.ensemble")


def main() -> None:
    table(["Command", "Time, memory"], rows())
