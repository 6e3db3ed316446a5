"""Sums of regression trees as plain arrays, which predict without the library that grew them.

An ensemble's nodes are stored level by level: all its roots, then all their children, and so on. A node's two
children are neighbours, and a leaf is its own child, so a step down is one comparison and one addition, with no
branch to mispredict. Many trees (or many rows) descend together, and the processor overlaps their memory reads.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from thermotwin.core.arrays import Floats, Ints, expect
from thermotwin.core.kernels import kernel

BLOCK = 128  # rows that descend one tree together
FEW_ROWS = 8  # below this, the trees descend together instead
NODE = np.dtype([("threshold", np.float64), ("feature", np.uint32), ("child", np.uint32)], align=True)


class Tree(NamedTuple):
    """One tree as libraries describe it: node 0 is the root, and a leaf's `left` is negative."""

    left: Ints
    right: Ints
    feature: Ints
    threshold: Floats
    value: Floats


@dataclass(frozen=True, eq=False)
class Forest:
    """One or more ensembles over the same `width` features. Each predicts the sum of its trees' leaves.

    A row takes a node's second child when its feature is above the threshold, so NaN takes the first.
    """

    width: int
    first: Ints  # for each ensemble: the node of its first root,
    trees: Ints  # how many roots follow from there,
    depth: Ints  # and the steps to its deepest leaf
    feature: Ints  # for each node
    threshold: Floats  # infinite at a leaf
    child: Ints
    value: Floats  # scikit-learn gives every node one, so a smaller `depth` prunes its trees

    def __post_init__(self) -> None:
        nodes, ensembles = self.value.size, self.first.size
        expect(self.value, nodes)
        expect(self.threshold, nodes)
        expect(self.feature, nodes, below=self.width)
        expect(self.child, nodes, below=nodes)
        expect(self.child + (self.threshold < np.inf), nodes, below=nodes)
        for counts in (self.first, self.trees, self.depth):
            expect(counts, ensembles, below=nodes + 1)
        expect(self.first + self.trees, ensembles, below=nodes + 1)

    def predict(self, features: Floats) -> Floats:
        """Rows × `width` in, rows × ensembles out. A row gives the same bits alone as among others."""
        if features.ndim != 2 or features.shape[1] != self.width:
            raise ValueError(f"the forest takes rows of {self.width} features, not an array of {features.shape}")
        sums = np.zeros((len(features), len(self.first)))
        _walk(np.ascontiguousarray(features, np.float64), *self._packed, sums)
        return sums

    def scaled(self, factor: float) -> "Forest":
        return replace(self, value=self.value * factor)

    def reading(self, columns: Sequence[int] | Ints, width: int) -> "Forest":
        """The same trees on rows of `width` features, of which they were trained on `columns`."""
        return replace(self, width=width, feature=np.asarray(columns, np.int64)[self.feature])

    @cached_property
    def _packed(self) -> tuple[NDArray[Any], Floats, Ints]:
        """A node in 16 bytes, so that a step reads one cache line."""
        nodes = np.empty(len(self.value), NODE)
        nodes["threshold"], nodes["feature"], nodes["child"] = self.threshold, self.feature, self.child
        return nodes, self.value, np.column_stack([self.first, self.trees, self.depth])

    @classmethod
    def join(cls, forests: Sequence["Forest"]) -> "Forest":
        """All their ensembles, in order, to be predicted in one call."""
        offsets = np.cumsum([0, *(len(forest.value) for forest in forests)])
        moved = [
            (one.first + at, one.trees, one.depth, one.feature, one.threshold, one.child + at, one.value)
            for one, at in zip(forests, offsets, strict=False)
        ]
        return cls(max(forest.width for forest in forests), *map(np.concatenate, zip(*moved, strict=True)))

    @classmethod
    def from_trees(cls, trees: Sequence[Tree], width: int) -> "Forest":
        """One ensemble, the sum of these trees. With no trees it predicts zero."""
        trees = trees or [_lone_leaf(0.0)]
        sizes = [len(tree.left) for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        left, right, feature, threshold, value = map(np.concatenate, zip(*trees, strict=True))
        splits = left >= 0
        children = np.column_stack([left, right]) + np.repeat(roots, sizes)[:, None]
        levels = [roots]
        while len(parents := levels[-1][splits[levels[-1]]]):
            levels.append(children[parents].ravel())
        order = np.concatenate(levels)
        splits = splits[order]
        return cls(
            width,
            first=np.array([0]),
            trees=np.array([len(trees)]),
            depth=np.array([len(levels) - 1]),
            feature=np.where(splits, feature[order], 0),
            threshold=np.where(splits, threshold[order], np.inf),
            child=np.where(splits, len(trees) + 2 * (np.cumsum(splits) - 1), np.arange(len(order))),
            value=value[order],
        )

    @classmethod
    def from_sklearn(cls, forest: Any) -> "Forest":
        """From a fitted random or extra-trees regressor: one ensemble for each of its outputs."""
        grown = [estimator.tree_ for estimator in forest.estimators_]

        def output(index: int) -> Forest:
            trees = [
                Tree(t.children_left, t.children_right, t.feature, _for_doubles(t.threshold), t.value[:, index, 0])
                for t in grown
            ]
            return cls.from_trees(trees, forest.n_features_in_)

        return cls.join([output(index) for index in range(forest.n_outputs_)]).scaled(1 / len(grown))

    @classmethod
    def from_lightgbm(cls, booster: Any) -> "Forest":
        """From a `lightgbm.Booster` for regression on numeric features: its raw score, up to its best iteration."""
        blocks = booster.model_to_string().partition("end of trees")[0].split("\nTree=")[1:]
        return cls.from_trees([_lightgbm_tree(block) for block in blocks], booster.num_feature())


def _lone_leaf(value: float) -> Tree:
    return Tree(np.array([-1]), np.array([-1]), np.array([0]), np.array([np.inf]), np.array([value]))


def _for_doubles(threshold: Floats) -> Floats:
    """scikit-learn rounds features to float32 first. These thresholds part unrounded features in the same way."""
    nearest = threshold.astype(np.float32)
    below = np.where(nearest > threshold, np.nextafter(nearest, np.float32(-np.inf)), nearest)
    halfway = (below.astype(np.float64) + np.nextafter(below, np.float32(np.inf))) / 2
    return np.where(halfway.astype(np.float32) > below, np.nextafter(halfway, -np.inf), halfway)


def _lightgbm_tree(block: str) -> Tree:
    """LightGBM numbers splits and leaves apart, and writes leaf i as the child ~i."""
    fields = {name: text.split() for name, _, text in (line.partition("=") for line in block.splitlines())}
    if fields["num_cat"] != ["0"] or fields["is_linear"] != ["0"]:
        raise ValueError("only trees with numeric splits and constant leaves can be converted")
    leaves = np.array(fields["leaf_value"], np.float64)
    if len(leaves) == 1:
        return _lone_leaf(leaves[0])
    left, right, feature = (np.array(fields[name], np.int64) for name in ("left_child", "right_child", "split_feature"))
    none = np.full(len(leaves), -1)
    return Tree(
        np.concatenate([np.where(left < 0, len(left) + ~left, left), none]),
        np.concatenate([np.where(right < 0, len(right) + ~right, right), none]),
        np.concatenate([feature, none]),
        np.concatenate([np.array(fields["threshold"], np.float64), none]),
        np.concatenate([np.zeros(len(left)), leaves]),
    )


@kernel(nogil=True)
def _walk(features: Floats, nodes: NDArray[Any], value: Floats, ensembles: Ints, sums: Floats) -> None:
    at = np.empty(BLOCK, np.uint32)
    for start in range(0, len(features), BLOCK):
        block = features[start : start + BLOCK]
        for ensemble in range(len(ensembles)):
            first, trees, depth = ensembles[ensemble]
            if len(block) < FEW_ROWS:
                for row in range(len(block)):
                    sums[start + row, ensemble] = _one_row(block[row], nodes, value, first, trees, depth, at)
            else:
                for root in range(first, first + trees):
                    _one_tree(block, nodes, value, root, depth, at, sums[start : start + BLOCK, ensemble])


@kernel(inline="always")
def _one_row(
    row: Floats, nodes: NDArray[Any], value: Floats, first: int, trees: int, depth: int, at: NDArray[np.uint32]
) -> float:
    total = 0.0
    for root in range(first, first + trees, BLOCK):
        count = min(BLOCK, first + trees - root)
        for tree in range(count):
            at[tree] = root + tree
        for _ in range(depth):
            for tree in range(count):
                node = nodes[at[tree]]
                at[tree] = node.child + (row[node.feature] > node.threshold)
        for tree in range(count):
            total += value[at[tree]]
    return total


@kernel(inline="always")
def _one_tree(
    block: Floats, nodes: NDArray[Any], value: Floats, root: int, depth: int, at: NDArray[np.uint32], sums: Floats
) -> None:
    at[:] = root
    for _ in range(depth):
        for row in range(len(block)):
            node = nodes[at[row]]
            at[row] = node.child + (block[row, node.feature] > node.threshold)
    for row in range(len(block)):
        sums[row] += value[at[row]]
