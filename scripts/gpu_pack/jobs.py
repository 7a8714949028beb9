"""Runs a stage's commands side by side, until a deadline, and keeps its summary up to date."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

FAILURE_LINES = 40


@dataclass
class Job:
    name: str
    command: Sequence[str | Path]
    # "passed", "failed" or "skipped", once it has ended; or why it has not.
    outcome: str = "not started"
    output: str = ""
    seconds: float = 0


@dataclass
class Stage:
    jobs: list[Job]
    # What the summary says beside each job's outcome.
    describe: Callable[[list[Job]], str] = lambda _: ""
    # Whether a job's output shows that it had nothing to do.
    was_skipped: Callable[[str], bool] = lambda _: False

    def has_passed(self) -> bool:
        return all(job.outcome in ("passed", "skipped") for job in self.jobs)

    def summarize(self) -> str:
        outcomes = [job.outcome for job in self.jobs]
        passed, skipped = outcomes.count("passed"), outcomes.count("skipped")
        parts = [
            f"--- {job.name}\n" + "\n".join(job.output.splitlines()[-FAILURE_LINES:])
            for job in self.jobs
            if job.outcome in ("failed", "stopped")
        ]
        parts += [
            "\n".join(f"{job.outcome:12}{job.seconds:5.0f} s  {job.name}" for job in self.jobs),
            self.describe(self.jobs),
            f"{passed} passed, {len(outcomes) - passed - skipped} failed"
            + f", {skipped} skipped" * (skipped > 0),
        ]
        return "\n\n".join(filter(None, parts)) + "\n"


class Running:
    def __init__(self, job: Job, log: Path) -> None:
        self.job, self._log, self._start = job, log, time.monotonic()
        job.outcome = "running"
        with log.open("w") as file:
            self.process = subprocess.Popen(
                job.command,
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )

    def finish(self, stage: Stage) -> None:
        status = self.process.poll()
        if status is None:
            os.killpg(self.process.pid, signal.SIGKILL)
        job = self.job
        job.output = self._log.read_text(errors="replace")
        job.seconds = time.monotonic() - self._start
        if status == 0:
            job.outcome = "skipped" if stage.was_skipped(job.output) else "passed"
        else:
            job.outcome = "stopped" if status is None else "failed"


def run(stage: Stage, workers: int, deadline: float, summary: Path, logs: Path) -> None:
    """Writes `summary` whenever a job starts or ends, so that even a kill leaves one."""
    waiting = list(enumerate(stage.jobs))
    running: list[Running] = []

    def write_summary() -> None:
        draft = summary.with_suffix(".draft")
        draft.write_text(stage.summarize())
        draft.replace(summary)

    try:
        while (waiting or running) and time.monotonic() < deadline:
            ended = [each for each in running if each.process.poll() is not None]
            for each in ended:
                running.remove(each)
                each.finish(stage)
                print(f"{each.job.outcome}: {each.job.name}", flush=True)
            if waiting and len(running) < workers:
                index, job = waiting.pop(0)
                running.append(Running(job, logs / f"{summary.stem}-{index}.log"))
            elif not ended:
                time.sleep(0.05)
                continue
            write_summary()
    finally:
        for each in running:
            each.finish(stage)
        write_summary()
