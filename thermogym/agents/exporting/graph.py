"""Traced arithmetic and a network's layers, as ONNX nodes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from thermogym.agents.network import Layers
from thermogym.compiler.tracing import CONDITIONS, Node, Stage, Tracer, cut
from thermogym.errors import InputError
from thermogym.physics.namespace import NUMPY
from thermogym.physics.values import Value
from thermogym.version import __version__

# Old enough for the runtimes of small devices.
OPSET, IR_VERSION = 13, 7
BATCH = "plants"
_OPERATORS = {name: name.title() for name in ("abs", "floor", "exp", "log", "sqrt", "sin", "cos", "tanh", "less")}
_OPERATORS |= {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "power": "Pow", "negative": "Neg"}
_OPERATORS |= {"minimum": "Min", "maximum": "Max", "where": "Where", "less_equal": "LessOrEqual"}
_OPERATORS |= {"logical_and": "And", "logical_or": "Or", "logical_not": "Not"}
_ACTIVATIONS = {"tanh": "Tanh", "relu": "Relu"}


class Graph:
    """Each value that is traced on `xp` becomes a float32 tensor, with an entry for each plant of a batch."""

    def __init__(self) -> None:
        self.xp = Tracer()
        self.inputs: list[onnx.ValueInfoProto] = []
        self.outputs: list[onnx.ValueInfoProto] = []
        self._nodes: list[onnx.NodeProto] = []
        self._constants: dict[tuple[Any, ...], onnx.TensorProto] = {}
        self._tensors: dict[Node, str] = {}

    def input(self, name: str) -> Node:
        self.inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [BATCH]))
        return self._traced(name)

    def input_table(self, name: str, width: int) -> None:
        self.inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, [BATCH, width]))

    def column(self, table: str, index: int) -> Node:
        return self._traced(self._node("Gather", table, self._constant(index, np.int64), axis=1))

    def perceptron(self, values: Sequence[Value], layers: Layers, activation: str) -> str:
        """The table of the last layer's outputs."""
        table = self._table(values)
        for index, (weights, biases) in enumerate(layers):
            table = self._node(_ACTIVATIONS[activation], table) if index else table
            table = self._node("Gemm", table, self._constant(weights), self._constant(biases))
        return table

    def largest(self, table: str) -> Node:
        """The place of each row's largest entry."""
        return self._traced(self._node("Cast", self._node("ArgMax", table, axis=1, keepdims=0), to=TensorProto.FLOAT))

    def output(self, name: str, value: Value | list[Value], dtype: Any = np.float32) -> None:
        """A list becomes a table."""
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        tensor, *width = (self._table(value), len(value)) if isinstance(value, list) else (self._for_each(value),)
        self._nodes.append(helper.make_node("Cast", [tensor], [name], to=kind))
        self.outputs.append(helper.make_tensor_value_info(name, kind, [BATCH, *width]))

    def serialised(self, description: str) -> bytes:
        graph = helper.make_graph(self._nodes, "policy", self.inputs, self.outputs, list(self._constants.values()))
        model = helper.make_model(
            graph,
            opset_imports=[helper.make_opsetid("", OPSET)],
            ir_version=IR_VERSION,
            producer_name="thermogym",
            producer_version=__version__,
            doc_string=description,
        )
        onnx.checker.check_model(model, full_check=True)
        return model.SerializeToString()

    def _traced(self, tensor: str) -> Node:
        self._tensors[node := self.xp.input(Stage.STEP)] = tensor
        return node

    def _table(self, values: Sequence[Value]) -> str:
        columns = [self._node("Unsqueeze", self._for_each(value), self._constant([1], np.int64)) for value in values]
        return self._node("Concat", *columns, axis=1)

    def _for_each(self, value: Value) -> str:
        """As a number for each plant, even if it is a constant."""
        if not isinstance(value, Node):
            return self._node("Expand", self._constant(value), self._node("Shape", self.inputs[0].name))
        return self._tensor(self.xp.where(value, 1.0, 0.0) if value.operation in CONDITIONS else value)

    def _tensor(self, value: Value) -> str:
        if not isinstance(value, Node):
            return self._constant(value)
        for node in cut([value], given=self._tensors)[0]:
            self._tensors[node] = self._translated(node)
        return self._tensors[value]

    def _translated(self, node: Node) -> str:
        xp = self.xp
        match node.operation, node.operands:
            case "timer" | "single", [value]:
                return self._tensor(value)
            case "switch", [margin]:
                return self._tensor(xp.where(margin > 0, 1.0, 0.0))
            case "stairs", [levels, edges, value]:
                return self._tensor(type(NUMPY).stairs(xp, xp.tables[levels], xp.tables[edges], value))  # type: ignore[arg-type]
            case "lookup", [table, index]:
                entries = xp.tables[table]
                place = self._node("Cast", self._tensor(xp.clip(index, 0, len(entries) - 1)), to=TensorProto.INT64)
                return self._node("Gather", self._constant(entries), place)
            case operation, operands if operation in _OPERATORS:
                return self._node(_OPERATORS[operation], *map(self._tensor, operands))
        raise InputError(f"This plant's machines use xp.{node.operation}, which can't be exported.")

    def _node(self, operator: str, *tensors: str, **attributes: Any) -> str:
        self._nodes.append(helper.make_node(operator, tensors, [name := f"_value_{len(self._nodes)}"], **attributes))
        return name

    def _constant(self, value: Any, dtype: Any = np.float32) -> str:
        array = np.asarray(value, dtype)
        if (key := (array.dtype, array.shape, array.tobytes())) not in self._constants:
            self._constants[key] = numpy_helper.from_array(array, f"_constant_{len(self._constants)}")
        return self._constants[key].name
