# RUN: %pytest %s
"""examples/llm, on a small Llama with random weights."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import fusion
import numpy as np
import pytest
import torch
import transformers

ROOT = Path(__file__).resolve().parents[2]
EXAMPLE = ROOT / "examples" / "llm"
sys.path.append(str(EXAMPLE))
from checkpoint import ModelError, encode  # noqa: E402
from export import export_weights  # noqa: E402
from model import Model  # noqa: E402
from program import Config, Layout, write_program  # noqa: E402

TOKENS = np.random.default_rng(0).integers(0, 97, (3, 21))


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    """Its folder, and its logits for TOKENS."""
    torch.manual_seed(0)
    rope = {"rope_type": "llama3", "factor": 4.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
    config = transformers.LlamaConfig(
        vocab_size=97,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        # The scores' scale is then no power of two, and has a rounding to keep.
        head_dim=24,
        initializer_range=0.08,
        rope_parameters={**rope, "rope_theta": 100.0, "original_max_position_embeddings": 32},
    )
    with torch.device("cpu"), torch.no_grad():
        model, folder = transformers.LlamaForCausalLM(config), tmp_path_factory.mktemp("llama")
        for name, gain in model.named_parameters():
            gain.uniform_(0.5, 1.5) if "norm" in name else None
        model.save_pretrained(folder)
        return folder, model(torch.tensor(TOKENS)).logits.numpy()


@pytest.mark.parametrize(
    "format, tolerance", [("f32", 1e-5), ("bf16", 0.02), ("int8", 0.04), ("int4", 0.4)]
)
def test_it_follows_transformers(llama, format, tolerance, device):
    folder, expected = llama
    model = Model(folder, format, batch=3, capacity=40, device=device)
    for start, end in ((0, 19), (19, 20), (20, 21)):
        error = model.step(TOKENS[:, start:end]) - expected[:, end - 1]
        assert np.linalg.norm(error) <= tolerance * np.linalg.norm(expected[:, end - 1])


@pytest.mark.parametrize("format", ["f32", "bf16", "int4"])
def test_a_sequence_has_the_same_bits_however_it_is_run(llama, format, device):
    def run(sequences, capacity, *counts):
        options = {"device": device, "batch_invariant": True}
        model = Model(llama[0], format, sequences, capacity, **options)
        chunks = np.split(TOKENS[:sequences], np.cumsum(counts)[:-1], 1)
        return [model.step(chunk) for chunk in chunks][-1][0].tobytes()

    whole = run(1, 32, 21)
    assert run(1, 32, *[1] * 21) == whole
    assert run(1, 32, 2, 18, 1) == whole
    assert run(3, 600, 20, 1) == whole


@pytest.mark.host
def test_threads_change_no_bit(tmp_path):
    """This model is large enough for its steps to be shared out."""
    sizes = {"hidden_size": 384, "intermediate_size": 512, "num_attention_heads": 6}
    config = transformers.LlamaConfig(vocab_size=997, num_hidden_layers=1, **sizes)
    transformers.LlamaForCausalLM(config).save_pretrained(tmp_path)
    code = """if True:
        import pathlib, sys, model
        llama = model.Model(pathlib.Path(sys.argv[1]), "int8", batch_invariant=True)
        print(llama.step(range(200)).tobytes(), llama.step([7]).tobytes())"""
    run = [sys.executable, "-c", code, tmp_path]
    environments = (os.environ | {"OMP_NUM_THREADS": count} for count in "125")
    assert len({subprocess.check_output(run, cwd=EXAMPLE, env=each) for each in environments}) == 1


@torch.no_grad()
def test_pytorchs_llama_has_the_same_bits_however_it_is_run(llama, device):
    model = transformers.LlamaForCausalLM.from_pretrained(llama[0])
    options = {"device": device, "batch_invariant": True}
    compiled = torch.compile(
        model.to(torch.get_default_device()), backend="fusion", options=options
    )

    def run(sequences, *counts):
        cache, chunks = (
            transformers.DynamicCache(),
            torch.tensor(TOKENS[:sequences]).split(counts, 1),
        )
        return torch.cat([compiled(each, past_key_values=cache).logits for each in chunks], 1)[0]

    whole = run(1, 21)
    assert torch.equal(run(1, 2, 17, 1, 1), whole)
    assert torch.equal(run(3, 21), whole)


@pytest.mark.host
def test_4_bits_err_less_than_symmetric_codes():
    weights = np.random.default_rng(0).standard_normal((50, 80), np.float32)
    weights[0] = 0
    packed, scales = encode(weights, "int4")
    codes = np.stack([packed << 4 >> 4, packed >> 4], -1).reshape(weights.shape)
    found = codes * scales.astype(np.float32).repeat(32, 1)[:, :80]
    blocks = weights[1:, :64].reshape(-1, 32)
    steps = np.abs(blocks).max(1, keepdims=True) / 7
    symmetric = np.abs((blocks / steps).round() * steps - blocks).mean()
    assert (found[0] == 0).all() and np.abs(found - weights)[1:].mean() < 0.9 * symmetric


@pytest.mark.host
def test_exported_weights_are_checked_and_give_the_same_bits(llama, tmp_path):
    for source in (llama[0], tmp_path):
        export_weights(source, tmp_path, "int4")
    found, expected = (Model(each, "int4").step(TOKENS[0]) for each in (tmp_path, llama[0]))
    assert found.tobytes() == expected.tobytes()
    os.truncate(tmp_path / "int4.weights", 1000)
    with pytest.raises(ModelError, match="int4.weights has 1000 bytes, but the config needs"):
        Model(tmp_path, "int4")
    (tmp_path / "config.json").write_text("{}")
    with pytest.raises(ModelError, match="config.json is another model's"):
        export_weights(llama[0], tmp_path, "f32")


@pytest.mark.host
@pytest.mark.skipif(not (ROOT / "include").exists(), reason="it is built with the sources' headers")
def test_its_packages_run_from_c(llama, tmp_path):
    export = [sys.executable, EXAMPLE / "export.py", tmp_path, f"--model={llama[0]}"]
    subprocess.check_call([*export, "--weights=int8", "--capacity=8", "--arch=native"])
    folder = Path(fusion.__path__[0], "lib")
    build = ["cc", EXAMPLE / "main.c", f"-I{ROOT}/include", f"-L{folder}", f"-Wl,-rpath,{folder}"]
    subprocess.check_call([*build, "-lFusion", "-o", tmp_path / "llm"])

    def run(*arguments):
        command = [tmp_path / "llm", tmp_path / "int8", *arguments]
        return subprocess.run(command, capture_output=True, text=True)

    model, tokens = Model(llama[0], "int8", capacity=8), [[3, 1, 4]]
    for _ in range(4):
        tokens.append([model.step(tokens[-1]).argmax()])
    assert run("4", "3", "1", "4").stdout.split() == [str(each) for (each,) in tokens[1:]]
    assert "do not fit the cache" in run("9", "3").stderr
    assert "'97' is not a number below 97" in run("1", "97").stderr


@pytest.mark.host
def test_a_layer_takes_seven_launches_and_a_step_is_one_graph(tmp_path):
    def run(config, *flags):
        text = write_program(Layout(config, "bf16", 1, 600, False), 1)
        command = ["fusion-run", "-", "--device=sim", "--dots=generated", *flags]
        return subprocess.check_output(command, input=text.encode())

    large = (Config(layers, 4096, 14336, 32, 8, 128, 97, 1e-5, False) for layers in (2, 3))
    fewer, more = (json.loads(run(each, "--plan-only", "--report=-"))["steps"] for each in large)
    assert len(more) - len(fewer) <= 7
    plain, replayed = tmp_path / "plain.safetensors", tmp_path / "replayed.safetensors"
    small = Config(2, 64, 96, 4, 2, 16, 97, 1e-5, False)
    run(small, f"--output={plain}")
    run(small, f"--output={replayed}", "--graph")
    assert plain.read_bytes() == replayed.read_bytes()


def test_a_full_cache_refuses_more(llama):
    model = Model(llama[0], "f32", capacity=8)
    with pytest.raises(ModelError, match="21 tokens do not fit the cache, which holds 8"):
        model.step(TOKENS[0])
    with pytest.raises(ModelError, match="each from 0 to 96"):
        model.step([97])
    assert model.lengths == 0


@pytest.mark.parametrize(
    "change, message",
    [
        ({"num_hidden_layers": 3}, "has the tensor model.layers.2.input_layernorm.weight"),
        ({"num_hidden_layers": 1}, "but the config has 1 layers"),
        ({"intermediate_size": 128}, r"gate_proj.weight has the shape \(96, 64\), but the config"),
        ({"attention_bias": True}, "attention_bias = True"),
    ],
)
def test_a_config_must_fit_its_weights(llama, change, message, tmp_path):
    config = Path(shutil.copytree(llama[0], tmp_path / "copy")) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(ModelError, match=message):
        Model(config.parent)
