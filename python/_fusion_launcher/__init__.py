"""Starts the wheel's tools. It stands outside `fusion`, which takes far longer to import."""

import os
import sys


def find_nvidia_folders() -> list[str]:
    """The folders of libraries in NVIDIA's pip packages, which PyTorch brings too."""
    roots = filter(os.path.isdir, (os.path.join(folder, "nvidia") for folder in sys.path if folder))
    return [os.path.join(root, name, "lib") for root in roots for name in sorted(os.listdir(root))]


def run(tool: str) -> None:
    chosen = os.environ.get("FUSION_LIBRARY_PATH", "")
    os.environ["FUSION_LIBRARY_PATH"] = os.pathsep.join([chosen, *find_nvidia_folders()])
    site = os.path.dirname(os.path.dirname(__file__))
    os.execv(os.path.join(site, "fusion", "bin", tool), [tool, *sys.argv[1:]])


def run_opt() -> None:
    run("fusion-opt")


def run_run() -> None:
    run("fusion-run")


def run_translate() -> None:
    run("fusion-translate")
