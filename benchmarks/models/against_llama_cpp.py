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
PROMPT, DECODED, FIRST_PROMPT, TEXTS, ROUNDS = 256, 64, 32, 4, 7
# Ours over theirs, for the prompt and for decoding.
TARGETS = {"bf16": (1.3, 1), "int8": (1.3, 1.25), "int4": (1.3, 1.25)}
# For each format, each contender's tokens a second: for the prompt, and in decoding.
Rates = dict[str, dict[str, tuple[float, float]]]


def measure_reading(size: int) -> float:
    """The bytes a second at which all cores read a word of each cache line of so many bytes."""
    bridge = ctypes.CDLL(os.environ["FUSION_BENCHMARK_BRIDGE"])
    bridge.bridgeRead.restype, words = ctypes.c_void_p, np.ones(size // 8)
    address, count = ctypes.c_void_p(words.ctypes.data), ctypes.c_int64(len(words))
    reader, times = ctypes.c_void_p(bridge.bridgeRead(address, count)), []
    for _ in range(15):
        start = time.perf_counter()
        bridge.bridgeRun(reader, ctypes.c_int64(1))
        times.append(time.perf_counter() - start)
    bridge.bridgeDestroy(reader)
    return size / statistics.median(times)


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


def compare(model: Any, texts: list[list[int]], exact: Any) -> tuple[float, float]:
    """How often its likeliest token is f32's, and its mean divergence from f32."""
    found = np.concatenate([predict(model, text) for text in texts])
    agreement = (found.argmax(1) == exact.argmax(1)).mean()
    return agreement, (np.exp(exact) * (exact - found)).sum(1).mean()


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


def measure_rates(models: dict[str, Any], text: list[int]) -> tuple[dict[str, Any], float]:
    """The median of turns, and that of the memory's speed between them."""
    turns, readings = defaultdict(list), []
    for _ in range(ROUNDS + 1):
        for who, model in models.items():
            turns[who].append(time_text(model, text))
        readings.append(measure_reading(models["Fusion"].weight_bytes))
    rates = {who: np.median(each[1:], axis=0) for who, each in turns.items()}
    rates["llama.cpp"] = np.maximum(rates["llama.cpp"], rates.pop("without flash attention"))
    return rates, statistics.median(readings)


def run(formats: list[str]) -> tuple[bool, Rates]:
    source = find_model(NAME)
    reference = Model(source, "f32")
    texts = draw_texts(reference)
    exact = np.concatenate([predict(reference, text) for text in texts])
    del reference
    print_header(
        "SmolLM2-135M", "", "Prompt", "Decoding", "Of its limit", "Start, ms", "Top-1", "KL"
    )
    is_met, all_rates = True, {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        in_llama_cpp.export(source, folder)
        for format in formats:
            export_weights(source, folder, format)
            models: dict[str, Any] = {
                "Fusion": Model(folder, format),
                "llama.cpp": in_llama_cpp.Model(folder, format, THREADS),
                "without flash attention": in_llama_cpp.Model(folder, format, THREADS, False),
                "Batch-invariant": Model(folder, format, batch_invariant=True),
            }
            rates, reading = measure_rates(models, texts[0])
            starts, divergences = measure_starts(folder, format), []
            for who, start in zip(("Fusion", "llama.cpp"), starts, strict=True):
                agreement, divergence = compare(models[who], texts, exact)
                divergences.append(divergence)
                share = rates[who][1] * models[who].weight_bytes / reading
                cells = (f"{each:.0f}" for each in rates[who])
                label = format if who == "Fusion" else in_llama_cpp.KINDS[format]
                print_row(
                    who,
                    label,
                    *cells,
                    f"{share:.0%}",
                    f"{start:.0f}",
                    f"{agreement:.1%}",
                    f"{divergence:.2g}",
                )
            ratios, costs = (
                rates["Fusion"] / rates["llama.cpp"],
                rates["Fusion"] / rates["Batch-invariant"] - 1,
            )
            print_row(
                "Ours ÷ theirs",
                "",
                *(f"**{each:.2f}**" for each in ratios),
                "",
                f"{starts[0] / starts[1]:.2f}",
                "",
                "",
            )
            print_row("Invariance costs", "", *(f"{each:.0%}" for each in costs), "", "", "", "")
            is_met &= all(ratios >= TARGETS[format]) and starts[0] <= starts[1]
            is_met &= divergences[0] <= divergences[1] and all(costs < 0.1)
            all_rates[format] = rates
    return is_met, all_rates


if __name__ == "__main__":
    print(time_start(*sys.argv[1:]))
