"""Holds each factorization to its residual and orthogonality, and to its failures' rules.

Usage: factorizations.py SCRATCH CASE... -- FLAG...

A case such as 2x7x3xc64 is a batch, rows, columns and a type. With a `!` after it, the batch's
first matrix holds a NaN and its second an infinity. Prints the library calls that each case took.
"""

import cmath
import json
import math
import random
import struct
import subprocess
import sys
from pathlib import Path

TYPES = {"f32": "f32", "f64": "f64", "c64": "complex<f32>", "c128": "complex<f64>"}
CODES = {"F32": "f", "F64": "d", "I32": "i"}


def adjoint(a):
    return [[x.conjugate() for x in column] for column in zip(*a, strict=True)]


def diagonal(values):
    return [[x * (i == j) for j in range(len(values))] for i, x in enumerate(values)]


def triangle(a, lower, unit=False):
    def pick(i, j):
        return 1 if unit and i == j else a[i][j] if i == j or (i > j) == lower else 0

    return [[pick(i, j) for j in range(len(a[0]))] for i in range(len(a))]


def left(a, columns):
    return [row[:columns] for row in a]


def apply(factors, vector):
    for a in reversed(factors):
        vector = [sum(x * y for x, y in zip(row, vector, strict=True)) for row in a]
    return vector


class Case:
    def __init__(self, name):
        self.has_failures = name.endswith("!")
        *sizes, kind = name.rstrip("!").split("x")
        self.batch, self.m, self.n = map(int, sizes)
        self.element = TYPES[kind]
        self.is_complex = kind.startswith("c")
        self.real = "f32" if "f32" in self.element else "f64"
        self.epsilon = 2.0**-23 if self.real == "f32" else 2.0**-52
        self.inputs, self.lines, self.outputs = {}, [], {}

    def type(self, sizes, element=None):
        return f"tensor<{'x'.join(map(str, [self.batch, *sizes]))}x{element or self.element}>"

    def stored(self, sizes, element=None):
        if self.is_complex and not element:
            return self.type([*sizes, 2], self.real)
        return self.type(sizes, element)

    def draw(self):
        def part():
            return random.randrange(-4096, 4097) / 4096

        return complex(part(), part()) if self.is_complex else part()

    def add_input(self, name, rows, columns, entry):
        batch = [
            [[entry(i, j) for j in range(columns)] for i in range(rows)] for _ in range(self.batch)
        ]
        if self.has_failures:
            batch[0][1][1], batch[1][1][1] = math.nan, math.inf
        self.inputs[name] = batch
        source, target = self.stored([rows, columns]), self.type([rows, columns])
        op = "view_as_complex" if self.is_complex else "reshape"
        self.lines.append(f"%{name} = fusion.{op} %{name}_in : ({source}) -> {target}")
        return f"%{name}", target

    def add_op(self, op, operands, flags, **results):
        """Each result is its sizes, and its element type unless that is the case's."""
        names, types = zip(*operands, strict=True)
        values = [(f"%{name}", self.type(*spec)) for name, spec in results.items()]
        self.lines.append(
            f"{', '.join(v for v, _ in values)} = fusion.{op} {', '.join(names)} {{{flags}}}"
            f" : ({', '.join(types)}) -> ({', '.join(t for _, t in values)})"
        )
        self.outputs.update(results)
        return values

    def build(self):
        m, n, k = self.m, self.n, min(self.m, self.n)
        info, spectrum = ([], "i32"), ([k], self.real)
        a = self.add_input("a", m, n, lambda i, j: self.draw())
        self.add_op("lu", [a], "", lu=([m, n],), pivots=([k], "i32"), lu_info=info)
        if k > 100:
            return
        r, tau, _ = self.add_op("geqrf", [a], "", r=([m, n],), tau=([k],), r_info=info)
        self.lines.append(
            f"%cut = fusion.slice %r axis 2 from 0 to {k} : ({r[1]}) -> {self.type([m, k])}"
        )
        cut = "%cut", self.type([m, k])
        self.add_op("householder_product", [cut, tau], "", q=([m, k],), q_info=info)
        self.add_op("svd", [a], "", s=spectrum, u=([m, k],), vh=([k, n],), s_info=info)
        if m != n:
            full = {"fs": spectrum, "fu": ([m, m],), "fvh": ([n, n],), "fs_info": info}
            self.add_op("svd", [a], "full_matrices", **full)
            return

        # Positive definite. The triangle that no op may read holds NaN.
        self.lower = lower = self.is_complex == (n % 2 == 0)
        flag = "lower" if lower else ""

        def entry(i, j):
            return n + 1 + i if i == j else self.draw() if (i > j) == lower else math.nan

        h = self.add_input("h", n, n, entry)
        self.add_op("cholesky", [h], flag, factor=([n, n],), factor_info=info)
        self.add_op("eigh", [h], flag, w=spectrum, v=([n, n],), w_info=info)
        self.add_op("triangular_solve", [h, a], f"left_side{', lower' * lower}", x=([n, n],))

    def write_program(self):
        parameters = [
            f"%{name}_in: {self.stored([len(a[0]), len(a[0][0])])}"
            for name, a in self.inputs.items()
        ]
        lines = list(self.lines)
        for name, spec in self.outputs.items():
            op = "view_as_real" if self.stored(*spec) != self.type(*spec) else "reshape"
            signature = f"({self.type(*spec)}) -> {self.stored(*spec)}"
            lines.append(f"%{name}_out = fusion.{op} %{name} : {signature}")
        types = ", ".join(self.stored(*spec) for spec in self.outputs.values())
        lines.append(f"return {', '.join(f'%{name}_out' for name in self.outputs)} : {types}")
        return f"func.func @main({', '.join(parameters)}) -> ({types}) {{\n" + "\n".join(
            [*lines, "}"]
        )

    def write_inputs(self, path):
        header, data, dtype = {}, b"", self.real.upper()
        for index, batch in enumerate(self.inputs.values()):
            values = [x for a in batch for row in a for x in row]
            shape = [self.batch, len(batch[0]), len(batch[0][0])]
            if self.is_complex:
                values = [part for x in values for part in (x.real, x.imag)]
                shape.append(2)
            start = len(data)
            data += struct.pack(f"<{len(values)}{CODES[dtype]}", *values)
            offsets = [start, len(data)]
            header[f"arg{index}"] = {"dtype": dtype, "shape": shape, "data_offsets": offsets}
        text = json.dumps(header).encode()
        path.write_bytes(struct.pack("<Q", len(text)) + text + data)

    def read_results(self, path):
        data = path.read_bytes()
        start = 8 + int.from_bytes(data[:8], "little")
        header, results = json.loads(data[8:start]), {}
        for index, (name, spec) in enumerate(self.outputs.items()):
            entry = header[f"result{index}"]
            layout = f"<{math.prod(entry['shape'])}{CODES[entry['dtype']]}"
            values = struct.unpack_from(layout, data, start + entry["data_offsets"][0])
            if self.is_complex and len(spec) == 1:
                values = list(map(complex, values[::2], values[1::2]))
            for size in reversed(spec[0]):
                values = [list(values[i : i + size]) for i in range(0, len(values), size)]
            results[name] = values
        return results

    def expect_equal(self, what, got, wanted):
        """Compares two products of matrices, by what they make of a random vector."""
        probe = [self.draw() for _ in got[-1][0]]
        x, y = apply(got, probe), apply(wanted, probe)
        error = math.hypot(*(abs(a - b) for a, b in zip(x, y, strict=True)))
        scale = max(abs(value) for row in (wanted or [[[1]]])[0] for value in row)
        bound = 10 * max(self.m, self.n) * self.epsilon * scale * math.hypot(*map(abs, probe))
        assert error <= bound, f"{what} is {error:.3g}, above {bound:.3g}"

    def expect_orthonormal(self, name, columns):
        self.expect_equal(f"{name}'s departure from orthogonality", [adjoint(columns), columns], [])

    def check_svd(self, a, s, u, vh):
        assert s == sorted(s, reverse=True) and s[-1] >= 0
        self.expect_equal("svd's residual", [left(u, len(s)), diagonal(s), vh[: len(s)]], [a])
        self.expect_orthonormal("u", u)
        self.expect_orthonormal("v", adjoint(vh))

    def check(self, out, a, h=None):
        k = min(self.m, self.n)
        assert not any(value for name, value in out.items() if name.endswith("info"))
        swapped = list(a)
        for i, pivot in enumerate(out["pivots"]):
            swapped[i], swapped[pivot - 1] = swapped[pivot - 1], swapped[i]
        factors = [left(triangle(out["lu"], True, unit=True), k), triangle(out["lu"], False)[:k]]
        self.expect_equal("lu's residual", factors, [swapped])
        if "q" in out:
            self.expect_equal("qr's residual", [out["q"], triangle(out["r"], False)[:k]], [a])
            self.expect_orthonormal("q", out["q"])
            self.check_svd(a, out["s"], out["u"], out["vh"])
        if "fs" in out:
            self.check_svd(a, out["fs"], out["fu"], out["fvh"])
        if not h:
            return
        half = triangle(h, self.lower)
        mirror = adjoint(half)
        whole = [[half[i][j] + mirror[i][j] * (i != j) for j in range(k)] for i in range(k)]
        factor, w, v = out["factor"], out["w"], out["v"]
        assert factor == triangle(factor, self.lower) and w == sorted(w)
        factors = [factor, adjoint(factor)][:: 1 if self.lower else -1]
        self.expect_equal("cholesky's residual", factors, [whole])
        self.expect_equal("eigh's residual", [v, diagonal(w), adjoint(v)], [whole])
        self.expect_orthonormal("eigh's v", v)
        self.expect_equal("the solve's residual", [half, out["x"]], [a])

    def check_failure(self, out):
        def is_nan(value):
            return all(map(is_nan, value)) if isinstance(value, list) else cmath.isnan(value)

        k = min(self.m, self.n)
        expected = {"factor_info": 2, "pivots": list(range(1, k + 1))}
        for name, value in out.items():
            if name in expected or name.endswith("info"):
                assert value == expected.get(name, k + 1), f"{name} is {value}"
            elif name != "x":
                assert is_nan(value), f"{name} is not all NaN"


def main(scratch, *arguments):
    split = arguments.index("--")
    inputs, outputs, report = (Path(f"{scratch}.{end}") for end in ("in", "safetensors", "json"))
    for name in arguments[:split]:
        random.seed(name)
        case = Case(name)
        case.build()
        case.write_inputs(inputs)
        command = ["fusion-run", "-", f"--inputs={inputs}", f"--output={outputs}"]
        command += [f"--report={report}", *arguments[split + 1 :]]
        program = case.write_program()
        done = subprocess.run(command, input=program, text=True, capture_output=True)
        # No value is wrong then, but many vectors are sensitive. The residuals below judge them.
        if "the check was inconclusive" in done.stderr:
            command.remove("--check")
            done = subprocess.run(command, input=program, text=True, capture_output=True)
        assert done.returncode == 0, done.stderr
        steps = json.loads(report.read_text())["steps"]
        print(f"{name}:", *sorted({step["name"] for step in steps if step["kind"] == "library"}))
        results = case.read_results(outputs)
        for index in range(case.batch):
            out = {key: batch[index] for key, batch in results.items()}
            if case.has_failures and index < 2:
                case.check_failure(out)
            else:
                case.check(out, *(batch[index] for batch in case.inputs.values()))


main(*sys.argv[1:])
