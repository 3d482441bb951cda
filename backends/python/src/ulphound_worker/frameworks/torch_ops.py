"""PyTorch's op table, with its elementwise ops and reductions. `F` is `torch.nn.functional`."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ..graph import DType, Node, Value
from ..script import literal
from ..table import OpTable, Takes, require

FLOATS = (DType.f64, DType.f32, DType.f16, DType.bf16)
INTEGERS = (DType.i64, DType.i32, DType.i8, DType.u8)
NUMBERS = FLOATS + INTEGERS
BOOL = (DType.boolean,)
EVERY = NUMBERS + BOOL
INDICES = (DType.i64, DType.i32)

REAL = Takes(FLOATS)
MIXED = Takes(NUMBERS, mixed=True)

_COMPARISONS = {"equal": "eq", "less": "lt", "less_or_equal": "le", "greater": "gt", "greater_or_equal": "ge"}
_FUNCTIONS = ("exp", "log", "sqrt", "reciprocal", "tanh", "erf", "sin", "cos", "tan", "atan", "sigmoid")
_TOLD_THEIR_DTYPE = ("reduce_sum", "reduce_prod", "cum_sum")
MIXED_NORMS = ("batch_norm", "group_norm", "batch_norm_grad", "group_norm_grad", "layer_norm_grad")
"""They take f32 parameters beside a 16-bit tensor, compute in f32, and give that tensor's dtype."""

ops = OpTable()


def spelled(dtype: DType) -> str:
    return f"torch.{dtype.long_name}"


def promotion(operands: Sequence[Value]) -> DType:
    """PyTorch's rule: a tensor of rank 0 counts only where its kind is above that of every other."""

    def kind(value: Value) -> int:
        return 2 if value.dtype.is_float else value.dtype is not DType.boolean

    top = max((kind(each), each.rank > 0) for each in operands)
    return functools.reduce(DType.promoted, (each.dtype for each in operands if (kind(each), each.rank > 0) == top))


def own_dtype(node: Node) -> DType:
    """The dtype that PyTorch gives a node's first result."""
    operands = [each for each in node.operands if each is not None]
    if node.op == "grad":
        return operands[1].dtype
    if node.op == "cast":
        return node.result.dtype
    if node.op in _TOLD_THEIR_DTYPE and not operands[0].dtype.is_float:
        # Told a float dtype, it would round at each step.
        return DType.i64 if node.result.dtype.is_float else node.result.dtype
    if node.op in ("arg_max", "arg_min"):
        return DType.i64
    if node.op in _COMPARISONS or node.op == "is_nan":
        return DType.boolean
    if node.op in ("gather", "gather_elements", "scatter_elements") or node.op in MIXED_NORMS:
        return operands[0].dtype
    met = promotion(operands[node.op == "where" :])
    is_real = node.op in _FUNCTIONS or (node.op == "div" and node.result.dtype.is_float)
    return DType.f32 if is_real and not met.is_float else met


def wanted(node: Node, sequence: str) -> str:
    """As many of the items as the node has results."""
    return f"{sequence}[0]" if len(node.results) == 1 else f"{sequence}[:{len(node.results)}]"


def backward(table: OpTable, node: Node, dy: Value, *operands: Value) -> str:
    """A backward op, as autograd does it for the forward one. Each result is the gradient for that operand."""
    names = [dataclasses.replace(each, name=f"arg{slot}") for slot, each in enumerate(operands)]
    forward = Node(node.index, node.op.removesuffix("_grad"), [*names], [dy], node.attributes)
    call = f"vjp(lambda {', '.join(map(str, names))}: {table.write(forward)}, {dy}, {', '.join(map(str, operands))})"
    return wanted(node, call)


def _check_meeting(operands: Sequence[Value]) -> None:
    """A contract can say that a result wraps in a narrower integer, but not that an operand does."""
    met = promotion(operands)
    fits = met.is_float or all(met.promoted(each.dtype) is met for each in operands)
    require(fits, f"a promotion of its own, which wraps an integer of rank 0 to {met.name}")


for _op in ("add", "sub", "mul"):
    ops.add(_op, f"torch.{_op}({{0}}, {{1}})", MIXED)
for _op in ("neg", "abs", "sign", "floor", "ceil", "round", "relu"):
    ops.add(_op, f"torch.{_op}({{0}})", Takes(NUMBERS))
for _op in _FUNCTIONS:
    ops.add(_op, f"torch.{_op}({{0}})", REAL, Takes(INTEGERS, gives=[DType.f32]))
for _op in ("and", "or", "xor"):
    ops.add(_op, f"torch.logical_{_op}({{0}}, {{1}})", Takes(BOOL))
ops.add("not", "torch.logical_not({0})", Takes(BOOL))
ops.add("is_nan", "torch.isnan({0})", Takes(FLOATS, gives=BOOL))
ops.add("identity", "{0}.clone()", Takes(EVERY))
ops.add("gelu", "F.gelu({0}, approximate={approximate})", REAL, approximate="none")
ops.add("leaky_relu", "F.leaky_relu({0}, {alpha})", REAL, alpha=0.01)
ops.add("elu", "F.elu({0}, {alpha})", REAL, alpha=1.0)
ops.add("hard_swish", "F.hardswish({0})", REAL)
ops.add("mish", "F.mish({0})", REAL)
ops.add("softmax", "torch.softmax({0}, {axis})", REAL, axis=-1)
ops.add("log_softmax", "torch.log_softmax({0}, {axis})", REAL, axis=-1)
for _op in ("softmax", "log_softmax"):
    ops.add(f"{_op}_grad", f"torch.ops.aten._{_op}_backward_data({{0}}, {{1}}, {{axis}}, {{1}}.dtype)", REAL, axis=-1)


@ops.rule(" ".join(_COMPARISONS), Takes(NUMBERS, mixed=True, gives=BOOL))
def _compare(node: Node, a: Value, b: Value) -> str:
    _check_meeting([a, b])
    return f"torch.{_COMPARISONS[node.op]}({a}, {b})"


@ops.rule("div", MIXED)
def _div(node: Node, a: Value, b: Value) -> str:
    if a.dtype.is_float or b.dtype.is_float or node.result.dtype.is_float:
        return f"torch.div({a}, {b})"
    _check_meeting([a, b])
    return f"torch.div({a}, {b}, rounding_mode='trunc')"


@ops.rule("mod", MIXED)
def _mod(node: Node, a: Value, b: Value, fmod: int = 0) -> str:
    _check_meeting([a, b])
    return f"torch.{'fmod' if fmod else 'remainder'}({a}, {b})"


ops.add("pow", "torch.pow({0}, {1})", Takes(NUMBERS))


@ops.rule("max min", MIXED)
def _extremum(node: Node, *operands: Value) -> str:
    listed = ", ".join(map(str, operands))
    if len(operands) == 1:
        return f"{listed}.clone()"
    if len(operands) > 2:
        # Nested calls would share a tie's gradient unevenly.
        require(len(node.dtypes) == 1, f"no {node.op} of {len(operands)} operands that differ in dtype")
        return f"torch.stack(torch.broadcast_tensors({listed})).a{node.op}(0)"
    _check_meeting(operands)
    return f"torch.{node.op}imum({listed})"


@ops.rule("where", Takes(NUMBERS, mixed=True, slots={0: BOOL}))
def _where(node: Node, condition: Value, a: Value, b: Value) -> str:
    return f"torch.where({condition}, {a}, {b})"


def scalar(number: float, dtype: DType) -> str:
    """A Python float would promote an integer tensor."""
    if dtype.is_float:
        return literal(float(number))
    limits = np.iinfo(np.uint8 if dtype is DType.boolean else dtype.long_name)
    require(limits.min <= number <= limits.max and number == int(number), f"no {number} in {dtype.name}")
    return str(int(number))


@ops.rule("clip", Takes(NUMBERS))
def _clip(node: Node, x: Value, **limits: float) -> str:
    stated = ", ".join(f"{name}={scalar(limit, x.dtype)}" for name, limit in limits.items())
    return f"torch.clamp({x}, {stated})" if stated else f"{x}.clone()"


@ops.rule("softplus", REAL)
def _softplus(node: Node, x: Value) -> str:
    # Above its threshold it is defined as x. The default, 20, is too low for that to be so in f64.
    return f"F.softplus({x}{', threshold=40' if x.dtype is DType.f64 else ''})"


@ops.rule("hard_sigmoid", REAL)
def _hard_sigmoid(node: Node, x: Value, alpha: float = 0.2, beta: float = 0.5) -> str:
    if (alpha, beta) == (1 / 6, 0.5):
        return f"F.hardsigmoid({x})"
    require(not x.dtype.is_half, "no hard_sigmoid with another alpha than 1/6")
    return f"torch.clamp({x} * {alpha} + {beta}, 0, 1)"


@ops.rule("swish", REAL)
def _swish(node: Node, x: Value, alpha: float = 1) -> str:
    require(alpha == 1, "no swish with an alpha")
    return f"F.silu({x})"


@ops.rule("prelu", REAL)
def _prelu(node: Node, x: Value, slope: Value) -> str:
    aligned = (1,) * (x.rank - slope.rank) + slope.shape
    if all(extent == 1 for axis, extent in enumerate(aligned) if axis != 1):
        return f"F.prelu({x}, {slope}.flatten())"
    # It has a slope for each channel, so each element becomes one.
    return f"F.prelu({x}.flatten()[None], {slope}.expand({x.shape}).flatten()).reshape({x.shape})"


@ops.rule(
    "relu_grad abs_grad clip_grad exp_grad log_grad sqrt_grad tanh_grad sigmoid_grad gelu_grad leaky_relu_grad "
    "elu_grad softplus_grad hard_sigmoid_grad hard_swish_grad mish_grad swish_grad",
    REAL,
    with_table=True,
)
def _slope(table: OpTable, node: Node, dy: Value, x: Value, **_: Any) -> str:
    require(dy.shape == x.shape, "no backward op that broadcasts")
    return backward(table, node, dy, x)


@ops.rule("prelu_grad", REAL, with_table=True)
def _prelu_grad(table: OpTable, node: Node, x: Value, slope: Value, dy: Value) -> str:
    return backward(table, node, dy, x, slope)


@ops.rule("cast", Takes(EVERY, gives=EVERY))
def _cast(node: Node, x: Value) -> str:
    return f"{x}.to({spelled(node.result.dtype)})"


def _reduce(node: Node, x: Value, axes: Sequence[int] = (), keepdims: int = 1, noop_with_empty_axes: int = 0) -> str:
    if not axes and noop_with_empty_axes:
        x, axes, keepdims = dataclasses.replace(x, name=f"{x}[None]", shape=(1, *x.shape)), [0], 0
    dims = sorted(axis % x.rank for axis in axes) or list(range(x.rank))
    where = f"{dims or 0}, keepdim={bool(keepdims)}"
    # Left to itself, a sum or a product of integers is i64.
    dtype = "" if x.dtype.is_float else f", dtype={spelled(own_dtype(node))}"
    match node.op.removeprefix("reduce_"):
        case "sum" | "mean" as name:
            return f"torch.{name}({x}, {where}{dtype})"
        case "max" | "min" as name:
            require(all(x.shape[axis] for axis in dims), f"no {name} of no elements")
            return f"torch.a{name}({x}, {where})"
        case "l1" | "l2" as name:
            return f"torch.linalg.vector_norm({x}, {name[1]}, {where})"
        case "log_sum_exp":
            return f"torch.logsumexp({x}, {where})"
    if len(dims) == 1:
        return f"torch.prod({x}, {dims[0]}, keepdim={bool(keepdims)}{dtype})"
    if len(dims) == x.rank:
        return f"torch.prod({x}{dtype}).reshape({node.result.shape})"
    front = f"{x}.movedim({dims}, {list(range(len(dims)))}).flatten(0, {len(dims) - 1})"
    return f"torch.prod({front}, 0{dtype}).reshape({node.result.shape})"


ops.rule("reduce_sum reduce_prod reduce_max reduce_min", Takes(NUMBERS))(_reduce)
ops.rule("reduce_mean reduce_l1 reduce_l2 reduce_log_sum_exp", REAL)(_reduce)


@ops.rule("arg_max arg_min", Takes(NUMBERS, gives=[DType.i64]))
def _arg(node: Node, x: Value, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> str:
    call = f"{node.op.replace('_', '')}({axis}, keepdim={bool(keepdims)})"
    return f"{x.shape[axis] - 1} - {x}.flip({axis}).{call}" if select_last_index else f"{x}.{call}"


@ops.rule("top_k", Takes(NUMBERS))
def _top_k(node: Node, x: Value, k: int = 1, axis: int = -1, largest: int = 1, stable: int = 0, **_: int) -> str:
    """topk leaves the order of ties open, so it serves only where neither indices nor a gradient can show that."""
    if len(node.results) == 1 and not stable:
        return f"torch.topk({x}, {k}, {axis}, largest={bool(largest)}).values"
    ordered = f"torch.sort({x}, dim={axis}, descending={bool(largest)}, stable=True)"
    if len(node.results) == 1:
        return f"{ordered}.values.narrow({axis}, 0, {k})"
    return f"[each.narrow({axis}, 0, {k}) for each in {ordered}]"


@ops.rule("cum_sum", Takes(NUMBERS))
def _cum_sum(node: Node, x: Value, axis: int = 0, exclusive: int = 0, reverse: int = 0) -> str:
    flip = f".flip({axis})" if reverse else ""
    terms = f"{x}{flip}"
    if exclusive and x.shape[axis]:
        terms = f"F.pad({terms}, {[0, 0] * (x.rank - 1 - axis % x.rank) + [1, -1]})"
    dtype = "" if x.dtype.is_float else f", dtype={spelled(own_dtype(node))}"
    return f"torch.cumsum({terms}, {axis}{dtype}){flip}"
