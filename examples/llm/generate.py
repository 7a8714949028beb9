"""Answers a prompt with a Llama-shaped model.

It needs: pip install huggingface_hub jinja2 safetensors 'tokenizers<1'
"""

import argparse
import json
import sys
import time
from pathlib import Path

import fusion
import jinja2.sandbox
import tokenizers
from checkpoint import ModelError, find_model
from model import Model
from program import FORMATS
from tokenizers.decoders import DecodeStream


def encode_prompt(folder: Path, tokenizer: tokenizers.Tokenizer, prompt: str) -> list[int]:
    """As a user's turn, if the model has a template for chats."""
    settings, own = (
        json.loads((folder / "tokenizer_config.json").read_bytes()),
        folder / "chat_template.jinja",
    )
    template = own.read_text() if own.exists() else settings.get("chat_template")
    if template:
        environment = jinja2.sandbox.SandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
        turns = [{"role": "user", "content": prompt}]
        prompt = environment.from_string(template).render(
            settings, messages=turns, add_generation_prompt=True
        )
    return list(tokenizer.encode(prompt, add_special_tokens=not template).ids)


def generate(options: argparse.Namespace) -> None:
    folder = find_model(options.model)
    settings = {"device": options.device, "batch_invariant": options.batch_invariant}
    model = Model(folder, options.weights, capacity=options.capacity, **settings)
    tokenizer = tokenizers.Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8"))
    ends = json.loads((folder / "config.json").read_bytes()).get("eos_token_id")
    tokens, stream = (
        encode_prompt(folder, tokenizer, options.prompt),
        DecodeStream(skip_special_tokens=True),
    )
    times = []
    for _ in range(options.tokens):
        tokens = [int(model.step(tokens).argmax())]
        times.append(time.perf_counter())
        if tokens[0] in (ends if isinstance(ends, list) else [ends]):
            break
        print(stream.step(tokenizer, tokens[0]) or "", end="", flush=True)
    print()
    # The second step compiles the code for one token.
    if len(times) > 2:
        print(f"{(len(times) - 2) / (times[-1] - times[1]):.0f} tokens a second", file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prompt")
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="or a folder"
    )
    parser.add_argument("--weights", choices=FORMATS, default="bf16")
    parser.add_argument("--device", choices=["cpu", "sim", "cuda"], default="cpu")
    parser.add_argument("--tokens", type=int, default=128, help="the most to generate")
    parser.add_argument("--capacity", type=int, default=1024, help="of the cache, in tokens")
    parser.add_argument("--batch-invariant", action="store_true")
    try:
        generate(parser.parse_args())
    except (ModelError, fusion.Error, OSError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
