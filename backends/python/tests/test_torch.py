"""The torch backend, through the harness. PyTorch takes seconds to import, so cases share a worker where they can."""

import itertools
import platform

import pytest
from conftest import LEDGERS

LEDGER = LEDGERS / "torch"

RIGHT = [
    # Strides, an offset and a broadcast axis.
    """x: f32[2,3][1,4]+3 = input(fill=small)
    b: f32[2,3][0,2] = input(fill=small, seed=1)
    y = add(x, b)
    output y""",
    # A tensor of rank 0 does not widen the result, so the product is rounded to f16.
    """x: f16[5] = input(fill=normal)
    s: f32[] = input(data=1.1)
    y = mul(x, s)
    output y""",
    # PyTorch would sum these in i64.
    """x: i32[7] = input(fill=small)
    y = reduce_sum(x)
    output y""",
    # A product of integers is rounded only as it is stored.
    """x: u8[3] = input(data=[13,21,28])
    y: bf16[1] = reduce_prod(x)
    output y""",
    # The maximum of one operand is that operand, even at NaN.
    """x: f32[] = input(data=nan)
    t = max(x)
    y = grad(t, x)
    output y""",
    # A pool's gradient does not vary with its input, whose own slope is infinite here.
    """x: f32[1,1,1] = input(data=0)
    t = log(x)
    u = average_pool_grad(t, x, kernel_shape=[1])
    y = grad(u, x)
    output y""",
    # A NaN goes back only to the element that was sampled.
    """x: f32[1,1,2] = input(data=0)
    d: f32[1,1,1] = input(data=nan)
    y = resize_grad(x, d, coordinate_transformation_mode="asymmetric", nearest_mode="floor", sizes=[1,1,1])
    output y""",
    # Uneven pads, forward and transposed.
    """x: f32[1,2,5,4] = input(fill=small)
    w: f32[2,2,2,3] = input(fill=small, seed=1)
    y = conv(x, w, pads=[0,2,1,0], strides=[2,1])
    z = conv_transpose(x, w, pads=[0,2,1,0], strides=[2,1], output_padding=[1,0])
    output y, z""",
    # Indices count across planes, and a negative step starts from the far end.
    """x: bf16[2,2,6] = input(fill=ramp)
    y, i = max_pool(x, kernel_shape=[2], strides=[2])
    z = slice(x, starts=[-2], ends=[-100], axes=[2], steps=[-2])
    output y, i, z""",
    # An update in place leaves alone a view that was taken before it.
    """x: f32[2,3] = input(fill=small)
    w: f32[3,4] = param(fill=small, seed=1)
    t = transpose(w)
    y = matmul(x, w)
    g = grad(y, w)
    m = sub(w, g)
    w2 = assign(w, m)
    z = matmul(x, w)
    h = grad(z, w)
    output t, g, w2, z, h""",
    # No gradient passes a step, to meet the infinite slope of the root.
    *(
        f"x: f32[] = input(data=0)\nt = sqrt(x)\nu = {call}\ny = grad(u, x)\noutput y"
        for call in ("sign(t)", "floor(t)", "ceil(t)", "round(t)", "abs_grad(x, t)", "relu_grad(x, t)")
    ),
    # With f32 parameters, a norm still gives the dtype of x.
    """x: f16[4,2] = input(data=[1,-3,2,8,-5,4,7,-1])
    s: f32[2] = input(data=1.1)
    d: f16[4,2] = input(data=0)
    a: f32[4,2] = batch_norm(x, s, s, s, s)
    b: f32[4,2] = group_norm(x, s, s, num_groups=1)
    c: f32[4,2] = batch_norm_grad(x, s, d, training_mode=1)
    output a, b, c""",
    # The gradient for a value on the way, and a second derivative.
    """x: f32[3] = param(data=[1,2,3])
    t = reshape(x, shape=[3])
    y = mul(t, x)
    g = grad(y, t)
    d = grad(y, x)
    h = grad(d, x)
    output g, d, h""",
]

NEVER_CLAIMED = [
    """x: f32[1,1,8] = input(data=1)
    y = average_pool(x, kernel_shape=[2], dilations=[2])
    output y""",
    """x: u8[1,1,4] = input(data=1)
    w: f32[1,1,2] = input(data=1)
    y = conv(x, w)
    output y""",
    """x: f32[4][-1]+3 = input(data=1)
    y = relu(x)
    output y""",
    """x: i32[2] = input(data=[1,0])
    y = div(x, x)
    output y""",
]


def test_intended_behaviour_is_no_finding(backend):
    expected = ["pass"] * len(RIGHT) + ["unsupported"] * len(NEVER_CLAIMED)
    assert backend("torch").verdicts(RIGHT + NEVER_CLAIMED) == expected


def test_a_short_campaign_checks_most_cases_and_finds_nothing(backend):
    summary = backend("torch").fuzz("--seed", 1, "--cases", 300, "--nodes", "1..5")
    assert summary["findings"] == []
    assert summary["verdicts"]["pass"] > 240


def test_the_script_of_a_right_case_passes(backend):
    done = backend("torch").exported(RIGHT[5])
    assert done.returncode == 0, done.stderr


def test_the_script_of_a_fault_fails(backend):
    done = backend("torch").exported(LEDGER / "batch-norm-gradient-strided-weight.ulp")
    assert "y[0, 1] is nan" in done.stderr


STEP = """x: f32[5] = param(fill=small)
y = mul(x, x)
g = grad(y, x)
output y, g"""


def test_a_step_goes_through_the_compiler(backend):
    assert backend("torch", "mode=compile").run(STEP)["verdict"] == "pass"


def test_a_compiled_scatter_may_add_in_16_bits(backend):
    case = """a: bf16[1] = input(data=10)
    i: i32[2] = input(data=0)
    u: bf16[2] = input(data=[1.5312,-0.71875])
    y = scatter_elements(a, i, u, reduction="add")
    output y"""
    assert backend("torch", "mode=compile").run(case)["verdict"] in ("pass", "inconclusive")


def test_a_kernel_that_does_not_build_is_a_compile_error(backend, monkeypatch, tmp_path):
    monkeypatch.setenv("CXX", "false")
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path / "cache"))
    assert backend("torch", "mode=compile").run(STEP)["verdict"] == "compile_error"


def test_it_cannot_run_without_the_device(backend, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    torch = backend("torch", "device=cuda")
    assert torch.harness("run", torch.file(STEP)).returncode == 77


def test_a_pool_whose_padding_ties_with_its_input_raises_no_alarm(backend):
    case = "x: f32[1,1,1] = input(data={})\nd: f32[1,1,1] = input(data=1)\n"
    case += "y = max_pool_grad(x, d, kernel_shape=[3], pads=[2,0])\noutput y"
    assert backend("torch").run(case.format("-inf"))["verdict"] == "unsupported"
    assert backend("torch").run(case.format("-1"))["verdict"] == "pass"


def statements(name):
    return (LEDGER / f"{name}.ulp").read_text().partition("\n")[2]


def test_log_softmax_may_round_its_sum_to_16_bits_but_not_overflow(backend):
    overflows = statements("log-softmax-f16-overflow")
    assert backend("torch").verdicts([overflows.replace("70000]", "65000]"), overflows]) == ["pass", "mismatch"]


def test_only_a_short_sum_may_be_made_in_16_bits(backend):
    short = "a: bf16[1,1,2] = input(data=[10,20])\nb: bf16[1,1,2] = input(data=[0.46484,0.066406])\n"
    short += "y = conv_transpose(a, b)\noutput y"
    assert backend("torch").verdicts([short, statements("conv-transpose-bf16-sum")]) == ["pass", "mismatch"]


def test_only_the_channels_last_group_norm_may_take_its_variance_in_one_pass(subclass):
    torch = subclass(
        "torch",
        """
        from ulphound_worker.frameworks.torch import Torch
        class Mine(Torch):
            ops = Torch.ops.copy()
            one_pass = "({0} - {0}.mean()) / (({0} * {0}).mean() - {0}.mean() ** 2 + 1e-5).sqrt() * {1}[0] + {2}[0]"
            ops.add("group_norm", one_pass, Takes([DType.f32]), num_groups=1)
        """,
    )
    case = "x: f32[1,2,2,1]{} = input(data=[480.1,470.3,480.7,475.9])\ns: f32[2] = input(data=1)\n"
    case += "y = group_norm(x, s, s, num_groups=1)\noutput y"
    assert torch.verdicts([case.format("[4,1,2,2]"), case.format("")]) == ["pass", "mismatch"]


NORM = """x: {0}[2,3,40] = input(fill=normal)
s: {0}[3] = input(data=1.5)
b: {0}[3] = input(data=0)
y = {1}
output y"""


def test_a_16_bit_norm_is_held_to_sums_in_f32(backend):
    calls = ["instance_norm(x, s, b)", "batch_norm(x, s, b, b, s, training_mode=1)"]
    cases = [NORM.format(dtype, call) for dtype in ("f16", "bf16") for call in calls]
    assert backend("torch").verdicts(cases) == ["pass"] * len(cases)


# What its kernels do within the contract. The first three need a processor with AVX-512 to leave the default one.
ADMITTED = [
    # oneDNN's formula for gelu, and its subnormals in bf16.
    """x: f32[2] = input(data=[0,-2.8599048])
    y = gelu(x)
    output y""",
    """x: bf16[1,1,1] = input(data=5.8775e-39)
    w: bf16[1,1,1] = input(data=1)
    y = conv(x, w)
    z = conv_transpose(x, w)
    g = conv_grad_input(w, x, input_shape=[1,1,1])
    output y, z, g""",
    """a: bf16[64,64] = input(data=5.8775e-39)
    b: bf16[64,64] = input(data=1)
    y = matmul(a, b)
    output y""",
    # Sample 11 lies exactly on element 13, and the rounded scale takes element 12.
    """x: f32[1,1,26] = input(fill=ramp)
    y = resize(x, sizes=[1,1,22], coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    output y""",
    # The slope of a power for its exponent is subnormal in f16, before dy scales it.
    """a: f16[] = input(data=0.00018311)
    b: f16[] = input(data=2)
    t: f32[] = pow(a, b)
    c: f32[] = input(data=2)
    u = mul(t, c)
    y: f32[] = grad(u, b)
    output y""",
    # So are those of a quotient and of a reciprocal.
    *(
        f"a: f16[] = input(data=7.0095e-05)\nb: f16[] = input(data={b})\nt: f32[] = {call}\n"
        f"c: f32[] = input(data={dy})\nu = mul(t, c)\ny: f32[] = grad(u, b)\noutput y"
        for call, b, dy in (("div(a, b)", 8, 8), ("reciprocal(b)", 7168, 2))
    ),
    # The strided kernel's product is subnormal.
    """x: f16[2,2][1,2] = input(data=[0,-0.013123,0,0])
    s: f16[2] = input(data=[0,0.00018871])
    m: f16[2] = input(data=[0,-0.0036926])
    v: f16[2] = input(data=[0,7])
    y = batch_norm(x, s, s, m, v)
    output y""",
    # Beside a `grad`, each image's sum is rounded.
    """x: bf16[2,1,2] = input(data=0)
    s: bf16[1] = input(data=0)
    d: bf16[2,1,2] = input(data=[0,-2,0.98047,1])
    t, u, y = group_norm_grad(x, s, d)
    c: f32[] = input(data=0)
    g = grad(c, d)
    output y, g""",
    # Nothing says which operand of a maximum that is NaN gets the gradient.
    """x: f32[] = input(data=-1)
    z: f32[] = input(data=0)
    t = log(x)
    u = max(t, z)
    y = grad(u, x)
    output y""",
    # Nor what the gradient of a remainder by 0 is.
    *(
        f"a: f32[] = input(data=1)\nb: f32[] = input(data=0)\nt = mod(a, b, fmod={fmod})\ny = grad(t, b)\noutput y"
        for fmod in (0, 1)
    ),
    # A large window over a few places makes a short sum.
    """x: f16[1,1,1,1] = input(data=0)
    d: f16[1,1,3,1] = input(data=[1,1.0498,0.56152])
    y = max_pool_grad(x, d, kernel_shape=[9,31], pads=[5,15,5,15])
    output y""",
    """option onednn=off
    x: bf16[1,1,2] = input(data=[10,20])
    w: bf16[1,1,257] = input(fill=normal)
    y = conv_transpose(x, w)
    output y""",
]


def test_what_the_contract_admits_is_no_fault(backend):
    assert set(backend("torch").verdicts(ADMITTED)) <= {"pass", "inconclusive"}


def test_only_onednn_may_flush_subnormals(subclass):
    torch = subclass(
        "torch",
        """
        from ulphound_worker.frameworks.torch import Torch
        class Mine(Torch):
            ops = Torch.ops.copy()
            ops.add("matmul", "({0} * ({0}.abs() > 1e-38)) @ {1}", Takes([DType.bf16, DType.f32]))
        """,
    )
    cases = [f"option onednn=off\n{ADMITTED[2]}", ADMITTED[2].replace("bf16", "f32")]
    assert torch.verdicts(cases) == ["mismatch"] * 2


@pytest.mark.skipif(platform.machine() != "x86_64", reason="needs AVX2")
def test_the_instruction_set_can_be_capped_in_a_script_too(backend):
    torch = backend("torch")
    assert torch.exported(f"option isa=avx2\n{RIGHT[0]}").returncode == 0
    script = (torch.folder / "repro.py").read_text()
    assert script.index("ATEN_CPU_CAPABILITY") < script.index("import torch")


def test_causal_attention_in_f16_is_judged(backend):
    case = "q: f16[1,2,64,16] = input(fill=normal)\ny = attention(q, q, q, is_causal=1)\noutput y"
    assert backend("torch").run(case)["verdict"] == "pass"


def test_attention_takes_any_mix_of_a_triangle_a_mask_a_past_and_a_cap(backend):
    masks = {
        "_": "",
        "m": "m: {0}[3,{1}] = input(fill=normal, seed=3)",
        "b": "b: bool[1,{1}] = input(data=[1,0,1,1,0{2}])",
    }
    cases = [
        f"""q: {dtype}[1,4,3,8] = input(fill=normal)
        k: {dtype}[1,2,5,8] = input(fill=positive, seed=1)
        p: {dtype}[1,2,2,8] = input(fill=positive, seed=2)
        {masks[mask].format(dtype, 7 if past else 5, ",1,0" if past else "")}
        y = attention(q, k, k{f", {mask}{past}".removesuffix(", _")}, is_causal={causal}, softcap={cap})
        output y"""
        for dtype, mask, past, causal, cap in itertools.product(("f32", "f16"), masks, ("", ", p, p"), (0, 1), (0, 2))
    ]
    assert backend("torch").verdicts(cases) == ["pass"] * len(cases)
