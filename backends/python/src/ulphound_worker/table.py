"""An op table: the dtypes that a framework claims for each op, and the Python expression that computes it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TypeVar

from .graph import Attribute, DType, Node
from .identity import Signature
from .script import literal

Write = Callable[..., str]
"""Given the node, its operands and its stated attributes, returns the expression. It may raise UnsupportedError."""

AnyWrite = TypeVar("AnyWrite", bound=Write)


class UnsupportedError(Exception):
    """The framework never claimed to do this. The message names what is lacking."""


def require(holds: object, lacking: str) -> None:
    if not holds:
        raise UnsupportedError(lacking)


def check_claimed(node: Node, signatures: Iterable[Signature]) -> None:
    """Only the operands count, as a result can be cast."""
    given = [(slot, operand.dtype) for slot, operand in enumerate(node.operands) if operand is not None]
    for signature in signatures:
        last = len(signature.operands) - 1
        if all(dtype in signature.operands[min(slot, last)] for slot, dtype in given):
            return
    raise UnsupportedError(f"no {node.op} of {', '.join(dtype.name for _, dtype in given)}")


@dataclass(frozen=True)
class Takes:
    """The dtypes of an op."""

    dtypes: Iterable[DType]
    mixed: bool = False
    """The operands may differ, and the framework promotes them."""
    gives: Iterable[DType] | None = None
    """The result's, where it is not that of the operands."""
    slots: Mapping[int, Iterable[DType]] | None = None
    """Operands with dtypes of their own, such as indices."""

    def signatures(self, op: str) -> list[Signature]:
        slots = {slot: frozenset(dtypes) for slot, dtypes in (self.slots or {}).items()}
        free = [slot for slot in range(max(slots, default=0) + 3) if slot not in slots]
        made = []
        for first in self.dtypes:
            partners = list(self.dtypes) if self.mixed else [first]
            for result in sorted({first.promoted(other) for other in partners}):
                others = frozenset(other for other in partners if first.promoted(other) is result)
                sets = slots | dict.fromkeys(free, others) | {free[0]: frozenset({first})}
                # A third operand, such as a bias, may go with either of the first two.
                sets |= dict.fromkeys(free[2:], others | {first})
                if len(free) < 3:
                    sets[len(sets)] = others | {first}
                made.append(Signature(op, [sets[slot] for slot in sorted(sets)], frozenset(self.gives or {result})))
        return made


class OpTable:
    """A composite op that is not listed reaches the framework written with simpler ones."""

    def __init__(self) -> None:
        self.signatures: dict[str, list[Signature]] = {}
        self.written: set[int] = set()
        """The indices of the current job's nodes that it was asked for."""
        self._writers: dict[str, tuple[Write, bool]] = {}

    def copy(self) -> "OpTable":
        """For a subclass that replaces some of an adapter's ops."""
        made = OpTable()
        made.signatures, made._writers = dict(self.signatures), dict(self._writers)
        return made

    def rule(self, ops: str, *takes: Takes, with_table: bool = False) -> Callable[[AnyWrite], AnyWrite]:
        """A decorator for the function that writes these ops, whose names are parted by spaces.

        One that builds on other ops asks to be given the table first, as that may be a copy in which they differ.
        """

        def register(write: AnyWrite) -> AnyWrite:
            for op in ops.split():
                self.signatures[op] = [signature for each in takes for signature in each.signatures(op)]
                self._writers[op] = write, with_table
            return write

        return register

    def add(self, op: str, template: str, *takes: Takes, **defaults: Attribute) -> None:
        """An op that is one template: `add("elu", "nn.elu({0}, {alpha})", Takes(FLOATS), alpha=1.0)`."""

        def write(node: Node, *operands: object, **stated: Attribute) -> str:
            require(stated.keys() <= defaults.keys(), f"no {op} with {', '.join(stated)}")
            require(f"{{{len(operands) - 1}}}" in template, f"no {op} of {len(operands)} operands")
            return template.format(*operands, **{name: literal(each) for name, each in (defaults | stated).items()})

        self.rule(op, *takes)(write)

    def write(self, node: Node) -> str:
        """An expression for the node's result, or for a sequence of them if it names several."""
        check_claimed(node, self.signatures.get(node.op, ()))
        self.written.add(node.index)
        write, with_table = self._writers[node.op]
        return write(*[self] * with_table, node, *node.operands, **node.attributes)
