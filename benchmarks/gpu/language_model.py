"""Counts a token's step in examples/llm, at the size of Llama 3 8B, on sm_90."""

import math
import sys
from pathlib import Path

import tools

sys.path.append(str(Path(__file__).resolve().parents[2] / "examples" / "llm"))
from program import Config, Layout, Type, list_weights, write_program  # noqa: E402

CONFIG = Config(32, 4096, 14336, 32, 8, 128, 128256, 1e-5, is_tied=False)
CAPACITY, FORMATS = 8192, ("bf16", "int8", "int4")
ELEMENT_BYTES = {"f32": 4, "bf16": 2, "f16": 2, "i8": 1}


def count_needed(layout: Layout) -> int:
    """The bytes of a full cache, and of all weights but the table that a token takes a row of."""
    weights = list_weights(layout.config, layout.format)
    types: list[Type] = [type for name, type in weights.items() if "embed" not in name]
    types += [layout.cache] * layout.config.layers
    return sum(math.prod(shape) * ELEMENT_BYTES[element] for element, shape in types)


def measure() -> tools.Table:
    table = tools.Table(
        "8B weights",
        "Launches",
        "For each layer",
        "GiB",
        "÷ weights and cache",
        "Spills",
        "Estimate, ms",
    )
    for format in FORMATS:
        layout = Layout(CONFIG, format, 1, CAPACITY, quantizes_activations=False)
        flags = "--device=sim", "--plan-only", "--arch=sm_90", "--dots=generated"
        report = tools.run(write_program(layout, 1), *flags)
        steps = [step["name"] for step in report["steps"]]
        # Each layer has one scatter.
        first, last = steps.index("scatter"), len(steps) - 1 - steps[::-1].index("scatter")
        each, moved = (last - first) / (CONFIG.layers - 1), tools.count_mebibytes(report) * 2**20
        ratio, spilled = (
            moved / count_needed(layout),
            sum(step["spill_bytes"] for step in report["steps"]),
        )
        table.add(
            format,
            len(steps),
            table.judge(f"{each:g} / 7", each <= 7),
            f"{moved / 2**30:.2f}",
            table.judge(f"{ratio:.3f} / 1.05", ratio <= 1.05),
            table.judge(spilled, spilled == 0),
            f"{report['estimated_ms']:.1f}",
        )
    return table
