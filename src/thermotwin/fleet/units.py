"""Which units a fleet's folder holds."""

from pathlib import Path

from thermotwin.core.errors import InputError


def units_in(folder: Path) -> dict[str, Path]:
    """Each subfolder is a unit, in the order of their names."""
    try:
        units = {
            path.name: path for path in sorted(folder.iterdir()) if path.is_dir() and not path.name.startswith(".")
        }
    except OSError as error:
        raise InputError(f"Cannot read the fleet {folder}: {error.strerror}. Name a folder of subfolders.") from error
    if not units:
        raise InputError(f"{folder} has no subfolders. In a fleet, each unit's logs lie in a subfolder of their own.")
    return units
