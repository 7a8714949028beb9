"""What the moves, which each add a few random ops to a program, have in common."""

import math
import random
import struct

from .program import FLOATS, FP8S, WIDTHS, Op, Value

SIZES = [1, 1, 2, 2, 3, 4, 5, 7, 8, 8, 12, 16, 17, 24, 31, 32, 33, 48, 64, 65, 100, 128, 257, 520]
# Rows that take a whole block, shared memory, or several reads.
LONG_SIZES = [1023, 1024, 2050, 4096, 4099, 8200, 16384, 20001, 36864]
MOST_ELEMENTS = 120_000

MOVES = []


def move(weight, elements=None, rank=0):
    """Registers a function of a builder and a value of `elements` and at least `rank` axes."""

    def register(function):
        MOVES.append((function, weight, elements, rank))
        return function

    return register


def without(shape, axes):
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def resized(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


class Builder(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.ops, self.values, self.used = [], [], set()
        # Each size that was drawn, and the one that stands in for it.
        self.sizes = {}
        # The sizes that are written as `?`.
        self.hidden = set()
        # How many vjps enclose the ops that are being added.
        self.order = 0
        self.prefix, self.serial = "v", 0

    def chance(self, probability):
        return self.random() < probability

    def size(self, choices=SIZES):
        drawn = self.choice(choices)
        drawn = 0 if self.chance(0.015) else drawn
        return self.sizes.setdefault(drawn, drawn)

    def shape(self):
        shape = [self.size() for _ in range(self.choice([0, 1, 1, *[2] * 10, *[3] * 5, 4, 4, 5]))]
        if shape and self.chance(0.12):
            shape[self.choice([0, -1, -1])] = self.size(LONG_SIZES)
        while math.prod(shape) > MOST_ELEMENTS * 2 // 3:
            axis = sorted(range(len(shape)), key=shape.__getitem__)[-2]
            shape[axis] //= 2
        return tuple(shape)

    def axis(self, x):
        return x.rank - 1 if self.chance(0.5) else self.randrange(x.rank)

    def spell_axis(self, x, axis):
        return axis - x.rank if self.chance(0.2) else axis

    def type(self, shape, element):
        sizes = "".join("?x" if size in self.hidden else f"{size}x" for size in shape)
        return f"tensor<{sizes}{element}>"

    def fresh(self, shape, element, exact=True):
        """A value that no op defines yet. If none ever does, it is an argument."""
        self.serial += 1
        name = f"%{self.prefix}_{self.serial}"
        return Value(name, tuple(shape), element, self.type(shape, element), exact)

    def add(self, op):
        self.ops.append(op)
        self.used.update(op.operands)
        self.values += reversed(op.results)
        return op.results[0]

    def emit(self, text, operands, *results, signature="", exact=True, differentiable=True):
        """Adds an op with `results`, which are (shape, element) pairs, and returns the first."""
        if self.order and not differentiable:
            operands = [self.same("fusion.stop_gradient $", value) for value in operands]
        exact = exact and all(value.exact for value in operands)
        values = [self.fresh(shape, element, exact) for shape, element in results]
        return self.add(Op(text, list(operands), values, signature))

    def same(self, text, *operands, **traits):
        x = operands[0]
        return self.emit(text, operands, (x.shape, x.element), signature=x.type, **traits)

    def convert(self, name, x, element):
        signature = f"{x.type} to {self.type(x.shape, element)}"
        smooth = element not in FP8S and name != "bitcast"
        return self.emit(
            f"arith.{name} $", [x], (x.shape, element), signature=signature, differentiable=smooth
        )

    def cast(self, x, element):
        """From one float type to another."""
        if x.element == element:
            return x
        if WIDTHS[x.element] == WIDTHS[element]:
            x = self.cast(x, "f32")
        return self.convert("extf" if WIDTHS[x.element] < WIDTHS[element] else "truncf", x, element)

    def shaped(self, text, operands, shape, element, needs_like=True):
        """Adds an op whose `text` has a place for a `like` operand."""
        if not needs_like or self.hidden.isdisjoint(shape):
            return self.emit(text.replace(" like %%", ""), operands, (shape, element))
        alike = [value for value in self.values if value.shape == tuple(shape)]
        model = alike[-1] if alike else self.fresh(shape, "i8")
        value = self.fresh(shape, element, all(operand.exact for operand in operands))
        return self.add(Op(text, [*operands, model], [value]))

    def broadcast(self, x, shape, dims):
        return self.shaped(f"fusion.broadcast %% like %% dims {dims}", [x], shape, x.element)

    def reshape(self, x, shape):
        unknown = sum(size in self.hidden for size in shape)
        needs_like = unknown > 1 or x.count == 0
        return self.shaped("fusion.reshape %% like %%", [x], shape, x.element, needs_like)

    def transpose(self, x, perm):
        shape = [x.shape[axis] for axis in perm]
        return self.emit(f"fusion.transpose $ perm {perm}", [x], (shape, x.element))

    def iota(self, shape, axis, element):
        return self.shaped(f"fusion.iota like %% axis {axis}", [], shape, element)

    def constant(self, shape, element, number):
        if element.startswith(("i", "ui")):
            literal = str(number)
        elif math.isfinite(number):
            literal = f"{number:.17e}"
        else:
            bits = struct.pack({"f64": ">d", "f16": ">e"}.get(element, ">f"), number)
            literal = "0x" + bits[: WIDTHS[element] // 8].hex()
        direct = shape if self.hidden.isdisjoint(shape) else ()
        text = f"arith.constant dense<{literal}>"
        value = self.emit(text, [], (direct, element), signature=self.type(direct, element))
        return value if direct == shape else self.broadcast(value, shape, [])

    def fill(self, x, number):
        return self.constant(x.shape, x.element, number)

    def compare(self, predicate, x, y):
        text = f"arith.cmp{'f' if x.element in FLOATS else 'i'} {predicate}, $"
        return self.emit(text, [x, y], (x.shape, "i1"), signature=x.type)

    def select(self, mask, x, y):
        signature = f"{mask.type}, {x.type}"
        return self.emit("arith.select $", [mask, x, y], (x.shape, x.element), signature=signature)

    def stable(self, x):
        """`x`, or an argument in its place if a last bit that is off could move a step."""
        return x if x.exact else self.fresh(x.shape, x.element)

    def partner(self, x):
        """A value of x's type: an earlier one, perhaps rearranged, or a new argument."""
        alike = [value for value in self.values if value.element == x.element and value != x]
        self.shuffle(alike)
        for other in alike[:3]:
            if other.shape == x.shape:
                return other
            if other.count == x.count and self.chance(0.5):
                return self.reshape(other, x.shape)
        if self.chance(0.5):
            return self.fresh(x.shape, x.element)
        if x.rank > 1 and self.chance(0.3):
            return self.transpose(self.fresh(x.shape[::-1], x.element), list(range(x.rank))[::-1])
        dims = [axis for axis in range(x.rank) if self.chance(0.5)]
        small = self.fresh([x.shape[axis] for axis in dims], x.element)
        return self.broadcast(small, x.shape, dims)

    def grow(self, steps):
        """Each step has a seed and names of its own, so that it survives changes to the others."""
        prefix, serial = self.prefix, self.serial
        for step, seed in enumerate([self.getrandbits(64) for _ in range(steps)]):
            self.seed(seed)
            self.prefix, self.serial = f"{prefix}{chr(ord('a') + step)}", 0
            x = self.choice(self.values[-1:] if self.chance(0.6) else self.values[-8:])
            fitting = [
                (function, weight)
                for function, weight, elements, rank in MOVES
                if x.rank >= rank and (elements is None or x.element in elements)
            ]
            if math.prod(max(size, 1) for size in x.shape) <= MOST_ELEMENTS:
                self.choices(*zip(*fitting, strict=True))[0](self, x)
        self.prefix, self.serial = prefix, serial
