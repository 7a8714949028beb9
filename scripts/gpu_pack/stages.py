"""What each stage of the GPU pack runs."""

import json
import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from types import ModuleType

import time_attention
import time_dots
import time_language_model
import workloads
from jobs import Job, Stage

import tools

FIRST_FP8_ARCHITECTURE = 89
# How many times fewer rows a workload has for the reference and the sanitizer, and to rehearse.
CHECK_SHRINK, REHEARSAL_SHRINK = 64, 512
REHEARSAL = "This was a rehearsal on a few rows: the times are the simulator's and the CPU's."
CONTENDERS = {
    "fusion": "Fusion",
    "python": "From Python",
    "library": "Fusion with cuBLASLt",
    "copy": "Copy",
    "eager": "PyTorch eager",
    "compile": "torch.compile",
    "jax": "JAX",
    "flash": "PyTorch's FlashAttention",
    "cudnn": "cuDNN",
}


@dataclass
class Setting:
    device: str
    # The GPU's, as in 90; None for the simulator.
    architecture: int | None
    workers: int
    # A copy of the pack that may be written to.
    source: Path
    # Where the wheel is installed.
    site: Path

    def list_workloads(self, shrink: int) -> tuple[dict[str, Path], list[str]]:
        """The file of each workload that the device can run, and the names of the others."""
        has_fp8 = not self.architecture or self.architecture >= FIRST_FP8_ARCHITECTURE
        files, left = {}, []
        for workload in workloads.load_all(shrink if self.architecture else REHEARSAL_SHRINK):
            if workload.needs_fp8() and not has_fp8:
                left.append(workload.name)
            else:
                files[workload.name] = self.source / f"{workload.name}-{shrink}.mlir"
                files[workload.name].write_text(workload.text)
        return files, left

    def run_program(self, path: Path, *flags: str) -> list[str | Path]:
        return [self.site / "fusion/bin/fusion-run", path, f"--device={self.device}", *flags]


def note_left_out(names: list[str]) -> str:
    return f"Left out, since this GPU has no FP8: {', '.join(names)}" * bool(names)


def plan_tests(setting: Setting) -> Stage:
    build = setting.source / "build"
    (build / "test").mkdir(parents=True, exist_ok=True)
    (build / "test/lit.site.cfg.py").write_text(
        f"config.build_dir = {str(build)!r}\n"
        f"config.tool_dirs = {[str(setting.site / 'bin'), str(setting.source / 'bin')]!r}\n"
        "config.has_own_lapack = True\n"
        f"lit_config.load_config(config, {str(setting.source / 'test/lit.cfg.py')!r})\n"
    )
    lit = [sys.executable, str(setting.source / "lit/run_lit.py"), "-v", "-j1"]
    lit.append(f"--param=device={setting.device}")
    files = (path for path in (setting.source / "test/Execution").iterdir() if path.is_file())
    # The scripted tests take longest, so they start first.
    names = [path.name for path in sorted(files, key=lambda path: (path.suffix != ".test", path))]
    jobs = [Job(name, [*lit, build / "test/Execution" / name]) for name in names]
    return Stage(jobs, was_skipped=lambda output: "UNSUPPORTED:" in output)


def plan_python_tests(setting: Setting) -> Stage:
    pytest = [sys.executable, "-m", "pytest", "-q", "-rfs", "--tb=short", "-p", "no:cacheprovider"]
    pytest += [str(setting.source / "test/Python"), f"--device={setting.device}"]
    shares = [f"{index + 1}/{setting.workers}" for index in range(setting.workers)]
    return Stage(
        [Job(f"share {share}", [*pytest, f"--share={share}"]) for share in shares],
        lambda jobs: "\n".join(
            line
            for job in jobs
            for line in job.output.splitlines()
            if re.match(r"FAILED |SKIPPED |\d+ (passed|failed)", line)
        ),
    )


def plan_sanitizer(setting: Setting) -> Stage:
    files, left = setting.list_workloads(CHECK_SHRINK)
    if not setting.architecture:
        jobs = [Job(name, setting.run_program(path)) for name, path in files.items()]
        return Stage(jobs, lambda _: "The simulator's own checks stood in for compute-sanitizer.")
    folders = [os.environ["PATH"], os.environ.get("CUDA_HOME", "/usr/local/cuda") + "/bin"]
    sanitizer = shutil.which("compute-sanitizer", path=os.pathsep.join(folders))
    if not sanitizer:
        return Stage([Job("compute-sanitizer is not on PATH or in the toolkit", ["false"])])
    # Only our kernels have this in their names; cuBLASLt's are slow to check, and not ours.
    checked = [sanitizer, "--error-exitcode", "1", "--kernel-name", "regex=_kernel$"]
    jobs = [
        Job(f"{tool} {name}", [*checked, "--tool", tool, *setting.run_program(path)])
        for tool in ("memcheck", "racecheck", "synccheck")
        for name, path in files.items()
    ]
    return Stage(jobs, lambda _: note_left_out(left))


def tabulate_times(jobs: list[Job]) -> str:
    times: dict[str, dict[str, float]] = {}
    for line in (line for job in jobs for line in job.output.splitlines()):
        if line.startswith('{"workload"'):
            found = json.loads(line)
            times.setdefault(found["workload"], {})[found["contender"]] = found["milliseconds"]
    timed = [each for each in CONTENDERS if any(each in row for row in times.values())]
    table = tools.Table("Workload", *(CONTENDERS[each] for each in timed))
    for name, row in times.items():
        cells = {contender: f"{time:.3f}" for contender, time in row.items()}
        for contender in row.keys() - {"fusion"} if "fusion" in row else ():
            cells[contender] += f" ({row[contender] / row['fusion']:.2f}×)"
        table.add(f"`{name}`", *(cells.get(contender, "") for contender in timed))
    return f"Milliseconds, and the ratio to Fusion's. A blank was not timed.\n\n{table}"


def plan_timing(setting: Setting) -> Stage:
    timer = [sys.executable, str(setting.source / "benchmarks/gpu/time_workload.py")]
    timer += [f"--device={setting.device}", f"--lock={setting.source / 'gpu.lock'}"]
    (full, left), (small, _) = setting.list_workloads(1), setting.list_workloads(CHECK_SHRINK)
    jobs = [
        Job(f"{name} in {framework}", [*timer, framework, name, path, f"--check={small[name]}"])
        for framework in ("torch", "jax")
        for name, path in full.items()
    ]
    remark = note_left_out(left) if setting.architecture else REHEARSAL
    return Stage(jobs, lambda jobs: f"{tabulate_times(jobs)}\n\n{remark}".strip())


def plan_cases(script: ModuleType, setting: Setting) -> Stage:
    timer = [sys.executable, str(setting.source / f"benchmarks/gpu/{script.__name__}.py")]
    timer += [f"--device={setting.device}", f"--lock={setting.source / 'gpu.lock'}"]
    remark = "" if setting.architecture else REHEARSAL
    return Stage(
        [Job(name, [*timer, name]) for name in script.CASES],
        lambda jobs: f"{tabulate_times(jobs)}\n\n{remark}".strip(),
    )


def tabulate_tuning(jobs: list[Job]) -> str:
    line = re.compile(
        r"^tuned (\w+): (\S+) ms \(estimated (\S+)\), and (?:(\S+) ms with (.*))?", re.M
    )
    table = tools.Table("Workload", "Kernel", "ms", "Estimate ÷ time", "Default ÷ tuned", "Winner")
    for job in jobs:
        for kernel, usual, estimate, tuned, winner in line.findall(job.output):
            ratios = float(estimate) / float(usual), float(usual) / float(tuned or usual)
            table.add(f"`{job.name}`", kernel, usual, *(f"{each:.2f}" for each in ratios), winner)
    return str(table)


def plan_tuning(setting: Setting) -> Stage:
    files, left = setting.list_workloads(1)
    # The simulator has no times to tune by.
    timed = setting if setting.architecture else replace(setting, device="cpu")
    alone: list[str | Path] = ["flock", setting.source / "gpu.lock"]
    remark = note_left_out(left) if setting.architecture else REHEARSAL
    return Stage(
        [Job(name, alone + timed.run_program(path, "--tune=all")) for name, path in files.items()],
        lambda jobs: f"{tabulate_tuning(jobs)}\n\n{remark}".strip(),
    )


STAGES: dict[str, Callable[[Setting], Stage]] = {
    "tests": plan_tests,
    "python": plan_python_tests,
    "sanitizer": plan_sanitizer,
    "timing": plan_timing,
    "dots": partial(plan_cases, time_dots),
    "attention": partial(plan_cases, time_attention),
    "llm": partial(plan_cases, time_language_model),
    "tune": plan_tuning,
}
