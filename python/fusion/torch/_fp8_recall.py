"""Gives a recomputed forward pass the delayed scales that it had the first time.

Under checkpointing, other backward passes may have updated the scales in between. Nothing tells a
layer which of its calls is being repeated, but autograd numbers its nodes as it makes them, and
scales change only in a backward pass. So each call is logged under the number of its node, and a
recomputation takes the scales of a call from the same forward pass as the node that asks for it.
"""

import bisect
import weakref
from collections import deque
from typing import Any

import torch
from torch import Tensor

from ._fp8_ops import find_known_scales

# How many calls of one layer may await their recomputation.
MOST_CALLS = 4096


class Log:
    def __init__(self, scales: Tensor) -> None:
        self._nodes: deque[int] = deque(maxlen=MOST_CALLS)
        # Whether a call was hidden in a custom function's forward, as a reentrant checkpoint's is.
        self._is_hidden: deque[bool] = deque(maxlen=MOST_CALLS)
        self._scales = scales.new_empty(MOST_CALLS, *scales.shape)
        self._count = 0
        # The backward pass that is recomputing, and the scales that it was last given.
        self._recomputing: tuple[int, Tensor] | None = None

    def add(self, node: int, is_hidden: bool, scales: Tensor) -> None:
        # Each thread numbers its nodes from 0.
        if self._nodes and node < self._nodes[-1]:
            self._nodes.clear()
            self._is_hidden.clear()
            self._count = 0
        self._nodes.append(node)
        self._is_hidden.append(is_hidden)
        self._scales[self._count % MOST_CALLS] = scales
        self._count += 1
        self._stop_recomputing()

    def _stop_recomputing(self) -> None:
        self._recomputing = None

    def _find(self, node: Any) -> Tensor:
        """A hidden call follows its checkpoint's node. Any other precedes the node that asks."""
        number = node._sequence_nr()
        index = bisect.bisect_left(self._nodes, number)
        is_custom = isinstance(node, torch.autograd.function.BackwardCFunction)
        if not (is_custom and index < len(self._nodes) and self._is_hidden[index]):
            index = max(bisect.bisect_right(self._nodes, number) - 1, 0)
        if self._count > MOST_CALLS and number < self._nodes[0]:
            raise RuntimeError(
                f"an Fp8Linear with delayed scaling was called over {MOST_CALLS} times between a "
                'forward pass and its recomputation; use scaling="current" for that layer'
            )
        return self._scales[(self._count - len(self._nodes) + index) % MOST_CALLS]

    def recall(self, node: Any) -> Tensor:
        task = torch._C._current_graph_task_id()
        # A pass that a reentrant checkpoint starts has only nodes that its recomputation made.
        if not self._recomputing or self._recomputing[0] == task:
            if not self._recomputing:
                torch.autograd.Variable._execution_engine.queue_callback(self._stop_recomputing)
            self._recomputing = task, self._find(node)
        return self._recomputing[1].clone()


# By the memory of a layer's `scale`, since a compiled graph may pass another tensor that views it.
LOGS: weakref.WeakKeyDictionary[Any, dict[int, Log]] = weakref.WeakKeyDictionary()


def recall_or_read(history: Tensor, scale: Tensor, is_grad_enabled: bool) -> Tensor:
    logs, place = LOGS.setdefault(scale.untyped_storage(), {}), scale.storage_offset()
    node = torch._C._current_autograd_node()
    if node is not None and place in logs:
        return logs[place].recall(node)
    scales = find_known_scales(history, scale)
    # This is off in a custom function's forward, such as a checkpoint's or a compiled graph's.
    is_in_function = not torch._C._is_fwd_grad_enabled() and not torch.is_inference_mode_enabled()
    if node is None and (is_grad_enabled or is_in_function):
        if place not in logs:
            logs[place] = Log(scales)
        number = torch.autograd._get_sequence_nr() - is_in_function
        logs[place].add(number, not is_grad_enabled, scales)
    return scales


# An op with no rule, so that it runs in every call of a compiled graph.
NAME = "fusion::recall_scales"
torch.library.define(NAME, "(Tensor history, Tensor scale, bool is_grad_enabled) -> Tensor")
torch.library.impl(NAME, ("cpu", "cuda"), recall_or_read)
torch.library.register_fake(NAME, lambda _, scale, __: torch.empty_like(scale, dtype=torch.float32))
recall_scales = torch.ops.fusion.recall_scales.default
