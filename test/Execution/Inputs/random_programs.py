"""Writes seeded random programs, and holds each to `fusion-run --check`.

Arguments after `--` go to fusion-run. A program that fails is left in the folder.
"""

import argparse
import math
import random
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

FLOATS = ["f32", "f32", "f32", "bf16", "bf16", "f16", "f64"]
WIDTHS = {"f64": 64, "f32": 32, "f16": 16, "bf16": 16}
SIZES = [1, 2, 2, 3, 4, 5, 8, 8, 12, 16, 17, 24, 32, 33, 48, 64, 100, 128, 257, 520]
ACTIVATIONS = ["gelu", "gelu_tanh", "quick_gelu", "silu", "relu", "sigmoid"]
MOST_ELEMENTS = 150_000


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple
    element: str

    @property
    def type(self):
        return f"tensor<{''.join(f'{size}x' for size in self.shape)}{self.element}>"

    @property
    def rank(self):
        return len(self.shape)


def without(shape, axes):
    return tuple(size for axis, size in enumerate(shape) if axis not in axes)


def resized(shape, axis, size):
    return (*shape[:axis], size, *shape[axis + 1 :])


class Program:
    """With `exact`, values are small integers, so results must match bit for bit."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.exact = seed % 3 == 0
        self.arguments, self.values, self.lines, self.used = [], [], [], set()
        self.count = 0
        element = self.random.choice(["i32", "i8", "i64"] if self.exact else FLOATS)
        self.values.append(self.argument(self.shape(), element))
        for _ in range(self.random.randint(2, 14)):
            self.grow()

    def shape(self):
        while True:
            rank = self.random.choice([1, 2, 2, 2, 3, 3, 4])
            shape = tuple(self.random.choice(SIZES) for _ in range(rank))
            if math.prod(shape) <= MOST_ELEMENTS // 2:
                return shape

    def argument(self, shape, element):
        self.arguments.append(Value(f"%arg{len(self.arguments)}", tuple(shape), element))
        return self.arguments[-1]

    def emit(self, text, operands, results, signature=None):
        """`text` has a {} for each operand; `results` are (shape, element) pairs."""
        values = [
            Value(f"%{self.count + i}", tuple(shape), element)
            for i, (shape, element) in enumerate(results)
        ]
        self.count += len(values)
        self.used.update(operands)
        signature = signature or "({}) -> ({})".format(
            ", ".join(v.type for v in operands), ", ".join(v.type for v in values)
        )
        names = ", ".join(v.name for v in values)
        self.lines.append(f"{names} = {text.format(*(v.name for v in operands))} : {signature}")
        self.values += values
        return values[0]

    def same(self, text, *operands):
        x = operands[0]
        return self.emit(text, operands, [(x.shape, x.element)], x.type)

    def grow(self):
        x = self.random.choice(self.values[-3:] if self.random.random() < 0.7 else self.values)
        moves = [self.reshape, self.broadcast]
        if x.rank > 0:
            moves += [self.transpose, self.transpose, self.slice, self.pad, self.concat]
        if x.element in WIDTHS or x.element in ("i8", "i32", "i64"):
            moves += [self.binary] * 4 + [self.cast]
            if x.rank > 0:
                moves += [self.reduce, self.reduce, self.center, self.center, self.mask]
        if x.element in WIDTHS:
            moves += [self.unary, self.unary, self.quantize, self.dropout, self.dot, self.dot]
            if x.rank > 0:
                moves += [self.norm, self.norm, self.softmax, self.gate]
        if math.prod(x.shape) <= MOST_ELEMENTS:
            self.random.choice(moves)(x)

    def axis(self, x):
        return x.rank - 1 if self.random.random() < 0.5 else self.random.randrange(x.rank)

    def axes(self, x):
        if self.random.random() < 0.6:
            return [self.axis(x)]
        return sorted(self.random.sample(range(x.rank), self.random.randint(1, x.rank)))

    def spread(self, x, shape, dims):
        return self.emit(f"fusion.broadcast {{}} dims {dims}", [x], [(shape, x.element)])

    def partner(self, x):
        """A value of x's type: an earlier one, perhaps rearranged, or a new argument."""
        alike = [v for v in self.values if v.element == x.element and v != x]
        self.random.shuffle(alike)
        for other in alike:
            if other.shape == x.shape:
                return other
            if math.prod(other.shape) == math.prod(x.shape) and self.random.random() < 0.5:
                return self.emit("fusion.reshape {}", [other], [(x.shape, x.element)])
        if self.random.random() < 0.5:
            return self.argument(x.shape, x.element)
        if x.rank > 1 and self.random.random() < 0.3:
            perm = list(reversed(range(x.rank)))
            other = self.argument(x.shape[::-1], x.element)
            return self.emit(f"fusion.transpose {{}} perm {perm}", [other], [(x.shape, x.element)])
        dims = [axis for axis in range(x.rank) if self.random.random() < 0.5]
        small = self.argument([x.shape[axis] for axis in dims], x.element)
        return self.spread(small, x.shape, dims)

    def reshape(self, x):
        left, shape = math.prod(x.shape), []
        for _ in range(self.random.randint(0, 3)):
            shape.append(self.random.choice([d for d in range(1, 300) if left % d == 0]))
            left //= shape[-1]
        shape.insert(self.random.randint(0, len(shape)), left)
        self.emit("fusion.reshape {}", [x], [(shape, x.element)])

    def broadcast(self, x):
        shape = [self.random.choice([1, 3, 8]) if size == 1 else size for size in x.shape]
        at = self.random.randint(0, x.rank)
        shape.insert(at, self.random.choice([1, 2, 3, 16]))
        self.spread(x, shape, [axis for axis in range(x.rank + 1) if axis != at])

    def transpose(self, x):
        perm = self.random.sample(range(x.rank), x.rank)
        shape = [x.shape[axis] for axis in perm]
        self.emit(f"fusion.transpose {{}} perm {perm}", [x], [(shape, x.element)])

    def slice(self, x):
        axis = self.axis(x)
        size = x.shape[axis]
        begin = self.random.choice([0, size // 2, self.random.randrange(size)])
        end = self.random.choice([size, self.random.randint(begin + 1, size)])
        step = self.random.choice([1, 1, 1, 2, 3])
        shape = resized(x.shape, axis, len(range(begin, end, step)))
        text = f"fusion.slice {{}} axis {axis} from {begin} to {end} step {step}"
        self.emit(text, [x], [(shape, x.element)])

    def pad(self, x):
        axis = self.axis(x)
        low, high = self.random.choices([0, 1, 3, 8], k=2)
        interior = self.random.choice([0, 0, 0, 1, 2])
        size = low + high + x.shape[axis] + (x.shape[axis] - 1) * interior
        text = f"fusion.pad {{}} axis {axis} low {low} high {high} interior {interior}"
        self.emit(text, [x], [(resized(x.shape, axis, size), x.element)])

    def concat(self, x):
        axis, parts = self.axis(x), [x]
        for _ in range(self.random.randint(1, 2)):
            shape = resized(x.shape, axis, self.random.choice([1, 3, 8]))
            equal = self.random.random() < 0.6
            parts.append(self.partner(x) if equal else self.argument(shape, x.element))
        self.random.shuffle(parts)
        shape = resized(x.shape, axis, sum(part.shape[axis] for part in parts))
        text = f"fusion.concat {', '.join(['{}'] * len(parts))} axis {axis}"
        self.emit(text, parts, [(shape, x.element)])

    def binary(self, x):
        floats = ["addf", "addf", "subf", "mulf", "maximumf"]
        integers = ["addi", "subi", "muli", "xori", "maxsi", "minui"]
        name = self.random.choice(floats if x.element in WIDTHS else integers)
        self.same(f"arith.{name} {{}}, {{}}", x, self.partner(x))

    def unary(self, x):
        activation = f"fusion.activation {self.random.choice(ACTIVATIONS)}"
        names = [activation] * 3 + ["math.tanh", "math.absf", "arith.negf", "fusion.softplus"]
        self.same(self.random.choice(names) + " {}", x)

    def cast(self, x):
        widths = WIDTHS if x.element in WIDTHS else {"i8": 8, "i32": 32, "i64": 64}
        to = self.random.choice([e for e in widths if widths[e] != widths[x.element]])
        names = ("extf", "truncf") if x.element in WIDTHS else ("extsi", "trunci")
        name = names[widths[to] < widths[x.element]]
        signature = f"{x.type} to {Value('', x.shape, to).type}"
        self.emit(f"arith.{name} {{}}", [x], [(x.shape, to)], signature)

    def reduce(self, x, axes=None):
        axes = axes or self.axes(x)
        sums = ["mean", "sum" if x.element != "f16" else "mean"] if x.element in WIDTHS else ["sum"]
        kind = self.random.choice([*sums, *sums, "max", "min"])
        text = f"fusion.reduce {kind} {{}} axes {axes}"
        return self.emit(text, [x], [(without(x.shape, axes), x.element)])

    def center(self, x):
        axes = self.axes(x)
        kept = [axis for axis in range(x.rank) if axis not in axes]
        back = self.spread(self.reduce(x, axes), x.shape, kept)
        self.same(f"arith.sub{x.element[0].replace('b', 'f')} {{}}, {{}}", x, back)

    def mask(self, x):
        a = self.emit(f"fusion.iota axis {self.axis(x)}", [], [(x.shape, "i32")])
        b = self.emit(f"fusion.iota axis {self.axis(x)}", [], [(x.shape, "i32")])
        mask = self.emit("arith.cmpi sle, {}, {}", [a, b], [(x.shape, "i1")], a.type)
        operands = [mask, x, self.partner(x)]
        signature = f"{mask.type}, {x.type}"
        self.emit("arith.select {}, {}, {}", operands, [(x.shape, x.element)], signature)

    def norm(self, x):
        axis, layer = self.axis(x), self.random.random() < 0.5
        count = self.random.randint(0, 1 + layer)
        weights = [self.argument([x.shape[axis]], x.element) for _ in range(count)]
        statistic = (without(x.shape, [axis]), "f64" if x.element == "f64" else "f32")
        text = "fusion.{}_norm {} {{{{axis = {}, epsilon = 0.1}}}}".format(
            "layer" if layer else "rms", ", ".join(["{}"] * (1 + count)), axis
        )
        y = self.emit(text, [x, *weights], [(x.shape, x.element)] + [statistic] * (1 + layer))
        self.values.append(self.values.pop(self.values.index(y)))

    def softmax(self, x):
        name = self.random.choice(["softmax", "log_softmax"])
        self.same(f"fusion.{name} {{}} {{{{axis = {self.axis(x)}}}}}", x)

    def gate(self, x):
        if x.shape[-1] % 2 == 0:
            half = (*x.shape[:-1], x.shape[-1] // 2)
            pairs = self.emit("fusion.reshape {}", [x], [((*half[:-1], 2, half[-1]), x.element)])
            text = f"fusion.gated_activation {self.random.choice(ACTIVATIONS)} {{}}"
            self.emit(text, [pairs], [(half, x.element)])

    def quantize(self, x):
        results = [(x.shape, self.random.choice(["f8E4M3FN", "f8E5M2"])), ((), "f32")]
        self.emit("fusion.quantize {}, {}", [x, self.argument([], "f32")], results)

    def dot(self, x):
        roles = self.random.choices(["batch", "contract", "contract", "free", "free"], k=x.rank)
        order = self.random.sample(range(x.rank), x.rank)
        batch, contract = ([a for a in order if roles[a] == r] for r in ("batch", "contract"))
        # Each of w's axes is named by its partner in x, or is a new one.
        sizes = {axis: x.shape[axis] for axis in batch + contract}
        for new in range(self.random.randint(0, 2)):
            sizes[x.rank + new] = self.random.choice([1, 3, 16])
        axes = self.random.sample(list(sizes), len(sizes))
        shape = [x.shape[axis] for axis in batch] + list(without(x.shape, batch + contract))
        shape += [sizes[axis] for axis in axes if axis >= x.rank]
        if max(math.prod(shape), math.prod(sizes.values())) > MOST_ELEMENTS:
            return
        elements = [x.element] * 4 + FLOATS
        w = self.argument([sizes[axis] for axis in axes], self.random.choice(elements))
        pairs = " ".join(
            f"{name} {paired} x {[axes.index(axis) for axis in paired]}"
            for name, paired in (("batch", batch), ("contract", contract))
        )
        name = self.random.choice(["dot", "dot", "dot", "fp8_dot"])
        y = self.emit(
            f"fusion.{name} {{}}, {{}} {pairs}", [x, w], [(shape, self.random.choice(elements))]
        )
        if self.random.random() < 0.4:
            self.same("arith.addf {}, {}", y, self.partner(y))

    def dropout(self, x):
        results = [(x.shape, x.element), (x.shape, "i1")]
        self.emit("fusion.dropout {}, {} {{p = 0.25}}", [x, self.argument([2], "i64")], results)

    def text(self):
        chance = self.random.random
        results = [v for v in self.values if chance() < (0.1 if v in self.used else 0.8)]
        results = results or self.values[-1:]
        types = ", ".join(v.type for v in results)
        arguments = ", ".join(f"{v.name}: {v.type}" for v in self.arguments)
        lines = [*self.lines, f"return {', '.join(v.name for v in results)} : {types}"]
        body = "".join(f"  {line}\n" for line in lines)
        return f"func.func @main({arguments}) -> ({types}) {{\n{body}}}\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("flags", nargs="*")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    failures = 0
    for seed in range(options.first, options.first + options.count):
        path = options.folder / f"random_{seed}.mlir"
        path.write_text(Program(seed).text())
        command = ["fusion-run", str(path), "--check", *options.flags]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode == 0:
            path.unlink()
            continue
        failures += 1
        print(f"{path}: status {done.returncode}: {done.stderr.strip()[:400]}", flush=True)
    print(f"{options.count - failures} of {options.count} programs match the reference")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
