"""The ops of `MNN.expr`, which a script knows as `F`.

Every argument is given in order, and every tensor as a `Var`, so the extension under `MNN.expr` takes the same lines.
"""

import functools
import math
from collections.abc import Sequence
from typing import Any

from ..graph import DType, Node, Value
from ..script import literal
from ..table import OpTable, Takes, require
from ..window import Window

F32, I32, I64, U8, BOOL = DType.f32, DType.i32, DType.i64, DType.u8, DType.boolean
HELD_AS = {F32: "F.float", I32: "F.int", U8: "F.uint8", I64: "F.int", BOOL: "F.int"}

REALS = Takes([F32])
NUMBERS = Takes([F32, I32])
PROMOTED = Takes([F32, I32], mixed=True)
ANY = Takes(HELD_AS)

OPS = OpTable()
_SAME_NAMES = "floor ceil round exp log sqrt reciprocal tanh erf sin cos tan atan sigmoid softplus"


def ints(numbers: Sequence[Any]) -> str:
    return f"tensor(np.array({list(numbers)}, 'int32'))"


def real(number: float) -> str:
    return f"tensor(np.array({literal(number)}, 'float32'))"


def channel_blocked(x: Value, function: str, *arguments: object) -> str:
    """Images go in and out of NC4HW4, as in MNN's own networks."""
    require(x.rank == 4, f"no {function} but of 2-D images")
    return f"F.convert(F.{function}(F.convert({x}, F.NC4HW4), {', '.join(map(str, arguments))}), F.NCHW)"


for _op in _SAME_NAMES.split():
    OPS.add(_op, f"F.{_op}({{0}})", REALS)
for _op, _function in {"neg": "negative", "abs": "abs", "sign": "sign"}.items():
    OPS.add(_op, f"F.{_function}({{0}})", NUMBERS)
for _op, _function in {"add": "add", "sub": "subtract", "mul": "multiply", "div": "divide"}.items():
    OPS.add(_op, f"F.{_function}({{0}}, {{1}})", PROMOTED)
for _op in ("equal", "less", "less_or_equal", "greater", "greater_or_equal"):
    OPS.add(_op, f"F.{_op.replace('_or', '')}({{0}}, {{1}})", Takes([F32, I32], mixed=True, gives=[BOOL]))
for _op, _function in {"and": "bitwise_and", "or": "logical_or", "xor": "bitwise_xor"}.items():
    OPS.add(_op, f"F.{_function}({{0}}, {{1}})", Takes([BOOL]))

OPS.add("pow", "F.pow({0}, {1})", REALS)
OPS.add("relu", "F.relu({0})", REALS)
OPS.add("leaky_relu", "F.relu({0}, {alpha})", REALS, alpha=0.01)
OPS.add("elu", "F.elu({0}, {alpha})", REALS, alpha=1.0)
OPS.add("softmax", "F.softmax({0}, {axis})", REALS, axis=-1)
OPS.add("where", "F.select({0}, {1}, {2})", Takes([F32, I32], slots={0: [BOOL]}))
OPS.add("matmul", "F.matmul({0}, {1}, False, False)", REALS)
OPS.add("identity", "F.clone({0})", ANY)
OPS.add("grad", "grad({0}, {1})", REALS)
OPS.add("sync", "evaluated({0})", ANY)
OPS.add("assign", "assign({0}, {1})", REALS)


@OPS.rule("max min", PROMOTED)
def _extreme(node: Node, *operands: Value) -> str:
    require(len(operands) > 1, f"no {node.op} of one operand")
    return functools.reduce(lambda a, b: f"F.{node.op}imum({a}, {b})", map(str, operands))


@OPS.rule("mod", NUMBERS)
def _mod(node: Node, a: Value, b: Value, fmod: int = 0) -> str:
    # The manual's own example of floormod is 0.5999994 where the remainder is 0.59999967.
    require(fmod or a.dtype is I32, "no exact floormod of floats")
    return f"F.{'mod' if fmod else 'floormod'}({a}, {b})"


@OPS.rule("clip", REALS)
def _clip(node: Node, x: Value, **stated: float) -> str:
    low, high = stated.get("min", -math.inf), stated.get("max", math.inf)
    require(low <= high, "no clip to an empty range")
    return f"F.relu6({x}, {literal(low)}, {literal(high)})"


@OPS.rule("gelu", REALS)
def _gelu(node: Node, x: Value, approximate: str = "none") -> str:
    require(approximate == "tanh", "no gelu but the tanh form")
    return f"F.gelu({x})"


@OPS.rule("prelu", REALS)
def _prelu(node: Node, x: Value, slope: Value) -> str:
    per_channel = slope.rank >= 3 and slope.shape[-3] == math.prod(slope.shape)
    require(slope.data is not None and (per_channel or slope.data.size == 1), "no prelu but by a number per channel")
    return channel_blocked(x, "prelu", f"{slope}.read().ravel().tolist()")


@OPS.rule("cast", Takes([F32, I32, U8, BOOL], gives=[F32, I32, U8]), Takes([I64], gives=[F32, I32]))
def _cast(node: Node, x: Value) -> str:
    require(node.result.dtype in (F32, I32, U8), f"no cast to {node.result.dtype.name}")
    return f"F.cast({x}, {HELD_AS[node.result.dtype]})"


@OPS.rule("gemm", REALS)
def _gemm(node: Node, a: Value, b: Value, c: Value | None = None, **stated: float) -> str:
    def scaled(term: object, factor: float) -> str:
        return f"{term}" if factor == 1 else f"F.multiply({term}, {real(factor)})"

    flags = ", ".join(str(bool(stated.get(name))) for name in ("trans_a", "trans_b"))
    product = scaled(f"F.matmul({a}, {b}, {flags})", stated.get("alpha", 1))
    beta = stated.get("beta", 1)
    return product if c is None or beta == 0 else f"F.add({product}, {scaled(c, beta)})"


@OPS.rule("conv conv_transpose", REALS)
def _conv(node: Node, x: Value, w: Value, bias: Value | None = None, group: int = 1, **stated: Any) -> str:
    window = Window.of(node, x.shape[2:], w.shape[2:])
    is_same = stated.get("auto_pad", "").startswith("SAME")
    if node.op == "conv_transpose":
        reshaped = is_same or stated.get("output_shape") or any(stated.get("output_padding", ()))
        require(not reshaped, "no conv_transpose with a chosen size")
    pads, mode = (window.begins, "F.CAFFE") if window.is_even else ([0, 0], "F.SAME")
    require(window.is_even or stated.get("auto_pad") == "SAME_UPPER", "no uneven pads")
    # Each pair is (x, y).
    return channel_blocked(
        x,
        node.op.replace("conv", "conv2d"),
        w,
        bias or f"tensor(np.zeros({node.result.shape[1]}, 'float32'))",
        window.strides[::-1],
        pads[::-1],
        window.dilations[::-1],
        group,
        mode,
    )


@OPS.rule("max_pool average_pool", REALS)
def _pool(node: Node, x: Value, count_include_pad: int = 0, **stated: Any) -> str:
    """VALID rounds the size down, and CAFFE up. A mean counts the padding with CAFFE, and not with SAME."""
    require(len(node.results) == 1, "no indices from a pool")
    window = Window.of(node, x.shape[2:])
    require(not window.is_dilated, "no dilated pool")
    is_max, is_padded = node.op == "max_pool", any(window.begins + window.ends)
    slack = [n + a + b - k for n, a, b, k in zip(x.shape[2:], window.begins, window.ends, window.kernel, strict=True)]
    require(min(slack) >= 0, "no pool that is larger than its padded input")

    def has_size(rounded: Any) -> bool:
        return node.result.shape[2:] == tuple(rounded(n / s) + 1 for n, s in zip(slack, window.strides, strict=True))

    pads = [0, 0]
    if not is_padded and has_size(math.floor):
        mode = "F.VALID"
    elif stated.get("auto_pad") == "SAME_UPPER" and (is_max or not count_include_pad):
        mode = "F.SAME"
    else:
        require(window.is_even and has_size(math.ceil), "no padded pool but with even pads, rounding up")
        require(is_max or count_include_pad or not is_padded, "no mean that leaves out stated padding")
        mode, pads = "F.CAFFE", window.begins
    function = "max_pool" if is_max else "avg_pool"
    return channel_blocked(x, function, window.kernel[::-1], window.strides[::-1], mode, pads[::-1])


@OPS.rule("global_max_pool global_average_pool", REALS)
def _global_pool(node: Node, x: Value) -> str:
    return channel_blocked(x, "max_pool" if "max" in node.op else "avg_pool", [-1, -1], [1, 1])


@OPS.rule("resize", REALS)
def _resize(node: Node, x: Value, **stated: Any) -> str:
    how = stated.get("mode"), stated.get("coordinate_transformation_mode")
    require(how == ("linear", "asymmetric") and x.rank == 4, "no resize but bilinear and asymmetric")
    given = dict(zip((axis % 4 for axis in stated.get("axes") or range(4)), stated.get("scales", ()), strict=False))
    scales = [size / extent for size, extent in zip(node.result.shape, x.shape, strict=True)]
    # MNN rounds extent * scale down in f32, and then samples by the ratio of the sizes.
    exact = all((64 * scale).is_integer() and given.get(axis, scale) == scale for axis, scale in enumerate(scales))
    require(exact and scales[:2] == [1, 1], "no resize but of height and width, by an exact ratio")
    return channel_blocked(x, "resize", scales[3], scales[2])


@OPS.rule("reduce_mean", REALS)  # Of integers it is truncated, where a case's is rounded.
@OPS.rule("reduce_sum reduce_max reduce_min reduce_prod", NUMBERS)
def _reduce(node: Node, x: Value, axes: Sequence[int] = (), keepdims: int = 1, noop_with_empty_axes: int = 0) -> str:
    require(axes or not noop_with_empty_axes, "no reduction over no axes")
    return f"F.{node.op}({x}, {list(axes)}, {bool(keepdims)})"


@OPS.rule("arg_max arg_min", Takes([F32], gives=[I64, I32]))
def _place(node: Node, x: Value, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> str:
    require(not select_last_index, "no choice of the last index")
    places = f"F.{node.op.replace('_', '')}({x}, {axis})"
    return f"F.unsqueeze({places}, [{axis % x.rank}])" if keepdims else places


@OPS.rule("cum_sum", NUMBERS)
def _cum_sum(node: Node, x: Value, axis: int = 0, exclusive: int = 0, reverse: int = 0) -> str:
    require(not exclusive and not reverse, "no exclusive or reversed cumsum")
    return f"F.cumsum({x}, {axis})"


@OPS.rule("reshape flatten", ANY)
def _reshape(node: Node, x: Value, **stated: Any) -> str:
    return f"F.reshape({x}, {list(stated.get('shape', node.result.shape))})"


@OPS.rule("squeeze unsqueeze", ANY)
def _squeeze(node: Node, x: Value, axes: Sequence[int] = ()) -> str:
    return f"F.{node.op}({x}, {list(axes)})"


@OPS.rule("transpose", ANY)
def _transpose(node: Node, x: Value, perm: Sequence[int] = ()) -> str:
    require(x.rank, "no transpose of a scalar")
    return f"F.transpose({x}, {[axis % x.rank for axis in perm or reversed(range(x.rank))]})"


@OPS.rule("expand", ANY)
def _expand(node: Node, x: Value, **stated: Any) -> str:
    require(node.result.rank, "no broadcast to a scalar")
    return f"F.broadcast_to({x}, shape_of({list(node.result.shape)}))"


@OPS.rule("tile", ANY)
def _tile(node: Node, x: Value, repeats: Sequence[int] = ()) -> str:
    require(x.rank, "no tile of a scalar")
    return f"F.tile({x}, {ints(repeats)})"


@OPS.rule("concat", ANY)
def _concat(node: Node, *operands: Value, axis: int = 0) -> str:
    return f"F.concat([{', '.join(map(str, operands))}], {axis})"


@OPS.rule("split", ANY)
def _split(node: Node, x: Value, axis: int = 0, split: Sequence[int] = (), num_outputs: int = 0) -> str:
    """A list of one number is a count of even parts."""
    extent = x.shape[axis]
    if not split:
        size = -(-extent // num_outputs)
        split = [min(size, extent - size * part) for part in range(num_outputs)]
    require(min(split) > 0, "no empty tensors")
    parts = f"F.split({x}, {[len(split)] if len(set(split)) == 1 else list(split)}, {axis})"
    return f"{parts}[0]" if len(node.results) == 1 else f"{parts}[:{len(node.results)}]"


@OPS.rule("slice", ANY)
def _slice(node: Node, x: Value, starts: Sequence[int] = (), ends: Sequence[int] = (), **stated: Any) -> str:
    require(x.rank, "no slice of a scalar")
    spans = [(0, extent, 1) for extent in x.shape]
    axes, steps = stated.get("axes") or range(len(starts)), stated.get("steps") or [1] * len(starts)
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        extent = x.shape[axis]
        first = min(max(start + extent if start < 0 else start, 0), extent - 1)
        spans[axis] = first, slice(start, end, step).indices(extent)[1], max(-extent, min(step, extent))
    # -1 would count from the end, so a slice that runs back through element 0 has its end masked.
    end_mask = sum(1 << axis for axis, (_, end, _) in enumerate(spans) if end < 0)
    return f"F.strided_slice({x}, {', '.join(map(ints, zip(*spans, strict=True)))}, 0, {end_mask}, 0, 0, 0)"


@OPS.rule("pad", NUMBERS)
def _pad(node: Node, x: Value, pads: Sequence[int] = (), mode: str = "constant", **stated: Any) -> str:
    require(mode == "reflect" or (mode == "constant" and not stated.get("constant_value")), "no pad but 0 and reflect")
    require(x.rank and min(pads, default=0) >= 0, "no pad of a scalar, and no negative pad")
    pairs = [[0, 0] for _ in x.shape]
    for at, axis in enumerate(stated.get("axes") or range(x.rank)):
        pairs[axis] = list(pads[at :: len(pads) // 2])
    fits = all(max(pair) < extent for pair, extent in zip(pairs, x.shape, strict=True))
    require(mode == "constant" or fits, "no reflection of more than the input")
    return f"F.pad({x}, {ints(pairs)}, F.{mode.upper()})"


@OPS.rule("gather", Takes(HELD_AS, slots={1: [I32, I64]}))
def _gather(node: Node, x: Value, indices: Value, axis: int = 0) -> str:
    require(axis % x.rank == 0, "no gather but along axis 0")
    return f"F.gather({x}, {indices})"
