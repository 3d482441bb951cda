"""Whole models on ONNX Runtime, which gets them as their files spell them."""

import json
import subprocess

import pytest

SAVE = "import onnx, onnx.parser, sys; onnx.save(onnx.parser.parse_model(sys.argv[1]), 'net.onnx')"

# Each needs something that a check of single nodes loses: a fusion, or a value that two nodes share.
FAULTY = {
    "transpose lost beside a vector": (
        17,
        """(float[5,5] x, float[5] v) => (float[5] y)
        { a = Relu(x) b = Transpose<perm=[1,0]>(a) c = MatMul(b, v) y = Tanh(c) }""",
    ),
    "statistics overwritten before they are read": (
        15,
        """(float[4,3] x, float[3] s, float[3] m) => (float[4,3] y) { a = Tanh(x) v = Exp(s)
        b, mean, variance = BatchNormalization<training_mode=1>(a, s, s, m, v) c = Add(b, m) y = Sigmoid(c) }""",
    ),
}


@pytest.fixture
def runtime(backend):
    return backend("onnxruntime")


def python(runtime, *arguments):
    return subprocess.run([runtime.python, *arguments], cwd=runtime.folder, capture_output=True, check=False)


def model(runtime, opset, graph):
    text = f'<ir_version: 10, opset_import: ["": {opset}, "com.microsoft": 1]> net {graph}'
    assert python(runtime, "-c", SAVE, text).stderr == b""
    return runtime.folder / "net.onnx"


@pytest.mark.parametrize("name", FAULTY)
def test_a_faulty_model_shrinks_to_a_file_and_a_script_that_fail(runtime, name):
    file = model(runtime, *FAULTY[name])
    assert runtime.run(file)["verdict"] == "mismatch"
    finding = json.loads(runtime.harness("shrink", file, "-o", "small.ulp", "--json").stdout)
    assert finding["ops"] <= 2
    assert not finding["holds_weights"]
    assert runtime.run(runtime.folder / "small.repro.onnx")["verdict"] == "mismatch"
    assert python(runtime, "-I", "small.repro.py").returncode == 1
    assert "base64" not in (runtime.folder / "small.repro.py").read_text()


def test_the_optimisers_fault_goes_with_the_optimiser(backend):
    plain = backend("onnxruntime", "optimizer=off")
    assert plain.run(model(plain, *FAULTY["transpose lost beside a vector"]))["verdict"] == "pass"


def test_the_backends_value_carries_on_past_an_op_that_the_reference_lacks(runtime):
    graph = """(float[4,4,3,3] x) => (float[4] y) <float[4] v = {1,2,3,4}>
    { a = Det(x) b = Transpose<perm=[1,0]>(a) y = MatMul(b, v) }"""
    assert runtime.run(model(runtime, 17, graph))["verdict"] == "mismatch"
    result = runtime.run(model(runtime, 17, graph.replace("Transpose<perm=[1,0]>", "Neg")))
    assert (result["verdict"], result["nodes_judged"], result["unjudged"]) == ("inconclusive", 2, {"Det": 1})


def test_inputs_come_from_an_archive_in_the_dtypes_that_numpy_has(runtime):
    file = model(runtime, 17, "(float[n,2] x, int64[k] i) => (float[k,2] y) { y = Gather(x, i) }")
    python(runtime, "-c", "import numpy as n; n.savez_compressed('in.npz', x=n.ones((5, 2)), i=n.int32([4, 0, 4]))")
    done = runtime.harness("run", file, "--input", "in.npz")
    assert (done.returncode, "(6 exact" in done.stdout) == (0, True)


def test_the_quantisers_own_ops_are_judged(runtime):
    graph = """(int8[1,4,16,16] a, int8[1,4,16,16] b) => (int8[1,3] y)
    <float s = {0.02}, float t = {0.03}, int8 z = {3}, int8 zero = {0}, int8[4,3] w = {127,-9,3,4,100,6,7,8,-128,1,2,3}>
    {
        sum = com.microsoft.QLinearAdd(a, s, z, b, t, z, t, z)
        gate = com.microsoft.QLinearSigmoid(sum, t, z, s, z)
        product = com.microsoft.QLinearMul(sum, t, z, gate, s, z, t, z)
        mean = com.microsoft.QLinearGlobalAveragePool<channels_last=0>(product, t, z, s, z)
        rows = Flatten(mean)
        y = com.microsoft.QGemm(rows, s, z, w, s, zero, "", t, z)
    }"""
    result = runtime.run(model(runtime, 17, graph))
    assert (result["verdict"], result["nodes_judged"]) == ("pass", 6)


def test_a_model_with_narrow_tensors_goes_in_and_comes_out_whole(runtime):
    graph = """(int4[3,5] q, float[3,3] s) => (uint4[3,5] y, float8e4m3fnuz[3,5] f, uint16[3,5] u)
    { a = DequantizeLinear<axis=1, block_size=2>(q, s) y = QuantizeLinear<axis=1, block_size=2, output_dtype=21>(a, s)
      f = Cast<to=18>(a) u = Cast<to=4>(y) }"""
    assert runtime.run(model(runtime, 21, graph))["verdict"] == "pass"
