"""Runs a program on (matrix, vector) at several row counts; the first row must keep its bits."""

import json
import random
import struct
import subprocess
import sys

program, scratch, device, width, *row_counts = sys.argv[1:]
width = int(width)
row = struct.pack(f"<{width}f", *(random.Random(i).gauss(1, 2) for i in range(width)))
first_rows = set()
for rows in map(int, row_counts):
    end = len(row) * rows
    header = json.dumps(
        {
            "arg0": {"dtype": "F32", "shape": [rows, width], "data_offsets": [0, end]},
            "arg1": {"dtype": "F32", "shape": [width], "data_offsets": [end, end + len(row)]},
        }
    ).encode()
    with open(f"{scratch}.in.safetensors", "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header + row * (rows + 1))
    flags = [f"--inputs={scratch}.in.safetensors", f"--output={scratch}.out.safetensors"]
    subprocess.run(["fusion-run", program, device, *flags], check=True)
    with open(f"{scratch}.out.safetensors", "rb") as file:
        first_rows.add(file.read()[-end:][: len(row)])
assert len(first_rows) == 1
