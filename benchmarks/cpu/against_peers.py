"""The workloads beside PyTorch eager, Inductor, XLA and a plain copy."""

import statistics
from collections.abc import Sequence
from pathlib import Path

import bridge
import in_jax
import in_torch
import jax
import matplotlib.pyplot as plt
import torch
from timing import print_header, print_row, race, repeating
from torch import Tensor
from torch._inductor.utils import run_and_get_code

WORKLOADS = (
    "layer_norm",
    "layer_norm_backward",
    "add_rms_norm_fp8",
    "swiglu_fp8",
    "gelu_backward_fp8",
    "softmax",
    "rms_norm_in_primitives",
)
PEERS = ("Eager", "Inductor", "XLA")
COLORS = {
    "Fusion": "#d1495b",
    "Copy": "#b8b8b8",
    "Eager": "#8fb8de",
    "Inductor": "#30638e",
    "XLA": "#5b9279",
}
# An output that is not reused takes 16384 or more.
MAX_PAGE_FAULTS = 1000
WARM_HEAP_BYTES = 12 << 30


def read_workload(name: str) -> str:
    return (bridge.ROOT / "benchmarks" / "workloads" / f"{name}.mlir").read_text()


def check_agreement(ours: Sequence[Tensor], theirs: Sequence[Tensor], tolerance: float) -> None:
    """A race means nothing unless both run the same program."""
    for got, wanted in zip(ours, theirs, strict=True):
        got, wanted = (each.reshape(-1)[-(1 << 20) :].float() for each in (got, wanted))
        if not (got - wanted).norm() <= tolerance * wanted.norm():
            raise RuntimeError("our results differ from the peer's")


def measure(name: str) -> dict[str, float]:
    ours = bridge.Program(read_workload(name))
    arguments = ours.arguments
    eager = getattr(in_torch, name)
    inductor = torch.compile(eager, dynamic=False)
    expected, code = run_and_get_code(inductor, *arguments)
    if "at::vec::Vectorized" not in "".join(code):
        raise RuntimeError(f"Inductor did not vectorize {name}")
    check_agreement(ours(), expected, tolerance=0.03)
    del expected

    xla = jax.jit(getattr(in_jax, name))
    arrays = [jax.numpy.from_dlpack(argument) for argument in arguments]
    source = torch.ones(ours.tensor_bytes // 8)
    destination = torch.empty_like(source)
    timings = race(
        {
            "Fusion": ours,
            "Copy": repeating(lambda: destination.copy_(source)),
            "Eager": repeating(lambda: eager(*arguments)),
            "Inductor": repeating(lambda: inductor(*arguments)),
            "XLA": repeating(lambda: jax.block_until_ready(xla(*arrays))),
        }
    )
    for contender, timing in timings.items():
        if timing.page_faults > MAX_PAGE_FAULTS:
            raise RuntimeError(f"{contender} does not reuse its memory in {name}")
    return {contender: timing.ms for contender, timing in timings.items()}


def draw(times: dict[str, dict[str, float]], path: Path) -> None:
    plt.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "fusion", "font.size": 9})
    figure, axes = plt.subplots(figsize=(8, 1 + 0.8 * len(times)), layout="constrained")
    for place, (contender, color) in enumerate(COLORS.items()):
        rows = [row + (place - 2) * 0.17 for row in range(len(times))]
        widths = [each[contender] for each in times.values()]
        bars = axes.barh(rows, widths, height=0.16, color=color, label=contender)
        axes.bar_label(bars, fmt="%.3g", padding=2, fontsize=8)
    axes.set_yticks(range(len(times)), list(times))
    axes.invert_yaxis()
    axes.set_xlabel(f"Milliseconds on {torch.get_num_threads()} threads; shorter is faster")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside upper center", ncols=len(COLORS), frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def run(names: Sequence[str], chart: Path | None) -> bool:
    print(f"torch {torch.__version__}, jax {jax.__version__}, {torch.get_num_threads()} threads")
    # Aligned blocks fragment glibc's heap, which then grows for many calls. So its pages are
    # touched once, here.
    torch.ones(WARM_HEAP_BYTES, dtype=torch.uint8)
    print_header("Workload, ms", *COLORS, "Best peer ÷ ours", "Ours ÷ copy")
    times, ratios = {}, []
    for name in names:
        ms = times[name] = measure(name)
        ratios.append(min(ms[peer] for peer in PEERS) / ms["Fusion"])
        cells = (f"{ms[contender]:.1f}" for contender in COLORS)
        print_row(f"`{name}`", *cells, f"{ratios[-1]:.2f}", f"{ms['Fusion'] / ms['Copy']:.2f}")
    mean = statistics.geometric_mean(ratios)
    print_row("Geometric mean", *[""] * len(COLORS), f"**{mean:.2f}**", "")
    if chart:
        draw(times, chart)
    return min(ratios) >= 1 and mean >= 2
