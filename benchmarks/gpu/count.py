"""Prints what can be known of the CUDA kernels without a GPU. See docs/performance.md."""

import argparse
import sys

import blocks
import compilation
import estimates
import language_model
import sweep
import tensor_cores
import waves
import workloads

import tools

PARTS = (
    "workloads",
    "blocks",
    "dots",
    "llm",
    "sweep",
    "waves",
    "reductions",
    "estimates",
    "compilation",
)


def measure(part: str, options: argparse.Namespace) -> list[tools.Table]:
    if part == "workloads":
        return [workloads.measure(options.workload)]
    if part == "blocks":
        return [blocks.measure(), blocks.measure_recipes()]
    if part == "dots":
        return [tensor_cores.measure_workloads(), tensor_cores.measure_main_loop()]
    if part == "llm":
        return [language_model.measure()]
    if part == "sweep":
        return [sweep.measure_widths(options.width, options.quick)]
    if part == "waves":
        return [waves.measure()]
    if part == "estimates":
        return [estimates.measure()]
    if part == "reductions":
        return [sweep.measure_reductions(), sweep.measure_other_axes()]
    return [
        compilation.measure_times(),
        compilation.count_variants(),
        compilation.measure_growth(),
        compilation.measure_long_programs(),
    ]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="only this part")
    parser.add_argument("--workload", action="append", default=[], help="only this workload")
    parser.add_argument("--width", action="append", default=[], type=int, help="only this width")
    parser.add_argument("--quick", action="store_true", help="sweep only 16384 rows on sm_90")
    arguments = parser.parse_args()

    misses = 0
    for part in arguments.part or PARTS:
        for table in measure(part, arguments):
            print(table, end="\n\n", flush=True)
            misses += table.misses
    print(f"Figures in **bold** miss their target: {misses}. Nothing ran on a GPU.")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
