"""Holds the gradients of each function in a file to central differences, in f64.

Every public function takes f64 tensors and returns one. For each argument, the gradient of
sum(weights * f) along a random direction must match the difference along that direction.
"""

import json
import re
import struct
import subprocess
import sys
from pathlib import Path

STEP = 1e-6
source, scratch, *flags = sys.argv[1:]
text = subprocess.run(["fusion-opt", source], capture_output=True, text=True, check=True).stdout
body = text.strip().removeprefix("module {").removesuffix("}")
functions = re.findall(r"func\.func @(\w+)\((.*)\) -> (tensor<\S+>) \{", body)
assert functions


def total(name, a, b, type):
    axes = list(range(type.count("x")))
    return [
        f"{name}_terms = arith.mulf {a}, {b} : {type}",
        f"{name} = fusion.reduce sum {name}_terms axes {axes} : ({type}) -> tensor<f64>",
    ]


def harness(name, types, result):
    names = [f"%x{i}" for i in range(len(types))]
    signature = ", ".join(types)
    gradients = ", ".join(f"%g{i}" for i in range(len(types)))
    lines = [
        f"%y, {gradients} = fusion.vjp @{name}({', '.join(names)}) cotangents(%weights)"
        f" wrt {list(range(len(types)))} : ({signature}, {result}) -> ({result}, {signature})"
    ]
    for i, type in enumerate(types):
        lines += total(f"%claimed{i}", f"%g{i}", f"%d{i}", type)
        for side, step in (("above", STEP), ("below", -STEP)):
            moved = ", ".join([*names[:i], f"%{side}_x{i}", *names[i + 1 :]])
            lines += [
                f"%{side}_step{i} = arith.constant dense<{step:.1e}> : {type}",
                f"%{side}_x{i} = math.fma %d{i}, %{side}_step{i}, %x{i} : {type}",
                f"%{side}{i} = call @{name}({moved}) : ({signature}) -> {result}",
            ]
        lines.append(f"%change{i} = arith.subf %above{i}, %below{i} : {result}")
        lines += total(f"%found{i}", f"%change{i}", "%weights", result)
    parameters = [f"%{kind}{i}: {type}" for kind in "xd" for i, type in enumerate(types)]
    returned = [f"%{kind}{i}" for i in range(len(types)) for kind in ("claimed", "found")]
    scalars = ", ".join(["tensor<f64>"] * len(returned))
    lines.append(f"return {', '.join(returned)} : {scalars}")
    head = f"func.func @main({', '.join(parameters)}, %weights: {result}) -> ({scalars})"
    return head + " {\n" + "\n".join(lines) + "\n}\n"


def read_scalars(path):
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    header = json.loads(data[8:start])
    offsets = [header[f"result{i}"]["data_offsets"][0] for i in range(len(header))]
    return [struct.unpack_from("<d", data, start + offset)[0] for offset in offsets]


for name, parameters, result in functions:
    program = body + harness(name, re.findall(r"tensor<\S+>", parameters), result)
    command = ["fusion-run", "-", f"--output={scratch}", *flags]
    subprocess.run(command, input=program, text=True, check=True, stdout=subprocess.DEVNULL)
    values = read_scalars(scratch)
    for argument, (claimed, change) in enumerate(zip(values[::2], values[1::2], strict=True)):
        found = change / (2 * STEP)
        print(f"@{name}, argument {argument}: {claimed:.9g} against {found:.9g}")
        assert abs(claimed - found) <= 1e-7 * (1 + abs(found))
