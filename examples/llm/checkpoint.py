"""A Llama-shaped checkpoint: its config, and its weights as the program takes them."""

import functools
import json
import math
from pathlib import Path
from typing import Any

import fusion
import ml_dtypes
import numpy as np
from program import BLOCK, CODED, Config, get_own_format, list_stored, list_weights
from safetensors import SafetensorError, safe_open

DTYPES = {"f32": np.float32, "f16": np.float16, "bf16": ml_dtypes.bfloat16, "i8": np.int8}
# Each tensor of an exported file starts at a multiple of this.
ALIGNMENT = 64
# What a config may say, if anything, for the program to be its model.
PLAIN = {
    "model_type": ("llama", "mistral"),
    "hidden_act": ("silu",),
    "attention_bias": (False,),
    "mlp_bias": (False,),
    "sliding_window": (),
}


class ModelError(Exception):
    pass


def find_model(name: str) -> Path:
    if Path(name).is_dir():
        return Path(name)
    # It takes longer to import than a model to load.
    import huggingface_hub

    files = ["*.json", "*.jinja", "model*.safetensors"]
    return Path(huggingface_hub.snapshot_download(name, allow_patterns=files))


def read_config(path: Path) -> tuple[Config, Any]:
    """With the frequencies of the rotation."""
    try:
        given = json.loads(path.read_bytes())
        width, heads = given["hidden_size"], given["num_attention_heads"]
        config = Config(
            given["num_hidden_layers"],
            width,
            given["intermediate_size"],
            heads,
            given.get("num_key_value_heads") or heads,
            given.get("head_dim") or width // heads,
            given["vocab_size"],
            given["rms_norm_eps"],
            given.get("tie_word_embeddings", False),
        )
    except KeyError as missing:
        raise ModelError(f"{path} has no {missing}") from None
    except (OSError, ValueError) as error:
        raise ModelError(f"cannot read {path}: {error}") from None
    for key, allowed in PLAIN.items():
        if given.get(key) not in (None, *allowed):
            raise ModelError(f"{path} has {key} = {given[key]!r}, which a plain Llama lacks")

    rope = given.get("rope_parameters") or given.get("rope_scaling") or {}
    base = rope.get("rope_theta") or given.get("rope_theta", 10000)
    frequencies = base ** -(np.arange(0, config.depth, 2) / config.depth)
    kind = rope.get("rope_type") or rope.get("type", "default")
    if kind == "llama3":
        turns = frequencies * rope["original_max_position_embeddings"] / (2 * math.pi)
        kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
        frequencies *= kept + (1 - kept) / rope["factor"]
    elif kind != "default":
        raise ModelError(f"{path} scales its rotation by {kind!r}, and only 'llama3' is known")
    return config, frequencies.astype(np.float32)


@functools.cache
def load_encoder(format: str) -> fusion.Function:
    return fusion.compile(Path(__file__).with_name(f"{format}.mlir").read_text())


def encode(matrix: Any, format: str) -> list[Any]:
    """What is kept of `matrix`: itself, or its codes and their scales."""
    if format not in CODED:
        return [matrix.astype(DTYPES[format], copy=False)]
    rows, columns = matrix.shape
    blocks = np.pad(matrix.astype(np.float32), ((0, 0), (0, -columns % BLOCK))).reshape(-1, BLOCK)
    pairs = zip(load_encoder(format)(blocks), list_stored(format, rows, columns), strict=True)
    return [part.reshape(rows, -1)[:, : type.shape[1]] for part, type in pairs]


def lay_out(c: Config, format: str) -> tuple[list[int], int]:
    """Where each weight starts in one run of bytes, and where that ends."""
    starts, end = [], 0
    for element, shape in list_weights(c, format).values():
        starts.append(-(-end // ALIGNMENT) * ALIGNMENT)
        end = starts[-1] + math.prod(shape) * np.dtype(DTYPES[element]).itemsize
    return starts, end


def view_weights(memory: Any, c: Config, format: str) -> dict[str, Any]:
    types, (starts, _) = list_weights(c, format), lay_out(c, format)
    return {
        name: np.ndarray(shape, DTYPES[element], memory, start)
        for (name, (element, shape)), start in zip(types.items(), starts, strict=True)
    }


def convert(folder: Path, c: Config, frequencies: Any, format: str) -> Any:
    """The bytes of all weights, from the model's own files."""
    try:
        files = [safe_open(path, "numpy") for path in sorted(folder.glob("*.safetensors"))]
    except SafetensorError as error:
        raise ModelError(f"cannot read the weights in {folder}: {error}") from None
    if not files:
        raise ModelError(f"{folder} has no .safetensors file, nor {format}.weights")
    owners = {name: file for file in files for name in file.keys()}  # noqa: SIM118
    if (extra := f"model.layers.{c.layers}.input_layernorm.weight") in owners:
        raise ModelError(f"the weights have {extra}, but the config has {c.layers} layers")

    def read(name: str, *shape: int) -> Any:
        if (name := f"{name}.weight") not in owners:
            raise ModelError(f"no .safetensors file in {folder} has the tensor {name}")
        if (found := owners[name].get_tensor(name)).shape != shape:
            raise ModelError(f"{name} has the shape {found.shape}, but the config needs {shape}")
        return found

    size = lay_out(c, format)[1]
    memory = np.zeros(size + ALIGNMENT, np.uint8)
    memory = memory[-memory.ctypes.data % ALIGNMENT :][:size]
    weights = view_weights(memory, c, format)
    weights["frequencies"][:] = frequencies
    norms = "input_layernorm", "post_attention_layernorm"
    gains = [f"model.layers.{i}.{norm}" for i in range(c.layers) for norm in norms]
    weights["gains"][:] = [read(name, c.width) for name in [*gains, "model.norm"]]
    for name, (count, rows, columns) in c.list_matrices().items():
        for layer in range(count):
            matrix = read(f"model.layers.{layer}.{name}" if "proj" in name else name, rows, columns)
            for index, part in enumerate(encode(matrix, get_own_format(name, format))):
                weights[f"{name}.{index}"][layer * rows : (layer + 1) * rows] = part
    return memory


def read_checkpoint(folder: Path, format: str) -> tuple[Config, Any]:
    """With the bytes of its weights. Those that export.py wrote are mapped."""
    c, frequencies = read_config(folder / "config.json")
    path, needed = folder / f"{format}.weights", lay_out(c, format)[1]
    if not path.exists():
        return c, convert(folder, c, frequencies, format)
    if (size := path.stat().st_size) != needed:
        raise ModelError(f"{path} has {size} bytes, but the config needs {needed}")
    # A private mapping, since PyTorch warns of arrays that it may not write.
    return c, np.memmap(path, mode="c")
