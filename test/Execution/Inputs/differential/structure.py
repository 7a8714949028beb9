"""Moves that rearrange and reduce elements."""

from .builder import move, resized, without
from .program import COMPLEXES, FLOATS, INTEGERS


@move(2)
def reshape(b, x):
    left, shape = x.count, []
    for _ in range(b.randint(0, 3)):
        shape.append(b.choice([size for size in range(1, 300 if left else 9) if left % size == 0]))
        left //= shape[-1]
    if left != 1 or b.chance(0.5):
        shape.insert(b.randint(0, len(shape)), left)
    b.reshape(x, shape)


@move(1.5)
def broadcast(b, x):
    shape = [b.choice([1, 3, 8]) if size == 1 else size for size in x.shape]
    at = b.randint(0, x.rank)
    shape.insert(at, b.size([1, 2, 3, 16] if x.count < 10_000 else [1, 2]))
    b.broadcast(x, shape, [axis for axis in range(x.rank + 1) if axis != at])


@move(4, rank=2)
def transpose(b, x):
    b.transpose(x, b.sample(range(x.rank), x.rank))


@move(2, rank=1)
def take(b, x):
    axis = b.axis(x)
    size = x.shape[axis]
    begin = b.choice([0, size // 2, int(size * b.random())])
    end = b.choice([size, size - int((size - begin) * b.random())])
    end = begin if b.chance(0.03) else end
    step = b.choice([1, 1, 1, 2, 3])
    shape = resized(x.shape, axis, len(range(begin, end, step)))
    text = f"fusion.slice $ axis {b.spell_axis(x, axis)} from {begin} to {end} step {step}"
    b.emit(text, [x], (shape, x.element))


@move(1.5, rank=1)
def pad(b, x):
    axis = b.axis(x)
    low, high = b.choices([0, 1, 3, 8 if x.count < 10_000 else 0], k=2)
    interior = b.choice([0, 0, 0, 1, 2])
    size = low + high + x.shape[axis] + max(x.shape[axis] - 1, 0) * interior
    text = f"fusion.pad $ axis {b.spell_axis(x, axis)} low {low} high {high} interior {interior}"
    b.emit(text, [x], (resized(x.shape, axis, size), x.element))


@move(2, rank=1)
def concat(b, x):
    axis, parts = b.axis(x), [x]
    for _ in range(b.choice([0, 1, 1, 1, 2, 2, 4])):
        shape = resized(x.shape, axis, b.size([1, 3, 8]))
        parts.append(b.partner(x) if b.chance(0.6) else b.fresh(shape, x.element))
    b.shuffle(parts)
    shape = resized(x.shape, axis, sum(part.shape[axis] for part in parts))
    b.emit(f"fusion.concat $ axis {b.spell_axis(x, axis)}", parts, (shape, x.element))


@move(0.4, FLOATS + INTEGERS, rank=1)
def iota(b, x):
    text = "arith.addf $" if x.element in FLOATS else "arith.addi $"
    b.same(text, x, b.iota(x.shape, b.axis(x), x.element))


@move(7, [*FLOATS, *INTEGERS, "i1"], rank=1)
def reduce(b, x):
    is_float = x.element in FLOATS
    axes = [b.axis(x)] if b.chance(0.6) else b.sample(range(x.rank), b.randint(1, x.rank))
    sums = ["sum", "mean"] * 2 if is_float else ["sum"] * (x.element != "i1")
    kind = b.choice([*sums, "max", "min"])
    element = b.choice(FLOATS) if is_float and b.chance(0.15) else x.element
    text = f"fusion.reduce {kind} $ axes {[b.spell_axis(x, axis) for axis in axes]}"
    exact = not is_float or kind not in sums
    y = b.emit(text, [x], (without(x.shape, axes), element), exact=exact)
    if element == x.element and b.chance(0.5):
        back = b.broadcast(y, x.shape, [axis for axis in range(x.rank) if axis not in axes])
        b.same("arith.subf $" if is_float else "arith.subi $", x, back)


@move(0.5, FLOATS + INTEGERS, rank=1)
def multiply(b, x):
    axis, is_float = b.axis(x), x.element in FLOATS
    if is_float:
        # Near 1, the factors overflow in no order.
        x = b.same("arith.mulf $", b.same("math.tanh $", x, exact=False), b.fill(x, 2**-9))
        x = b.same("arith.addf $", x, b.fill(x, 1))
    text = f"fusion.reduce prod $ axes [{b.spell_axis(x, axis)}]"
    b.emit(text, [x], (without(x.shape, [axis]), x.element), exact=not is_float)


@move(0.5, ["f32", "f64"], rank=1)
def view_as_complex(b, x):
    if x.shape[-1] % 2 == 0:
        shape = (*x.shape[:-1], x.shape[-1] // 2)
        pairs = b.reshape(x, (*shape, 2))
        b.emit("fusion.view_as_complex $", [pairs], (shape, f"complex<{x.element}>"))


@move(5, COMPLEXES)
def view_as_real(b, x):
    b.emit("fusion.view_as_real $", [x], ((*x.shape, 2), x.element[8:-1]))
