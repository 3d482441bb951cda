"""The contracts of ONNX Runtime, and which of them a node keeps."""

import math
from typing import Any

from .. import onnx_nbits
from ..framework import Options
from ..graph import DType, Graph, Node, Value
from ..identity import Budget, Contract, Overflow

# docs/libraries.md gives the source of each clause.
USUAL = Contract(budgets={"sigmoid": Budget(absolute=1.5)})
# The blocks for which MatMulNBits has kernels that quantise their first operand.
INT8_BLOCKS = (16, 32, 64, 128, 256)
CLAUSES: dict[str, dict[str, Any]] = {
    "": {},
    "bf16 operands": {"operand_precision": 8},
    "f16 products": {"operands_through_f16": True, "accumulator": DType.f16},
    "f64 sine": {"budgets": {"sin": Budget(absolute=3), "cos": Budget(absolute=3)}},
    "finite": {"special_values": False},
    "folded": {"accumulator": DType.f16},
    "one-pass": {"one_pass_variance": True},
    "open overflow": {"integer_overflow": Overflow.undefined},
    "root of two": {"budgets": {"div": Budget(relative=900)}},
    "rounded cast": {"faithful_stores": True},
    "signed weights": {"int8_pairs_saturate": True},
    "skipped cast": {"skips_casts": True},
    "unbounded": {"transform_growth": math.inf},
    **{f"int8 blocks of {block}": {"activation_block": block} for block in INT8_BLOCKS},
}
# By op, the operand that holds 8-bit weights.
WEIGHTS = {"matmul_integer": 1, "conv_integer": 1, "qlinear_matmul": 3, "qlinear_conv": 3}


def _starts_f16_gelu(div: Node, graph: Graph) -> bool:
    """The optimiser takes the nearest f16 for the root of 2 itself, which is 896 epsilons of f32 more."""
    divisor = next(
        (each.result for each in graph.nodes if each.op == "constant" and each.result is div.operands[1]), None
    )
    if divisor is None or divisor.dtype is not DType.f16 or divisor.data is None:
        return False
    feeds_erf = any(each.op == "erf" and div.result in each.operands for each in graph.nodes)
    return feeds_erf and divisor.data.ravel().tolist() == [1.4140625]


def _constants(graph: Graph) -> set[Value | None]:
    """The values that depend on no input, and None for an omitted operand."""
    fixed: set[Value | None] = {None}
    for node in graph.nodes:
        if node.op != "input" and fixed.issuperset(node.operands):
            fixed.update(node.results)
    return fixed


def folded(graph: Graph) -> set[Node]:
    """Each f16 convolution with constant weights, with the constant factors and terms that may be folded into those."""
    fixed = _constants(graph)
    chains: dict[Value | None, list[Node]] = {}
    for node in graph.nodes:
        if node.op == "conv" and node.result.dtype is DType.f16 and fixed.issuperset(node.operands[1:]):
            chains[node.result] = [node]
        elif node.op in ("add", "mul", "batch_norm", "identity"):
            for source in chains.keys() & node.operands:
                if fixed.issuperset({*node.operands} - {source}):
                    chains[node.result] = [*chains.get(node.result, ()), *chains[source], node]
    return {node for chain in chains.values() if len(chain) > 1 for node in chain}


def fused(graph: Graph) -> dict[Node, int]:
    """Each product by constant, dequantised weights, and their `dequantize`. The optimiser may make a MatMulNBits of
    the two, whose block is given."""
    makers: dict[Value | None, Node] = {result: node for node in graph.nodes for result in node.results}
    constants = _constants(graph)
    blocks = {}
    for product in (node for node in graph.nodes if node.op in ("matmul", "gemm")):
        weights = makers[product.operands[1]]
        # The optimiser removes or folds these ops first.
        while weights.op in ("identity", "cast", "transpose", "reshape"):
            weights = makers[weights.operands[0]]
        if weights.op == "dequantize" and weights.dtypes & {*onnx_nbits.CODES} and weights.result in constants:
            stated: dict[str, Any] = weights.attributes
            # The default of session.qdq_matmulnbits_block_size, for a scale for each tensor or column.
            blocks[product] = blocks[weights] = stated.get("block_size") or 32
    return blocks


def _n_bits(level: str, block: int) -> str:
    """What the `accuracy_level` of MatMulNBits lets it do to its first operand."""
    if level == "4":
        return f"int8 blocks of {block}" if block in INT8_BLOCKS else ""
    return {"2": "f16 products", "3": "bf16 operands"}.get(level, "")


def name_for(node: Node, graph: Graph, options: Options, folds: set[Node], fusions: dict[Node, int]) -> str:
    """The last two are what `folded` and `fused` give for the graph."""
    level = options["accuracy_level"]
    if node.op == onnx_nbits.OP:
        return _n_bits(level, onnx_nbits.block_of(node))
    if node in fusions and options["optimizer"] in ("extended", "all"):
        # Unless it is told a level, the optimiser picks 4.
        name = _n_bits("4" if level == "0" else level, fusions[node])
        # It fuses a copy of a `dequantize` that is an output. The oracle goes on from that output, and so no longer
        # knows the size of the codes, at which the kernel rounds.
        is_copied = node.op != "dequantize" and node.operands[1] in graph.outputs
        return "unbounded" if is_copied and name.startswith("int8") else name
    if node.op in WEIGHTS:
        weights = node.operands[WEIGHTS[node.op]]
        return "signed weights" if weights and weights.dtype is DType.i8 else ""
    if node.op in ("reduce_sum", "reduce_prod", "reduce_l1") and not any(each.is_float for each in node.dtypes):
        # ONNX does not say what an overflow gives. 1.26 wraps, and 1.32 saturates on purpose (reduction_ops.h).
        return "open overflow"
    if node.op == "group_norm":
        return "one-pass"
    if node.op == "clip":
        return "" if {"min", "max"} <= node.attributes.keys() else "finite"
    if node.op == "cast" and node.result.dtype in (DType.i4, DType.u4):
        # ONNX does not say how a float becomes an integer. To these alone it rounds to the nearest (cast_op.cc).
        return "rounded cast"
    if node.op == "cast":
        return "skipped cast" if node.result.dtype is DType.f16 else ""
    if node.op in ("sin", "cos"):
        return "f64 sine" if DType.f64 in node.dtypes else ""
    if options["optimizer"] == "off":
        return ""
    if node.op == "div" and _starts_f16_gelu(node, graph):
        return "root of two"
    return "folded" if node in folds else ""
