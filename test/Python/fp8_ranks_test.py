# RUN: %pytest %s
"""Fp8Linear on two ranks."""

import copy
import itertools

import pytest
import torch
import torch.distributed as dist
from fusion.torch import Fp8Linear
from torch import nn
from torch.distributed.tensor import DTensor, init_device_mesh
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.testing import assert_close

pytestmark = pytest.mark.host
WRAPPERS = (lambda model: model, torch.compile(backend="fusion"))


def run_rank(rank, function, folder):
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    torch.save(function(rank), folder / f"{rank}.pt")
    dist.barrier()
    dist.destroy_process_group()


@pytest.fixture
def on_two_ranks(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")

    def run(function):
        torch.multiprocessing.spawn(run_rank, (function, tmp_path), nprocs=2)
        return [torch.load(tmp_path / f"{rank}.pt") for rank in range(2)]

    return run


def train_on_own_data(rank):
    outcomes = []
    for wrap in WRAPPERS:
        torch.manual_seed(0)
        layer = Fp8Linear(16, 16, history_length=2)
        runner = wrap(nn.parallel.DistributedDataParallel(layer))
        optimizer = torch.optim.SGD(layer.parameters(), 0.01)
        for _ in range(2):
            # One rank has the larger input, and the other the larger gradient.
            runner(torch.full((4, 16), 1.0 + rank)).backward(torch.full((4, 16), 8.0 - rank))
            optimizer.step()
        outcomes.append(layer.state_dict())
    return outcomes


def test_ranks_agree_on_state_and_weights(on_two_ranks):
    first, second = on_two_ranks(train_on_own_data)
    assert_close(first, second, rtol=0, atol=0)
    assert_close(*first)
    assert first[1]["amax_history"][::2].tolist() == [[2, 2], [8, 8]]


def take_steps(model, runner, x):
    for size in (1, 2):
        y = runner(leaf := (x * size).requires_grad_())
        y.square().mean().backward()
    tensors = [y, leaf.grad, *(p.grad for p in model.parameters()), *model.buffers()]
    return [each.full_tensor() if isinstance(each, DTensor) else each + 0 for each in tensors]


def train_whole_and_sharded(rank):
    mesh, outcomes = init_device_mesh("cpu", (2,)), []
    for scaling, wrap in itertools.product(("current", "delayed"), WRAPPERS):
        torch.manual_seed(0)
        first, second = (Fp8Linear(*sizes, scaling=scaling) for sizes in ((16, 32), (32, 8)))
        whole, x = nn.Sequential(first, nn.ReLU(), second), torch.randn(2, 4, 16)
        plan = {"0": ColwiseParallel(), "2": RowwiseParallel()}
        sharded = parallelize_module(copy.deepcopy(whole), mesh, plan)
        outcomes.append((take_steps(sharded, wrap(sharded), x), take_steps(whole, whole, x)))
    return outcomes


def test_tensor_parallelism_changes_no_result(on_two_ranks):
    for found, expected in itertools.chain(*on_two_ranks(train_whole_and_sharded)):
        assert_close(found, expected, rtol=1e-4, atol=1e-6)
