"""A program as a callable."""

import functools
import importlib
import operator
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from . import _arrays, _devices, _native

Shapes = tuple[tuple[int, ...], ...]


# A model's text takes as long to check as to load.
check_source = functools.lru_cache(maxsize=16)(_native.Source)


def load_unshared(
    text: str, entry: str, device: str, settings: _native.Settings
) -> _native.Program:
    return _native.Program(check_source(text, entry, settings), _devices.open_device(device))


# The kernel cache makes an evicted program quick to load again.
load = functools.lru_cache(maxsize=1024)(load_unshared)


@dataclass
class Argument:
    library: _arrays.NumPy
    array: Any
    # Whether the array is the caller's, rather than made from a number.
    is_given: bool


def run_on_plain_arrays(executable: _native.Executable, arrays: Sequence[Any]) -> Any:
    """They are NumPy's, and have passed all checks."""
    library, donors = _arrays.NumPy(), executable.donors
    addresses, results = [each.ctypes.data for each in arrays], []
    for index, (element, shape) in enumerate(executable.results):
        donor = donors.get(index)
        results.append(library.allocate(element, shape, "cpu") if donor is None else arrays[donor])
        addresses.append(results[-1].ctypes.data if donor is None else addresses[donor])

    def allocate(size: int) -> tuple[Any, int]:
        workspace = library.allocate("i8", [size], "cpu")
        return workspace, workspace.ctypes.data

    executable.run(addresses, {}, allocate, 0)
    return results[0] if len(results) == 1 else tuple(results)


class Function:
    """What `compile` returns. It is compiled on first use, and takes its sizes in each call."""

    def __init__(
        self, text: str, entry: str | None, device: str | None, settings: _native.Settings
    ) -> None:
        _devices.check_choice(device)
        self._text, self._entry, self._device = text, entry or "", device
        self._settings = settings
        self._source = check_source(text, self._entry, settings)
        self._arguments = self._source.arguments
        self._last_call: tuple[Shapes, str] | None = None
        self._programs: dict[str, _native.Program] = {}
        # Checking a model's arguments can take a tenth of a step. So if the last call's were
        # plain, this has their looks, and what runs on such ones.
        self._plain_call: tuple[list[Any], _native.Executable] | None = None

    def __call__(self, *arguments: Any) -> Any:
        """Returns the result, or a tuple if there are several, as arrays of the arguments' kind."""
        looks = _arrays.describe_if_numpy(arguments)
        if (known := self._plain_call) and known[0] == looks:
            return run_on_plain_arrays(known[1], arguments)
        self._plain_call = None
        if (jax := sys.modules.get("jax")) and any(
            isinstance(a, jax.core.Tracer) for a in arguments
        ):
            self._check_count(arguments)
            # JAX shares a program among all callers and shards, whose constants may differ.
            text = self._source.buffer[0].replace(b"fusion.constant", b"unused.constant")
            program = text, self._entry, self._device, self._settings
            return importlib.import_module("fusion.jax._traced").call(program, arguments)
        given = self._adopt(arguments)
        libraries = (each.library for each in given if type(each.library) is not _arrays.NumPy)
        library = next(libraries, _arrays.NumPy())
        memory = self._find_memory(given)
        shapes = tuple(tuple(each.array.shape) for each in given)
        device = _devices.choose(self._device, memory)
        executable = self._bind(shapes, device)
        self._last_call = shapes, device

        # Any other donor is left as it is, and the runtime copies it to a fresh result.
        updated = {
            result: index
            for result, index in executable.donors.items()
            if library.is_mutable and self._can_update(index, given[index], memory)
        }
        tensors = [
            self._make_plain(index, each, library, memory) for index, each in enumerate(given)
        ]
        tensors += [
            tensors[updated[index]]
            if index in updated
            else (library, library.allocate(*each, memory))
            for index, each in enumerate(executable.results)
        ]
        strides = {
            index: found
            for index, (owner, array) in enumerate(tensors)
            if (found := owner.get_strides(array))
        }
        # JAX frees memory without regard to our stream, so this lives until `finish` has waited.
        workspaces = []

        def allocate(size: int) -> tuple[Any, int]:
            workspaces.append(library.allocate("i8", [size], memory))
            return workspaces[-1], library.get_address(workspaces[-1])

        addresses = [owner.get_address(array) for owner, array in tensors]
        if library.is_capturing(memory):
            executable.keep_loaded()
        executable.run(addresses, strides, allocate, library.get_stream(memory))

        if looks and not strides and all(map(operator.is_, arguments, (x for _, x in tensors))):
            self._plain_call = looks, executable
        results = [array for _, array in tensors[len(given) :]]
        for result, index in updated.items():
            results[result] = given[index].library.finish_donor(given[index].array, results[result])
        results = library.finish(results, memory)
        return results[0] if len(results) == 1 else tuple(results)

    def cuda(self, *examples: Any, arch: str = "sm_90") -> str:
        """The kernels' source, for an array or a shape for each argument, or the last call's."""
        return self._source.emit_cuda(self._get_shapes(examples), arch)

    def report(self, *examples: Any) -> dict[str, Any]:
        """The steps and their costs, as `fusion-run --report` gives them. Shapes are as above."""
        device = self._last_call[1] if self._last_call else self._device
        device = "cpu" if device in (None, "auto") else device
        return self._bind(self._get_shapes(examples), device).get_report()

    def _bind(self, shapes: Shapes, device: str) -> _native.Executable:
        if device not in self._programs:
            # Another function of the same text may be given other constants.
            get = load_unshared if self._source.has_constants else load
            self._programs[device] = get(self._text, self._entry, device, self._settings)
        return self._programs[device].bind(shapes)

    def _get_shapes(self, examples: Sequence[Any]) -> Shapes:
        if examples:
            self._check_count(examples)
            return tuple(
                tuple(each if isinstance(each, tuple | list) else getattr(each, "shape", ()))
                for each in examples
            )
        if self._last_call:
            return self._last_call[0]
        if any(size < 0 for _, shape in self._arguments for size in shape):
            raise ValueError(
                "the program has a '?', so it needs an array or a shape for each argument"
            )
        return tuple(tuple(shape) for _, shape in self._arguments)

    def _check_count(self, arguments: Sequence[Any]) -> None:
        given, needed = len(arguments), len(self._arguments)
        if given != needed:
            raise TypeError(f"the call has {given} arguments, but the program has {needed}")

    def _adopt(self, values: Sequence[Any]) -> list[Argument]:
        self._check_count(values)
        given = []
        for index, (value, (element, _)) in enumerate(zip(values, self._arguments, strict=True)):
            library = _arrays.find_library(value)
            try:
                array = library.adopt(value, element)
            except (ValueError, OverflowError) as error:
                raise ValueError(f"argument {index}: {error}") from error
            except (TypeError, BufferError) as error:
                raise TypeError(f"argument {index}: {error}") from error
            found, needed = library.get_dtype_name(array), _arrays.DTYPE_NAMES[element]
            if found != needed:
                raise TypeError(f"argument {index} is {found}, but the program needs {needed}")
            given.append(Argument(library, array, hasattr(value, "__dlpack__")))
        return given

    def _find_memory(self, given: list[Argument]) -> str:
        """As in PyTorch, a scalar on the CPU goes with arrays anywhere."""
        memories = [(each.library.get_memory(each.array), each.array.ndim) for each in given]
        places = {memory for memory, rank in memories if rank > 0 or memory != "cpu"}
        if len(places) > 1:
            raise ValueError(f"the arguments are on several devices: {', '.join(sorted(places))}")
        return places.pop() if places else "cpu"

    def _can_update(self, index: int, donor: Argument, memory: str) -> bool:
        if not (donor.is_given and donor.library.is_mutable):
            return False
        try:
            donor.library.check_donor(donor.array)
        except ValueError as error:
            raise ValueError(f"argument {index}: {error}") from None
        if memory != "cpu" and type(donor.library) is _arrays.NumPy:
            raise ValueError(f"argument {index} is donated, but is not on {memory}")
        return True

    def _make_plain(
        self, index: int, given: Argument, library: _arrays.NumPy, memory: str
    ) -> tuple[_arrays.NumPy, Any]:
        """An array in `memory` with the argument's values, and its library."""
        if memory != "cpu" and type(given.library) is _arrays.NumPy:
            scalar = given.library.make_plain(given.array, "cpu")
            scalar = library.take_scalar(scalar, self._arguments[index][0])
            return library, library.make_plain(scalar, memory)
        return given.library, given.library.make_plain(given.array, memory)


def compile(
    text: str,
    *,
    entry: str | None = None,
    device: str | None = None,
    dots: str = "auto",
    batch_invariant: bool = False,
    tune: bool | str = False,
) -> Function:
    """Checks a program's text, and returns a function that runs it.

    By default a call runs where its arrays are. With `device="sim"`, arrays on the CPU take the
    CUDA path, through the simulator. The other options are as the tools' flags.
    """
    return Function(text, entry, device, _native.Settings(dots, batch_invariant, tune))
