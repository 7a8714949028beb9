"""Runs Fusion's execution tests from the GPU pack."""

import argparse
import sys
import tempfile
from pathlib import Path

import gpu
import run_tests

PACK = Path(__file__).resolve().parents[1]


def main() -> int:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument(
        "--device", choices=["cuda", "sim"], default="cuda", help="where kernels run (default: cuda)"
    )
    device = parser.parse_args().device
    if device == "cuda" and not gpu.find_architecture():
        sys.exit("error: the CUDA driver is missing or finds no GPU; --device=sim needs neither")

    # The pack may be read-only, and no run should find another's kernel cache.
    with tempfile.TemporaryDirectory(prefix="fusion-") as scratch:
        (Path(scratch) / "lit.site.cfg.py").write_text(
            f"config.build_dir = {scratch!r}\n"
            f"config.tool_dirs = [{str(PACK / 'bin')!r}]\n"
            f"lit_config.load_config(config, {str(PACK / 'test' / 'lit.cfg.py')!r})\n"
        )
        return run_tests.run(PACK / "lit" / "run_lit.py", {device: Path(scratch) / "Execution"})


if __name__ == "__main__":
    sys.exit(main())
