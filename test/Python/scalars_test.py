# RUN: %pytest %s
"""Numbers and rank-0 tensors at the edges of a type give eager's values, zeros and errors."""

import math

import fusion.torch
import pytest
import torch
import torch.nn.functional as F


def make(dtype):
    if dtype.is_floating_point:
        return torch.tensor([-math.inf, -60000, -0.0, 0.0, 0.1, 60000, math.nan], dtype=dtype)
    return torch.tensor([-128, -100, 0, 44, 127], dtype=dtype)


def assert_same(found, expected):
    torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)
    assert torch.equal(found.signbit() & (found == 0), expected.signbit() & (expected == 0))


def wrapping(x, big):
    return [x + 300, x * 300, x < 300, x == 300, x & 300, x + big, x < big, x.logical_and(big - 44)]


def overflowing(x, big):
    big = big * 1000.0
    return [x + 7e4, 7e4 - x, x * 7e4, x / 2**17, x < 7e4, x + big, x * big, big * x, x.clamp(big)]


def zeros(x, _):
    return [
        x.relu(),
        x.clamp(min=0),
        x.clamp(max=-0.0),
        F.relu6(x),
        F.leaky_relu(x, -1.0),
        F.pad(x, (1, 1), value=-0.0),
        x[2].sum(),
        x[:4] ** 0.5,
        0 - x,
        x + 0,
    ]


@pytest.mark.parametrize(
    ("function", "dtype"),
    [
        (wrapping, torch.int8),
        (wrapping, torch.int16),
        (overflowing, torch.float16),
        (zeros, torch.float16),
        (zeros, torch.float32),
    ],
)
def test_compiles_to_the_values_of_eager(function, dtype, device):
    arguments, options = (make(dtype), torch.tensor(300)), {"device": device}
    found = torch.compile(function, backend="fusion", options=options)(*arguments)
    for pair in zip(found, function(*arguments), strict=True):
        assert_same(*pair)
    assert fusion.torch.explain(function, *arguments, options=options).fallbacks == []


def test_zeros_of_two_signs_stay_apart_in_training():
    compiled = torch.compile(lambda x: torch.cat([x * 0.0, x * -0.0]), backend="fusion")
    assert compiled(torch.ones(1, requires_grad=True)).signbit().tolist() == [False, True]


# Whether eager refuses some of these depends on its version and the device.
DOUBTFUL = {
    torch.int8: [
        lambda x: x.clamp(-200, 200),
        lambda x: x.clamp(min=200),
        lambda x: F.hardtanh(x, -200, 200),
        lambda x: x.masked_fill(x > 0, 300),
        lambda x: x.masked_fill(x > 0, x[3].long() * 10),
        lambda x: torch.full_like(x, 300),
        lambda x: F.pad(x, (1, 0), value=300),
        lambda x: x.add(x, alpha=200),
        lambda x: x.addcmul(x, x, value=300),
        lambda x: x - (x > 0),
        F.hardswish,
    ],
    torch.float16: [
        lambda x: x.clamp(max=1e5),
        lambda x: x.clamp(min=math.nan),
        lambda x: x.masked_fill(x > 0, -1e9),
        lambda x: torch.where(x > 0, x, -1e9),
        lambda x: x.add(x, alpha=1e5),
        lambda x: x**1e5,
    ],
}


@pytest.mark.parametrize(("dtype", "function"), [(t, f) for t in DOUBTFUL for f in DOUBTFUL[t]])
def test_refuses_what_eager_refuses(dtype, function):
    x, compiled = make(dtype), torch.compile(function, backend="fusion")
    try:
        expected = function(x)
    except RuntimeError:
        with pytest.raises(RuntimeError):
            compiled(x)
    else:
        assert_same(compiled(x), expected)


def test_alpha_does_not_round_its_product(device):
    x = torch.full((64,), 3e38)
    compiled = torch.compile(torch.add, backend="fusion", options={"device": device})
    assert_same(compiled(-x, x, alpha=2), x)
