"""A stretch of a PyTorch graph that runs as one program."""

import math
import operator
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from torch._C._dynamo.guards import TensorGuards

from .. import _devices, _function, _native
from .._arrays import resolve_lazy_tensor
from ._builder import SEED, SEED_LIMIT, Builder, HostScalar, Type, Value
from ._checks import raise_if_bad
from ._constants import ProgramsByWeights
from ._layout import Layout
from ._options import Options
from ._shapes import Symbols
from ._symbolic import to_python

NO_SYMBOLS = Symbols(torch.fx.Graph())
# A pause takes microseconds. So a region pauses only if it could save this many bytes.
LEAST_SAVING = 1 << 19
# With fewer arguments, making guards for each new size would not pay.
LEAST_GUARDED = 32


def spell_tuple(items: Iterable[str]) -> str:
    return f"({''.join(f'{each}, ' for each in items)})"


def spell_layouts(layouts: Iterable[Layout]) -> str:
    pairs = ((each.shape, each.strides) for each in layouts)
    return spell_tuple(spell_tuple(spell_tuple(map(to_python, x)) for x in pair) for pair in pairs)


def allocate_on(device: torch.device, shape: Any, strides: Any, dtype: torch.dtype) -> torch.Tensor:
    return torch.empty_strided(shape, strides, dtype=dtype, device=device)


class Instance(NamedTuple):
    """A region at the values of its graph's symbols."""

    symbols: Sequence[Any]
    shapes: _native.Shapes
    executable: _native.Executable
    # Each input's place among the program's arguments, and its shape, strides and type.
    inputs: list[tuple[int, tuple[int, ...], tuple[int, ...], torch.dtype]]
    # For each other argument, its place and what makes it.
    extras: list[tuple[int, Callable[[], torch.Tensor]]]
    allocators: list[Callable[[], torch.Tensor]]
    # Whether it takes memory as its steps need it.
    pauses: bool
    # Once a call's arguments were as expected: what recognizes such ones, without a Python loop.
    guards: list[TensorGuards]


class Region:
    """Built with `read` and a rule for each op, closed with `compile`, and then called."""

    def __init__(
        self, device: torch.device, options: Options, symbols: Symbols = NO_SYMBOLS
    ) -> None:
        self.__name__ = "fusion_region"
        self.device, self._symbols = device, symbols
        self.runs_on = _devices.choose(options.device, str(device))
        self._settings, self._is_training = options.settings, options.is_training
        self._is_gpu = device.type == "cuda"
        # On the CPU this skips PyTorch's dispatcher, as Inductor's code does.
        allocate_on_cpu = torch._C._dynamo.guards._empty_strided_cpu
        self._allocate = partial(allocate_on, device) if self._is_gpu else allocate_on_cpu
        self.builder = Builder(self._is_gpu and torch.backends.cuda.matmul.fp32_precision == "tf32")
        # By their place among the program's arguments.
        self._inputs: dict[int, Layout] = {}
        # Which of the inputs lie on the CPU, though the region does not.
        self._host_scalars: list[int] = []
        # And which are constant.
        self._weights: list[int] = []

    def read(self, layout: Layout, is_weight: bool = False) -> Value:
        """The next input. It is read where it lies, whatever the order of its axes."""
        is_expanded = 0 in layout.strides
        layout = layout.make_dense(list(range(len(layout.shape))) if is_expanded else None)
        self._inputs[len(self.builder.arguments)] = layout
        order = layout.get_order()
        if is_weight and self.runs_on == "cpu":
            self._weights.append(len(self._inputs) - 1)
        if layout.device != self.device:
            self._host_scalars.append(len(self._inputs) - 1)
            return HostScalar(**vars(self.builder.add_argument(layout.type)))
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
        self._failures = tuple((check.message, check.error) for check in builder.checks)
        if self._failures:
            outcomes = builder.concat([x for check in builder.checks for x in check.values], 0)
            results.append((outcomes, Layout(outcomes.shape, (1,), outcomes.dtype, self.device)))
        places = list(self._inputs)
        self._updated = [(index, places[index]) for index, _ in updates]
        donors = {len(results) + i: place for i, (_, place) in enumerate(self._updated)}
        written = [*results, *((value, self._inputs[places[i]]) for i, value in updates)]
        stored = [builder.transpose(value, layout.get_order()) for value, layout in written]
        self.text, carriers = builder.finish(stored, donors, [places[i] for i in self._weights])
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

        source = self.text, "", self.runs_on, self._settings
        self._program = _function.load(*source)
        self._by_weights = ProgramsByWeights(partial(_function.load_unshared, *source))
        self._get_numbers = self._symbols.make_function(numbers)
        # Regions with equal keys can take each other's place.
        self.key = (
            self.text,
            numbers,
            self.device,
            self._failures,
            *map(tuple, (self._seeds, self._scalars, self._host_scalars)),
        )
        self._instance = self._instantiate(tuple(self._symbols.examples))

    @property
    def executable(self) -> _native.Executable:
        return self._instance.executable

    def _instantiate(self, symbols: Sequence[Any]) -> Instance:
        shapes, inputs, outputs, scalars = self._get_numbers(symbols)
        device = self.device
        extras: list[tuple[int, Callable[[], torch.Tensor]]] = [
            (index, partial(torch.randint, SEED_LIMIT, SEED.shape, device=device))
            for index in self._seeds
        ]
        for (index, dtype), number in zip(self._scalars.items(), scalars, strict=True):
            extras.append((index, partial(torch.full, (), number, dtype=dtype, device=device)))
        executable = self._program.bind(shapes)
        types = self._result_types
        sizes = [math.prod(x[0]) * dtype.itemsize for x, dtype in zip(outputs, types, strict=True)]
        # Without saved tensors, little is held beside the workspace, which is shared out already.
        saving = executable.workspace_bytes * self._is_training + sum(sizes) - max(sizes, default=0)
        pauses = saving >= LEAST_SAVING and not self.runs_on.startswith("sim")
        return Instance(
            symbols,
            shapes,
            executable,
            [
                (index, shape, strides, x.dtype)
                for (index, x), (shape, strides) in zip(self._inputs.items(), inputs, strict=True)
            ],
            sorted(extras, key=operator.itemgetter(0)),
            [
                partial(self._allocate, shape, strides, dtype)
                for (shape, strides), dtype in zip(outputs, types, strict=True)
            ],
            pauses,
            [],
        )

    def _conform(self, tensor: torch.Tensor, shape: Any, dtype: torch.dtype) -> torch.Tensor:
        """An input that is not as it was traced, but for its strides."""
        if (tensor.shape, tensor.device) != (shape, self.device):
            raise RuntimeError(
                f"an op gave {Layout.of(tensor)}, but was traced to give {shape} on {self.device}"
            )
        # Some of PyTorch's kernels give another type than their traces do.
        return resolve_lazy_tensor(tensor).to(dtype)

    def _allocate_workspace(self, size: int) -> tuple[torch.Tensor, int]:
        workspace = self._allocate((size,), (1,), torch.uint8)
        return workspace, workspace.data_ptr()

    def _make_lender(
        self, instance: Instance, arguments: list[Any], outputs: list[Any]
    ) -> _native.Lender:
        first_result = len(arguments) + len(self._padding)
        loans: dict[int, torch.Tensor] = {}

        def lend(finished: list[int], needed: int, size: int) -> int:
            for each in finished:
                if each < len(arguments):
                    arguments[each] = None
                else:
                    loans.pop(each, None)
            if (result := needed - first_result) < len(outputs):
                outputs[result] = tensor = instance.allocators[result]()
            else:
                loans[needed] = tensor = self._allocate((size,), (1,), torch.uint8)
            return int(tensor.data_ptr())

        return lend

    def _update(
        self,
        run: Callable[..., None],
        originals: list[torch.Tensor],
        tensors: list[torch.Tensor],
        addresses: list[int],
        strides: dict[int, Sequence[int]],
    ) -> None:
        """Runs with the inputs that it updates as its last results."""

        def run_into(targets: list[torch.Tensor]) -> None:
            given = dict(strides)
            for result, (_, place) in enumerate(self._updated if strides else ()):
                if place in strides:
                    order = self._orders[place]
                    given[len(addresses) + result] = [targets[result].stride(i) for i in order]
            run(addresses + list(map(torch.Tensor.data_ptr, targets)), given)

        targets = [tensors[place] for _, place in self._updated]
        try:
            run_into(targets)
        except ValueError:
            # PyTorch does not trace again for inputs that come to overlap. Nothing was written.
            targets = [torch.empty_like(target) for target in targets]
            run_into(targets)
        if any(map(operator.is_not, originals, targets)):
            for original, target in zip(originals, targets, strict=True):
                if target is not original:
                    original.data.copy_(target)

    def _locate(
        self, instance: Instance, tensors: list[torch.Tensor]
    ) -> tuple[list[int], dict[int, Sequence[int]]]:
        """Makes the inputs into the program's arguments. Gives their addresses and odd strides."""
        for index in self._host_scalars:
            # Unlike a copy, this does not wait for the GPU.
            scalar = tensors[index]
            tensors[index] = torch.full((), scalar.item(), dtype=scalar.dtype, device=self.device)
        for index, make in instance.extras:
            tensors.insert(index, make())
        addresses = list(map(torch.Tensor.data_ptr, tensors))
        strides: dict[int, Sequence[int]] = {}
        if instance.guards and instance.guards[0].check(*tensors):
            return addresses + self._padding, strides
        for index, shape, dense_strides, dtype in instance.inputs:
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
        if len(tensors) >= LEAST_GUARDED and not strides and not instance.guards:
            shapes, steps = [list(x.shape) for x in tensors], [list(x.stride()) for x in tensors]
            instance.guards.append(
                TensorGuards(*tensors, dynamic_dims_sizes=shapes, dynamic_dims_strides=steps)
            )
        return addresses + self._padding, strides

    def __call__(self, tensors: list[Any], symbols: Sequence[Any] = ()) -> list[torch.Tensor]:
        """It takes the list of inputs over, so that each can go after its last use."""
        instance = self._instance
        if symbols != instance.symbols:
            self._instance = instance = self._instantiate(symbols)
        executable = instance.executable
        if self._weights:
            program = self._by_weights.get([tensors[index] for index in self._weights])
            executable = program.bind(instance.shapes)
        originals = self._updated and [tensors[index] for index, _ in self._updated]
        addresses, strides = self._locate(instance, tensors)

        outputs: list[Any] = []
        run: Any
        memory: Any
        if not instance.pauses:
            run, memory = executable.run, self._allocate_workspace
            for allocate in instance.allocators:
                outputs.append(output := allocate())
                addresses.append(output.data_ptr())
        else:
            outputs += [None] * len(instance.allocators)
            addresses += [0] * len(outputs)
            run, memory = executable.run_pausing, self._make_lender(instance, tensors, outputs)
        stream = 0
        if self._is_gpu:
            # As Inductor's code does: making a Stream object takes longer than all the rest.
            stream = torch._C._cuda_getCurrentRawStream(self.device.index)
            if torch.cuda.is_current_stream_capturing():
                executable.keep_loaded()
        if originals:
            self._update(
                lambda *call: run(*call, memory, stream), originals, tensors, addresses, strides
            )
        else:
            run(addresses, strides, memory, stream)
        tensors.clear()
        if instance.pauses:
            # It does not ask for empty ones.
            pairs = zip(outputs, instance.allocators, strict=True)
            outputs = [allocate() if output is None else output for output, allocate in pairs]
        if self._failures:
            raise_if_bad(outputs.pop(), self._failures)
        return outputs
