"""Moves that grow a function of their own, and call or differentiate it."""

from .builder import move
from .program import COMPLEXES, FLOATS, Call

SMOOTH = FLOATS + COMPLEXES


def grow_callee(b, x, order):
    """Returns the callee's ops, and its values with the last first."""
    outer = b.ops, b.values, b.order
    b.ops, b.values, b.order = [], [x], order
    b.grow(b.randint(1, 4))
    inner = b.ops, b.values[::-1]
    b.ops, b.values, b.order = outer
    return inner


@move(0.5)
def call(b, x):
    if len(b.prefix) < 4:
        ops, values = grow_callee(b, x, b.order)
        returned = values[: b.randint(1, 2)]
        results = [b.fresh(value.shape, value.element, value.exact) for value in returned]
        b.add(Call(f"@{b.prefix}", [], results, ops=ops, returned=returned))


@move(4, SMOOTH)
def vjp(b, x):
    if len(b.prefix) >= 4:
        return
    ops, values = grow_callee(b, x, b.order + 1)
    returned = [value for value in values if value.element in SMOOTH][: b.randint(1, 2)]
    defined = {value for op in ops for value in op.results}
    inputs = dict.fromkeys([x, *(value for op in ops for value in op.operands)])
    inputs = [value for value in inputs if value not in defined and value.element in SMOOTH]
    wrt = [value for value in inputs if value == x or b.chance(0.7)]
    cotangents = [b.partner(value) for value in returned[: b.randint(1, 2)]]
    if returned[0].rank == 0 and returned[0].element in FLOATS and b.chance(0.5):
        cotangents = []
    results = [b.fresh(value.shape, value.element, exact=False) for value in returned + wrt]
    b.add(Call(f"@{b.prefix}", cotangents, results, ops=ops, returned=returned, wrt=wrt))
    b.values.append(results[len(returned)])
