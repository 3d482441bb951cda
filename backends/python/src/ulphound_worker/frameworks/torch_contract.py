"""What PyTorch's arithmetic may do beyond careful IEEE code. docs/torch.md gives the source of each clause."""

from dataclasses import replace

from ..framework import SIXTEEN_BITS, Options
from ..graph import DType, Graph, Node
from ..identity import Budget, Contract
from .torch_ops import own_dtype, promotion

OPERAND_BITS = {"full": 0, "tf32": 11, "bf16": 8}

# Of 16-bit operands, these keep a running sum, a statistic or a partial result in that dtype.
NARROW = frozenset(
    {
        "conv_transpose",
        "conv_grad_input",
        "conv_grad_weight",
        "batch_norm",
        "instance_norm",
        "log_softmax",
        "softmax_cross_entropy",
        "reduce_prod",
    }
)
# And these do so in their backward kernel.
NARROW_BACKWARD = NARROW | {"average_pool", "max_pool", "resize", "layer_norm", "group_norm", "sigmoid", "tanh"}
# Autograd's formula for an op is tensor arithmetic, which rounds at each step. For these it is a single step.
PLAIN_BACKWARD = frozenset(
    {"input", "constant", "param", "cast", "identity", "sync", "assign", "grad"}
    | {"add", "sub", "mul", "neg", "relu", "leaky_relu", "abs", "clip", "where", "matmul", "reduce_sum"}
    | {"transpose", "reshape", "flatten", "squeeze", "unsqueeze", "expand", "concat", "split", "slice"}
)
# These are several kernels, with a 16-bit tensor between them.
STEPWISE = frozenset({"reduce_log_sum_exp", "attention"})
# Abramowitz and Stegun's formula 7.1.26, whose error does not shrink with the result.
VECTOR_ERF = {"erf": Budget(absolute=4)}


def contracts(options: Options) -> dict[str, Contract]:
    """A name lists the clauses that differ from the usual ones."""
    compiles = options["mode"] == "compile"
    usual = Contract(
        operand_precision=OPERAND_BITS[options["precision"]],
        skips_casts=compiles,
        budgets=VECTOR_ERF if compiles else {},
    )
    found = {"": usual} | {f"{each.name} steps": replace(usual, accumulator=each) for each in sorted(SIXTEEN_BITS)}
    found |= {f"{name} one-pass".strip(): replace(each, one_pass_variance=True) for name, each in found.items()}
    found |= {f"{name} finite".strip(): replace(each, special_values=False) for name, each in found.items()}
    return found | {
        # Each exponential is rounded to 16 bits before it is divided by their sum.
        "f16 attention": replace(usual, budgets={"softmax": Budget(relative=2 ** (23 - 11))}),
        "bf16 attention": replace(usual, budgets={"softmax": Budget(relative=2 ** (23 - 8))}),
        "vector erf": replace(usual, budgets=VECTOR_ERF),
    }


def _is_narrow(node: Node) -> bool:
    if node.op == "softmax":
        return node.attributes.get("axis", -1) not in (-1, node.result.rank - 1)
    if node.op == "resize":
        return node.attributes.get("mode") == "linear"
    return node.op in NARROW or (node.op.endswith("_grad") and node.op.removesuffix("_grad") in NARROW_BACKWARD)


def _treats_zero_otherwise(node: Node, is_backward: bool) -> bool:
    """It multiplies by 0 where the reference selects, or the reverse. Only NaN and infinity can tell."""
    if node.op in ("resize", "resize_grad"):
        return node.attributes.get("mode") == "linear"
    return node.op == "gemm" and is_backward and node.attributes.get("beta") == 0


def name_for(node: Node, graph: Graph) -> str:
    """A gradient answers for the ops before it."""
    if node.op in ("attention", "erf") and (own := own_dtype(node)) in SIXTEEN_BITS:
        return "vector erf" if node.op == "erf" else f"{own.name} attention"
    if node.op == "grad":
        nodes = narrow = [each for each in graph.nodes[: node.index] if each.op not in PLAIN_BACKWARD]
    else:
        # To be differentiated again, these kernels give way to tensor arithmetic.
        is_unfused = node.op in ("mish_grad", "swish_grad") and any(each.op == "grad" for each in graph.nodes)
        nodes, narrow = [node], [node] * (is_unfused or _is_narrow(node))
    dtypes = {dtype for each in narrow for dtype in each.dtypes & SIXTEEN_BITS}
    words = [f"{max(dtypes).name} steps"] if dtypes else []
    # The kernel for channels-last images sums x and x^2.
    if any(each.op.startswith("group_norm") and each.result.rank > 3 for each in nodes):
        words.append("one-pass")
    if any(_treats_zero_otherwise(each, node.op == "grad") for each in nodes):
        words.append("finite")
    return " ".join(words)


def computed_in(node: Node) -> DType | None:
    """A comparison's operands meet in a dtype that its result hides."""
    if node.op == "cast":
        return None
    own = own_dtype(node)
    return promotion([each for each in node.operands if each is not None]) if own is DType.boolean else own


def steps_in(node: Node) -> set[DType]:
    """A backward op runs the forward one, and reads what that stored."""
    return node.dtypes & SIXTEEN_BITS if node.op in STEPWISE or node.op.endswith("_grad") else set()
