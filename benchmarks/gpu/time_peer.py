"""Times one peer on each workload, and prints a line for each as soon as it is known."""

import argparse
import math
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import workloads

sys.path.append(str(Path(__file__).resolve().parents[1] / "peers"))

# Each workload's tensors outgrow the L2 cache, and calls take turns between this many copies.
COPIES = 2
TYPE_NAMES = {"bf16": "bfloat16", "f32": "float32", "i32": "int32", "i64": "int32"}


def check_shapes(workload: workloads.Workload, results: Sequence[Any]) -> None:
    found = [list(result.shape) for result in results]
    if found != [shape for shape, _ in workload.get_results()]:
        raise ValueError(f"the results have the shapes {found}, which are not the workload's")


def time_on_host(call: Callable[[int], Any], calls: int, wait: Callable[[Any], Any]) -> float:
    """The mean of calls that queue up behind each other, in milliseconds."""
    start = time.perf_counter()
    for turn in range(calls - 1):
        call(turn)
    wait(call(calls - 1))
    return (time.perf_counter() - start) / calls * 1e3


def time_torch(workload: workloads.Workload, peer: str, device: str, calls: int) -> float:
    import in_torch
    import torch

    def create(shape: list[int], name: str) -> Any:
        return torch.rand(shape, device=device).to(getattr(torch, TYPE_NAMES[name]))

    function, types = getattr(in_torch, workload.name), workload.get_arguments()
    if peer == "copy":
        half = workload.count_bytes() // 8
        function, types = torch.Tensor.copy_, [([half], "f32")] * 2
    elif peer == "compile":
        function = torch.compile(function, fullgraph=True, dynamic=False)
    copies = [[create(*each) for each in types] for _ in range(COPIES)]
    for arguments in copies:
        results = function(*arguments)
    if peer != "copy":
        check_shapes(workload, results)
    if device == "cpu":
        return time_on_host(lambda turn: function(*copies[turn % COPIES]), calls, lambda _: None)

    events = [torch.cuda.Event(enable_timing=True) for _ in range(calls + 1)]
    for turn, event in enumerate(events):
        function(*copies[turn % COPIES])
        event.record()
    torch.cuda.synchronize()
    return float(statistics.median(map(torch.cuda.Event.elapsed_time, events, events[1:])))


def time_jax(workload: workloads.Workload, device: str, calls: int) -> float:
    import in_jax
    import jax

    def create(shape: list[int], name: str) -> Any:
        return jax.random.uniform(jax.random.key(math.prod(shape)), shape).astype(TYPE_NAMES[name])

    # Asking for the device by name keeps JAX from falling back to the CPU in silence.
    with jax.default_device(jax.devices(device)[0]):
        function = jax.jit(getattr(in_jax, workload.name))
        copies = [[create(*each) for each in workload.get_arguments()] for _ in range(COPIES)]
        for arguments in copies:
            check_shapes(workload, jax.block_until_ready(function(*arguments)))
        wait = jax.block_until_ready
        return time_on_host(lambda turn: function(*copies[turn % COPIES]), calls, wait)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["copy", "eager", "compile", "jax"])
    parser.add_argument("device", choices=["cuda", "cpu"])
    parser.add_argument("shrink", type=int, help="divides the number of rows")
    parser.add_argument("calls", type=int)
    options = parser.parse_args()
    for workload in workloads.load_all(options.shrink):
        try:
            if options.peer == "jax":
                milliseconds = time_jax(workload, options.device, options.calls)
            else:
                milliseconds = time_torch(workload, options.peer, options.device, options.calls)
        except ImportError as error:
            sys.exit(f"{options.peer} is not timed: {error}")
        except Exception as error:
            print(f"{options.peer} fails on {workload.name}: {error!s:.300}", file=sys.stderr)
        else:
            print(workload.name, milliseconds, flush=True)


if __name__ == "__main__":
    main()
