"""Writes f32 values at, just under and just over each rounding boundary of a narrow format."""

import struct
import sys

# The bits of the exponent and of the fraction, and the largest finite value's code.
FORMATS = {
    "bf16": (8, 7, 0x7F7F),
    "f16": (5, 10, 0x7BFF),
    "f8E4M3FN": (4, 3, 0x7E),
    "f8E5M2": (5, 2, 0x7B),
}
exponent_bits, fraction_bits, largest = FORMATS[sys.argv[1]]


def decode(code):
    exponent, fraction = divmod(code, 2**fraction_bits)
    significand = fraction + (2**fraction_bits if exponent else 0)
    return significand * 2.0 ** (max(exponent, 1) - 2 ** (exponent_bits - 1) + 1 - fraction_bits)


words = [0x7F800000, 0x7F7FFFFF, 1]
for code in range(largest + 1):
    exact, tie = struct.unpack(
        "<2I", struct.pack("<2f", decode(code), (decode(code) + decode(code + 1)) / 2)
    )
    words += [exact, tie - 1, tie, tie + 1]
words += [word | 0x80000000 for word in words]

header = repr({"descr": "<f4", "fortran_order": False, "shape": (len(words),)}).encode()
with open(sys.argv[2], "wb") as file:
    file.write(b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header)
    file.write(struct.pack(f"<{len(words)}I", *words))
