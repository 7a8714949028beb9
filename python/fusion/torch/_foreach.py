"""Spells each `_foreach_` op as one op for each tensor, which is also how the CPU runs it."""

import functools
from collections.abc import Callable
from typing import Any

import torch

aten = torch.ops.aten
NAMES = """
    abs acos add addcdiv addcmul asin atan ceil clamp_max clamp_min cos cosh div erf erfc exp expm1
    floor lerp log log10 log1p log2 max mul neg pow reciprocal round rsqrt sigmoid sign sin sinh
    sqrt sub tan tanh trunc
"""


def add_scaled(function: Callable[..., Any], x: Any, a: Any, b: Any, value: Any = 1) -> Any:
    return function(x, a, b, value=value)


def find_norm(x: torch.Tensor, ord: Any = 2, dtype: Any = None) -> Any:
    return torch.linalg.vector_norm(x, ord, dtype=dtype)


FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: getattr(torch, name) for name in NAMES.split()},
    "addcdiv": functools.partial(add_scaled, torch.addcdiv),
    "addcmul": functools.partial(add_scaled, torch.addcmul),
    "copy": aten.copy.default,
    "maximum": torch.clamp_min,
    "minimum": torch.clamp_max,
    "norm": find_norm,
    "zero": torch.zeros_like,
}


def apply_to_each(function: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
    # Such a tensor holds a number for each, which is not known while tracing.
    if len(args) == 4 and isinstance(args[3], torch.Tensor):
        return NotImplemented
    count = next(len(each) for each in args if isinstance(each, list | tuple))
    columns = (each if isinstance(each, list | tuple) else [each] * count for each in args)
    return [function(*row, **kwargs) for row in zip(*columns, strict=True)]


def get_foreach_decompositions() -> dict[Any, Callable[..., Any]]:
    return {
        op: functools.partial(apply_to_each, function)
        for name, function in FUNCTIONS.items()
        for packet in [getattr(aten, f"_foreach_{name}")]
        for op in (getattr(packet, overload) for overload in packet.overloads())
        if not op._schema.is_mutable
    }
