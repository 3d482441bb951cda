"""The onnxruntime backend."""

import pytest


@pytest.mark.parametrize(("name", "verdict"), [("f64-relu-clip", "error"), ("pad-into-max-pool", "mismatch")])
def test_each_reported_fault_is_the_optimizers(backend, reports, name, verdict):
    case = reports / f"onnxruntime-{name}.ulp"
    optimizing, plain = backend("onnxruntime"), backend("onnxruntime", "optimizer=off")
    assert optimizing.run(case)["verdict"] == verdict
    assert optimizing.exported(case).returncode != 0
    assert plain.run(case)["verdict"] == "pass"
    assert plain.exported(case).returncode == 0


def test_mixed_operands_are_unsupported(backend, reports):
    assert backend("onnxruntime").run(reports / "jittor-u8-conv-f32.ulp")["verdict"] == "unsupported"


def test_common_layers_raise_no_alarm(backend):
    summary = backend("onnxruntime").fuzz(
        "--seed", 1, "--cases", 300, "--dtypes", "f32", "--ops", "conv,relu,gelu,sigmoid,softmax,layer_norm,transpose"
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
