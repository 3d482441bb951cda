"""Jittor's op table. It has no tensors of rank 0: a scalar is a vector of one element until it is read."""

import math
from collections.abc import Sequence
from typing import Any

from ..graph import DType, Node, Value
from ..script import literal
from ..table import OpTable, Takes, require

FLOATS = (DType.f64, DType.f32, DType.f16, DType.bf16)
INTEGERS = (DType.i64, DType.i32, DType.i8, DType.u8)
NUMBERS = FLOATS + INTEGERS
TRUTHS = (DType.boolean,)
EVERY = NUMBERS + TRUTHS
INDICES = (DType.i64, DType.i32)

ops = OpTable()


def shape_of(value: Value) -> list[int]:
    return list(value.shape) or [1]


def cast_to(dtype: DType, x: Value) -> str:
    require(dtype in EVERY, f"no {dtype.name}")
    return f"{x}.cast({dtype.long_name!r})"


for op, function in {"add": "{0} + {1}", "sub": "{0} - {1}", "mul": "{0} * {1}"}.items():
    ops.add(op, function, Takes(NUMBERS, mixed=True))
for op, sign in {"equal": "==", "less": "<", "less_or_equal": "<=", "greater": ">", "greater_or_equal": ">="}.items():
    ops.add(op, f"{{0}} {sign} {{1}}", Takes(NUMBERS, mixed=True, gives=TRUTHS))
for op in ("and", "or", "xor"):
    ops.add(op, f"jt.logical_{op}({{0}}, {{1}})", Takes(TRUTHS))
# jt.round is left out, as it takes halves away from zero.
for op in ("floor", "ceil", "exp", "log", "sqrt", "tanh", "erf", "sin", "cos", "tan", "atan", "sigmoid"):
    ops.add(op, f"jt.{op}({{0}})", Takes(FLOATS))
for op in ("softplus", "mish", "sign"):
    ops.add(op, f"nn.{op}({{0}})", Takes(FLOATS))
ops.add("not", "jt.logical_not({0})", Takes(TRUTHS))
ops.add("neg", "-{0}", Takes((*FLOATS, DType.i64, DType.i32, DType.i8)))
ops.add("abs", "jt.abs({0})", Takes(NUMBERS))
# relu gives floats for integers too, and those hold only the narrow ones.
ops.add("relu", "nn.relu({0})", Takes((*FLOATS, DType.i8, DType.u8)))
ops.add("reciprocal", "1 / {0}", Takes(FLOATS))
ops.add("leaky_relu", "nn.leaky_relu({0}, {alpha})", Takes(FLOATS), alpha=0.01)
ops.add("elu", "nn.elu({0}, {alpha})", Takes(FLOATS), alpha=1.0)
ops.add("is_nan", "jt.isnan({0})", Takes(FLOATS, gives=TRUTHS))
ops.add("where", "jt.ternary({0}, {1}, {2})", Takes(NUMBERS, mixed=True, slots={0: TRUTHS}))
ops.add("identity", "{0}.clone()", Takes(EVERY))
ops.add("softmax", "nn.softmax({0}, {axis})", Takes(FLOATS), axis=-1)
ops.add("log_softmax", "nn.log_softmax({0}, {axis})", Takes(FLOATS), axis=-1)
ops.add("grad", "jt.grad({0}, {1})", *(Takes([dtype], slots={0: FLOATS}) for dtype in FLOATS))
ops.add("sync", "{0}.sync()", Takes(EVERY))
ops.add("assign", "{0}.update({1})", Takes(EVERY))


@ops.rule("cast", Takes(EVERY, gives=EVERY))
def cast(node: Node, x: Value) -> str:
    return cast_to(node.result.dtype, x)


@ops.rule("div", Takes(NUMBERS, mixed=True))
def div(node: Node, a: Value, b: Value) -> str:
    """Despite its name, floor_divide is C's division."""
    return f"{a} / {b}" if a.dtype.is_float or b.dtype.is_float or node.result.dtype.is_float else f"{a} // {b}"


@ops.rule("mod", Takes(INTEGERS))
def mod(node: Node, a: Value, b: Value, fmod: int = 0) -> str:
    require(fmod, "no remainder with the sign of the divisor")
    return f"{a} % {b}"


@ops.rule("pow", Takes(FLOATS))
def power(node: Node, a: Value, b: Value) -> str:
    return f"jt.pow({a}, {b})"


@ops.rule("max min", Takes(NUMBERS, mixed=True))
def extremum(node: Node, first: Value, *others: Value) -> str:
    return str(first) + ("".join(f".{node.op}imum({other})" for other in others) or ".clone()")


@ops.rule("clip", Takes(FLOATS))
def clip(node: Node, x: Value, **limits: float) -> str:
    require(limits.get("min", -math.inf) <= limits.get("max", math.inf), "no clamp with min over max")
    require(limits and all(map(math.isfinite, limits.values())), "no clamp without finite limits")
    return f"jt.clamp({x}, {limits.get('min')}, {limits.get('max')})"


@ops.rule("gelu", Takes(FLOATS))
def gelu(node: Node, x: Value, approximate: str = "none") -> str:
    require(approximate == "none", "no approximate gelu")
    return f"nn.gelu({x})"


@ops.rule("swish", Takes(FLOATS))
def swish(node: Node, x: Value, alpha: float = 1) -> str:
    require(alpha == 1, "no swish but silu")
    return f"nn.silu({x})"


@ops.rule("reduce_sum reduce_max reduce_min reduce_prod", Takes(NUMBERS))
@ops.rule("reduce_mean reduce_l1 reduce_l2 reduce_log_sum_exp", Takes(FLOATS))
def reduce(node: Node, x: Value, axes: Sequence[int] = (), keepdims: int = 1, noop_with_empty_axes: int = 0) -> str:
    require(axes or not noop_with_empty_axes, "no reduction over no axes")
    name = node.op.removeprefix("reduce_")
    function = {"l1": "jt.norm({}, 1, ", "l2": "jt.norm({}, 2, ", "log_sum_exp": "nn.logsumexp({}, "}.get(name)
    dims = list(axes or range(len(shape_of(x))))
    return f"{(function or f'jt.{name}({{}}, ').format(x)}{dims}, {bool(keepdims)})"


@ops.rule("arg_max arg_min", Takes(NUMBERS, gives=INDICES))
def arg_extremum(node: Node, x: Value, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> str:
    require(not select_last_index, f"no {node.op} that takes the last of equals")
    return f"jt.{node.op.replace('_', '')}({x}, {axis % x.rank}, {bool(keepdims)})[0]"


@ops.rule("top_k", Takes(NUMBERS))
def top_k(node: Node, x: Value, k: int = 1, axis: int = -1, largest: int = 1, **_: int) -> str:
    require(len(node.results) == 1, "no order among equals in topk's indices")
    require(0 not in x.shape, "no topk of an empty tensor that keeps its shape")
    return f"jt.topk({x}, {k}, {axis}, {bool(largest)})[0]"


@ops.rule("cum_sum", Takes(NUMBERS))
def cum_sum(node: Node, x: Value, axis: int = 0, exclusive: int = 0, reverse: int = 0) -> str:
    require(not exclusive and not reverse, "no exclusive or reversed cumsum")
    return f"jt.cumsum({x}, {axis % x.rank})"


@ops.rule("reshape flatten squeeze unsqueeze", Takes(EVERY))
def reshape(node: Node, x: Value, **_: Any) -> str:
    return f"{x}.reshape({shape_of(node.result)})"


@ops.rule("transpose", Takes(EVERY))
def transpose(node: Node, x: Value, perm: Sequence[int] = ()) -> str:
    return f"{x}.permute({[axis % x.rank for axis in perm] or list(range(len(shape_of(x))))[::-1]})"


@ops.rule("expand", Takes(EVERY))
def expand(node: Node, x: Value, **_: Any) -> str:
    return f"{x}.expand({shape_of(node.result)})"


@ops.rule("tile", Takes(EVERY))
def tile(node: Node, x: Value, repeats: Sequence[int] = ()) -> str:
    return f"{x}.repeat({list(repeats) or [1]})"


@ops.rule("concat", Takes(NUMBERS, mixed=True), Takes(TRUTHS))
def concat(node: Node, *parts: Value, axis: int = 0) -> str:
    return f"jt.concat([{', '.join(map(str, parts))}], {axis})"


@ops.rule("split", Takes(EVERY))
def split(node: Node, x: Value, axis: int = 0, **_: Any) -> str:
    sizes = [part.shape[axis] for part in node.results]
    require(sum(sizes) == x.shape[axis], "no split that drops a part")
    return f"jt.split({x}, {sizes}, {axis})" + ("[0]" if len(sizes) == 1 else "")


@ops.rule("slice", Takes(EVERY))
def sliced(
    node: Node,
    x: Value,
    starts: Sequence[int] = (),
    ends: Sequence[int] = (),
    axes: Sequence[int] = (),
    steps: Sequence[int] = (),
) -> str:
    """Python's own rules clamp the ends first, as Jittor does not say what it makes of one that is out of range."""
    parts = [":"] * len(shape_of(x))
    for at, axis in enumerate(axes or range(len(starts))):
        taken = range(x.shape[axis])[starts[at] : ends[at] : steps[at] if steps else 1]
        require(len(taken) == node.result.shape[axis], "no such clamping of a slice")
        stop = taken.stop if taken.stop >= 0 else ""
        parts[axis] = f"{taken.start}:{stop}:{taken.step}".removesuffix(":1") if taken else "0:0"
    return f"{x}[{', '.join(parts)}]"


@ops.rule("pad", Takes(NUMBERS))
def pad(
    node: Node,
    x: Value,
    pads: Sequence[int] = (),
    mode: str = "constant",
    constant_value: float = 0,
    axes: Sequence[int] = (),
) -> str:
    named = [axis % x.rank for axis in axes] or list(range(x.rank))
    sides = {axis: (pads[at], pads[len(named) + at]) for at, axis in enumerate(named)}
    require(min(pads, default=0) >= 0, "no negative padding")
    require(math.isfinite(constant_value), "no padding that is not finite")
    if mode in ("reflect", "wrap"):
        spare = mode == "reflect"
        require(all(max(each) <= x.shape[axis] - spare for axis, each in sides.items()), f"no {mode} more than once")
    padding = [side for axis in reversed(range(x.rank)) for side in sides.get(axis, (0, 0))]
    mode = {"edge": "replicate", "wrap": "circular"}.get(mode, mode)
    return f"nn.pad({x}, {padding}, {mode!r}, {literal(constant_value)})"


@ops.rule("gather", Takes(EVERY, slots={1: INDICES}))
def gather(node: Node, x: Value, indices: Value, axis: int = 0) -> str:
    taken = f"{x}[{':, ' * (axis % x.rank)}{indices}]"
    return taken if indices.rank else f"{taken}.reshape({shape_of(node.result)})"


@ops.rule("gather_elements", Takes(EVERY, slots={1: INDICES}))
def gather_elements(node: Node, x: Value, indices: Value, axis: int = 0) -> str:
    return f"jt.gather({x}, {axis}, {indices})"


@ops.rule("scatter_elements", Takes(NUMBERS, slots={1: INDICES}))
def scatter(node: Node, x: Value, indices: Value, updates: Value, axis: int = 0, reduction: str = "none") -> str:
    joined = {"none": "void", "add": "add", "mul": "multiply"}.get(reduction)
    require(joined, f"no scatter by {reduction}")
    return f"jt.scatter({x}, {axis}, {indices}, {updates}, {joined!r})"
