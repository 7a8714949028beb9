"""Runs a command on (matrix, vector) at several row counts. Equal rows must give equal bits."""

import json
import random
import struct
import subprocess
import sys

KINDS = 3

scratch, width, row_counts, *command = sys.argv[1:]
width = int(width)
gauss = random.Random(0).gauss
kinds = [struct.pack(f"<{width}f", *(gauss(1, 2) for _ in range(width))) for _ in range(KINDS)]
# For each result and each kind of row, the bits that it first had.
seen = {}
for rows in map(int, row_counts.split(",")):
    end = 4 * width * rows
    header = json.dumps(
        {
            "arg0": {"dtype": "F32", "shape": [rows, width], "data_offsets": [0, end]},
            "arg1": {"dtype": "F32", "shape": [width], "data_offsets": [end, end + 4 * width]},
        }
    ).encode()
    with open(f"{scratch}.in", "wb") as file:
        file.write(struct.pack("<Q", len(header)) + header)
        file.writelines(kinds[row % KINDS] for row in [*range(rows), 0])
    subprocess.run([*command, f"--inputs={scratch}.in", f"--output={scratch}.out"], check=True)
    with open(f"{scratch}.out", "rb") as file:
        results = json.loads(file.read(*struct.unpack("<Q", file.read(8))))
        data = file.read()
    for name, result in results.items():
        begin, end = result["data_offsets"]
        size = (end - begin) // rows
        for row in range(rows):
            bits = data[begin + row * size : begin + (row + 1) * size]
            assert seen.setdefault((name, row % KINDS), bits) == bits, (name, row, rows)
assert seen
