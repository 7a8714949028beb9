"""Times the compiler beside NVRTC, and counts how often NVRTC runs."""

import os
import random
import subprocess
import tempfile
from pathlib import Path

import sweep
import workloads

import tools

ROUNDS = 3
ROW_COUNTS = sorted({*range(1, 301), *(int(300 * 1.0275**step) for step in range(1, 201))})


def measure_times() -> tools.Table:
    """With a warm cache, all of the time is ours. Each figure is the least of a few runs."""
    table = tools.Table(
        "Workload", "Kernels", "NVRTC runs", "Cold, ms", "NVRTC, ms", "Ours ÷ NVRTC", "Warm runs"
    )
    for workload in workloads.load_all():
        cold, warm = [], []
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as cache:
                cold.append(tools.plan(workload.text, cache=cache))
                warm.append(tools.plan(workload.text, cache=cache))
        nvrtc = min(report["nvrtc_ms"] for report in cold)
        share = min(report["compile_ms"] for report in warm) / nvrtc
        warm_runs = max(report["nvrtc_compilations"] for report in warm)
        table.add(
            f"`{workload.name}`",
            len(tools.get_kernels(cold[0])),
            cold[0]["nvrtc_compilations"],
            round(min(report["compile_ms"] for report in cold)),
            round(nvrtc),
            table.judge(f"{share:.0%}", share <= 0.5),
            table.judge(warm_runs, warm_runs == 0),
        )
    return table


def count_variants() -> tools.Table:
    rows = f"{len(ROW_COUNTS)} row counts, from 1 to {ROW_COUNTS[-1]}"
    table = tools.Table("Layer norm's width", f"NVRTC runs for {rows}")
    for width in (64, 769, 4096):
        with tempfile.TemporaryDirectory() as cache:
            programs = (sweep.write_program("layer_norm", False, n, width) for n in ROW_COUNTS)
            runs = sum(tools.plan(text, cache=cache)["nvrtc_compilations"] for text in programs)
        table.add(width, table.judge(runs, runs <= 6))
    return table


def write_chain(blocks: int) -> str:
    block = """
      %a{i} = fusion.activation relu %x{i} : !t
      %d{i} = fusion.dot %a{i}, %w contract [1] x [0] : (!t, !t) -> !t
      %x{next} = arith.addf %a{i}, %d{i} : !t"""
    body = "".join(block.format(i=i, next=i + 1) for i in range(blocks))
    head = "!t = tensor<64x64xf32>\nfunc.func @main(%x0: !t, %w: !t) -> !t"
    return f"{head} {{{body}\nreturn %x{blocks} : !t }}"


def measure_process(program: Path) -> tuple[float, float]:
    """The CPU seconds and the peak MiB of a run that only compiles."""
    command = ["fusion-run", str(program), "--device=sim", "--plan-only"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure_growth() -> tools.Table:
    table = tools.Table("Blocks", "CPU time, s", "Peak memory, MiB")
    for blocks in (1, 500, 1000, 5000):
        with tempfile.TemporaryDirectory() as folder:
            program = Path(folder) / "chain.mlir"
            program.write_text(write_chain(blocks))
            seconds, mebibytes = min(measure_process(program) for _ in range(ROUNDS))
        table.add(blocks, f"{seconds:.2f}", round(mebibytes))
    return table


def write_long_program(ops: list[str], element: str) -> str:
    """1500 ops, each of which is a random one of `ops` on the last one's result."""
    choose = random.Random(0)
    body = "\n".join(
        f"%x{index + 1} = {choose.choice(ops).format(f'%x{index}')} : !t" for index in range(1500)
    )
    head = f"!t = tensor<1024x1024x{element}>\nfunc.func @main(%x0: !t, %w: !t) -> !t"
    return f"{head} {{{body}\nreturn %x1500 : !t }}"


def measure_long_programs() -> tools.Table:
    functions = [f"math.{name} {{}}" for name in ("sin", "cos", "tanh", "erf", "exp", "log")]
    functions += [f"{name} {{}}, %w" for name in ("math.powf", "arith.divf", "arith.remf")]
    activations = [f"fusion.activation {name} {{}}" for name in ("gelu", "gelu_tanh", "silu")]
    table = tools.Table("1500 ops", "Kernels", "Cold, s")
    for name, ops, element in [
        ("`math.sin`", functions[:1], "f32"),
        ("Nine functions, f64", functions, "f64"),
        ("Activations", activations, "f32"),
        ("Functions, and a softmax for every ten", [*functions, "fusion.softmax {}"], "f32"),
    ]:
        with tempfile.TemporaryDirectory() as cache:
            report = tools.plan(write_long_program(ops, element), cache=cache)
        seconds = report["compile_ms"] / 1000
        table.add(name, len(report["steps"]), table.judge(f"{seconds:.1f}", seconds <= 10))
    return table
