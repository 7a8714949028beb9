"""Times a token's step in examples/llm, at the size of Llama 3 8B, with random weights.

It prints lines as time_workload.py does. With --device=sim the model is small.
"""

import functools
from typing import Any

from language_model import CAPACITY, CONFIG, FORMATS, count_needed
from program import Config, Layout, Type, list_weights, write_program
from time_workload import TYPE_NAMES, Call, Timer, capture, time_named_case

CASES = FORMATS
REHEARSAL = Config(2, 64, 96, 4, 2, 16, 97, 1e-5, is_tied=False)


def time_case(format: str, device: str, timer: Timer) -> None:
    import fusion
    import torch

    memory, config, capacity = (
        ("cuda", CONFIG, CAPACITY) if device == "cuda" else ("cpu", REHEARSAL, 64)
    )
    layout = Layout(config, format, 1, capacity, quantizes_activations=False)

    def create(type: Type) -> Any:
        x = torch.empty(type.shape, dtype=getattr(torch, TYPE_NAMES[type.element]), device=memory)
        return x.normal_(std=0.01) if x.is_floating_point() else x.random_(-128, 128)

    token, length = (
        torch.tensor(x, dtype=torch.int32, device=memory) for x in ([[5]], [capacity - 1])
    )
    kept = map(create, [*list_weights(config, format).values(), *[layout.cache] * config.layers])
    function = fusion.compile(write_program(layout, 1), device=device, dots="generated")
    step = functools.partial(function, token, length, *kept)
    if not step()[-1].isfinite().all():
        raise SystemExit("the logits are not finite")
    # A copy of a 16th as many bytes, 8 times over, moves as many.
    source, target = torch.empty(2, count_needed(layout) // 16, dtype=torch.int8, device=memory)
    contenders: dict[str, list[Call]] = {
        "fusion": [capture(step, device)],
        "python": [step],
        "copy": [capture(lambda: [target.copy_(source) for _ in range(8)], device)],
    }
    timer.report(contenders, lambda _: torch.cuda.synchronize() if device == "cuda" else None)


if __name__ == "__main__":
    time_named_case(CASES, time_case, __doc__)
