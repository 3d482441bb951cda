"""PyTorch, eager or through torch.compile. docs/libraries.md gives the source of each clause of the contract."""

import os
import re
import textwrap
import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..framework import NodeByNode, Options
from ..graph import DType, Graph, Node, Value
from ..identity import Layouts, Option, Verdict
from ..script import Line, Script
from ..table import require
from . import torch_contract, torch_layers
from .torch_ops import spelled
from .torch_program import HELPERS, TRACEABLE_HELPERS, Program, storage_of, with_strides

PRECISIONS = {"full": "ieee", "tf32": "tf32", "bf16": "bf16"}
# ATen, oneDNN and MKL each choose their own kernels, and read these once.
AVX2_ONLY = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}

# Limits that it states in so many words.
REFUSALS = re.compile(
    "not implemented for '"
    "|Target -?\\d+ is out of bounds"
    "|input image .* smaller than kernel size"
    "|ZeroDivisionError"
    "|modified by an inplace operation"
    "|value cannot be converted to type"
    "|Expected more than 1 (value per channel|spatial element)"
    "|is not differentiable with respect to argument"
    "|derivative for \\S+ is not implemented"
    "|does not currently support double backward"
)


class Torch(NodeByNode):
    name = "torch"
    options = (
        Option("mode", ("eager", "compile"), per_process=True),
        Option("threads", ("1", "3"), drawn=True),
        Option("onednn", ("on", "off"), drawn=True),
        Option("isa", ("native", "avx2"), per_process=True),
        Option("device", ("cpu", "cuda"), per_process=True),
        Option("precision", tuple(PRECISIONS), per_process=True),
    )
    layouts = Layouts(permuted=True, gaps=True, offsets=True, zero_strides=True)
    ops = torch_layers.ops
    partial_ops = (
        *("hard_sigmoid", "hard_sigmoid_grad", "swish", "swish_grad"),  # It has each for one alpha only.
        *("batch_norm_grad", "group_norm_grad", "layer_norm_grad"),  # In bf16 their bounds are nearly always wide.
    )

    def __init__(self, options: Options) -> None:
        # A campaign has a worker on each core, so none should spin, or start a pool of compilers.
        os.environ.setdefault("OMP_WAIT_POLICY", "passive")
        os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")
        if options["isa"] == "avx2":
            os.environ.update(AVX2_ONLY)
        import torch

        require(options["isa"] == "native" or torch.cpu._is_avx2_supported(), "this processor lacks avx2")
        require(options["device"] == "cpu" or torch.cuda.is_available(), "it sees no CUDA device")
        warnings.simplefilter("ignore")
        self.version = str(torch.__version__)
        self.compile_seconds = 5 if options["mode"] == "compile" else 0
        self.rewrites_graphs = options["mode"] == "compile"
        self.contracts = {**torch_contract.contracts(options), **self.contracts}
        self._onednn_dtypes: frozenset[DType] = frozenset()
        if torch.backends.mkldnn.is_available():
            has_bf16, has_f16 = (
                torch.ops.mkldnn._is_mkldnn_bf16_supported(),
                torch.ops.mkldnn._is_mkldnn_fp16_supported(),
            )
            self._onednn_dtypes = frozenset([DType.f32, *[DType.bf16] * has_bf16, *[DType.f16] * has_f16])
        # The first backward pass imports much, which must not count as a case's time.
        torch.autograd.functional.vjp(torch.neg, torch.ones(1), torch.ones(1))

    def preamble(self, options: Options) -> list[str]:
        lines = [
            "import torch",
            "import torch.nn.functional as F",
            f"torch.set_num_threads({options['threads']})",
            f"torch.backends.mkldnn.enabled = {options['onednn'] == 'on'}",
        ]
        if options["isa"] == "avx2":
            lines[:0] = ["import os", f"os.environ.update({AVX2_ONLY})"]
        if options["precision"] != "full" or options["device"] == "cuda":
            lines.append(f"torch.backends.fp32_precision = {PRECISIONS[options['precision']]!r}")
        if options["mode"] == "compile":
            lines.append("torch.compiler.reset()")
        return lines

    def leaf(self, node: Node, array: str, options: Options) -> str:
        value = with_strides(node.result)
        arguments = [array]
        if value.dtype is DType.bf16:
            arguments.append("dtype=torch.bfloat16")
        if options["device"] != "cpu":
            arguments.append(f"device={options['device']!r}")
        view = "" if value.strides is None else f".as_strided({value.shape}, {value.strides}, {value.offset})"
        return f"torch.tensor({', '.join(arguments)}){view}"

    def cast(self, value: Value) -> str:
        return f"{value}.to({spelled(value.dtype)})"

    def read(self, value: Value) -> str:
        return f"{value}{'.float()' * (value.dtype is DType.bf16)}.numpy(force=True)"

    def write(self, script: Script, graph: Graph, options: Options) -> None:
        program, compiles = Program(graph, self), options["mode"] == "compile"
        self._rerouted: set[int] = set()
        start = len(script.lines)
        program.write(script)
        lines = script.take_from(start)
        if script.is_timed:
            require(options["device"] == "cpu", "no clock for a device")
            require(all(node.op != "assign" for node in graph.nodes), "no way to undo an assign between executions")
        pads_pool = any("max_pool" in line.text and "-np.inf" in line.text for line in lines)
        if pads_pool and any(node.op in ("grad", "max_pool_grad") for node in graph.nodes):
            # Pads that its pools lack are made of -inf, which would take the gradient from a real one.
            data = (value.data for value in graph.values if value.data is not None)
            require(all(np.isfinite(each).all() for each in data), "no gradient of such a padded max_pool at infinity")
        for text in self.preamble(options):
            script.add(text)
        for name, definition in (TRACEABLE_HELPERS if compiles else HELPERS).items():
            if any(f"= {name}(" in line.text for line in lines):
                script.add(definition)
        leaves = [node for node in graph.nodes if node.is_leaf]
        for node in leaves:
            value = with_strides(node.result)
            assert value.data is not None
            tensor = self.leaf(node, script.array(value.data if value.strides is None else storage_of(value)), options)
            script.add(f"{value} = {tensor}{'.requires_grad_()' * (node.result in program.variables)}")
        if compiles:
            given = ", ".join(node.result.name for node in leaves)
            outputs = f"[{', '.join(map(str, dict.fromkeys(graph.outputs)))}]"
            body = "\n".join([*(line.text for line in lines), f"return {outputs}"])
            if program.variables:
                script.add("torch._functorch.config.donated_buffer = False  # As retain_graph needs.")
            script.add(f"def model({given}):\n{textwrap.indent(body, '    ')}")
            if script.is_timed:
                script.create(f"compiled = torch.compile(model)\ncompiled({given})")
                script.execute([Line(f"{outputs} = compiled({given})", None)])
            else:
                script.add(f"{outputs} = torch.compile(model)({given})")
        else:
            script.execute(lines)
        results = [
            f"None if {value} is None else {self.read(value)}" if program.may_be_none(value) else self.read(value)
            for value in graph.outputs
        ]
        script.add(f"results = [{', '.join(results)}]")

    def write_node(self, script: Script, node: Node, expression: str) -> None:
        script.add(f"{', '.join(map(str, node.results))} = {expression}", node)

    def observe(self, node: Node, variables: Mapping[str, Any]) -> None:
        if torch_contract.is_rerouted(node, variables):
            self._rerouted.add(node.index)

    def contract_of(self, node: Node, graph: Graph, options: Options) -> str:
        onednn = self._onednn_dtypes if options["onednn"] == "on" else frozenset()
        return torch_contract.name_for(node, graph, self._rerouted, onednn, options["mode"] == "compile")

    def passes_through(self, node: Node, graph: Graph, made: DType | None) -> set[DType]:
        """The documented promotion counts, not the one seen: it is under test, and compiled code shows none."""
        return super().passes_through(node, graph, torch_contract.computed_in(node)) | torch_contract.steps_in(node)

    def failure(self, error: Exception) -> tuple[Verdict, str]:
        message = f"{type(error).__name__}: {error}"
        if REFUSALS.search(message):
            return Verdict.unsupported, message
        compiler = type(error).__module__.startswith(("torch._inductor", "torch._dynamo"))
        return Verdict.compile_error if compiler else Verdict.error, message
