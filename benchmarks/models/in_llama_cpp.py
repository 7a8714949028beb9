"""llama.cpp, through its C API, with the interface of the example's `Model`."""

import ctypes
import functools
import json
from pathlib import Path
from typing import Any

import llama_cpp as api
import numpy as np

KINDS = {"bf16": "BF16", "int8": "Q8_0", "int4": "Q4_0"}


@functools.cache
def start() -> Any:
    silence = api.llama_log_callback(lambda *_: None)
    api.llama_log_set(silence, None)
    api.llama_backend_init()
    return silence


def write_bf16(folder: Path, path: Path) -> None:
    """It gets no tokenizer, whose loading is no part of the comparison."""
    import gguf
    import ml_dtypes
    from safetensors.numpy import load_file

    config, file = json.loads((folder / "config.json").read_bytes()), gguf.GGUFWriter(path, "llama")
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    file.add_block_count(config["num_hidden_layers"])
    file.add_context_length(config["max_position_embeddings"])
    file.add_embedding_length(config["hidden_size"])
    file.add_feed_forward_length(config["intermediate_size"])
    file.add_head_count(heads["q_proj"])
    file.add_head_count_kv(heads["k_proj"])
    file.add_layer_norm_rms_eps(config["rms_norm_eps"])
    file.add_rope_freq_base(config["rope_theta"])
    file.add_vocab_size(config["vocab_size"])
    file.add_tokenizer_model("none")
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, x in load_file(folder / "model.safetensors").items():
        if count := heads.get(name.split(".")[-2]):
            # It turns adjacent pairs.
            x = x.reshape(count, 2, -1, x.shape[1]).swapaxes(1, 2).reshape(x.shape)
        theirs = names.get_name(name, try_suffixes=[".weight"])
        if x.ndim == 1:
            file.add_tensor(theirs, x.astype(np.float32))
        else:
            bits = x.astype(ml_dtypes.bfloat16).view(np.uint8)
            file.add_tensor(theirs, bits, raw_dtype=gguf.GGMLQuantizationType.BF16)
    file.write_header_to_file()
    file.write_kv_data_to_file()
    file.write_tensors_to_file()
    file.close()


def export(source: Path, folder: Path) -> None:
    """Its own quantizer makes each format, with its own choices."""
    start()
    write_bf16(source, folder / "bf16.gguf")
    for format in ("int8", "int4"):
        settings = api.llama_model_quantize_default_params()
        settings.ftype = getattr(api, f"LLAMA_FTYPE_MOSTLY_{KINDS[format]}")
        paths = (bytes(folder / f"{each}.gguf") for each in ("bf16", format))
        if api.llama_model_quantize(*paths, ctypes.byref(settings)):
            raise RuntimeError(f"llama.cpp cannot make {KINDS[format]}")


class Model:
    def __init__(self, folder: Path, format: str, threads: int, has_flash: bool = True) -> None:
        start()
        path = folder / f"{format}.gguf"
        self.weight_bytes, self.lengths = path.stat().st_size, np.zeros(1, np.int32)
        self._model = api.llama_model_load_from_file(bytes(path), api.llama_model_default_params())
        if not self._model:
            raise RuntimeError(f"llama.cpp cannot load {path}")
        settings = api.llama_context_default_params()
        settings.n_ctx, settings.n_threads, settings.n_threads_batch = 1024, threads, threads
        settings.flash_attn_type = int(has_flash)
        self._context = api.llama_init_from_model(self._model, settings)
        self._vocabulary = api.llama_vocab_n_tokens(api.llama_model_get_vocab(self._model))

    def step(self, tokens: Any) -> Any:
        if self.lengths[0] == 0:
            api.llama_memory_clear(api.llama_get_memory(self._context), False)
        given = (api.llama_token * len(tokens))(*tokens)
        if api.llama_decode(self._context, api.llama_batch_get_one(given, len(tokens))):
            raise RuntimeError("llama.cpp's step failed")
        self.lengths += len(tokens)
        logits = api.llama_get_logits_ith(self._context, -1)
        return np.ctypeslib.as_array(logits, (1, self._vocabulary))

    def __del__(self) -> None:
        api.llama_free(self._context)
        api.llama_model_free(self._model)
