"""As random_programs.py, but each program is a `fusion.vjp` of the random function."""

import sys

import random_programs


class Differentiated(random_programs.Program):
    def __init__(self, seed):
        # Multiples of three would give programs on integers.
        super().__init__(3 * seed + 1)

    def quantize(self, x):
        self.unary(x)

    def text(self):
        floats = [v for v in self.values if v.element in random_programs.WIDTHS]
        results = [v for v in floats[:-1] if v not in self.used][-2:] + floats[-1:]
        wrt = [i for i, v in enumerate(self.arguments) if v.element in random_programs.WIDTHS]
        seeds = [
            random_programs.Value(f"%dy{i}", v.shape, v.element) for i, v in enumerate(results)
        ]
        outputs = results + [self.arguments[i] for i in wrt]
        returned = ", ".join(f"%0#{i}" for i in range(len(outputs)))

        def names(values):
            return ", ".join(v.name for v in values)

        def types(values):
            return ", ".join(v.type for v in values)

        def parameters(values):
            return ", ".join(f"{v.name}: {v.type}" for v in values)

        body = "".join(f"  {line}\n" for line in self.lines)
        return (
            f"func.func private @f({parameters(self.arguments)}) -> ({types(results)}) {{\n{body}"
            f"  return {names(results)} : {types(results)}\n}}\n"
            f"func.func @main({parameters(self.arguments + seeds)}) -> ({types(outputs)}) {{\n"
            f"  %0:{len(outputs)} = fusion.vjp @f({names(self.arguments)})"
            f" cotangents({names(seeds)}) wrt {wrt}"
            f" : ({types(self.arguments + seeds)}) -> ({types(outputs)})\n"
            f"  return {returned} : {types(outputs)}\n}}\n"
        )


if __name__ == "__main__":
    random_programs.Program = Differentiated
    sys.exit(random_programs.main())
