"""The whole models' chart."""

from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt

COLORS = {
    "Fusion": "#d1495b",
    "llama.cpp": "#30638e",
    "ONNX Runtime": "#8fb8de",
    "OpenVINO": "#5b9279",
}


def draw_panel(axes: Any, title: str, cases: dict[str, dict[str, float]]) -> None:
    contenders = [who for who in COLORS if who in next(iter(cases.values()))]
    height = 0.8 / len(contenders)
    for place, who in enumerate(contenders):
        rows = [row + (place + 0.5) * height - 0.4 for row in range(len(cases))]
        widths = [each[who] for each in cases.values()]
        bars = axes.barh(rows, widths, height=0.94 * height, color=COLORS[who], label=who)
        axes.bar_label(bars, fmt="%.0f", padding=2, fontsize=8)
    axes.set_yticks(range(len(cases)), list(cases))
    axes.invert_yaxis()
    axes.set_title(title, fontsize=9, loc="left")
    axes.spines[["top", "right"]].set_visible(False)


def draw(rates: dict[str, Any], times: dict[str, dict[str, float]], path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fusion", "font.size": 9})
    figure, grid = plt.subplots(2, 2, figsize=(8, 4.4), layout="constrained")
    for index, title in enumerate(("a prompt of 256", "decoding")):
        cases = {
            format: {who: pair[index] for who, pair in own.items()} for format, own in rates.items()
        }
        draw_panel(grid[0, index], f"SmolLM2-135M, {title}: tokens a second", cases)
    for axes, (shape, count) in zip(grid[1], {"1 × 32": 1, "16 × 128": 16}.items(), strict=True):
        cases = {
            case.split(",")[0]: {who: count * 1e3 / ms for who, ms in own.items()}
            for case, own in times.items()
            if case.endswith(shape)
        }
        draw_panel(axes, f"MiniLM, {shape}: sentences a second", cases)
    bars = {bar.get_label(): bar for axes in grid.flat for bar in axes.containers}
    figure.legend(bars.values(), bars, loc="outside upper center", ncols=len(bars), frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})
