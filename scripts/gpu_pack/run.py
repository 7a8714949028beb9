"""Installs the pack's wheel in a temporary folder, and tests and times it on this machine's GPU."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PACK = Path(__file__).resolve().parents[2]
sys.dont_write_bytecode = True
sys.path += [str(PACK / "scripts"), str(PACK / "benchmarks/gpu")]

import gpu  # noqa: E402
import jobs  # noqa: E402
from stages import STAGES, Setting  # noqa: E402

# Each process that has PyTorch takes about this much.
BYTES_PER_WORKER = 3 << 30


def count_workers() -> int:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(min(len(os.sched_getaffinity(0)), memory // BYTES_PER_WORKER), 1)


def install(setting: Setting) -> None:
    """The pack may be read-only, and the tests' commands split paths at spaces."""
    shutil.copytree(PACK, setting.source, ignore=shutil.ignore_patterns("*.whl"))
    subprocess.check_call(["chmod", "-R", "u+w", setting.source])
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    pip += ["--root-user-action=ignore", "--no-index", "--no-deps", f"--target={setting.site}"]
    subprocess.check_call([*pip, *PACK.glob("*.whl")])

    sys.path.append(str(setting.site))
    from _fusion_launcher import find_nvidia_folders

    def prepend(variable: str, *folders: str | Path) -> None:
        paths = [*map(str, folders), os.environ.get(variable, "")]
        os.environ[variable] = os.pathsep.join(filter(None, paths))

    prepend("PYTHONPATH", setting.site)
    prepend("PATH", setting.site / "bin")
    os.environ.setdefault("FUSION_LIBRARY_PATH", os.pathsep.join(find_nvidia_folders()))
    os.environ |= {
        "FUSION_CACHE_DIR": str(setting.source / "cache"),
        "HF_HUB_OFFLINE": "1",
        "PYTHONUNBUFFERED": "1",
        # Jobs share the cores and the GPU's memory.
        "OMP_WAIT_POLICY": "passive",
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }


def main() -> int:
    start = time.monotonic()
    parser = argparse.ArgumentParser(prog="run", description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"of {', '.join(STAGES)} (default: tests)")
    parser.add_argument("--device", choices=["cuda", "sim"], default="cuda")
    parser.add_argument("--minutes", type=float, default=9, help="for each stage (default: 9)")
    parser.add_argument(
        "--summaries",
        type=Path,
        default=Path(),
        help="the folder for STAGE.txt (default: this one)",
    )
    options = parser.parse_args()
    if unknown := set(options.stages) - STAGES.keys():
        parser.error(f"there is no stage {unknown.pop()!r}")
    architecture = gpu.find_architecture() if options.device == "cuda" else None
    if options.device == "cuda" and not architecture:
        sys.exit("error: the CUDA driver is missing or finds no GPU; --device=sim needs neither")
    options.summaries.mkdir(parents=True, exist_ok=True)
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit("stopped"))

    has_passed = True
    with tempfile.TemporaryDirectory(prefix="fusion-") as temporary:
        folder = Path(temporary)
        setting = Setting(
            options.device, architecture, count_workers(), folder / "source", folder / "site"
        )
        install(setting)
        for name in options.stages or ["tests"]:
            stage = STAGES[name](setting)
            # The margin is for ending the jobs and cleaning up.
            deadline = start + options.minutes * 60 * 0.98
            jobs.run(stage, setting.workers, deadline, options.summaries / f"{name}.txt", folder)
            print(f"\n{stage.summarize()}", end="", flush=True)
            has_passed &= stage.has_passed()
            start = time.monotonic()
    return 0 if has_passed else 1


if __name__ == "__main__":
    sys.exit(main())
