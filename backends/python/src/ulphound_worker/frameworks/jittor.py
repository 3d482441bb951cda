"""Jittor, with oneDNN for its convolutions and matrix products. docs/libraries.md gives the sources of its contract."""

import dataclasses
import os
from typing import Any

from ..framework import SIXTEEN_BITS, NodeByNode, Options
from ..graph import DType, Graph, Node, Value
from ..identity import Budget, Contract, Option, Verdict
from ..script import Script
from ..table import require
from .jittor_compiler import diagnose, precompile_headers
from .jittor_layers import ops
from .jittor_ops import EVERY, cast_to
from .jittor_start import import_jittor

# sigmoid holds the argument of its exponential to 30. This is e^-30 in units of f32's epsilon.
SIGMOID_FLOOR = 8e-7

USUAL = Contract(
    special_values=False,
    flushes_subnormals=True,
    one_pass_variance=True,
    regroups=True,
    budgets={
        "div": Budget(2),
        "sigmoid": Budget(absolute=SIGMOID_FLOOR),
        "swish": Budget(5, per_input=SIGMOID_FLOOR, growth=1),
    },
)
CONTRACTS = {
    "": USUAL,
    "bf16 stores": dataclasses.replace(USUAL, faithful_stores=True),
    "f16 steps": dataclasses.replace(USUAL, accumulator=DType.f16, flushes_subnormals=False),
    "bf16 steps": dataclasses.replace(USUAL, accumulator=DType.bf16, accumulator_truncates=True, faithful_stores=True),
}

NORMS = {"layer_norm", "instance_norm", "group_norm", "batch_norm"}
# A Python float becomes an f32, even beside an f64.
WITH_CONSTANTS = NORMS | {"gelu", "softplus", "mish", "elu", "leaky_relu", "reciprocal", "clip", "gemm", "resize"}
WITH_CONSTANTS |= {"average_pool", "softmax_cross_entropy", "reduce_l2"}
# Each step of these is stored in the operands' dtype.
IN_STEPS = WITH_CONSTANTS - {"clip", "reciprocal"} | {"matmul", "conv", "conv_transpose", "swish", "sigmoid", "grad"}
IN_STEPS |= {"cum_sum", "scatter_elements", "reduce_log_sum_exp"}
# A tie gives the whole gradient to the last operand, or to each element, and abs has slope 1 at 0.
OWN_GRADIENTS = {"max", "min", "reduce_max", "reduce_min", "global_max_pool", "top_k", "abs", "reduce_l1"}

BY_NAME = {dtype.long_name: dtype for dtype in EVERY}


def _between(gradient: Node, graph: Graph) -> list[Node]:
    """The nodes that a backward pass goes through."""
    y, x = gradient.operands
    moved, needed, path = {x}, {y}, []
    for node in graph.nodes[: gradient.index]:
        if moved.intersection(node.operands):
            moved.update(node.results)
    for node in reversed(graph.nodes[: gradient.index]):
        if needed.intersection(node.results) and moved.intersection(node.operands):
            needed.update(node.operands)
            path.append(node)
    return path


def _dtypes(node: Node, graph: Graph) -> set[DType]:
    """All that take part in a node."""
    nodes = [node, *_between(node, graph)] if node.op == "grad" else [node]
    return {dtype for each in nodes for dtype in (*each.dtypes, each.result.dtype)}


def _check_training(graph: Graph) -> None:
    """An update rebinds a Var, and what it held is out of reach from then on."""
    assigned: dict[Value | None, Node] = {}
    made_at: dict[Value | None, int] = {value: node.index for node in graph.nodes for value in node.results}
    for node in graph.nodes:
        if node.op == "assign":
            require(node.operands[0] not in assigned, "no name for a Var between two updates")
            assigned[node.operands[0]] = assigned[node.result] = node
        elif node.op == "grad":
            y, x = node.operands
            require(x not in assigned or assigned[x].index <= made_at[y], "no gradient for what an update replaced")
            for each in _between(node, graph):
                require(each.op not in OWN_GRADIENTS, f"its own gradient at the kinks of {each.op}")


class Jittor(NodeByNode):
    name = "jittor"
    options = (
        Option("device", ("cpu", "cuda"), per_process=True),
        Option("precision", ("full", "amp"), per_process=True),
        Option("threads", ("1",), per_process=True),
    )
    ops = ops
    contracts = CONTRACTS
    compile_seconds = 1
    partial_ops = ("average_pool", "conv_transpose", "group_norm", "max_pool", "mod", "resize", "swish", "top_k")

    def __init__(self, options: Options) -> None:
        require(options["threads"].isdecimal() and int(options["threads"]) > 0, "threads must be a positive number")
        os.environ["OMP_NUM_THREADS"] = options["threads"]
        jittor = import_jittor(options["device"])
        self.version = jittor.__version__
        self._prefers_f16 = options["precision"] == "amp"
        self._graph = Graph([], [], [])
        if options["device"] == "cpu":
            precompile_headers(jittor)

    def preamble(self, options: Options) -> list[str]:
        lines = ["import jittor as jt", "from jittor import nn"]
        if options["threads"] != "1":
            lines[:0] = ["import os", f"os.environ['OMP_NUM_THREADS'] = {options['threads']!r}"]
        if options["device"] == "cuda":
            lines.append("jt.flags.use_cuda = 1")
        if options["precision"] == "amp":
            lines.append("jt.flags.auto_mixed_precision_level = 4")
        return lines

    def leaf(self, node: Node, array: str, options: Options) -> str:
        dtype = node.result.dtype
        if dtype is DType.bf16:
            return f"jt.array({array}).cast('bfloat16')"
        # Unless it is told the dtype, it narrows 64 bits to 32.
        return f"jt.array({array}, {dtype.long_name!r})" if dtype.bits == 64 else f"jt.array({array})"

    def cast(self, value: Value) -> str:
        return cast_to(value.dtype, value)

    def read(self, value: Value) -> str:
        # Without the sync, the widening would be fused in and the value never rounded.
        array = f"{value}.sync().float32().numpy()" if value.dtype is DType.bf16 else f"{value}.numpy()"
        return array if value.rank else f"{array}.squeeze(0)"

    def write(self, script: Script, graph: Graph, options: Options) -> None:
        _check_training(graph)
        self._graph = graph
        super().write(script, graph, options)

    def write_node(self, script: Script, node: Node, expression: str) -> None:
        later = self._graph.nodes[node.index + 1 :]
        first = node.operands[0]
        if node.op == "assign" and any(each.op == "grad" for each in later):
            source = node.operands[1]
            assert source is not None
            detached = dataclasses.replace(source, name=f"{source}.detach()")
            expression = self.ops.write(dataclasses.replace(node, operands=[first, detached]))
        is_read_again = first in self._graph.outputs or any(first in each.operands for each in later)
        if node.op == "sync" and is_read_again and any(each.op == "assign" for each in later):
            # sync returns the same Var, and an update of one name must not reach the other.
            expression += ".clone()"
        is_cast = node.dtypes != {node.result.dtype} and node.op != "grad"
        if is_cast and node.op != "cast" and len(node.results) == 1 and node.dtypes & {DType.i8, DType.u8}:
            # Without the sync, the adapter's cast would be fused in, and see an 8-bit result that had not yet wrapped.
            expression = f"({expression}).sync()"
        super().write_node(script, node, expression)
        if not is_cast and self._may_change_dtype(node):
            for value in node.results:
                script.add(f"{value} = {self.cast(value)}")

    def _may_change_dtype(self, node: Node) -> bool:
        """It widens 16-bit floats in some ops, makes u8 signed, and lets a one-element operand follow the other."""
        if node.op in ("cast", "sync", "assign"):
            return False
        dtypes = _dtypes(node, self._graph)
        keeps = dtypes <= {DType.f32, DType.boolean} or dtypes <= {DType.i32, DType.i64}
        return self._prefers_f16 or not keeps

    def dtype_of(self, tensor: Any) -> DType | None:
        return BY_NAME.get(str(tensor.dtype))

    def _narrow(self, node: Node, graph: Graph) -> set[DType]:
        """The 16-bit floats that a node's steps may have."""
        dtypes = _dtypes(node, graph)
        is_mixed = node.op == "grad" and dtypes & {DType.i8, DType.u8, DType.boolean}
        prefers = self._prefers_f16 and any(dtype.is_float for dtype in dtypes)
        return (dtypes | {DType.f16} if prefers or is_mixed else dtypes) & SIXTEEN_BITS

    def contract_of(self, node: Node, graph: Graph, options: Options) -> str:
        narrow = self._narrow(node, graph)
        if narrow and node.op in IN_STEPS:
            return f"{max(narrow).name} steps"
        return "bf16 stores" if DType.bf16 in narrow else ""

    def passes_through(self, node: Node, graph: Graph, made: DType | None) -> set[DType]:
        dtypes = _dtypes(node, graph)
        passage = set() if node.op == "grad" else super().passes_through(node, graph, made)
        if not all(dtype.is_float for dtype in passage):
            return passage
        if node.op in IN_STEPS or self._prefers_f16 or len(node.operands) > 2:
            passage |= self._narrow(node, graph)
        if DType.f64 in dtypes and (node.op in WITH_CONSTANTS or node.op == "grad" or self._prefers_f16):
            passage.add(DType.f32)
        return passage

    def failure(self, error: Exception) -> tuple[Verdict, str]:
        return diagnose(error)
