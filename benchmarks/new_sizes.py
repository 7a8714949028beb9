"""Times what a size costs that has not been seen before, on the CPU. See docs/performance.md."""

import argparse
import contextlib
import random
import statistics
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import fusion
import numpy
import torch
import transformers

PROMPT = (
    "The history of the bicycle begins in the early nineteenth century, when inventors in several "
    "countries were looking for a way to travel that needed no horse. The first machines had no "
    "pedals, and riders pushed themselves along the ground with their feet. Over the following "
    "decades, many small changes turned this toy into"
)
NORM = """
!x = tensor<?x64xf32>
func.func @main(%x: !x, %w: tensor<64x64xf32>) -> !x {
  %y, %rstd = fusion.rms_norm %x : (!x) -> (!x, tensor<?xf32>)
  %z = fusion.dot %y, %w contract [1] x [0] : (!x, tensor<64x64xf32>) -> !x
  return %z : !x
}"""
# What was measured, its value, its target, and whether it meets that.
Row = tuple[str, str, str, bool]


def time_call(function: Callable[..., Any], *args: Any, **kwargs: Any) -> tuple[float, Any]:
    start = time.perf_counter()
    result = function(*args, **kwargs)
    return time.perf_counter() - start, result


@contextlib.contextmanager
def forbid_compiling() -> Iterator[None]:
    refuse = mock.Mock(side_effect=AssertionError("a new size was compiled for"))
    with (
        torch.compiler.set_stance("fail_on_recompile"),
        mock.patch.object(fusion._native.Variant, "_load", refuse),
    ):
        yield


def measure_encoder() -> list[Row]:
    model = transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2")
    compiled = torch.compile(model, backend="fusion")
    pairs = random.Random(0).sample([(b, n) for b in range(2, 17) for n in range(8, 129)], 60)

    def make_batch(batch: int, length: int) -> dict[str, torch.Tensor]:
        mask = torch.arange(length) < torch.randint(length // 2, length, (batch, 1))
        return {"input_ids": torch.randint(1000, 30000, mask.shape), "attention_mask": mask.long()}

    for pair in pairs[:30]:
        compiled(**make_batch(*pair))
    totals = numpy.zeros(3)
    with forbid_compiling():
        for batch in (make_batch(*pair) for pair in pairs[30:]):
            times, outputs = zip(
                *(time_call(each, **batch) for each in (compiled, compiled, model)), strict=True
            )
            totals += times
            torch.testing.assert_close(outputs[0][0], outputs[2][0], rtol=1e-4, atol=1e-4)
    first, second, eager = totals
    return [
        (
            "MiniLM: first calls ÷ second calls",
            f"{first / second:.2f}",
            "≤ 1.15",
            first <= 1.15 * second,
        ),
        ("MiniLM: eager ÷ first calls", f"{eager / first:.2f}", "", True),
    ]


def measure_decoder(dtype: Any) -> list[Row]:
    name = "HuggingFaceTB/SmolLM2-135M"
    eager, compiled = (
        transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype) for _ in range(2)
    )
    compiled.forward = torch.compile(compiled.forward, backend="fusion")
    tokens = transformers.AutoTokenizer.from_pretrained(name)(PROMPT, return_tensors="pt").input_ids

    def generate(model: Any, length: int, count: int) -> Any:
        prompt = tokens[:, :length]
        mask = torch.ones_like(prompt)
        return model.generate(prompt, attention_mask=mask, max_new_tokens=count, pad_token_id=0)

    for length in (3, 4):
        for model in (eager, compiled):
            generate(model, length, 4)
    ratios, same = [], 0
    with forbid_compiling():
        for length in (10, 32, 54):
            (ours, found), (theirs, expected) = (
                time_call(generate, model, length, 20) for model in (compiled, eager)
            )
            ratios.append(theirs / ours)
            same += torch.equal(found, expected)
    ratio, label = (
        statistics.median(ratios),
        f"SmolLM2 in {str(eager.dtype).removeprefix('torch.')}",
    )
    return [
        (f"{label}: eager ÷ ours", f"{ratio:.2f}", "≥ 1.5", ratio >= 1.5),
        (f"{label}: ms for each token", f"{ours / 20 * 1e3:.1f}", "", True),
        (f"{label}: texts with eager's tokens", f"{same} of 3", "3", same == 3),
    ]


def get_resident_mebibytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) / 256


def measure_small(label: str, call: Callable[[int], Any]) -> list[Row]:
    """The sizes descend, so that a growth in memory is not that of the tensors."""
    call(10_002)
    memory, excess = [], []
    with forbid_compiling():
        for rows in range(10_001, 1, -1):
            first, second = (time_call(call, rows)[0] for _ in range(2))
            excess.append(first - second)
            memory.append(get_resident_mebibytes())
    cost = statistics.median(excess[-500:]) * 1e6
    growth = max(memory[5000:]) - max(memory[:5000])
    return [
        (f"{label}: µs for a new size", f"{cost:.0f}", "< 100", cost < 100),
        (f"{label}: MiB gained from size 5,000 to 10,000", f"{growth:.1f}", "< 1", growth < 1),
    ]


def measure_small_programs() -> list[Row]:
    x, weights = torch.ones(10_002, 64), torch.ones(64, 64)
    function = fusion.compile(NORM)
    layers = torch.nn.Sequential(torch.nn.Linear(64, 64), torch.nn.GELU())
    compiled = torch.compile(layers, backend="fusion", dynamic=True)
    return [
        *measure_small("fusion.compile", lambda rows: function(x[:rows], weights)),
        *measure_small("torch.compile", lambda rows: compiled(x[:rows].detach())),
    ]


PARTS: dict[str, Callable[[], list[Row]]] = {
    "small": measure_small_programs,
    "encoder": measure_encoder,
    "decoder": lambda: measure_decoder("auto"),
    "decoder-f32": lambda: measure_decoder(torch.float32),
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench-sizes", description=__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="only this one")
    options = parser.parse_args()
    transformers.logging.disable_progress_bar()
    torch.manual_seed(0)
    torch.set_grad_enabled(False)

    print("| Timed | Value | Target |\n|---|---|---|")
    misses = 0
    for part in options.part or PARTS:
        torch.compiler.reset()
        for name, value, target, is_met in PARTS[part]():
            print(f"| {name} | {value} | {target}{'' if is_met else ', missed'} |", flush=True)
            misses += not is_met
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
