"""The onnxruntime backend."""

import json
import shutil

import pytest
from conftest import LEDGERS

LEDGER = LEDGERS / "onnxruntime"


@pytest.mark.parametrize("verdict", ["error", "mismatch"])
def test_a_fault_of_the_optimizer_goes_with_it(backend, reports, verdict):
    case = reports / "onnxruntime-f64-relu-clip.ulp" if verdict == "error" else LEDGER / "transposed-times-vector.ulp"
    optimizing, plain = backend("onnxruntime"), backend("onnxruntime", "optimizer=off")
    assert optimizing.run(case)["verdict"] == verdict
    assert optimizing.exported(case).returncode != 0
    assert plain.run(case)["verdict"] == "pass"
    assert plain.exported(case).returncode == 0


def test_a_script_fails_where_python_drops_assertions(backend):
    done = backend("onnxruntime").exported(LEDGER / "transposed-times-vector.ulp", "-O")
    assert (done.returncode, done.stderr) == (1, "y[0] is 3.0, must be 4\n")


def states(runtime, ledger):
    return [entry["state"] for entry in json.loads(runtime.harness("ledger", ledger, "--json").stdout)["ledger"]]


def test_what_a_release_has_fixed_stays_fixed(backend, reports):
    runtime = backend("onnxruntime")
    assert set(states(runtime, LEDGER / "fixed")) == {"passes"}
    assert runtime.run(reports / "onnxruntime-pad-into-max-pool.ulp")["verdict"] == "pass"


def test_a_fault_of_the_optimizer_can_be_seen_fixed_on_any_processor(backend, tmp_path):
    """With the optimiser off, the worker stands for a release that has mended it."""
    (tmp_path / "ledger").mkdir()
    for name in ("transposed-times-vector", "relu-clip-i8", "dequantize-zero-scale"):
        assert "#: isa" not in (LEDGER / f"{name}.ulp").read_text()
        shutil.copy(LEDGER / f"{name}.ulp", tmp_path / "ledger")
    assert states(backend("onnxruntime", "optimizer=off"), "ledger") == ["fixed"] * 3
    # But an option is no release, so the entries still excuse their faults.
    assert not list(tmp_path.glob("ledger/*.fixed"))


def test_a_script_holds_the_first_of_several_cases_that_fails(backend):
    passing = "x: f32[] = input(data=1)\ny = abs(x)\noutput y\n---"
    failing = (LEDGER / "transposed-times-vector.ulp").read_text().removeprefix("ulphound 1")
    done = backend("onnxruntime").exported(passing + failing)
    assert (done.returncode, done.stderr) == (1, "y[0] is 3.0, must be 4\n")


def test_an_integer_reduction_is_free_only_where_it_overflows(backend):
    case = "x: i32[3] = input(data=[2147483647,5,{}])\ny = reduce_{}(x)\noutput y"
    cases = [case.format(1, op) for op in ("sum", "prod", "l1")] + [case.format(-10, "sum"), case.format(0, "prod")]
    assert backend("onnxruntime").verdicts(cases) == ["inconclusive"] * 3 + ["pass"] * 2


@pytest.mark.parametrize("call", ["div(a, b)", "reduce_mean(a)", "reduce_l2(a)"])
def test_a_fraction_of_integers_is_unsupported(backend, call):
    case = f"a: i32[2] = input(data=[1,2])\nb: i32[] = input(data=2)\ny: f32[{1 + ('b' in call)}] = {call}\noutput y"
    assert backend("onnxruntime").run(case)["verdict"] == "unsupported"


def test_mixed_operands_are_unsupported(backend, reports):
    assert backend("onnxruntime").run(reports / "jittor-u8-conv-f32.ulp")["verdict"] == "unsupported"


def test_common_layers_raise_no_alarm(backend):
    summary = backend("onnxruntime").fuzz(
        "--seed", 1, "--cases", 300, "--dtypes", "f32", "--ops", "gemm,relu,gelu,sigmoid,softmax,rms_norm,reshape"
    )
    assert summary["findings"] == []
    assert summary["verdicts"]["pass"] > 270


def test_a_wrong_option_is_named(backend, reports):
    done = backend("onnxruntime", "optimizer=of").harness("run", reports / "jittor-u8-conv-f32.ulp")
    assert done.returncode == 2
    assert "the choices are all, off" in done.stderr


def test_a_missing_device_skips(backend, reports):
    done = backend("onnxruntime", "device=cuda").harness("run", reports / "jittor-u8-conv-f32.ulp")
    assert (done.returncode, "no CUDAExecutionProvider" in done.stderr) == (77, True)


@pytest.mark.parametrize("name", ["group-norm-one-pass", "i64-sum-through-f64", "reduce-max-loses-nan"])
def test_the_contract_does_not_excuse_what_onnx_rules_out(backend, name):
    assert {result["verdict"] for result in backend("onnxruntime").results(LEDGER / f"{name}.ulp")} == {"mismatch"}


def test_a_model_that_loads_and_then_throws_is_an_error(backend):
    result = backend("onnxruntime").run(LEDGER / "same-dilated-conv.ulp")
    assert (result["verdict"], "not supported" in result["message"]) == ("error", True)


def test_what_onnx_does_not_allow_is_unsupported(backend):
    cases = [
        "x: f32[2] = input(data=1)\ny = mod(x, x)\noutput y",
        "x: f32[1,2] = input(data=1)\ns: f32[2] = input(data=1)\ny = instance_norm(x, s, s)\noutput y",
        "x: i64[] = input(data=0)\nv: f32[2] = input(data=[0,1])\ny = one_hot(x, v, depth=1)\noutput y",
    ]
    assert backend("onnxruntime").verdicts(cases) == ["unsupported"] * len(cases)


def test_a_division_by_zero_is_judged(backend, reports):
    done = backend("onnxruntime").harness("run", reports / "divide-by-zero.ulp")
    assert (done.returncode, "(10 exact, 0 tight, 0 wide)" in done.stdout) == (0, True)


def test_a_long_sum_is_no_fault_and_shows_its_error(backend, reports):
    done = backend("onnxruntime").harness("run", reports / "long-sum.ulp")
    assert done.returncode == 3
    assert "0 tight, 1 wide); worst error" in done.stdout


def test_a_clip_without_limits_may_stop_at_the_largest_float(backend):
    case = "x: f32[1] = input(data=-inf)\ny = clip(x{})\noutput y"
    cases = [case.format(""), case.format(", min=0.0, max=1.0")]
    assert backend("onnxruntime").verdicts(cases) == ["inconclusive", "pass"]


def test_roundings_that_the_contract_admits_are_no_fault(backend):
    folded = "x: f16[1,1,1] = {}(data=10)\nw: f16[1,1,1] = constant(data=0.059784)\nt = conv(x, w)\n"
    folded += "c: f16[1,1] = constant(data=2.3594)\ny: f32[1,1,1] = mul(t, c)\noutput y"
    twice = "x: f64[] = input(data=1.0122070441702251)\ny: f16[] = cast(x)\noutput y"
    assert backend("onnxruntime").verdicts([folded.format("input"), folded.format("constant"), twice]) == ["pass"] * 3


def test_only_signed_weights_may_saturate(backend):
    case = "a: u8[1,2] = input(data=255)\nb: {}[2,1] = input(data=127)\ny = matmul_integer(a, b)\noutput y"
    assert backend("onnxruntime").verdicts([case.format("u8"), case.format("i8")]) == ["pass", "inconclusive"]


def test_the_title_names_each_setting_that_is_not_the_default(backend, reports):
    def title(*options):
        said = backend("onnxruntime", *options).harness("run", reports / "divide-by-zero.ulp").stdout
        return said.partition(" in onnxruntime ")[2].partition(" (")[0].split()[1:]

    assert title("optimizer=all") == []
    assert title("threads=3", "optimizer=off") == ["optimizer=off", "threads=3"]


def test_the_optimizer_may_take_the_nearest_f16_for_the_root_of_two(backend):
    gelu = """x: f16[] = input(data=-1.501)
    r: f16[] = constant(data=1.4141)
    o: f16[] = constant(data=1)
    h: f16[] = constant(data=0.5)
    t = div(x, r)
    e = erf(t)
    s = add(e, o)
    u = mul(h, x)
    y: f32[] = mul(u, s)
    output y"""
    assert backend("onnxruntime").run(gelu)["verdict"] == "pass"


def test_a_resize_that_onnx_defines_in_two_ways_is_unsupported(backend):
    case = 'x: f32[1,{}] = input(fill=ramp)\ny = resize(x, mode="linear", scales=[1.0,0.5], '
    case += 'coordinate_transformation_mode="{}")\noutput y'
    expected = {
        (5, "align_corners"): "unsupported",
        (6, "align_corners"): "pass",
        (3, "align_corners"): "pass",
        (3, "pytorch_half_pixel"): "unsupported",
        (5, "pytorch_half_pixel"): "pass",
        (3, "half_pixel"): "pass",
    }
    assert backend("onnxruntime").verdicts([case.format(*each) for each in expected]) == list(expected.values())
