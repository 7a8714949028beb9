"""Times whole models on the CPU, beside the runtimes that people use. See docs/performance.md."""

import argparse
import sys
from pathlib import Path

CHART = Path(__file__).resolve().parents[2] / "docs" / "model-performance.svg"


def main() -> int:
    parts, formats = ["llm", "encoder", "decoder"], ["bf16", "int8", "int4"]
    parser = argparse.ArgumentParser(prog="./dev bench-models", description=__doc__)
    parser.add_argument(
        "--part", action="append", choices=parts, help="only this part, and no chart"
    )
    parser.add_argument("--weights", action="append", choices=formats, help="only this format")
    parser.add_argument("--chart", type=Path, default=CHART)
    arguments = parser.parse_args()
    chosen, is_met = arguments.part or parts, {}

    if "llm" in chosen:
        import against_llama_cpp

        is_met["llm"], rates = against_llama_cpp.run(arguments.weights or formats)
    if {"encoder", "decoder"} & set(chosen):
        import unchanged

        if "encoder" in chosen:
            is_met["encoder"], times = unchanged.run_encoder()
        if "decoder" in chosen:
            is_met["decoder"] = unchanged.run_decoder()
    if not arguments.part and not arguments.weights:
        import chart

        chart.draw(rates, times, arguments.chart)
    if misses := [part for part in is_met if not is_met[part]]:
        print(f"\nThese parts miss their targets: {', '.join(misses)}")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
