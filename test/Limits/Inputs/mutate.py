"""Damages random programs a little, and gives each to a command, which must end with 0 or 1."""

import argparse
import random
import re
import subprocess
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "Execution" / "Inputs"))
from differential.recipe import Program, Recipe

NUMBERS = "0 1 2 3 -1 -2 7 33 65536 2147483647 2147483648 4294967296 1099511627776"
NUMBERS += " 281474976710656 4611686018427387904 9223372036854775807 -9223372036854775808"
REALS = "0.0 -1.0 1.0e308 1.0e-320 0x7FF8000000000000 0xFFF0000000000000"
ELEMENTS = "f32 f64 bf16 f16 i1 i8 i16 i32 i64 ui8 index f8E4M3FN f8E5M2 f4E2M1FN complex<f32>"
# What a token looks like, and what may replace it if not another of its kind in the program.
TOKENS = [
    (r"(?<=[<x])(\d+|\?)(?=x)", NUMBERS + " ? ? ?"),
    (r"(?<=[ \[])-?\d+(?=[ ,\]}])", NUMBERS),
    (r"(?<== )-?\d\.\d+(e-\d+)?", REALS),
    (r"(?<=[<x])(b?f\d\w*|i\d+)(?=>)", ELEMENTS),
    (r"%\w+", ""),
    (r"@\w+", ""),
    (r"tensor<[^ ]*>", "tensor<*xf32> f32 memref<2xf32> vector<2xf32> tensor<f32>"),
    (r"\[[-\d, ]*\]", "[] [0] [0,0] [1,0] [-1] [0,1,2,3,4,5,6]"),
    (r"(?<== )(fusion|arith|math)\.\w+", ""),
]


def mutate(text, choose):
    pattern, others = choose.choice(TOKENS + TOKENS[:2] * 2)
    found = list(re.finditer(pattern, text))
    if not found:
        return text
    token = choose.choice(found)
    new = choose.choice(others.split() or [other[0] for other in found])
    # One change alone seldom gets past the parser.
    if choose.random() < 0.7:
        return re.sub(pattern, lambda other: new if other[0] == token[0] else other[0], text)
    return text[: token.start()] + new + text[token.end() :]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("command", nargs=argparse.REMAINDER)
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    statuses = []
    for seed in range(options.first, options.first + options.count):
        choose, text = random.Random(seed), Program(Recipe(seed, plain=True)).text
        for _ in range(choose.randint(1, 3)):
            text = mutate(text, choose)
        path = options.folder / f"{seed}.mlir"
        path.write_text(text)
        try:
            done = subprocess.run([*options.command, path], capture_output=True, timeout=60)
        except subprocess.TimeoutExpired:
            done = subprocess.CompletedProcess([], "late", stderr=b"")
        statuses.append(done.returncode)
        if done.returncode == 0 or (done.returncode == 1 and done.stderr):
            path.unlink()
        else:
            print(f"{path}: status {done.returncode}: {done.stderr[:300]}", flush=True)
    print(f"{statuses.count(0)} accepted, {statuses.count(1)} refused")
    return 1 if any(options.folder.iterdir()) else 0


if __name__ == "__main__":
    sys.exit(main())
