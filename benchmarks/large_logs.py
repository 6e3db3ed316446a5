"""`fit` and `diagnose` on a simulated log that is larger than they may hold.

Twenty million rows take about ten minutes, and 7 GB of temporary disk space. The peer only copies the file, with
Polars' streaming engine, so it is a floor and no rival.
"""

import argparse
from collections.abc import Iterator
from contextlib import chdir
from tempfile import TemporaryDirectory

from benchmarks.inputs import LOADS, SENSORS, chunks
from benchmarks.measure import python, table, verb
from thermotwin.formats.writer import write_chunks

COPY = "import polars; polars.scan_{0}('log.{0}').sink_{0}('out.{0}')"


def costs(rows: int) -> Iterator[list[object]]:
    for kind in ("csv", "parquet"):
        with TemporaryDirectory() as folder, chdir(folder):
            write_chunks(f"log.{kind}", chunks(rows, faulty=True))
            yield [
                kind,
                verb(f"fit log.{kind} -o model.twin"),
                verb(f"diagnose log.{kind} --model model.twin -o out.{kind} --report report.html"),
                python("-c", COPY.format(kind)),
            ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    rows = parser.parse_args().rows
    tasks = ["`fit`", "`diagnose --output --report`", "Polars copies it"]
    table([f"{rows:,} rows of {SENSORS + LOADS} channels", *tasks], costs(rows))


if __name__ == "__main__":
    main()
