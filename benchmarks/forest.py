"""The converter paper's forest (466 trees of depth 8), beside ONNX Runtime and scikit-learn on the same trees."""

import time
from collections.abc import Callable

import numpy as np
import onnxruntime
from onnx import TensorProto, helper
from sklearn.ensemble import RandomForestRegressor

from thermotwin.learners.forest import Forest

FEATURES = 30  # ten lags of three channels
ROUNDS = 7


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


def microseconds_a_row(predict: Callable[[np.ndarray], object], blocks: list[np.ndarray]) -> float:
    """The best of several rounds. Every row differs, so that neither caches nor branch prediction learn one path."""
    rounds = []
    for _ in range(ROUNDS):
        start = time.process_time()
        for block in blocks:
            predict(block)
        rounds.append(time.process_time() - start)
    return 1e6 * min(rounds) / sum(map(len, blocks))


def main() -> None:
    rng = np.random.default_rng(0)
    x, later = rng.normal(size=(2, 4000, FEATURES))
    y = np.sin(x).sum(axis=1)
    grown = RandomForestRegressor(466, max_depth=8, max_features="sqrt", random_state=0).fit(x, y)
    forest, session, singles = Forest.from_sklearn(grown), onnx_session(grown), later.astype(np.float32)
    assert np.allclose(forest.predict(later)[:, 0], grown.predict(later))
    assert np.allclose(session.run(None, {"x": singles})[0][:, 0], grown.predict(later), atol=0.02)

    print("| 466 trees of depth 8, one core | thermotwin | ONNX Runtime | scikit-learn | Faster than the best peer |")
    print("| --- | --- | --- | --- | --- |")
    for name, calls in (("One row a call", len(later)), (f"{len(later)} rows a call", 1)):
        ours = microseconds_a_row(forest.predict, np.split(later, calls))
        onnx = microseconds_a_row(lambda block: session.run(None, {"x": block}), np.split(singles, calls))
        sklearn = microseconds_a_row(grown.predict, np.split(singles, calls)[:10])
        times = " | ".join(f"{each:,.1f} µs a row" for each in (ours, onnx, sklearn))
        print(f"| {name} | {times} | {min(onnx, sklearn) / ours:.1f}× |")


if __name__ == "__main__":
    main()
