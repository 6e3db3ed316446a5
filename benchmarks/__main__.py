"""Time each feature through each interface, beside its peers. It prints the tables of docs/speed.md."""

import argparse
import os
import platform
import re
import time
from contextlib import chdir, suppress
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

TOPICS = ("start", "reading", "monitor", "verbs", "steps", "forest", "live", "dashboard")
PEERS = ("pandas", "polars", "lightgbm", "scikit-learn", "onnxruntime")


def computer() -> str:
    processor = platform.machine()
    with suppress(OSError, TypeError):
        processor = re.search(r"model name\s*: (.+)", Path("/proc/cpuinfo").read_text())[1]
    peers = ", ".join(f"{name} {version(name)}" for name in PEERS)
    return f"{os.cpu_count()} cores of {processor}, {platform.system()}, Python {platform.python_version()}, {peers}."


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("topics", nargs="*", metavar="TOPIC", help=f"Any of {', '.join(TOPICS)}. All unless given.")
    topics = parser.parse_args().topics or TOPICS
    if unknown := set(topics) - set(TOPICS):
        parser.error(f"there is no topic {', '.join(sorted(unknown))}. Choose from {', '.join(TOPICS)}.")
    print(computer(), end="\n\n")
    began = time.monotonic()
    with TemporaryDirectory() as folder, chdir(folder):  # topics leave their inputs here for the next
        for topic in topics:
            print(f"## {topic}\n", flush=True)
            import_module(f"benchmarks.{topic}").main()
    print(f"That took {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
