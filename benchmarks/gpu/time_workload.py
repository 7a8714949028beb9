"""Checks and times one workload, and prints a line of JSON for each time as soon as it is known.

Everyone is timed alike: replays of a CUDA graph queue up behind each other, and the host's clock
is read once the last has ended. With --device=sim there are no graphs, and the peers use the CPU.
"""

import argparse
import fcntl
import functools
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import workloads

sys.path.append(str(Path(__file__).resolve().parents[1] / "peers"))

# Each workload's tensors outgrow the L2 cache, and calls take turns between this many copies.
COPIES = 2
TYPE_NAMES = {
    "bf16": "bfloat16",
    "f16": "float16",
    "f32": "float32",
    "i8": "int8",
    "i32": "int32",
    "i64": "int64",
}
# As a ratio of norms, by the bytes of an element. The peers round in other places than we do.
TOLERANCES = {1: 0.1, 2: 0.05, 4: 0.05}
Call = Callable[[], Any]


class Timer:
    """Other jobs may compile meanwhile, but none uses the GPU while one is timed."""

    def __init__(self, name: str, lock: Path, is_rehearsal: bool) -> None:
        self._name, self._lock = name, lock.open("a")
        self._calls, self._rounds = (2, 1) if is_rehearsal else (50, 7)
        fcntl.flock(self._lock, fcntl.LOCK_SH)

    def report(self, contenders: Mapping[str, Sequence[Call]], wait: Callable[[Any], Any]) -> None:
        def measure(calls: Sequence[Call]) -> float:
            start = time.perf_counter()
            for turn in range(self._calls):
                results = calls[turn % len(calls)]()
            wait(results)
            return (time.perf_counter() - start) / self._calls * 1e3

        wait(None)
        # Two jobs that each held on to their share would wait for each other.
        fcntl.flock(self._lock, fcntl.LOCK_UN)
        fcntl.flock(self._lock, fcntl.LOCK_EX)
        for contender, calls in contenders.items():
            measure(calls)
            median = statistics.median(measure(calls) for _ in range(self._rounds))
            line = {"workload": self._name, "contender": contender, "milliseconds": median}
            print(json.dumps(line), flush=True)


def compare(ours: Sequence[Any], peer: Callable[[], Sequence[Any]]) -> None:
    """Holds our results to the peer's. One that it draws at random must have the same norm."""
    for index, (found, expected, again) in enumerate(zip(ours, peer(), peer(), strict=True)):
        if found.shape != expected.shape:
            sys.exit(f"result {index} has the shape {found.shape}, but eager's {expected.shape}")
        tolerance = TOLERANCES[found.element_size()]
        found, expected, again = found.float(), expected.float(), again.float()
        is_random = (again - expected).norm() > tolerance * expected.norm() / 10
        error = (found.norm() - expected.norm()).abs() if is_random else (found - expected).norm()
        # A random result with few elements, such as a row's mean, has a random norm too.
        tolerance += 3 / math.sqrt(found.numel()) if is_random else 0
        if not error <= tolerance * expected.norm():
            sys.exit(f"result {index} differs from eager's by {error / expected.norm():.2g}")


def capture(call: Call, device: str) -> Call:
    import torch

    for _ in range(3):
        call()
    if device != "cuda":
        return call
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        call()
    replay: Call = graph.replay
    return replay


def time_named_case(
    names: Collection[str], time_case: Callable[[str, str, Timer], None], description: str | None
) -> None:
    """The command line of a script that has cases of its own."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("name", choices=names)
    parser.add_argument("--device", choices=["cuda", "sim"], required=True)
    parser.add_argument("--lock", type=Path, required=True, help="a file that all jobs share")
    options = parser.parse_args()
    timer = Timer(options.name, options.lock, options.device == "sim")
    time_case(options.name, options.device, timer)


def time_in_torch(workload: workloads.Workload, device: str, timer: Timer) -> None:
    import fusion
    import in_torch
    import torch

    memory = "cuda" if device == "cuda" else "cpu"

    def create(shape: list[int], name: str) -> Any:
        dtype = getattr(torch, TYPE_NAMES[name])
        if name == "bf16":
            return torch.randn(shape, device=memory).to(dtype)
        # These are scales, amaxes, labels and seeds.
        return (torch.rand(shape, device=memory) * 7 + 0.5).to(dtype)

    ours = fusion.compile(workload.text, device=device)
    eager = getattr(in_torch, workload.name)
    copies = [[create(*each) for each in workload.get_arguments()] for _ in range(COPIES)]
    results = ours(*copies[0])
    compare(results if isinstance(results, tuple) else [results], lambda: eager(*copies[0]))

    def bind(function: Callable[..., Any]) -> list[Call]:
        return [functools.partial(function, *arguments) for arguments in copies]

    halves = [torch.zeros(workload.count_bytes() // 8, device=memory) for _ in range(2)]
    contenders = {"fusion": [capture(call, device) for call in bind(ours)], "python": bind(ours)}
    peers: dict[str, list[Call]] = {
        "copy": [functools.partial(halves[0].copy_, halves[1])],
        "eager": bind(eager),
        "compile": bind(torch.compile(eager, fullgraph=True, dynamic=False)),
    }
    for name, calls in peers.items():
        try:
            contenders[name] = [capture(call, device) for call in calls]
        except Exception as error:
            print(f"{name} is not timed: {error!s:.300}")
    timer.report(contenders, lambda _: torch.cuda.synchronize() if device == "cuda" else None)


def time_in_jax(workload: workloads.Workload, device: str, timer: Timer) -> None:
    # XLA makes graphs of its own accord, but by default only of longer programs.
    os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + " --xla_gpu_graph_min_graph_size=1"
    import in_jax
    import jax

    def create(shape: list[int], name: str) -> Any:
        values = jax.random.uniform(jax.random.key(math.prod(shape)), shape)
        return values.astype(TYPE_NAMES[name].replace("int64", "int32"))

    # Asking for the device by name keeps JAX from falling back to the CPU in silence.
    with jax.default_device(jax.devices("cuda" if device == "cuda" else "cpu")[0]):
        function = jax.jit(getattr(in_jax, workload.name))
        copies = [[create(*each) for each in workload.get_arguments()] for _ in range(COPIES)]
        for arguments in copies:
            shapes = [list(result.shape) for result in jax.block_until_ready(function(*arguments))]
            if shapes != [shape for shape, _ in workload.get_results()]:
                sys.exit(f"the results have the shapes {shapes}, which are not the workload's")
        calls = [functools.partial(function, *arguments) for arguments in copies]
        timer.report({"jax": calls}, jax.block_until_ready)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("framework", choices=["torch", "jax"], help="Fusion is timed with torch")
    parser.add_argument("name", help="the workload's")
    parser.add_argument("program", type=Path)
    parser.add_argument("--check", type=Path, required=True, help="it again, with fewer rows")
    parser.add_argument("--device", choices=["cuda", "sim"], required=True)
    parser.add_argument("--lock", type=Path, required=True, help="a file that all jobs share")
    options = parser.parse_args()
    workload = workloads.Workload(options.name, options.program.read_text())
    timer = Timer(options.name, options.lock, options.device == "sim")
    if options.framework == "jax":
        return time_in_jax(workload, options.device, timer)
    check = ["fusion-run", options.check, f"--device={options.device}", "--check"]
    done = subprocess.run(check, capture_output=True, text=True)
    # Where FP8 is requantized, one flipped code moves a whole row. Eager's results judge those.
    if done.returncode and "the check was inconclusive" not in done.stderr:
        raise SystemExit(done.stderr)
    print(done.stderr, end="")
    time_in_torch(workload, options.device, timer)


if __name__ == "__main__":
    main()
