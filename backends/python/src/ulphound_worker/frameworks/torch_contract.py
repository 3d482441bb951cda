"""What PyTorch's arithmetic may do beyond careful IEEE code.

A comment names the PyTorch source file behind a clause. The clauses without one were measured.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ..framework import SIXTEEN_BITS, Options
from ..graph import DType, Graph, Node
from ..identity import Budget, Contract
from .torch_ops import MIXED_NORMS, own_dtype, promotion

OPERAND_BITS = {"full": 0, "tf32": 11, "bf16": 8}

# A bf16 sum of equal terms stops growing here. A kernel that makes a longer one in 16 bits is reported.
LONGEST_NARROW_SUM = 256
# Autograd's formula for an op (derivatives.yaml) is tensor arithmetic, which rounds at each step. For these ops the
# formula is a single step.
PLAIN_BACKWARD = frozenset(
    {"input", "constant", "param", "cast", "identity", "sync", "assign", "grad"}
    | {"add", "sub", "mul", "neg", "relu", "leaky_relu", "abs", "clip", "where", "matmul", "reduce_sum"}
    | {"transpose", "reshape", "flatten", "squeeze", "unsqueeze", "expand", "concat", "split", "slice"}
)
# To be differentiated again, these kernels give way to tensor arithmetic.
UNFUSED_BESIDE_GRAD = frozenset({"mish_grad", "swish_grad", "group_norm_grad"})
# These store a 16-bit tensor between their steps. So does a batch norm in training, which saves its statistics.
STEPWISE = frozenset({"reduce_log_sum_exp", "softmax_cross_entropy", "instance_norm"})
# Abramowitz and Stegun's formula 7.1.26, whose error does not shrink with the result (vec256_float.h).
VECTOR_ERF = {"erf": Budget(absolute=4)}
# A nearest sample is at floorf(index * scale), and the rounded scale may put it on either side of a tie (UpSample.h).
# Of the 16,641 pairs of extents up to 129, `nearest` misses a tie in 195 and `nearest-exact` in 324. Neither mode
# misses any other sample.
ROUNDED_SCALE = {"resize": Budget(relative=2)}
# oneDNN's own formula for erf, as in the onednn backend's contract.
ONEDNN_GELU = {"gelu": Budget(per_input=3)}
# These may go to oneDNN, whose bf16 kernels flush subnormals.
ONEDNN_OPS = frozenset(
    {"conv", "conv_transpose", "conv_grad_input", "conv_grad_weight", "matmul", "gemm", "gelu", "gelu_grad"}
)


def contracts(options: Options) -> dict[str, Contract]:
    """The contracts by name. Each name lists the clauses in which its contract differs from the usual one."""
    compiles = options["mode"] == "compile"
    usual = Contract(
        operand_precision=OPERAND_BITS[options["precision"]],
        skips_casts=compiles,  # See `emulate_precision_casts` in Inductor's config.py.
        budgets=ROUNDED_SCALE | (VECTOR_ERF if compiles else {}),
    )
    found = {"": usual} | {f"{each.name} steps": replace(usual, accumulator=each) for each in sorted(SIXTEEN_BITS)}
    found |= {f"{name} one-pass".strip(): replace(each, one_pass_variance=True) for name, each in found.items()}
    found |= {f"{name} finite".strip(): replace(each, special_values=False) for name, each in found.items()}
    found["onednn gelu"] = replace(usual, budgets={**usual.budgets, **ONEDNN_GELU})
    found |= {f"{name} flushed".strip(): replace(each, flushes_subnormals=True) for name, each in found.items()}
    for dtype, rounding in ((DType.f16, 2 ** (23 - 11)), (DType.bf16, 2 ** (23 - 8))):
        # Each exponential is rounded before it is divided by their sum. In f16 it may be subnormal, and 2^-25 off.
        found[f"{dtype.name} softmax"] = replace(
            usual, budgets={"softmax": Budget(rounding, 0.25 * (dtype is DType.f16))}
        )
        # The sum is rounded to 16 bits, and so is its logarithm (LogSoftmaxKernelImpl.h). A budget allows for that
        # rounding without also admitting an overflow, as a 16-bit intermediate would.
        found[f"{dtype.name} log_softmax"] = replace(usual, budgets={"log": Budget(rounding + 4, rounding)})
    found["f16 steps regrouped"] = replace(found["f16 steps"], regroups=True)
    return found | {"vector erf": replace(usual, budgets=VECTOR_ERF)}


def _narrow_terms(node: Node, compiles: bool) -> int:
    """How many terms the kernel adds up, or multiplies, in its operands' dtype (for convolutions, see im2col.h)."""
    operands = [each for each in node.operands if each is not None]
    stated: dict[str, Any] = node.attributes
    # An element gets a term from each window that covers it: at most one for each tap, and one for each place.
    match node.op:
        case "conv_transpose" | "conv_grad_input":
            return math.prod(map(min, operands[0].shape[2:], operands[1].shape[2:])) + len(operands[2:])
        case "conv_grad_weight":
            return operands[0].shape[0]
        case "average_pool_grad" | "max_pool_grad":
            return int(math.prod(map(min, stated["kernel_shape"], operands[1].shape[2:])))
        case "scatter_elements" if compiles and stated.get("reduction") == "add":
            # Inductor applies each update straight to the result (atomic_add in cpp_prefix.h).
            return int(operands[2].shape[stated.get("axis", 0)]) + 1
        case "reduce_prod":
            return math.prod(operands[0].shape) // max(math.prod(node.result.shape), 1)
    return 0


def _is_narrow(node: Node, rerouted: set[int], compiles: bool) -> bool:
    """Whether a 16-bit accumulator is granted."""
    if node.op in ("resize", "resize_grad"):
        return node.attributes.get("mode") == "linear"
    if node.op in ("batch_norm", "batch_norm_grad"):
        return not node.attributes.get("training_mode") and node.index in rerouted
    if node.op == "sigmoid_grad":
        return DType.f16 in node.dtypes
    if node.op == "softmax_cross_entropy":
        # Its sum is a cascade, whose error grows too slowly to need a limit.
        return node.attributes.get("reduction") != "none"
    if node.op == "layer_norm_grad":
        # The gradients for the scale and the bias are running sums over the rows.
        return len(node.results) > 1
    return 1 < _narrow_terms(node, compiles) <= LONGEST_NARROW_SUM


def _rounds_within(node: Node) -> str:
    """The op that rounds one step to 16 bits, if this node's kernel has it."""
    is_last_axis = node.attributes.get("axis", -1) in (-1, node.result.rank - 1)
    if node.op == "softmax" and not is_last_axis:
        return "softmax"
    return "log_softmax" if node.op == "log_softmax" and is_last_axis else ""


def _treats_zero_otherwise(node: Node, is_backward: bool) -> bool:
    """Whether PyTorch multiplies or divides by 0 where the reference does not, or the reverse (derivatives.yaml).

    The two differ only on NaN and infinity.
    """
    if node.op in ("resize", "resize_grad"):
        return node.attributes.get("mode") == "linear"
    if node.op in ("max", "min"):
        # PyTorch gives the gradient to each operand that did not lose the comparison, and the reference to one that
        # won it. A NaN neither wins nor loses.
        return is_backward and len(node.operands) > 1
    if node.op == "mod":
        # A remainder by 0 is NaN, and has no derivative. PyTorch gives -floor(a / 0), and the reference NaN.
        return is_backward
    return node.op == "gemm" and is_backward and node.attributes.get("beta") == 0


def is_rerouted(node: Node, variables: Mapping[str, Any]) -> bool:
    """Whether its operands' layouts have sent a norm to a less exact kernel."""
    import torch._prims_common

    def layout_of(x: Any) -> Any:
        return torch._prims_common.suggest_memory_format(x)

    if node.op in ("group_norm", "group_norm_grad"):
        return bool(layout_of(variables[str(node.operands[0])]) != torch.contiguous_format)
    if node.op in ("batch_norm", "batch_norm_grad"):
        x, *others = (variables[str(each)] for each in node.operands)
        return not all(
            each.is_contiguous(memory_format=layout_of(x if each.ndim > 1 else each)) for each in (x, *others)
        )
    return False


def _may_reach_onednn(node: Node) -> bool:
    return node.op in ONEDNN_OPS and node.attributes.get("approximate", "none") == "none"


def name_for(node: Node, graph: Graph, rerouted: set[int], onednn: frozenset[DType], compiles: bool) -> str:
    """The name of a node's contract. A `grad` node gets the clauses of the ops on its backward path.

    `rerouted` has the nodes for which `is_rerouted` held, and `onednn` the dtypes that oneDNN is given.
    """
    if (own := own_dtype(node)) in SIXTEEN_BITS:
        if node.op == "erf":
            return "vector erf"
        if step := _rounds_within(node):
            return f"{own.name} {step}"
    if node.op == "grad":
        nodes = narrow = [each for each in graph.backward_path(node) if each.op not in PLAIN_BACKWARD]
    else:
        is_unfused = node.op in UNFUSED_BESIDE_GRAD and any(each.op == "grad" for each in graph.nodes)
        nodes, narrow = [node], [node] * (is_unfused or _is_narrow(node, rerouted, compiles))
    dtypes = {dtype for each in narrow for dtype in each.dtypes & SIXTEEN_BITS}
    words = [f"{max(dtypes).name} steps"] if dtypes else []
    # The strided kernel subtracts the mean first, and its one product may be subnormal in f16.
    if node.op == "batch_norm" and dtypes == {DType.f16}:
        words.append("regrouped")
    # The kernel for channels-last images sums x and x^2 (group_norm_kernel.cpp).
    if any(each.op.startswith("group_norm") and each.index in rerouted for each in nodes):
        words.append("one-pass")
    if any(_treats_zero_otherwise(each, node.op == "grad") for each in nodes):
        words.append("finite")
    if node.op == "gelu" and _may_reach_onednn(node) and own in onednn:
        words.append("onednn gelu")
    reached = graph.backward_path(node) if node.op == "grad" else [node]
    # Autograd makes a slope before it multiplies by dy, and in f16 that slope may lose its digits as a subnormal.
    underflows = node.op == "grad" and dtypes == {DType.f16}
    flushes = DType.bf16 in onednn and any(_may_reach_onednn(each) and DType.bf16 in each.dtypes for each in reached)
    if underflows or flushes:
        words.append("flushed")
    return " ".join(words)


def computed_in(node: Node) -> DType | None:
    """The dtype that a node computes in. For a comparison it is the operands' promoted dtype, not the result's."""
    if node.op == "cast":
        return None
    own = own_dtype(node)
    is_hidden = own is DType.boolean or (node.op in MIXED_NORMS and own is node.result.dtype)
    return promotion([each for each in node.operands if each is not None]) if is_hidden else own


def steps_in(node: Node) -> set[DType]:
    """The 16-bit dtypes that a node stores between its steps. A backward op reads what its forward op stored."""
    is_stepwise = node.op in STEPWISE or node.op.endswith("_grad") or node.attributes.get("training_mode")
    return node.dtypes & SIXTEEN_BITS if is_stepwise else set()
