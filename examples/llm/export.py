"""Writes a model's weights in one of our formats, into a folder that `--model` takes.

With --arch, the folder also gets packages, which main.c runs.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import fusion
from checkpoint import ModelError, find_model, read_checkpoint
from program import FORMATS, Layout, write_program


def export_weights(source: Path, folder: Path, format: str) -> None:
    memory = read_checkpoint(source, format)[1]
    folder.mkdir(parents=True, exist_ok=True)
    settings = {
        folder / x.name: x.read_bytes() for x in (*source.glob("*.json"), *source.glob("*.jinja"))
    }
    for path, text in settings.items():
        if path.exists() and path.read_bytes() != text:
            raise ModelError(f"{path} is another model's")
    for path, text in settings.items():
        if not path.exists():
            path.write_bytes(text)
    # The weights may be mapped from the very file that they replace.
    memory.tofile(partial := folder / f"{format}.partial")
    partial.replace(folder / f"{format}.weights")


def export_packages(folder: Path, format: str, capacity: int, architecture: str) -> None:
    config = read_checkpoint(folder, format)[0]
    layout = Layout(config, format, 1, capacity, not architecture.startswith("sm_"))
    for name, count, flags in (("decode", 1, []), ("extend", None, [f"--shape=1x1..{capacity}"])):
        (source := folder / f"{format}.{name}.mlir").write_text(write_program(layout, count))
        flags += ["--emit=package", "--dots=generated", f"--arch={architecture}"]
        subprocess.run(
            ["fusion-translate", source, *flags, "-o", source.with_suffix(".pkg")], check=True
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument(
        "--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="or a folder"
    )
    parser.add_argument("--weights", choices=FORMATS, default="bf16")
    parser.add_argument(
        "--capacity", type=int, default=1024, help="of the packages' cache, in tokens"
    )
    parser.add_argument("--arch", help="such as native, or avx2,avx512")
    options = parser.parse_args()
    try:
        export_weights(find_model(options.model), options.folder, options.weights)
        if options.arch:
            export_packages(options.folder, options.weights, options.capacity, options.arch)
    except (ModelError, fusion.Error, OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
