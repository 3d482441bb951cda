"""Where MNN means something else than a case does: its contracts, and the values that it defines otherwise."""

import dataclasses
from collections.abc import Iterator
from typing import Any

from ..graph import DType, Graph, Node, Value
from ..identity import Budget, Contract
from ..script import Script
from ..table import require
from ..window import Window
from .mnn_ops import HELD_AS

# The budgets follow from MNN's formulas. exp, sigmoid and softmax use `MNNExp`, a polynomial that also clamps its
# argument. tanh and elu each subtract an exp from 1, so their error is absolute. gelu uses `MNNGeluCommon`, which has a
# rational approximation of tanh.
USUAL = Contract(
    integer_accumulator_bits=32,
    budgets={
        "exp": Budget(relative=6, growth=0.5),
        "sigmoid": Budget(relative=6, growth=0.5),
        "softmax": Budget(relative=6),
        "tanh": Budget(absolute=2),
        "elu": Budget(absolute=2),
        "gelu": Budget(per_input=420),
    },
)
CONTRACTS = {
    "": USUAL,
    "promoted": dataclasses.replace(USUAL, integers_through_float=True),
    # MNN makes its own tiles, of up to 8 by 8, and gives no bound. Only an error past any possible result counts.
    "winograd": dataclasses.replace(USUAL, transform_growth=2**24),
}

# By op: a condition on the first operand, and what MNN lacks where any element meets it. The source for round
# is the example in MNN's manual.
_FORWARD = {
    "round": ("abs({0}) % 1 == 0.5", "no rounding of ties to even"),
    "exp": ("abs({0} - 88) < 1", "no exp of 87 to 89, where it clamps"),
}
_TIED_IN_A_PLANE = "np.diff(np.sort({0}.reshape(*{0}.shape[:2], -1))) == 0"
# The same for gradients. The sources are ReluGrad.cpp for leaky_relu, and `OpGrad::divideAvoidZero` for sqrt and pow.
# The ties in a pool were measured.
_BACKWARD = {
    "max_pool": (_TIED_IN_A_PLANE, "the whole gradient for each tie in a pool"),
    "global_max_pool": (_TIED_IN_A_PLANE, "the whole gradient for each tie in a pool"),
    "leaky_relu": ("{0} == 0", "another gradient for leaky_relu at 0"),
    "sqrt": ("{0} < 1.1e-12", "a clamped gradient for sqrt near 0"),
    "pow": ("abs({0}) < 1.1e-6", "a clamped gradient for pow near 0"),
}


def check_values(graph: Graph) -> None:
    for value in graph.values:
        require(value.dtype in HELD_AS, f"no {value.dtype.name}")
        require(0 not in value.shape, "no empty tensors")
        if value.dtype is DType.i64 and value.data is not None:
            require((value.data.astype("int32") == value.data).all(), "no integers past 32 bits")
    for node in graph.nodes:
        if node.op == "max_pool" and node.operands[0]:
            window = Window.of(node, node.operands[0].shape[2:])
            sizes = zip(window.begins + window.ends, window.kernel * 2, strict=True)
            require(all(pad < size for pad, size in sizes), "no maximum of a window that is all padding")


def check_spares_heap(graph: Graph) -> None:
    """A reversed slice may write outside its result, even where that is right. Some later case then aborts."""
    for node in graph.nodes:
        stated: dict[str, Any] = node.attributes
        reverses = node.op == "slice" and min(stated.get("steps", ()), default=1) < 0
        require(not reverses, "no reversed slice that spares the heap; reversals=run allows it")


def may_use_winograd(conv: Node) -> bool:
    """As `canUseWinograd` has it, for the weights that a converted model holds."""
    x, w, *_ = filter(None, conv.operands)
    window = Window.of(conv, x.shape[2:], w.shape[2:])
    return len(set(window.kernel)) == 1 and min(window.kernel) > 1 and max(window.strides + window.dilations) == 1


def needed_for(graph: Graph, *values: Value | None) -> list[Node]:
    """The nodes that these values come from, in order."""
    wanted, found = set(values), []
    for node in reversed(graph.nodes):
        if wanted.intersection(node.results):
            wanted.update(node.operands)
            found.append(node)
    return found[::-1]


def other_conventions(graph: Graph) -> Iterator[tuple[Value, str, str]]:
    """Values that MNN may treat otherwise by design, each with the condition for that and what is lacking."""
    derived = {each for node in graph.nodes if node.op == "grad" for each in needed_for(graph, node.operands[0])}
    for node in needed_for(graph, *graph.outputs):
        for rules, applies in ((_FORWARD, True), (_BACKWARD, node in derived)):
            if applies and node.op in rules and node.operands[0]:
                yield node.operands[0], *rules[node.op]
        is_tanh_gelu = node.op == "gelu" and node.attributes.get("approximate") == "tanh"
        require(not (is_tanh_gelu and node in derived), "only the erf form's gradient for gelu")
        if node.op == "gather" and node.operands[1]:
            yield node.operands[1], "{0} < 0", "no negative indices"


def refuse_where(script: Script, array: str, condition: str, lacking: str) -> None:
    """Makes the script refuse data that meets the condition. An exported script needs no test: its case passed it."""
    if not script.stands_alone:
        script.add(f"if np.any({condition.format(array)}): raise NotImplementedError('mnn has {lacking}')")
