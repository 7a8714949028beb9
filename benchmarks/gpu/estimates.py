"""Holds the compiler's estimates against times that others have published for an H100 SXM."""

import tools

# Medians in µs for bf16, by width, from benchmark/data/all_benchmark_data.csv of Liger Kernel.
PUBLISHED = {
    ("squared_relu", 4096): {512: 8.5, 2048: 17.1, 8192: 50.2, 16384: 94.4},
    ("rms_norm", 4096): {2048: 17.6, 8192: 50.9, 16384: 95.0},
    ("swiglu", 8192): {2048: 39.6, 8192: 137.1, 16384: 267.0},
}
WIDTHS = (512, 2048, 8192, 16384)
BODIES = {
    "squared_relu": "%y = fusion.activation squared_relu %x : !x",
    "rms_norm": "%y, %rstd = fusion.rms_norm %x : (!x) -> (!x, tensor<?xf32>)",
    "swiglu": "%gate = fusion.activation silu %x : !x\n%y = arith.mulf %gate, %up : !x",
}


def measure() -> tools.Table:
    table = tools.Table("Estimated / published, µs", *(f"× {width}" for width in WIDTHS))
    for (name, rows), times in PUBLISHED.items():
        cells = dict.fromkeys(WIDTHS, "")
        for width, published in times.items():
            report = tools.plan(f"""!x = tensor<{rows}x{width}xbf16>
                func.func @main(%x: !x, %up: !x) -> !x {{ {BODIES[name]}\nreturn %y : !x }}""")
            estimate = 1000 * report["estimated_ms"]
            is_close = abs(estimate / published - 1) <= 0.1
            cells[width] = table.judge(f"{estimate:.1f} / {published}", is_close)
        table.add(f"`{name}`, {rows} rows", *cells.values())
    return table
