"""What a call needs of each array library.

An array's address is taken from its library, not through DLPack, whose exporters variously refuse
FP8 and bfloat16. DLPack serves the libraries that are not known here.
"""

import cmath
import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _devices
from ._capi import DTYPE_NAMES as DTYPE_NAMES

# The CPU writes fastest to whole cache lines, and JAX adopts only such memory.
HOST_ALIGNMENT = 64


class NumPy:
    """Also takes numbers, and the host arrays of other libraries."""

    is_mutable = True

    def adopt(self, value: Any, element: str) -> Any:
        """`value` as an array that shares its memory, if it has any."""
        if isinstance(value, np.ndarray | np.generic):
            # NumPy loads this module only for those who use it.
            if "numpy.ma" in sys.modules and isinstance(value, np.ma.MaskedArray):
                raise TypeError("it is a masked array; fill it, or pass its mask as an argument")
            return np.asarray(value)
        if isinstance(value, bool | int | float | complex):
            return self._adopt_number(value, element)
        if hasattr(value, "__dlpack__"):
            return np.from_dlpack(value)
        raise TypeError(f"it is a {type(value).__name__}, but must be an array or a number")

    def _adopt_number(self, number: complex, element: str) -> Any:
        """It may be rounded, but must not overflow or lose a part."""
        kinds: tuple[type, ...] = (bool, int, float, complex)
        dtype = self.get_dtype(element)
        needed = {"b": 0, "i": 1, "u": 1, "c": 3}.get(dtype.kind, 2)
        if not isinstance(number, kinds[: needed + 1]):
            raise TypeError(f"it is a {type(number).__name__}, but the program needs {dtype}")
        if needed == 1 and not np.iinfo(dtype).min <= int(number.real) <= np.iinfo(dtype).max:
            raise ValueError(f"{number} does not fit {dtype}")
        with np.errstate(all="ignore"):
            array = np.array(kinds[needed](number)).astype(dtype)
        stored = complex(array.item())
        if (cmath.isinf(stored), cmath.isnan(stored)) != (cmath.isinf(number), cmath.isnan(number)):
            raise ValueError(f"{number} does not fit {dtype}")
        return array

    def get_dtype(self, element: str) -> Any:
        name = DTYPE_NAMES[element]
        if name not in np.sctypeDict:
            import ml_dtypes

            return np.dtype(getattr(ml_dtypes, name))
        return np.dtype(name)

    def get_dtype_name(self, array: Any) -> str:
        return str(array.dtype.name)

    def get_memory(self, array: Any) -> str:
        return "cpu"

    def make_plain(self, array: Any, memory: str) -> Any:
        """`array` if an address in `memory` and strides describe it, or else such a copy."""
        if array.dtype.isnative and not any(each % array.itemsize for each in array.strides):
            return array
        return array.astype(array.dtype.newbyteorder("="), order="C")

    def get_address(self, array: Any) -> int:
        return int(array.ctypes.data)

    def get_strides(self, array: Any) -> Sequence[int] | None:
        """In elements, or None if it is row-major."""
        if array.flags.c_contiguous:
            return None
        return [each // array.itemsize for each in array.strides]

    def check_donor(self, array: Any) -> None:
        if not array.flags.writeable:
            raise ValueError("it is donated, but is read-only")

    def finish_donor(self, array: Any, plain: Any) -> Any:
        """Returns the result, once the call that updates `plain` has been queued."""
        if array is not plain:
            array[...] = plain
        return array

    def allocate(self, element: str, shape: Sequence[int], memory: str) -> Any:
        dtype = self.get_dtype(element)
        block = np.empty(math.prod(shape) * dtype.itemsize + HOST_ALIGNMENT, np.uint8)
        return np.ndarray(shape, dtype, block, -block.ctypes.data % HOST_ALIGNMENT)

    def take_scalar(self, scalar: Any, element: str) -> Any:
        """NumPy's array as one of this library's, which `make_plain` can move to a GPU."""
        return scalar

    def get_stream(self, memory: str) -> int:
        return 0

    def is_capturing(self, memory: str) -> bool:
        """Whether that stream records a CUDA graph."""
        return False

    def finish(self, results: list[Any], memory: str) -> list[Any]:
        """Hands over the results of a call that has been queued."""
        return results


def resolve_lazy_tensor(tensor: Any) -> Any:
    """PyTorch notes some negations, conjugations and zeros without storing them."""
    if tensor._is_zerotensor():
        return tensor.new_zeros(tensor.shape)
    return tensor.resolve_conj().resolve_neg()


class Torch(NumPy):
    def __init__(self) -> None:
        self.torch = sys.modules["torch"]

    def adopt(self, value: Any, element: str) -> Any:
        is_wrapper = type(value).__torch_dispatch__ is not self.torch.Tensor.__torch_dispatch__
        if is_wrapper or value.is_nested or value.layout != self.torch.strided:
            kind = type(value).__name__ if is_wrapper else "nested or sparse tensor"
            raise TypeError(f"it is a {kind}, but must be a plain tensor")
        return value

    def get_dtype(self, element: str) -> Any:
        return getattr(self.torch, DTYPE_NAMES[element])

    def get_dtype_name(self, array: Any) -> str:
        return str(array.dtype).removeprefix("torch.")

    def get_memory(self, array: Any) -> str:
        return str(array.device)

    def make_plain(self, array: Any, memory: str) -> Any:
        return resolve_lazy_tensor(array).to(memory)

    def get_address(self, array: Any) -> int:
        return int(array.data_ptr())

    def get_strides(self, array: Any) -> Sequence[int] | None:
        return None if array.is_contiguous() else array.stride()

    def check_donor(self, array: Any) -> None:
        tangent = self.torch.autograd.forward_ad.unpack_dual(array).tangent
        if array.grad_fn is not None or tangent is not None:
            raise ValueError(
                "it is donated, but has an autograd history, which would no longer hold; "
                "pass its detach() or a clone of that"
            )
        if array._is_zerotensor():
            raise ValueError("it is donated, but is read-only")

    def finish_donor(self, array: Any, plain: Any) -> Any:
        if array is not plain:
            array.detach().copy_(plain)
        # Autograd then notices if it had saved the old values.
        self.torch.autograd.graph.increment_version(array)
        return array.detach() if array.requires_grad else array

    def allocate(self, element: str, shape: Sequence[int], memory: str) -> Any:
        return self.torch.empty(shape, dtype=self.get_dtype(element), device=memory)

    def take_scalar(self, scalar: Any, element: str) -> Any:
        stored = self.torch.frombuffer(bytearray(scalar.tobytes()), dtype=self.get_dtype(element))
        return stored[0]

    def get_stream(self, memory: str) -> int:
        return 0 if memory == "cpu" else int(self.torch.cuda.current_stream(memory).cuda_stream)

    def is_capturing(self, memory: str) -> bool:
        return memory != "cpu" and bool(self.torch.cuda.is_current_stream_capturing())


class Jax(NumPy):
    """On the CPU, its arrays are viewed as NumPy's, and the results are handed back uncopied.

    On a GPU it keeps its stream to itself, so a call waits for its arguments and then for its end.
    """

    is_mutable = False

    def __init__(self) -> None:
        self.jax = sys.modules["jax"]

    def adopt(self, value: Any, element: str) -> Any:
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

    def make_plain(self, array: Any, memory: str) -> Any:
        if memory == "cpu":
            return super().make_plain(array, memory)
        with self.jax.enable_x64():
            return self.jax.device_put(array, self._get_device(memory))

    def get_address(self, array: Any) -> int:
        if isinstance(array, np.ndarray):
            return super().get_address(array)
        return int(array.block_until_ready().unsafe_buffer_pointer())

    def get_strides(self, array: Any) -> Sequence[int] | None:
        return super().get_strides(array) if isinstance(array, np.ndarray) else None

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


def describe_if_numpy(values: Sequence[Any]) -> list[Any] | None:
    """All that a call checks of them, if each is NumPy's array and no subclass."""
    if set(map(type, values)) != {np.ndarray}:
        return None
    return [(each.dtype, each.shape, each.flags.num) for each in values]


def find_library(value: Any) -> NumPy:
    if sys.modules.get("torch") and isinstance(value, sys.modules["torch"].Tensor):
        return Torch()
    if sys.modules.get("jax") and isinstance(value, sys.modules["jax"].Array):
        return Jax()
    return NumPy()
