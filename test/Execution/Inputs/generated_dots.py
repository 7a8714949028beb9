"""Holds generated dots of seeded random sizes, types, layouts and neighbours to the reference.

The general random programs are too small to fill more than one tile.
"""

import math

from drawn_program import DrawnProgram, check_all

ROWS = [1, 1, 2, 3, 4, 5, 8, 13, 16, 17, 32, 40, 64, 100, 136, 256]
COLUMNS = [1, 2, 7, 8, 16, 24, 33, 48, 64, 72, 128, 150, 264]
TERMS = [1, 3, 16, 32, 40, 64, 96, 100, 128, 192, 257, 512, 800]
MOST_PRODUCTS = 3_000_000


class Program(DrawnProgram):
    def __init__(self, seed):
        super().__init__(seed)
        self.flags = ["--dots=generated"]
        while True:
            self.m, self.n, self.k = map(self.choose.choice, (ROWS, COLUMNS, TERMS))
            self.batch = self.choose.choice([[], [], [], [3]])
            if self.m * self.n * self.k * math.prod(self.batch) < MOST_PRODUCTS:
                break
        self.flags += ["--batch-invariant"] * self.chance(0.25)
        self.is_gated = self.chance(0.2)
        self.add_epilogue(self.add_dot())

    def lay_out(self, lines):
        """An operand's shape, and the axis of its terms."""
        if self.chance(0.6):
            return [*self.batch, *lines, self.k], len(self.batch) + len(lines)
        return [*self.batch, self.k, *lines], len(self.batch)

    def add_dequantized(self, shape, axis, element, mark=""):
        if shape[-1] % 2 == 0 and self.chance(0.5):
            packed = self.argument([*shape[:-1], shape[-1] // 2], "i8", mark)
            codes = self.emit(f"fusion.unpack {packed}", (shape, "i4"))
        else:
            codes = self.argument(shape, "i8", mark)
        block = [1] * len(shape)
        block[axis] = self.choose.choice([32, 32, 64, 1024])
        counts = [-(-size // length) for size, length in zip(shape, block, strict=True)]
        scales = self.argument(counts, self.choose.choice(["f16", "f32"]), mark)
        text = f"fusion.block_dequantize {codes}, {scales} block {block}"
        return self.emit(text, (shape, element))

    def add_dot(self):
        kind = self.choose.choice(
            ["bf16", "bf16", "f16", "f32", "tf32", "f64", "fp8", "i8", "codes", "codes", "weights"]
        )
        self.is_gated &= kind != "i8"
        columns = [2, self.n] if self.is_gated else [self.n]
        (left, a_axis), (right, b_axis) = self.lay_out([self.m]), self.lay_out(columns)
        element = {"tf32": "f32", "codes": "f32", "fp8": "f8E4M3FN"}.get(kind, kind)
        element = self.choose.choice(["bf16", "f32"]) if kind == "weights" else element
        mark = "{fusion.constant}" if self.chance(0.25) else ""

        if kind == "codes":
            a = self.add_dequantized(left, a_axis, element)
        else:
            a = self.argument(left, element)
        if kind not in ("fp8", "i8", "codes", "tf32") and self.chance(0.3):
            if a_axis == len(left) - 1 and self.chance(0.7):
                statistic = left[:-1], "f64" if kind == "f64" else "f32"
                name, count = self.choose.choice([("rms_norm", 1), ("layer_norm", 2)])
                a = self.emit(f"fusion.{name} {a}", (left, element), *[statistic] * count)[0]
            else:
                a = self.apply(f"fusion.activation relu {a}", a)
        if kind in ("codes", "weights"):
            b = self.add_dequantized(right, b_axis, element, mark)
        else:
            other = "f8E5M2" if kind == "fp8" and self.chance(0.5) else element
            b = self.argument(right, other, mark)

        axes = f"{'batch [0] x [0]' * len(self.batch)} contract [{a_axis}] x [{b_axis}]"
        text = f"fusion.dot {a}, {b} {axes} {'{tf32}' * (kind == 'tf32')}"
        if kind == "fp8":
            scales = ", ".join(self.argument([], "f32") for _ in range(2))
            text = f"fusion.scaled_dot {a}, {b}, {scales} {axes}"
        result = {"i8": "i32", "fp8": "f32"}.get(kind, element)
        return self.emit(text, ([*self.batch, self.m, *columns], result))

    def add_epilogue(self, y):
        shape, element = self.types[y]
        if self.is_gated:
            shape = [*shape[:-2], self.n]
            y = self.emit(f"fusion.gated_activation relu {y}", (shape, element))
        add = "arith.addi" if element == "i32" else "arith.addf"
        if self.chance(0.3):
            bias = self.argument([self.n], element)
            bias = self.emit(f"fusion.broadcast {bias} dims [{len(shape) - 1}]", (shape, element))
            y = self.apply(f"{add} {y}, {bias}", y)
        is_donated = self.chance(0.3)
        if is_donated:
            y = self.apply(f"{add} {y}, {self.argument(shape, element, '{fusion.donate = 0}')}", y)
        self.results.append(y)
        every = list(range(len(shape)))
        if self.chance(0.25):
            self.results.append(self.emit(f"fusion.reduce max {y} axes {every}", ([], element)))
        if self.chance(0.25):
            text = f"fusion.reduce min {y} axes {every[:-1]}"
            self.results.append(self.emit(text, ([self.n], element)))
        if self.chance(0.15):
            text = f"fusion.transpose {y} perm {every[::-1]}"
            self.results.append(self.emit(text, (shape[::-1], element)))


if __name__ == "__main__":
    check_all(Program, __doc__)
