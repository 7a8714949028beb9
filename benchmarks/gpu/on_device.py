"""Tests, sanitizes and times Fusion on a GPU, from the GPU pack. See docs/gpu-pack.md."""

import argparse
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import workloads

import tools

HERE = Path(__file__).resolve().parent
PACK = HERE.parents[1]
PEERS = {"copy": "Copy", "eager": "PyTorch eager", "jax": "JAX", "compile": "torch.compile"}
SANITIZER_SHRINK, REHEARSAL_SHRINK = 64, 512


class Stage:
    """A share of the time that is left. What a stage does not use goes to later ones."""

    def __init__(self, title: str, end: float, share: float) -> None:
        print(f"\n{title}", flush=True)
        self.end = time.monotonic() + (end - time.monotonic()) * share
        self.has_failed = False

    def run(self, command: list[str], text: str = "") -> str:
        """Returns the output, or as much of it as there was when the time ran out."""
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True, start_new_session=True
        )
        try:
            output, _ = process.communicate(text, max(self.end - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            output, _ = process.communicate()
            print(f"out of time: {' '.join(command)}", flush=True)
        self.has_failed |= process.returncode != 0
        return output


def run_tests(end: float, device: str) -> bool:
    stage = Stage("Tests", end, 0.25)
    print(stage.run([str(PACK / "run"), f"--device={device}"]), end="")
    return not stage.has_failed


def sanitize(end: float, device: str) -> bool:
    stage = Stage("compute-sanitizer", end, 0.3)
    folders = [os.environ["PATH"], os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin"]
    sanitizer = shutil.which("compute-sanitizer", path=os.pathsep.join(folders))
    if not sanitizer:
        print("skipped: it is neither on PATH nor in the CUDA toolkit")
        return True
    for tool in ("memcheck", "racecheck"):
        for workload in workloads.load_all(SANITIZER_SHRINK):
            if time.monotonic() >= stage.end:
                print(f"out of time before {tool} on {workload.name}")
                return False
            # Only our kernels have this suffix; cuBLASLt's are slow to check, and not ours.
            checked = [
                sanitizer,
                f"--tool={tool}",
                "--error-exitcode=1",
                "--kernel-name=regex=_kernel$",
            ]
            output = stage.run([*checked, "fusion-run", "-", f"--device={device}"], workload.text)
            findings = [line for line in output.splitlines() if line.startswith("=====")]
            print(f"{tool} {workload.name}:", *findings[1:20], sep="\n  ", flush=True)
    return not stage.has_failed


def time_fusion(stage: Stage, device: str, shrink: int) -> dict[str, float]:
    times = {}
    for workload in workloads.load_all(shrink):
        command = ["fusion-run", "-", f"--device={device}", "--report=-", "--bench"]
        report = json.loads(stage.run(command, workload.text) or "{}")
        if "median_ms" in report:
            times[workload.name] = report["median_ms"]
    return times


def time_all(end: float, device: str, python: str) -> bool:
    shrink, peer_device, calls = (
        (1, "cuda", 51) if device == "cuda" else (REHEARSAL_SHRINK, "cpu", 3)
    )
    stage = Stage("Timing Fusion", end, 0.45)
    ours = time_fusion(stage, device, shrink)
    theirs = {}
    for index, (peer, title) in enumerate(PEERS.items()):
        # Compiling takes the last peer longest, so it gets the most.
        share = 1 if peer == "compile" else 1 / (len(PEERS) - index + 1)
        command = [python, str(HERE / "time_peer.py"), peer, peer_device, str(shrink), str(calls)]
        lines = Stage(f"Timing {title}", end, share).run(command).splitlines()
        theirs[peer] = {name: float(figure) for name, figure in map(str.split, lines)}

    table = tools.Table("Workload", "Fusion", *PEERS.values())
    for workload in workloads.load_all():
        mine = ours.get(workload.name)
        cells = []
        for times in theirs.values():
            other = times.get(workload.name)
            ratio = f" ({other / mine:.2f}×)" if other and mine else ""
            cells.append(f"{other:.3f}{ratio}" if other else "")
        table.add(f"`{workload.name}`", f"{mine:.3f}" if mine else "", *cells)
    print(f"\nMilliseconds, and the ratio to Fusion's. A blank was not timed.\n\n{table}")
    if device != "cuda":
        print("\nThis was a rehearsal on a few rows: the peers' times are the CPU's.")
    return not stage.has_failed


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("--device", choices=["cuda", "sim"], default="cuda")
    parser.add_argument("--minutes", type=float, default=8, help="the time limit (default: 8)")
    parser.add_argument("--python", default=sys.executable, help="one that has PyTorch and JAX")
    options = parser.parse_args()
    # The margin is for ending the last process and printing.
    end = time.monotonic() + options.minutes * 60 * 0.98
    os.environ["PATH"] = os.pathsep.join([str(PACK / "bin"), os.environ["PATH"]])
    outcomes = {
        "the tests": run_tests(end, options.device),
        "compute-sanitizer": sanitize(end, options.device),
        "timing": time_all(end, options.device, options.python),
    }
    failed = [name for name, has_passed in outcomes.items() if not has_passed]
    print(f"\nFailed or unfinished: {', '.join(failed)}" if failed else "\nNothing failed.")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
