"""Checks on where results go, made before any long work."""

import os
from collections.abc import Iterable
from pathlib import Path

from thermotwin.core.errors import InputError

LOG_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx", ".xls")
RESULT_SUFFIXES = (".twin", ".html", ".htm", ".toml")


def check_destination(path: Path, reads: Iterable[Path] = (), suffixes: tuple[str, ...] = ()) -> None:
    """Refuse a place that cannot be written, or where the result would replace or join what is being read."""
    target = path.resolve()
    for source in (source.resolve() for source in reads):
        if _is_same(target, source) or (source in target.parents and _may_be_data(target)):
            raise InputError(f"Cannot write {path}: that is among the files being read. Name another place.")
    if os.path.isdir(target):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        raise InputError(f"Cannot write {path}: it is a folder. Name a file.")
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"Cannot write {path}: end its name with {' or '.join(suffixes)}.")
    if not os.access(target.parent, os.W_OK | os.X_OK):
        raise InputError(f"Cannot write {path}: its folder is missing or read-only. Name another place.")


def _is_same(target: Path, source: Path) -> bool:
    try:
        return target.samefile(source)  # also where names ignore case
    except OSError:
        return target == source


def _may_be_data(target: Path) -> bool:
    """Such as a compressed log, or a run's history."""
    suffix = target.suffix.lower()
    return suffix in LOG_SUFFIXES or (os.access(target, os.F_OK) and suffix not in RESULT_SUFFIXES)


def make_folder(path: Path) -> Path:
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {path}: {error.strerror}. Name another place.") from error
    return path.resolve()
