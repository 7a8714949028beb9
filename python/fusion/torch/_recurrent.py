"""Rules for the LSTM cell that PyTorch keeps whole on a GPU. Each result is rounded once."""

from typing import Any

from ._builder import Builder, Value, lowers
from ._composites import Results, restore
from ._pointwise import add, multiply, sigmoid_backward


def split_gates(b: Builder, gates: Value) -> list[Value]:
    """Input, forget, candidate and output."""
    size = gates.shape[1] // 4
    return [b.slice(gates, 1, i * size, size) for i in range(4)]


@lowers("_thnn_fused_lstm_cell")
def lstm_cell(
    b: Builder, out: Results, from_input: Value, from_hidden: Value, cell: Value, *biases: Any
) -> Any:
    total = b.widen(from_input)
    for each in (from_hidden, *filter(None, biases)):
        total = add(b, total, b.widen(each))
    squashes = ["math.tanh" if i == 2 else "fusion.activation sigmoid" for i in range(4)]
    admit, keep, candidate, show = gates = list(map(b.apply, squashes, split_gates(b, total)))
    next_cell = add(b, multiply(b, keep, cell), multiply(b, admit, candidate))
    hidden = multiply(b, show, b.apply("math.tanh", next_cell))
    return restore(b, out, [hidden, next_cell, b.concat(gates, 1)])


@lowers("_thnn_fused_lstm_cell_backward_impl")
def lstm_cell_backward(b: Builder, out: Results, dhidden: Any, dnext: Any, *saved: Any) -> Any:
    cell, next_cell, gates = map(b.widen, saved[:3])
    dhidden, dnext = (b.convert(each or 0, cell.type) for each in (dhidden, dnext))
    admit, keep, candidate, show = split_gates(b, gates)
    squashed = b.apply("math.tanh", next_cell)
    dnext = add(b, dnext, b.apply("fusion.tanh_backward", multiply(b, dhidden, show), squashed))
    parts = [
        sigmoid_backward(b, multiply(b, dnext, candidate), admit),
        sigmoid_backward(b, multiply(b, dnext, cell), keep),
        b.apply("fusion.tanh_backward", multiply(b, dnext, admit), candidate),
        sigmoid_backward(b, multiply(b, dhidden, squashed), show),
    ]
    dgates = b.concat(parts, 1)
    return restore(b, out, [dgates, multiply(b, dnext, keep), b.reduce("sum", dgates, [0])])
