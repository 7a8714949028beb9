"""Sweeps a persistent grid over row counts: how full its waves are, and what it has in flight."""

import sass
import sweep
import workloads

import tools

WIDTHS = (512, 768, 1024, 2048, 4096)
ROWS = (4096, 4800, 8192, 9216, 20480, 32768, 100003)


def measure_cell(table: tools.Table, rows: int, width: int) -> str:
    program = sweep.write_program("layer_norm", True, rows, width)
    step = tools.plan(program)["steps"][0]
    threads = tools.count_resident_threads(step)
    wave = tools.H100_SMS * threads // step["threads"]
    filled = step["blocks"] / (-(-step["blocks"] // wave) * wave)
    listing = workloads.disassemble(program)[f"{step['name']}_kernel"]
    kernel = sass.Kernel(listing, len(step["buffers"]))
    in_flight = threads * kernel.count_bytes_before_use(tools.find_streamed(step))
    text = f"{filled:.0%}, {in_flight // 1024} KiB" + (", spills" if step["spill_bytes"] else "")
    return table.judge(text, filled >= 0.9 and in_flight >= 32 * 1024 and not step["spill_bytes"])


def measure() -> tools.Table:
    table = tools.Table("Rows", *(f"× {width}" for width in WIDTHS))
    for rows in ROWS:
        cases = [(rows, width) for width in WIDTHS]
        table.add(rows, *tools.map_in_parallel(lambda case: measure_cell(table, *case), cases))
    return table
