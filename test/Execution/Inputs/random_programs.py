"""Holds seeded random programs to the reference interpreter, fused and unfused.

A program that fails is shrunk and left in the folder, with its command in a comment.
"""

import argparse
import random
import re
import shlex
import subprocess
import sys
from pathlib import Path

from differential.recipe import Program, Recipe, shrink

# The longest that one run may take.
SECONDS = 300


def vary(device, seed):
    """Flags that change a device's schedules, and two sets of flags that must change no bit."""
    choose = random.Random(f"flags {seed}")
    if device == "ref":
        return [], ["--seed=0"] * 2
    if device == "cpu":
        return [], [f"--threads={count}" for count in choose.sample([1, 2, 3, 7], 2)]
    # On few multiprocessors, small tensors take the persistent grids of large ones.
    flags = [f"--sms={choose.choice([1, 1, 3, 132])}"]
    if device == "cuda":
        return flags, ["--seed=0"] * 2
    flags.append(f"--sim-epilogues={choose.choice(['run', 'run', 'refuse'])}")
    orders = choose.sample(["forward", "reverse", "shuffled"], 2)
    return flags, [f"--sim-block-order={order}" for order in orders]


INCONCLUSIVE = "the check was inconclusive"


def run(program, flags, alternatives, path):
    """Checks the first of `alternatives`, and compares the rest. Returns what went wrong."""
    commands = [["fusion-run", str(path), *flags, *program.flags, flag] for flag in alternatives]
    commands[0].append("--check")
    path.write_text("".join(f"// {shlex.join(command)}\n" for command in commands) + program.text)
    outputs = set()
    for command in commands:
        try:
            done = subprocess.run([*command, "--output=-"], capture_output=True, timeout=SECONDS)
        except subprocess.TimeoutExpired:
            return "it did not end"
        if done.returncode:
            report = done.stderr.decode(errors="replace")
            cause = report[report.rfind("\n", 0, max(report.find("error: "), 0)) + 1 :]
            return f"status {done.returncode}: {cause.strip()}"
        outputs.add(done.stdout)
    return "the runs' bits differ" if len(outputs) > 1 else ""


def classify(problem):
    """Keeps shrinking from drifting to another failure."""
    return re.findall(r"[a-z]+", problem.splitlines()[0].rpartition("error: ")[2])[:4]


def test(seed, flags, alternatives, path, should_shrink):
    program = Program(Recipe(seed))
    problem = run(program, flags, alternatives, path)
    if not problem or INCONCLUSIVE in problem:
        path.unlink()
        return "inconclusive" if problem else "matched"

    def fails(candidate):
        found = run(candidate, flags, alternatives, path)
        return found and classify(found) == classify(problem)

    if should_shrink:
        problem = run(shrink(program, fails), flags, alternatives, path)
    print(f"{path}: {problem[:600]}", path.read_text() * should_shrink, sep="\n", flush=True)
    return "failed"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("first", type=int, help="the first seed")
    parser.add_argument("count", type=int)
    parser.add_argument("--device", action="append", help="by default, both sim and cpu")
    parser.add_argument("--arch")
    parser.add_argument(
        "--thorough-every",
        type=int,
        default=1,
        metavar="N",
        help="only every Nth program is repeated, and run unfused",
    )
    parser.add_argument("--no-shrink", dest="shrink", action="store_false")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)

    outcomes = []
    for seed in range(options.first, options.first + options.count):
        for device in options.device or ["sim", "cpu"]:
            flags, alternatives = vary(device, seed)
            flags += [f"--device={device}"] + ([f"--arch={options.arch}"] if options.arch else [])
            ways = {"fused": (flags, alternatives[:1])}
            if seed % options.thorough_every == 0:
                unfused = [*flags, "--unfused"]
                ways = {"fused": (flags, alternatives), "unfused": (unfused, alternatives[:1])}
            for name, way in ways.items():
                path = options.folder / f"{seed}-{device}-{name}.mlir"
                outcomes.append(test(seed, *way, path, options.shrink))
    matched, inconclusive = outcomes.count("matched"), outcomes.count("inconclusive")
    print(f"{matched} of {len(outcomes)} runs match the reference; {inconclusive} are inconclusive")
    return 1 if "failed" in outcomes or 10 * inconclusive > len(outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())
