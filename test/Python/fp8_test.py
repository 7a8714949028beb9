# RUN: %pytest %s
"""Fp8Linear, eager and compiled, alone and on two ranks."""

import copy

import pytest
import torch
import torch.distributed as dist
from fusion.torch import Fp8Linear, explain

E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2


def round_to(x, scale, dtype):
    limit = torch.finfo(dtype).max
    return (x * scale).clamp(-limit, limit).to(dtype).float() / scale


def wrap(layer, how):
    return (
        layer if how == "eager" else torch.compile(layer, backend="fusion", options={"device": how})
    )


@pytest.mark.parametrize("how", ["eager", "cpu", "sim"])
def test_follows_delayed_scaling(how):
    layer = Fp8Linear(24, 10, history_length=4)
    runner, seen = wrap(layer, how), []
    for step in range(3):
        x, dy = torch.randn(2, 5, 24) * (3 - step), torch.randn(2, 5, 10)
        scale, tensors = layer.scale.clone(), (x, layer.weight.detach(), dy)
        qx, qw, qdy = map(round_to, tensors, scale, (E4M3, E4M3, E5M2))
        y = runner(x.requires_grad_())
        found = y, *torch.autograd.grad(y, [x, layer.weight, layer.bias], dy)
        dw = qdy.flatten(0, 1).t() @ qx.flatten(0, 1)
        expected = qx @ qw.t() + layer.bias, qdy @ qw, dw, dy.sum((0, 1))
        torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)

        seen.append(torch.stack([each.detach().abs().max() for each in tensors]))
        assert torch.equal(layer.amax_history[:, 0], seen[-1])
        limits = torch.tensor([448, 448, 57344])
        torch.testing.assert_close(layer.scale, limits / torch.stack(seen).amax(0))


def test_fuses_whole_under_the_back_end():
    model = torch.nn.Sequential(torch.nn.LayerNorm(16), Fp8Linear(16, 16), torch.nn.GELU())
    explanation = explain(model, torch.randn(4, 16))
    assert len(explanation.partitions) == 2
    assert {op for op, _ in explanation.fallbacks} == {"aten.copy_.default"}


@pytest.mark.parametrize("how", ["eager", "cpu"])
def test_only_a_backward_pass_touches_the_state(how):
    layer = Fp8Linear(16, 16)
    runner, x = wrap(layer, how), torch.randn(4, 16)
    for _ in range(2):
        (runner(x).sum() + runner(x * 2).sum()).backward()
    state = copy.deepcopy(dict(layer.named_buffers()))
    assert state["scale"][0] == pytest.approx(448 / (2 * x.abs().max().item()))

    optimizer = torch.optim.AdamW(layer.parameters())
    torch.nn.utils.clip_grad_norm_(layer.parameters(), 1e-3)
    optimizer.step()
    optimizer.zero_grad()
    with torch.no_grad():
        runner(x * 100)
    layer.bfloat16()
    torch.testing.assert_close(dict(layer.named_buffers()), state, rtol=0, atol=0)

    restored = Fp8Linear(16, 16, dtype=torch.bfloat16)
    restored.load_state_dict(layer.state_dict())
    assert torch.equal(restored(x.bfloat16()), layer(x.bfloat16()))


def test_stands_in_for_a_linear_layer():
    plain, layer, x = torch.nn.Linear(32, 8, bias=False), Fp8Linear(32, 8, False), torch.randn(32)
    layer.load_state_dict(plain.state_dict())
    with torch.autocast("cpu", torch.bfloat16):
        y = layer(x)
        torch.testing.assert_close(y, plain(x), rtol=0.1, atol=0.1)
    y.sum().backward()
    assert layer.weight.grad.dtype == torch.float32
    with pytest.raises(RuntimeError, match="last size must be 32"):
        layer(x.view(2, 16))


def train_on_rank(rank, folder):
    dist.init_process_group("gloo", f"file://{folder}/store", rank=rank, world_size=2)
    outcomes = {}
    for how in ("eager", "cpu"):
        torch.manual_seed(0)
        layer = Fp8Linear(16, 16, history_length=2)
        runner = wrap(torch.nn.parallel.DistributedDataParallel(layer), how)
        optimizer = torch.optim.SGD(layer.parameters(), 0.01)
        for _ in range(2):
            # One rank has the larger input, and the other the larger gradient.
            runner(torch.full((4, 16), 1.0 + rank)).backward(torch.full((4, 16), 8.0 - rank))
            optimizer.step()
        outcomes[how] = layer.state_dict()
    torch.save(outcomes, folder / f"{rank}.pt")
    dist.destroy_process_group()


def test_ranks_agree_on_state_and_weights(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.multiprocessing.spawn(train_on_rank, (tmp_path,), nprocs=2)
    first, second = (torch.load(tmp_path / f"{rank}.pt") for rank in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)
    torch.testing.assert_close(first["cpu"], first["eager"])
    assert first["cpu"]["amax_history"][::2].tolist() == [[2, 2], [8, 8]]
