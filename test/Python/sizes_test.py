# RUN: %pytest %s
"""A graph is partitioned and compiled once, and then takes any size."""

import contextlib
from unittest import mock

import fusion.torch
import pytest
import torch
import torch.nn.functional as F
from fusion.torch import _backend
from models_test import create_llama
from ops_test import (
    activations,
    arithmetic,
    dots,
    integers,
    norms,
    reductions,
    run_with_gradients,
    structure,
)


@contextlib.contextmanager
def expect_no_compilation():
    refuse = mock.Mock(side_effect=AssertionError("a new size was compiled for"))
    with (
        torch.compiler.set_stance("fail_on_recompile"),
        mock.patch.object(_backend, "partition", refuse),
        mock.patch.object(fusion._native.Variant, "_load", refuse),
    ):
        yield


def compare(compiled, function, *arguments):
    found, expected = (run_with_gradients(each, *arguments) for each in (compiled, function))
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)
    assert [y.stride() for y in found[0]] == [y.stride() for y in expected[0]]


@pytest.mark.parametrize(
    ("function", "batches"),
    [
        *(
            (each, [4, 6, 8])
            for each in (arithmetic, activations, norms, reductions, dots, integers)
        ),
        (structure, [4]),
    ],
)
def test_each_rule_takes_symbols(function, batches):
    compiled = torch.compile(function, backend="fusion", fullgraph=True, dynamic=True)
    for batch in batches:
        compare(compiled, function, torch.randn(batch, 6, 8), torch.randn(8))


def shift_and_pad(x, w):
    half = x.shape[1] // 2
    return [
        x[:, 1:] - x[:, :-1],
        torch.cat([-x[:, half:], x[:, :half]], 1) * w,
        F.pad(x, (0, 0, 2, x.shape[0])) + 1,
        x[:, -1] / x.shape[1] ** 0.5,
        x.transpose(0, 1).flatten(0, 1).mean(0) + torch.arange(x.shape[1])[:, None],
    ]


def attend(x, w):
    scores = F.layer_norm(x, x.shape[2:], w) @ x.mT
    future = torch.ones_like(scores, dtype=torch.bool).triu(1)
    return [scores.masked_fill(future, float("-inf")).softmax(-1) @ x]


@pytest.mark.parametrize("function", [shift_and_pad, attend])
def test_new_sizes_compile_nothing(function, device):
    options = {"device": device}
    compiled = torch.compile(function, backend="fusion", dynamic=True, options=options)
    compare(compiled, function, torch.randn(3, 7, 11), torch.randn(11))
    with expect_no_compilation():
        for shape in [(5, 5, 5), (2, 19, 6), (9, 6, 13)]:
            compare(compiled, function, torch.randn(shape), torch.randn(shape[2]))


def test_generating_compiles_nothing_for_a_longer_cache():
    model = create_llama("sdpa").eval()

    def generate(length, count):
        prompt = torch.arange(3, 3 + length)[None]
        options = {"do_sample": False, "use_cache": True, "min_new_tokens": count}
        return model.generate(prompt, max_new_tokens=count, pad_token_id=0, **options)

    expected = generate(9, 12)
    model.forward = torch.compile(model.forward, backend="fusion")
    for length in (3, 4):
        generate(length, 4)
    with expect_no_compilation():
        assert torch.equal(generate(9, 12), expected)


def test_a_function_serves_all_its_sizes(device):
    function = fusion.compile(
        """func.func @main(%x: tensor<?x?xf32>) -> tensor<?xf32> {
          %y = fusion.reduce mean %x axes [1] : (tensor<?x?xf32>) -> tensor<?xf32>
          return %y : tensor<?xf32>
        }""",
        device=device,
    )
    function(torch.randn(3, 5))
    with expect_no_compilation():
        for shape in [(1, 1), (7, 7), (200, 99)]:
            x = torch.randn(shape)
            torch.testing.assert_close(function(x), x.mean(1))
    # These are of other variants.
    assert function(torch.randn(0, 4)).shape == (0,)
    torch.testing.assert_close(function(torch.ones(2, 70_000)), torch.ones(2))


def test_a_sum_of_sizes_needs_no_compilation_for_each():
    function = fusion.compile(
        """!x = tensor<?xf32>
        func.func @main(%whole: !x, %a: !x, %b: !x) -> !x {
          %both = fusion.concat %a, %b axis 0 : (!x, !x) -> !x
          %y = arith.addf %whole, %both : !x
          return %y : !x
        }"""
    )
    function(*map(torch.ones, (5, 2, 3)))
    with expect_no_compilation():
        assert function(*map(torch.ones, (11, 7, 4))).tolist() == [2] * 11


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_the_gradient_of_many_slices_moves_bytes_in_proportion(dtype):
    def count_bytes(count):
        def function(x):
            return sum((x[index] * (index + 2)).tanh() for index in range(count))

        x = torch.randn(count, 4096, dtype=dtype, requires_grad=True)
        programs = fusion.torch.explain(function, x).programs
        steps = [step for each in programs for step in fusion.compile(each).report()["steps"]]
        return sum(step["bytes"] for step in steps)

    assert count_bytes(200) < 6 * count_bytes(40)


@pytest.mark.parametrize("width", [64, 67, 1000])
def test_a_row_has_the_same_bits_in_each_variant(width, device):
    """The transpose gives a GPU other variants for row counts that are multiples of 4 or 8."""
    function = fusion.compile(
        """!x = tensor<?x?xf32>
        !v = tensor<?xf32>
        func.func @main(%x: !x) -> (!x, !v) {
          %y, %mean, %rstd = fusion.layer_norm %x : (!x) -> (!x, !v, !v)
          %p = fusion.softmax %y : !x
          %t = fusion.transpose %p perm [1, 0] : (!x) -> !x
          %sums = fusion.reduce sum %y axes [1] : (!x) -> !v
          return %t, %sums : !x, !v
        }""",
        device=device,
    )
    x = torch.randn(264, width)
    columns, sums = function(x)
    for rows in (1, 3, 4, 8, 255):
        found = function(x[:rows])
        assert torch.equal(found[0], columns[:, :rows]) and torch.equal(found[1], sums[:rows])
