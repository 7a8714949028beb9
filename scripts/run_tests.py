"""Runs lit on the simulator, the CPU and the GPU, and adds up the results."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import gpu

# lit's other result codes are all failures.
OUTCOMES = {"PASS": "passed", "XFAIL": "passed", "UNSUPPORTED": "skipped", "SKIPPED": "skipped"}


def run_lit(lit: Path, suite: Path, parameters: str) -> Counter[str]:
    """Returns how many tests passed, failed and were skipped."""
    print(f"Running the tests with {parameters}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        flags = ["-sv", "--show-unsupported", "--show-skipped"]
        flags += [f"--param={parameter}" for parameter in parameters.split()]
        status = subprocess.call([sys.executable, lit, *flags, f"--output={report}", suite])
        if not report.exists():
            sys.exit("error: lit could not run the tests")
        tests = json.loads(report.read_text())["tests"]
    counts = Counter(OUTCOMES.get(test["code"], "failed") for test in tests)
    if not counts["failed"] and (status or not counts["passed"]):
        sys.exit("error: lit failed, or ran no test")
    return counts


def run(lit: Path, suites: dict[str, Path]) -> int:
    """Runs each suite with its parameters, prints the totals and returns the exit status."""
    total: Counter[str] = Counter()
    for parameters, suite in suites.items():
        total += run_lit(lit, suite, parameters)
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lit", type=Path, help="lit's script")
    parser.add_argument("tests", type=Path, help="the test folder of a build")
    arguments = parser.parse_args()

    execution = arguments.tests / "Execution"
    suites = {"device=sim": arguments.tests, "device=cpu threads=3": execution}
    if "avx2" in Path("/proc/cpuinfo").read_text().split():
        suites["device=cpu arch=avx2 threads=1"] = execution
    if gpu.find_architecture():
        suites["device=cuda"] = execution
    else:
        print("There is no GPU, so CUDA kernels run only on the simulator.")
    return run(arguments.lit, suites)


if __name__ == "__main__":
    sys.exit(main())
