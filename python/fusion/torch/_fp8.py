"""A linear layer that multiplies in FP8, with delayed scaling.

It is made of three ops. Under our back end their rules fuse with their neighbours; anywhere else,
each is a region of its own.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor

from ._builder import RULES, Builder, Type, Value
from ._partition import apply_rule
from ._pointwise import add, reciprocal
from ._region import Layout, Region
from ._structure import select, stack

# The state has a row for each of these.
INPUT, WEIGHT, GRADIENT = range(3)
FORMATS = (torch.float8_e4m3fn, torch.float8_e4m3fn, torch.float8_e5m2)
SCALAR = Type((), torch.float32)


def quantize(b: Builder, x: Value, scales: Value, row: int) -> list[Value]:
    """The FP8 tensor, its amax, and the factor that undoes its scale."""
    scale = select(b, SCALAR, scales, 0, row)
    q, amax = b.call("quantize", [x, scale], "", Type(x.shape, FORMATS[row]), SCALAR)
    return [q, amax, reciprocal(b, scale)]


def lower_forward(
    b: Builder, out: Sequence[Type], x: Value, weight: Value, bias: Value | None, *state: Any
) -> list[Value]:
    qx, x_amax, x_factor = quantize(b, x, state[1], INPUT)
    qw, w_amax, w_factor = quantize(b, weight, state[1], WEIGHT)
    (y,) = b.call("scaled_dot", [qx, qw, x_factor, w_factor], "contract [1] x [1]", out[0])
    return [add(b, y, bias) if bias else y, qx, qw, x_factor, w_factor, x_amax, w_amax]


def lower_backward(b: Builder, out: Sequence[Type], dy: Value, *saved: Any) -> list[Value]:
    qx, qw, x_factor, w_factor, scales, _ = saved
    qdy, amax, factor = quantize(b, dy, scales, GRADIENT)
    (dx,) = b.call("scaled_dot", [qdy, qw, factor, w_factor], "contract [1] x [0]", out[0])
    (dw,) = b.call("scaled_dot", [qdy, qx, factor, x_factor], "contract [0] x [0]", out[1])
    return [dx, dw, amax]


def lower_update(
    b: Builder, out: Sequence[Type], history: Value, amax: Value, scales: Value, *recipe: Any
) -> list[Value]:
    margin, most_recent = recipe
    rows = []
    for row, format in enumerate(("f8E4M3FN", "f8E4M3FN", "f8E5M2")):
        operands = [
            select(b, Type(x.shape[1:], x.dtype), x, 0, row) for x in (history, amax, scales)
        ]
        details = f"{{format = {format}, margin = {margin}{', most_recent' * most_recent}}}"
        rows.append(b.call("update_scale", operands, details, operands[0].type, SCALAR))
    return [stack(b, type, parts) for type, parts in zip(out, zip(*rows, strict=True), strict=True)]


def allocate_forward(x: Tensor, weight: Tensor, *_: Any) -> tuple[Tensor, ...]:
    quantized = (each.new_empty(each.shape, dtype=FORMATS[INPUT]) for each in (x, weight))
    scalars = (x.new_empty((), dtype=torch.float32) for _ in range(4))
    return x.new_empty(x.shape[0], weight.shape[0]), *quantized, *scalars


def allocate_backward(dy: Tensor, qx: Tensor, qw: Tensor, *rest: Any) -> tuple[Tensor, ...]:
    amax = dy.new_empty((), dtype=torch.float32)
    return dy.new_empty(qx.shape), dy.new_empty(qw.shape, dtype=rest[-1]), amax


def allocate_update(history: Tensor, amax: Tensor, scales: Tensor, *_: Any) -> tuple[Tensor, ...]:
    return history.new_empty(history.shape), scales.new_empty(scales.shape)


def define(name: str, schema: str, allocate: Callable[..., Any], rule: Callable[..., Any]) -> Any:
    @functools.lru_cache(maxsize=256)
    def build_region(*arguments: Any) -> Region:
        region = Region(arguments[0].device, None)
        examples = [each.allocate() if isinstance(each, Layout) else each for each in arguments]
        layouts = [Layout.of(result) for result in allocate(*examples)]
        values = [region.read(each) if isinstance(each, Layout) else each for each in arguments]
        results = apply_rule(region.builder, op, layouts, values, {})
        region.compile(list(zip(results, layouts, strict=True)))
        return region

    def run_alone(*arguments: Any) -> tuple[Tensor, ...]:
        region = build_region(*(Layout.of(x) if isinstance(x, Tensor) else x for x in arguments))
        return tuple(region(*(each for each in arguments if isinstance(each, Tensor))))

    torch.library.define(f"fusion::{name}", schema)
    torch.library.impl(f"fusion::{name}", ("cpu", "cuda"), run_alone)
    torch.library.register_fake(f"fusion::{name}", allocate)
    op = getattr(torch.ops.fusion, name).default
    RULES[op] = rule
    return op


fp8_linear = define(
    "fp8_linear",
    "(Tensor x, Tensor weight, Tensor? bias, Tensor history, Tensor scales, int margin,"
    f" bool most_recent, str group) -> ({', '.join(['Tensor'] * 7)})",
    allocate_forward,
    lower_forward,
)
fp8_linear_backward = define(
    "fp8_linear_backward",
    "(Tensor dy, Tensor qx, Tensor qw, Tensor x_factor, Tensor w_factor, Tensor scales,"
    " ScalarType weight_type) -> (Tensor, Tensor, Tensor)",
    allocate_backward,
    lower_backward,
)
update_scales = define(
    "update_scales",
    "(Tensor history, Tensor amax, Tensor scales, int margin, bool most_recent)"
    " -> (Tensor, Tensor)",
    allocate_update,
    lower_update,
)


def save_for_backward(ctx: Any, inputs: Sequence[Any], output: Sequence[Tensor]) -> None:
    _, weight, bias, *ctx.state = inputs
    ctx.weight_type, ctx.bias_type = weight.dtype, None if bias is None else bias.dtype
    ctx.save_for_backward(*output[1:])
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)


def run_backward(ctx: Any, dy: Tensor, *_: Any) -> tuple[Tensor | None, ...]:
    *saved, x_amax, w_amax = ctx.saved_tensors
    history, scales, margin, most_recent, group = ctx.state
    dx, dw, dy_amax = fp8_linear_backward(dy, *saved, scales, ctx.weight_type)
    amax = torch.stack([x_amax, w_amax, dy_amax])
    if group:
        collectives = torch.ops._c10d_functional
        amax = collectives.wait_tensor(collectives.all_reduce(amax, "max", group))
    for buffer, updated in zip(
        (history, scales), update_scales(history, amax, scales, margin, most_recent), strict=True
    ):
        buffer.copy_(updated)
    dbias = ctx.bias_type and dy.sum(0, dtype=ctx.bias_type)
    return dx, dw, dbias, *[None] * len(ctx.state)


torch.library.register_autograd(fp8_linear, run_backward, setup_context=save_for_backward)


class Fp8Linear(torch.nn.Linear):
    """`torch.nn.Linear`, with its three products in FP8.

    The buffers `amax_history` and `scale` have a row for the input, the weight and the gradient.
    Each backward pass updates them. Where `torch.distributed` is initialized and `reduce_amax` is
    true, it first takes each amax over `process_group`, by default all ranks.
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: Any = None,
        dtype: Any = None,
        *,
        history_length: int = 1024,
        margin: int = 0,
        most_recent: bool = False,
        reduce_amax: bool = True,
        process_group: Any = None,
    ) -> None:
        if history_length < 1:
            raise ValueError(f"history_length is {history_length}, but must be at least 1")
        super().__init__(in_features, out_features, bias, device, dtype)
        self.margin, self.most_recent, self.reduce_amax = margin, most_recent, reduce_amax
        # A name, unlike a group, can be copied and pickled.
        self._group_name = process_group.group_name if process_group else ""
        state = {"device": device, "dtype": torch.float32}
        self.register_buffer("amax_history", torch.zeros(3, history_length, **state))
        self.register_buffer("scale", torch.ones(3, **state))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        if self._buffers:
            self.amax_history.zero_()
            self.scale.fill_(1)

    def _apply(self, convert: Callable[[Tensor], Tensor], recurse: bool = True) -> Any:
        """The state follows the layer to another device, but stays f32."""
        state = dict(self._buffers)
        super()._apply(convert, recurse)
        for name, before in state.items():
            if self._buffers[name].dtype != before.dtype:
                self._buffers[name] = before.to(self._buffers[name].device)
        return self

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *rest: Any) -> None:
        """A plain linear layer's checkpoint loads too, and starts the state afresh."""
        if not any(prefix + name in state for name in self._buffers):
            state[prefix + "amax_history"] = torch.zeros_like(self.amax_history)
            state[prefix + "scale"] = torch.ones_like(self.scale)
        super()._load_from_state_dict(state, prefix, *rest)

    def forward(self, x: Tensor) -> Tensor:
        if x.ndim == 0 or x.shape[-1] != self.in_features:
            raise RuntimeError(
                f"the input has shape {list(x.shape)}, but its last size must be {self.in_features}"
            )
        if torch.is_autocast_enabled(x.device.type):
            x = x.to(torch.get_autocast_dtype(x.device.type))
        group = ""
        if self.reduce_amax and dist.is_available() and dist.is_initialized():
            group = self._group_name or dist.group.WORLD.group_name
        state = self.amax_history, self.scale, self.margin, self.most_recent, group
        y = fp8_linear(x.reshape(-1, self.in_features), self.weight, self.bias, *state)[0]
        return y.view(*x.shape[:-1], self.out_features)
