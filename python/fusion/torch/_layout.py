"""How a tensor lies in memory."""

from dataclasses import dataclass, replace

import torch

from ._builder import Type
from ._symbolic import Size, get_example


@dataclass(frozen=True)
class Layout:
    """All that is known of a tensor before it exists."""

    shape: tuple[Size, ...]
    strides: tuple[Size, ...]
    dtype: torch.dtype
    device: torch.device

    @staticmethod
    def of(tensor: torch.Tensor) -> "Layout":
        return Layout(tuple(tensor.shape), tensor.stride(), tensor.dtype, tensor.device)

    @property
    def type(self) -> Type:
        return Type(self.shape, self.dtype)

    def get_order(self) -> list[int]:
        """The axes as they lie in memory, the outermost first. Those of size 1 stay in place."""
        moving = [axis for axis, size in enumerate(self.shape) if size not in (0, 1)]
        # Only a size that happens to be 1 gives two axes one stride, and is then the inner one.
        ranks = [
            (get_example(b), get_example(a)) for a, b in zip(self.shape, self.strides, strict=True)
        ]
        ordered = iter(sorted(moving, key=lambda axis: (-ranks[axis][0], ranks[axis][1] == 1)))
        return [next(ordered) if axis in moving else axis for axis in range(len(self.shape))]

    def make_dense(self, order: list[int] | None = None) -> "Layout":
        """With no gaps or overlaps, and by default the same order of axes."""
        strides = list(self.strides)
        stride: Size = 1
        for axis in reversed(order or self.get_order()):
            if order or self.shape[axis] not in (0, 1):
                strides[axis] = stride
                stride *= self.shape[axis] or 1
        return replace(self, strides=tuple(strides))

    def allocate(self) -> torch.Tensor:
        return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device=self.device)
