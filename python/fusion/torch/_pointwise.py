"""Rules for elementwise ops. Each rounds where PyTorch's kernel does: once, at its result."""

import math
from collections.abc import Callable
from typing import Any

import torch

from ._builder import (
    Builder,
    Number,
    Type,
    Unsupported,
    Value,
    get_compute_type,
    lowers,
    spell_real,
)

Operand = Value | Number
Formula = Callable[..., Value]


def prepare(b: Builder, x: Operand, type: Type) -> Value:
    """A tensor is promoted to `type` and then widened. A number is never rounded to it."""
    wide = Type(type.shape, get_compute_type(type.dtype))
    if type.dtype.is_floating_point and type.dtype.itemsize == 1:
        raise Unsupported("FP8 has no arithmetic")
    return b.convert(b.cast(x, type.dtype) if isinstance(x, Value) and x.shape else x, wide)


def pointwise(operands: int, *names: str) -> Callable[[Formula], Formula]:
    """Registers a formula, whose first `operands` come with the result's shape, widened."""

    def register(formula: Formula) -> Formula:
        @lowers(*names)
        def rule(b: Builder, out: Type, *args: Any, **kwargs: Any) -> Value:
            wide = [prepare(b, each, out) for each in args[:operands]]
            return b.cast(formula(b, *wide, *args[operands:], **kwargs), out.dtype)

        return formula

    return register


def arithmetic(on_floats: str, on_integers: str = "", on_bools: str = "") -> Formula:
    def formula(b: Builder, x: Value, *others: Operand) -> Value:
        name = on_bools if x.dtype == torch.bool else on_integers
        name = on_floats if x.dtype.is_floating_point else name
        if not name:
            raise Unsupported(f"it computes in {x.dtype}")
        return b.apply(name, x, *others)

    return formula


add = arithmetic("arith.addf", "arith.addi", "arith.ori")
subtract = arithmetic("arith.subf", "arith.subi")
multiply = pointwise(2, "mul.Tensor", "mul.Scalar")(
    arithmetic("arith.mulf", "arith.muli", "arith.andi")
)
divide = pointwise(2, "div.Tensor", "div.Scalar")(arithmetic("arith.divf"))
maximum = pointwise(2, "maximum", "clamp_min", "clamp_min.Tensor")(
    arithmetic("arith.maximumf", "arith.maxsi", "arith.ori")
)
minimum = pointwise(2, "minimum", "clamp_max", "clamp_max.Tensor")(
    arithmetic("arith.minimumf", "arith.minsi", "arith.andi")
)
pointwise(1, "abs")(arithmetic("math.absf", "math.absi"))
pointwise(1, "round")(arithmetic("math.roundeven"))
pointwise(1, "sign", "sgn")(arithmetic("fusion.sign"))
pointwise(2, "pow.Tensor_Tensor", "pow.Scalar")(arithmetic("math.powf"))
pointwise(2, "tanh_backward")(arithmetic("fusion.tanh_backward"))
for each in ("exp", "expm1", "log", "log1p", "sqrt", "rsqrt", "tanh", "erf", "sin", "cos"):
    pointwise(1, each)(arithmetic(f"math.{each}"))
for each in ("floor", "ceil"):
    pointwise(1, each)(arithmetic(f"math.{each}"))
for each in ("and", "or", "xor"):
    pointwise(2, f"bitwise_{each}.Tensor", f"bitwise_{each}.Scalar", f"logical_{each}")(
        arithmetic("", f"arith.{each}i", f"arith.{each}i")
    )
for each in ("relu", "sigmoid", "silu"):
    pointwise(1, each)(arithmetic(f"fusion.activation {each}"))
pointwise(2, "silu_backward")(arithmetic("fusion.activation_backward silu"))


@pointwise(2, "add.Tensor", "add.Scalar")
def add_scaled(b: Builder, x: Value, y: Value, alpha: Number = 1) -> Value:
    return add(b, x, y if alpha == 1 else multiply(b, y, alpha))


@pointwise(2, "sub.Tensor", "sub.Scalar")
def subtract_scaled(b: Builder, x: Value, y: Value, alpha: Number = 1) -> Value:
    return subtract(b, x, y if alpha == 1 else multiply(b, y, alpha))


@pointwise(2, "rsub.Tensor", "rsub.Scalar")
def subtract_from(b: Builder, x: Value, y: Value, alpha: Number = 1) -> Value:
    return subtract_scaled(b, y, x, alpha)


@pointwise(1, "neg")
def negate(b: Builder, x: Value) -> Value:
    return b.apply("arith.negf", x) if x.dtype.is_floating_point else multiply(b, x, -1)


@pointwise(1, "bitwise_not", "logical_not")
def invert(b: Builder, x: Value) -> Value:
    return b.apply("arith.xori", x, -1)


@pointwise(1, "reciprocal")
def reciprocal(b: Builder, x: Value) -> Value:
    return divide(b, b.convert(1, x.type), x)


@pointwise(1, "pow.Tensor_Scalar")
def power(b: Builder, x: Value, exponent: Number) -> Value:
    """PyTorch has the same special cases."""
    if exponent in (1, 2, 3):
        return x if exponent == 1 else multiply(b, power(b, x, exponent - 1), x)
    if exponent in (-1, -2):
        return reciprocal(b, power(b, x, -exponent))
    if exponent in (0.5, -0.5):
        return b.apply("math.sqrt" if exponent > 0 else "math.rsqrt", x)
    return arithmetic("math.powf")(b, x, exponent)


@pointwise(1, "clamp", "clamp.Tensor")
def clamp(b: Builder, x: Value, min: Operand | None = None, max: Operand | None = None) -> Value:
    x = x if min is None else maximum(b, x, min)
    return x if max is None else minimum(b, x, max)


@pointwise(1, "hardtanh")
def hardtanh(b: Builder, x: Value, min_val: Number = -1, max_val: Number = 1) -> Value:
    return clamp(b, x, min_val, max_val)


def register_comparison(name: str, on_floats: str, on_integers: str) -> None:
    @lowers(f"{name}.Tensor", f"{name}.Scalar")
    def rule(b: Builder, out: Type, x: Value, y: Operand) -> Value:
        def imitate(each: Operand) -> Any:
            if not isinstance(each, Value):
                return each
            return torch.empty(each.shape, dtype=each.dtype, device="meta")

        dtype = torch.result_type(imitate(x), imitate(y))
        common = Type(out.shape, torch.int8 if dtype == torch.bool else dtype)
        test = f"cmpf {on_floats}" if dtype.is_floating_point else f"cmpi {on_integers}"
        return b.apply(f"arith.{test},", *(b.widen(b.convert(each, common)) for each in (x, y)))


register_comparison("eq", "oeq", "eq")
register_comparison("ne", "une", "ne")
for each in ("lt", "le", "gt", "ge"):
    register_comparison(each, f"o{each}", f"s{each}")


@lowers("where.self")
def where(b: Builder, out: Type, condition: Value, x: Operand, y: Operand) -> Value:
    return b.select(condition, b.convert(x, out), y)


@lowers("masked_fill.Scalar", "masked_fill.Tensor")
def masked_fill(b: Builder, out: Type, x: Value, mask: Value, value: Operand) -> Value:
    return where(b, out, mask, value, x)


@pointwise(1, "gelu")
def gelu(b: Builder, x: Value, approximate: str = "none") -> Value:
    return b.apply(f"fusion.activation gelu{'_tanh' * (approximate == 'tanh')}", x)


@pointwise(2, "gelu_backward")
def gelu_backward(b: Builder, dy: Value, x: Value, approximate: str = "none") -> Value:
    return b.apply(f"fusion.activation_backward gelu{'_tanh' * (approximate == 'tanh')}", dy, x)


@pointwise(2, "sigmoid_backward")
def sigmoid_backward(b: Builder, dy: Value, y: Value) -> Value:
    return multiply(b, multiply(b, dy, subtract(b, b.convert(1, y.type), y)), y)


@pointwise(2, "threshold_backward")
def threshold_backward(b: Builder, dy: Value, x: Value, threshold: Number) -> Value:
    return b.select(arithmetic("arith.cmpf ugt,")(b, x, threshold), dy, 0)


@pointwise(1, "leaky_relu")
def leaky_relu(b: Builder, x: Value, negative_slope: float = 0.01) -> Value:
    return b.apply("fusion.leaky_relu", x, details=f"{{slope = {spell_real(negative_slope)}}}")


@pointwise(2, "leaky_relu_backward")
def leaky_relu_backward(b: Builder, dy: Value, x: Value, slope: float, _: bool) -> Value:
    return b.select(b.apply("arith.cmpf ogt,", x, 0), dy, multiply(b, dy, slope))


@pointwise(1, "softplus")
def softplus(b: Builder, x: Value, beta: float = 1, threshold: float = 20) -> Value:
    if beta == 0:
        raise Unsupported("its beta is 0")
    details = f"{{beta = {spell_real(beta)}, threshold = {spell_real(threshold)}}}"
    return b.apply("fusion.softplus", x, details=details)


@pointwise(2, "softplus_backward")
def softplus_backward(b: Builder, dy: Value, x: Value, beta: float, threshold: float) -> Value:
    scaled = multiply(b, x, beta)
    smooth = multiply(b, dy, b.apply("fusion.activation sigmoid", scaled))
    return b.select(b.apply("arith.cmpf ogt,", scaled, threshold), dy, smooth)


@lowers("native_dropout")
def dropout(b: Builder, out: list[Type], x: Value, p: float, train: bool | None) -> list[Value]:
    if train is False or not x.dtype.is_floating_point:
        return [x, b.convert(True, out[1])]
    return b.call("dropout", [x, b.add_seed()], f"{{p = {spell_real(p)}}}", *out)


@pointwise(2, "native_dropout_backward")
def dropout_backward(b: Builder, dy: Value, mask: Value, scale: float) -> Value:
    return multiply(b, multiply(b, dy, mask), scale if math.isfinite(scale) else 0)
