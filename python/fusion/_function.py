"""A program as a callable."""

import functools
from collections.abc import Sequence
from typing import Any

from . import _arrays, _devices, _native

Shapes = tuple[tuple[int, ...], ...]


# The kernel cache makes an evicted executable quick to load again.
@functools.lru_cache(maxsize=1024)
def load(text: str, entry: str, shapes: Shapes, device: str) -> _native.Executable:
    return _native.Executable(_native.Source(text, entry), shapes, _devices.open_device(device))


class Function:
    """What `compile` returns. It is compiled for each set of shapes on first use."""

    def __init__(self, text: str, entry: str | None = None, device: str | None = None) -> None:
        _devices.check_choice(device)
        self._text, self._entry, self._device = text, entry or "", device
        self._arguments = _native.Source(text, self._entry).parse_arguments()
        self._last_call: tuple[Shapes, str] | None = None

    def __call__(self, *arguments: Any) -> Any:
        """Returns the result, or a tuple if there are several, as arrays of the arguments' kind."""
        library = _arrays.find_library(arguments)
        given = self._adopt(library, arguments)
        memory = self._find_memory(library, given)
        shapes = tuple(tuple(array.shape) for array in given)
        device = _devices.choose(self._device, memory)
        executable = load(self._text, self._entry, shapes, device)
        self._last_call = shapes, device

        arrays = [library.make_dense(array, memory) for array in given]
        donors = executable.donors
        for index in donors.values():
            if library.can_write_in_place:
                self._check_donor(library, given[index], arrays, index)
            else:
                arrays[index] = arrays[index].copy()
        results = [
            arrays[donors[index]] if index in donors else library.allocate(*each, memory)
            for index, each in enumerate(executable.results)
        ]
        workspace = library.allocate("i8", [executable.workspace_bytes], memory)
        addresses = [library.get_address(array) for array in arrays + results]
        executable.execute(addresses, library.get_address(workspace), library.get_stream(memory))
        if library.can_write_in_place:
            for result, index in donors.items():
                library.overwrite(given[index], results[result])
                results[result] = given[index]
        results = library.finish(results, memory)
        return results[0] if len(results) == 1 else tuple(results)

    def cuda(self, *examples: Any, arch: str = "sm_90") -> str:
        """The kernels' source, for an array or a shape for each argument, or the last call's."""
        source = _native.Source(self._text, self._entry)
        return source.emit_cuda(self._get_shapes(examples), arch)

    def report(self, *examples: Any) -> dict[str, Any]:
        """The steps and their costs, as `fusion-run --report` gives them. Shapes are as above."""
        device = self._last_call[1] if self._last_call else self._device
        device = "cpu" if device in (None, "auto") else device
        return load(self._text, self._entry, self._get_shapes(examples), device).get_report()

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

    def _adopt(self, library: _arrays.NumPy, arguments: Sequence[Any]) -> list[Any]:
        self._check_count(arguments)
        arrays = []
        for index, (value, (element, _)) in enumerate(zip(arguments, self._arguments, strict=True)):
            try:
                array = library.adopt(value, element)
            except (TypeError, ValueError, BufferError) as error:
                raise TypeError(f"argument {index}: {error}") from error
            found, needed = library.get_dtype_name(array), _arrays.DTYPE_NAMES[element]
            if found != needed:
                raise TypeError(f"argument {index} is {found}, but the program needs {needed}")
            arrays.append(array)
        return arrays

    def _find_memory(self, library: _arrays.NumPy, arrays: list[Any]) -> str:
        """As in PyTorch, a scalar on the CPU goes with arrays anywhere."""
        places = {
            library.get_memory(array)
            for array in arrays
            if array.ndim > 0 or library.get_memory(array) != "cpu"
        }
        if len(places) > 1:
            raise ValueError(f"the arguments are on several devices: {', '.join(sorted(places))}")
        return places.pop() if places else "cpu"

    def _check_donor(
        self, library: _arrays.NumPy, given: Any, arrays: list[Any], index: int
    ) -> None:
        if not library.is_writable(given):
            raise ValueError(f"argument {index} is donated, but is read-only")
        start = library.get_address(arrays[index])
        for other, array in enumerate(arrays):
            first = library.get_address(array)
            end = min(start + arrays[index].nbytes, first + array.nbytes)
            if other != index and max(start, first) < end:
                raise ValueError(f"argument {index} is donated, but overlaps argument {other}")


def compile(text: str, *, entry: str | None = None, device: str | None = None) -> Function:
    """Checks a program's text, and returns a function that runs it.

    By default a call runs where its arrays are. With `device="sim"`, arrays on the CPU take the
    CUDA path, through the simulator.
    """
    return Function(text, entry, device)
