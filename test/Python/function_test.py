# RUN: %pytest %s
"""`fusion.compile`, on each library's arrays."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import fusion
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch.testing._internal.two_tensor import TwoTensor

pytestmark = pytest.mark.host

ADD = """
!x = tensor<?x4xf32>
func.func @main(%x: !x, %y: !x) -> !x {
  %sum = arith.addf %x, %y : !x
  return %sum : !x
}"""
ACCUMULATE = ADD.replace("%x: !x", "%x: !x {fusion.donate = 0}")
REQUANTIZE = """
!q = tensor<?xf8E4M3FN>
!s = tensor<f32>
func.func @main(%q: !q, %s: !s) -> (tensor<?xbf16>, !q, !s) {
  %x = fusion.dequantize %q, %s : (!q, !s) -> tensor<?xbf16>
  %r, %amax = fusion.quantize %x, %s : (tensor<?xbf16>, !s) -> (!q, !s)
  return %x, %r, %amax : tensor<?xbf16>, !q, !s
}"""
X = np.arange(24, dtype=np.float32).reshape(6, 4)


@pytest.fixture(autouse=True)
def jax_on_the_cpu():
    with jax.default_device(jax.devices("cpu")[0]):
        yield


@pytest.mark.parametrize("choice", [None, "sim"])
@pytest.mark.parametrize("convert", [np.asarray, torch.from_numpy, jnp.asarray])
def test_returns_the_arguments_kind(convert, choice):
    found = fusion.compile(ADD, device=choice)(convert(X), convert(X * 2))
    assert type(found) is type(convert(X))
    np.testing.assert_array_equal(found, X * 3)


@pytest.mark.parametrize(
    "create",
    [
        lambda values: torch.tensor(values).to(torch.float8_e4m3fn),
        lambda values: jnp.asarray(values, jnp.float8_e4m3fn),
        lambda values: np.asarray(values, jnp.float8_e4m3fn),
    ],
)
def test_fp8_and_bf16(create):
    x, q, amax = fusion.compile(REQUANTIZE)(create([1.5, -200.0]), 2.0)
    assert "bfloat16" in str(x.dtype) and "float8_e4m3fn" in str(q.dtype)
    assert [float(each) for each in (*x, *q, amax)] == [3, -384, 6, -448, 384]


@pytest.mark.parametrize("create", [np.asarray, torch.as_tensor, jnp.asarray])
def test_uint8_and_int16(create):
    widen = fusion.compile("""
    func.func @main(%x: tensor<2xui8>) -> (tensor<2xi16>, tensor<2xui8>) {
      %bits = fusion.reinterpret %x : (tensor<2xui8>) -> tensor<2xi8>
      %y = arith.extui %bits : tensor<2xi8> to tensor<2xi16>
      return %y, %x : tensor<2xi16>, tensor<2xui8>
    }""")
    wide, same = widen(create(np.array([7, 200], np.uint8)))
    assert str(wide.dtype).endswith("int16") and str(same.dtype).endswith("uint8")
    assert wide.tolist() == same.tolist() == [7, 200]
    with pytest.raises(TypeError, match="uint8"):
        widen(create(np.array([7, 8], np.int8)))


def test_strided_misaligned_and_big_endian_arrays():
    add = fusion.compile(ADD)
    misaligned = np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(X.shape)
    for x in (X[::-1], np.asfortranarray(X), np.broadcast_to(X[1], X.shape), misaligned):
        np.testing.assert_array_equal(add(x, X.astype(">f4")), x + X)
    assert add(X[:0], X[:0]).shape == (0, 4)


def test_donation_updates_in_place_unless_arrays_are_immutable():
    accumulate = fusion.compile(ACCUMULATE)
    for x in (X.copy(), np.asfortranarray(X), torch.tensor(X)):
        assert accumulate(x, X) is x
        np.testing.assert_array_equal(x, X * 2)
    x = jnp.array(X)
    np.testing.assert_array_equal(accumulate(x, X), X * 2)
    np.testing.assert_array_equal(x, X)


def test_a_call_is_checked_though_the_last_was_like_it():
    accumulate, x = fusion.compile(ACCUMULATE), X.copy()
    for _ in range(3):
        assert accumulate(x, X) is x
    assert (x == 4 * X).all() and (accumulate(x, np.asfortranarray(X)) == 5 * X).all()
    assert (accumulate(x, X) == 6 * X).all()
    longer = np.zeros((7, 4), np.float32)
    with pytest.raises(ValueError, match="overlaps"):
        accumulate(longer[1:], longer[:6])
    with pytest.raises(TypeError, match="argument 1 is int32"):
        accumulate(x, X.view(np.int32))
    x.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        accumulate(x, X)


def test_each_donor_is_judged_by_its_own_library():
    accumulate, y = fusion.compile(ACCUMULATE), torch.tensor(X)
    x = jnp.array(X)
    np.testing.assert_array_equal(accumulate(x, y), X * 2)
    np.testing.assert_array_equal(x, X)
    x = X.copy()[::-1]
    assert accumulate(x, y) is x
    np.testing.assert_array_equal(x, X[::-1] + X)


def test_a_donated_parameter_gives_a_result_without_history():
    x = torch.tensor(X, requires_grad=True)
    saved = x.square()
    found = fusion.compile(ACCUMULATE)(x, X)
    assert found.data_ptr() == x.data_ptr() and not found.requires_grad
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        saved.sum().backward()


def test_tensors_that_store_no_values():
    x = torch.tensor(X)
    for lazy in (torch._efficientzerotensor(X.shape), torch._neg_view(x)):
        torch.testing.assert_close(fusion.compile(ADD)(lazy, x), lazy + x)


def echo(element, number):
    type = f"tensor<{element}>"
    return fusion.compile(f"func.func @main(%x: {type}) -> {type} {{ return %x : {type} }}")(number)


@pytest.mark.parametrize(
    ("element", "fitting", "refused"),
    [
        ("i1", [True], [2, 0.5]),
        ("i8", [-128, True], [128, 1.0]),
        ("ui8", [0, 255], [-1, 256, 1.0]),
        ("i16", [-(2**15)], [2**15]),
        ("i64", [2**63 - 1], [2**63, -(2**70)]),
        ("f16", [65504, float("-inf")], [1e5, 1j, 10**400]),
        ("bf16", [2**100], [1e39]),
        ("f8E4M3FN", [448.0], [500, float("inf")]),
        ("complex<f32>", [1 + 2j, 3], [1e39j]),
    ],
)
def test_a_number_must_fit(element, fitting, refused):
    assert [echo(element, number).item() for number in fitting] == fitting
    for number in refused:
        with pytest.raises((TypeError, ValueError), match="argument 0"):
            echo(element, number)


def test_shows_its_cuda_and_report():
    add = fusion.compile(ADD, device="sim")
    with pytest.raises(ValueError, match="needs an array or a shape"):
        add.cuda()
    assert "addf(" in add.cuda((8, 4), (8, 4))
    add(X, X)
    (step,) = add.report()["steps"]
    assert add.report()["device"] == "sim" and step["bytes"] == 3 * X.nbytes and step["registers"]


def test_runs_from_many_threads():
    add = fusion.compile(ADD)
    with ThreadPoolExecutor(8) as pool:
        for factor, found in enumerate(pool.map(lambda n: add(X, X * n), range(32))):
            np.testing.assert_array_equal(found, X * (factor + 1))


@pytest.mark.parametrize(
    ("text", "arguments", "error", "message"),
    [
        (ADD.replace("%y :", "%z :"), (), fusion.Error, "<program>:4:.*undeclared"),
        (ADD, (X,), TypeError, "has 1 arguments, but the program has 2"),
        (ADD, (X, X.astype(np.float64)), TypeError, "argument 1 is float64, but .* float32"),
        (ADD, (X, "x"), TypeError, "argument 1: it is a str"),
        (ADD, (X, X[:3]), fusion.Error, "3.*6|6.*3"),
        (ADD, (X, X[0]), fusion.Error, "argument 1"),
        (ACCUMULATE, (X[1:], X[:-1]), ValueError, "overlaps argument 1"),
        (ACCUMULATE, (np.broadcast_to(X, X.shape), X), ValueError, "read-only"),
        (ACCUMULATE, (np.broadcast_to(X, X.shape), torch.tensor(X)), ValueError, "read-only"),
        (ACCUMULATE, (torch.ones(4).expand(6, 4), X), ValueError, "overlaps itself"),
        (ACCUMULATE, (torch.tensor(X, requires_grad=True) * 2, X), ValueError, "history"),
        (ADD, (X, np.ma.masked_less(X, 3)), TypeError, "argument 1: it is a masked array"),
        (ADD, (X, torch.tensor(X).to_sparse()), TypeError, "must be a plain tensor"),
        (
            ADD,
            (X, TwoTensor(torch.tensor(X), torch.tensor(X))),
            TypeError,
            "must be a plain tensor",
        ),
    ],
)
def test_refusals(text, arguments, error, message):
    with pytest.raises(error, match=message):
        fusion.compile(text)(*arguments)


def test_needs_neither_torch_nor_jax():
    code = f"""
import sys
sys.modules["torch"] = sys.modules["jax"] = None
import fusion, numpy
x = numpy.ones((1, 4), "float32")
print(fusion.compile({ADD!r})(x, x))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[[2. 2. 2. 2.]]\n"
