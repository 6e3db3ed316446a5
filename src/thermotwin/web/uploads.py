"""Reports on uploaded logs. `thermotwin diagnose` makes each in a process of its own, with a time limit."""

import asyncio
import json
import re
import secrets
import shutil
import sys
import time
from collections import deque
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from fastapi import HTTPException, UploadFile
from fastapi.concurrency import run_in_threadpool

from thermotwin.core.errors import InputError

MOST_UPLOAD_MB = 100
MOST_REPORTS = 10
LONGEST_S = 600.0


@dataclass(frozen=True)
class Report:
    id: str
    user: str
    name: str
    time: float
    conclusion: str
    events: list[dict]
    html: bytes

    @property
    def url(self) -> str:
        return f"/reports/{self.id}"


class Reports:
    """The newest few, in memory. The uploaded files are deleted as soon as they are read."""

    def __init__(self) -> None:
        self._kept: deque[Report] = deque(maxlen=MOST_REPORTS)
        self._busy = asyncio.Lock()

    def of(self, user: str) -> list[Report]:
        return [report for report in list(self._kept) if report.user == user]

    async def make(self, user: str, log: UploadFile, judge: UploadFile | Path) -> Report:
        """`judge` is a healthy log or a model."""
        if self._busy.locked():
            raise HTTPException(429, "Another log is being diagnosed. Try again in a moment.")
        async with self._busy:
            with TemporaryDirectory(prefix="thermotwin-upload-") as name:
                folder = Path(name)
                saved = await _save(log, folder, "log")
                by = (
                    f"--model={judge}"
                    if isinstance(judge, Path)
                    else f"--healthy={await _save(judge, folder, 'healthy')}"
                )
                found = await _diagnose(folder, str(saved), by, "--report=report.html")
                html = (folder / "report.html").read_bytes()
        report = Report(
            secrets.token_hex(12), user, saved.name, time.time(), found["conclusion"], found["events"], html
        )
        self._kept.appendleft(report)
        return report


async def _save(upload: UploadFile, folder: Path, part: str) -> Path:
    """Under a name that leads nowhere else, and keeps its suffix. The path that comes back is relative."""
    name = re.sub(r"[^\w .-]", "_", upload.filename or "")[-60:].lstrip(". ") or "log.csv"
    (folder / part).mkdir()
    with (folder / part / name).open("wb") as file:
        await run_in_threadpool(shutil.copyfileobj, upload.file, file)
    return Path(part, name)


async def _diagnose(folder: Path, *arguments: str) -> dict:
    # With -P, Python imports nothing from the folder of uploads.
    command = (sys.executable, "-P", "-m", "thermotwin", "diagnose", "--json", *arguments)
    pipe = asyncio.subprocess.PIPE
    child = await asyncio.create_subprocess_exec(*command, cwd=folder, stdin=pipe, stdout=pipe, stderr=pipe)
    try:
        output, errors = await asyncio.wait_for(child.communicate(b""), LONGEST_S)
    except TimeoutError:
        raise InputError("This log takes too long here. Run `thermotwin diagnose` on it.") from None
    finally:
        if child.returncode is None:
            child.kill()
            await child.wait()
    if child.returncode not in (0, 1) or not output:
        reason = errors.decode(errors="replace").partition("error: ")[2].strip()
        raise InputError(reason or "This log could not be diagnosed here. Run `thermotwin diagnose` on it to see why.")
    return json.loads(output)
