"""Jittor compiles each new kernel, so the first run of these tests takes a minute or two."""

import json
import os
import sys
from pathlib import Path

import pytest
from ulphound_worker.frameworks.jittor_compiler import diagnose, first_diagnostic
from ulphound_worker.frameworks.jittor_start import import_jittor
from ulphound_worker.identity import Verdict
from ulphound_worker.runner import error_signature
from ulphound_worker.table import UnsupportedError

LEDGER = Path(__file__).parents[3] / "fuzz/ledgers/jittor"

LEAVES = """
x: f32[2,4,5,6] = input(fill=normal, seed=1)
m: f32[3,4] = param(fill=normal, seed=2)
n: f32[3,4] = input(fill=normal, seed=3)
c: f32[4] = param(data=[1,2,3,0.5])
w: f32[4,4,2,3] = param(fill=normal, seed=4)
s: f32[] = input(data=1.5)
i: i64[3] = input(data=[3,0,1])
j: i32[3,1] = input(data=[2,3,0])
k: i32[3,1] = input(data=[7,-7,4])
"""

RIGHT = [
    "y = conv(x, w, c, strides=[2,1], pads=[1,2,1,2], dilations=[1,2])",
    "y = conv_transpose(x, w, c, strides=[2,1], pads=[1,0,1,0], output_padding=[1,0])",
    "y = gemm(m, n, s, trans_b=1, alpha=2.0, beta=0.5)",
    "y = max_pool(x, kernel_shape=[2,3], strides=[2,2], ceil_mode=1)",
    "y = average_pool(x, kernel_shape=[2,3], pads=[1,1,1,1], count_include_pad=1)",
    "y = global_max_pool(x)",
    'y = resize(x, mode="linear", sizes=[2,4,7,3])',
    "y = layer_norm(m, c, c)",
    "y = batch_norm(x, c, c, c, c)",
    "y = batch_norm(x, c, c, c, c, training_mode=1)",
    "y = group_norm(x, c, c, num_groups=2)",
    "y = instance_norm(x, c, c)",
    "y = softmax_cross_entropy(m, i, c)",
    "y = log_softmax(m, axis=0)",
    "y = reduce_l2(m, axes=[-1], keepdims=0)",
    "y = reduce_prod(m, keepdims=0)",
    "y = reduce_log_sum_exp(m, axes=[0])",
    "y = arg_min(m, axis=-2, keepdims=0)",
    "y = top_k(m, k=2, largest=0)",
    "y = cum_sum(m, axis=-2)",
    "y = slice(m, starts=[-1,1], ends=[-9,9], steps=[-2,1])",
    'y = pad(m, pads=[1,0,2,3], mode="reflect")',
    "y = gather(m, i, axis=1)",
    "y = gather_elements(m, j, axis=1)",
    'u: f32[3,1] = input(data=2)\ny = scatter_elements(m, j, u, axis=1, reduction="mul")',
    "a, b = split(m, axis=1, split=[1,3])\ny = concat(b, a, axis=1)",
    "a = tile(m, repeats=[2,1])\ny = transpose(a)",
    "a = less(m, s)\ny = where(a, n, s)",
    "a: i32[] = input(data=2)\ny = div(k, a)",
    "a = gelu(m)\nb = mish(a)\ny = clip(b, max=0.5)",
    "y = neg(s)",
    "a: bf16[2] = input(data=2)\ny = log(a)",
    "a: f16[3] = input(fill=normal)\ny = exp(a)",
    "a: f64[3] = input(fill=normal)\ny = tanh(a)",
    "a: u8[3] = input(data=[200,100,3])\ny = add(a, a)",
    "a: u8[2] = input(data=[255,0])\ny: f32[2] = add(a, a)",
    "a = mul(m, m)\ng = grad(a, m)\nb = sub(m, g)\nd = assign(m, b)\ne = mul(m, n)\ny = grad(e, m)",
    "a = sync(m)\nb = assign(a, n)\ny = sub(m, a)",
]

DECLARED = [
    "y = round(m)",
    "y = conv(x, w, pads=[1,0,0,0])",
    "y = max_pool(x, kernel_shape=[5,2])",
    "a = abs(m)\ny = grad(a, m)",
    "a = assign(m, n)\nb = assign(m, m)\ny = neg(a)",
]

REPORTED = {
    "jittor-u8-conv-f32": ("error", "could not create a descriptor"),
    "jittor-f32-matmul-f16": ("error", "support float32 only now"),
    "jittor-assigned-scalar": ("compile_error", "op0_outputstride0 was not declared"),
}


def case_of(statements):
    return f"{LEAVES}{statements}\noutput y"


def results(jittor, *cases):
    """From one worker, in turn."""
    done = jittor.harness("run", jittor.file("\n---\n".join(cases)), "--json")
    assert done.returncode in (0, 1), done.stderr
    return json.loads(done.stdout)["results"]


def test_the_op_table_is_right(backend):
    found = results(backend("jittor"), *map(case_of, RIGHT))
    assert {case: each["message"] for case, each in zip(RIGHT, found, strict=True) if each["verdict"] != "pass"} == {}


def test_what_it_defines_otherwise_is_unsupported(backend):
    found = results(backend("jittor"), *map(case_of, DECLARED))
    assert [each["verdict"] for each in found] == ["unsupported"] * len(DECLARED)


def test_mixed_precision_keeps_its_contract(backend):
    assert backend("jittor", "precision=amp").run(case_of("a = mul(m, n)\ny = exp(a)"))["verdict"] == "pass"


@pytest.mark.parametrize("name", REPORTED)
def test_a_report_gives_its_fault_and_so_does_its_script(backend, reports, name):
    jittor, case = backend("jittor"), reports / f"{name}.ulp"
    verdict, words = REPORTED[name]
    result = jittor.run(case)
    assert result["verdict"] == verdict
    assert words in result["message"]
    script = jittor.exported(case)
    assert script.returncode == 1
    assert words.split()[0] in script.stderr


def test_a_right_script_exits_with_0(backend):
    assert backend("jittor").exported(case_of("y = sub(m, n)")).returncode == 0


def test_a_worker_survives_errors(backend, reports):
    faults = [(reports / f"{name}.ulp").read_text().removeprefix("ulphound 1") for name in REPORTED]
    found = results(backend("jittor"), *(each for fault in faults for each in (fault, case_of(RIGHT[0]))))
    assert [each["verdict"] for each in found] == [each for fault, _ in REPORTED.values() for each in (fault, "pass")]


def test_each_fault_in_the_ledger_still_shows(backend):
    done = backend("jittor").harness("run", *sorted(LEDGER.glob("*.ulp")), "--json")
    harmless = ("pass", "inconclusive", "unsupported")
    assert [each["file"] for each in json.loads(done.stdout)["results"] if each["verdict"] in harmless] == []


def test_without_onednn_jittor_is_not_even_imported(tmp_path, monkeypatch):
    (tmp_path / "jittor.py").write_text("raise SystemExit('this would download')")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "jittor", raising=False)
    monkeypatch.setattr(os, "environ", {"HOME": str(tmp_path)})
    with pytest.raises(UnsupportedError, match=f"oneDNN is missing.*{tmp_path}/.cache/jittor/mkl"):
        import_jittor("cpu")


def test_an_undeclared_name_tells_faults_apart():
    def family(name):
        return error_signature(
            first_diagnostic(f"k.cc:4:3: \x1b[01;31m\x1b[Kerror: \x1b[m'{name}' was not declared in this scope")
        )

    assert family("op0_outputstride0") == family("op2_outputstride1") != family("rcount")


def test_the_reason_comes_first():
    thrown = "[f 0101 10:00:00.1 84 b.cc:68] \nFailed.\n[Reason]: [f 0101 10:00:00.1 84 a.cc:27] No.\n*****\n"
    assert diagnose(RuntimeError(thrown)) == (Verdict.error, "a.cc: No.")


def test_the_types_in_a_message_do_not_tell_faults_apart():
    narrow, wide = (diagnose(RuntimeError(f"Shape not match, x:{each}"))[1] for each in ("int8[1,]", "float32[2,3,]"))
    assert error_signature(narrow) == error_signature(wide)
