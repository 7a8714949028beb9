"""Assembles the GPU pack from a wheel and the tests. See docs/gpu-pack.md."""

import argparse
import re
import shutil
import subprocess
import sys
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1]
SOURCE_PATHS = [
    "LICENSE",
    "benchmarks/gpu",
    "benchmarks/peers",
    "benchmarks/workloads",
    "docs/gpu-pack.md",
    "examples",
    "scripts/gpu.py",
    "scripts/gpu_pack",
    "test/Execution",
    "test/Python",
    "test/Reference/integers.mlir",
    "test/lit.cfg.py",
]
LLVM_TOOLS = ["FileCheck", "not", "split-file"]
# What the wheel needs of the system too.
SYSTEM_LIBRARIES = re.compile(r"(ld-linux.*|lib(c|dl|m|pthread|rt|gcc_s|stdc\+\+))\.so\.\d+")
MAX_MEGABYTES = 60

RUN_SCRIPT = """#!/bin/sh
exec "${PYTHON:-python3}" "$(dirname "$(readlink -f "$0")")/scripts/gpu_pack/run.py" "$@"
"""
LIT_SCRIPT = """from lit.main import main

if __name__ == "__main__":
    main()
"""


def copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, destination, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copy(source, destination)


def find_libraries(binary: Path) -> dict[str, Path]:
    """Returns the shared libraries that a binary loads, other than the system's own."""
    listing = subprocess.check_output(["ldd", binary], text=True)
    found = re.findall(r"(\S+) => (.+?)(?: \(0x\w+\))?$", listing, re.MULTILINE)
    return {name: Path(path) for name, path in found if not SYSTEM_LIBRARIES.fullmatch(name)}


def copy_llvm_tool(source: Path, pack: Path) -> None:
    """Copies a tool that comes only dynamically linked, with the libraries that it uses."""
    tool = pack / "bin" / source.name
    copy(source, tool)
    # Debian links each tool to Z3, which none of these call and which would not fit.
    unused = subprocess.run(["ldd", "--unused", source], capture_output=True, text=True).stdout
    for name, path in find_libraries(source).items():
        if str(path) in unused:
            subprocess.check_call(["patchelf", "--remove-needed", name, tool])
        else:
            copy(path, pack / "lib" / name)
    # Unlike a RUNPATH, an RPATH also serves the libraries' own needs.
    subprocess.check_call(["patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib", tool])


def copy_lit(script: Path, pack: Path) -> None:
    # Debian keeps the package off Python's path, where only lit's own script finds it.
    query = f"import runpy; runpy.run_path({str(script)!r}); import lit; print(*lit.__path__)"
    package = subprocess.check_output([sys.executable, "-c", query], text=True).strip()
    copy(Path(package), pack / "lit" / "lit")
    (pack / "lit" / "run_lit.py").write_text(LIT_SCRIPT)


def check(pack: Path) -> None:
    for binary in pack.glob("bin/*"):
        for name, path in find_libraries(binary).items():
            if not path.resolve().is_relative_to(pack):
                sys.exit(f"error: {binary} needs {name}, which is not in the pack")
    megabytes = sum(path.stat().st_size for path in pack.rglob("*")) / 1e6
    if megabytes >= MAX_MEGABYTES:
        sys.exit(f"error: the pack has {megabytes:.1f} MB, but must stay under {MAX_MEGABYTES}")
    print(f"Made {pack} ({megabytes:.1f} MB). Copy it to a machine with a GPU, and start ./run.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pack", type=Path, help="the folder to make")
    parser.add_argument("wheel", type=Path)
    parser.add_argument("llvm_tools", type=Path, help="the folder that holds FileCheck")
    parser.add_argument("lit", type=Path, help="lit's script")
    arguments = parser.parse_args()
    if not shutil.which("patchelf"):
        sys.exit("error: the GPU pack needs patchelf, which is not on PATH")

    pack = arguments.pack.resolve()
    if pack.exists():
        shutil.rmtree(pack)
    copy(arguments.wheel, pack / arguments.wheel.name)
    for path in SOURCE_PATHS:
        copy(SOURCE / path, pack / path)
    for name in LLVM_TOOLS:
        copy_llvm_tool(arguments.llvm_tools / name, pack)
    copy_lit(arguments.lit, pack)
    (pack / "run").write_text(RUN_SCRIPT)
    (pack / "run").chmod(0o755)
    check(pack)


if __name__ == "__main__":
    main()
