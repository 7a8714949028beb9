# RUN: %pytest %s
"""The backward pass sees what the forward pass saw, and tensors keep their storage."""

import fusion.torch
import pytest
import torch
import torch.nn.functional as F
from torch.autograd import forward_ad
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint


@pytest.fixture(params=[1.0, 0.3, 0.0])
def budget(request):
    with torch._functorch.config.patch(activation_memory_budget=request.param):
        yield


def read_then_update(x, count):
    y = x * (count + 1)
    count.add_(1)
    return y


def read_a_view_then_update(x, count):
    y = x * (count[None].t() + 1).exp().log()[:, 0]
    count[1:].mul_(5)
    return y


def read_in_a_checkpoint_then_update(x, count):
    y = checkpoint(lambda x: x * (count + 1), x, use_reentrant=False)
    count.add_(1)
    return y


@pytest.mark.parametrize(
    "function", [read_then_update, read_a_view_then_update, read_in_a_checkpoint_then_update]
)
def test_a_buffer_that_is_updated_after_it_was_read(function, budget):
    compiled, count = torch.compile(function, backend="fusion"), torch.ones(4)
    x = torch.ones(4, requires_grad=True)
    for y in [compiled(x, count), compiled(x, count)]:
        assert_close(torch.autograd.grad(y.sum(), x)[0], y)
    assert count[1] > 2


def test_a_buffer_that_is_updated_between_the_passes():
    x, count = torch.ones(4, requires_grad=True), torch.ones(4)
    y = torch.compile(lambda x: x * (count + 1), backend="fusion")(x)
    count.data.add_(1)
    assert_close(torch.autograd.grad(y.sum(), x)[0], y)


def test_what_only_has_parameters_is_still_recomputed():
    x, bias = torch.ones(8, 8, requires_grad=True), torch.ones(8, requires_grad=True)
    _, backward = fusion.torch.explain(lambda x, bias: F.gelu(x + bias), x, bias).partitions
    assert "aten.add.Tensor" in backward


def test_autocast_stays_out_of_the_backward_pass(device):
    def function(x, w):
        with torch.autocast(x.device.type, enabled=False):
            return x @ w

    x, w = torch.ones(1, 1, requires_grad=True), torch.tensor([[70000.0]])
    with torch.autocast(x.device.type, torch.float16):
        y = torch.compile(function, backend="fusion", options={"device": device})(x, w)
    assert torch.autograd.grad(y, x)[0].item() == 70000
    assert torch._functorch.config.backward_pass_autocast == "same_as_forward"


def add_noise(x):
    return F.dropout(x * 1, 0.5) * torch.rand_like(x)


def test_noise_is_drawn_once(budget):
    def function(x):
        return add_noise(checkpoint(add_noise, add_noise(x), use_reentrant=False))

    x = torch.ones(512, requires_grad=True)
    y = torch.compile(function, backend="fusion", fullgraph=True)(x)
    assert y.any()
    assert_close(torch.autograd.grad(y.sum(), x)[0], y)


@pytest.mark.parametrize("is_reentrant", [False, True])
def test_noise_repeats_in_a_checkpoint_of_a_compiled_function(is_reentrant):
    x = torch.ones(512, requires_grad=True)
    y = checkpoint(torch.compile(add_noise, backend="fusion"), x, use_reentrant=is_reentrant)
    y.sum().backward()
    assert_close(x.grad, y)


@pytest.mark.parametrize("view", [slice(None, None, 2), slice(6, None)])
@pytest.mark.parametrize("update", ["copy_", "add_"])
def test_an_update_keeps_the_storage_around_its_destination(update, view, device):
    def function(x, y):
        getattr(x, update)(y * 2)
        return x.as_strided((3,), (2,)) + 0, x.as_strided((4,), (1,), 5) + 0

    outcomes = []
    for runner in (function, torch.compile(function, backend="fusion", options={"device": device})):
        storage = -torch.arange(12.0)
        outcomes.append((runner(storage[view], torch.arange(6.0)), storage))
    assert_close(*outcomes)


def test_derivatives_that_would_be_lost_are_refused():
    compiled, x = torch.compile(torch.sin, backend="fusion"), torch.ones(4, requires_grad=True)
    with pytest.raises(NotImplementedError, match="no second derivative"):
        torch.autograd.grad(compiled(x).sum(), x, create_graph=True)
    compiled(x.detach())
    with pytest.raises(NotImplementedError, match="no forward-mode"), forward_ad.dual_level():
        compiled(forward_ad.make_dual(x.detach(), torch.ones(4)))
