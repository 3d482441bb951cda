"""The worker that runs a Python kernel for the engine."""

import contextlib
import dataclasses
import itertools
import sys
import traceback
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from ulphound_worker import DType, Graph, Job, Layouts, Node, UnsupportedError, Value, Verdict
from ulphound_worker.dtypes import Array
from ulphound_worker.guards import Guards
from ulphound_worker.identity import Identity, Signature, Support
from ulphound_worker.runner import Reply, Step, error_signature
from ulphound_worker.server import Worker
from ulphound_worker.table import require

from . import interpreter, repro
from .tensors import dtype_named, results_in, row_major, to_numpy

if TYPE_CHECKING:
    from .subject import Subject


def values_of(leaf: Value) -> Array:
    assert leaf.data is not None
    return leaf.data.astype(leaf.dtype.long_name, copy=False)


def record_of(array: Array) -> tuple[tuple[DType, list[int]], bytes]:
    return (dtype_named(array.dtype), list(array.shape)), array.tobytes()


@dataclasses.dataclass
class KernelWorker(Worker):
    name: str
    subjects: Sequence["Subject"]
    """One for each dtype."""
    dense: bool = False
    only_if: Callable[..., object] | None = None

    @property
    def survives_fork(self) -> bool:
        # Autograd keeps a thread for each GPU, even for tensors on the CPU.
        differentiates = any(each.is_differentiated for each in self.subjects[0].definition.operands)
        has_threads = differentiates and sys.modules["torch"].accelerator.device_count() > 0
        return self.subjects[0].arguments.library.survives_fork and not has_threads

    def start(self, options: Mapping[str, str], asks_for_build: bool) -> Identity:
        definitions = [each.definition for each in self.subjects]
        return Identity(
            "python",
            contract=definitions[0].contract,
            kernel_contracts={each.name: each.contract for each in definitions},
            whole_ops=[each.name for each in definitions],
            survives_errors=self.subjects[0].arguments.library.survives_fork,
            definitions="".join(each.text for each in definitions),
        )

    def support(self) -> Support:
        signatures = [
            Signature(each.name, [frozenset({operand.dtype}) for operand in each.operands], frozenset(each.results[:1]))
            for each in (subject.definition for subject in self.subjects)
        ]
        layouts = Layouts() if self.dense else self.subjects[0].arguments.library.layouts
        # The interpreter refuses what would take too long, which says nothing against the kernel.
        partial = [each.op for each in signatures] if interpreter.is_in_use() else []
        return Support(signatures, layouts, partial_ops=partial, has_conditions=self.only_if is not None)

    def objection(self, graph: Graph) -> str:
        try:
            self._accepted(graph)
        except UnsupportedError as reason:
            return str(reason)
        return ""

    def run(self, job: Job) -> Reply:
        try:
            subject, node, operands = self._accepted(job.graph)
        except UnsupportedError as reason:
            return Reply(Verdict.unsupported, f"{self.name} does not take {reason}")
        if job.transcribes:
            inputs = [repro.Input(each.name, values_of(each), each.strides, each.offset) for each in operands]
            return Reply(Verdict.unchecked, attachments={f"offer/{repro.INPUTS}": repro.encoded(node.op, inputs)})
        self.announce([Step("", self.name, [node.index], contract=node.op)])
        guards = Guards(job.guards_front)
        try:
            results = self._call(subject, operands, len(node.results), guards)
        except interpreter.TooSlow:
            return Reply(Verdict.unsupported, "it would take too long on Triton's interpreter")
        except Exception as error:
            is_invalid = any(0 in each.shape for each in operands) or _reference_raises(subject, operands, error)
            return self._failure(error, is_invalid)
        if damaged := guards.damage():
            return Reply.of_damage(damaged)
        reply = Reply(Verdict.passed)
        for value in job.graph.outputs:
            result = results[node.results.index(value)]
            if result is None:
                reply.no_gradient.append(value.id)
            reply.outputs.append(record_of(np.zeros(value.shape, value.dtype.long_name) if result is None else result))
        return reply

    def _accepted(self, graph: Graph) -> tuple["Subject", Node, list[Value]]:
        calls = [node for node in graph.nodes if not node.is_leaf]
        subject = next((each for each in self.subjects if [each.definition.name] == [node.op for node in calls]), None)
        require(subject is not None and {*graph.outputs} <= {*calls[0].results}, "other ops")
        assert subject is not None
        node, layouts = calls[0], self.support().layouts
        require(
            all(each.dtype is dtype for each, dtype in zip(node.results, subject.definition.results, strict=False)),
            "these dtypes",
        )
        operands = []
        for value, operand in zip(node.operands, subject.definition.operands, strict=True):
            assert value is not None
            # A module's parameters are its own, so it may take them for dense.
            if value.strides is None or operand.role == "parameter" or 0 in value.shape:
                value = dataclasses.replace(
                    value, strides=row_major(value.shape), offset=0 if operand.role == "parameter" else value.offset
                )
            assert value.strides is not None
            is_dense = value.strides == row_major(value.shape) and value.offset == 0
            takes_strides = layouts.gaps and (layouts.negative_strides or min(value.strides, default=0) >= 0)
            require(not value.is_blocked and (is_dense or takes_strides), "these strides")
            operands.append(value)
        if self.only_if is not None:
            self._ask_only_if(subject, operands, self.only_if)
        return subject, node, operands

    @staticmethod
    def _ask_only_if(subject: "Subject", operands: Sequence[Value], only_if: Callable[..., object]) -> None:
        outlines = [
            subject.arguments.library.outline(each.dtype, each.shape, each.strides or (), each.offset)
            for each in operands
        ]
        try:
            holds = bool(only_if(*subject.arguments.around(outlines)))
        except Exception as error:
            raise UnsupportedError(f"what its only_if raises on: {error!r}") from None
        require(holds, "what its only_if rules out")

    def _call(self, subject: "Subject", operands: Sequence[Value], count: int, guards: Guards) -> list[Array | None]:
        """The first `count` results, or more. A gradient that autograd does not give is None."""
        library, definition = subject.arguments.library, subject.definition
        tensors = [
            library.laid_out(values_of(each), each.strides or (), each.offset, each.name, guards) for each in operands
        ]
        by_role = list(zip(definition.operands, tensors, strict=True))
        sources = [tensor.requires_grad_() for operand, tensor in by_role if operand.is_differentiated]
        own = len(definition.results) - len(sources)
        with contextlib.ExitStack() as stack:
            stack.enter_context(warnings.catch_warnings())
            warnings.simplefilter("ignore")
            stack.enter_context(np.errstate(all="ignore"))
            if library.module == "numpy":
                stack.enter_context(guards.over_numpy())
            elif library.module == "torch":
                torch = sys.modules["torch"]
                stack.enter_context(torch.set_grad_enabled(bool(sources)))
                stack.enter_context(guards.over_torch())
            if library.survives_fork:
                interpreter.begin_case(self.report_progress)
            arguments = subject.arguments.around(tensors)
            if held := {operand.name: tensor for operand, tensor in by_role if operand.role == "parameter"}:
                returned = torch.func.functional_call(subject.kernel, held, tuple(arguments))
            else:
                returned = subject.kernel(*arguments)
            results: list[Any] = list(results_in(returned))
            if len(results) != own:
                raise TypeError(f"the kernel returned {len(results)} tensors, where the reference returns {own}")
            if count > own:
                given = [tensor for operand, tensor in by_role if operand.role == "gradient"]
                results += _gradients(
                    itertools.compress(results, [each.is_float for each in definition.results]), given, sources
                )
        return [None if each is None else to_numpy(each) for each in results]

    def _failure(self, error: Exception, is_invalid: bool) -> Reply:
        """A kernel may raise where its reference does, and on an empty tensor, as NumPy's `max` does."""
        message = f"{type(error).__name__}: {error}".strip()
        # PyTorch raises NotImplementedError for a dtype that an op lacks, which is a refusal too.
        if is_invalid or isinstance(error, NotImplementedError):
            return Reply(Verdict.unsupported, message.partition("\n")[0][:1000])
        traceback.print_exception(error, limit=-6)
        self.announce([Step("failure", error_signature(message))])
        return Reply(Verdict.error, message.partition("\n")[0][:1000])


def _reference_raises(subject: "Subject", operands: Sequence[Value], error: Exception) -> bool:
    """Whether it fails as the kernel did. PyTorch checks more about shapes when it computes than when it traces."""
    library = subject.arguments.library
    if isinstance(subject.reference, str) or library.module != "torch":
        return False
    guards = Guards(at_front=True)
    tensors = [library.laid_out(values_of(each), row_major(each.shape), 0, each.name, guards) for each in operands]
    try:
        subject.reference(*subject.arguments.around(tensors))
    except Exception as own:
        return type(own) is type(error)
    return False


def _gradients(results: Any, given: Sequence[Any], sources: Sequence[Any]) -> list[Any]:
    pairs = [(y, dy) for y, dy in zip(results, given, strict=True) if y.requires_grad and y.shape == dy.shape]
    if not pairs:
        return [None] * len(sources)
    ys, dys = zip(*pairs, strict=True)
    return list(sys.modules["torch"].autograd.grad(ys, sources, dys, allow_unused=True))
