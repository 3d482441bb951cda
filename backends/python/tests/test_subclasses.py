"""What a subclass of an adapter replaces is what runs. Where that cannot be, the run stops."""

import pytest

RELU = "x: f32[2] = input(data=[-1,2])\ny = relu(x)\noutput y"
RELU_GRAD = "x: f32[2] = input(data=[-1,2])\nd: f32[2] = input(data=1)\ny = relu_grad(d, x)\noutput y"
NEG = "x: f32[2] = input(data=[-1,2])\ny = neg(x)\noutput y"
WRAPS = "x: u8[1] = input(data=200)\ny = add(x, x)\noutput y"
ASSIGN = "p: f32[1] = param(data=1)\nx: f32[1] = input(data=2)\nq = assign(p, x)\ng = grad(q, q)\noutput q, g"


def with_ops(name, kind, *kernels, table="Base.ops.copy()"):
    lines = [
        f"from ulphound_worker.frameworks.{name} import {kind} as Base",
        "class Mine(Base):",
        f"    ops = {table}",
        *(f"    ops.add({op!r}, {template!r}, Takes([DType.f32]))" for op, template in kernels),
    ]
    return "\n".join(lines)


@pytest.mark.parametrize(("name", "kind"), [("torch", "Torch"), ("mnn", "Mnn"), ("jittor", "Jittor")])
def test_a_wrong_kernel_is_caught(subclass, name, kind):
    mine = subclass(name, with_ops(name, kind, ("relu", "{0} * {0}")))
    assert mine.verdicts([NEG, RELU]) == ["pass", "mismatch"]


def test_an_op_that_the_table_lacks_is_not_run_from_another(subclass):
    mine = subclass("torch", with_ops("torch", "Torch", ("relu", "{0} * {0}"), table="OpTable()"))
    assert mine.verdicts([NEG, RELU]) == ["unsupported", "mismatch"]


def test_backward_ops_and_updates_use_the_subclass_s_kernels(subclass):
    mine = subclass("torch", with_ops("torch", "Torch", ("relu", "{0} * {0}"), ("assign", "{0}.add_({1})")))
    assert mine.verdicts([RELU_GRAD, ASSIGN]) == ["mismatch", "mismatch"]


@pytest.mark.parametrize(
    ("member", "case"),
    [
        ("def write_node(self, script, node, text): super().write_node(script, node, text + ' + 1')", RELU),
        ("def cast(self, value): return super().cast(value) + ' + 1'", RELU.replace("y =", "y: f64[2] =")),
        ("contracts = {'': Contract(integer_overflow=Overflow.saturate)}", WRAPS),
    ],
)
def test_other_members_count_too(subclass, member, case):
    mine = subclass("torch", f"from ulphound_worker.frameworks.torch import Torch\nclass Mine(Torch):\n    {member}")
    assert mine.run(case)["verdict"] == "mismatch"


@pytest.mark.parametrize(
    ("name", "kind", "options"), [("onnxruntime", "OnnxRuntime", []), ("mnn", "Mnn", ["route=onnx"])]
)
def test_a_table_that_would_never_be_called_stops_the_run(subclass, name, kind, options):
    mine = subclass(name, with_ops(name, kind, ("relu", "{0} * {0}"), table="OpTable()"), *options)
    done = mine.harness("run", mine.file(RELU))
    assert (done.returncode, "runs relu without the table in `ops`" in done.stderr) == (2, True)
