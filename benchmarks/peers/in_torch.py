"""The programs of benchmarks/workloads in PyTorch, with the same arguments and results."""

import torch
import torch.nn.functional as F
from torch import Tensor

Results = tuple[Tensor, ...]
EPSILON = 1e-5
E4M3, E5M2 = torch.float8_e4m3fn, torch.float8_e5m2
aten = torch.ops.aten


def quantize(x: Tensor, scale: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    limit = torch.finfo(dtype).max
    return (x.float() * scale).clamp(-limit, limit).to(dtype), x.abs().amax().float()


def layer_norm(x: Tensor, gamma: Tensor, beta: Tensor) -> Results:
    y, mean, rstd = torch.native_layer_norm(x, gamma.shape, gamma, beta, EPSILON)
    return y, mean.squeeze(1).float(), rstd.squeeze(1).float()


def layer_norm_backward(x: Tensor, gamma: Tensor, beta: Tensor, dy: Tensor) -> Results:
    _, mean, rstd = torch.native_layer_norm(x, gamma.shape, gamma, beta, EPSILON)
    wanted = [True] * 3
    return tuple(
        aten.native_layer_norm_backward(dy, x, gamma.shape, mean, rstd, gamma, beta, wanted)
    )


def rms_norm_in_primitives(x: Tensor, gamma: Tensor) -> Results:
    wide = x.float()
    rstd = torch.rsqrt((wide * wide).mean(1, keepdim=True) + EPSILON)
    return ((wide * rstd).to(x.dtype) * gamma,)


def softmax(x: Tensor) -> Results:
    return (torch.softmax(x, 1),)


def add_rms_norm_fp8(x: Tensor, residual: Tensor, gamma: Tensor, scale: Tensor) -> Results:
    total = x + residual
    y = F.rms_norm(total.float(), list(gamma.shape), gamma.float(), EPSILON)
    return total, *quantize(y, scale, E4M3)


def dropout_add_layer_norm(
    x: Tensor, bias: Tensor, residual: Tensor, gamma: Tensor, beta: Tensor, _seed: Tensor
) -> Results:
    dropped, mask = torch.native_dropout(x + bias, 0.1, True)
    total = dropped + residual
    return total, mask, *layer_norm(total, gamma, beta)


def swiglu_fp8(x: Tensor, scale: Tensor) -> Results:
    q, amax = quantize(F.silu(x[:, 0].float()) * x[:, 1], scale, E4M3)
    return q, q.t().contiguous(), amax


def gelu_backward_fp8(x: Tensor, dy: Tensor, scale: Tensor) -> Results:
    dx = aten.gelu_backward(dy.float(), x.float(), approximate="tanh")
    q, amax = quantize(dx, scale, E5M2)
    return q, q.t().contiguous(), amax, dx.sum(0).to(x.dtype)


def rotary(x: Tensor, cos: Tensor, sin: Tensor) -> Results:
    first, second = x.chunk(2, 2)
    return (x * cos[:, None] + torch.cat([-second, first], 2) * sin[:, None],)


def cross_entropy_step(logits: Tensor, labels: Tensor) -> Results:
    log_p = torch.log_softmax(logits, 1, dtype=torch.float32)
    is_label = torch.arange(logits.shape[1], device=logits.device) == labels[:, None]
    gradient = (log_p.exp() - is_label.float()) / len(labels)
    return F.nll_loss(log_p, labels.long()), gradient.to(logits.dtype)


def lstm_step(*arguments: Tensor) -> Results:
    previous, i, f, c, o, dcell, dhidden = (each.float() for each in arguments)
    i, f, c, o = i.sigmoid(), f.sigmoid(), c.tanh(), o.sigmoid()
    cell = f * previous + i * c
    squashed = cell.tanh()
    dcell = dcell + aten.tanh_backward(dhidden * o, squashed)
    results = (
        cell,
        o * squashed,
        dcell * f,
        aten.sigmoid_backward(dcell * c, i),
        aten.sigmoid_backward(dcell * previous, f),
        aten.tanh_backward(dcell * i, c),
        aten.sigmoid_backward(dhidden * squashed, o),
    )
    return tuple(each.to(arguments[0].dtype) for each in results)


class Fp8Layer:
    """A dot with delayed scaling, and its two gradients."""

    def __init__(self, x: Tensor, w: Tensor, scale: Tensor) -> None:
        self.scale = scale
        self.x, self.x_amax = quantize(x, scale[0], E4M3)
        self.w, self.w_amax = quantize(w, scale[1], E4M3)

    def multiply(self, a: Tensor, b: Tensor, scales: tuple[int, int]) -> Tensor:
        factors = (1 / self.scale[scales[0]], 1 / self.scale[scales[1]])
        a, b = a.contiguous(), b.t().contiguous().t()
        return torch._scaled_mm(a, b, *factors, out_dtype=torch.bfloat16)

    def forward(self) -> Tensor:
        return self.multiply(self.x, self.w, (0, 1))

    def backward(self, dy: Tensor, history: Tensor) -> Results:
        dy, dy_amax = quantize(dy, self.scale[2], E5M2)
        amax = torch.stack([self.x_amax, self.w_amax, dy_amax])
        history = torch.cat([amax[:, None], history[:, 2:], history[:, :1]], 1)
        inverse = 1 / history.amax(1)
        scale = torch.cat([inverse[:2] * 448, inverse[2:] * 57344])
        scale = torch.where(scale.isfinite() & (scale > 0), scale, self.scale)
        dx, dw = self.multiply(dy, self.w.t(), (2, 1)), self.multiply(self.x.t(), dy, (0, 2))
        return dx, dw, history, scale


def fp8_mlp_step(*arguments: Tensor) -> Results:
    x, gamma, w1, w2, history1, scale1, history2, scale2, dy = arguments
    rstd = torch.rsqrt(x.float().square().mean(1, keepdim=True) + 1e-6)
    normalized = x * rstd
    first = Fp8Layer((normalized * gamma).to(x.dtype), w1.flatten(1), scale1)
    gate, linear = first.forward().float().chunk(2, 1)
    second = Fp8Layer((F.silu(gate) * linear).to(x.dtype), w2, scale2)

    dh, dw2, *state2 = second.backward(dy, history2)
    halves = [dh * linear * gate.sigmoid() * (1 + gate - F.silu(gate)), dh * F.silu(gate)]
    dn, dw1, *state1 = first.backward(torch.cat(halves, 1).to(x.dtype), history1)
    scaled = dn.float() * gamma
    dx = (scaled - normalized * (scaled * normalized).mean(1, keepdim=True)) * rstd
    dgamma = (dn * normalized).sum(0).to(x.dtype)
    return second.forward(), dx.to(x.dtype), dgamma, dw1.view(w1.shape), dw2, *state1, *state2
