"""A program as data, and its text."""

import math
from dataclasses import dataclass, field

WIDTHS = {
    "f64": 64, "f32": 32, "f16": 16, "bf16": 16, "f8E4M3FN": 8, "f8E5M2": 8,
    "i64": 64, "i32": 32, "i16": 16, "i8": 8, "ui8": 8, "i1": 1,
}  # fmt: skip
FLOATS = ["f32", "f32", "f32", "bf16", "bf16", "f16", "f64"]
FP8S = ["f8E4M3FN", "f8E5M2"]
INTEGERS = ["i32", "i64", "i16", "i8"]
COMPLEXES = ["complex<f32>", "complex<f64>"]


@dataclass(frozen=True)
class Value:
    name: str
    shape: tuple
    element: str
    type: str
    # Whether definitions fix each of its bits, so that a step function of it is stable.
    exact: bool = True

    @property
    def rank(self):
        return len(self.shape)

    @property
    def count(self):
        return math.prod(self.shape)


def names(values):
    return ", ".join(value.name for value in values)


def types(values):
    return ", ".join(value.type for value in values)


@dataclass
class Op:
    """`text` has a $ for the names of all operands, or else a %% for each."""

    text: str
    operands: list
    results: list
    signature: str = ""

    def spell(self, operands, text=None):
        text = (text or self.text).replace("$", names(operands))
        for operand in operands:
            text = text.replace("%%", operand.name, 1)
        signature = self.signature or f"({types(operands)}) -> ({types(self.results)})"
        return f"{names(self.results)} = {text} : {signature}"

    def print(self, printer):
        """Returns the op's line, and the values that it uses."""
        return self.spell(self.operands), self.operands


@dataclass
class Call(Op):
    """Passes whatever its callee's `ops` need. With `wrt` it is a vjp of cotangents `operands`."""

    ops: list = field(default_factory=list)
    returned: list = field(default_factory=list)
    wrt: list = field(default_factory=list)

    def print(self, printer):
        inputs = printer.add_function(f"private {self.text}", self.ops, self.returned, self.wrt)
        text = f"{'fusion.vjp' if self.wrt else 'func.call'} {self.text}({names(inputs)})"
        if self.operands:
            text += f" cotangents({names(self.operands)})"
        if self.wrt:
            text += f" wrt {[inputs.index(value) for value in self.wrt]}"
        return self.spell(inputs + self.operands, text), inputs + self.operands


class Printer:
    """Prints the ops that results need. A value in `cuts` becomes an argument instead."""

    def __init__(self, cuts):
        self.cuts = cuts
        self.text = ""
        # What the printed ops define, last first.
        self.defined = []

    def add_function(self, name, ops, results, parameters=(), donate=False):
        """Returns the function's arguments: `parameters`, and what else it uses."""
        needed, lines = dict.fromkeys(results), []
        for op in reversed(ops):
            wanted = [value for value in op.results if value in needed]
            if wanted and not any(value.name in self.cuts for value in op.results):
                self.defined += wanted
                line, used = op.print(self)
                lines.insert(0, line)
                needed.update(dict.fromkeys(used))
                for value in op.results:
                    needed.pop(value, None)
        arguments = list(dict.fromkeys([*parameters, *reversed(needed)]))

        takers = list(enumerate(results)) if donate else []
        declarations = []
        for argument in arguments:
            declarations.append(f"{argument.name}: {argument.type}")
            for index, result in takers:
                if (result.type, result.shape) == (argument.type, argument.shape):
                    declarations[-1] += f" {{fusion.donate = {index}}}"
                    takers.remove((index, result))
                    break
        lines.append(f"return {names(results)} : {types(results)}")
        self.text += f"func.func {name}({', '.join(declarations)}) -> ({types(results)}) {{\n"
        self.text += "".join(f"  {line}\n" for line in lines) + "}\n"
        return arguments
