"""Chooses and opens devices."""

import contextlib
import ctypes
import functools
import sys
from pathlib import Path

from . import _native

# Each comes after those that it needs.
NVIDIA_LIBRARIES = (
    "libnvrtc.so.13",
    "libnvJitLink.so.13",
    "libcublasLt.so.13",
    "libcublas.so.13",
    "libcusparse.so.12",
    "libcusolver.so.12",
)


def check_choice(choice: str | None) -> None:
    if choice not in (None, "auto", "cpu", "cuda", "sim"):
        raise ValueError(f"the device is {choice!r}, but must be 'auto', 'cpu', 'cuda' or 'sim'")


def choose(choice: str | None, memory: str) -> str:
    """The device that runs a call whose arrays lie in `memory`: "cpu", "cuda:0" and so on."""
    is_host = memory == "cpu"
    if not is_host and not memory.startswith("cuda"):
        raise ValueError(f"the arrays are on {memory}, but must be on the CPU or a CUDA GPU")
    if choice not in (None, "auto") and is_host == (choice == "cuda"):
        raise ValueError(f"the device is {choice!r}, but the arrays are on {memory}")
    return "sim" if choice == "sim" else memory


def load_pip_libraries(names: tuple[str, ...]) -> None:
    """Loads what NVIDIA's pip packages have, so that the runtime then finds it by name."""
    for name in names:
        paths = (Path(folder, "nvidia", "cu13", "lib", name) for folder in sys.path)
        if path := next(filter(Path.is_file, paths), None):
            # The runtime looks elsewhere too, and reports a library that it needs and lacks.
            with contextlib.suppress(OSError):
                ctypes.CDLL(str(path))


@functools.cache
def open_device(name: str) -> _native.Device:
    if name == "cpu":
        return _native.Device.open_cpu()
    if name == "sim":
        load_pip_libraries(NVIDIA_LIBRARIES[:1])
        library = Path(_native.__file__).with_name("libFusionSimulator.so")
        return _native.Device.open_simulator(str(library))
    load_pip_libraries(NVIDIA_LIBRARIES)
    return _native.Device.open_gpu(int(name.partition(":")[2] or 0))
