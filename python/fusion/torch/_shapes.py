"""Gives a graph's symbolic sizes the values that one call has."""

from collections.abc import Sequence
from typing import Any

import torch

from ._builder import ELEMENTS, Unsupported
from ._region import Layout

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def list_numbers(value: Any) -> Sequence[Any]:
    is_dense = isinstance(value, torch.Tensor) and value.layout == torch.strided
    return (*value.shape, *value.stride()) if is_dense else (value,)


class Symbols:
    """Where among a graph's inputs each symbol's value is found."""

    def __init__(self, graph: torch.fx.Graph) -> None:
        self._places: dict[Any, tuple[int, int]] = {}
        for index, node in enumerate(graph.find_nodes(op="placeholder")):
            for position, number in enumerate(list_numbers(node.meta.get("val"))):
                if isinstance(number, SYMBOLIC) and number.node.expr.free_symbols:
                    self._places.setdefault(number.node.expr, (index, position))

    def __bool__(self) -> bool:
        return bool(self._places)

    def read(self, inputs: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(list_numbers(inputs[i])[position] for i, position in self._places.values())

    def bind(self, values: Sequence[Any]) -> "Shapes":
        return Shapes(dict(zip(self._places, values, strict=True)))


class Shapes:
    def __init__(self, bindings: dict[Any, Any]) -> None:
        self._bindings = bindings
        self._numbers: dict[Any, Any] = {}

    def evaluate(self, number: Any) -> Any:
        if not isinstance(number, SYMBOLIC):
            return number
        expression = number.node.expr
        if expression not in self._numbers:
            value = expression.subs(self._bindings)
            if value.free_symbols:
                raise Unsupported("a size or number in it depends on data")
            self._numbers[expression] = value
        return number.node.pytype(self._numbers[expression])

    def describe(self, value: Any) -> Any:
        """What a node gives, with a Layout for each tensor."""
        if isinstance(value, list | tuple):
            return [self.describe(each) for each in value]
        if not isinstance(value, torch.Tensor):
            return self.evaluate(value)
        if value.layout != torch.strided or value.device.type not in ("cpu", "cuda"):
            raise Unsupported(f"it has a {value.layout} tensor on {value.device}")
        if value.dtype not in ELEMENTS or value.dtype.is_complex:
            raise Unsupported(f"it has a tensor of {value.dtype}")
        shape, strides = (tuple(map(self.evaluate, each)) for each in (value.shape, value.stride()))
        return Layout(shape, strides, value.dtype, value.device)
