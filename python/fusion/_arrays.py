"""What a call needs of each array library.

An array's address is taken from its library, not through DLPack, whose exporters variously refuse
FP8 and bfloat16. DLPack serves the libraries that are not known here.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _devices

# Fusion's names for element types, and the name that all three libraries share.
DTYPE_NAMES = {
    "f64": "float64",
    "f32": "float32",
    "f16": "float16",
    "bf16": "bfloat16",
    "f8E4M3FN": "float8_e4m3fn",
    "f8E5M2": "float8_e5m2",
    "i64": "int64",
    "i32": "int32",
    "i8": "int8",
    "i1": "bool",
    "complex<f32>": "complex64",
    "complex<f64>": "complex128",
}
# The CPU writes fastest to whole cache lines, and JAX adopts only such memory.
HOST_ALIGNMENT = 64
GPU_ALIGNMENT = 16


class NumPy:
    can_write_in_place = True

    def adopt(self, value: Any, element: str) -> Any:
        if isinstance(value, bool | int | float | complex):
            return np.array(value).astype(self.get_dtype(element), casting="same_kind")
        if isinstance(value, np.ndarray | np.generic):
            return np.asarray(value)
        if hasattr(value, "__dlpack__"):
            return np.from_dlpack(value)
        raise TypeError(f"it is a {type(value).__name__}, but must be an array or a number")

    def get_dtype(self, element: str) -> Any:
        if element in ("bf16", "f8E4M3FN", "f8E5M2"):
            import ml_dtypes

            return np.dtype(getattr(ml_dtypes, DTYPE_NAMES[element]))
        return np.dtype(DTYPE_NAMES[element])

    def get_dtype_name(self, array: Any) -> str:
        return str(array.dtype.name)

    def get_memory(self, array: Any) -> str:
        return "cpu"

    def make_dense(self, array: Any, memory: str) -> Any:
        """`array` if it is row-major, aligned and in `memory`, or else such a copy."""
        return np.require(array, array.dtype.newbyteorder("="), ["C", "A"])

    def is_writable(self, array: Any) -> bool:
        return bool(array.flags.writeable)

    def overwrite(self, array: Any, values: Any) -> None:
        if array is not values:
            array[...] = values

    def get_address(self, array: Any) -> int:
        return int(array.ctypes.data)

    def allocate(self, element: str, shape: Sequence[int], memory: str) -> Any:
        dtype = self.get_dtype(element)
        block = np.empty(math.prod(shape) * dtype.itemsize + HOST_ALIGNMENT, np.uint8)
        return np.ndarray(shape, dtype, block, -block.ctypes.data % HOST_ALIGNMENT)

    def get_stream(self, memory: str) -> int:
        return 0

    def finish(self, results: list[Any], memory: str) -> list[Any]:
        """Hands over the results of a call that has been queued."""
        return results


class Torch(NumPy):
    def __init__(self) -> None:
        self.torch = sys.modules["torch"]

    def adopt(self, value: Any, element: str) -> Any:
        if isinstance(value, self.torch.Tensor):
            return value
        if isinstance(value, bool | int | float | complex):
            return self.torch.tensor(value, dtype=self.get_dtype(element))
        return self.torch.from_dlpack(super().adopt(value, element))

    def get_dtype(self, element: str) -> Any:
        return getattr(self.torch, DTYPE_NAMES[element])

    def get_dtype_name(self, array: Any) -> str:
        return str(array.dtype).removeprefix("torch.")

    def get_memory(self, array: Any) -> str:
        return str(array.device)

    def make_dense(self, array: Any, memory: str) -> Any:
        array = array.resolve_conj().resolve_neg().contiguous().to(memory)
        alignment = GPU_ALIGNMENT if array.is_cuda else array.element_size()
        return array.clone() if array.data_ptr() % alignment else array

    def is_writable(self, array: Any) -> bool:
        return True

    def overwrite(self, array: Any, values: Any) -> None:
        if array is not values:
            array.detach().copy_(values)
        # Autograd then notices if it had saved the old values.
        self.torch.autograd.graph.increment_version(array)

    def get_address(self, array: Any) -> int:
        return int(array.data_ptr())

    def allocate(self, element: str, shape: Sequence[int], memory: str) -> Any:
        return self.torch.empty(shape, dtype=self.get_dtype(element), device=memory)

    def get_stream(self, memory: str) -> int:
        return 0 if memory == "cpu" else int(self.torch.cuda.current_stream(memory).cuda_stream)


class Jax(NumPy):
    """On the CPU, its arrays are viewed as NumPy's, and the results are handed back uncopied.

    On a GPU it keeps its stream to itself, so a call waits for its arguments and then for its end.
    """

    can_write_in_place = False

    def __init__(self) -> None:
        self.jax = sys.modules["jax"]

    def adopt(self, value: Any, element: str) -> Any:
        if not isinstance(value, self.jax.Array):
            return super().adopt(value, element)
        if len(value.devices()) > 1:
            raise ValueError("it is spread over several devices")
        return np.asarray(value) if self.get_memory(value) == "cpu" else value

    def get_memory(self, array: Any) -> str:
        if isinstance(array, np.ndarray):
            return "cpu"
        (device,) = array.devices()
        return f"cuda:{device.local_hardware_id}" if device.platform == "gpu" else device.platform

    def _get_device(self, memory: str) -> Any:
        platform, _, ordinal = memory.partition(":")
        devices = self.jax.local_devices(backend=platform)
        return next(
            each for each in devices if not ordinal or each.local_hardware_id == int(ordinal)
        )

    def make_dense(self, array: Any, memory: str) -> Any:
        if memory == "cpu":
            return super().make_dense(array, memory)
        with self.jax.enable_x64():
            return self.jax.device_put(array, self._get_device(memory))

    def get_address(self, array: Any) -> int:
        if isinstance(array, np.ndarray):
            return super().get_address(array)
        return int(array.block_until_ready().unsafe_buffer_pointer())

    def allocate(self, element: str, shape: Sequence[int], memory: str) -> Any:
        if memory == "cpu":
            return super().allocate(element, shape, memory)
        with self.jax.enable_x64(), self.jax.default_device(self._get_device(memory)):
            return self.jax.numpy.empty(shape, self.get_dtype(element))

    def finish(self, results: list[Any], memory: str) -> list[Any]:
        if memory != "cpu":
            _devices.open_device(memory).synchronize()
            return results
        # Without this, JAX would narrow results of 64 bits.
        with self.jax.enable_x64():
            return list(self.jax.device_put(results, self._get_device(memory), may_alias=True))


def find_library(values: Sequence[Any]) -> NumPy:
    """That of the first PyTorch or JAX array, or else NumPy."""
    for value in values:
        if sys.modules.get("torch") and isinstance(value, sys.modules["torch"].Tensor):
            return Torch()
        if sys.modules.get("jax") and isinstance(value, sys.modules["jax"].Array):
            return Jax()
    return NumPy()
