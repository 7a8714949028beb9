"""Prints what can be known of the CUDA kernels without a GPU. See docs/performance.md."""

import argparse
import sys

import compilation
import sweep
import workloads


def main() -> int:
    parts = {
        "workloads": lambda: [workloads.measure(arguments.workload)],
        "sweep": lambda: [sweep.measure_widths(arguments.width, arguments.quick)],
        "reductions": lambda: [sweep.measure_reductions()],
        "compilation": lambda: [compilation.measure_times(), compilation.count_variants()],
    }
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--part", action="append", choices=parts, help="only this part")
    parser.add_argument("--workload", action="append", default=[], help="only this workload")
    parser.add_argument("--width", action="append", default=[], type=int, help="only this width")
    parser.add_argument("--quick", action="store_true", help="sweep only 16384 rows on sm_90")
    arguments = parser.parse_args()

    misses = 0
    for part in arguments.part or parts:
        for table in parts[part]():
            print(table, end="\n\n", flush=True)
            misses += table.misses
    print(f"Figures in **bold** miss their target: {misses}. Nothing ran on a GPU.")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
