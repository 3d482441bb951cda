"""Runs a job's script, and words the steps and the reply."""

import contextlib
import dataclasses
import functools
import itertools
import re
import sys
import time
import traceback
import types
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .dtypes import tensor_of
from .framework import SIXTEEN_BITS, Framework, Options
from .graph import DType, Graph, Job
from .guards import WRITE, Damage, Guards
from .identity import Contract, Verdict
from .script import Script
from .table import OpTable, UnsupportedError, require
from .timing import Timing, take_samples


@dataclass(frozen=True)
class Step:
    primitive: str
    kernel: str
    nodes: list[int] = field(default_factory=list)
    alternatives: list[str] = field(default_factory=list)
    contract: str = ""
    helper: bool = False
    allowance: float = 0


@dataclass(frozen=True)
class Reply:
    verdict: Verdict
    message: str = ""
    buffer: str = ""
    outputs: list[object] = field(default_factory=list)
    bad_option: bool = False
    samples: list[int] = field(default_factory=list)
    attachments: dict[str, str] = field(default_factory=dict)
    no_gradient: list[int] = field(default_factory=list)
    timing: Timing = field(default_factory=Timing)
    harm: tuple[int, int] = (0, 0)
    """Of a `memory` fault: the access and the place, as `Harm` in backend/job.hpp numbers them."""

    @staticmethod
    def of_damage(damage: Damage) -> "Reply":
        return Reply(Verdict.memory, damage.message, damage.buffer, harm=(WRITE, damage.place))


def _contract_name(name: str, passage: frozenset[DType] | set[DType], is_gradient: bool) -> str:
    return " via ".join([name + " backward" * is_gradient, *(dtype.name for dtype in sorted(passage))]).strip()


def declared_contracts(framework: Framework) -> dict[str, Contract]:
    """Each of the framework's, with each set of dtypes that a node may pass through.

    Every framework has its own formulas for gradients, so a backward pass may always regroup.
    """
    floats = sorted(SIXTEEN_BITS | {DType.f32})
    passages = [frozenset(each) for count in range(4) for each in itertools.combinations(floats, count)]
    passages += [
        frozenset({dtype}) for dtype in DType if not dtype.is_float and dtype not in (DType.i64, DType.boolean)
    ]
    return {
        _contract_name(name, passage, is_gradient): dataclasses.replace(
            contract, passes_through=contract.passes_through | passage, regroups=contract.regroups or is_gradient
        )
        for name, contract in {"": Contract(), **framework.contracts}.items()
        for passage in passages
        for is_gradient in (False, True)
    }


def error_signature(diagnostic: str) -> str:
    """The first line, without what changes as a case shrinks: numbers, lists and quoted names."""
    first = diagnostic.strip().partition("\n")[0]
    bare = re.sub(
        r"""'[^']*'|"[^"]*"|\u2018[^\u2019]*\u2019|\{[-\d, ]*\}|\[[-\d, ]*\]|\([-\d, ]*\)|\b[a-z]\d*\b|0x\w+|-?\d+""",
        "",
        first,
    )
    return " ".join(bare.split())[:240]


@functools.lru_cache(maxsize=4096)
def _compiled(text: str) -> types.CodeType:
    return compile(text, "<script>", "exec")


@functools.cache
def _named_dtypes(framework: Framework) -> frozenset[DType]:
    return frozenset().union(*(dtypes for each in framework.signatures() for dtypes in (*each.operands, each.result)))


def _write(framework: Framework, script: Script, graph: Graph, options: Options) -> list[str]:
    """Returns the ops that were written without the adapter's table. To pass those would say nothing of its kernels."""
    for dtype in (node.result.dtype for node in graph.nodes if node.is_leaf):
        require(not dtype.is_narrow or dtype in _named_dtypes(framework), f"no {dtype.name}")
    table = getattr(framework, "ops", None)
    if not isinstance(table, OpTable) or not table.signatures:
        framework.write(script, graph, options)
        return []
    table.written.clear()
    framework.write(script, graph, options)
    return [node.op for node in graph.nodes if not node.is_leaf and node.index not in table.written]


def has_own_kernels(framework: Framework) -> bool:
    """Whether the adapter is a user's, and not one of ours."""
    return not type(framework).__module__.startswith(f"{__package__}.")


def run(framework: Framework, job: Job, options: Options, announce: Callable[[list[Step]], None]) -> Reply:
    """What a user's own kernels allocate is guarded, unless they are being timed."""
    if job.timing or not has_own_kernels(framework):
        return _run(framework, job, options, announce, contextlib.nullcontext)
    guards = Guards(job.guards_front)
    reply = _run(framework, job, options, announce, guards.over_torch if "torch" in sys.modules else guards.over_numpy)
    damaged = guards.damage() if reply.verdict is Verdict.passed else None
    return Reply.of_damage(damaged) if damaged else reply


def _run(
    framework: Framework,
    job: Job,
    options: Options,
    announce: Callable[[list[Step]], None],
    guarding: Callable[[], contextlib.AbstractContextManager[Any]],
) -> Reply:
    graph, transcribes, settings = job.graph, job.transcribes, job.timing
    script = Script(stands_alone=transcribes, is_timed=settings is not None)
    try:
        bypassed = _write(framework, script, graph, options)
    except UnsupportedError as lack:
        return Reply(Verdict.unsupported, f"{framework.name} has {lack}")
    if bypassed:
        mistake = f"{type(framework).__name__}.write runs {bypassed[0]} without the table in `ops`, which is not tested"
        return Reply(Verdict.unsupported, f"{mistake}: call `self.ops.write` there, or drop the table", bad_option=True)
    if transcribes:
        return Reply(Verdict.unchecked, attachments={"script.py": script.text()})
    if settings and not script.execution:
        return Reply(Verdict.unsupported, "its script does not mark the lines that run a prepared model")

    allowance = 60 * framework.compile_seconds
    names: dict[str, Any] = {"data": script.data}
    made: dict[int, DType | None] = {}
    announced = False
    timing = Timing()
    for number, line in enumerate(script.lines):
        node = line.node
        if node is not None or not announced:
            announce(
                [
                    Step(
                        "",
                        node.op if node else "graph",
                        [node.index] if node else [],
                        helper=not node,
                        allowance=allowance,
                    )
                ]
            )
        announced = node is None
        try:
            started = time.perf_counter()
            with guarding() if node else contextlib.nullcontext():
                exec(_compiled(line.text), names)
            if settings and number in script.creation:
                timing.creation_seconds += time.perf_counter() - started
            if settings and script.execution and number == script.execution[-1]:
                code = _compiled("\n".join(script.lines[each].text for each in script.execution))
                timing.seconds, timing.executions = take_samples(
                    functools.partial(exec, code, names),
                    settings,
                    lambda seconds: announce([Step("progress", "", helper=True, allowance=seconds)]),
                )
        except Exception as error:
            verdict, message = framework.failure(error)
            # To prepare a model is to accept it, whatever words a later failure has.
            if verdict is Verdict.unsupported and script.creation and number >= script.creation.stop:
                verdict = Verdict.error
            if verdict is not Verdict.unsupported:
                traceback.print_exc(limit=-6)
                announce([Step("failure", error_signature(message))])
            return Reply(verdict, message.strip().partition("\n")[0][:1000])
        if node is not None:
            made[node.index] = framework.dtype_of(names[node.result.name])
            framework.observe(node, names)

    steps = []
    for node in graph.nodes:
        if not node.is_leaf:
            passage = framework.passes_through(node, graph, made.get(node.index, script.computed_in.get(node.index)))
            contract = _contract_name(framework.contract_of(node, graph, options), passage, node.op == "grad")
            if contract or node.index not in made:
                steps.append(Step("", node.op, [node.index], contract=contract, helper=node.index in made))
    announce(steps)

    reply = Reply(Verdict.passed, timing=timing)
    for value, result in zip(graph.outputs, names["results"], strict=True):
        if result is None:
            reply.no_gradient.append(value.id)
            result = np.zeros(value.shape, "float32" if value.dtype is DType.bf16 else value.dtype.long_name)
        reply.outputs.append(tensor_of(np.asarray(result), value.dtype))
    # A script's functions keep its tensors alive. Freed by a later collection, a damaged heap would blame a later case.
    names.clear()
    return reply
