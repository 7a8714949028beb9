"""Fusion in PyTorch: `torch.compile(model, backend="fusion")`, and an FP8 linear layer."""

from ._backend import Explanation, backend, explain
from ._fp8 import Fp8Linear

__all__ = ["Explanation", "Fp8Linear", "backend", "explain"]
