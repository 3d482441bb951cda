"""PyTorch's ops that move, cut, pad and index. A view stays a view, so later ops meet its strides."""

from collections.abc import Sequence
from typing import Any

from ..graph import DType, Node, Value
from ..table import Takes, require
from .torch_ops import BOOL, EVERY, INDICES, MIXED, NUMBERS, ops, scalar, wanted


@ops.rule("transpose", Takes(EVERY))
def _transpose(node: Node, x: Value, perm: Sequence[int] = ()) -> str:
    return f"{x}.permute({list(perm or reversed(range(x.rank)))})"


@ops.rule("reshape flatten squeeze unsqueeze expand", Takes(EVERY))
def _reshape(node: Node, x: Value, **_: Any) -> str:
    return f"{x}.{'expand' if node.op == 'expand' else 'reshape'}({node.result.shape})"


@ops.rule("tile", Takes(EVERY))
def _tile(node: Node, x: Value, repeats: Sequence[int] = ()) -> str:
    return f"{x}.repeat({list(repeats)})"


@ops.rule("concat", MIXED, Takes(BOOL))
def _concat(node: Node, *parts: Value, axis: int = 0) -> str:
    return f"torch.cat([{', '.join(map(str, parts))}], {axis})"


@ops.rule("split", Takes(EVERY))
def _split(node: Node, x: Value, axis: int = 0, **_: Any) -> str:
    sizes = [part.shape[axis] for part in node.results]
    if rest := x.shape[axis] - sum(sizes):
        sizes.append(rest)
    return wanted(node, f"{x}.split({sizes}, {axis})")


@ops.rule("slice", Takes(EVERY))
def _slice(
    node: Node,
    x: Value,
    starts: Sequence[int] = (),
    ends: Sequence[int] = (),
    axes: Sequence[int] = (),
    steps: Sequence[int] = (),
) -> str:
    ranges, flipped = [":"] * x.rank, []
    for at, (start, end) in enumerate(zip(starts, ends, strict=True)):
        axis, step = axes[at] if axes else at, steps[at] if steps else 1
        extent = x.shape[axis]
        if step < 0:
            flipped.append(axis)
            start = extent - 1 - min(max(start + extent if start < 0 else start, 0), extent - 1)
            end = start - step * node.result.shape[axis]
        ranges[axis] = f"{start}:{end}:{min(abs(step), max(extent, 1))}".removesuffix(":1")
    return f"{x}{f'.flip({flipped})' if flipped else ''}[{', '.join(ranges) or '...'}]"


def paddings(begins: Sequence[int], ends: Sequence[int]) -> list[int]:
    """In the order of `F.pad`: the last axis first."""
    return [amount for pair in reversed(list(zip(begins, ends, strict=True))) for amount in pair]


@ops.rule("pad", Takes(NUMBERS))
def _pad(
    node: Node,
    x: Value,
    pads: Sequence[int] = (),
    mode: str = "constant",
    constant_value: float = 0,
    axes: Sequence[int] = (),
) -> str:
    begins, ends = [0] * x.rank, [0] * x.rank
    for at, axis in enumerate(axes or range(x.rank)):
        begins[axis], ends[axis] = pads[at], pads[len(pads) // 2 + at]
    if mode == "constant" or not any(pads):
        return f"F.pad({x}, {paddings(begins, ends)}, value={scalar(constant_value, x.dtype)})"
    first = next(axis for axis in range(x.rank) if begins[axis] or ends[axis])
    require(x.rank - first <= 3, f"no {mode} padding of more than the last three axes")
    require(min(pads) >= 0 and 0 not in x.shape, f"no {mode} padding that cuts, or of an empty tensor")
    if mode != "edge":
        room = [extent - (mode == "reflect") for extent in x.shape]
        require(all(max(pair) <= most for *pair, most in zip(begins, ends, room, strict=True)), "no pad that long")
    # It wants one or two axes before those that it pads.
    image = str(x) if first in (1, 2) else f"{x}.reshape({(-1, *x.shape[first:])})"
    name = {"edge": "replicate", "reflect": "reflect", "wrap": "circular"}[mode]
    padded = f"F.pad({image}, {paddings(begins[first:], ends[first:])}, {name!r})"
    return padded if first in (1, 2) else f"{padded}.reshape({node.result.shape})"


def places(indices: Value, extent: int) -> str:
    """As i64, and counted from the front, which is all that most of its ops take."""
    wide = str(indices) if indices.dtype is DType.i64 else f"{indices}.long()"
    if indices.data is not None and not (indices.data < 0).any():
        return wide
    return f"torch.where({indices} < 0, {wide} + {extent}, {wide})"


@ops.rule("gather", Takes(EVERY, slots={1: INDICES}))
def _gather(node: Node, x: Value, indices: Value, axis: int = 0) -> str:
    if indices.rank == 1:
        return f"torch.index_select({x}, {axis}, {places(indices, x.shape[axis])})"
    return f"{x}[{':, ' * (axis % x.rank)}{indices}]"


@ops.rule("gather_elements", Takes(EVERY, slots={1: INDICES}))
def _gather_elements(node: Node, x: Value, indices: Value, axis: int = 0) -> str:
    return f"torch.gather({x}, {axis}, {places(indices, x.shape[axis])})"


@ops.rule("scatter_elements", Takes(NUMBERS, slots={1: INDICES}))
def _scatter(node: Node, x: Value, indices: Value, updates: Value, axis: int = 0, reduction: str = "none") -> str:
    arguments = f"{x}, {axis}, {places(indices, x.shape[axis])}, {updates}"
    if reduction in ("none", "add"):
        return f"torch.scatter{'_add' * (reduction == 'add')}({arguments})"
    return f"torch.scatter_reduce({arguments}, {'prod' if reduction == 'mul' else 'a' + reduction!r})"
