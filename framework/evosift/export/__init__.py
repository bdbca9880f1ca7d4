"""A model as an ONNX graph, and what a plugin needs to add a converter. onnx itself is imported only by an export."""

from evosift.export.checking import open_session
from evosift.export.columns import Columns
from evosift.export.graph import OPSETS, Graph, Value
from evosift.export.steps import Answers
from evosift.export.writing import Exported, export_model

__all__ = ["OPSETS", "Answers", "Columns", "Exported", "Graph", "Value", "export_model", "open_session"]
