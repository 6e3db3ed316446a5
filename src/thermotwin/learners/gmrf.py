"""Random-forest importance, from one forest or from many that are grown in parallel (the inverter paper's GMRF)."""

from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext

import numpy as np

from thermotwin.core.arrays import Floats

TREES = 48  # in each forest
LEAF_ROWS = 5
PARTITIONS = 4  # fixed, so that the result does not depend on the number of workers


def impurity_reduction(features: Floats, targets: Floats, seed: int) -> Floats:
    """The paper's Eq. 1: the squared error that the splits on each feature remove, averaged over a forest's trees."""
    from sklearn.ensemble import RandomForestRegressor

    forest = RandomForestRegressor(TREES, min_samples_leaf=LEAF_ROWS, max_features=1 / 3, random_state=seed)
    forest.fit(features, targets.squeeze() if targets.shape[1:] == (1,) else targets)
    return np.mean([tree.tree_.compute_feature_importances(normalize=False) for tree in forest.estimators_], axis=0)


def importance(
    features: Floats, targets: Floats, *, partitions: int = PARTITIONS, seed: int = 0, executor: Executor | None = None
) -> Floats:
    """Each feature's share of the impurity reduction. One partition is a plain random forest.

    Rows are dealt out at random, since a stretch of time would hide what changes slowly. Each partition is one task
    for `executor` (threads, if there is none), and the results are merged in proportion to the partitions' rows.
    """
    random = np.random.default_rng(seed)
    parts = np.array_split(random.permutation(len(features)), np.clip(len(features) // (4 * LEAF_ROWS), 1, partitions))
    with nullcontext(executor) if executor else ThreadPoolExecutor() as pool:
        tasks = [
            pool.submit(impurity_reduction, features[part], targets[part], int(random.integers(2**32)))
            for part in parts
        ]
        merged = np.average([task.result() for task in tasks], axis=0, weights=[len(part) for part in parts])
    return merged / (merged.sum() or 1)
