"""The programs of benchmarks/workloads in JAX, with the same arguments and results."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

Results = tuple[Array, ...]
EPSILON = 1e-5
E4M3, E5M2 = jnp.float8_e4m3fn, jnp.float8_e5m2


def widen(x: Array) -> Array:
    return x.astype(jnp.float32)


def quantize(x: Array, scale: Array, dtype: Any) -> tuple[Array, Array]:
    limit = float(jnp.finfo(dtype).max)
    return jnp.clip(widen(x) * scale, -limit, limit).astype(dtype), widen(jnp.abs(x).max())


def normalize(x: Array, epsilon: float = EPSILON) -> Array:
    return x * jax.lax.rsqrt(jnp.mean(x * x, 1, keepdims=True) + epsilon)


def layer_norm(x: Array, gamma: Array, beta: Array) -> Results:
    mean = widen(x).mean(1)
    centered = x - mean[:, None]
    rstd = jax.lax.rsqrt(jnp.mean(centered * centered, 1) + EPSILON)
    return (centered * rstd[:, None] * gamma + beta).astype(x.dtype), mean, rstd


def layer_norm_backward(x: Array, gamma: Array, beta: Array, dy: Array) -> Results:
    return tuple(jax.vjp(lambda *primals: layer_norm(*primals)[0], x, gamma, beta)[1](dy))


def rms_norm_in_primitives(x: Array, gamma: Array) -> Results:
    return (normalize(widen(x)).astype(x.dtype) * gamma,)


def softmax(x: Array) -> Results:
    return (jax.nn.softmax(widen(x)).astype(x.dtype),)


def add_rms_norm_fp8(x: Array, residual: Array, gamma: Array, scale: Array) -> Results:
    total = x + residual
    return total, *quantize(normalize(widen(total)) * gamma, scale, E4M3)


def dropout_add_layer_norm(
    x: Array, bias: Array, residual: Array, gamma: Array, beta: Array, seed: Array
) -> Results:
    mask = jax.random.bernoulli(jax.random.key(seed[0]), 0.9, x.shape)
    total = jnp.where(mask, widen(x + bias) / 0.9, 0).astype(x.dtype) + residual
    return total, mask, *layer_norm(total, gamma, beta)


def swiglu(x: Array) -> Array:
    return jax.nn.silu(widen(x[:, 0])) * x[:, 1]


def swiglu_fp8(x: Array, scale: Array) -> Results:
    q, amax = quantize(swiglu(x), scale, E4M3)
    return q, q.T, amax


def gelu_backward_fp8(x: Array, dy: Array, scale: Array) -> Results:
    (dx,) = jax.vjp(jax.nn.gelu, widen(x))[1](widen(dy))
    q, amax = quantize(dx, scale, E5M2)
    return q, q.T, amax, dx.sum(0).astype(x.dtype)


def rotary(x: Array, cos: Array, sin: Array) -> Results:
    first, second = jnp.split(x, 2, 2)
    return (x * cos[:, None] + jnp.concatenate([-second, first], 2) * sin[:, None],)


def cross_entropy_step(logits: Array, labels: Array) -> Results:
    def get_loss(logits: Array) -> Array:
        is_label = jnp.arange(logits.shape[1]) == labels[:, None]
        return -jnp.where(is_label, jax.nn.log_softmax(widen(logits)), 0).sum(1).mean()

    return tuple(jax.value_and_grad(get_loss)(logits))


def lstm_step(*arguments: Array) -> Results:
    def step(*inputs: Array) -> Results:
        previous, i, f, c, o = map(widen, inputs)
        cell = jax.nn.sigmoid(f) * previous + jax.nn.sigmoid(i) * jnp.tanh(c)
        hidden = jax.nn.sigmoid(o) * jnp.tanh(cell)
        return cell.astype(inputs[0].dtype), hidden.astype(inputs[0].dtype)

    results, pull_back = jax.vjp(step, *arguments[:5])
    return *results, *pull_back(arguments[5:])


class Fp8Layer:
    """A dot with delayed scaling, and its two gradients."""

    def __init__(self, x: Array, w: Array, scale: Array) -> None:
        self.scale = scale
        self.x, self.x_amax = quantize(x, scale[0], E4M3)
        self.w, self.w_amax = quantize(w, scale[1], E4M3)

    def multiply(self, a: Array, b: Array, scales: tuple[int, int]) -> Array:
        # On a GPU, XLA turns this pattern into an FP8 call of cuBLASLt.
        a, b = widen(a) * (1 / self.scale[scales[0]]), widen(b) * (1 / self.scale[scales[1]])
        return (a @ b).astype(jnp.bfloat16)

    def forward(self) -> Array:
        return self.multiply(self.x, self.w, (0, 1))

    def backward(self, dy: Array, history: Array) -> Results:
        dy, dy_amax = quantize(dy, self.scale[2], E5M2)
        amax = jnp.stack([self.x_amax, self.w_amax, dy_amax])
        history = jnp.roll(history, -1, 1).at[:, 0].set(amax)
        scale = jnp.array([448, 448, 57344]) / history.max(1)
        scale = jnp.where(jnp.isfinite(scale) & (scale > 0), scale, self.scale)
        dx, dw = self.multiply(dy, self.w.T, (2, 1)), self.multiply(self.x.T, dy, (0, 2))
        return dx, dw, history, scale


def fp8_mlp_step(*arguments: Array) -> Results:
    x, gamma, w1, w2, history1, scale1, history2, scale2, dy = arguments
    normed, pull_back_norm = jax.vjp(
        lambda x, gamma: (normalize(widen(x), 1e-6) * gamma).astype(x.dtype), x, gamma
    )
    first = Fp8Layer(normed, w1.reshape(len(w1), -1), scale1)
    hidden, pull_back_gate = jax.vjp(
        lambda both: swiglu(both.reshape(len(x), 2, -1)).astype(x.dtype), first.forward()
    )
    second = Fp8Layer(hidden, w2, scale2)
    dh, dw2, *state2 = second.backward(dy, history2)
    dn, dw1, *state1 = first.backward(pull_back_gate(dh)[0], history1)
    return second.forward(), *pull_back_norm(dn), dw1.reshape(w1.shape), dw2, *state1, *state2
