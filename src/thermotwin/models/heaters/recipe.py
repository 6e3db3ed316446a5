"""The settings of the heater paper's detectors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from thermotwin.core.errors import InputError
from thermotwin.core.log import Log
from thermotwin.core.names import listed

NAMES = ("rule", "cnn", "bp", "xgboost")
LOSSES = ("bce-logits", "bce", "mse")
CHOICES = {"name": NAMES, "loss": LOSSES, "outputs": ("pairs", "each"), "labels": ("truth", "rule")}


@dataclass(frozen=True)
class Detector:
    """One of the heater paper's open-heater detectors, for `fit(detector=...)`. Each judges one-minute means.

    Attributes:
        name: "rule" (a mean changes by more than `threshold_c`), "cnn", "bp" or "xgboost".
        loss: "bce-logits", "bce" or "mse".
        outputs: "pairs" names heaters two by two, in their order: four outputs for eight. "each" names one.
        labelled: Logs to train on, where a column `open:COMMAND` is 1 while that heater is open. With none, faults
            are simulated over the healthy logs.
        labels: "rule" trains on what the rule says, as the paper does, in place of the true state.
        changes: Train on each mean's change since the minute before. The paper trains on the means themselves.
        threshold_c: Of the rule.
        epochs: Of the two networks.
    """

    name: str = "cnn"
    loss: str = "bce-logits"
    outputs: str = "pairs"
    labelled: Sequence[Log] = ()
    labels: str = "truth"
    changes: bool = False
    threshold_c: float = 0.38
    epochs: int = 100

    def __post_init__(self) -> None:
        for setting, choices in CHOICES.items():
            if (value := getattr(self, setting)) not in choices:
                what = "heater detector" if setting == "name" else f"choice of {setting}"
                raise InputError(f"There is no {what} {value!r}. Choose from {listed(choices)}.")
        if not (0 < self.threshold_c < math.inf and self.epochs >= 1):
            raise InputError("A detector needs a threshold above 0 °C and at least one epoch.")
        if isinstance(self.labelled, Log):
            object.__setattr__(self, "labelled", (self.labelled,))
