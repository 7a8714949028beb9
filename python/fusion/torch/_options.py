"""What `torch.compile(..., options=...)` may say."""

from dataclasses import dataclass, field
from typing import Any

from .. import _devices
from .._native import Settings

NAMES = ("batch_invariant", "constant_weights", "device", "dots", "tune")


@dataclass(frozen=True)
class Options:
    device: str | None = None
    settings: Settings = field(default_factory=Settings)
    constant_weights: bool = False
    # Not the user's: whether the graph has a backward pass, or is one.
    is_training: bool = False

    @staticmethod
    def parse(given: dict[str, Any] | None) -> "Options":
        given = dict(given or {})
        if unknown := sorted(set(given) - set(NAMES)):
            raise ValueError(f"unknown options {unknown}; the only ones are {', '.join(NAMES)}")
        device, constant_weights = given.pop("device", None), given.pop("constant_weights", False)
        _devices.check_choice(device)
        if not isinstance(constant_weights, bool):
            raise TypeError(f"constant_weights is {constant_weights!r}, but must be a bool")
        return Options(device, Settings(**given), constant_weights)
