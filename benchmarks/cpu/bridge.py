"""Our programs and oneDNN's layer norm, as calls on PyTorch's tensors."""

import ctypes
import os
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor

ROOT = Path(__file__).resolve().parents[2]
TYPES = {
    "f32": torch.float32,
    "f16": torch.float16,
    "i8": torch.int8,
    "bf16": torch.bfloat16,
    "f8E4M3FN": torch.float8_e4m3fn,
    "f8E5M2": torch.float8_e5m2,
    "f8E8M0FNU": torch.float8_e8m0fnu,
}

library = ctypes.CDLL(str(ROOT / "build" / "lib" / "libFusionBenchmarkBridge.so"))
library.bridgeLoad.restype = library.bridgeLayerNorm.restype = ctypes.c_void_p
library.bridgeRead.restype = ctypes.c_void_p
library.bridgeRun.restype = ctypes.c_bool


class Call:
    """Always runs on the same arguments and results."""

    def __init__(self, arguments: Sequence[Tensor], results: Sequence[Tensor]) -> None:
        self.arguments, self.results = arguments, results
        addresses = [tensor.data_ptr() for tensor in (*arguments, *results)]
        self.buffers = (ctypes.c_void_p * len(addresses))(*addresses)
        self.handle = ctypes.c_void_p()

    def __call__(self, times: int = 1) -> Sequence[Tensor]:
        if not self.handle or not library.bridgeRun(self.handle, ctypes.c_int64(times)):
            raise RuntimeError("the call failed")
        return self.results

    def __del__(self) -> None:
        library.bridgeDestroy(self.handle)


class Program(Call):
    """A program with static shapes. Its arguments are random unless they are given."""

    def __init__(self, text: str, arguments: Sequence[Tensor] = (), dots: str = "auto") -> None:
        signature = re.search(r"@main\((.*?)\) -> (.*?)\{", text, re.DOTALL)
        assert signature
        super().__init__(
            arguments or [randomize(tensor) for tensor in allocate(signature[1])],
            allocate(signature[2]),
        )
        workspace = ctypes.c_uint64()
        with tempfile.NamedTemporaryFile("w") as file:
            print(text, file=file, flush=True)
            self.handle.value = library.bridgeLoad(
                os.fsencode(file.name), dots.encode(), self.buffers, ctypes.byref(workspace)
            )
        self.workspace_bytes = workspace.value
        self.tensor_bytes = sum(tensor.nbytes for tensor in (*self.arguments, *self.results))


class OneDnnLayerNorm(Call):
    def __init__(
        self, is_backward: bool, arguments: Sequence[Tensor], results: Sequence[Tensor]
    ) -> None:
        super().__init__(arguments, results)
        sizes = map(ctypes.c_int64, arguments[0].shape)
        self.handle.value = library.bridgeLayerNorm(is_backward, *sizes, self.buffers)


class Reader(Call):
    """Reads a word of each cache line of a tensor, on all cores."""

    def __init__(self, tensor: Tensor, streams: int) -> None:
        super().__init__([tensor], [])
        address = ctypes.c_void_p(tensor.data_ptr())
        self.handle.value = library.bridgeRead(
            address, *map(ctypes.c_int64, (tensor.nbytes // 8, streams))
        )


def allocate(types: str) -> list[Tensor]:
    return [
        torch.empty([int(size) for size in sizes.split("x")[:-1]], dtype=TYPES[element])
        for sizes, element in re.findall(r"tensor<((?:\d+x)*)(\w+)>", types)
    ]


def randomize(tensor: Tensor) -> Tensor:
    """A scalar is a scale. Other values repeat, with a period that no row has."""
    if tensor.dim() == 0:
        return tensor.fill_(8)
    period = (torch.randn(1000003) * (1 if tensor.is_floating_point() else 32)).to(tensor.dtype)
    for piece in tensor.view(-1).split(len(period)):
        piece.copy_(period[: len(piece)])
    return tensor
