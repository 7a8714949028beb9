"""`mode="reduce-overhead"`: replays each pass as a CUDA graph, through PyTorch's graph trees.

Those warm up, record once for each set of sizes, share one memory pool, and follow
`torch.compiler.cudagraph_mark_step_begin`, so all is as with Inductor.
"""

import enum
import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import GraphModule

Pass = Callable[[list[Any]], Any]


class Phase(enum.Enum):
    INFERENCE, FORWARD, BACKWARD = range(3)


def find_obstacle(module: GraphModule) -> str | None:
    from torch._dynamo.backends import cudagraphs

    # The trees check each update of an input as they run.
    obstacle: str | None = cudagraphs.check_for_skip(module, len(module.graph.nodes))
    return obstacle


def find_fixed_inputs(module: GraphModule, phase: Phase) -> list[int]:
    """Those that keep their address, and so are not copied: weights, and saved tensors."""
    if phase is Phase.BACKWARD:
        from torch._inductor.utils import count_tangents

        return list(range(count_tangents(module)))
    context = torch._guards.TracingContext.try_get()
    return list(context.fw_metadata.static_input_indices) if context and context.fw_metadata else []


class CudaGraphs:
    """For the passes of one traced function."""

    def __init__(self) -> None:
        # The GPU of the forward pass, if that is replayed.
        self._ordinal: int | None = None

    def wrap(self, module: GraphModule, run: Pass, phase: Phase) -> Pass:
        # These load all of Inductor.
        from torch._dynamo.backends import cudagraphs
        from torch._inductor import cudagraph_trees, cudagraph_utils

        has_gpu = any(each.type == "cuda" for each in cudagraphs.get_device_node_mapping(module))
        if not has_gpu or (phase is Phase.BACKWARD and self._ordinal is None):
            return run
        if obstacle := find_obstacle(module):
            cudagraph_utils.log_cudagraph_skip_and_bump_counter(obstacle)
            return functools.partial(self._finish_step, run) if phase is Phase.BACKWARD else run

        self._ordinal = cudagraphs.get_device_index(module)
        record = functools.partial(
            cudagraph_trees.cudagraphify_impl,
            static_input_idxs=find_fixed_inputs(module, phase),
            device_index=self._ordinal,
            is_backward=phase is Phase.BACKWARD,
            is_inference=phase is Phase.INFERENCE,
            stack_traces=cudagraphs.get_stack_traces(module),
            placeholders=cudagraph_utils.get_placeholder_info(module.graph),
            mutated_input_idxs=tuple(cudagraphs.find_input_mutations(module.graph)),
        )
        replay: Pass | None = None

        def run_as_graph(inputs: list[Any]) -> Any:
            # Only a real call tells which inputs are sizes.
            nonlocal replay
            replay = replay or record(run, inputs)
            return replay(inputs)

        return run_as_graph

    def _finish_step(self, backward: Pass, inputs: list[Any]) -> Any:
        """The trees keep a forward pass's memory until they hear of its backward pass."""
        from torch._inductor import cudagraph_trees

        if manager := cudagraph_trees.get_manager(self._ordinal, create_if_none_exists=False):
            manager.set_to_running_backward()
        return backward(inputs)
