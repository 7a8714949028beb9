"""Moves that add upstream's ops. They keep clear of what upstream leaves undefined."""

import math

from .builder import move
from .program import FLOATS, FP8S, INTEGERS, WIDTHS

FLOAT_PREDICATES = "false oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno true"
INTEGER_PREDICATES = "eq ne slt sle sgt sge ult ule ugt uge"
SUBNORMALS = {"f64": 2.0**-1060, "f32": 2.0**-140, "f16": 2.0**-20, "bf16": 2.0**-130}


def pick(b, words):
    return b.choice(words.split())


@move(8, FLOATS)
def arithmetic(b, x):
    name = pick(b, "addf addf addf subf mulf mulf maximumf minimumf maxnumf minnumf")
    y = b.fill(x, b.choice([0.0, -0.0, 1.0, -1.0, 0.3, 2.0])) if b.chance(0.15) else b.partner(x)
    b.same(f"arith.{name} $", *b.sample([x, y], 2))


@move(1, FLOATS)
def divide(b, x):
    y = b.fill(x, b.choice([3.0, 0.25])) if b.chance(0.3) else b.stable(b.partner(x))
    if b.chance(0.8):
        b.same("arith.divf $", x, y)
    else:
        b.same("arith.remf $", b.stable(x), y)


@move(0.5, FLOATS)
def fma(b, x):
    b.same("math.fma $", x, b.partner(x), b.partner(x))


@move(3, FLOATS)
def function(b, x):
    name = pick(b, "exp expm1 log log1p sqrt rsqrt tanh tanh erf sin cos absf powf negf")
    # Half of each result would be NaN otherwise, which then spreads.
    if name in ("log", "log1p", "sqrt", "rsqrt", "powf") and (not x.exact or b.chance(0.9)):
        x = b.same("arith.addf $", b.same("math.absf $", x), b.fill(x, 0.125))
    operands = [x, b.fresh(x.shape, x.element)] if name == "powf" else [x]
    text = f"{'arith' if name == 'negf' else 'math'}.{name} $"
    b.same(text, *operands, exact=name in ("sqrt", "absf", "negf"))


@move(1.2, FLOATS)
def rarer_function(b, x):
    name = pick(b, "exp2 log2 log10 tan asin acos atan sinh cosh asinh acosh atanh erfc")
    if name in ("log2", "log10", "acosh"):
        x = b.same("arith.addf $", b.same("math.absf $", x), b.fill(x, 1.125))
    if name in ("tan", "asin", "acos", "atanh"):
        x = b.same("arith.mulf $", b.same("math.tanh $", x, exact=False), b.fill(x, 0.875))
    b.same(f"math.{name} $", x, exact=False)


@move(0.4, FLOATS)
def function_of_two(b, x):
    """Both jump where a sign changes, and a NaN's sign is the device's choice."""
    if b.chance(0.5):
        b.same("math.copysign $", x, b.fresh(x.shape, x.element))
    else:
        b.same("math.atan2 $", b.fresh(x.shape, x.element), x, exact=False)


@move(0.7, FLOATS)
def step_function(b, x):
    b.same(
        pick(b, "math.floor math.ceil math.roundeven math.trunc fusion.sign") + " $", b.stable(x)
    )


@move(0.7, FLOATS)
def special_values(b, x):
    numbers = [math.nan, math.inf, -math.inf, 0.0, -0.0, SUBNORMALS[x.element]]
    noise = b.fresh(x.shape, "f32")
    rare = b.compare("ogt", noise, b.fill(noise, b.choice([1.0, 2.0, 3.0])))
    b.select(rare, b.fill(x, b.choice(numbers)), x)


@move(1.5, FLOATS + INTEGERS)
def compare(b, x):
    predicate = pick(b, FLOAT_PREDICATES if x.element in FLOATS else INTEGER_PREDICATES)
    mask = b.compare(predicate, b.stable(x), b.stable(b.partner(x)))
    if b.chance(0.7):
        b.select(mask, x, b.partner(x))


@move(1, rank=1)
def triangle(b, x):
    rows, columns = (b.iota(x.shape, b.axis(x), "i32") for _ in range(2))
    b.select(b.compare("sle", rows, columns), x, b.partner(x))


@move(6, ["i1"])
def select(b, x):
    y = b.fresh(x.shape, b.choice(FLOATS + INTEGERS + FP8S))
    b.select(x, y, b.partner(y))


@move(8, [*INTEGERS, "i1"])
def integer_arithmetic(b, x):
    name = pick(b, "addi subi muli andi ori xori maxsi maxui minsi minui")
    b.same(f"arith.{name} $", x, b.partner(x))


@move(4, INTEGERS)
def scatter_bits(b, x):
    """Arguments are small and positive, and this takes them all over the range."""
    half = 1 << WIDTHS[x.element] - 1
    y = b.same("arith.muli $", x, b.fill(x, b.randrange(-half, half)))
    if b.chance(0.3):
        b.same("math.absi $", y)


@move(3, INTEGERS)
def integer_divide(b, x):
    name = pick(b, "divsi divui remsi remui ceildivsi ceildivui floordivsi")
    y = b.fill(x, b.choice([1, 2, 3, 16, -2, -7]))
    if b.chance(0.6):
        other = b.partner(x)
        # Both 0 and -1 are undefined for some dividend.
        is_safe = b.compare("ugt", b.same("arith.addi $", other, b.fill(x, 1)), b.fill(x, 1))
        y = b.select(is_safe, other, y)
    b.same(f"arith.{name} $", x, y)


@move(2, INTEGERS)
def shift(b, x):
    amount = b.same("arith.andi $", b.partner(x), b.fill(x, WIDTHS[x.element] - 1))
    b.same(f"arith.{pick(b, 'shli shrsi shrui')} $", x, amount)


@move(4, FLOATS + FP8S)
def cast(b, x):
    element = b.choice(FP8S if b.chance(0.1) else FLOATS)
    b.cast(b.stable(x) if element in FP8S else x, element)


@move(6, [*INTEGERS, "i1"])
def integer_cast(b, x):
    element = b.choice([other for other in [*INTEGERS, "i1", *FLOATS] if other != x.element])
    if element in FLOATS:
        b.convert(pick(b, "sitofp uitofp"), x, element)
    else:
        widens = WIDTHS[element] > WIDTHS[x.element]
        b.convert(pick(b, "extsi extui") if widens else "trunci", x, element)


@move(0.6, FLOATS)
def to_integer(b, x):
    name = pick(b, "fptosi fptoui")
    x = b.same("arith.mulf $", b.stable(x), b.fill(x, 30.0))
    x = b.same("arith.maxnumf $", x, b.fill(x, -127.0 if name == "fptosi" else 0.0))
    b.convert(name, b.same("arith.minnumf $", x, b.fill(x, 127.0)), b.choice(INTEGERS))


@move(0.3, ["f32", "f64", *INTEGERS, *FP8S])
def bitcast(b, x):
    """Only an argument's NaNs and zeros have known bits."""
    others = {"f32": "i32", "f64": "i64", "i32": "f32", "i64": "f64", "i8": b.choice(FP8S)}
    others["i16"] = b.choice(["f16", "bf16"])
    x = x if x.element == "i8" else b.fresh(x.shape, x.element)
    b.convert("bitcast", x, others.get(x.element, "i8"))


@move(6, ["i8", "ui8"])
def reinterpret(b, x):
    b.emit("fusion.reinterpret $", [x], (x.shape, "i8" if x.element == "ui8" else "ui8"))
