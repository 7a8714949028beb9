#include "Emitter.h"
#include "fusion/Dialect/Provenance.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;
using namespace fusion;

Type fusion::withLanesOf(Value like, Type element) {
  auto vector = dyn_cast<VectorType>(like.getType());
  return vector ? vector.clone(element) : element;
}

Type fusion::getStorageType(Type element) {
  if (!element.isInteger() && !isCode(element))
    return element;
  return IntegerType::get(element.getContext(), 8 * getByteSize(element));
}

void fusion::eraseRedundantOps(Operation *root) {
  IRRewriter rewriter(root->getContext());
  DominanceInfo dominance(root);
  eliminateCommonSubExpressions(rewriter, dominance, root);
  root->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
}

static int64_t getLanes(Value value) {
  auto vector = value ? dyn_cast<VectorType>(value.getType()) : nullptr;
  return vector ? vector.getNumElements() : 1;
}

Value Emitter::named(const Twine &name, Value value) {
  if (value && getValueName(value).empty())
    setValueName(value, name.str());
  return value;
}

Value Emitter::constant(TypedAttr value) {
  return make<arith::ConstantOp>(value);
}

Value Emitter::toIndex(Value integer) {
  return integer.getType().isIndex()
             ? integer
             : make<arith::IndexCastUIOp>(withLanesOf(integer, getIndexType()),
                                          integer);
}

Value Emitter::toI64(Value integer) {
  if (elementTypeOf(integer).isInteger(64))
    return integer;
  return make<arith::ExtSIOp>(withLanesOf(integer, getI64Type()), integer);
}

Value Emitter::toI64(const Size &value) {
  if (value.isStatic())
    return constant(getI64IntegerAttr(value.getConstant()));
  Value given = parameters->get(value);
  return given.getType().isIndex()
             ? make<arith::IndexCastOp>(getI64Type(), given)
             : given;
}

Value Emitter::size(const Size &value) {
  if (value.isStatic())
    return index(value.getConstant());
  // Accesses a fixed distance apart then share a register.
  if (int64_t excess = value.getConstant();
      excess > 0 && value.getMin() >= excess)
    return add(size(value - excess), index(excess));
  return toIndex(parameters->get(value));
}

Value Emitter::splat(Value value, int64_t lanes) {
  if (lanes == 1 || isa<VectorType>(value.getType()))
    return value;
  return make<vector::BroadcastOp>(VectorType::get(lanes, value.getType()),
                                   value);
}

Value Emitter::pickLanes(Value value, int64_t count,
                         function_ref<int64_t(int64_t)> getSource) {
  if (getLanes(value) == 1)
    return value;
  if (count == 1)
    return make<vector::ExtractOp>(value, OpFoldResult(index(getSource(0))));
  auto sources = llvm::map_to_vector(llvm::seq(count), getSource);
  if (llvm::equal(sources, llvm::seq(getLanes(value))))
    return value;
  return make<vector::ShuffleOp>(value, value, sources);
}

Value Emitter::concatenate(ArrayRef<Value> pieces) {
  if (pieces.size() == 1)
    return pieces.front();
  if (getLanes(pieces.front()) == 1)
    return make<vector::FromElementsOp>(
        VectorType::get(pieces.size(), pieces.front().getType()), pieces);
  Value low = concatenate(pieces.take_front(pieces.size() / 2));
  Value high = concatenate(pieces.take_back(pieces.size() / 2));
  return make<vector::ShuffleOp>(low, high,
                                 llvm::to_vector(llvm::seq(2 * getLanes(low))));
}

Value Emitter::reduceLanes(ReduceKind kind, Value value, int64_t width) {
  int64_t lanes = getLanes(value);
  if (width >= lanes && lanes > 1)
    return make<vector::ReductionOp>(
        getCombiningKind(kind, elementTypeOf(value)), value);
  for (int64_t distance = 1; distance < std::min(width, lanes); distance *= 2)
    value = combine(kind, value, pickLanes(value, lanes, [&](int64_t lane) {
                      return lane ^ distance;
                    }));
  return value;
}

void Emitter::unify(MutableArrayRef<Value> values) {
  int64_t lanes = 1;
  for (Value value : values)
    lanes = std::max(lanes, getLanes(value));
  for (Value &value : values)
    value = splat(value, lanes);
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

template <typename OpT, typename... Args>
Value Emitter::fold(Value a, Value b, Args... args) {
  Value operands[] = {a, b};
  unify(operands);
  if (getLanes(operands[0]) > 1)
    return make<OpT>(args..., operands[0], operands[1]);
  return createOrFold<OpT>(args..., a, b);
}

Value Emitter::add(Value a, Value b) { return fold<arith::AddIOp>(a, b); }

Value Emitter::subtract(Value a, Value b) { return fold<arith::SubIOp>(a, b); }

Value Emitter::min(Value a, Value b) { return fold<arith::MinUIOp>(a, b); }

Value Emitter::max(Value a, Value b) { return fold<arith::MaxUIOp>(a, b); }

Value Emitter::flip(Value a, Value bits) {
  return fold<arith::XOrIOp>(a, bits);
}

Value Emitter::multiply(Value a, const Size &factor) {
  return factor == 1 ? a : fold<arith::MulIOp>(a, size(factor));
}

Value Emitter::divide(Value a, const Size &divisor) {
  return fold<arith::DivUIOp>(a, size(divisor));
}

Value Emitter::remainder(Value a, const Size &divisor) {
  return fold<arith::RemUIOp>(a, size(divisor));
}

Value Emitter::compare(arith::CmpIPredicate predicate, Value a, Value b) {
  return fold<arith::CmpIOp>(a, b, predicate);
}

Value Emitter::evaluate(const IndexExpr &expr, Value row, Value column,
                        int64_t lanes, function_ref<Value(uint32_t)> lookUp) {
  using Kind = IndexExpr::Atom::Kind;
  Value sum;
  for (const auto &[coefficient, atom] : expr.getTerms()) {
    Value term;
    if (atom->kind == Kind::Lookup) {
      Value given = toI64(lookUp(atom->source));
      term = toIndex(fold<arith::MinUIOp>(given, toI64(atom->divisor - 1)));
    } else if (atom->kind != Kind::Variable) {
      Value dividend = evaluate(atom->dividend, row, column, lanes, lookUp);
      Value divisor = size(atom->divisor);
      if (narrowsDivisions && getLanes(dividend) > 1 &&
          llvm::isInt<32>(atom->dividend.getMax().getMax()) &&
          llvm::isInt<32>(atom->divisor.getMax()))
        for (Value *each : {&dividend, &divisor})
          *each = createOrFold<arith::IndexCastUIOp>(
              withLanesOf(*each, getI32Type()), *each);
      term = atom->kind == Kind::Quotient
                 ? fold<arith::DivUIOp>(dividend, divisor)
                 : fold<arith::RemUIOp>(dividend, divisor);
      if (!elementTypeOf(term).isIndex())
        term = toIndex(term);
    } else if (atom->variable == Variable::Lane) {
      term = make<vector::StepOp>(VectorType::get(lanes, getIndexType()));
    } else {
      term = atom->variable == Variable::Row ? row : column;
    }
    term = multiply(term, coefficient);
    sum = sum ? add(sum, term) : term;
  }
  const Size &constant = expr.getConstant();
  if (!sum || constant == 0)
    return sum ? sum : size(constant);
  return constant.getMax() > 0 ? add(sum, size(constant))
                               : fold<arith::SubIOp>(sum, size(-constant));
}

/// Whether `condition` is known to hold.
static bool isTrue(Value condition) {
  return !condition || matchPattern(condition, m_One());
}

Value Emitter::both(Value a, Value b) {
  if (isTrue(a) || isTrue(b))
    return isTrue(a) ? b : a;
  return fold<arith::AndIOp>(a, b);
}

Value Emitter::select(Value condition, Value ifTrue, Value ifFalse) {
  if (isTrue(condition))
    return ifTrue;
  int64_t lanes =
      std::max({getLanes(condition), getLanes(ifTrue), getLanes(ifFalse)});
  ifTrue = splat(ifTrue, lanes);
  return make<arith::SelectOp>(condition, ifTrue, splat(ifFalse, lanes));
}

Value Emitter::addProducts(Value a, Value b, Value sum) {
  AffineExpr lane = getAffineDimExpr(0);
  return make<vector::ContractionOp>(
      a, b, sum, ArrayRef<ArrayRef<AffineExpr>>{lane, lane, {}},
      vector::IteratorType::reduction);
}

Value Emitter::fma(Value a, Value b, Value c) {
  Value operands[] = {a, b, c};
  unify(operands);
  return make<math::FmaOp>(ValueRange(operands));
}

Value Emitter::combine(ReduceKind kind, Value a, Value b) {
  return vector::makeArithReduction(*this, getLoc(),
                                    getCombiningKind(kind, elementTypeOf(a)), a,
                                    splat(b, getLanes(a)));
}

vector::CombiningKind fusion::getCombiningKind(ReduceKind kind, Type element) {
  using enum vector::CombiningKind;
  if (kind == ReduceKind::Sum)
    return ADD;
  if (kind == ReduceKind::Prod)
    return MUL;
  if (element.isInteger())
    return kind == ReduceKind::Max ? MAXSI : MINSI;
  return kind == ReduceKind::Max ? MAXIMUMF : MINIMUMF;
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Value Emitter::load(Value buffer, Value offset, int64_t lanes, Value mask,
                    const Size &shift) {
  Type element = elementTypeOf(buffer);
  auto zero = [&] { return splat(constant(getZeroAttr(element)), lanes); };
  auto type = VectorType::get(lanes, element);
  // A signed cast tells the CUDA printer to keep all 64 bits.
  Value start =
      shift.isStatic() ? index(shift.getConstant()) : parameters->get(shift);
  if (!start.getType().isIndex())
    start = make<arith::IndexCastOp>(getIndexType(), start);
  if (getLanes(offset) > 1) {
    mask = splat(mask ? mask : constant(getBoolAttr(true)), lanes);
    return make<vector::GatherOp>(type, buffer, start, offset, mask, zero());
  }
  offset = add(offset, start);
  if (lanes > 1 && isTrue(mask))
    return make<vector::LoadOp>(type, buffer, offset);
  if (lanes > 1) {
    mask = splat(mask, lanes);
    return make<vector::MaskedLoadOp>(type, buffer, offset, mask, zero());
  }
  if (isTrue(mask))
    return make<memref::LoadOp>(buffer, offset);

  auto choice = make<scf::IfOp>(element, mask, /*withElseRegion=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(choice.thenBlock());
  make<scf::YieldOp>(load(buffer, offset, 1));
  setInsertionPointToStart(choice.elseBlock());
  make<scf::YieldOp>(zero());
  return choice.getResult(0);
}

void Emitter::store(Value value, Value buffer, Value offset, Value mask) {
  int64_t lanes = getLanes(value);
  if (getLanes(offset) > 1) {
    Value start = index(0);
    mask = splat(mask ? mask : constant(getBoolAttr(true)), lanes);
    make<vector::ScatterOp>(Type(), buffer, start, offset, mask, value);
  } else if (getLanes(mask) > 1) {
    make<vector::MaskedStoreOp>(buffer, offset, mask, value);
  } else {
    when(mask, [&] {
      if (isa<VectorType>(value.getType()))
        make<vector::StoreOp>(value, buffer, offset);
      else
        make<memref::StoreOp>(value, buffer, offset);
    });
  }
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

void Emitter::loop(StringRef name, Value begin, Value end, Value step,
                   LoopBody body) {
  auto op = make<scf::ForOp>(begin, end, step);
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.getBody());
  body(named(name, op.getInductionVar()));
}

void Emitter::repeat(StringRef name, const Size &count, LoopBody body) {
  Value zero = index(0);
  if (count == 1)
    return body(zero);
  Value end = size(count);
  loop(name, zero, end, index(1), body);
}

void Emitter::unrolled(StringRef name, int64_t count, LoopBody body) {
  repeat(name, count, [&](Value i) {
    if (count > 1)
      getInsertionBlock()->getParentOp()->setAttr(unrollAttrName,
                                                  getUnitAttr());
    body(i);
  });
}

void Emitter::when(Value condition, function_ref<void()> body) {
  if (isTrue(condition))
    return body();
  auto op = make<scf::IfOp>(condition, /*withElseRegion=*/false);
  InsertionGuard guard(*this);
  setInsertionPointToStart(op.thenBlock());
  body();
}

//===----------------------------------------------------------------------===//
// Registers
//===----------------------------------------------------------------------===//

Registers::Registers(Emitter &e, const Twine &name, ArrayRef<int64_t> shape)
    : e(&e), name(name.str()), shape(shape),
      declaredAfter(e.index(0).getDefiningOp()) {}

SmallVector<Value> Registers::dropUnitAxes(ArrayRef<Value> position) const {
  SmallVector<Value> kept;
  for (auto [size, index] : llvm::zip_equal(shape, position))
    if (size > 1)
      kept.push_back(index);
  return kept;
}

void Registers::set(ArrayRef<Value> position, Value value) {
  if (!storage) {
    OpBuilder::InsertionGuard guard(*e);
    e->setInsertionPointAfter(declaredAfter);
    auto sizes = llvm::filter_to_vector(shape, [](int64_t n) { return n > 1; });
    storage = e->named(name, e->make<memref::AllocaOp>(
                                 MemRefType::get(sizes, value.getType())));
  }
  e->make<memref::StoreOp>(value, storage, dropUnitAxes(position));
}

Value Registers::get(ArrayRef<Value> position) const {
  return e->make<memref::LoadOp>(storage, dropUnitAxes(position));
}
