"""The `mnn` backend, through the harness."""

import subprocess
from pathlib import Path

import pytest

LEDGER = Path(__file__).parents[3] / "fuzz/ledgers/mnn"

STEP = """
x: f32[2,3,5,4] = input(fill=small)
w: f32[2,3,3,2] = param(fill=small, seed=1)
b: f32[2] = param(fill=small, seed=2)
y = conv(x, w, b, strides=[2,1], pads=[1,0,1,0])
c: f32[2,2,3,3] = input(fill=small, seed=3)
loss = mul(y, c)
g = grad(loss, w)
h = grad(loss, b)
"""

# Every axis differs, as MNN takes its pairs as (x, y).
SOUND = {
    "conv": STEP + "output y, g, h",
    "update": STEP + "m = sub(w, g)\nn = assign(w, m)\nz = conv(x, w, b)\nk = grad(z, w)\noutput y, g, h, n, z, k",
    "conv_transpose": """
        x: f32[1,2,3,4] = input(fill=small)
        w: f32[2,3,3,2] = input(fill=small, seed=1)
        y = conv_transpose(x, w, strides=[2,1], dilations=[1,2], pads=[1,0,1,0])
        output y""",
    "pools": """
        x: f32[1,2,6,5] = input(fill=small)
        a = max_pool(x, kernel_shape=[3,2], strides=[2,1])
        b = average_pool(x, kernel_shape=[3,2], pads=[1,0,1,0], count_include_pad=1)
        c = average_pool(x, kernel_shape=[2,3], auto_pad="SAME_UPPER")
        d = global_max_pool(x)
        e = resize(x, mode="linear", coordinate_transformation_mode="asymmetric", sizes=[1,2,12,20])
        output a, b, c, d, e""",
    "gemm that ignores c": """
        a: f32[1,1] = input(data=2)
        c: f32[] = input(data=-inf)
        y = gemm(a, a, c, beta=0.0)
        output y""",
    "movement": """
        x: f32[4,5] = input(fill=small)
        i: i64[3] = input(data=[3,0,3])
        a = slice(x, starts=[1], ends=[100], axes=[1], steps=[2])
        b, c = split(x, axis=1, num_outputs=2)
        d = pad(x, pads=[1,2], axes=[1], mode="reflect")
        e = gather(x, i)
        f = expand(x, shape=[2,1,1])
        g = arg_max(x, axis=-1)
        h = equal(x, x)
        output a, b, c, d, e, f, g, h""",
}

# What MNN does on purpose, or never claimed.
DECLARED = {
    "integer over zero": "x: i32[] = input(data=0)\ny = div(x, x)",
    "f16": "x: f16[2] = input(data=1)\ny = abs(x)",
    "wide integer": "x: i64[] = input(data=5000000000)\ny = identity(x)",
    "hidden tie in round": "x: f32[] = input(data=-2.5)\nt = abs(x)\ny = round(t)",
    "leaky_relu at 0": "x: f32[] = param(data=0)\nt = leaky_relu(x)\ny = grad(t, x)",
    "tie in max_pool": "x: f32[1,1,1,2] = param(data=0)\nt = max_pool(x, kernel_shape=[1,2])\ny = grad(t, x)",
    "erf form of gelu": "x: f32[] = input(data=1)\ny = gelu(x)",
}


def through(op, value=1):
    return f"x: f32[] = param(data={value})\nt = {op}(x)\ny = grad(t, x)\noutput y"


@pytest.mark.parametrize("api", ["python", "native"])
def test_sound_cases_pass(backend, api):
    mnn = backend("mnn", f"api={api}")
    done = mnn.harness("run", mnn.file("\n---\n".join(SOUND.values())))
    assert (done.stdout + done.stderr).count("pass in mnn") == len(SOUND), done.stdout + done.stderr


@pytest.mark.parametrize("name", DECLARED)
def test_intended_behaviour_is_no_finding(backend, name):
    assert backend("mnn").run(DECLARED[name] + "\noutput y")["verdict"] == "unsupported"


def test_a_reversed_slice_runs_only_on_request(backend):
    case = "x: f32[4,5] = input(fill=small)\ny = slice(x, starts=[-1], ends=[-100], axes=[1], steps=[-2])\noutput y"
    assert backend("mnn").verdicts([case, f"option reversals=run\n{case}"]) == ["unsupported", "pass"]


def test_round_is_checked_away_from_ties(backend):
    assert backend("mnn").run("x: f32[] = input(data=2.25)\ny = round(x)\noutput y")["verdict"] == "pass"


def test_the_python_wrapper_loses_a_gradient_that_the_extension_keeps(backend):
    assert backend("mnn", "api=python").run(through("exp"))["verdict"] == "missing_gradient"
    assert backend("mnn", "api=native").run(through("exp"))["verdict"] == "pass"


def test_a_gradient_that_is_zero_may_be_omitted(backend):
    assert backend("mnn").run(through("floor", 1.5))["verdict"] == "pass"


def test_a_converted_model_is_trained(backend):
    converted = backend("mnn", "route=onnx")
    assert converted.run(SOUND["conv"])["verdict"] == "pass"
    assert converted.run(STEP + "output y")["verdict"] in ("pass", "inconclusive")
    lost = STEP + "t = pad(y, pads=[0,0,1,0,0,0,0,0])\nk = grad(t, w)\noutput k"
    assert converted.run(lost)["verdict"] == "missing_gradient"


def test_a_campaign_shrinks_a_missing_gradient_to_its_op(backend):
    campaign = backend("mnn").fuzz("--seed", 1, "--cases", 12, "--ops", "grad,elu,add", "--dtypes", "f32")
    lost = [finding for finding in campaign["findings"] if finding["verdict"] == "missing_gradient"]
    assert lost
    assert all(finding["ops"] == 2 for finding in lost)


@pytest.mark.parametrize("route", ["expr", "onnx"])
def test_an_exported_script_fails_only_where_mnn_does(backend, route):
    mnn = backend("mnn", f"route={route}")
    assert mnn.exported(SOUND["conv"]).returncode == 0
    failed = mnn.exported(through("elu"))
    assert failed.returncode == 1
    assert "gave no gradient" in failed.stdout


def test_the_converter_runs_without_mnn_tools_or_a_socket(backend):
    mnn = backend("mnn", "route=onnx")
    assert mnn.exported(SOUND["conv"]).returncode == 0
    watch = (
        "import runpy, sys\n"
        "def refuse(event, _):\n"
        "    assert not event.startswith(('socket.', 'subprocess.', 'os.system')), event\n"
        "sys.addaudithook(refuse)\n"
        "runpy.run_path('repro.py')\n"
        "assert 'MNN.tools' not in sys.modules"
    )
    subprocess.run([mnn.python, "-c", watch], cwd=mnn.folder, check=True)


def test_a_device_that_the_build_lacks_is_not_replaced_by_the_cpu(backend):
    mnn = backend("mnn", "device=cuda")
    done = mnn.harness("run", mnn.file(through("abs")))
    assert done.returncode == 77
    assert "this build has no cuda device" in done.stdout + done.stderr


@pytest.mark.parametrize("case", sorted(LEDGER.glob("*gradient*.ulp")), ids=lambda path: path.stem)
def test_known_gradient_faults_still_show(backend, case):
    mnn = backend("mnn")
    assert {result["verdict"] for result in mnn.results(case)} <= {"missing_gradient", "mismatch", "error"}
