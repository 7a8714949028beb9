"""A model that keeps its sequences' caches."""

from pathlib import Path
from typing import Any

import fusion
import numpy as np
from checkpoint import DTYPES, ModelError, read_checkpoint, view_weights
from program import Layout, write_program


class Model:
    def __init__(
        self,
        folder: Path,
        format: str = "bf16",
        batch: int = 1,
        capacity: int = 1024,
        **options: Any,
    ) -> None:
        """`options` are those of `fusion.compile`."""
        self.config, memory = read_checkpoint(folder, format)
        self.capacity, self.weight_bytes = capacity, memory.nbytes
        self.lengths = np.zeros(batch, np.int32)
        device = options.get("device") or "cpu"
        self._layout = Layout(self.config, format, batch, capacity, device == "cpu")
        element, shape = self._layout.cache
        caches = [np.zeros(shape, DTYPES[element]) for _ in range(self.config.layers)]
        self._place = move_to_gpu if device == "cuda" else np.asarray
        weights = view_weights(memory, self.config, format).values()
        self._kept = [self._place(each) for each in (*weights, *caches)]
        # A library would be given a copy of each layer's part of the weights.
        self._options: dict[str, Any] = {"dots": "generated"} | options
        self._functions: dict[int | None, fusion.Function] = {}

    def step(self, tokens: Any) -> Any:
        """Appends equally many tokens to each sequence, and returns the logits after them."""
        tokens = np.asarray(tokens, np.int32).reshape(len(self.lengths), -1)
        count, vocabulary = tokens.shape[1], self.config.vocabulary
        if count == 0 or not 0 <= tokens.min() <= tokens.max() < vocabulary:
            raise ModelError(f"a step needs tokens, each from 0 to {vocabulary - 1}")
        if (needed := int(self.lengths.max()) + count) > self.capacity:
            raise ModelError(f"{needed} tokens do not fit the cache, which holds {self.capacity}")
        # A token at a time is the usual case, and gets code of its own.
        fixed = 1 if count == 1 else None
        if fixed not in self._functions:
            text = write_program(self._layout, fixed)
            self._functions[fixed] = fusion.compile(text, **self._options)
        given = self._place(tokens), self._place(self.lengths), *self._kept
        logits = self._functions[fixed](*given)[-1]
        self.lengths += count
        return logits if isinstance(logits, np.ndarray) else logits.cpu().numpy()


def move_to_gpu(array: Any) -> Any:
    """NumPy has no arrays there."""
    import torch

    return torch.from_numpy(array.view(np.uint8)).cuda().view(getattr(torch, array.dtype.name))
