"""Layer norm in f32 beside oneDNN's own primitive. Both backward passes are given statistics."""

import bridge
import torch
from against_peers import check_agreement
from timing import print_header, print_row, race

SHAPES = ((8, 64), (128, 256), (512, 768), (4096, 1024), (16384, 4096))
FORWARD = """
func.func @main(%x: {x}, %gamma: {w}, %beta: {w}) -> ({x}, {s}, {s}) {{
  %0:3 = fusion.layer_norm %x, %gamma, %beta {{epsilon = 1.0e-05}}
      : ({x}, {w}, {w}) -> ({x}, {s}, {s})
  return %0#0, %0#1, %0#2 : {x}, {s}, {s}
}}"""
BACKWARD = """
func.func @main(%dy: {x}, %x: {x}, %mean: {s}, %rstd: {s}, %gamma: {w}) -> ({x}, {w}, {w}) {{
  %0:3 = fusion.layer_norm_backward %dy, %x, %mean, %rstd, %gamma
      : ({x}, {x}, {s}, {s}, {w}) -> ({x}, {w}, {w})
  return %0#0, %0#1, %0#2 : {x}, {w}, {w}
}}"""


def measure(rows: int, columns: int) -> list[tuple[float, float]]:
    """Our time and oneDNN's, forward and then backward."""
    sizes = {"x": f"{rows}x{columns}", "w": columns, "s": rows}
    types = {name: f"tensor<{size}xf32>" for name, size in sizes.items()}
    forward = bridge.Program(FORWARD.format(**types))
    x, gamma, _ = forward.arguments
    _, mean, rstd = forward()
    their_forward = bridge.OneDnnLayerNorm(
        False, forward.arguments, [torch.empty_like(result) for result in forward.results]
    )
    check_agreement(forward()[:2], their_forward()[:2], tolerance=1e-4)

    dy = bridge.randomize(torch.empty_like(x))
    backward = bridge.Program(BACKWARD.format(**types), [dy, x, mean, rstd, gamma])
    their_backward = bridge.OneDnnLayerNorm(
        True,
        [dy, x, *their_forward.results[1:], gamma],
        [torch.empty_like(result) for result in backward.results],
    )
    check_agreement(backward(), their_backward(), tolerance=1e-4)

    pairs = ((forward, their_forward), (backward, their_backward))
    races = (race({"ours": ours, "theirs": theirs}, seconds=0.15) for ours, theirs in pairs)
    return [(timings["ours"].ms, timings["theirs"].ms) for timings in races]


def run() -> bool:
    print_header("f32 layer norm, µs", "Forward", "oneDNN", "Ratio", "Backward", "oneDNN", "Ratio")
    is_met = True
    for rows, columns in SHAPES:
        cells = []
        for ours, theirs in measure(rows, columns):
            cells += [f"{1e3 * ms:.{2 if ms < 0.1 else 0}f}" for ms in (ours, theirs)]
            cells.append(f"{theirs / ours:.2f}")
            is_met &= ours <= theirs
        print_row(f"{rows} × {columns}", *cells)
    return is_met
