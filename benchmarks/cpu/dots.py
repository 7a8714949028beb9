"""Generated dots, beside the memory's speed and beside oneDNN."""

import bridge
from against_peers import check_agreement
from timing import print_header, print_row, race

OUTPUTS, TERMS, BLOCK = 28672, 8192, 32

# The row, the weights, and the share of the memory's speed that they should reach.
ROW_CASES = [
    ("bf16", "bf16", 0.85),
    ("f32", "i8", 0.85),
    ("i8", "i8", 0.85),
    ("f32", "i4", 0.70),
    ("i8", "i4", 0.70),
]

# The rows, columns and terms, and which axis of each operand has the terms.
LARGE_CASES = [
    (2048, 2048, 2048, 1, 0),
    (2048, 2048, 2048, 1, 1),
    (2048, 2048, 2048, 0, 0),
    (512, 3072, 768, 1, 1),
    (128, 4096, 4096, 1, 1),
]


def tensor(*parts: object) -> str:
    return f"tensor<{'x'.join(map(str, parts))}>"


def write_row_product(row: str, weights: str, rows: int = 1) -> str:
    """Codes have a scale for each block. A row of codes is quantized in the program."""
    wide = "bf16" if weights == "bf16" else "f32"
    x, w, y = tensor(rows, TERMS, wide), tensor(OUTPUTS, TERMS, wide), tensor(rows, OUTPUTS, wide)
    codes, scales = tensor(OUTPUTS, TERMS, weights), tensor(OUTPUTS, TERMS // BLOCK, "f16")
    arguments, lines, left = f"%w: {w}", [], "%x"
    if weights == "i8":
        arguments = f"%q: {codes}, %s: {scales}"
    if weights == "i4":
        packed = tensor(OUTPUTS, TERMS // 2, "i8")
        arguments = f"%bytes: {packed}, %s: {scales}"
        lines.append(f"%q = fusion.unpack %bytes : ({packed}) -> {codes}")
    block = f"block [1, {BLOCK}]"
    if weights != wide:
        lines.append(f"%w = fusion.block_dequantize %q, %s {block} : ({codes}, {scales}) -> {w}")
    if row == "i8":
        pair, left = f"{tensor(rows, TERMS, 'i8')}, {tensor(rows, TERMS // BLOCK, 'f32')}", "%r"
        lines.append(f"%c:2 = fusion.block_quantize %x {block} : ({x}) -> ({pair})")
        lines.append(f"%r = fusion.block_dequantize %c#0, %c#1 {block} : ({pair}) -> {x}")
    lines.append(f"%y = fusion.dot {left}, %w contract [1] x [1] : ({x}, {w}) -> {y}")
    body = "\n".join(lines)
    return f"func.func @main(%x: {x}, {arguments}) -> {y} {{\n{body}\nreturn %y : {y}\n}}"


def write_dot(element: str, m: int, n: int, k: int, a_axis: int, b_axis: int) -> str:
    a = tensor(*((m, k) if a_axis else (k, m)), element)
    b = tensor(*((n, k) if b_axis else (k, n)), element)
    y = tensor(m, n, element)
    return f"""func.func @main(%a: {a}, %b: {b}) -> {y} {{
      %y = fusion.dot %a, %b contract [{a_axis}] x [{b_axis}] : ({a}, {b}) -> {y}
      return %y : {y}
    }}"""


def write_mlp(element: str, rows: int, mark: str = "") -> str:
    x, h = tensor(rows, 768, element), tensor(rows, 3072, element)
    up, bias, down = tensor(3072, 768, element), tensor(3072, element), tensor(768, 3072, element)
    return f"""func.func @main(%x: {x}, %up: {up} {mark}, %bias: {bias},
        %down: {down} {mark}) -> {x} {{
      %0 = fusion.dot %x, %up contract [1] x [1] : ({x}, {up}) -> {h}
      %1 = fusion.broadcast %bias dims [1] : ({bias}) -> {h}
      %2 = arith.addf %0, %1 : {h}
      %3 = fusion.activation gelu %2 : {h}
      %4 = fusion.dot %3, %down contract [1] x [1] : ({h}, {down}) -> {x}
      return %4 : {x}
    }}"""


def measure_rows() -> bool:
    print_header("One row", "Weights", "MiB", "ms", "GB/s", "Share of reading", "Target")
    is_met = True
    for row, weights, target in ROW_CASES:
        ours = bridge.Program(write_row_product(row, weights))
        readers = {str(streams): bridge.Reader(ours.arguments[1], streams) for streams in (1, 4)}
        timings = race({"ours": ours, **readers})
        rate = ours.tensor_bytes / timings["ours"].ms
        share = rate / (ours.arguments[1].nbytes / min(timings[each].ms for each in readers))
        figures = (
            f"{ours.tensor_bytes / 2**20:.0f}",
            f"{timings['ours'].ms:.1f}",
            f"{rate / 1e6:.0f}",
        )
        print_row(row, weights, *figures, f"{share:.0%}", f"{target:.0%}")
        is_met &= share >= target
    return is_met


def compare(name: str, text: str) -> float:
    """Prints a row of the table, and returns the library's time over ours."""
    ours = bridge.Program(text, dots="generated")
    theirs = bridge.Program(text, ours.arguments, dots="library")
    check_agreement(ours(), theirs(), tolerance=2e-2)
    timings = race({"ours": ours, "theirs": theirs}, seconds=0.4)
    ratio = timings["theirs"].ms / timings["ours"].ms
    print_row(name, f"{timings['ours'].ms:.2f}", f"{timings['theirs'].ms:.2f}", f"{ratio:.2f}")
    return ratio


def run() -> bool:
    is_met = measure_rows()
    print_header("Program", "Generated, ms", "oneDNN, ms", "oneDNN ÷ generated")
    for element in ("f32", "bf16"):
        for m, n, k, a_axis, b_axis in LARGE_CASES:
            name = f"{element} {m} × {n} × {k}, [{a_axis}] x [{b_axis}]"
            is_met &= compare(name, write_dot(element, m, n, k, a_axis, b_axis)) >= 1 / 1.1
        for rows in (32, 2048):
            is_met &= compare(f"{element} MLP, {rows} rows", write_mlp(element, rows)) > 1
        compare(f"{element} MLP, 32 rows, constant", write_mlp(element, 32, "{fusion.constant}"))
    return is_met
