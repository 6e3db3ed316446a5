"""What a user chooses of the inverter paper's method."""

import itertools
import math
import operator
import re
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Literal, get_args

from thermotwin.core.errors import InputError

Variant = Literal["m1", "m2", "m3", "m4", "m5"]
Augmenter = Literal["gan", "dcgan", "rtdg"]
Selector = Literal["none", "rf", "gmrf"]

BRANCHES: dict[Variant, tuple[str, ...]] = {
    "m1": ("transformer",),
    "m2": ("spatial",),
    "m3": ("temporal",),
    "m4": ("spatial", "temporal"),
    "m5": ("spatial", "temporal"),
}
COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
MOST_TRIALS = 256

# For each setting that can be searched: its default, then what `search` also tries.
GRID: dict[str, tuple[float, ...]] = {
    "learning_rate": (0.03, 0.01),
    "hidden": (32, 16),
    "batch_size": (64, 128),
    "window": (16, 8),
    "dropout": (0.1, 0.0),
}
_RANGES = {
    "learning_rate": (1e-6, 10.0),
    "hidden": (2, 512),
    "batch_size": (1, 65536),
    "window": (2, 256),
    "dropout": (0.0, 0.9),
    "keep": (0, 10_000),
    "epochs": (1, 10_000),
    "samples": (100, 200_000),
}


@dataclass(frozen=True)
class Condition:
    """A test of one channel, in the log's own unit."""

    channel: str
    comparison: str
    level: float

    @classmethod
    def parse(cls, text: str) -> "Condition":
        if found := re.fullmatch(
            r"(.+?)(<=|>=|==|!=|<|>|=)\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)", text.strip()
        ):
            return cls(found[1].strip(), "==" if found[2] == "=" else found[2], float(found[3]))
        raise InputError(
            f"Cannot read the rare condition {text!r}. Write a channel, one of {' '.join(COMPARISONS)} and a number, "
            "such as 'line_v < 1200'."
        )

    def __str__(self) -> str:
        return f"{self.channel} {self.comparison} {self.level:g}"


@dataclass(frozen=True)
class Settings:
    """One point of the grid."""

    learning_rate: float
    hidden: int
    batch_size: int
    window: int
    dropout: float

    def __str__(self) -> str:
        return ", ".join(f"{name.replace('_', ' ')} {getattr(self, name):g}" for name in GRID)


@dataclass(frozen=True)
class Sttr:
    """The inverter paper's forecaster, to pass as `fit(..., forecaster=Sttr(...))`.

    Each of the five settings from `learning_rate` to `dropout` takes one value, or several to search. `search` also
    tries two standard values of each that is left out.
    """

    variant: Variant = "m5"
    rare: str | None = None  # the condition to generate windows of, such as "line_v < 1200"
    augment: Augmenter | None = None  # RTDG, when there is a rare condition
    select: Selector = "gmrf"
    keep: int = 8  # channels that selection keeps, besides the forecast temperatures
    iqr: bool = False  # drop outliers from the training part
    search: bool = False
    learning_rate: float | Sequence[float] = ()
    hidden: int | Sequence[int] = ()
    batch_size: int | Sequence[int] = ()
    window: int | Sequence[int] = ()  # steps; the horizon is at most eight
    dropout: float | Sequence[float] = ()
    epochs: int = 120  # at most
    samples: int = 4000  # training windows, at most

    def __post_init__(self) -> None:
        for name, kind in (("variant", Variant), ("augment", Augmenter), ("select", Selector)):
            if (chosen := getattr(self, name)) not in get_args(kind) and (name, chosen) != ("augment", None):
                raise InputError(f"There is no {name} {chosen!r}. Choose from: {', '.join(get_args(kind))}.")
        if self.augment and not self.condition:
            raise InputError("Augmentation needs the rare condition to generate, such as --rare 'line_v < 1200'.")
        for name, (low, high) in _RANGES.items():
            whole = isinstance(low, int)
            for value in self._tried(name) if name in GRID else [getattr(self, name)]:
                if not (isinstance(value, Integral if whole else Real) and low <= float(value) <= high):
                    raise InputError(f"{name} is {value!r}. Give a {'whole ' * whole}number from {low:g} to {high:g}.")
        if any(hidden % 2 for hidden in self._tried("hidden")):
            raise InputError("Two attention heads share the hidden units. Give an even number of them.")
        if (trials := math.prod(len(self._tried(name)) for name in GRID)) > MOST_TRIALS:
            raise InputError(f"That grid has {trials} points. Give fewer values, for at most {MOST_TRIALS}.")
        _ = self.condition

    @property
    def condition(self) -> Condition | None:
        return None if self.rare is None else Condition.parse(self.rare)

    @property
    def augmenter(self) -> Augmenter | None:
        return self.augment or ("rtdg" if self.rare else None)

    @property
    def grid(self) -> list[Settings]:
        return [Settings(*point) for point in itertools.product(*map(self._tried, GRID))]

    def _tried(self, name: str) -> tuple:
        given = getattr(self, name)
        values = tuple(given) if isinstance(given, list | tuple) else (given,)
        return values or GRID[name][: None if self.search else 1]
