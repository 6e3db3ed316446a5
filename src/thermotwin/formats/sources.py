"""The files behind a path: a folder's logs, an archive's members, and what a compressed file holds."""

import bz2
import gzip
import lzma
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path, PurePath
from typing import IO, Any

from thermotwin.core.errors import InputError
from thermotwin.formats.options import GB, MOST_BYTES, MOST_EXPANSION, MOST_FILES

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

ZIP = b"PK\x03\x04"
FREE_BYTES = 16_000_000  # an archive may always hold this much, however small it is
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_SURELY_LOGS = re.compile(r"\.(?:csv|tsv|parquet|xls[xmb]?|ods)(?:\.gz)?$", re.I)
_NEVER_LOGS = re.compile(
    r"\.(?:twin|toml|json|ya?ml|ini|md|html?|pdf|docx?|png|jpe?g|svg|py|ipynb|db|sqlite|bak|truth\.\w+)$", re.I
)


@dataclass(frozen=True)
class Source:
    path: Path
    stored: int  # bytes on disk
    member: str | None = None  # of a zip archive
    optional: bool = False  # found in a folder or an archive, and perhaps no log at all

    @property
    def name(self) -> str:
        return f"{self.path}/{self.member}" if self.member else str(self.path)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The content, unpacked as it is read."""
        with ExitStack() as stack:
            file: Any = stack.enter_context(self.path.open("rb"))
            if self.member:
                file = stack.enter_context(stack.enter_context(zipfile.ZipFile(file)).open(self.member))
            start = file.peek(8)
            unpack = next((unpack for magic, unpack in _UNPACKERS.items() if start.startswith(magic)), None)
            yield stack.enter_context(unpack(file)) if unpack else file

    def check_size(self, unpacked: int, most: int = MOST_BYTES) -> None:
        if unpacked > most:
            raise InputError(f"it holds more than the limit of {most / GB:g} GB. Split it into smaller files.")
        if unpacked > max(FREE_BYTES, MOST_EXPANSION * self.stored):
            raise InputError(f"it unpacks to over {MOST_EXPANSION} times its size. If it is a log, unpack it first.")


def sources_of(paths: Paths) -> list[Source]:
    given = [paths] if isinstance(paths, str | os.PathLike) or not isinstance(paths, Iterable) else paths
    found: list[Source] = []
    for path in given:
        if not isinstance(path, str | os.PathLike):
            raise InputError(
                f"Give the path of a file or folder, not a {type(path).__name__}. For a table, use Log.from_frame."
            )
        try:
            found += islice(_within(Path(path).expanduser()), MOST_FILES + 1)
        except (OSError, zipfile.BadZipFile, NotImplementedError) as error:
            cause = getattr(error, "strerror", None) or f"the archive is damaged ({error})"
            raise InputError(f"Cannot read {path}: {cause}. Check the path and the file.") from error
        if len(found) > MOST_FILES:
            raise InputError(f"{path} brings the history to more than the limit of {MOST_FILES:,} files. Name fewer.")
    if not found:
        raise InputError("No log was given. Name a file or a folder.")
    return list(dict.fromkeys(found))


def _within(path: Path) -> Iterator[Source]:
    if not path.is_dir():
        yield from _in_file(path, optional=False)
        return
    files = list(
        islice((f for f in path.rglob("*") if _may_be_log(f.relative_to(path)) and f.is_file()), MOST_FILES + 1)
    )
    if not files:
        raise InputError(f"The folder {path} holds no log. Name a file, or a folder of CSV, Parquet or Excel files.")
    for file in sorted(files, key=_natural):
        yield from _in_file(file, optional=not _SURELY_LOGS.search(file.name))


def _in_file(path: Path, optional: bool) -> Iterator[Source]:
    size = path.stat().st_size
    if not path.is_file():
        raise InputError(f"{path} is a pipe or a device. Save the log to a file, and name that.")
    with path.open("rb") as file:
        members = zipfile.ZipFile(file).infolist() if file.read(4) == ZIP else None
    if members is None or any(m.filename.startswith("xl/") or m.filename == "mimetype" for m in members):
        yield Source(path, size, optional=optional)
        return
    members = [member for member in members if not member.is_dir() and _may_be_log(PurePath(member.filename))]
    if not members or any(member.flag_bits & 1 for member in members):
        raise InputError(f"The archive {path} holds no log, or is locked by a password. Unpack it, and name the log.")
    try:
        Source(path, size).check_size(sum(member.file_size for member in members))
    except InputError as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    for member in sorted(members, key=lambda member: _natural(member.filename)):
        unsure = len(members) > 1 and not _SURELY_LOGS.search(member.filename)
        yield Source(path, member.compress_size, member.filename, optional or unsure)


def _may_be_log(path: PurePath) -> bool:
    return not (_NEVER_LOGS.search(path.name) or any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts))


def _natural(path: object) -> str:
    """Sorts run2 before run10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
