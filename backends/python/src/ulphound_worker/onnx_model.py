"""A graph as an ONNX model. The library's schemas say which attributes are inputs there, and which dtypes are tied."""

import functools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
import onnx.defs
from onnx import helper, numpy_helper

from . import onnx_nbits
from .graph import Array, Attribute, DType, Graph, Node, Value
from .table import require

OPSET = 23
# A bf16 leaf comes as float32, and ONNX Runtime has next to no kernels for it.
DTYPES = frozenset(DType) - {DType.bf16}
_BY_TYPE_NAME = {f"tensor({onnx.TensorProto.DataType.Name(dtype.onnx_code).lower()})": dtype for dtype in DTYPES}

_SHORT_NAMES = {
    "BatchNormalization": "batch_norm",
    "DequantizeLinear": "dequantize",
    "GroupNormalization": "group_norm",
    "InstanceNormalization": "instance_norm",
    "IsNaN": "is_nan",
    "LayerNormalization": "layer_norm",
    "MatMul": "matmul",
    "MatMulInteger": "matmul_integer",
    "PRelu": "prelu",
    "QLinearConv": "qlinear_conv",
    "QLinearMatMul": "qlinear_matmul",
    "QuantizeLinear": "quantize",
    "RMSNormalization": "rms_norm",
    "SoftmaxCrossEntropyLoss": "softmax_cross_entropy",
}

# The inputs that are attributes in a case, and the defaults of those that ONNX requires.
_SETTINGS = {
    "axes",
    "axis",
    "constant_value",
    "depth",
    "ends",
    "k",
    "max",
    "min",
    "pads",
    "repeats",
    "roi",
    "scales",
    "shape",
    "sizes",
    "split",
    "starts",
    "steps",
}
# The opset since which an op has meant what it means in a case. An attribute that became an input is no change.
_UNCHANGED_SINCE = {"group_norm": 21, "resize": 11}
_FRACTIONAL = ("div", "pow", "reduce_mean", "reduce_l2", "reduce_log_sum_exp")
_FALLBACKS: dict[str, Attribute] = {"axis": 0, "k": 1, "num_groups": 1}


def _snake_case(name: str) -> str:
    return re.sub(r"(?<!^)([A-Z])", r"_\1", name).lower()


def dtypes_named(names: Any) -> frozenset[DType]:
    return frozenset(_BY_TYPE_NAME[name] for name in names if name in _BY_TYPE_NAME)


@dataclass(frozen=True)
class Formal:
    name: str
    type: str
    """A type parameter such as "T", or a type such as "tensor(int64)"."""
    required: bool
    is_setting: bool = False


@dataclass(frozen=True)
class Schema:
    name: str
    inputs: list[Formal]
    outputs: list[Formal]
    attributes: dict[str, tuple[str, bool, bool]]
    """By the case's name for each: ONNX's name, whether it is a real number, and whether it is required."""
    allowed: dict[str, frozenset[DType]]
    is_function: bool

    @property
    def has_real_attributes(self) -> bool:
        return any(is_real for _, is_real, _ in self.attributes.values())

    @property
    def operands(self) -> list[Formal]:
        return [formal for formal in self.inputs if not formal.is_setting]


@functools.cache
def schemas(opset: int = OPSET) -> dict[str, Schema]:
    """By the name that the op has in a case, if it has one."""
    found = {}
    for name in {each.name for each in onnx.defs.get_all_schemas() if each.domain == ""}:
        if not onnx.defs.has(name, opset):
            continue
        schema = onnx.defs.get_schema(name, opset)
        optional = onnx.defs.OpSchema.FormalParameterOption.Optional
        inputs = [
            Formal(
                each.name.lower(),
                each.type_str,
                each.option != optional,
                slot > 0 and name != "Attention" and each.name.lower() in _SETTINGS,
            )
            for slot, each in enumerate(schema.inputs)
        ]
        found[_SHORT_NAMES.get(name, _snake_case(name))] = Schema(
            name,
            inputs,
            [Formal(each.name, each.type_str, each.option != optional) for each in schema.outputs],
            {
                _snake_case(key): (key, each.type == onnx.defs.OpSchema.AttrType.FLOAT, each.required)
                for key, each in schema.attributes.items()
            },
            {each.type_str: dtypes_named(each.types) for each in [*schema.inputs, *schema.outputs]},
            bool(getattr(schema, "has_function", False) or getattr(schema, "has_context_dependent_function", False)),
        )
    return found


class ModelBuilder:
    """Inputs stay inputs, and constants and parameters are initializers. Operands that ONNX ties must agree."""

    def __init__(self, graph: Graph, opset: int = OPSET, accuracy_level: int = 0) -> None:
        self.model = onnx.ModelProto(ir_version=11)
        self.model.opset_import.add(version=opset)
        self._opset = opset
        self._accuracy_level = accuracy_level
        self.feed: dict[str, Array] = {}
        self.computed_in: dict[int, DType] = {}
        """By node, the dtype of its result before any cast."""
        self._graph = self.model.graph
        self._graph.name = "case"
        for value in graph.values:
            require(value.dtype in DTYPES, f"no {value.dtype.name}")
            require(value.dtype in schemas(opset)["cast"].allowed["T2"], f"no {value.dtype.name} in opset {opset}")
        repacked = onnx_nbits.read_only_packed(graph)
        self._inputs = {node.result for node in graph.nodes if node.op == "input"}
        for node in graph.nodes:
            if node.is_leaf:
                if node.result not in repacked:
                    self._leaf(node.result, node.op == "input")
            elif node.op == onnx_nbits.OP:
                self._add_n_bits(node)
            elif node.op == "cast":
                self._cast(str(node.operands[0]), node.result)
            else:
                self._add(node)
        for value in dict.fromkeys(graph.outputs):
            self._declare(self._graph.output, value)

    @staticmethod
    def _declare(ports: Any, value: Value) -> None:
        tensor = ports.add(name=value.name).type.tensor_type
        tensor.elem_type = value.dtype.onnx_code
        tensor.shape.SetInParent()
        for extent in value.shape:
            tensor.shape.dim.add(dim_value=extent)

    def _leaf(self, value: Value, is_input: bool) -> str:
        assert value.data is not None
        if not is_input:
            return self._constant(value.name, value.data)
        self._declare(self._graph.input, value)
        self.feed[value.name] = value.data
        return value.name

    def _constant(self, name: str, array: Array) -> str:
        self._graph.initializer.append(numpy_helper.from_array(array, name))
        return name

    def _cast(self, name: str, result: Value) -> None:
        made = self._graph.node.add(op_type="Cast", input=[name], output=[result.name])
        made.attribute.add(name="to", type=onnx.AttributeProto.INT, i=result.dtype.onnx_code)
        if result.dtype.is_float and result.dtype.is_narrow:
            # A case's cast overflows as IEEE's does.
            made.attribute.add(name="saturate", type=onnx.AttributeProto.INT, i=0)

    def _add_n_bits(self, node: Node) -> None:
        """A packed operand is an input of the model if the case's own is."""
        packed = onnx_nbits.pack(node)
        x, weights, scales, zero_points, bias, *_ = *node.operands, None, None
        assert x is not None

        def leaf(role: str, data: Array | None, source: Value | None) -> str:
            if data is None:
                return ""
            value = Value(-1, f"{node.result}.{role}", DType.u8, data.shape, None, 0, False, data)
            return self._leaf(value, source in self._inputs)

        inputs = [str(x), leaf("weights", packed.weights, weights), str(scales)]
        inputs += [leaf("zero_points", packed.zero_points, zero_points), "", str(bias or "")]
        while not inputs[-1]:
            inputs.pop()
        require(node.result.dtype.is_float, f"no {node.op} that rounds floats to {node.result.dtype.name}")
        output = node.result.name if x.dtype is node.result.dtype else f"{node.result}.{x.dtype.name}"
        made = self._graph.node.add(op_type="MatMulNBits", domain=onnx_nbits.DOMAIN, input=inputs, output=[output])
        for name, number in (packed.attributes | {"accuracy_level": self._accuracy_level}).items():
            made.attribute.add(name=name, type=onnx.AttributeProto.INT, i=number)
        if len(self.model.opset_import) == 1:
            self.model.opset_import.add(domain=onnx_nbits.DOMAIN, version=1)
        self.computed_in[node.index] = x.dtype
        if x.dtype is not node.result.dtype:
            self._cast(output, node.result)

    def _add(self, node: Node) -> None:
        schema = schemas(self._opset).get(node.op)
        require(schema and self._opset >= _UNCHANGED_SINCE.get(node.op, 7), f"no {node.op} in opset {self._opset}")
        assert schema is not None
        made = self._graph.node.add(op_type=schema.name)
        formals = schema.operands
        bound = {
            formals[min(slot, len(formals) - 1)].type: each.dtype for slot, each in enumerate(node.operands) if each
        }
        stated = dict(node.attributes)
        if self._opset < OPSET:
            self._check_older(node, schema, bound, stated)
        operands = iter(node.operands)
        for formal in schema.inputs:
            if formal.is_setting:
                made.input.append(self._setting(node, formal, stated.pop(formal.name, None), bound.get(formal.type)))
            else:
                made.input.append(str(next(operands, None) or ""))
        made.input.extend(map(str, operands))
        while not made.input[-1]:
            made.input.pop()

        for name, (spelt, is_real, required) in schema.attributes.items():
            given = stated.pop(name, _FALLBACKS.get(name) if required else None)
            if given is not None and given != ():
                real = is_real and isinstance(given, int)
                made.attribute.append(helper.make_attribute(spelt, float(str(given)) if real else given))
        require(not stated, f"no {node.op} with {', '.join(stated)}")
        self._add_results(node, schema, bound, made)

    def _check_older(self, node: Node, schema: Schema, bound: dict[str, DType], stated: dict[str, Attribute]) -> None:
        lack = f"no such {node.op} in opset {self._opset}"
        require(all(dtype in schema.allowed[name] for name, dtype in bound.items()), lack)
        require(len(node.results) <= len(schema.outputs) or node.op == "split", lack)
        if node.op in ("softmax", "log_softmax") and self._opset < 13:
            # It spanned every axis from its own on.
            require(stated.setdefault("axis", node.result.rank - 1) in (-1, node.result.rank - 1), lack)

    def _setting(self, node: Node, formal: Formal, given: Attribute | None, tied: DType | None) -> str:
        if given is None and formal.required:
            given = _FALLBACKS.get(formal.name, ())
        if given is None or (given == () and not formal.required):
            return ""
        dtype = tied if tied is not None else DType.f32 if formal.name == "scales" else DType.i64
        if formal.name == "depth" and node.operands[1] and node.operands[1].dtype is not DType.i64:
            # ONNX takes a depth of any type. Beside such values, ONNX Runtime has the most kernels for this one.
            dtype = DType.f32
        exact = np.array([given] if formal.name == "k" else given)
        with np.errstate(all="ignore"):
            array = exact.astype(dtype.long_name)
        # A float may round as the op's own operands do, but not to 16 bits: the case's number is an f32 or better.
        require(
            dtype in (DType.f32, DType.f64) or (array == exact).all(), f"no {formal.name} that {dtype.name} cannot hold"
        )
        return self._constant(f"{node.result}.{formal.name}", array)

    def _add_results(self, node: Node, schema: Schema, bound: dict[str, DType], made: onnx.NodeProto) -> None:
        stated: dict[str, Any] = node.attributes
        count = sum(formal.required for formal in schema.outputs)
        if node.op == "split":
            count = stated.get("num_outputs") or len(stated["split"])
        elif stated.get("training_mode"):
            count = len(schema.outputs)
        for slot, value in enumerate(node.results):
            parameter = schema.outputs[min(slot, len(schema.outputs) - 1)].type
            allowed = schema.allowed[parameter]
            dtype = bound.get(parameter, value.dtype if value.dtype in allowed else min(allowed))
            if slot == 0:
                self.computed_in[node.index] = dtype
            require(
                value.dtype.is_float or not dtype.is_float, f"no {node.op} that rounds floats to {value.dtype.name}"
            )
            # ONNX truncates these to their operands' dtype, where a float result would keep the fraction.
            require(
                dtype.is_float or not value.dtype.is_float or node.op not in _FRACTIONAL,
                f"no {node.op} of integers but a truncated one",
            )
            # These round and saturate for the dtype of their result, which no later cast can undo.
            require(
                dtype is value.dtype or node.op not in ("quantize", "qlinear_conv", "qlinear_matmul"),
                f"no {node.op} to {value.dtype.name}",
            )
            made.output.append(value.name if dtype is value.dtype else f"{value}.{dtype.name}")
            if dtype is not value.dtype:
                self._cast(made.output[-1], value)
            if slot == 0 and parameter not in bound and "output_dtype" in schema.attributes:
                made.attribute.add(name="output_dtype", type=onnx.AttributeProto.INT, i=dtype.onnx_code)
        made.output.extend(f"{node.result}.unused{slot}" for slot in range(len(node.results), count))
