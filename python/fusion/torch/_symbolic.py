"""Numbers that depend on the sizes of a call, for the rules to compute with."""

import functools
import operator
import re
from collections.abc import Callable
from typing import Any

import sympy
import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._sympy.functions import FloorDiv
from torch.utils._sympy.printers import PythonPrinter

# In a program's text, a symbol is its Python between these, until the builder numbers it.
SYMBOL = re.compile("«(.*?)»")


class Unsupported(Exception):
    """Why an op is left to PyTorch."""


def wrap(number: Any) -> Any:
    """A plain number, unless it is one of PyTorch's symbolic ones that has no single value."""
    if not isinstance(number, torch.SymInt | torch.SymFloat | torch.SymBool):
        return number
    expression = number.node.expr
    return Symbolic(number) if expression.free_symbols else number.node.pytype(expression)


def unwrap(number: Any) -> Any:
    return number.number if isinstance(number, Symbolic) else number


def get_example(number: Any) -> Any:
    """The value in the call that was traced. Only speed may depend on it."""
    return number.number.node.hint if isinstance(number, Symbolic) else number


def to_python(number: Any) -> str:
    return print_python(number.expression) if isinstance(number, Symbolic) else repr(number)


@functools.lru_cache(maxsize=4096)
def print_python(expression: sympy.Expr) -> str:
    return f"({PythonPrinter().doprint(expression)})"


def is_size(expression: sympy.Expr) -> bool:
    # PyTorch 2.10 does not see that a quotient of sizes is one.
    parts = expression.args if isinstance(expression, FloorDiv) else ()
    is_quotient = bool(parts) and all(map(is_size, parts))
    return is_quotient or bool(expression.is_integer and expression.is_nonnegative)


@functools.lru_cache(maxsize=4096)
def spell_polynomial(expression: sympy.Expr) -> str | None:
    """As `#fusion.size` has it. Any other part is a symbol of its own, if it can be a size."""
    terms = []
    for term in sympy.expand(expression).as_ordered_terms():
        coefficient, product = term.as_coeff_Mul()
        factors = [str(abs(coefficient))] * (abs(coefficient) != 1 or product == 1)
        for factor in product.as_ordered_factors() if product != 1 else ():
            base, power = factor.as_base_exp()
            if not (is_size(base) and power.is_Integer and power > 0):
                return None
            factors += [f"«{print_python(base)}»"] * int(power)
        if not coefficient.is_Integer:
            return None
        terms.append(f"{'-' if coefficient < 0 else '+'} {' * '.join(factors)}")
    return " ".join(terms).removeprefix("+ ")


def compute(function: Callable[..., Any], is_swapped: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        return wrap(function(*map(unwrap, reversed(operands) if is_swapped else operands)))

    return method


def compare(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], bool]:
    def method(a: Any, b: Any) -> bool:
        answer = function(unwrap(a), unwrap(b))
        if statically_known_true(answer):
            return True
        if statically_known_true(torch.sym_not(answer)):
            return False
        raise Unsupported("what it does depends on how its sizes compare")

    return method


class Symbolic:
    """Unlike PyTorch's own, it never adds a guard, which would come too late for a backward pass.

    `==` asks whether two are the same formula. Other questions must have one answer for all calls.
    """

    def __init__(self, number: Any) -> None:
        self.number, self.expression = number, number.node.expr
        is_integer = isinstance(number, torch.SymInt)
        # None unless a program can compute it from its sizes.
        self.formula = spell_polynomial(self.expression) if is_integer else None

    def __str__(self) -> str:
        """For one that is not negative."""
        return self.formula or f"«{to_python(self)}»"

    def __repr__(self) -> str:
        return str(self.expression)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Symbolic) and str(self) == str(other)

    def __hash__(self) -> int:
        return hash(str(self))

    def __index__(self) -> int:
        raise Unsupported(f"it needs the number {self!r} before it runs")

    __add__, __radd__ = compute(operator.add), compute(operator.add, is_swapped=True)
    __sub__, __rsub__ = compute(operator.sub), compute(operator.sub, is_swapped=True)
    __mul__, __rmul__ = compute(operator.mul), compute(operator.mul, is_swapped=True)
    __floordiv__ = compute(operator.floordiv)
    __rfloordiv__ = compute(operator.floordiv, is_swapped=True)
    __neg__ = compute(operator.neg)
    __lt__, __le__ = compare(operator.lt), compare(operator.le)
    __gt__, __ge__ = compare(operator.gt), compare(operator.ge)


Size = int | Symbolic


def clip(size: Size, least: Size, most: Size) -> Size:
    def choose(a: Any, b: Any, test: Any, otherwise: Any) -> Any:
        if statically_known_true(test(a, b)):
            return a
        return b if statically_known_true(test(b, a)) else otherwise(a, b)

    raised = choose(unwrap(size), unwrap(least), operator.ge, torch.sym_max)
    clipped: Size = wrap(choose(raised, unwrap(most), operator.le, torch.sym_min))
    return clipped
