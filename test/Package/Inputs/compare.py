"""Checks that two safetensors files have the same tensors, with nearly the same floats."""

import json
import struct
import sys
from pathlib import Path

# The part's code, and the error as a share of the largest value. tf32 sets that of F32.
INEXACT = {"F64": ("d", 1e-10), "F32": ("f", 2e-3), "C64": ("f", 1e-4)}


def read(path):
    data = Path(path).read_bytes()
    start = 8 + int.from_bytes(data[:8], "little")
    return json.loads(data[8:start]), data[start:]


(header, expected), (other, found) = map(read, sys.argv[1:])
assert header and header == other
for name, tensor in header.items():
    a, b = (data[slice(*tensor["data_offsets"])] for data in (expected, found))
    if a != b:
        code, share = INEXACT[tensor["dtype"]]
        a, b = ([value for (value,) in struct.iter_unpack(code, data)] for data in (a, b))
        limit = share * max(map(abs, a))
        assert all(abs(x - y) <= limit for x, y in zip(a, b, strict=True)), (name, a, b)
