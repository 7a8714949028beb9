# RUN: %pytest %s
"""The process that hosts Fusion survives it. Each test has one of its own."""

import ctypes.util
import os
import signal
import subprocess
import sys
import textwrap
import time

import pytest

pytestmark = pytest.mark.host

PRELUDE = '''
import os, signal, sys, threading, time
import fusion, numpy as np

# Its column sums take 256 KiB of each thread's scratch memory.
step = fusion.compile("""
!x = tensor<?x32768xf32>
!w = tensor<32768xf32>
!s = tensor<?xf32>
func.func private @f(%x: !x, %g: !w, %b: !w) -> !x {
  %y, %m, %r = fusion.layer_norm %x, %g, %b : (!x, !w, !w) -> (!x, !s, !s)
  return %y : !x
}
func.func @main(%x: !x, %w: !w) -> (!w, !w, tensor<?x?xf32>) {
  %y, %dg, %db = fusion.vjp @f(%x, %w, %w) cotangents(%x) wrt [1, 2]
      : (!x, !w, !w, !x) -> (!x, !w, !w)
  %square = fusion.dot %x, %x contract [1] x [1] : (!x, !x) -> tensor<?x?xf32>
  return %dg, %db, %square : !w, !w, tensor<?x?xf32>
}""")

def call():
    _, db, square = step(np.ones((128, 32768), "f"), np.ones(32768, "f"))
    assert (db == 128).all() and (square == 32768).all()
'''


def start(code, **variables):
    return subprocess.Popen(
        [sys.executable, "-c", PRELUDE + textwrap.dedent(code)],
        env=os.environ | {"OMP_NUM_THREADS": "2"} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        # A shell starts its background jobs with Ctrl-C ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def run(code, **variables):
    child = start(code, **variables)
    output, _ = child.communicate(timeout=300)
    assert child.returncode == 0, output
    return output


def test_a_forked_child_and_its_parent_both_go_on():
    run("""
        call()
        if not (child := os.fork()):
            signal.alarm(120)
            call()
            step(np.ones((3, 32768), "f"), np.ones(32768, "f"))
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        call()
    """)


@pytest.mark.parametrize(
    "work", ["call()", "step(np.ones((rows, 32768), 'f'), np.ones(32768, 'f'))"]
)
def test_exits_while_daemon_threads_run_or_compile(work):
    output = run(f"""
        def serve():
            for rows in range(1, 10**6):
                {work}
        call()
        for _ in range(2):
            threading.Thread(target=serve, daemon=True).start()
        time.sleep(0.3)
    """)
    assert output == ""


def test_needs_little_of_any_threads_stack(tmp_path):
    code = """
        threading.stack_size(64 << 10)
        thread = threading.Thread(target=lambda: print(call()))
        thread.start()
        thread.join()
    """
    assert run(code, OMP_STACKSIZE="32K", FUSION_CACHE_DIR=str(tmp_path)) == "None\n"


@pytest.mark.parametrize("ending", ["raise", "sys.exit(7)"])
def test_ctrl_c_leaves_a_compilation_behind(ending, tmp_path):
    """It would take minutes, so the process ends only if it does not wait."""
    code = f"""
        t = "tensor<4096xf32>"
        body = "".join(f"%{{i + 1}} = math.sin %{{i}} : {{t}}\\n" for i in range(20000))
        text = f"func.func @main(%0: {{t}}) -> {{t}} {{{{ {{body}} return %20000 : {{t}} }}}}"
        slow = fusion.compile(text, device="sim")
        try:
            print("compiling", flush=True)
            slow(np.ones(4096, "f"))
        except KeyboardInterrupt:
            {ending}
    """
    child = start(code, FUSION_CACHE_DIR=str(tmp_path))
    assert child.stdout.readline() == "compiling\n"
    time.sleep(2)
    child.send_signal(signal.SIGINT)
    try:
        assert child.wait(30) == (-signal.SIGINT if ending == "raise" else 7)
    finally:
        child.kill()


@pytest.mark.skipif(not ctypes.util.find_library("openblas"), reason="the system has no OpenBLAS")
def test_leaves_the_hosts_thread_counts_alone():
    code = '''
        import ctypes
        blas, openmp = ctypes.CDLL("libopenblas.so.0"), ctypes.CDLL("libgomp.so.1")
        counts = lambda: (blas.openblas_get_num_threads(), openmp.omp_get_max_threads())
        before = counts()
        fusion.compile("""
            !m = tensor<300x300xf64>
            func.func @main(%a: !m) -> !m {
              %square = fusion.dot %a, %a contract [1] x [1] : (!m, !m) -> !m
              %l, %info = fusion.cholesky %square : (!m) -> (!m, tensor<i32>)
              return %l : !m
            }""")(np.eye(300))
        assert counts() == before and before[1] == 2, (before, counts())
    '''
    run(code)
    # Debian keeps each of OpenBLAS's builds in a folder of its own.
    run(code, LD_LIBRARY_PATH="/usr/lib/x86_64-linux-gnu/openblas-openmp")


def test_a_program_is_fused_once_for_each_variant(tmp_path):
    code = """
        twice = fusion.compile('''func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
          %y = arith.OP %x, %x : tensor<?xf32>
          return %y : tensor<?xf32> }''')
        for size in SIZES:
            print(twice(np.full(size, 3, "f")).sum(), twice.report()["compile_ms"] > 0)
    """

    def run_with(op, sizes):
        text = code.replace("OP", op).replace("SIZES", sizes)
        return run(text, FUSION_CACHE_DIR=str(tmp_path)).split()

    assert run_with("addf", "[0, 5]") == ["0.0", "True", "30.0", "True"]
    assert run_with("addf", "[70, 0]") == ["420.0", "False", "0.0", "False"]
    assert run_with("mulf", "[5]") == ["45.0", "True"]
