"""The converter paper's forest (466 trees of depth 8), beside ONNX Runtime and scikit-learn on the same trees."""

from collections.abc import Callable

import numpy as np
import onnxruntime
from onnx import TensorProto, helper
from sklearn.ensemble import RandomForestRegressor

from benchmarks.measure import best, duration, table
from thermotwin.learners.forest import Forest

FEATURES = 30  # ten lags of three channels


def onnx_session(forest: RandomForestRegressor) -> onnxruntime.InferenceSession:
    trees = [estimator.tree_ for estimator in forest.estimators_]
    tree_ids = np.repeat(range(len(trees)), [tree.node_count for tree in trees])
    node_ids = np.concatenate([np.arange(tree.node_count) for tree in trees])
    left, right, feature, threshold, value = (
        np.concatenate([getattr(tree, name).ravel() for tree in trees])
        for name in ("children_left", "children_right", "feature", "threshold", "value")
    )
    leaf = left < 0
    node = helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=1,
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_modes=np.where(leaf, "LEAF", "BRANCH_LEQ").tolist(),
        nodes_featureids=feature.clip(0).tolist(),
        nodes_values=threshold.tolist(),
        nodes_truenodeids=left.clip(0).tolist(),
        nodes_falsenodeids=right.clip(0).tolist(),
        target_treeids=tree_ids[leaf].tolist(),
        target_nodeids=node_ids[leaf].tolist(),
        target_ids=[0] * int(leaf.sum()),
        target_weights=(value[leaf] / len(trees)).tolist(),
    )
    graph = helper.make_graph(
        [node],
        "forest",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, FEATURES])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [None, 1])],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(
        helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString(), options
    )


def seconds_a_row(predict: Callable[[np.ndarray], object], blocks: list[np.ndarray]) -> float:
    """Every row differs, so that neither caches nor branch prediction learn one path."""
    return best(lambda: list(map(predict, blocks))) / sum(map(len, blocks))


def main() -> None:
    rng = np.random.default_rng(0)
    x, later = rng.normal(size=(2, 4000, FEATURES))
    y = np.sin(x).sum(axis=1)
    grown = RandomForestRegressor(466, max_depth=8, max_features="sqrt", random_state=0).fit(x, y)
    forest, session, singles = Forest.from_sklearn(grown), onnx_session(grown), later.astype(np.float32)
    assert np.allclose(forest.predict(later)[:, 0], grown.predict(later))
    assert np.allclose(session.run(None, {"x": singles})[0][:, 0], grown.predict(later), atol=0.02)

    rows = []
    for name, calls in (("One row a call", len(later)), (f"{len(later):,} rows a call", 1)):
        ours = seconds_a_row(forest.predict, np.split(later, calls))
        onnx = seconds_a_row(lambda block: session.run(None, {"x": block}), np.split(singles, calls))
        sklearn = seconds_a_row(grown.predict, np.split(singles, calls)[:10])
        rows.append([name, *map(duration, (ours, onnx, sklearn))])
    table(["Time a row, on one core", "thermotwin", "ONNX Runtime", "scikit-learn"], rows)
