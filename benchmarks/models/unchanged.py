"""Models from transformers, through `torch.compile` and nothing else."""

import copy
import os
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import huggingface_hub
import numpy as np
import torch
import transformers
from timing import Contender, print_header, print_row, race, repeating

THREADS = len(os.sched_getaffinity(0))
DTYPES = {"f32": torch.float32, "bf16": torch.bfloat16}
SHAPES = (1, 32), (16, 128)
# For each case, each contender's milliseconds.
Times = dict[str, dict[str, float]]


def open_onnx_runtime(path: str, inputs: dict[str, Any]) -> Callable[[], Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = THREADS
    # Its threads would otherwise spin on through the next contender's turn.
    settings.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(path, settings)
    return lambda: session.run(None, inputs)[0]


def open_openvino(path: str, inputs: dict[str, Any], precision: str) -> Callable[[], Any]:
    # Without this module, it sends no telemetry.
    sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
    import openvino

    core = openvino.Core()
    model = core.read_model(path)
    model.reshape({name: list(each.shape) for name, each in inputs.items()})
    settings = {"INFERENCE_PRECISION_HINT": precision, "INFERENCE_NUM_THREADS": THREADS}
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0]


def measure_encoder(precision: str, shape: tuple[int, int]) -> dict[str, float]:
    name = "sentence-transformers/all-MiniLM-L6-v2"
    path = huggingface_hub.hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    eager = transformers.AutoModel.from_pretrained(name, dtype=DTYPES[precision]).eval()
    torch.compiler.reset()
    ours = torch.compile(eager, backend="fusion")
    # The peers too take their weights as constants.
    constant = torch.compile(eager, backend="fusion", options={"constant_weights": True})
    ids = torch.randint(1000, 30000, shape, generator=torch.manual_seed(0))
    inputs = {
        "input_ids": ids,
        "attention_mask": torch.ones_like(ids),
        "token_type_ids": torch.zeros_like(ids),
    }
    arrays = {key: each.numpy() for key, each in inputs.items()}
    calls = {
        "Fusion": lambda: ours(**inputs)[0],
        "With constant weights": lambda: constant(**inputs)[0],
        "Eager": lambda: eager(**inputs)[0],
        "OpenVINO": open_openvino(path, arrays, precision),
    }
    # It has no bf16 on the CPU.
    calls["ONNX Runtime"] = open_onnx_runtime(path, arrays)
    expected = calls["ONNX Runtime"]()
    for who, call in calls.items():
        error = np.linalg.norm(torch.as_tensor(call()).float().numpy() - expected) / np.linalg.norm(
            expected
        )
        if not error <= (1e-4 if precision == "f32" else 0.05):
            raise RuntimeError(f"{who}'s result differs by {error:.1e}")
    contenders: dict[str, Contender] = {who: repeating(call) for who, call in calls.items()}
    races = [race(contenders, seconds=0.2) for _ in range(5)]
    return {who: statistics.median(each[who].ms for each in races) for who in contenders}


def run_encoder() -> tuple[bool, Times]:
    contenders = "Fusion", "With constant weights", "ONNX Runtime", "OpenVINO", "Eager"
    print_header("MiniLM, ms", *contenders, "Best peer ÷ ours", "÷ constant")
    is_met, times = True, {}
    for precision in DTYPES:
        for shape in SHAPES:
            case = f"{precision}, {shape[0]} × {shape[1]}"
            with torch.no_grad():
                ms = times[case] = measure_encoder(precision, shape)
            ratios = [min(ms["ONNX Runtime"], ms["OpenVINO"]) / ms[who] for who in contenders[:2]]
            print_row(
                case, *(f"{ms[who]:.3g}" for who in contenders), *(f"{each:.2f}" for each in ratios)
            )
            is_met &= max(ratios) >= 1
    return is_met, times


def time_decoding(model: Any, prompt: Any, count: int) -> float:
    """Tokens a second, without the prompt's time."""
    times: list[float] = []

    def note_time(tokens: Any, *_: Any, **__: Any) -> Any:
        times.append(time.perf_counter())
        return torch.zeros(len(tokens), dtype=torch.bool)

    model.generate(
        prompt,
        attention_mask=torch.ones_like(prompt),
        cache_implementation="static",
        do_sample=False,
        max_new_tokens=count,
        min_new_tokens=count,
        stopping_criteria=[note_time],
    )
    return (len(times) - 1) / (times[-1] - times[0])


def run_decoder() -> bool:
    print_header(
        "SmolLM2-135M with a static cache, tokens a second", "Fusion", "Eager", "Ours ÷ eager's"
    )
    name, is_met = "HuggingFaceTB/SmolLM2-135M-Instruct", True
    prompt = torch.randint(1000, 30000, (1, 256), generator=torch.manual_seed(0))
    for precision, dtype in DTYPES.items():
        eager = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=dtype)
        ours = copy.deepcopy(eager)
        torch.compiler.reset()
        ours.forward = torch.compile(ours.forward, backend="fusion", dynamic=False)
        turns = [[time_decoding(model, prompt, 64) for model in (ours, eager)] for _ in range(4)]
        found, theirs = map(statistics.median, zip(*turns[1:], strict=True))
        print_row(precision, f"{found:.0f}", f"{theirs:.0f}", f"**{found / theirs:.2f}**")
        is_met &= found >= 2 * theirs
    return is_met
