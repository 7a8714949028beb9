"""Times batched Cholesky and eigh on the CPU against torch.linalg, and prints a table.

Both sides get the same matrices and the same number of threads, and take turns. A time is the best
of the rounds' medians. Fusion's factors and eigenvalues are held to PyTorch's.
"""

import argparse
import json
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy
import torch

SHAPES = [(16384, 4), (4096, 8), (1024, 16), (256, 32), (64, 64), (16, 128), (4, 512)]
TYPES = {"f32": torch.float32, "f64": torch.float64}
PEERS = {"cholesky": torch.linalg.cholesky_ex, "eigh": torch.linalg.eigh}
ROUNDS = 2


def write_program(op: str, batch: int, n: int, element: str) -> str:
    matrices, info = f"tensor<{batch}x{n}x{n}x{element}>", f"tensor<{batch}xi32>"
    values = [f"tensor<{batch}x{n}x{element}>"] if op == "eigh" else []
    results = [*values, matrices, info]
    names, types = ", ".join(f"%{i}" for i in range(len(results))), ", ".join(results)
    return f"""
        func.func @main(%a: {matrices}) -> ({types}) {{
          {names} = fusion.{op} %a {{lower}} : ({matrices}) -> ({types})
          return {names} : {types}
        }}"""


def read_first_result(path: Path, like: torch.Tensor) -> torch.Tensor:
    data = bytearray(path.read_bytes())
    start = 8 + int.from_bytes(data[:8], "little")
    begin, end = json.loads(data[8:start])["result0"]["data_offsets"]
    return torch.frombuffer(data[start + begin : start + end], dtype=like.dtype).view(like.shape)


def time_peer(call: Callable[[torch.Tensor], object], a: torch.Tensor) -> float:
    times: list[float] = []
    while len(times) < 5 or sum(times) < 150:
        start = time.perf_counter()
        call(a)
        times.append(1e3 * (time.perf_counter() - start))
    return statistics.median(times)


def compare(tool: Path, op: str, a: torch.Tensor, element: str) -> tuple[float, float]:
    """Returns Fusion's time and PyTorch's, in milliseconds."""
    program = write_program(op, a.shape[0], a.shape[1], element)
    expected = PEERS[op](a)[0]
    ours, theirs = [], []
    with tempfile.TemporaryDirectory() as folder:
        source, output, report = (Path(folder, name) for name in ("a.npy", "out", "report"))
        numpy.save(source, a.numpy())
        command = [str(tool), "-", "--device=cpu", f"--threads={torch.get_num_threads()}"]
        command += ["--bench", f"--input={source}", f"--output={output}", f"--report={report}"]
        for _ in range(ROUNDS):
            subprocess.run(command, input=program, text=True, check=True, stdout=subprocess.DEVNULL)
            tolerance = 200 * torch.finfo(a.dtype).eps * float(expected.abs().max())
            found = read_first_result(output, expected)
            torch.testing.assert_close(found, expected, rtol=0, atol=tolerance)
            ours.append(json.loads(report.read_text())["median_ms"])
            theirs.append(time_peer(PEERS[op], a))
    return min(ours), min(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default_tool = Path(__file__).resolve().parents[1] / "build" / "bin" / "fusion-run"
    parser.add_argument("--tool", type=Path, default=default_tool)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    torch.manual_seed(0)

    columns = [(op, element) for op in PEERS for element in TYPES]
    print(f"PyTorch {torch.__version__}, {options.threads} threads. Fusion's ms (speed-up):\n")
    print("| Matrices | " + " | ".join(f"`{op}` {element}" for op, element in columns) + " |")
    print("|---|" + "--:|" * len(columns))
    for batch, n in SHAPES:
        cells = []
        for op, element in columns:
            x = torch.randn(batch, n, n, dtype=TYPES[element])
            a = x @ x.mT / n + torch.eye(n, dtype=x.dtype)
            ours, theirs = compare(options.tool, op, a, element)
            cells.append(f"{ours:.3g} ({theirs / ours:.2f}×)")
        print(f"| {batch} × {n} × {n} | " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    main()
