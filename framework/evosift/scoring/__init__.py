"""Cross-validated scores of subsets: the generic path, and the protocol for fast evaluators."""

from evosift.scoring.evaluator import Evaluator, FoldedData, HeldOut, Subsets
from evosift.scoring.folds import Indices, Split, make_splits
