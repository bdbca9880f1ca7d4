"""The nearest neighbour classifier, whose graph holds its training rows."""

import numpy as np
from scipy import sparse

from evosift.export import Answers, Columns
from evosift_plugins.classifiers.neighbors import NearestNeighborClassifier


def voted(model: NearestNeighborClassifier, source: Columns) -> Answers:
    graph, values = source.graph, source.numbers()
    prototypes = model.prototypes_.toarray() if sparse.issparse(model.prototypes_) else model.prototypes_
    source.expect(np.arange(source.width), prototypes.mean(axis=0), prototypes.std(axis=0))
    # Differences keep equal distances equal, as a matrix product would not. A column at a time, they take little room.
    squares = graph.value(0.0)
    for column, known in enumerate(prototypes.T):
        differences = values.cut(column, column + 1, axis=1) - known
        squares = squares + differences * differences
    k = min(model.k, len(prototypes))
    nearest, rows = graph.ops("TopK", [squares, [k]], [np.float64, np.int64], axis=1, largest=0)
    codes = graph.value(model.codes_, np.int32).take(rows, axis=0).reshape(0, k, 1)
    votes = codes.equals(np.arange(len(model.classes_))).astype(np.float64)
    if model.weights == "distance":  # Rows that coincide with the query take all the weight.
        coincides = nearest.equals(0)
        weights = coincides.astype(np.float64).where(coincides.cut(0, 1, axis=1), 1 / nearest.op("Sqrt"))
        votes = votes * weights.reshape(0, k, 1)
    totals = votes.sum(1, keepdims=False)
    return Answers(totals.argmax(), totals / totals.sum(1))


CONVERTERS = {NearestNeighborClassifier: voted}
