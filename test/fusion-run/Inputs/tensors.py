"""Writes the tensor files that the tests read, or prints a .safetensors file."""

import json
import struct
import sys
from pathlib import Path


def write_npy(path, shape, values, descr="<f4", fortran_order=False):
    header = repr({"descr": descr, "fortran_order": fortran_order, "shape": shape})
    code = {"f4": "f", "f8": "d"}[descr[1:]]
    path.write_bytes(
        b"\x93NUMPY\1\0"
        + struct.pack("<H", len(header))
        + header.encode()
        + struct.pack(f"{descr[0]}{len(values)}{code}", *values)
    )


def write_safetensors(path, tensors):
    entries = {}
    data = b""
    for key, (shape, values) in tensors.items():
        start = len(data)
        data += struct.pack(f"<{len(values)}f", *values)
        offsets = [start, len(data)]
        entries[key] = {"dtype": "F32", "shape": shape, "data_offsets": offsets}
    header = json.dumps(entries).encode()
    path.write_bytes(struct.pack("<Q", len(header)) + header + data)


def create(folder):
    folder.mkdir(parents=True)
    x = ((2, 3), [1, 2, 3, 4, 5, 6])
    y = ((2, 3), [10, 20, 30, 40, 50, 60])
    tall = ((3, 2), x[1])
    write_npy(folder / "x.npy", *x)
    write_npy(folder / "a b:c.npy", (2, 3), [1, 4, 2, 5, 3, 6], ">f4", True)
    write_npy(folder / "double.npy", *x, descr="<f8")
    write_npy(folder / "tall.npy", *tall)
    write_npy(folder / "row.npy", (1, 3), [1, 2, 3])
    write_safetensors(folder / "model:1.safetensors", {"x": x, "dense/y:0": y})
    write_safetensors(folder / "all.safetensors", {"arg1": y, "tall": tall, "arg0": x})


def show(path):
    contents = path.read_bytes()
    start = 8 + struct.unpack_from("<Q", contents)[0]
    for key, entry in sorted(json.loads(contents[8:start]).items()):
        begin, end = entry["data_offsets"]
        values = struct.unpack_from(f"<{(end - begin) // 4}f", contents, start + begin)
        print(key, entry["dtype"], entry["shape"], list(values))


if __name__ == "__main__":
    {"create": create, "show": show}[sys.argv[1]](Path(sys.argv[2]))
