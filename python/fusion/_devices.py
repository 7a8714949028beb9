"""Chooses and opens devices."""

import functools
import re

from . import _capi, _native


def check_choice(choice: str | None) -> None:
    if choice is not None and not re.fullmatch(r"auto|cpu|cuda|sim(:sm_\d+)?", str(choice)):
        raise ValueError(
            f"the device is {choice!r}, but must be 'auto', 'cpu', 'cuda', 'sim' or such as "
            "'sim:sm_80'"
        )


def choose(choice: str | None, memory: str) -> str:
    """The device that runs a call whose arrays lie in `memory`: "cpu", "cuda:0" and so on."""
    is_host = memory == "cpu"
    if not is_host and not memory.startswith("cuda"):
        raise ValueError(f"the arrays are on {memory}, but must be on the CPU or a CUDA GPU")
    if choice not in (None, "auto") and is_host == (choice == "cuda"):
        raise ValueError(f"the device is {choice!r}, but the arrays are on {memory}")
    return choice if choice and choice.startswith("sim") else memory


@functools.cache
def open_device(name: str) -> _native.Device:
    kind, _, detail = name.partition(":")
    number = int(detail.removeprefix("sm_") or 0)
    if kind == "sim":
        return _native.Device(_capi.SIMULATOR, architecture=number)
    return _native.Device(_capi.CUDA if kind == "cuda" else _capi.CPU, ordinal=number)
