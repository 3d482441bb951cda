"""ONNX Runtime. Its registry of kernels is the op table."""

import itertools
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ..framework import Framework, Options
from ..graph import DType, Graph, Node
from ..identity import Contract, Option, Signature, Verdict
from ..script import Script
from ..table import check_claimed, require

LEVELS = {"all": "ENABLE_ALL", "off": "DISABLE_ALL", "basic": "ENABLE_BASIC", "extended": "ENABLE_EXTENDED"}
PROVIDERS = {"cpu": "CPUExecutionProvider", "cuda": "CUDAExecutionProvider"}

# Limits that it states in so many words, before any work.
REFUSALS = re.compile("NOT_IMPLEMENTED")

USUAL = Contract()


class OnnxRuntime(Framework):
    name = "onnxruntime"
    options = (
        Option("optimizer", tuple(LEVELS)),
        Option("threads", ("1", "3"), drawn=True),
        Option("device", tuple(PROVIDERS), per_process=True),
        Option("precision", ("full", "tf32"), per_process=True),
    )

    def __init__(self, options: Options) -> None:
        import onnxruntime

        from .. import onnx_model

        onnxruntime.disable_telemetry_events()
        onnxruntime.set_default_logger_severity(4)
        provider = PROVIDERS[options["device"]]
        require(provider in onnxruntime.get_available_providers(), f"this build has no {provider}")
        require(options["precision"] == "full" or options["device"] == "cuda", "precision=tf32 needs device=cuda")
        self.version = onnxruntime.__version__
        self.contracts = {"": USUAL}
        self._onnx = onnx_model
        self._claims = self._read_registry(onnxruntime.capi._pybind_state.get_all_opkernel_def(), provider)
        self._computed_in: Mapping[int, DType] = {}

    def _read_registry(self, kernels: list[Any], provider: str) -> dict[str, list[Signature]]:
        """An op with no kernel may be a function of others. f16 runs wherever f32 does, between casts."""
        registered = defaultdict(list)
        for kernel in kernels:
            first, last = kernel.version_range
            if (
                kernel.provider in (provider, PROVIDERS["cpu"])
                and not kernel.domain
                and first <= self._onnx.OPSET <= last
            ):
                registered[kernel.op_name].append(
                    {name: self._onnx.dtypes_named(types) for name, types in kernel.type_constraints.items()}
                )
        claims = {}
        for op, schema in self._onnx.schemas().items():
            as_function = [{name: dtypes & {DType.f32} or dtypes for name, dtypes in schema.allowed.items()}]
            names = list(dict.fromkeys(formal.type for formal in schema.operands))
            found = {}
            for constraints in registered[schema.name] or (as_function if schema.is_function else []):
                sets = {name: constraints.get(name, allowed) for name, allowed in schema.allowed.items()}
                sets = {
                    name: (each | {DType.f16} if DType.f32 in each else each) & schema.allowed[name]
                    for name, each in sets.items()
                }
                for choice in itertools.product(*(sorted(sets[name]) for name in names)):
                    bound = sets | {name: frozenset({dtype}) for name, dtype in zip(names, choice, strict=True)}
                    operands = [bound[formal.type] for formal in schema.operands]
                    if operands and (result := bound[schema.outputs[0].type]):
                        found[choice, result] = Signature(op, operands, result)
            claims[op] = list(found.values())
        return claims

    def signatures(self) -> list[Signature]:
        return [signature for each in self._claims.values() for signature in each]

    def write(self, script: Script, graph: Graph, options: Options) -> None:
        for node in graph.nodes:
            if not node.is_leaf:
                check_claimed(node, self._claims.get(node.op, ()))
        built = self._onnx.ModelBuilder(graph)
        self._computed_in = built.computed_in
        script.add("import onnxruntime as ort")
        if script.stands_alone:
            script.add("ort.disable_telemetry_events()")
            script.comment(self._onnx.text_of(built.model))
        script.add(f"model = {script.blob(built.model.SerializeToString())}")
        provider = repr(PROVIDERS[options["device"]])
        if options["device"] == "cuda":
            provider = f"({provider}, {{'use_tf32': {int(options['precision'] == 'tf32')}}})"
        script.add(
            "options = ort.SessionOptions()\n"
            f"options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_{LEVELS[options['optimizer']]}\n"
            f"options.intra_op_num_threads = {options['threads']}\n"
            "options.add_session_config_entry('session.intra_op.allow_spinning', '0')\n"
            f"session = ort.InferenceSession(model, options, [{provider}], enable_fallback=False)"
        )
        inputs = [node.result for node in graph.nodes if node.op == "input"]
        feed = ", ".join(f"{value.name!r}: {script.array(value.data)}" for value in inputs if value.data is not None)
        names = list(dict.fromkeys(value.name for value in graph.outputs))
        script.add(f"results = session.run({names}, {{{feed}}})")
        if len(names) < len(graph.outputs):
            script.add(f"results = [results[at] for at in {[names.index(value.name) for value in graph.outputs]}]")

    def passes_through(self, node: Node, graph: Graph, made: DType | None) -> set[DType]:
        return super().passes_through(node, graph, self._computed_in.get(node.index))

    def failure(self, error: Exception) -> tuple[Verdict, str]:
        message = str(error)
        # The place in ONNX Runtime's source says less than the words that follow it.
        words = re.sub(
            r"\[ONNXRuntimeError\] : \d+ : |/\S+:\d+ .*?onnxruntime::.*\)(?: const)?(?: \[with .*?\])? (?=[A-Z])",
            "",
            message,
        )
        return Verdict.unsupported if REFUSALS.search(message) else Verdict.error, words
