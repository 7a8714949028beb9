# ruff: noqa: F821
# lit defines `config` and `lit_config`.

import ctypes.util
import os
import runpy
import shutil
import sys
from pathlib import Path

import lit.formats

FIRST_FP8_ARCHITECTURE = 89

source_dir = Path(__file__).resolve().parents[1]
build_dir = Path(config.build_dir)

config.name = "Fusion"
config.test_format = lit.formats.ShTest(execute_external=False)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs"]
config.test_source_root = str(source_dir / "test")
config.test_exec_root = str(build_dir / "test")

config.environment["PATH"] = os.pathsep.join([*config.tool_dirs, os.environ["PATH"]])
config.environment["FUSION_CACHE_DIR"] = str(build_dir / "test" / "cache")
for name in (
    "CUDA_HOME",
    "CUDA_VISIBLE_DEVICES",
    "FUSION_LAPACKE",
    "FUSION_LIBRARY_PATH",
    "PYTHONPATH",
):
    if name in os.environ:
        config.environment[name] = os.environ[name]

device = lit_config.params.get("device", "sim")
gpu_architecture = runpy.run_path(source_dir / "scripts" / "gpu.py")["find_architecture"]()
if device not in ("sim", "cuda", "cpu"):
    lit_config.fatal(f"the device is '{device}', but must be 'sim', 'cuda' or 'cpu'")
if device == "cuda" and not gpu_architecture:
    lit_config.fatal("the device is 'cuda', but the CUDA driver is missing or finds no GPU")

architecture = lit_config.params.get("arch")
if architecture == "avx2":
    config.environment["DNNL_MAX_CPU_ISA"] = "AVX2"
if "threads" in lit_config.params:
    config.environment["OMP_NUM_THREADS"] = lit_config.params["threads"]
# Tests run side by side, so a thread that spins takes another's core.
config.environment["OMP_WAIT_POLICY"] = "passive"

has_lapacke = "FUSION_LAPACKE" in os.environ or ctypes.util.find_library("lapacke")
features = {
    device: True,
    "fp8": device != "cuda" or gpu_architecture >= FIRST_FP8_ARCHITECTURE,
    "gpu": gpu_architecture,
    "lapack": device == "cuda" or has_lapacke or getattr(config, "has_own_lapack", False),
    "locale": (build_dir / "test" / "locales").exists(),
    "mimalloc": ctypes.util.find_library("mimalloc"),
    "nvcc": shutil.which("nvcc"),
}
config.available_features.update(name for name, present in features.items() if present)

config.substitutions += [
    ("%run", "fusion-run %device %arch"),
    ("%device", f"--device={device}"),
    ("%arch", f"--arch={architecture}" if architecture else ""),
    ("%kind", "CPU" if device == "cpu" else "GPU"),
    ("%python", sys.executable),
    ("%build", str(build_dir)),
    ("%examples", str(source_dir / "examples")),
    ("%workloads", str(source_dir / "benchmarks" / "workloads")),
]
