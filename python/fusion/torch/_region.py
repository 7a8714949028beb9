"""A stretch of a PyTorch graph that runs as one program."""

import functools
import operator
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch

from .. import _devices, _function, _native
from .._arrays import resolve_lazy_tensor
from ._builder import Builder, Type, Value
from ._checks import raise_if_bad
from ._layout import Layout
from ._shapes import Symbols
from ._symbolic import to_python

NO_SYMBOLS = Symbols(torch.fx.Graph())


def spell_tuple(items: Iterable[str]) -> str:
    return f"({''.join(f'{each}, ' for each in items)})"


def spell_layouts(layouts: Iterable[Layout]) -> str:
    pairs = ((each.shape, each.strides) for each in layouts)
    return spell_tuple(spell_tuple(spell_tuple(map(to_python, x)) for x in pair) for pair in pairs)


class Instance(NamedTuple):
    """A region at the values of its graph's symbols."""

    symbols: Sequence[Any]
    executable: _native.Executable
    # Each input's place among the program's arguments, and its shape, strides and type.
    inputs: list[tuple[int, tuple[int, ...], tuple[int, ...], torch.dtype]]
    # For each other argument, its place and what makes it.
    extras: list[tuple[int, Callable[[], torch.Tensor]]]
    allocators: list[Callable[[], torch.Tensor]]


class Region:
    """Built with `read` and a rule for each op, closed with `compile`, and then called."""

    def __init__(
        self, device: torch.device, choice: str | None, symbols: Symbols = NO_SYMBOLS
    ) -> None:
        self.__name__ = "fusion_region"
        self.device, self._symbols = device, symbols
        self.runs_on = _devices.choose(choice, str(device))
        self._is_gpu = device.type == "cuda"
        self.builder = Builder(self._is_gpu and torch.backends.cuda.matmul.fp32_precision == "tf32")
        # By their place among the program's arguments.
        self._inputs: dict[int, Layout] = {}

    def read(self, layout: Layout) -> Value:
        """The next input. It is read where it lies, whatever the order of its axes."""
        is_expanded = 0 in layout.strides
        layout = layout.make_dense(list(range(len(layout.shape))) if is_expanded else None)
        self._inputs[len(self.builder.arguments)] = layout
        order = layout.get_order()
        stored = Type(tuple(layout.shape[axis] for axis in order), layout.dtype)
        inverse = sorted(range(len(order)), key=order.__getitem__)
        return self.builder.transpose(self.builder.add_argument(stored), inverse)

    def compile(
        self, results: Sequence[tuple[Value, Layout]], updates: Sequence[tuple[int, Value]] = ()
    ) -> None:
        """Each result gets the strides that PyTorch's op would give it, so views of it hold.

        `updates` has new values for some of the inputs, which are numbered as they were read.
        """
        builder, results = self.builder, list(results)
        self._messages = tuple(check.message for check in builder.checks)
        if self._messages:
            outcomes = builder.concat([x for check in builder.checks for x in check.values], 0)
            results.append((outcomes, Layout(outcomes.shape, (1,), outcomes.dtype, self.device)))
        places = list(self._inputs)
        self._updated = [(index, places[index]) for index, _ in updates]
        donors = {len(results) + i: place for i, (_, place) in enumerate(self._updated)}
        written = [*results, *((value, self._inputs[places[i]]) for i, value in updates)]
        stored = [builder.transpose(value, layout.get_order()) for value, layout in written]
        self.text, carriers = builder.finish(stored, donors)
        self._seeds, self._scalars = builder.seeds, {i: x.dtype for i, x in builder.scalars.items()}
        self._orders = {index: layout.get_order() for index, layout in self._inputs.items()}
        self._padding = [0] * len(carriers)
        self._result_types = [layout.dtype for _, layout in results]

        # One function of the symbols gives all the numbers that a call needs.
        shapes = [spell_tuple(map(to_python, each.shape)) for each in builder.arguments]
        numbers = spell_tuple(
            [
                spell_tuple([*shapes, *(f"({size}, 0)" for size in carriers)]),
                spell_layouts(self._inputs.values()),
                spell_layouts(layout.make_dense() for _, layout in results),
                spell_tuple(to_python(each.number) for each in builder.scalars.values()),
            ]
        )
        del self.builder

        self._program = _function.load(self.text, "", self.runs_on)
        self._get_numbers = self._symbols.make_function(numbers)
        # Regions with equal keys can take each other's place.
        self.key = self.text, numbers, self.device, self._messages, *self._seeds, *self._scalars
        self._instance = self._instantiate(tuple(self._symbols.examples))

    @property
    def executable(self) -> _native.Executable:
        return self._instance.executable

    def _instantiate(self, symbols: Sequence[Any]) -> Instance:
        shapes, inputs, outputs, scalars = self._get_numbers(symbols)
        device, partial = self.device, functools.partial
        # On the CPU this skips PyTorch's dispatcher, as Inductor's code does.
        allocate = self._allocate if self._is_gpu else torch._C._dynamo.guards._empty_strided_cpu
        extras: list[tuple[int, Callable[[], torch.Tensor]]] = [
            (index, partial(torch.randint, 2**62, (2,), device=device)) for index in self._seeds
        ]
        for (index, dtype), number in zip(self._scalars.items(), scalars, strict=True):
            extras.append((index, partial(torch.full, (), number, dtype=dtype, device=device)))
        return Instance(
            symbols,
            self._program.bind(shapes),
            [
                (index, shape, strides, x.dtype)
                for (index, x), (shape, strides) in zip(self._inputs.items(), inputs, strict=True)
            ],
            sorted(extras, key=operator.itemgetter(0)),
            [
                partial(allocate, shape, strides, dtype)
                for (shape, strides), dtype in zip(outputs, self._result_types, strict=True)
            ],
        )

    def _allocate(self, shape: Any, strides: Any, dtype: torch.dtype) -> torch.Tensor:
        return torch.empty_strided(shape, strides, dtype=dtype, device=self.device)

    def _conform(self, tensor: torch.Tensor, shape: Any, dtype: torch.dtype) -> torch.Tensor:
        """An input that is not as it was traced, but for its strides."""
        if (tensor.shape, tensor.device) != (shape, self.device):
            raise RuntimeError(
                f"an op gave {Layout.of(tensor)}, but was traced to give {shape} on {self.device}"
            )
        # Some of PyTorch's kernels give another type than their traces do.
        return resolve_lazy_tensor(tensor).to(dtype)

    def _allocate_workspace(self, size: int) -> tuple[torch.Tensor, int]:
        workspace = torch.empty(size, dtype=torch.uint8, device=self.device)
        return workspace, workspace.data_ptr()

    def _update(
        self,
        executable: _native.Executable,
        inputs: Sequence[torch.Tensor],
        tensors: list[torch.Tensor],
        addresses: list[int],
        strides: dict[int, Sequence[int]],
        stream: int,
    ) -> None:
        """Runs with the inputs that it updates as its last results."""

        def run(targets: list[torch.Tensor]) -> None:
            given = dict(strides)
            for result, (_, place) in enumerate(self._updated, len(addresses)):
                target = targets[result - len(addresses)]
                if place in strides:
                    given[result] = [target.stride(axis) for axis in self._orders[place]]
            written = [target.data_ptr() for target in targets]
            executable.run(addresses + written, given, self._allocate_workspace, stream)

        targets = [tensors[place] for _, place in self._updated]
        try:
            run(targets)
        except ValueError:
            # PyTorch does not trace again for inputs that come to overlap. Nothing was written.
            targets = [torch.empty_like(target) for target in targets]
            run(targets)
        for (index, _), target in zip(self._updated, targets, strict=True):
            if target is not inputs[index]:
                inputs[index].data.copy_(target)

    def __call__(self, *inputs: torch.Tensor, symbols: Sequence[Any] = ()) -> list[torch.Tensor]:
        instance = self._instance
        if symbols != instance.symbols:
            self._instance = instance = self._instantiate(symbols)
        _, executable, expected, extras, allocators = instance

        # This list keeps any copy alive until its last use has been queued.
        tensors = list(inputs)
        for index, make in extras:
            tensors.insert(index, make())
        addresses = [tensor.data_ptr() for tensor in tensors]
        strides: dict[int, Sequence[int]] = {}
        for index, shape, dense_strides, dtype in expected:
            tensor = tensors[index]
            if (
                tensor.stride() != dense_strides
                or tensor.shape != shape
                or tensor.dtype is not dtype
                or tensor.is_neg()
                or not addresses[index]
            ):
                tensors[index] = tensor = self._conform(tensor, shape, dtype)
                addresses[index] = tensor.data_ptr()
                strides[index] = [tensor.stride(axis) for axis in self._orders[index]]

        addresses += self._padding
        outputs = []
        for allocate in allocators:
            outputs.append(output := allocate())
            addresses.append(output.data_ptr())
        stream = 0
        if self._is_gpu:
            # As Inductor's code does: making a Stream object takes longer than all the rest.
            stream = torch._C._cuda_getCurrentRawStream(self.device.index)
            if torch.cuda.is_current_stream_capturing():
                executable.keep_loaded()
        if self._updated:
            self._update(executable, inputs, tensors, addresses, strides, stream)
        else:
            executable.run(addresses, strides, self._allocate_workspace, stream)
        if self._messages:
            raise_if_bad(outputs.pop(), self._messages)
        return outputs
