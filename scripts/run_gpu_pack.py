"""Runs Fusion's execution tests from the GPU pack."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import gpu
import run_tests

PACK = Path(__file__).resolve().parents[1]


def main() -> int:
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument(
        "--device",
        choices=["cuda", "sim"],
        default="cuda",
        help="where kernels run (default: cuda)",
    )
    device = parser.parse_args().device
    if device == "cuda" and not gpu.find_architecture():
        sys.exit("error: the CUDA driver is missing or finds no GPU; --device=sim needs neither")

    # The tests run from a copy: the pack may be read-only, and RUN lines split paths at spaces.
    with tempfile.TemporaryDirectory(prefix="fusion-") as folder:
        source, build = Path(folder, "source"), Path(folder, "build")
        shutil.copytree(PACK, source, ignore=shutil.ignore_patterns("bin", "lib", "lit"))
        (build / "test").mkdir(parents=True)
        (build / "test" / "lit.site.cfg.py").write_text(
            f"config.build_dir = {str(build)!r}\n"
            f"config.tool_dirs = [{str(PACK / 'bin')!r}]\n"
            f"lit_config.load_config(config, {str(source / 'test' / 'lit.cfg.py')!r})\n"
        )
        suites = {f"device={device}": build / "test" / "Execution"}
        return run_tests.run(PACK / "lit" / "run_lit.py", suites)


if __name__ == "__main__":
    sys.exit(main())
