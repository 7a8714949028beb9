"""Trains the MLP of mlp.mlir in FP8 and in bf16, and prints the two losses side by side.

Each step is one call of fusion-run. Flags that this script doesn't know go to it.
"""

import argparse
import json
import math
import random
import shutil
import struct
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
BATCH, INPUTS, HIDDEN, OUTPUTS, HISTORY = 64, 32, 128, 16, 8


class Tensor(NamedTuple):
    """Row-major f32 values."""

    shape: list[int]
    data: bytes


def make_tensor(shape: list[int], values: list[float]) -> Tensor:
    return Tensor(shape, struct.pack(f"<{len(values)}f", *values))


def make_weights(rng: random.Random, rows: int, columns: int) -> Tensor:
    return make_tensor([rows, columns], [rng.gauss(0, rows**-0.5) for _ in range(rows * columns)])


def make_batch(rng: random.Random) -> list[Tensor]:
    """Fresh inputs. Each target is a smooth function of two of them."""
    x = [rng.gauss(0, 1) for _ in range(BATCH * INPUTS)]
    y = [math.tanh(a) + 0.5 * b for a, b in zip(x[::2], x[1::2], strict=True)]
    return [make_tensor([BATCH, INPUTS], x), make_tensor([BATCH, OUTPUTS], y)]


def save_arguments(path: Path, tensors: list[Tensor]) -> None:
    header, end = {}, 0
    for index, (shape, data) in enumerate(tensors):
        start, end = end, end + len(data)
        header[f"arg{index}"] = {"dtype": "F32", "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    path.write_bytes(struct.pack("<Q", len(text)) + text + b"".join(t.data for t in tensors))


def load_results(path: Path) -> list[Tensor]:
    file = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", file)[0]
    header = json.loads(file[8:start])
    entries = [header[f"result{index}"] for index in range(len(header))]
    return [Tensor(e["shape"], file[start:][slice(*e["data_offsets"])]) for e in entries]


def run_step(entry: str, arguments: list[Tensor], flags: list[str]) -> tuple[list[Tensor], float]:
    """Returns the next state, and the loss."""
    tool = shutil.which("fusion-run") or str(HERE.parents[1] / "build" / "bin" / "fusion-run")
    with tempfile.TemporaryDirectory() as folder:
        inputs, output = Path(folder, "in.safetensors"), Path(folder, "out.safetensors")
        save_arguments(inputs, arguments)
        files = [str(HERE / "mlp.mlir"), f"--inputs={inputs}", f"--output={output}"]
        command = [tool, *files, f"--entry={entry}", *flags]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        *state, loss = load_results(output)
    return state, struct.unpack("<f", loss.data)[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=40)
    options, flags = parser.parse_known_args()

    rng = random.Random(0)
    weights = [make_weights(rng, INPUTS, HIDDEN), make_weights(rng, HIDDEN, OUTPUTS)]
    scaling = [make_tensor([3, HISTORY], [0.0] * 3 * HISTORY), make_tensor([3], [1.0] * 3)]
    fp8_state, bf16_state = weights + 2 * scaling, weights
    print("step     fp8    bf16  gradient scale")
    for step in range(options.steps):
        batch = make_batch(rng)
        fp8_state, fp8_loss = run_step("fp8_step", fp8_state + batch, flags)
        bf16_state, bf16_loss = run_step("bf16_step", bf16_state + batch, flags)
        scale = struct.unpack("<3f", fp8_state[-1].data)[2]
        print(f"{step:4}  {fp8_loss:.4f}  {bf16_loss:.4f}  {scale:.4g}", flush=True)


if __name__ == "__main__":
    main()
