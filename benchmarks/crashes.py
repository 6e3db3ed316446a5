"""Runs ended by `kill -9` at random moments, while they heat, alarm and trip. What survives each one?"""

import argparse
import random
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from benchmarks.measure import table
from thermotwin.core.request import Request
from thermotwin.devices.served import Served, serve
from thermotwin.historian.history import History
from thermotwin.machines.block import Block

PERIOD_S = 0.1
PATIENCE_S = 120.0


class Round(NamedTuple):
    opens: bool
    lost_s: float  # from the last stored row to the kill
    alarms: int  # that the run had announced, and that stood
    alarms_lost: int
    tripped: bool  # or heating, which the next run must turn into a trip
    trip_lost: bool
    resumed: bool  # the next run heated by itself


def wait_for(condition) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("the run did not get there")
        time.sleep(0.01)


class Run:
    def __init__(self, folder: Path) -> None:
        began, self.history = time.time(), History(folder / "data")
        command = ["run", folder / "asset.toml", "--data", folder / "data", "--enable-heaters", "--start"]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "thermotwin", *command], stdout=subprocess.PIPE, text=True
        )
        try:
            wait_for(lambda: (status := self.history.status()) and status.written > began and status.periods >= 5)
        except BaseException:
            self.process.kill()
            raise

    def ask(self, action: str) -> bool:
        return self.history.ask(Request(action, "benchmark"), PATIENCE_S).outcome == "applied"


def heat_and_kill(run: Run, served: Served, rng: random.Random) -> tuple[float, str, bool]:
    """Returns when it was killed, what it had printed, and whether it was tripped or heating."""
    try:
        wait_for(lambda: not run.history.status().trip or run.ask("reset"))
        run.ask("acknowledge")
        wait_for(lambda: run.ask("start"))
        if rng.random() < 0.2:
            run.ask("stop")
        time.sleep(rng.uniform(0, 1))
        if rng.random() < 0.7:
            served.simulator.switch(f"dead:t{rng.randint(1, 8)}", True)
        time.sleep(rng.uniform(0, 0.4))
        status = run.history.status()
        run.history.close()  # so that the next to open the file has to recover it
    finally:
        killed = time.time()
        run.process.kill()
    printed = run.process.communicate()[0]
    for fault in served.simulator.faults_on:
        served.simulator.switch(fault, False)
    return killed, printed, status.heating or status.trip is not None


def rounds(count: int, seed: int = 0) -> list[Round]:
    rng, results = random.Random(seed), []
    with tempfile.TemporaryDirectory() as name, serve(Block(), period_s=PERIOD_S) as served:
        folder, tables = Path(name), served.asset(control={"setpoint": 100}).to_table()
        for keys in tables["channels"].values():
            keys |= {"low_limit": 10, "alarm": {"off_delay_s": 0}} if keys["role"] == "temperature" else {}
        (folder / "asset.toml").write_text(served.asset(**tables).to_toml(), encoding="utf-8")
        run = Run(folder)
        for _ in range(count):
            killed, printed, tripped = heat_and_kill(run, served, rng)
            with closing(sqlite3.connect(folder / "data" / "history.sqlite")) as db:
                opens = db.execute("PRAGMA integrity_check").fetchone() == ("ok",)
            with History(folder / "data") as history:
                lost_s = killed - history.span()[1]
                last_word = dict(re.findall(r"alarm (\d+)  (\w+)", printed))
                said = [history.alarm(int(number)) for number, word in last_word.items() if word != "cleared"]
                lost = sum(alarm is None or alarm.cleared is not None for alarm in said)
            run = Run(folder)
            after = run.history.status()
            results.append(Round(opens, lost_s, len(said), lost, tripped, tripped and not after.trip, after.heating))
        run.process.terminate()
        run.process.communicate()
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=50)
    results = rounds(parser.parse_args().rounds)
    total = Round(*map(sum, zip(*results, strict=True)))
    lost = (f"{max(each.lost_s for each in results):.2f} s", f"{total.alarms_lost} of {total.alarms}")
    table(
        ["Kills", "History opened", "Most readings lost", "Alarms lost", "Trips lost", "Heat resumed"],
        [[len(results), total.opens, *lost, f"{total.trip_lost} of {total.tripped}", total.resumed]],
    )


if __name__ == "__main__":
    main()
