"""PyTorch's products, windows, norms, attention and loss, and their backward ops."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

from ..graph import DType, Node, Value
from ..table import OpTable, Takes, require
from ..window import Window
from .torch_movement import paddings, places
from .torch_ops import BOOL, FLOATS, INDICES, INTEGERS, REAL, backward, ops, wanted

__all__ = ["ops"]

# A product of 8-bit integers wraps in 8 bits, where the case's is i32.
PRODUCTS = Takes((*FLOATS, *INDICES))


def _as_under_autocast(*slots: int) -> list[Takes]:
    """A norm's parameters stay in f32 beside 16-bit operands in these slots."""
    return [Takes([DType.f32], slots=dict.fromkeys(slots, (half,)), gives=[half]) for half in (DType.f16, DType.bf16)]


ops.add("matmul", "torch.matmul({0}, {1})", PRODUCTS)


@ops.rule("gemm", REAL)
def _gemm(
    node: Node,
    a: Value,
    b: Value,
    c: Value | None = None,
    alpha: float = 1,
    beta: float = 1,
    trans_a: int = 0,
    trans_b: int = 0,
) -> str:
    factors = f"{a}{'.T' * trans_a}, {b}{'.T' * trans_b}"
    if c is None and alpha == 1:
        return f"torch.mm({factors})"
    return f"torch.addmm({c or f'{a}.new_zeros(())'}, {factors}, beta={beta}, alpha={alpha})"


def _padded(x: Value, window: Window, fill: str = "0") -> str:
    return f"F.pad({x}, {paddings(window.begins, window.ends)}, value={fill})"


def _sliding(node: Node, window: Window) -> str:
    """Pads that differ at the two ends are a step of their own."""
    pads = window.begins if window.is_even else 0
    groups = node.attributes.get("group", 1)
    return f"stride={window.strides}, padding={pads}, dilation={window.dilations}, groups={groups}"


def _check_filled(*shapes: Sequence[int]) -> None:
    require(all(0 not in shape[1:] for shape in shapes), "no window over an empty axis, but for the batch")


@ops.rule("conv", Takes((*FLOATS, DType.i64)))
def _conv(node: Node, x: Value, w: Value, bias: Value | None = None, **_: Any) -> str:
    _check_filled(x.shape, node.result.shape)
    window = Window.of(node, x.shape[2:], w.shape[2:])
    image = x if window.is_even else _padded(x, window)
    return f"F.conv{x.rank - 2}d({image}, {w}, {bias}, {_sliding(node, window)})"


@ops.rule("conv_grad_input", REAL)
def _conv_grad_input(node: Node, dy: Value, w: Value, **_: Any) -> str:
    shape = node.result.shape
    _check_filled(shape, dy.shape)
    window = Window.of(node, shape[2:], w.shape[2:])
    call = f"torch.nn.grad.conv{w.rank - 2}d_input"
    if window.is_even:
        return f"{call}({shape}, {w}, {dy}, {_sliding(node, window)})"
    padded = (*shape[:2], *map(sum, zip(shape[2:], window.begins, window.ends, strict=True)))
    cuts = [-amount for amount in paddings(window.begins, window.ends)]
    return f"F.pad({call}({padded}, {w}, {dy}, {_sliding(node, window)}), {cuts})"


@ops.rule("conv_grad_weight", REAL)
def _conv_grad_weight(node: Node, x: Value, dy: Value, **_: Any) -> str:
    _check_filled(x.shape, dy.shape)
    window = Window.of(node, x.shape[2:])
    image = x if window.is_even else _padded(x, window)
    return f"torch.nn.grad.conv{x.rank - 2}d_weight({image}, {node.result.shape}, {dy}, {_sliding(node, window)})"


@ops.rule("conv_transpose", REAL)
def _conv_transpose(node: Node, x: Value, w: Value, bias: Value | None = None, **stated: Any) -> str:
    _check_filled(x.shape, node.result.shape)
    window = Window.of(node, x.shape[2:], w.shape[2:])
    pads, extras, kept = [], [], []
    for axis, extent in enumerate(node.result.shape[2:]):
        stride, dilation, begin = window.strides[axis], window.dilations[axis], window.begins[axis]
        full = (x.shape[axis + 2] - 1) * stride + (window.kernel[axis] - 1) * dilation + 1
        if stated.get("output_shape") or stated.get("auto_pad", "").startswith("SAME"):
            total = full + (stated.get("output_padding") or [0] * x.rank)[axis] - extent
            total = max(total, 0) if stated.get("output_shape") else total
            begin = total // 2 if stated.get("auto_pad") == "SAME_UPPER" else total - total // 2
        end = full - begin - extent
        # It cuts one amount from both ends, and gives back up to a stride at the far one. A slice does the rest.
        pad = begin if 0 <= begin - end < max(stride, dilation) else max(min(begin, end), 0)
        extra = max(pad - end, 0)
        require(begin >= 0 and extra < max(stride, dilation), "no output_padding of a whole stride")
        pads.append(pad)
        extras.append(extra)
        kept.append(":" if full - 2 * pad + extra == extent else f"{begin - pad}:{begin - pad + extent}")
    sliding = _sliding(node, dataclasses.replace(window, begins=pads, ends=pads))
    call = f"F.conv_transpose{x.rank - 2}d({x}, {w}, {bias}, {sliding}, output_padding={extras})"
    return call if set(kept) == {":"} else f"{call}[..., {', '.join(kept)}]"


@ops.rule("max_pool", Takes(FLOATS + INTEGERS))
@ops.rule("average_pool", REAL)
def _pool(node: Node, x: Value, count_include_pad: int = 0, storage_order: int = 0, **stated: Any) -> str:
    _check_filled(x.shape, node.result.shape)
    window, rank, is_max = Window.of(node, x.shape[2:]), x.rank - 2, node.op == "max_pool"
    require(is_max or not window.is_dilated, "no dilated average_pool")
    ceil_mode = bool(stated.get("ceil_mode")) and stated.get("auto_pad", "NOTSET") == "NOTSET"
    image, pads, kept = str(x), window.begins, ""
    if not window.is_even or any(2 * pad > size for pad, size in zip(pads, window.kernel, strict=True)):
        can_pad = x.dtype.is_float and len(node.results) == 1 if is_max else count_include_pad
        require(can_pad, "no pool with uneven pads, or pads over half the kernel")
        image, pads = _padded(x, window, "-np.inf" if is_max else "0"), [0] * rank
        # With the pads in the image, a last window that starts in them is no longer dropped.
        kept = f"[..., {', '.join(f':{extent}' for extent in node.result.shape[2:])}]" if ceil_mode else ""
    arguments = f"{image}, {window.kernel}, {window.strides}, {pads}, ceil_mode={ceil_mode}"
    if not is_max:
        return f"F.avg_pool{rank}d({arguments}, count_include_pad={bool(count_include_pad)}){kept}"
    arguments += f", dilation={window.dilations}"
    if len(node.results) == 1:
        return f"F.max_pool{rank}d({arguments}){kept}"
    require(not storage_order, "no column-major indices")
    return f"across_planes({x}, *F.max_pool{rank}d({arguments}, return_indices=True))"


@ops.rule("global_average_pool global_max_pool", REAL)
def _global_pool(node: Node, x: Value) -> str:
    _check_filled(x.shape)
    require(3 <= x.rank <= 5, f"no pool of rank {x.rank}")
    if node.op == "global_max_pool":
        # The adaptive pool gives a tie's whole gradient to the first, where the case's shares it.
        return f"torch.amax({x}, {list(range(2, x.rank))}, keepdim=True)"
    return f"F.adaptive_avg_pool{x.rank - 2}d({x}, 1)"


@ops.rule("resize", REAL)
def _resize(
    node: Node,
    x: Value,
    mode: str = "nearest",
    scales: Sequence[float] = (),
    sizes: Sequence[int] = (),
    axes: Sequence[int] = (),
    coordinate_transformation_mode: str = "half_pixel",
    nearest_mode: str = "round_prefer_floor",
) -> str:
    shape, how = node.result.shape, coordinate_transformation_mode
    factors = dict(zip((axis % x.rank for axis in axes or range(x.rank)), scales, strict=False))
    require(3 <= x.rank <= 5 and shape[:2] == x.shape[:2], "no resize but of 1 to 3 axes after the channels")
    _check_filled(x.shape)
    target = f"size={shape[2:]}"
    if any(x.shape[axis] * factor != shape[axis] for axis, factor in factors.items()):
        # It copies an axis that keeps its extent, and a nearest sample ignores the scale of one that doubles.
        plain = all(shape[axis] not in (x.shape[axis], 2 * x.shape[axis]) or f in (1, 2) for axis, f in factors.items())
        require(plain and how in ("half_pixel", "asymmetric"), "another meaning for a scale that gives no whole extent")
        target = f"scale_factor={[factors.get(axis, 1.0) for axis in range(2, x.rank)]}"
    if how == "half_pixel_symmetric" or (how == "pytorch_half_pixel" and 1 not in shape[2:]):
        how = "half_pixel"
    if mode == "linear":
        require(how in ("half_pixel", "align_corners"), f"no linear resize by {how}")
        name = ("linear", "bilinear", "trilinear")[x.rank - 3]
        return f"F.interpolate({x}, {target}, mode={name!r}, align_corners={how == 'align_corners'})"
    names = {("asymmetric", "floor"): "nearest", ("half_pixel", "round_prefer_ceil"): "nearest-exact"}
    require((how, nearest_mode) in names, f"no nearest resize by {how} and {nearest_mode}")
    return f"F.interpolate({x}, {target}, mode={names[how, nearest_mode]!r})"


@ops.rule("max_pool_grad average_pool_grad resize_grad", REAL, with_table=True)
def _window_grad(table: OpTable, node: Node, x: Value, dy: Value, **_: Any) -> str:
    # The result does not vary with x. Autograd would pass zeros back through it, which an infinite slope makes NaN.
    return backward(table, node, dy, dataclasses.replace(x, name=f"{x}.detach()"))


def _fitted(parameter: Value | None, shape: tuple[int, ...]) -> str:
    if parameter is None or parameter.shape == shape:
        return str(parameter)
    require(parameter.rank <= len(shape), "no scale or bias over the axes that a norm keeps")
    return f"{parameter}.expand({shape})"


@ops.rule("layer_norm rms_norm", REAL)
def _trailing_norm(
    node: Node, x: Value, scale: Value, bias: Value | None = None, epsilon: float = 1e-5, axis: int = -1, **_: int
) -> str:
    shape = x.shape[axis:]
    if node.op == "rms_norm":
        return f"F.rms_norm({x}, {shape}, {_fitted(scale, shape)}, {epsilon})"
    arguments = f"{x}, {shape}, {_fitted(scale, shape)}, {_fitted(bias, shape)}, {epsilon}"
    if len(node.results) == 1:
        return f"F.layer_norm({arguments})"
    require(x.dtype.size > 2, "no f32 statistics of a 16-bit layer_norm")
    return wanted(node, f"torch.native_layer_norm({arguments})")


@ops.rule("batch_norm", REAL, *_as_under_autocast(0))
def _batch_norm(
    node: Node,
    x: Value,
    scale: Value,
    bias: Value,
    *statistics: Value,
    epsilon: float = 1e-5,
    training_mode: int = 0,
    **_: float,
) -> str:
    require(len(node.results) == 1, "another running variance: the unbiased one")
    require(not training_mode or x.shape[0] * math.prod(x.shape[2:]) != 1, "no training on one value for a channel")
    running = "None, None" if training_mode else ", ".join(map(str, statistics))
    return f"F.batch_norm({x}, {running}, {scale}, {bias}, training={bool(training_mode)}, eps={epsilon})"


@ops.rule("group_norm", REAL, *_as_under_autocast(0))
def _group_norm(
    node: Node, x: Value, scale: Value, bias: Value, epsilon: float = 1e-5, num_groups: int = 1, **_: int
) -> str:
    return f"F.group_norm({x}, {num_groups}, {scale}, {bias}, {epsilon})"


@ops.rule("instance_norm", REAL)
def _instance_norm(node: Node, x: Value, scale: Value, bias: Value, epsilon: float = 1e-5) -> str:
    require(math.prod(x.shape[2:]) != 1, "no instance_norm of one value for a channel")
    return f"F.instance_norm({x}, weight={scale}, bias={bias}, eps={epsilon})"


@ops.rule("layer_norm_grad batch_norm_grad group_norm_grad", REAL, *_as_under_autocast(0, 2), with_table=True)
def _norm_grad(table: OpTable, node: Node, x: Value, scale: Value, dy: Value, **_: Any) -> str:
    return backward(table, node, dy, x, scale, dataclasses.replace(scale, name=f"torch.zeros_like({scale})"))


@ops.rule("attention", *(Takes([dtype], slots={3: (dtype, *BOOL)}) for dtype in FLOATS))
def _attention(
    node: Node,
    q: Value,
    k: Value,
    v: Value,
    mask: Value | None = None,
    past_keys: Value | None = None,
    past_values: Value | None = None,
    is_causal: int = 0,
    q_num_heads: int = 0,
    kv_num_heads: int = 0,
    scale: float | None = None,
    softcap: float = 0,
    **_: int,
) -> str:
    require(len(node.results) < 4, "no attention that shows its scores")

    def by_heads(x: Value, heads: int, past: Value | None = None) -> str:
        split = str(x) if x.rank == 4 else f"{x}.unflatten(2, ({heads}, {x.shape[2] // heads})).transpose(1, 2)"
        return f"torch.cat([{past}, {split}], 2)" if past else split

    queries = by_heads(q, q_num_heads)
    keys, values = by_heads(k, kv_num_heads, past_keys), by_heads(v, kv_num_heads, past_values)
    group = q.shape[1] // k.shape[1] if q.rank == 4 else q_num_heads // kv_num_heads
    is_boolean = mask is None or mask.dtype is DType.boolean
    given = mask.name if mask else None
    if is_causal and (mask or past_keys or softcap):
        # `is_causal` takes no mask beside it, and knows of no past. So a model passes the triangle in its mask.
        past = past_keys.shape[2] if past_keys else 0
        seen = f"{q}.new_ones({q.shape[-2]}, {past + k.shape[-2]}, dtype=torch.bool).tril({past})"
        given = f"torch.where({seen}, {mask}, {'False' if is_boolean else '-np.inf'})" if mask else seen
        is_causal = 0
    if softcap:
        # It has no fused op with a cap. These are the steps of its math kernel, which widens 16-bit operands.
        wide = ".float()" * q.dtype.is_half
        shared = f"{wide}.repeat_interleave({group}, 1)" if group > 1 else wide
        factor = scale or (q.shape[3] if q.rank == 4 else q.shape[2] // q_num_heads) ** -0.5
        scores = f"torch.tanh({queries}{wide} @ {keys}{shared}.mT * {factor} / {softcap}) * {softcap}"
        if given:
            scores = f"torch.where({given}, {scores}, -np.inf)" if is_boolean else f"{scores} + {given}"
        y = f"(torch.ops.aten._safe_softmax({scores}, -1) @ {values}{shared}).to({q}.dtype)"
    else:
        y = (
            f"F.scaled_dot_product_attention({queries}, {keys}, {values}, {given}, "
            f"is_causal={bool(is_causal)}, scale={scale}, enable_gqa={group > 1})"
        )
    return ", ".join([y if q.rank == 4 else f"{y}.transpose(1, 2).flatten(2)", keys, values][: len(node.results)])


@ops.rule("softmax_cross_entropy", Takes(FLOATS, slots={1: INDICES}))
def _cross_entropy(
    node: Node,
    scores: Value,
    labels: Value,
    weights: Value | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
) -> str:
    classes = places(labels, scores.shape[1]) if ignore_index is None else f"{labels}.long()"
    ignored = "" if ignore_index is None else f", ignore_index={ignore_index}"
    loss = f"F.cross_entropy({scores}, {classes}, {weights}, reduction={reduction!r}{ignored})"
    return loss if len(node.results) == 1 else f"{loss}, torch.log_softmax({scores}, 1)"
