"""Finds the GPU that `fusion-run --device=cuda` would use."""

import ctypes

COMPUTE_CAPABILITY_MAJOR = 75
COMPUTE_CAPABILITY_MINOR = 76


def find_architecture() -> int | None:
    """Returns 90 for an sm_90 GPU, and so on, or None if there is no GPU.

    This asks the driver, so that a fault in Fusion cannot pass for a missing GPU.
    """
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    device, major, minor = ctypes.c_int(), ctypes.c_int(), ctypes.c_int()
    failed = (
        driver.cuInit(0)
        or driver.cuDeviceGet(ctypes.byref(device), 0)
        or driver.cuDeviceGetAttribute(ctypes.byref(major), COMPUTE_CAPABILITY_MAJOR, device)
        or driver.cuDeviceGetAttribute(ctypes.byref(minor), COMPUTE_CAPABILITY_MINOR, device)
    )
    return None if failed else 10 * major.value + minor.value
