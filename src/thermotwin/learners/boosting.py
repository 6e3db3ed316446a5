"""The heater paper's XGBoost, trained with that library and kept as a `Forest`."""

import json
from typing import Any

import numpy as np

from thermotwin.core.arrays import Floats
from thermotwin.core.errors import require
from thermotwin.core.progress import Progress, silent
from thermotwin.learners.forest import Forest, Tree

TREES = 300
SETTINGS = {"eta": 0.05, "max_depth": 5, "min_child_weight": 1, "subsample": 0.8, "colsample_bytree": 0.8, "gamma": 0}
# Each base score is the one at which the sum of the trees is the whole output.
OBJECTIVES = {
    "mse": {"objective": "reg:squarederror", "base_score": 0.0},
    "bce": {"objective": "binary:logistic", "base_score": 0.5},
    "bce-logits": {"objective": "binary:logitraw", "base_score": 0.0},
}


def fit_xgboost(features: Floats, labels: Floats, loss: str, seed: int = 0, progress: Progress = silent) -> Forest:
    """One ensemble for each column of labels. It gives logits, or probabilities for "mse"."""
    xgboost, forests = require("xgboost", "deep"), []
    for number, column in enumerate(labels.T):
        progress("Training XGBoost", number / labels.shape[1])
        settings = SETTINGS | OBJECTIVES[loss] | {"seed": seed, "nthread": 1}
        forests.append(from_xgboost(xgboost.train(settings, xgboost.DMatrix(features, column, nthread=1), TREES)))
    return Forest.join(forests)


def from_xgboost(booster: Any) -> Forest:
    """The sum of a booster's trees, for features that are rounded to float32 as it rounds them."""
    trees = []
    for tree in json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]:
        left, right, feature = (np.array(tree[name]) for name in ("left_children", "right_children", "split_indices"))
        numbers = np.array(tree["split_conditions"], np.float32).astype(np.float64)  # a threshold, or a leaf's value
        trees.append(Tree(left, right, feature, np.nextafter(numbers, -np.inf), numbers))
    return Forest.from_trees(trees, booster.num_features())
