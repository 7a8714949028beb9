"""The back end of `torch.compile`."""

import functools
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch.autograd import forward_ad
from torch.fx import GraphModule

from ._autograd import divide_passes
from ._builder import Unsupported
from ._constants import mark_weights
from ._cuda_graphs import CudaGraphs, Phase
from ._decompositions import list_decompositions
from ._options import Options
from ._partition import Findings, partition
from ._sdpa import list_kernel_replacements, take_over_attention
from ._storage import check_updates, keep_storage_of_copies

Observer = Callable[[Findings], None]


def refuse_tangents(inputs: Sequence[Any]) -> None:
    """Our kernels would drop them, and the derivative would be taken for 0."""
    for each in inputs:
        if isinstance(each, torch.Tensor) and forward_ad.unpack_dual(each).tangent is not None:
            raise NotImplementedError("a compiled function has no forward-mode derivative")


def refuse_second_derivative(*_: Any) -> None:
    if torch.is_grad_enabled():
        raise NotImplementedError(
            "a compiled function has no second derivative, so it refuses create_graph=True"
        )


def compile_forward(module: GraphModule, inputs: Sequence[Any], **options: Any) -> Any:
    check_updates(module.graph)
    return compile_graph(module, inputs, **options)


def compile_backward(module: GraphModule, inputs: Sequence[Any], **options: Any) -> Any:
    """PyTorch refuses a second derivative only along some paths, and takes it for 0 on others."""
    backward = compile_graph(module, inputs, Phase.BACKWARD, **options)

    def run(inputs: list[Any]) -> Any:
        # PyTorch may have hidden `create_graph` by calling us in a custom function. A hook sees it.
        may_create_graph = torch.is_grad_enabled() or not torch._C._is_fwd_grad_enabled()
        if may_create_graph and (node := torch._C._current_autograd_node()):
            node.register_hook(refuse_second_derivative)
        return backward(inputs)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def compile_graph(
    module: GraphModule,
    _: Sequence[Any],
    phase: Phase,
    options: Options,
    observe: Observer | None,
    graphs: CudaGraphs | None,
) -> Callable[[list[Any]], Any]:
    keep_storage_of_copies(module.graph)
    if options.constant_weights and phase is Phase.INFERENCE:
        mark_weights(module.graph)
    partitioned, findings = partition(
        module, replace(options, is_training=phase is not Phase.INFERENCE)
    )
    if observe:
        observe(findings)
    # Taking a list and emptying it lets each saved tensor go after its last use.
    partitioned.graph.set_codegen(torch.fx.graph._BoxedCodeGen())
    partitioned.recompile()
    forward = partitioned.forward
    if graphs:
        forward = graphs.wrap(module, forward, phase)

    def run(inputs: list[Any]) -> Any:
        return forward(inputs)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def trace(
    module: GraphModule,
    inputs: Sequence[Any],
    options: Any,
    observe: Observer | None = None,
    mode: str | None = None,
) -> Any:
    graphs = CudaGraphs() if mode in ("reduce-overhead", "max-autotune") else None
    parsed = Options.parse({"tune": "max-autotune" in (mode or ""), **(options or {})})
    settings: dict[str, Any] = {"options": parsed, "observe": observe, "graphs": graphs}
    take_over_attention(module, parsed)
    compile_passes = aot_autograd(
        fw_compiler=functools.partial(compile_forward, phase=Phase.FORWARD, **settings),
        inference_compiler=functools.partial(compile_forward, phase=Phase.INFERENCE, **settings),
        bw_compiler=functools.partial(compile_backward, **settings),
        partition_fn=divide_passes,
        decompositions=list_decompositions() | list_kernel_replacements(parsed),
        # Only then may a backward pass update a buffer, as Fp8Linear's does.
        keep_inference_input_mutations=True,
    )
    # By default, the backward pass is traced as if it ran under the forward's autocast.
    autocast = torch._functorch.config.backward_pass_autocast
    autocast = "off" if autocast == "same_as_forward" else autocast
    try:
        with torch._functorch.config.patch(backward_pass_autocast=autocast):
            compiled = compile_passes(module, inputs)
    except Unsupported as reason:
        if observe:
            observe(Findings(fallbacks=[("a whole graph", str(reason))]))
        return module.forward

    def run(*inputs: Any) -> Any:
        if forward_ad._current_level >= 0:
            refuse_tangents(inputs)
        return compiled(*inputs)

    return run


def backend(
    module: GraphModule,
    inputs: Sequence[Any],
    options: dict[str, Any] | None = None,
    mode: str | None = None,
    **_: Any,
) -> Any:
    """What `torch.compile` calls for `backend="fusion"`."""
    return trace(module, inputs, options, mode=mode)


@dataclass
class Explanation:
    """What became of a model's ops, forward and backward."""

    # The ops of each partition that Fusion compiled.
    partitions: list[list[str]] = field(default_factory=list)
    # Each partition's program, which `fusion.compile` and the tools take.
    programs: list[str] = field(default_factory=list)
    # The kernels and library calls of all partitions.
    steps: int = 0
    # Each op that runs in PyTorch, with the reason.
    fallbacks: list[tuple[str, str]] = field(default_factory=list)

    def __str__(self) -> str:
        lines = [
            f"Fusion runs {sum(map(len, self.partitions))} ops as {self.steps} steps in "
            f"{len(self.partitions)} partitions. PyTorch runs {len(self.fallbacks)} ops."
        ]
        for (op, reason), count in Counter(self.fallbacks).most_common():
            lines.append(f"  {count:4} x {op}: {reason}")
        return "\n".join(lines)


def explain(
    model: Callable[..., Any], *args: Any, options: dict[str, Any] | None = None, **kwargs: Any
) -> Explanation:
    """Compiles `model` and calls it once. Its backward pass is compiled too, but is not run."""
    explanation = Explanation()

    def observe(findings: Findings) -> None:
        explanation.fallbacks += findings.fallbacks
        for region, ops in findings.regions:
            explanation.partitions.append(ops)
            explanation.programs.append(region.text)
            explanation.steps += len(region.executable.get_report()["steps"])

    def observed_backend(module: GraphModule, inputs: Sequence[Any]) -> Any:
        return trace(module, inputs, options, observe)

    with torch._functorch.config.patch(force_non_lazy_backward_lowering=True):
        torch.compile(model, backend=observed_backend, dynamic=False)(*args, **kwargs)
    return explanation
