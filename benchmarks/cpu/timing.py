"""Times contenders in turn, so that a busy moment hurts them alike."""

import resource
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass

# Makes that many calls.
Contender = Callable[[int], object]
ROUNDS = 3


@dataclass
class Timing:
    ms: float
    page_faults: float


def repeating(call: Callable[[], object]) -> Contender:
    def repeat(times: int) -> None:
        for _ in range(times):
            call()

    return repeat


def time_once(contender: Contender, calls: int) -> Timing:
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    start = time.perf_counter()
    contender(calls)
    elapsed = time.perf_counter() - start
    faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt - faults
    return Timing(elapsed * 1e3 / calls, faults / calls)


def race(contenders: dict[str, Contender], seconds: float = 0.25) -> dict[str, Timing]:
    """Each gets a few turns of about `seconds`, and the median call of its best turn."""
    best: dict[str, Timing] = {}
    for _ in range(ROUNDS):
        for name, contender in contenders.items():
            # The first call wakes this one's threads, while the last one's go to sleep.
            contender(1)
            samples = [time_once(contender, 1)]
            calls = max(1, int(0.5 / samples[0].ms))
            deadline = time.perf_counter() + seconds - samples[0].ms / 1e3
            while time.perf_counter() < deadline:
                samples.append(time_once(contender, calls))
            turn = Timing(
                statistics.median_low(sample.ms for sample in samples),
                min(sample.page_faults for sample in samples),
            )
            best[name] = min(best.get(name, turn), turn, key=lambda timing: timing.ms)
    return best


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")
