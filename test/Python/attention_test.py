# RUN: %pytest %s
"""`scaled_dot_product_attention` in all its forms, and queries that keep their bits."""

import argparse
import inspect
import math
import subprocess
import sys
from collections import Counter
from pathlib import Path
from unittest import mock

import fusion.torch
import pytest
import torch
from fusion._native import Settings
from fusion.torch._options import Options
from fusion.torch._partition import partition
from fusion.torch._sdpa import list_kernel_replacements
from torch import nn
from torch._subclasses import FakeTensorMode
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.functional import scaled_dot_product_attention as sdpa
from torch.utils.checkpoint import checkpoint

aten = torch.ops.aten
SAME = [(2, 3, 20, 16)] * 3

CACHE = """
!q = tensor<?x6x?x32xTYPE>
!k = tensor<?x2x?x32xTYPE>
func.func @main(%q: !q, %k: !k, %v: !k, %n: tensor<?xi32>) -> !q {
  %y, %lse = fusion.attention %q, %k, %v lengths %n {causal WINDOW}
      : (!q, !k, !k, tensor<?xi32>) -> (!q, tensor<?x6x?xf32>)
  return %y : !q
}"""


def step(function, *inputs):
    y = function(*inputs)
    dy = torch.linspace(-1, 1, y.numel()).view(y.shape).to(y.dtype)
    return y.detach(), *torch.autograd.grad(y, [x for x in inputs if x.requires_grad], dy)


def create(shapes, dtype=torch.float32):
    return [torch.randn(shape, dtype=dtype, requires_grad=True) for shape in shapes]


def compare(function, inputs, device, tolerance=1e-4, **settings):
    # On some GPUs, only this takes attention from PyTorch.
    options = {"device": device, "batch_invariant": device == "cuda"}
    compiled = torch.compile(function, backend="fusion", options=options, **settings)
    found, expected = step(compiled, *inputs), step(function, *inputs)
    torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance)
    explanation = fusion.torch.explain(function, *inputs, options=options)
    assert explanation.fallbacks == []
    assert sum("fusion.attention" in each for each in explanation.programs) == 2
    return compiled


@pytest.mark.parametrize(
    ("shapes", "options"),
    [
        (SAME, {"is_causal": True, "scale": 0.3}),
        ([(2, 3, 7, 16), *SAME[1:]], {"is_causal": True}),
        ([(2, 3, 31, 16), *SAME[1:]], {"is_causal": True}),
        ([(2, 6, 20, 16), *SAME[1:]], {"enable_gqa": True}),
        ([SAME[0], (1, 1, 9, 16), (2, 1, 9, 5)], {}),
        ([(5, 8)] * 3, {}),
        ([(3, 5, 8)] * 3, {"is_causal": True}),
        ([(2, 2, 3, 5, 8), (2, 3, 4, 8), (2, 3, 4, 8)], {}),
    ],
)
def test_shapes(shapes, options, device):
    compare(lambda q, k, v: sdpa(q, k, v, **options), create(shapes), device)


@pytest.mark.parametrize("shape", [(20, 20), (2, 1, 1, 20), (3, 20, 20)])
@pytest.mark.parametrize("kind", ["bool", "float", "learned"])
def test_masks(shape, kind, device):
    mask = torch.rand(shape) < 0.7
    mask[..., 0, :] = False
    if kind != "bool":
        mask = torch.randn(shape).masked_fill(~mask, -math.inf).requires_grad_(kind == "learned")
    compare(sdpa, [*create(SAME), mask], device)


@pytest.mark.parametrize("is_learned", [False, True])
def test_a_row_that_a_finite_mask_hides_keeps_its_gradient(is_learned, device):
    mask = torch.zeros(20, 20)
    mask[3] = mask[:, 15:] = torch.finfo(torch.float32).min
    inputs = [*create(SAME), mask.requires_grad_(is_learned)]
    options = {"device": device, "batch_invariant": device == "cuda"}
    found = step(torch.compile(sdpa, backend="fusion", options=options), *inputs)
    # PyTorch's own kernel loses that row's sum.
    with torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH):
        torch.testing.assert_close(found, step(sdpa, *inputs), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("is_autocast", [False, True])
def test_bf16(is_autocast, device):
    def function(q, k, v):
        with torch.autocast(q.device.type, torch.bfloat16, enabled=is_autocast):
            return sdpa(q, k, v, is_causal=True)

    compare(function, create(SAME, torch.float32 if is_autocast else torch.bfloat16), device, 0.04)


def project(packed):
    q, k, v = packed.unflatten(-1, (3, 4, 8)).permute(2, 0, 3, 1, 4)
    return sdpa(q, k, v, is_causal=True).transpose(1, 2).view(*packed.shape[:2], -1)


def test_a_view_may_rely_on_eagers_layout_at_any_length(device):
    compiled = compare(project, create([(2, 13, 96)]), device, dynamic=True)
    with torch.compiler.set_stance("fail_on_recompile"):
        for shape in [(3, 70, 96), (2, 300, 96)]:
            inputs = create([shape])
            found, expected = step(compiled, *inputs), step(project, *inputs)
            torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("is_recomputed", [False, True])
def test_dropout_has_one_mask_in_both_passes(is_recomputed, device):
    def attend(q, k, v):
        return sdpa(q, k, v, dropout_p=0.25)

    def function(*inputs):
        return (
            checkpoint(attend, *inputs, use_reentrant=False) if is_recomputed else attend(*inputs)
        )

    # With these values, the result is the weights.
    q, k = create([(2, 3, 32, 32)] * 2)
    v = torch.eye(32).repeat(2, 3, 1, 1).requires_grad_()
    options = {"device": device, "batch_invariant": device == "cuda"}
    compiled = torch.compile(function, backend="fusion", options=options)
    found = step(compiled, q, k, v)
    kept = found[0] != 0
    assert abs(kept.float().mean() - 0.75) < 0.03
    expected = step(lambda q, k, v: (q @ k.mT / 32**0.5).softmax(-1) * kept / 0.75 @ v, q, k, v)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-5)
    assert not torch.equal(compiled(q, k, v) != 0, kept)


def test_multihead_attention(device):
    layer, padding = nn.MultiheadAttention(32, 4), torch.arange(9) >= torch.tensor([[9], [5]])
    compare(lambda x: layer(x, x, x, padding, need_weights=False)[0], create([(9, 2, 32)]), device)


def test_transforms_and_deep_heads_keep_pytorchs():
    def function(x):
        return torch.func.grad(lambda y: sdpa(y, y, y).square().sum())(x)

    x, deep = torch.randn(2, 3, 4, 8), torch.randn(1, 1, 4, 264)
    torch.testing.assert_close(torch.compile(function, backend="fusion")(x), function(x))
    found = torch.compile(lambda x: sdpa(x, x, x), backend="fusion")(deep)
    torch.testing.assert_close(found, sdpa(deep, deep, deep))


def run_flash(q):
    y, lse, *sizes, seed, offset, _ = aten._scaled_dot_product_flash_attention(q, q, q, 0.0, True)
    rest = *sizes, 0.0, True, seed, offset
    return y, aten._scaled_dot_product_flash_attention_backward(q, q, q, q, y, lse, *rest)


def run_efficient(q):
    bias = q[..., :1].expand(-1, -1, -1, 20)
    y, *saved = aten._scaled_dot_product_efficient_attention(q, q, q, bias, True)
    rest = *saved, 0.0, [True] * 4
    return y, aten._scaled_dot_product_efficient_attention_backward(q, q, q, q, bias, y, *rest)


def run_cudnn(q):
    y, lse, *sizes, seed, offset, _ = aten._scaled_dot_product_cudnn_attention(q, q, q, None, True)
    rest = seed, offset, None, *sizes, 0.0, False
    return y, aten._scaled_dot_product_cudnn_attention_backward(q, q, q, q, y, lse, *rest)


@pytest.mark.parametrize("function", [run_flash, run_efficient, run_cudnn])
@pytest.mark.parametrize(("major", "is_invariant"), [(8, False), (9, False), (10, True)])
def test_who_runs_the_kernels_for_gpus(function, major, is_invariant):
    """The trace has no real tensors, and the simulator stands in for the GPU."""
    options = Options(settings=Settings(batch_invariant=is_invariant))
    trace = make_fx(function, list_kernel_replacements(options))
    with (
        mock.patch.object(fusion._devices, "choose", lambda *_: "sim"),
        mock.patch.object(torch.cuda, "get_device_capability", lambda *_: (major, 0)),
    ):
        with FakeTensorMode():
            module = trace(torch.empty(SAME[0], dtype=torch.bfloat16, device="cuda"))
        module.graph.eliminate_dead_code()
        _, findings = partition(module, options)
    reasons = [reason for _, reason in findings.fallbacks]
    assert len(reasons) == (2 if major == 9 else 0), findings.fallbacks
    assert all("default on sm_90" in reason for reason in reasons)


@pytest.mark.parametrize("window", ["", ", window = 70"])
@pytest.mark.parametrize(("name", "dtype"), [("f32", torch.float32), ("bf16", torch.bfloat16)])
def test_a_query_has_the_same_bits_in_a_prompt_and_from_a_cache(name, dtype, window, device):
    text = CACHE.replace("TYPE", name).replace("WINDOW", window)
    attend = fusion.compile(text, device=device, batch_invariant=True)
    q, k, v = (torch.randn(2, heads, 300, 32).to(dtype) for heads in (6, 2, 2))
    prompt = attend(q, k, v, torch.tensor([300, 300], dtype=torch.int32))
    for first, end, capacity in [(0, 1, 1), (129, 130, 300), (299, 300, 2500), (250, 263, 333)]:
        cache = torch.full((2, 1, 2, capacity, 32), math.nan, dtype=dtype)
        cache[:, 0, :, :end] = torch.stack([k[1, :, :end], v[1, :, :end]])
        found = attend(q[1:, :, first:end], *cache, torch.tensor([end], dtype=torch.int32))
        assert torch.equal(found, prompt[1:, :, first:end])


@pytest.mark.host
def test_the_example_gpt_learns_more_than_the_frequencies_of_bytes():
    root = Path(__file__).resolve().parents[2]
    script, text = root / "examples/train_gpt/train_gpt.py", Path(inspect.getfile(argparse))
    output = subprocess.check_output([sys.executable, script, text, "--steps=200"], text=True)
    first, *_, last = (float(line.split()[1]) for line in output.splitlines()[1:])
    counts = Counter(text.read_bytes())
    entropy = -sum(n * math.log(n / counts.total()) for n in counts.values()) / counts.total()
    assert first > 5 and last < 0.75 * entropy
