#include "fusion/Dialect/ExprBuilder.h"
#include "fusion/Dialect/Provenance.h"

#include <numbers>

using namespace mlir;
using namespace fusion;

ExprBuilder::ExprBuilder(Operation *op, Listener *listener)
    : ImplicitLocOpBuilder(getExpansionLoc(op), op, listener) {}

Expr ExprBuilder::splat(RankedTensorType type, double number) {
  Type element = type.getElementType();
  Attribute attr;
  if (isa<FloatType>(element))
    attr = getFloatAttr(element, number);
  else
    attr = getIntegerAttr(element, static_cast<int64_t>(number));
  return make<arith::ConstantOp>(DenseElementsAttr::get(type, attr));
}

Expr ExprBuilder::zeros(RankedTensorType type) {
  SmallVector<char> bytes(getByteSize(type.getElementType()), 0);
  return make<arith::ConstantOp>(
      DenseElementsAttr::getFromRawBuffer(type, bytes));
}

Expr Expr::named(StringRef name) const {
  setValueName(value, name);
  return *this;
}

Expr Expr::constant(double number) const {
  return builder->splat(typeOf(value), number);
}

Expr Expr::castTo(Type element) const {
  Type current = elementTypeOf(value);
  if (current == element)
    return *this;
  // Upstream has no cast between f16 and bf16, and f32 holds both exactly.
  if (current.getIntOrFloatBitWidth() == element.getIntOrFloatBitWidth())
    return castTo(builder->getF32Type()).castTo(element);
  RankedTensorType type = typeOf(value).clone(element);
  if (current.getIntOrFloatBitWidth() < element.getIntOrFloatBitWidth())
    return builder->make<arith::ExtFOp>(type, value);
  return builder->make<arith::TruncFOp>(type, value);
}

Expr Expr::broadcast(Value like, ArrayRef<int64_t> dims) const {
  return builder->make<BroadcastOp>(typeOf(value).clone(shapeOf(like)), value,
                                    /*like=*/Value(), dims);
}

Expr Expr::spread(Value like, ArrayRef<int64_t> axes) const {
  SmallVector<int64_t> dims;
  for (auto [dim, isNew] : llvm::enumerate(getAxisMask(axes, like)))
    if (!isNew)
      dims.push_back(dim);
  return broadcast(like, dims);
}

Expr Expr::asReal() const {
  if (!isa<ComplexType>(elementTypeOf(value)))
    return *this;
  return builder->make<ViewAsRealOp>(getPairType(value), value);
}

Expr Expr::asTypeOf(Value other) const {
  if (!isa<ComplexType>(elementTypeOf(other)))
    return *this;
  return builder->make<ViewAsComplexOp>(other.getType(), value);
}

Expr Expr::reshape(ArrayRef<int64_t> shape) const {
  return builder->make<ReshapeOp>(typeOf(value).clone(shape), value,
                                  /*like=*/Value());
}

Expr Expr::at(int64_t axis, int64_t position) const {
  Shape shape(shapeOf(value));
  shape[normalizeAxis(axis, value)] = 1;
  Expr slice = builder->make<SliceOp>(typeOf(value).clone(shape), value, axis,
                                      position, position + 1);
  return slice.reshape(dropAxes(value, axis));
}

Expr Expr::reduce(ReduceKind kind, ArrayRef<int64_t> axes, bool whole) const {
  auto sorted = llvm::map_to_vector(
      axes, [&](int64_t axis) { return normalizeAxis(axis, value); });
  llvm::sort(sorted);
  return builder->make<ReduceOp>(typeOf(value).clone(dropAxes(value, axes)),
                                 kind, value, sorted, whole);
}

Expr Expr::mean(ArrayRef<int64_t> axes, bool whole) const {
  double count = 1;
  for (int64_t axis : axes)
    count *= shapeOf(value)[normalizeAxis(axis, value)];
  return reduce(ReduceKind::Sum, axes, whole).named("sum") / count;
}

template <typename OpT>
static Expr unary(Expr x) {
  return x.getBuilder().make<OpT>(Value(x));
}

template <typename OpT>
static Expr binary(Expr a, const Term &b) {
  return a.getBuilder().make<OpT>(Value(a), Value(b.get(a)));
}

static Expr compare(arith::CmpFPredicate predicate, Expr a, const Term &b) {
  return a.getBuilder().make<arith::CmpFOp>(predicate, a, b.get(a));
}

Expr fusion::operator+(Expr a, Term b) { return binary<arith::AddFOp>(a, b); }
Expr fusion::operator-(Expr a, Term b) { return binary<arith::SubFOp>(a, b); }
Expr fusion::operator*(Expr a, Term b) { return binary<arith::MulFOp>(a, b); }
Expr fusion::operator/(Expr a, Term b) { return binary<arith::DivFOp>(a, b); }
Expr fusion::operator-(Expr a) { return unary<arith::NegFOp>(a); }

Expr fusion::operator<(Expr a, Term b) {
  return compare(arith::CmpFPredicate::OLT, a, b);
}
Expr fusion::operator<=(Expr a, Term b) {
  return compare(arith::CmpFPredicate::OLE, a, b);
}
Expr fusion::isEqual(Expr a, Term b) {
  return compare(arith::CmpFPredicate::OEQ, a, b);
}
Expr fusion::operator>(Expr a, Term b) {
  return compare(arith::CmpFPredicate::OGT, a, b);
}
Expr fusion::operator>=(Expr a, Term b) {
  return compare(arith::CmpFPredicate::OGE, a, b);
}

Expr fusion::select(Expr condition, Expr ifTrue, Term ifFalse) {
  return condition.getBuilder().make<arith::SelectOp>(
      Value(condition), Value(ifTrue), Value(ifFalse.get(ifTrue)));
}

Expr fusion::max(Expr a, Term b) { return binary<arith::MaximumFOp>(a, b); }
Expr fusion::min(Expr a, Term b) { return binary<arith::MinimumFOp>(a, b); }

Expr fusion::fma(Expr a, Term b, Term c) {
  Value factor = b.get(a);
  Value addend = c.get(a);
  return a.getBuilder().make<math::FmaOp>(Value(a), factor, addend);
}

Expr fusion::unroundedProduct(Expr a, Expr b) {
  Expr product = a * b;
  Value(product).getDefiningOp()->setAttr(unroundedAttrName,
                                          a.getBuilder().getUnitAttr());
  return product;
}

Expr fusion::pow(Expr base, Term exponent) {
  return binary<math::PowFOp>(base, exponent);
}

Expr fusion::activate(ActivationKind kind, Expr x) {
  return x.getBuilder().make<ActivationOp>(typeOf(x), kind, x);
}

Expr fusion::abs(Expr x) { return unary<math::AbsFOp>(x); }
Expr fusion::erf(Expr x) { return unary<math::ErfOp>(x); }
Expr fusion::log(Expr x) { return unary<math::LogOp>(x); }
Expr fusion::log1p(Expr x) { return unary<math::Log1pOp>(x); }
Expr fusion::rsqrt(Expr x) { return unary<math::RsqrtOp>(x); }
Expr fusion::tanh(Expr x) { return unary<math::TanhOp>(x); }

Expr fusion::fastExp(Expr x, double factor) {
  bool approximate = elementTypeOf(x).isF32();
  if (approximate)
    factor *= std::numbers::log2e;
  // Callers fold the logarithm into their own constants to make this 1.
  Expr exponent = std::abs(factor - 1) < 1e-12 ? x : x * factor;
  if (approximate)
    return x.getBuilder().make<ApproxOp>(ApproxKind::Exp2, exponent);
  return unary<math::ExpOp>(exponent);
}

Expr fusion::fastReciprocal(Expr x) {
  if (elementTypeOf(x).isF32())
    return x.getBuilder().make<ApproxOp>(ApproxKind::Reciprocal, x);
  return 1.0 / x;
}
