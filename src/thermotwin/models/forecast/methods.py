"""The one place where predictors are chosen by name."""

from collections.abc import Callable
from functools import partial

from thermotwin.core.errors import InputError
from thermotwin.models.forecast import converter, default
from thermotwin.models.forecast.predictor import Trained
from thermotwin.models.sttr import learning as sttr
from thermotwin.models.sttr.predictor import SttrPredictor
from thermotwin.models.sttr.recipe import BRANCHES, Sttr

AnyPredictor = default.LagPredictor | converter.OwnLagPredictor | SttrPredictor
Method = Callable[..., Trained]  # takes (logs, roles, horizon_s, *, seed, progress)

METHODS: dict[str, Method] = {
    "default": default.fit,
    "converter": converter.fit,
    "sttr": partial(sttr.fit, recipe=Sttr()),
    **{variant: partial(sttr.fit, recipe=Sttr(variant=variant)) for variant in BRANCHES},
}


def method_of(name: str | Sttr) -> Method:
    if isinstance(name, Sttr):
        return partial(sttr.fit, recipe=name)
    if name not in METHODS:
        raise InputError(f"There is no forecaster {name!r}. Choose from: {', '.join(METHODS)}.")
    return METHODS[name]
