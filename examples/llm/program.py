"""Completes llama.mlir for a config, a format of weights, and a cache's size."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

BLOCK = 32
FORMATS = ("f32", "bf16", "int8", "int4")
CODED = ("int8", "int4")


@dataclass(frozen=True)
class Config:
    layers: int
    width: int
    hidden: int
    heads: int
    key_heads: int
    depth: int
    vocabulary: int
    epsilon: float
    is_tied: bool

    def list_matrices(self) -> dict[str, tuple[int, int, int]]:
        """How many there are of each, and its shape. A layer's come in the order that it takes."""
        queries, keys = self.heads * self.depth, self.key_heads * self.depth
        own = {
            "self_attn.q_proj": (queries, self.width),
            "self_attn.k_proj": (keys, self.width),
            "self_attn.v_proj": (keys, self.width),
            "self_attn.o_proj": (self.width, queries),
            "mlp.gate_proj": (self.hidden, self.width),
            "mlp.up_proj": (self.hidden, self.width),
            "mlp.down_proj": (self.width, self.hidden),
        }
        tables = ["model.embed_tokens"] + ["lm_head"] * (not self.is_tied)
        return {name: (self.layers, *shape) for name, shape in own.items()} | {
            name: (1, self.vocabulary, self.width) for name in tables
        }


class Type(NamedTuple):
    element: str
    shape: tuple[int, ...]

    def __str__(self) -> str:
        return tensor(self.element, *self.shape)


def tensor(element: str, *sizes: object) -> str:
    return f"tensor<{''.join(f'{size}x' for size in sizes)}{element}>"


def get_own_format(matrix: str, format: str) -> str:
    """The tables of the vocabulary lose the most in 4 bits."""
    return "int8" if format == "int4" and "proj" not in matrix else format


def list_stored(format: str, rows: int, columns: int) -> list[Type]:
    """The types in which a matrix is kept: itself, or its codes and their scales."""
    if format not in CODED:
        return [Type(format, (rows, columns))]
    bytes = columns // 2 if format == "int4" else columns
    return [Type("i8", (rows, bytes)), Type("f16", (rows, -(-columns // BLOCK)))]


def list_weights(c: Config, format: str) -> dict[str, Type]:
    """Each kind of matrix is one argument, or two, that has those of all layers in turn."""
    weights = {
        "frequencies": Type("f32", (c.depth // 2,)),
        "gains": Type("f32", (2 * c.layers + 1, c.width)),
    }
    for name, (count, rows, columns) in c.list_matrices().items():
        types = list_stored(get_own_format(name, format), count * rows, columns)
        weights |= {f"{name}.{index}": type for index, type in enumerate(types)}
    return weights


@dataclass(frozen=True)
class Layout:
    config: Config
    format: str
    batch: int
    capacity: int
    # Whether integer weights multiply integer activations, which is fastest on a CPU.
    quantizes_activations: bool

    @property
    def cache(self) -> Type:
        c = self.config
        shape = c.key_heads, self.batch * self.capacity, 4, c.depth // 2
        return Type("f32" if self.format == "f32" else "f16", shape)


def write_function(name: str, given: str, wanted: str, *lines: str) -> str:
    """Its lines make %y of %x."""
    body = "".join(
        f"  {line}\n" for line in (*lines, f"return {'%y' if lines else '%x'} : {wanted}")
    )
    return f"func.func private @{name}(%x: {given}) -> {wanted} {{\n{body}}}"


def write_cast(name: str, given: str, wanted: str, rank: int) -> str:
    x, y = tensor(given, *"?" * rank), tensor(wanted, *"?" * rank)
    cast = f"%y = arith.{'extf' if wanted == 'f32' else 'truncf'} %x : {x} to {y}"
    return write_function(name, x, y, *[cast] * (given != wanted))


def write_prelude(layout: Layout) -> list[str]:
    c, batch, cached = layout.config, layout.batch, layout.cache.element
    operand, entries = "f32" if layout.format in CODED else layout.format, tensor(cached, *"????")
    types = {
        "matrix": tensor(operand, "?", "?"),
        "lengths": tensor("i32", batch),
        "stream": tensor("f32", "?", c.width),
        "sequences": tensor("f32", batch, "?", c.width),
        "by_token": tensor(cached, batch, "?", c.heads, c.depth),
        "by_head": tensor(cached, batch, c.heads, "?", c.depth),
        "entries": entries,
        "cache": layout.cache,
        "cache_by_place": tensor(cached, c.key_heads, batch, layout.capacity, 2 * c.depth),
    }
    lines = [f"!{name} = {type}" for name, type in types.items()]
    lines += [
        f"#epsilon = {c.epsilon:.9e} : f64",
        f"#capacity = dense<{layout.capacity}> : !lengths",
        write_cast("widen", operand, "f32", 2),
        write_cast("store", "f32", cached, 4),
        write_cast("recall", cached, "f32", 4),
    ]
    rows, halves = tensor("f32", *"??"), tensor("f32", *"????")
    if layout.format in CODED and layout.quantizes_activations:
        pair, block = f"tensor<?x?xi8>, {rows}", f"block [1, {BLOCK}]"
        there = f"%q, %s = fusion.block_quantize %x {block} : ({rows}) -> ({pair})"
        back = f"%y = fusion.block_dequantize %q, %s {block} : ({pair}) -> {rows}"
        lines.append(write_function("narrow", rows, rows, there, back))
    else:
        lines.append(write_cast("narrow", "f32", operand, 2))
    for name, heads in (("split_queries", c.heads), ("split_keys", c.key_heads)):
        own = tensor("f32", "?", heads, 2, c.depth // 2)
        body = (
            f"%h = fusion.reshape %x : ({rows}) -> {own}",
            f"%y = tensor.cast %h : {own} to {halves}",
        )
        lines.append(write_function(name, rows, halves, *body))
    for name, first in (("keys", 0), ("values", c.depth)):
        bounds = f"from {first} to {first + c.depth}"
        half = f"%y = fusion.slice %x axis 3 {bounds} : (!entries) -> !entries"
        lines.append(write_function(name, entries, entries, half))
    return lines


class Main:
    def __init__(self, c: Config, format: str) -> None:
        self._config, self._format = c, format
        self.weights = list_weights(c, format)
        self.lines: list[str] = []

    def add(self, text: str) -> str:
        self.lines.append(f"%{len(self.lines)} = {text}")
        return f"%{len(self.lines) - 1}"

    def take(self, weight: str, index: int, rows: int) -> str:
        """The `index`th run of so many rows."""
        type, bounds = self.weights[weight], f"from {index * rows} to {(index + 1) * rows}"
        part = tensor(type.element, "?", "?")
        return self.add(f"fusion.slice %{weight} axis 0 {bounds} : ({type}) -> {part}")

    def get_gain(self, index: int) -> str:
        return self.add(f"fusion.reshape {self.take('gains', index, 1)} : (!rows) -> !vector")

    def get_matrix(self, name: str, layer: int = 0) -> str:
        rows, format = self._config.list_matrices()[name][1], get_own_format(name, self._format)
        values, type = self.take(f"{name}.0", layer, rows), "tensor<?x?xi8>"
        if format not in CODED:
            return values
        if format == "int4":
            values = self.add(f"fusion.unpack {values} : ({type}) -> tensor<?x?xi4>")
            type = "tensor<?x?xi4>"
        given = f"{values}, {self.take(f'{name}.1', layer, rows)} block [1, {BLOCK}]"
        return self.add(f"fusion.block_dequantize {given} : ({type}, tensor<?x?xf16>) -> !matrix")


def write_program(layout: Layout, count: int | None = None) -> str:
    """It takes each sequence's new tokens and its length so far, the weights, and the caches. It
    gives the caches, and then each sequence's logits. `count` fixes the number of new tokens.
    """
    c = layout.config
    main, names = Main(c, layout.format), list(c.list_matrices())
    own_tokens, frequencies = tensor("i32", layout.batch, count or "?"), main.weights["frequencies"]
    tokens = main.add(f"tensor.cast %tokens : {own_tokens} to !tokens")
    given = (
        f"{tokens}, %lengths, {main.add(f'tensor.cast %frequencies : {frequencies} to !vector')}"
    )
    places, place_types = "%slots, %cos, %sin, %after", "!ids, !rows, !rows, !lengths"
    main.lines.append(
        f"{places} = call @locate({given}) : (!tokens, !lengths, !vector) -> ({place_types})"
    )
    table = main.get_matrix("model.embed_tokens")
    x = main.add(f"call @embed({tokens}, {table}) : (!tokens, !matrix) -> !rows")
    types = f"!rows, !cache, {place_types}, !vector, !vector" + ", !matrix" * 7
    for layer in range(c.layers):
        weights = [main.get_gain(2 * layer), main.get_gain(2 * layer + 1)]
        weights += [main.get_matrix(name, layer) for name in names[:7]]
        given = f"{x}, %cache{layer}, {places}, {', '.join(weights)}"
        main.lines.append(
            f"%x{layer}, %next{layer} = call @layer({given}) : ({types}) -> (!rows, !cache)"
        )
        x = f"%x{layer}"
    given = f"{x}, {main.get_gain(2 * c.layers)}, {main.get_matrix(names[-1])}"
    logits = main.add(f"call @predict({given}) : (!rows, !vector, !matrix) -> !rows")

    arguments = [f"%tokens: {own_tokens}", "%lengths: !lengths"]
    arguments += [f"%{name}: {type}" for name, type in main.weights.items()]
    arguments += [f"%cache{i}: !cache {{fusion.donate = {i}}}" for i in range(c.layers)]
    results = ", ".join([*(f"%next{i}" for i in range(c.layers)), logits])
    types = ", ".join(["!cache"] * c.layers + ["!rows"])
    return "\n".join(
        [
            *write_prelude(layout),
            Path(__file__).with_name("llama.mlir").read_text(),
            f"func.func @main({', '.join(arguments)}) -> ({types}) {{",
            *(f"  {line}" for line in [*main.lines, f"return {results} : {types}"]),
            "}",
        ]
    )
