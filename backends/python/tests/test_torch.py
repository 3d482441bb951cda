"""The torch backend, through the harness. PyTorch takes seconds to import, so cases share a worker where they can."""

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
