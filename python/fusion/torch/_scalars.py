"""Finds the ops that eager PyTorch refuses for a number that their type cannot hold.

Which those are depends on the op, the device and the version, so we ask PyTorch itself. A refused
op is left to it, and raises its own error when it runs.
"""

import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils._pytree import tree_leaves, tree_map_only

from ._builder import Number, Unsupported
from ._layout import Layout
from ._symbolic import Symbolic, get_example


def fits(number: Number, dtype: torch.dtype) -> bool:
    """Whether it is of the type's kind and in its range. It may still need rounding."""
    if dtype == torch.bool or isinstance(number, bool):
        return dtype == torch.bool and isinstance(number, bool)
    if dtype.is_floating_point:
        return not math.isfinite(number) or abs(number) <= torch.finfo(dtype).max
    return bool(torch.iinfo(dtype).min <= number <= torch.iinfo(dtype).max)


def vanishes(number: Number, dtype: torch.dtype) -> bool:
    """Kernels differ on whether such a number counts as 0."""
    return dtype != torch.float64 and 0 < abs(number) < 2**-149


def list_scalars(op: Any, args: Any, kwargs: Any) -> list[Number]:
    """The numbers that stand for elements, as sizes and axes do not."""
    given = dict(zip((each.name for each in op._schema.arguments), args, strict=False), **kwargs)
    kinds = {each.name: str(each.type) for each in op._schema.arguments}
    return [x for name, x in given.items() if isinstance(x, Number) and "number" in kinds[name]]


def check_scalars(op: Any, results: Any, args: Any, kwargs: Any) -> None:
    """Tensors are given as Layouts."""
    types = {x.dtype for x in tree_leaves((results, args)) if isinstance(x, Layout)}
    # A mask or a comparison's result does not limit the numbers.
    types = types - {torch.bool} or types
    pairs = list(itertools.product(list_scalars(op, args, kwargs), types))
    if any(vanishes(*pair) for pair in pairs):
        raise Unsupported("one of its numbers is too small for its type")
    if all(fits(*pair) for pair in pairs):
        return

    def imitate(layout: Layout) -> torch.Tensor:
        return torch.ones((), dtype=layout.dtype, device=layout.device).expand(
            list(map(get_example, layout.shape))
        )

    with _disable_current_modes():
        try:
            args, kwargs = tree_map_only(Symbolic, get_example, (args, kwargs))
            op(*tree_map_only(Layout, imitate, args), **tree_map_only(Layout, imitate, kwargs))
        except (RuntimeError, OverflowError, IndexError) as error:
            raise Unsupported(f"PyTorch refuses it: {error}") from error


def is_ordinary(op: Any, args: Any, kwargs: Any) -> bool:
    """Whether it has only floats, and finite scalars that all their types hold."""
    tensors = [each for each in args if isinstance(each, torch.Tensor)]
    types = {each.dtype for each in tensors}
    if not all(dtype.is_floating_point for dtype in types):
        return False
    if len(types) > 1 and any(each.ndim == 0 for each in tensors):
        return False
    pairs = itertools.product(list_scalars(op, args, kwargs), types)
    return all(math.isfinite(x) and fits(x, dtype) and not vanishes(x, dtype) for x, dtype in pairs)


def only_if_ordinary(op: Any, decompose: Callable[..., Any]) -> Callable[..., Any]:
    """A decomposition lacks the op's checks and conversions, so an odd case stays whole."""

    @functools.wraps(decompose)
    def decompose_or_decline(*args: Any, **kwargs: Any) -> Any:
        return decompose(*args, **kwargs) if is_ordinary(op, args, kwargs) else NotImplemented

    return decompose_or_decline
