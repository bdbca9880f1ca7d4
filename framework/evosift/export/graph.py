"""An ONNX graph under construction, whose values are combined as NumPy's arrays are."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

OPSETS = {"": 18, "ai.onnx.ml": 3}
_IR_VERSION = 8  # The oldest that has these operator sets, so that older runtimes open the file.
_GIVE_TRUTH = {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "IsNaN"}


def _operator(kind: str, *, reflected: bool = False) -> Any:
    def apply(self: Value, other: Any) -> Value:
        other = self.graph.value(other, self.dtype)
        return self.graph.op(kind, *((other, self) if reflected else (self, other)))

    return apply


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor of the graph. Numbers and arrays that are combined with it become constants of its type."""

    graph: Graph
    name: str
    dtype: np.dtype[Any]

    __array_ufunc__ = None  # So that `array * value` comes here too.
    __add__, __radd__ = _operator("Add"), _operator("Add", reflected=True)
    __sub__, __rsub__ = _operator("Sub"), _operator("Sub", reflected=True)
    __mul__, __rmul__ = _operator("Mul"), _operator("Mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("Div"), _operator("Div", reflected=True)
    __mod__, __matmul__, __and__, __or__ = _operator("Mod"), _operator("MatMul"), _operator("And"), _operator("Or")
    __lt__, __le__ = _operator("Less"), _operator("LessOrEqual")
    __gt__, __ge__ = _operator("Greater"), _operator("GreaterOrEqual")
    equals, at_least, at_most = _operator("Equal"), _operator("Max"), _operator("Min")

    def op(self, kind: str, *others: Any, **attributes: Any) -> Value:
        """Apply any ONNX operator, with this as its first input."""
        return self.graph.op(kind, self, *others, **attributes)

    def astype(self, dtype: DTypeLike) -> Value:
        return self if self.dtype == dtype else self.op("Cast", to=_element_type(dtype), dtype=dtype)

    def take(self, indices: ArrayLike | Value, axis: int) -> Value:
        return self.op("Gather", self.graph.value(indices, np.int64), axis=axis)

    def take_along(self, indices: Value, axis: int) -> Value:
        return self.op("GatherElements", indices, axis=axis)

    def cut(self, start: int, stop: int, axis: int) -> Value:
        return self.op("Slice", [start], [stop], [axis])

    def reshape(self, *shape: int) -> Value:
        """Reshape, where 0 keeps an axis as it is."""
        return self.op("Reshape", shape)

    def sum(self, *axes: int, keepdims: bool = True) -> Value:
        return self.op("ReduceSum", axes, keepdims=int(keepdims))

    def max(self, *axes: int) -> Value:
        return self.op("ReduceMax", axes, keepdims=1)

    def argmax(self) -> Value:
        """Return the first place of each row's largest number."""
        return self.op("ArgMax", axis=1, keepdims=0, dtype=np.int64)

    def where(self, condition: Value, otherwise: Any) -> Value:
        """Keep the values where `condition` holds."""
        return condition.op("Where", self, self.graph.value(otherwise, self.dtype), dtype=self.dtype)

    def filled(self, filler: Any) -> Value:
        """Replace NaN."""
        return self.graph.value(filler, self.dtype).where(self.op("IsNaN"), self)

    def looked_up(self, numbers: Mapping[str, int], default: int) -> Value:
        """Turn text into whole numbers."""
        table = {"keys_strings": list(numbers), "values_int64s": list(numbers.values()), "default_int64": default}
        return self.op("LabelEncoder", domain="ai.onnx.ml", dtype=np.int64, **table)


class Graph:
    """Collects nodes and constants. One that is asked for twice is made once, so converters need not share their work.

    Parameters
    ----------
    reserved : sequence of str
        The names that inputs will have, which no inner value may take.
    """

    def __init__(self, reserved: Sequence[str] = ()) -> None:
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._made: dict[Any, list[Value]] = {}
        self._prefix = "_"
        while any(name.startswith(self._prefix) for name in reserved):
            self._prefix += "_"

    def input(self, name: str, dtype: DTypeLike, shape: Sequence[int | str]) -> Value:
        from onnx import helper

        self._inputs.append(helper.make_tensor_value_info(name, _element_type(dtype), shape))
        return Value(self, name, np.dtype(dtype))

    def value(self, given: Any, dtype: DTypeLike | None = None) -> Value:
        """Return a `Value` as it is, and anything else as a constant."""
        from onnx import numpy_helper

        if isinstance(given, Value):
            return given
        array = np.asarray(given, dtype)
        tensor = numpy_helper.from_array(array)
        key = hashlib.sha256(tensor.SerializeToString()).digest()
        if key not in self._made:
            tensor.name = self._new_name()
            self._constants.append(tensor)
            self._made[key] = [Value(self, tensor.name, array.dtype)]
        return self._made[key][0]

    def op(self, kind: str, *inputs: Any, dtype: DTypeLike | None = None, **attributes: Any) -> Value:
        """Add an operator with one output. `dtype` is that output's type, if it is not the first input's."""
        first = self.value(inputs[0])
        usual = bool if kind in _GIVE_TRUTH else first.dtype
        return self.ops(kind, [first, *inputs[1:]], [usual if dtype is None else dtype], **attributes)[0]

    def ops(self, kind: str, inputs: Sequence[Any], dtypes: Sequence[DTypeLike], **attributes: Any) -> list[Value]:
        """Add an operator with an output for each of `dtypes`."""
        from onnx import helper

        names = [self.value(given).name for given in inputs]
        node = helper.make_node(kind, names, [], **attributes)
        if (key := node.SerializeToString()) not in self._made:
            prefix = self._new_name()
            self._made[key] = [Value(self, f"{prefix}_{n}", np.dtype(dtype)) for n, dtype in enumerate(dtypes)]
            node.output.extend(value.name for value in self._made[key])
            self._nodes.append(node)
        return self._made[key]

    def arange(self, start: int, stop: int) -> Value:
        """Return whole numbers that take no room in the file."""
        return self.op("Range", start, stop, 1)

    def join(self, parts: Sequence[Value]) -> Value:
        """Set tables side by side."""
        return parts[0] if len(parts) == 1 else self.op("Concat", *parts, axis=1)

    def embed(self, model: Any, given: Value) -> list[Value]:
        """Feed the one input of another ONNX model, which keeps to `OPSETS`, and return its outputs."""
        from onnx import compose, helper

        if (key := (hashlib.sha256(model.SerializeToString()).digest(), given.name)) not in self._made:
            inner = compose.add_prefix(model, f"{self._new_name()}_").graph
            self._nodes += [helper.make_node("Identity", [given.name], [inner.input[0].name]), *inner.node]
            self._constants += inner.initializer
            self._made[key] = [
                Value(self, output.name, helper.tensor_dtype_to_np_dtype(output.type.tensor_type.elem_type))
                for output in inner.output
            ]
        return self._made[key]

    def finished(self, outputs: Mapping[str, tuple[Value, Sequence[int | str]]]) -> Any:
        """Return the ONNX model that has these outputs, each given by its name, value and shape."""
        from onnx import helper

        nodes = [helper.make_node("Identity", [value.name], [name]) for name, (value, _) in outputs.items()]
        described = [
            helper.make_tensor_value_info(name, _element_type(value.dtype), shape)
            for name, (value, shape) in outputs.items()
        ]
        graph = helper.make_graph([*self._nodes, *nodes], "evosift", self._inputs, described, self._constants)
        opsets = [helper.make_opsetid(domain, version) for domain, version in OPSETS.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="evosift")

    def _new_name(self) -> str:
        return f"{self._prefix}{len(self._made):x}"


def _element_type(dtype: DTypeLike) -> int:
    from onnx import helper

    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))
