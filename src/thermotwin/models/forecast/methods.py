"""The one place where predictors are chosen by name."""

from collections.abc import Callable
from concurrent.futures import Executor
from functools import partial

from thermotwin.core.errors import InputError
from thermotwin.models.forecast import converter, default
from thermotwin.models.forecast.predictor import Trained
from thermotwin.models.sttr import learning as sttr
from thermotwin.models.sttr.predictor import SttrPredictor
from thermotwin.models.sttr.recipe import BRANCHES, Sttr

AnyPredictor = default.LagPredictor | converter.OwnLagPredictor | SttrPredictor
Method = Callable[..., Trained]  # takes (logs, roles, horizon_s, *, seed, progress)

METHODS: dict[str, Method] = {"default": default.fit, "converter": converter.fit}
RECIPES: dict[str, Sttr] = {"sttr": Sttr(), **{str(variant): Sttr(variant) for variant in BRANCHES}}


def method_of(name: str | Sttr, executor: Executor | None = None) -> Method:
    """`executor` runs the partitions of STTr's feature selection."""
    if isinstance(name, Sttr) or name in RECIPES:
        return partial(sttr.fit, recipe=name if isinstance(name, Sttr) else RECIPES[name], executor=executor)
    if name not in METHODS:
        raise InputError(f"There is no forecaster {name!r}. Choose from: {', '.join([*METHODS, *RECIPES])}.")
    return METHODS[name]
