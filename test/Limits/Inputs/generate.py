"""Prints a program of some kind, with some number of repeats."""

import sys

HEAD = "!t = tensor<64x64xf32>\nfunc.func @main(%x0: !t{}) -> !t {{"


def repeat(count, arguments, body):
    lines = [body.format(i=i, next=i + 1) for i in range(count)]
    return "\n".join([HEAD.format(arguments), *lines, f"return %x{count} : !t", "}"])


def chain(count):
    body = """%a{i} = fusion.activation relu %x{i} : !t
%d{i} = fusion.dot %a{i}, %w contract [1] x [0] : (!t, !t) -> !t
%x{next} = arith.addf %a{i}, %d{i} : !t"""
    return repeat(count, ", %w: !t", body)


def total(count):
    arguments = "".join(f", %y{i}: !t" for i in range(count))
    return repeat(count, arguments, "%x{next} = arith.addf %x{i}, %y{i} : !t")


def diamonds(count):
    body = """%a{i} = math.absf %x{i} : !t
%b{i} = fusion.transpose %x{i} perm [1, 0] : (!t) -> !t
%x{next} = arith.minimumf %a{i}, %b{i} : !t"""
    return repeat(count, "", body)


def updates(count):
    arguments = "".join(f"%x{i}: !t {{fusion.donate = {i}}}, " for i in range(count))
    types = ", ".join(["!t"] * count)
    lines = [f"!t = tensor<64xf32>\nfunc.func @main({arguments}%step: !t) -> ({types}) {{"]
    lines += [f"%y{i} = arith.addf %x{i}, %step : !t" for i in range(count)]
    return "\n".join([*lines, f"return {', '.join(f'%y{i}' for i in range(count))} : {types}", "}"])


def recurrence(count):
    """Each step takes its own slice of the input."""
    whole = f"tensor<{64 * count}x64xf32>"
    lines = ["!t = tensor<64x64xf32>", f"!all = {whole}"]
    lines.append("func.func @steps(%all: !all, %x0: !t, %v: !t) -> !t {")
    # Larger weights would make it chaotic.
    lines += ["%c = arith.constant dense<0.15> : !t", "%w = arith.mulf %v, %c : !t"]
    for i in range(count):
        lines += [
            f"%a{i} = fusion.slice %all axis 0 from {64 * i} to {64 * i + 64} : (!all) -> !t",
            f"%d{i} = fusion.dot %x{i}, %w contract [1] x [0] : (!t, !t) -> !t",
            f"%s{i} = arith.mulf %d{i}, %a{i} : !t",
            f"%x{i + 1} = math.tanh %s{i} : !t",
        ]
    gradient = """func.func @gradient(%all: !all, %x: !t, %w: !t) -> !all {
%y:2 = fusion.vjp @steps(%all, %x, %w) cotangents(%x) wrt [0] : (!all, !t, !t, !t) -> (!t, !all)
return %y#1 : !all
}"""
    return "\n".join([*lines, f"return %x{count} : !t", "}", gradient])


def brackets(count):
    return f"func.func @main() attributes {{a = {'[' * count}{']' * count}}} {{ return }}"


def aliases(count):
    lines = ["#a0 = 1", *(f"#a{i + 1} = [#a{i}]" for i in range(count))]
    return "\n".join([*lines, f"func.func @main() attributes {{a = #a{count}}} {{ return }}"])


def negations(count):
    return f"#map = affine_map<(d0) -> ({'-' * count}d0)>"


def derivatives(count):
    lines = ["!t = tensor<f32>", "func.func private @f0(%x: !t) -> !t { return %x : !t }"]
    for i in range(count):
        name = "@main" if i == count - 1 else f"private @f{i + 1}"
        vjp = f"%y:2 = fusion.vjp @f{i}(%x) wrt [0] : (!t) -> (!t, !t)"
        lines.append(f"func.func {name}(%x: !t) -> !t {{\n{vjp}\nreturn %y#1 : !t\n}}")
    return "\n".join(lines)


print(globals()[sys.argv[1]](int(sys.argv[2])))
