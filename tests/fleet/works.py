"""Work for the fleet's tests, in a module that worker processes can import."""

from dataclasses import dataclass
from pathlib import Path

from thermotwin.core.errors import InputError


@dataclass(frozen=True)
class Count:
    folder: Path
    output: Path
    factor: int

    def __call__(self):
        size = self.factor * sum(file.stat().st_size for file in self.folder.iterdir())
        if not size:
            raise InputError(f"{self.folder} is empty.")
        self.output.write_text(str(size))
        return {"bytes": size}
