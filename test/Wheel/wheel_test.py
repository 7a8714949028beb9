"""The wheel, as a user gets it: in a new environment, outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

SOURCE = Path(__file__).resolve().parents[2]
(WHEEL,) = Path(os.environ["FUSION_WHEELS"]).glob("*.whl")
GLIBC_AND_CXX = r"(ld-linux.*|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+))\.so.*"

MATRICES = """
func.func @main(%a: tensor<8x8xf32>, %b: tensor<8x8xf64>)
    -> (tensor<8x8xf32>, tensor<8x8xf64>, tensor<8xf64>) {
  %x = fusion.dot %a, %a contract [1] x [0] : (tensor<8x8xf32>, tensor<8x8xf32>) -> tensor<8x8xf32>
  %y = fusion.dot %b, %b contract [1] x [0] : (tensor<8x8xf64>, tensor<8x8xf64>) -> tensor<8x8xf64>
  %s, %info = fusion.singular_values %b : (tensor<8x8xf64>) -> (tensor<8xf64>, tensor<i32>)
  return %x, %y, %s : tensor<8x8xf32>, tensor<8x8xf64>, tensor<8xf64>
}"""


class Environment:
    def __init__(self, folder):
        self.folder = folder
        subprocess.check_call([sys.executable, "-m", "venv", folder / "venv"])
        self.variables = {
            name: value
            for name, value in os.environ.items()
            if not re.match("PYTHON|LD_|FUSION_|CUDA_HOME", name)
        }
        self.variables["PATH"] = f"{folder / 'venv/bin'}:{os.environ['PATH']}"
        self.variables["FUSION_CACHE_DIR"] = str(folder / "cache")
        self.run("pip", "install", "--quiet", "--no-compile", WHEEL)
        self.package = Path(
            self.run("python", "-c", "import fusion; print(*fusion.__path__)").strip()
        )
        shutil.copytree(SOURCE / "examples", folder / "examples")
        (folder / "matrices.mlir").write_text(MATRICES)

    def run(self, *command, **variables):
        done = subprocess.run(
            command, cwd=self.folder, env=self.variables | variables, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def list_loaded(self, *command):
        """The files of the libraries that `command` loads."""
        self.run(*command, LD_DEBUG="files", LD_DEBUG_OUTPUT=str(self.folder / "loaded"))
        logs = list(self.folder.glob("loaded.*"))
        found = {Path(p) for log in logs for p in re.findall("calling init: (.*)", log.read_text())}
        for log in logs:
            log.unlink()
        return {path.resolve() for path in found}


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("user"))


def test_is_small_and_for_every_python():
    assert WHEEL.stat().st_size < 55e6
    assert "-py3-none-manylinux_" in WHEEL.name


def test_needs_only_glibc_and_the_cxx_library(user):
    binaries = [*user.package.glob("bin/*"), *user.package.parent.glob("fusion*/**/*.so*")]
    binaries = [path for path in binaries if path.read_bytes().startswith(b"\x7fELF")]
    assert len(binaries) >= 9
    carried = {path.name for path in binaries}
    for binary in binaries:
        for needed in re.findall(r"NEEDED.*\[(.*)\]", user.run("readelf", "-d", binary)):
            assert needed in carried or re.fullmatch(GLIBC_AND_CXX, needed), binary

    run = [user.package / "bin/fusion-run", "matrices.mlir", "--device=cpu", "--check"]
    foreign = [path.name for path in user.list_loaded(*run) if not path.is_relative_to(user.folder)]
    # The system's OpenMP is preferred where there is one.
    assert all(re.fullmatch(rf"{GLIBC_AND_CXX}|libgomp.*", name) for name in foreign), foreign


def test_has_the_tools_as_commands(user):
    model = "examples/model.mlir"
    assert "fusion.kernel" in user.run("fusion-opt", model, "--fusion-compile=shapes=8x768")
    assert "__global__" in user.run("fusion-translate", model, "--shape=8x768", "--emit=cuda")
    assert "matches" in user.run("fusion-run", model, "--shape=8x768", "--device=cpu", "--check")


def test_runs_ir_on_numpy_arrays(user):
    code = """if True:
        import fusion, numpy as np
        a = np.random.rand(8, 8)
        x, y, s = fusion.compile(open("matrices.mlir").read())(a.astype("f"), a)
        assert np.allclose(x, a @ a) and np.allclose(y, a @ a)
        assert np.allclose(s, np.linalg.svd(a)[1])"""
    user.run("python", "-c", code)


def test_has_the_c_api(user):
    flags = [f"-I{user.package}/include", f"-L{user.package}/lib", f"-Wl,-rpath,{user.package}/lib"]
    user.run("cc", "examples/embed-c/main.c", *flags, "-lFusion", "-o", "by-hand")
    user.run("cmake", "-S", "examples/embed-c", "-B", "c", f"-DCMAKE_PREFIX_PATH={user.package}")
    user.run("cmake", "--build", "c")
    for program in ("./by-hand", "c/embed-c"):
        assert "0.0321 0.0871 0.2369 0.6439" in user.run(program, "cpu")


def test_takes_cuda_12_from_pip(user):
    user.run("pip", "install", "--quiet", "nvidia-cuda-nvrtc-cu12==12.8.93")
    for example in ("examples/add_norm_gelu_quantize.mlir", "matrices.mlir"):
        loaded = user.list_loaded("fusion-run", example, "--device=sim", "--check")
        assert {path.name for path in loaded if "libnvrtc.so" in path.name} == {"libnvrtc.so.12"}
    # That release knows no sm_103, so the GPU gets sm_100's code.
    example = "examples/add_norm_gelu_quantize.mlir"
    ptx = user.run("fusion-translate", example, "--arch=sm_103", "--emit=ptx")
    assert "release 12.8" in ptx and ".target sm_100" in ptx


def test_embeds_sentences_with_a_real_model(user):
    # PyTorch is large, so it is borrowed from the interpreter that runs this test.
    (user.package.parent / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    output = user.run("python", "examples/embed_sentences.py")
    similarities = [float(line.split()[0]) for line in output.splitlines()[:3]]
    assert similarities[0] > similarities[1] > 0.5 > 0.2 > similarities[2]
    assert re.search("On (sim|cuda), the embeddings differ", output)
