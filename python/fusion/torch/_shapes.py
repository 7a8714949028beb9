"""Where a graph's symbols get their values, and what its nodes give in those symbols."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import sympy
import torch
from torch.fx import Graph, Node

from ._builder import ELEMENTS
from ._layout import Layout
from ._symbolic import Symbolic, Unsupported, wrap

SYMBOLIC = (torch.SymInt, torch.SymFloat, torch.SymBool)


def list_numbers(value: Any, name: str) -> list[tuple[Any, str]]:
    """Those of an input, each with the Python that reads it."""
    if not (isinstance(value, torch.Tensor) and value.layout == torch.strided):
        return [(value, name)]
    sizes = [(size, f"{name}.size({axis})") for axis, size in enumerate(value.shape)]
    return sizes + [(each, f"{name}.stride({axis})") for axis, each in enumerate(value.stride())]


def make_function(parameters: Sequence[str], result: str) -> Callable[..., Any]:
    function: Callable[..., Any] = eval(
        f"lambda {', '.join(parameters)}: {result}", {"math": math, "torch": torch}
    )
    return function


class Symbols:
    def __init__(self, graph: Graph) -> None:
        # The inputs that give them.
        self.sources: list[Node] = []
        self._readers: dict[sympy.Symbol, str] = {}
        self.examples: list[Any] = []
        for node in graph.find_nodes(op="placeholder"):
            known = len(self._readers)
            for number, reader in list_numbers(node.meta.get("val"), f"input{len(self.sources)}"):
                if isinstance(number, SYMBOLIC) and number.node.hint is not None:
                    self._learn(number.node.expr, reader, number.node.hint)
            if len(self._readers) > known:
                self.sources.append(node)
        self.names = [str(symbol) for symbol in self._readers]

    def _learn(self, expression: sympy.Expr, reader: str, example: Any) -> None:
        if not isinstance(expression, sympy.Expr):
            return
        offset, term = expression.as_coeff_Add()
        factor, symbol = term.as_coeff_Mul()
        if not symbol.is_Symbol or symbol in self._readers:
            return
        if symbol is expression:
            self._readers[symbol] = reader
            self.examples.append(example)
        elif offset.is_Integer and factor.is_Integer:
            self._readers[symbol] = f"({reader} - {offset}) // {factor}"
            self.examples.append((example - int(offset)) // int(factor))

    def make_reader(self) -> Callable[..., tuple[Any, ...]]:
        """From `sources` to the values of `names`."""
        inputs = [f"input{index}" for index in range(len(self.sources))]
        return make_function(inputs, f"({''.join(f'{x}, ' for x in self._readers.values())})")

    def make_function(self, result: str) -> Callable[[Sequence[Any]], Any]:
        """From those values to a Python expression in `names`."""
        function = make_function(self.names, result)
        return lambda values: function(*values)

    def _describe_number(self, number: Any) -> Any:
        wrapped = wrap(number)
        if isinstance(wrapped, Symbolic) and wrapped.expression.free_symbols - self._readers.keys():
            raise Unsupported("a size or number in it depends on data")
        return wrapped

    def describe(self, value: Any) -> Any:
        """What a node gives, with a Layout for each tensor."""
        if isinstance(value, list | tuple):
            return [self.describe(each) for each in value]
        if not isinstance(value, torch.Tensor):
            return self._describe_number(value)
        if value.layout != torch.strided or value.device.type not in ("cpu", "cuda"):
            raise Unsupported(f"it has a {value.layout} tensor on {value.device}")
        if value.dtype not in ELEMENTS or value.dtype.is_complex:
            raise Unsupported(f"it has a tensor of {value.dtype}")
        shape, strides = (
            tuple(map(self._describe_number, each)) for each in (value.shape, value.stride())
        )
        return Layout(shape, strides, value.dtype, value.device)
