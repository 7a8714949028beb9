# RUN: %pytest %s
"""A graph's inputs are updated where they lie."""

import copy

import fusion.torch
import pytest
import torch


def append(cache, positions, keys):
    cache.index_copy_(1, positions, keys * 2)


@pytest.mark.parametrize("view", [lambda x: x, lambda x: x.transpose(0, 2), lambda x: x[::2]])
def test_a_cache_is_updated_in_any_layout(view, device):
    found = torch.randn(6, 50, 6)
    expected, positions = found.clone(), torch.tensor([7, 3])
    keys = torch.randn(view(found).shape[0], 2, 6)
    torch.compile(append, backend="fusion", options={"device": device})(
        view(found), positions, keys
    )
    append(view(expected), positions, keys)
    assert torch.equal(found, expected)


def test_an_update_of_a_cache_moves_only_its_own_bytes():
    arguments = torch.zeros(4, 4096, 64), torch.tensor([7]), torch.ones(4, 1, 64)
    (program,) = fusion.torch.explain(append, *arguments).programs
    assert sum(step["bytes"] for step in fusion.compile(program).report()["steps"]) < 8192


def test_what_is_read_later_keeps_its_old_value():
    def function(x, y, z):
        old = x.clone()
        x.add_(y)
        y.mul_(2)
        z.copy_(old)
        return old.sort().values + y, x[1:]

    found = [torch.randn(9) for _ in range(3)]
    expected = copy.deepcopy(found)
    results = torch.compile(function, backend="fusion")(*found)
    torch.testing.assert_close((results, found), (function(*expected), expected))


def test_an_input_that_is_also_read_through_an_unsafe_view():
    def function(x):
        total = torch.ops.aten._unsafe_view(x, [2, 3]).sum(0)
        x.mul_(2)
        return total

    x = torch.ones(6)
    assert torch.compile(function, backend="fusion")(x).tolist() == [2] * 3
    assert x.tolist() == [2] * 6


def test_inputs_that_share_memory():
    def function(x, y):
        x.add_(y.flip(0))

    compiled = torch.compile(function, backend="fusion")
    compiled(torch.ones(6), torch.ones(6))
    found, expected = torch.arange(9.0), torch.arange(9.0)
    compiled(found[:6], found[3:])
    function(expected[:6], expected[3:])
    assert torch.equal(found, expected)


@pytest.mark.host
def test_a_bad_lookup_changes_nothing():
    def function(total, table, indices):
        total.add_(table[indices])

    total = torch.ones(2)
    with pytest.raises(IndexError, match="index 9 is out of bounds for dimension 0 with size 3"):
        torch.compile(function, backend="fusion")(total, torch.ones(3), torch.tensor([0, 9]))
    assert total.tolist() == [1, 1]


@pytest.mark.host
def test_nothing_is_updated_after_a_bad_index():
    def function(before, keys, values, after, bad, good):
        before.add_(1)
        keys.index_copy_(0, bad, torch.ones(2))
        values.index_copy_(0, good, torch.ones(2))
        after.add_(1)

    state = [torch.zeros(3) for _ in range(4)]
    arguments = *state, torch.tensor([0, 9]), torch.tensor([0, 1])
    with pytest.raises(IndexError):
        torch.compile(function, backend="fusion")(*arguments)
    assert [each.sum().item() for each in state] == [3, 0, 0, 0]
    arguments[4][1] = 2
    assert fusion.torch.explain(function, *arguments).programs[0].count("fusion.donate") == 3


@pytest.mark.parametrize("foreach", [False, True])
def test_clipping_and_adamw_leave_nothing_to_pytorch(foreach):
    def make_step(parameters):
        optimizer = torch.optim.AdamW(parameters, lr=0.01, foreach=foreach)

        def step():
            torch.nn.utils.clip_grad_norm_(parameters, 1.0, foreach=foreach)
            optimizer.step()

        return step

    ours = [torch.randn(shape, requires_grad=True) for shape in [(33, 7), (7,), ()]]
    theirs = copy.deepcopy(ours)
    step = make_step(ours)
    steps = torch.compile(step, backend="fusion"), make_step(theirs)
    for _ in range(3):
        for mine, other in zip(ours, theirs, strict=True):
            other.grad = torch.randn_like(other)
            mine.grad = other.grad.clone()
        for each in steps:
            each()
        torch.testing.assert_close(ours, theirs)
    explanation = fusion.torch.explain(step)
    assert explanation.fallbacks == []
    # Each parameter, two averages and a count. PyTorch 2.10 does not trace the clipping.
    assert "".join(explanation.programs).count("fusion.donate") >= 4 * len(ours)
