"""MNN, through `MNN.expr` or its ONNX converter, with its own autodiff.

Nothing here may import `MNN.tools`, which runs pip and sends a usage log.
"""

import importlib

from ..framework import NodeByNode, Options
from ..graph import DType, Graph, Node, Value
from ..identity import Option, Signature, Verdict
from ..script import Script
from ..table import OpTable, require
from .mnn_limits import (
    CONTRACTS,
    check_spares_heap,
    check_values,
    may_use_winograd,
    needed_for,
    other_conventions,
    refuse_where,
)
from .mnn_ops import BOOL, F32, HELD_AS, I32, I64, OPS
from .mnn_script import define_helpers

# The values of MNNForwardType and of BackendConfig::PrecisionMode.
DEVICES = {"cpu": 0, "cuda": 2, "opencl": 3, "vulkan": 7}
PRECISIONS = {"high": 1, "normal": 0, "low": 2, "bf16": 3}
LAZY_MODES = {"full": 0, "content": 1}
MODULES = {"python": "MNN.expr", "native": "_mnncengine._expr"}


class Mnn(NodeByNode):
    name = "mnn"
    ops = OPS
    options = (
        Option("route", ("expr", "onnx"), per_process=True),
        Option("api", tuple(MODULES), drawn=True),
        Option("lazy", tuple(LAZY_MODES)),
        Option("reversals", ("refused", "run")),
        Option("threads", ("1", "3"), drawn=True, per_process=True),
        Option("device", tuple(DEVICES), per_process=True),
        Option("precision", tuple(PRECISIONS), per_process=True),
    )
    contracts = CONTRACTS
    partial_ops = ("average_pool", "conv", "conv_transpose", "gather", "gelu", "max_pool", "pad", "prelu", "resize")

    def __init__(self, options: Options) -> None:
        import MNN

        self.version = MNN.version()
        # Asked for a device that it lacks, MNN would use the CPU without a word.
        _, (exists,) = MNN.Interpreter.createRuntime(({"backend": DEVICES[options["device"]], "numThread": 1},))
        require(exists, f"this build has no {options['device']} device")
        narrow = {"low": {DType.f16}, "bf16": {DType.bf16}}.get(options["precision"], set())
        self._narrow = {DType.f16} if options["precision"] == "normal" and options["device"] != "cpu" else narrow
        self._converter = None
        if options["route"] == "onnx":
            importlib.import_module("_tools")
            from . import mnn_onnx

            self._converter = mnn_onnx
            # The converter stands in for the adapter's own table. It cannot stand in for a subclass's.
            if self.ops is OPS:
                self.ops = OpTable()

    def signatures(self) -> list[Signature]:
        if self._converter:
            return [signature for each in self._converter.CLAIMS.values() for signature in each]
        return super().signatures()

    def preamble(self, options: Options) -> list[str]:
        device, precision, threads = DEVICES[options["device"]], PRECISIONS[options["precision"]], options["threads"]
        lines = [
            "import MNN",
            f"import {MODULES[options['api']]} as F",
            f"F.set_global_executor_config({device}, {precision}, {threads})",
            "F.lazy_eval(True)",
            f"F.set_lazy_mode({LAZY_MODES[options['lazy']]})",
        ]
        if self._converter:
            mode = {"bf16": "Low_BF16"}.get(options["precision"], options["precision"].title())
            lines.append(
                f"settings = dict(backend=F.Backend.{options['device'].upper()}, "
                f"precision_mode=F.PrecisionMode.{mode}, thread_num={threads})"
            )
        return lines

    def leaf(self, node: Node, array: str, options: Options) -> str:
        return {"input": "fed", "constant": "tensor", "param": "trainable"}[node.op] + f"({array})"

    def cast(self, value: Value) -> str:
        return f"F.cast({value}, {HELD_AS[value.dtype]})"

    def read(self, value: Value) -> str:
        array = f"read({value})" + {BOOL: " != 0", I64: ".astype('int64')"}.get(value.dtype, "")
        return f"None if is_lost({value}) else {array}" if value in self._gradients else array

    def write(self, script: Script, graph: Graph, options: Options) -> None:
        check_values(graph)
        if options["reversals"] == "refused":
            check_spares_heap(graph)
        self._graph = graph
        self._gradients = {node.result for node in needed_for(graph, *graph.outputs) if node.op == "grad"}
        self._promotes = options["api"] == "python"
        self._settled: set[Value] = set()
        start = len(script.lines) + len(self.preamble(options))
        if self._converter:
            for line in self.preamble(options):
                script.add(line)
            self._converter.write(script, graph)
            script.add(f"results = [{', '.join(map(self.read, graph.outputs))}]")
            self._converter.refuse_conventions(script, graph)
        else:
            super().write(script, graph, options)
            # To read a hidden value may change how the others are computed, so these come last, or before it is lost.
            self._refuse_conventions(script, len(graph.nodes))
        define_helpers(script, start)

    def write_node(self, script: Script, node: Node, expression: str) -> None:
        """A cast has no gradient in MNN, so the adapter adds one only where the case stores another dtype."""
        require(self._promotes or not {F32, I32} <= node.dtypes or node.op == "gather", "no promotion but in Python")
        if node.op == "grad":
            self._check_gradient(node)
        elif node.op == "assign":
            self._settle(script, node)
        script.add(f"{', '.join(map(str, node.results))} = {expression}", node)
        given = [each.dtype for each in node.operands if each]
        for signature in self.ops.signatures[node.op]:
            slots = signature.operands + signature.operands[-1:] * len(given)
            if node.result.dtype in signature.result and all(map(frozenset.__contains__, slots, given)):
                return
        require(node.result.dtype is F32, f"no {node.op} that gives {node.result.dtype.name}")
        require(node.op != "div", "no div of integers but a truncated one")
        script.add(f"{node.result} = {self.cast(node.result)}")

    def _check_gradient(self, node: Node) -> None:
        y, x = node.operands
        require(x and x.data is not None, "no gradient but for a leaf")
        for each in needed_for(self._graph, y):
            require(each.op != "prelu" or each.operands[1] is not x, "no gradient for prelu's slopes, which are fixed")
            require(self._settled.isdisjoint(each.results), "no gradient through a value made before an update")

    def _settle(self, script: Script, update: Node) -> None:
        """An expression follows its parameters. So, as MNN's optimisers do, compute what must not before the update."""
        self._refuse_conventions(script, update.index)
        nodes = self._graph.nodes
        wanted = {*self._graph.outputs, *(operand for node in nodes[update.index + 1 :] for operand in node.operands)}
        for node in nodes[: update.index]:
            for value in node.results:
                if value in wanted and value not in self._settled and not node.is_leaf and node.op != "assign":
                    self._settled.add(value)
                    kept = f"{value} if is_lost({value}) else " if node.op == "grad" else ""
                    script.add(f"{value} = {kept}tensor(read({value}))")

    def _refuse_conventions(self, script: Script, before: int) -> None:
        made = {operand for node in self._graph.nodes[:before] for operand in node.operands}
        for value, condition, lacking in other_conventions(self._graph):
            if value in made:
                refuse_where(script, f"read({value})", condition, lacking)

    def contract_of(self, node: Node, graph: Graph, options: Options) -> str:
        if self._converter and node.op == "conv" and not self._gradients and may_use_winograd(node):
            return "winograd"
        return "promoted" if {F32, I32} <= node.dtypes and node.op != "gather" else ""

    def passes_through(self, node: Node, graph: Graph, made: DType | None) -> set[DType]:
        if node.dtypes == {I32} and node.result.dtype is F32 and node.op != "cast":
            return {I32}
        return self._narrow if F32 in node.dtypes | {node.result.dtype} else set()

    def failure(self, error: Exception) -> tuple[Verdict, str]:
        # The extension sets an exception and then returns None, which Python wraps in a SystemError.
        cause = error.__cause__
        return super().failure(cause if isinstance(error, SystemError) and isinstance(cause, Exception) else error)
