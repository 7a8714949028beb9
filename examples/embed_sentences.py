"""Embeds sentences with all-MiniLM-L6-v2 through Fusion's CUDA path, and compares with eager.

It needs PyTorch and transformers. Without a GPU, the kernels run on Fusion's simulator.
"""

import argparse
import sys
from typing import Any

import torch
from transformers import AutoModel, AutoTokenizer

SENTENCES = [
    "A cat sleeps on the warm windowsill.",
    "The kitten is napping in the sun.",
    "Interest rates rose again this quarter.",
]


def embed(model: Any, batch: Any) -> torch.Tensor:
    """The mean over each sentence's tokens, at unit length."""
    mask = batch["attention_mask"].unsqueeze(-1)
    with torch.no_grad():
        return torch.nn.functional.normalize((model(**batch).last_hidden_state * mask).sum(1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--model", default="sentence-transformers/all-MiniLM-L6-v2", help="or a folder"
    )
    default = "cuda" if torch.cuda.is_available() else "sim"
    parser.add_argument("--device", choices=["cuda", "sim", "cpu"], default=default)
    options = parser.parse_args()

    memory = "cuda" if options.device == "cuda" else "cpu"
    model = AutoModel.from_pretrained(options.model).to(memory)
    tokenizer = AutoTokenizer.from_pretrained(options.model)
    batch = tokenizer(SENTENCES, padding=True, return_tensors="pt").to(memory)

    compiled = torch.compile(model, backend="fusion", options={"device": options.device})
    embeddings = embed(compiled, batch)

    for sentence, similarity in zip(SENTENCES, embeddings @ embeddings[0], strict=True):
        print(f"{similarity:6.3f}  {sentence}")
    difference = (embeddings - embed(model, batch)).abs().max()
    print(f"On {options.device}, the embeddings differ from eager's by at most {difference:.0e}.")
    return 0 if difference < 1e-5 else 1


if __name__ == "__main__":
    sys.exit(main())
