"""Runs lit on the simulator and on the GPU, and adds up the results."""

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


def run_lit(lit: Path, suite: Path, device: str) -> Counter[str]:
    """Returns how many tests passed, failed and were skipped."""
    print(f"Running the tests with --device={device}", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder) / "report.json"
        flags = ["-sv", "--show-unsupported", "--show-skipped", f"--param=device={device}"]
        status = subprocess.call([sys.executable, lit, *flags, f"--output={report}", suite])
        if not report.exists():
            sys.exit("error: lit could not run the tests")
        tests = json.loads(report.read_text())["tests"]
    counts = Counter(OUTCOMES.get(test["code"], "failed") for test in tests)
    if not counts["failed"] and (status or not counts["passed"]):
        sys.exit("error: lit failed, or ran no test")
    return counts


def run(lit: Path, suites: dict[str, Path]) -> int:
    """Runs each device's suite, prints the totals and returns the exit status."""
    total: Counter[str] = Counter()
    for device, suite in suites.items():
        total += run_lit(lit, suite, device)
    skipped = f", {total['skipped']} skipped" if total["skipped"] else ""
    print(f"{total['passed']} passed, {total['failed']} failed{skipped}")
    return 1 if total["failed"] else 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lit", type=Path, help="lit's script")
    parser.add_argument("tests", type=Path, help="the test folder of a build")
    arguments = parser.parse_args()

    suites = {"sim": arguments.tests}
    if gpu.find_architecture():
        suites["cuda"] = arguments.tests / "Execution"
    else:
        print("There is no GPU, so kernels run only on the simulator.")
    return run(arguments.lit, suites)


if __name__ == "__main__":
    sys.exit(main())
