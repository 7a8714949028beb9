"""How time and memory grow with the rows, and whether indices past 2^31 are right."""

from collections.abc import Sequence

import bridge
import in_torch
from against_peers import check_agreement, read_workload
from timing import print_header, print_row, race

# Even the fewer are too many for the caches.
ROWS = (8192, 81920)
HUGE_ROWS = 524289


def load(name: str, rows: int) -> bridge.Program:
    return bridge.Program(read_workload(name).replace("16384", str(rows)))


def measure_growth(name: str) -> tuple[float, float]:
    few, many = (load(name, rows) for rows in ROWS)
    timings = race({"few": few, "many": many}, seconds=0.15)
    memory = [program.tensor_bytes + program.workspace_bytes for program in (few, many)]
    return timings["many"].ms / timings["few"].ms, memory[1] / memory[0]


def run(names: Sequence[str]) -> bool:
    print_header(f"From {ROWS[0]} rows to {ROWS[1]}", "Time grows by", "Memory grows by")
    is_met = True
    for name in names:
        time, memory = measure_growth(name)
        print_row(f"`{name}`", f"{time:.1f}", f"{memory:.1f}")
        is_met &= time <= 12 and memory <= 10.1

    huge = load("rms_norm_in_primitives", HUGE_ROWS)
    x, gamma = huge.arguments
    expected = in_torch.rms_norm_in_primitives(x[-1:], gamma)
    check_agreement([huge()[0][-1:]], expected, tolerance=1e-3)
    print(f"\nRMS norm on {HUGE_ROWS} × {len(gamma)} bf16 matches PyTorch in its last row.")
    return is_met
