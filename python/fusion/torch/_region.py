"""A stretch of a PyTorch graph that runs as one program."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from .. import _devices, _function
from .._arrays import resolve_lazy_tensor
from ._builder import Builder, Type, Value


@dataclass(frozen=True)
class Layout:
    """All that is known of a tensor before it exists."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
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
        moving = [axis for axis, size in enumerate(self.shape) if size > 1]
        ordered = iter(sorted(moving, key=lambda axis: -self.strides[axis]))
        return [next(ordered) if axis in moving else axis for axis in range(len(self.shape))]

    def make_dense(self) -> "Layout":
        """With the same order of axes, but no gaps or overlaps."""
        strides, stride = list(self.strides), 1
        for axis in reversed(self.get_order()):
            if self.shape[axis] > 1:
                strides[axis] = stride
                stride *= self.shape[axis]
        return Layout(self.shape, tuple(strides), self.dtype, self.device)

    def allocate(self) -> torch.Tensor:
        return torch.empty_strided(self.shape, self.strides, dtype=self.dtype, device=self.device)

    def get_allocator(self) -> Callable[[], torch.Tensor]:
        """As `allocate`, but on the CPU it skips PyTorch's dispatcher, as Inductor's code does."""
        if self.device.type != "cpu":
            return self.allocate
        allocate = torch._C._dynamo.guards._empty_strided_cpu
        return functools.partial(allocate, self.shape, self.strides, self.dtype)


class Region:
    """Built with `read` and a rule for each op, closed with `compile`, and then called."""

    def __init__(self, device: torch.device, choice: str | None) -> None:
        self.__name__ = "fusion_region"
        self.device = device
        self.runs_on = _devices.choose(choice, str(device))
        is_gpu = device.type == "cuda"
        self.builder = Builder(is_gpu and torch.backends.cuda.matmul.fp32_precision == "tf32")
        # By their place among the program's arguments, which include the seeds.
        self._inputs: dict[int, Layout] = {}

    def read(self, layout: Layout) -> Value:
        """The next input. It is read where it lies, whatever the order of its axes."""
        if 0 in layout.strides:
            strides = torch._prims_common.make_contiguous_strides_for(layout.shape)
            layout = Layout(layout.shape, tuple(strides), layout.dtype, layout.device)
        self._inputs[len(self.builder.arguments)] = layout.make_dense()
        order = layout.get_order()
        stored = Type(tuple(layout.shape[axis] for axis in order), layout.dtype)
        inverse = sorted(range(len(order)), key=order.__getitem__)
        return self.builder.transpose(self.builder.add_argument(stored), inverse)

    def compile(self, results: Sequence[tuple[Value, Layout]]) -> None:
        """Each result gets the strides that PyTorch's op would give it, so views of it hold."""
        stored = [self.builder.transpose(value, layout.get_order()) for value, layout in results]
        self.text = self.builder.finish(stored)
        shapes = tuple(argument.shape for argument in self.builder.arguments)
        self.executable = _function.load(self.text, "", shapes, self.runs_on)
        self._allocators = [layout.make_dense().get_allocator() for _, layout in results]
        self._seeds = self.builder.seeds
        self._is_gpu = self.device.type == "cuda"
        del self.builder

    def _conform(self, tensor: torch.Tensor, layout: Layout) -> torch.Tensor:
        """An input that is not as it was traced, but for its strides."""
        if (tensor.shape, tensor.device) != (layout.shape, self.device):
            raise RuntimeError(f"an op gave {Layout.of(tensor)}, but was traced to give {layout}")
        # Some of PyTorch's kernels give another type than their traces do.
        return resolve_lazy_tensor(tensor).to(layout.dtype)

    def _allocate_workspace(self, size: int) -> tuple[torch.Tensor, int]:
        workspace = torch.empty(size, dtype=torch.uint8, device=self.device)
        return workspace, workspace.data_ptr()

    def __call__(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        # This list keeps any copy alive until its last use has been queued.
        tensors = list(inputs)
        for index in self._seeds:
            tensors.insert(index, torch.randint(2**62, (2,), device=self.device))
        addresses = [tensor.data_ptr() for tensor in tensors]
        strides: dict[int, Sequence[int]] = {}
        for index, layout in self._inputs.items():
            tensor = tensors[index]
            if (
                tensor.stride() != layout.strides
                or tensor.shape != layout.shape
                or tensor.dtype is not layout.dtype
                or tensor.is_neg()
                or not addresses[index]
            ):
                tensors[index] = tensor = self._conform(tensor, layout)
                addresses[index] = tensor.data_ptr()
                strides[index] = [tensor.stride(axis) for axis in layout.get_order()]
        outputs = []
        for allocate in self._allocators:
            outputs.append(output := allocate())
            addresses.append(output.data_ptr())
        # As Inductor's code does: making a Stream object takes longer than all the rest.
        stream = torch._C._cuda_getCurrentRawStream(self.device.index) if self._is_gpu else 0
        self.executable.run(addresses, strides, self._allocate_workspace, stream)
        return outputs
