"""Boosted trees. A split sends any set of bins to the right, so all trees are descended together by look-ups."""

import numpy as np

from evosift.export import Value
from evosift_plugins.classifiers.tabular.base import State
from evosift_plugins.classifiers.tabular.tree_kernels import FIRST_CODE


def boosted(state: State, table: Value) -> Value:
    """Return each class's probability, or one column of values."""
    graph = table.graph
    leaves = _leaves(state, _bins(state, table.take(state["used"], axis=1)))
    scores = graph.value(state["steps"].T).take(leaves, axis=0).astype(np.float64).sum(1, keepdims=False)
    if not state["n_classes"]:
        return scores * state["scale"] + state["start"]
    scores = scores + state["start"]
    return (graph.join([scores * 0, scores]) if state["n_classes"] == 2 else scores).op("Softmax", axis=1)


def _bins(state: State, values: Value) -> Value:
    """Count the edges below each value by bisection. A gap has the code 0."""
    graph, n_edges = values.graph, state["n_edges"]
    n_steps = max(int(n_edges.max()).bit_length(), 1)
    padded = np.full((len(n_edges), 2**n_steps), np.inf)
    padded[np.arange(2**n_steps) < n_edges[:, None]] = state["edges"]
    edges, starts = graph.value(padded.ravel()), np.arange(len(n_edges)) * 2**n_steps
    below = graph.value(0, np.int64)
    for power in reversed(range(n_steps)):
        below = below + (edges.take(below + (starts + 2**power - 1), axis=0) < values).astype(np.int64) * 2**power
    return (below + FIRST_CODE) * values.op("IsNaN").op("Not").astype(np.int64)


def _leaves(state: State, codes: Value) -> Value:
    """Return the leaf of each row in each tree."""
    graph = codes.graph
    masks, mask_of = np.unique(state["right"], axis=0, return_inverse=True)  # Many nodes split alike.
    mask_bytes = graph.value(masks.ravel()).astype(np.int64)
    column, child, first_byte = (
        graph.value(numbers, np.min_scalar_type(numbers.max())).astype(np.int64)
        for numbers in (state["column"], state["child"], mask_of.ravel() * masks.shape[1])
    )
    byte, bit = codes / 8, graph.value(2 ** np.arange(8)).take(codes % 8, axis=0)
    nodes = codes.cut(0, 1, axis=1) * 0 + state["roots"]
    for _ in range(state["depth"]):
        asked = column.take(nodes, axis=0)
        mask = mask_bytes.take(first_byte.take(nodes, axis=0) + byte.take_along(asked, axis=1), axis=0)
        nodes = child.take(nodes, axis=0) + mask / bit.take_along(asked, axis=1) % 2
    return nodes
