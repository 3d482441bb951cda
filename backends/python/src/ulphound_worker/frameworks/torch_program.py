"""Words a graph as PyTorch statements: its leaves, its ops, and what autograd and updates in place need around them."""

import dataclasses
import textwrap

import numpy as np

from ..framework import NodeByNode
from ..graph import Array, DType, Graph, Node, Value
from ..script import Script
from ..table import Takes, require
from .torch_ops import EVERY, FLOATS, ops, own_dtype

HELPERS = {
    "grad": (
        "def grad(y, x, **how):\n"
        "    if not y.requires_grad:\n"
        "        return None if how.get('allow_unused') else torch.zeros_like(x)\n"
        "    return torch.autograd.grad(y.sum(), x, retain_graph=True, **how)[0]"
    ),
    "vjp": (
        "def vjp(f, dy, *xs):\n"
        "    again = any(each.requires_grad for each in (dy, *xs))\n"
        "    return torch.autograd.functional.vjp(f, xs, dy, create_graph=again)[1]"
    ),
    "across_planes": (
        "def across_planes(x, y, indices):\n"
        "    planes = torch.arange(x.shape[0] * x.shape[1], device=x.device).view(y.shape[:2] + (1,) * (x.ndim - 2))\n"
        "    return y, indices + planes * x.shape[2:].numel()"
    ),
}
"""A script defines those that it calls."""

TRACEABLE_HELPERS = HELPERS | {"vjp": "def vjp(f, dy, *xs):\n    return torch.func.vjp(f, *xs)[1](dy)"}

# These are constant in their last operand, but for jumps, so in a case no gradient passes there. Autograd passes zeros
# (derivatives.yaml), which an infinite slope further back makes NaN.
STEPWISE_CONSTANT = frozenset(
    {"sign", "floor", "ceil", "round", "relu_grad", "abs_grad", "clip_grad", "leaky_relu_grad", "hard_sigmoid_grad"}
)

ops.add("grad", "grad({0}, {1})", Takes(FLOATS, mixed=True, gives=FLOATS))
ops.add("assign", "{0}.copy_({1})", Takes(EVERY))
ops.add("sync", "{0}.clone()", Takes(EVERY))


def storage_of(leaf: Value) -> Array:
    """The memory behind a strided leaf. Its gaps hold a value that spoils any result."""
    assert leaf.data is not None
    assert leaf.strides is not None
    reach = sum((extent - 1) * stride for extent, stride in zip(leaf.shape, leaf.strides, strict=True))
    memory = np.full(leaf.offset + (reach + 1 if leaf.data.size else 0), np.nan if leaf.dtype.is_float else 85)
    memory = memory.astype(leaf.data.dtype)
    steps = [stride * memory.itemsize for stride in leaf.strides]
    np.lib.stride_tricks.as_strided(memory[leaf.offset :], leaf.shape, steps)[...] = leaf.data
    return memory


def with_strides(leaf: Value) -> Value:
    """A dense leaf with an offset has strides too."""
    require(not leaf.is_blocked and min(leaf.strides or [0]) >= 0, "no blocked layouts or negative strides")
    if leaf.strides is not None or not leaf.offset:
        return leaf
    return dataclasses.replace(leaf, strides=tuple(int(np.prod(leaf.shape[at + 1 :])) for at in range(leaf.rank)))


class Program:
    """The lines that follow the leaves."""

    def __init__(self, graph: Graph, adapter: NodeByNode) -> None:
        self._adapter = adapter
        self._steps = [node for node in graph.nodes if not node.is_leaf]
        self._read = {operand for node in self._steps for operand in node.operands}
        self._homes: dict[Value | None, Value | None] = {}
        """For each value that is assigned to, and each result of that, the first with that memory."""
        for node in self._steps:
            if node.op == "assign":
                target = node.operands[0]
                self._homes[node.result] = self._homes.setdefault(target, target)
        grads = [node for node in self._steps if node.op == "grad"]
        self.variables = {self._homes.get(node.operands[1], node.operands[1]) for node in grads}
        self._differentiated = {node.operands[0] for node in grads}
        for node in reversed(self._steps):
            if node.op != "assign" and not self._differentiated.isdisjoint(node.results):
                self._differentiated.update(node.operands)

    def may_be_none(self, value: Value) -> bool:
        """A gradient that no line reads is left as autograd gave it, so that a lost one shows as such."""
        grads = (node for node in self._steps if node.op == "grad" and node.result is value)
        return value not in self._read and any(not self._needs_cast(node, value) for node in grads)

    def write(self, script: Script) -> None:
        for node in self._steps:
            if node.op == "assign":
                self._write_assignment(script, node)
                continue
            self._adapter.write_node(script, node, self._expression(node))
            for value in node.results:
                if self._needs_cast(node, value):
                    script.add(f"{value} = {self._adapter.cast(value)}")
                # The result may be a view of its operand, or the operand itself.
                is_written = value in self._homes or not self._homes.keys().isdisjoint(node.operands)
                if value in self.variables:
                    script.add(f"{value} = {value}.clone().requires_grad_()")
                elif is_written and not self.may_be_none(value):
                    script.add(f"{value} = {value}.clone()")

    @staticmethod
    def _needs_cast(node: Node, value: Value) -> bool:
        """Only where the case stores another dtype than PyTorch is said to give, so that a wrong one can show."""
        if value is node.result:
            # u8 with i8 is int16, which the case format lacks.
            return value.dtype is not own_dtype(node) or node.dtypes >= {DType.u8, DType.i8}
        return node.dtypes != {value.dtype} or node.op in ("max_pool", "top_k")

    def _expression(self, node: Node) -> str:
        is_differentiated = not self._differentiated.isdisjoint(node.results)
        if node.op == "top_k" and is_differentiated:
            node = dataclasses.replace(node, attributes=node.attributes | {"stable": 1})
        if is_differentiated and node.op in STEPWISE_CONSTANT:
            *others, x = node.operands
            assert x is not None
            node = dataclasses.replace(node, operands=[*others, dataclasses.replace(x, name=f"{x}.detach()")])
        require(all(value.dtype in EVERY for value in node.results), "no arithmetic in 8-bit floats")
        expression = self._adapter.ops.write(node)
        rounds = not node.result.dtype.is_float and own_dtype(node).is_float
        require(not rounds, f"no {node.op} that rounds floats to {node.result.dtype.name}")
        if node.op != "grad":
            return expression
        how = "allow_unused" if self.may_be_none(node.result) else "materialize_grads"
        return f"{expression[:-1]}, {how}=True{', create_graph=True' * is_differentiated})"

    def _write_assignment(self, script: Script, node: Node) -> None:
        target, home = node.operands[0], self._homes[node.result]
        assert home is not None
        require(node.result.dtype is home.dtype, "no update that changes a dtype")
        if home.strides is not None:
            shared = any(stride == 0 and extent > 1 for extent, stride in zip(home.shape, home.strides, strict=True))
            require(not shared, "no writing to a tensor whose elements share memory")
        for earlier in self._steps[: self._steps.index(node)]:
            if self._homes.get(earlier.result) is home and earlier.result not in (target, home):
                script.add(f"{earlier.result} = {earlier.result}.detach().clone()")
        start = len(script.lines)
        self._adapter.write_node(script, node, self._adapter.ops.write(node))
        body = textwrap.indent("\n".join(line.text for line in script.take_from(start)), "    ")
        script.add(f"with torch.no_grad():\n{body}", node)
