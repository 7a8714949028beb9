"""Moves that choose elements by their positions, or find positions."""

import math

from .builder import MOST_ELEMENTS, move, resized, without
from .program import COMPLEXES, FLOATS, INTEGERS

COUNTS = [1, 1, 2, 3, 8, 17, 64, 100]


def make_indices(b, shape, size):
    """They repeat, and some programs have a bad one at each end."""
    element, margin = b.choice(["i32", "i64"]), b.chance(0.25)
    drawn = b.fresh(shape, element)
    spread = b.same("arith.muli $", drawn, b.fill(drawn, b.choice([1, 7, 1009])))
    indices = b.same("arith.remui $", spread, b.fill(drawn, max(size + 2 * margin, 1)))
    return b.same("arith.subi $", indices, b.fill(drawn, 1)) if margin else indices


def choose(b, x):
    """The suffix of an op, its axis, its indices, and the shape of what those choose."""
    axis = b.randrange(x.rank)
    room = MOST_ELEMENTS // max(math.prod(without(x.shape, [axis])), 1)
    count = b.size([each for each in COUNTS if each <= room] or [1])
    if b.chance(0.4):
        shape = resized(x.shape, axis, count)
        return "_along", b.spell_axis(x, axis), make_indices(b, shape, x.shape[axis]), shape
    own = b.choice([(), (count,), (count,), (count,), (1, count), (count, 2)])
    shape = (*x.shape[:axis], *own, *x.shape[axis + 1 :])
    return "", b.spell_axis(x, axis), make_indices(b, own, x.shape[axis]), shape


@move(2.5, rank=1)
def gather(b, x):
    suffix, axis, indices, shape = choose(b, x)
    b.emit(f"fusion.gather{suffix} $ axis {axis}", [x, indices], (shape, x.element))


@move(2, rank=1)
def scatter(b, x):
    suffix, axis, indices, shape = choose(b, x)
    adds = x.element in FLOATS + INTEGERS + COMPLEXES and b.chance(0.5)
    text = f"fusion.scatter{suffix} {'add' if adds else 'set'} $ axis {axis}"
    updates = b.fresh(shape, x.element)
    if b.chance(0.3):
        gathered = f"fusion.gather{suffix} $ axis {axis}"
        others = make_indices(b, indices.shape, x.shape[axis])
        updates = b.emit(gathered, [x, others], (shape, x.element))
    exact = not adds or x.element in INTEGERS
    b.emit(text, [x, indices, updates], (x.shape, x.element), exact=exact)


@move(0.8, [*FLOATS, *INTEGERS, "i1"], rank=1)
def find_extremum(b, x):
    axis, x = b.axis(x), b.stable(x)
    if x.shape[axis] == 0:
        return
    text = f"fusion.arg{b.choice(['max', 'min'])} $ axis {b.spell_axis(x, axis)}"
    found = b.emit(text, [x], (without(x.shape, [axis]), b.choice(["i32", "i64"])))
    if b.chance(0.6):
        shape = resized(x.shape, axis, 1)
        operands = [b.partner(x), b.reshape(found, shape)]
        b.emit(f"fusion.gather_along $ axis {axis}", operands, (shape, x.element))


@move(0.8, FLOATS + INTEGERS, rank=1)
def cumsum(b, x):
    text = f"fusion.cumsum $ axis {b.spell_axis(x, b.axis(x))}"
    b.same(text, x, exact=x.element in INTEGERS)


@move(0.8, rank=1)
def reverse(b, x):
    b.same(f"fusion.reverse $ axis {b.spell_axis(x, b.axis(x))}", x)
