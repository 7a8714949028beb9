"""Reads the training example's table: both losses fall, and FP8 stays beside bf16."""

import sys

rows = [[float(cell) for cell in line.split()] for line in sys.stdin.readlines()[1:]]
_, fp8, bf16, scales = zip(*rows, strict=True)
print(fp8, bf16, scales, sep="\n")
assert fp8[-1] < fp8[0] / 4 and bf16[-1] < bf16[0] / 4
assert all(abs(a - b) < 0.05 * b for a, b in zip(fp8, bf16, strict=True))
# The state is carried: as the gradients shrink, their scale grows.
assert scales[-1] > 1.5 * scales[0] > 1000
