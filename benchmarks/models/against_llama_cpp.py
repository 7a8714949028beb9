"""examples/llm beside llama.cpp. As a script, it times one start."""

import ctypes
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import in_llama_cpp
import numpy as np
from checkpoint import find_model
from export import export_weights
from model import Model
from timing import print_header, print_row

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
THREADS = len(os.sched_getaffinity(0))
PROMPT, DECODED, FIRST_PROMPT, TEXTS, ROUNDS, READS = 256, 64, 32, 4, 9, 16
# Ours over theirs, for the prompt and for decoding.
TARGETS = {"bf16": (1.3, 1), "int8": (1.3, 1.25), "int4": (1.3, 1.25)}
# For each format, each contender's tokens a second: for the prompt, and in decoding.
Rates = dict[str, dict[str, tuple[float, float]]]


def measure_reading(size: int, streams: int) -> float:
    """The bytes a second at which all cores read a word of each cache line of so many bytes."""
    bridge = ctypes.CDLL(os.environ["FUSION_BENCHMARK_BRIDGE"])
    bridge.bridgeRead.restype, words = ctypes.c_void_p, np.ones(size // 8)
    given = map(ctypes.c_int64, (words.ctypes.data, len(words), streams))
    reader, start = ctypes.c_void_p(bridge.bridgeRead(*given)), time.perf_counter()
    bridge.bridgeRun(reader, ctypes.c_int64(READS))
    elapsed = time.perf_counter() - start
    bridge.bridgeDestroy(reader)
    return size * READS / elapsed


def time_text(model: Any, text: list[int]) -> tuple[float, float]:
    model.lengths[:] = 0
    start = time.perf_counter()
    model.step(text[:PROMPT]).argmax()
    middle = time.perf_counter()
    for token in text[PROMPT : PROMPT + DECODED]:
        model.step([token]).argmax()
    return PROMPT / (middle - start), DECODED / (time.perf_counter() - middle)


def predict(model: Any, text: list[int]) -> Any:
    """The logarithm of each token's probability, after each of `text`."""
    model.lengths[:] = 0
    logits = np.concatenate([model.step([token]).copy() for token in text])
    logits -= logits.max(1, keepdims=True)
    return logits - np.log(np.exp(logits).sum(1, keepdims=True))


def draw_texts(model: Any) -> list[list[int]]:
    """Whatever the model says, when it starts from nothing."""
    random, texts = np.random.default_rng(0), []
    for _ in range(TEXTS):
        model.lengths[:], text = 0, [1]
        while len(text) < PROMPT + DECODED:
            logits = model.step(text[-1:])[0]
            text.append(int((logits + random.gumbel(size=len(logits))).argmax()))
        texts.append(text)
    return texts


def compare(model: Any, texts: list[list[int]], exact: Any) -> tuple[Any, float]:
    """For each token, whether its likeliest is f32's; and its mean divergence from f32."""
    found = np.concatenate([predict(model, text) for text in texts])
    agrees = found.argmax(1) == exact.argmax(1)
    return agrees.astype(float), (np.exp(exact) * (exact - found)).sum(1).mean()


def time_start(who: str, folder: str, format: str) -> float:
    start = time.perf_counter()
    if who == "Fusion":
        model: Any = Model(Path(folder), format)
    else:
        model = in_llama_cpp.Model(Path(folder), format, THREADS)
    model.step(list(range(FIRST_PROMPT))).argmax()
    return time.perf_counter() - start


def measure_starts(folder: Path, format: str) -> list[float]:
    times = defaultdict(list)
    for who in ("Fusion", "llama.cpp") * ROUNDS:
        command = [sys.executable, __file__, who, str(folder), format]
        times[who].append(float(subprocess.check_output(command)))
    return [statistics.median(each) * 1e3 for each in times.values()]


def measure_rates(models: dict[str, Any], text: list[int]) -> tuple[dict[str, Any], Any]:
    """Each contender's rates in each round, and the memory's."""
    turns, readings = defaultdict(list), []
    for _ in range(ROUNDS + 1):
        for who, model in models.items():
            turns[who].append(time_text(model, text))
        readings.append(max(measure_reading(models["Fusion"].weight_bytes, n) for n in (1, 4)))
    rates = {who: np.array(each[1:]) for who, each in turns.items()}
    flash, plain = rates["llama.cpp"], rates.pop("without flash attention")
    rates["llama.cpp"] = np.where(np.median(flash, 0) > np.median(plain, 0), flash, plain)
    return rates, np.array(readings[1:])


def measure_format(
    folder: Path, format: str, texts: list[list[int]], exact: Any
) -> tuple[bool, Any]:
    models: dict[str, Any] = {
        "Batch-invariant": Model(folder, format, batch_invariant=True),
        "Fusion": Model(folder, format),
        "llama.cpp": in_llama_cpp.Model(folder, format, THREADS),
        "without flash attention": in_llama_cpp.Model(folder, format, THREADS, has_flash=False),
    }
    rates, readings = measure_rates(models, texts[0])
    starts, agreements = measure_starts(folder, format), []
    labels = {"Fusion": format, "llama.cpp": in_llama_cpp.KINDS[format]}
    for (who, label), start in zip(labels.items(), starts, strict=True):
        agrees, divergence = compare(models[who], texts, exact)
        agreements.append(agrees)
        share = np.median(rates[who][:, 1] * models[who].weight_bytes / readings)
        speeds = (f"{each:.0f}" for each in np.median(rates[who], 0))
        print_row(
            who,
            label,
            *speeds,
            f"{share:.0%}",
            f"{start:.0f}",
            f"{agrees.mean():.1%}",
            f"{divergence:.2g}",
        )
    ratios = np.median(rates["Fusion"] / rates["llama.cpp"], 0)
    costs = np.median(rates["Fusion"] / rates["Batch-invariant"], 0) - 1
    gains = agreements[0] - agreements[1]
    margin = 2 * gains.std() / np.sqrt(len(gains))
    cells = f"{starts[0] / starts[1]:.2f}", f"{gains.mean():+.1%} ± {margin:.1%}"
    print_row("Ours ÷ theirs", "", *(f"{each:.2f}" for each in ratios), "", *cells, "")
    print_row("Invariance costs", "", *(f"{each:.0%}" for each in costs), *[""] * 4)
    is_met = all(ratios >= TARGETS[format]) and all(costs < 0.1)
    is_met &= starts[0] <= starts[1] and gains.mean() >= -margin
    return is_met, {who: np.median(each, 0) for who, each in rates.items()}


def run(formats: list[str]) -> tuple[bool, Rates]:
    source = find_model(NAME)
    reference = Model(source, "f32")
    texts = draw_texts(reference)
    exact = np.concatenate([predict(reference, text) for text in texts])
    del reference
    print_header(
        "SmolLM2-135M", "", "Prompt", "Decoding", "Of its limit", "Start, ms", "Top-1", "KL"
    )
    is_met, rates = {}, {}
    with tempfile.TemporaryDirectory() as name:
        in_llama_cpp.export(source, Path(name))
        for format in formats:
            export_weights(source, Path(name), format)
            is_met[format], rates[format] = measure_format(Path(name), format, texts, exact)
    return all(is_met.values()), rates


if __name__ == "__main__":
    print(time_start(*sys.argv[1:]))
