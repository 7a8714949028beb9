#include "KernelDots.h"
#include "Rewrite.h"
#include "fusion/Schedule/CpuTiling.h"
#include "fusion/Schedule/GpuTiling.h"

using namespace mlir;
using namespace fusion;

//===----------------------------------------------------------------------===//
// Who computes a dot
//===----------------------------------------------------------------------===//

static Value skipViews(Value value) {
  while (isa_and_nonnull<arith::ExtFOp, ViewOpInterface>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// Whether a kernel would have to write `operand` for the library.
static bool isComputed(Value operand) {
  Operation *source = skipViews(operand).getDefiningOp();
  return (source && (source->hasTrait<OpTrait::Elementwise>() ||
                     isa<BlockDequantizeOp>(source))) ||
         elementTypeOf(skipViews(operand)) != elementTypeOf(operand);
}

static bool hasEpilogue(Value result) {
  return llvm::any_of(result.getUsers(), [](Operation *user) {
    return user->hasTrait<OpTrait::Elementwise>() ||
           (isa<ViewOpInterface>(user) && hasEpilogue(user->getResult(0)));
  });
}

/// Few rows wait for memory, so ours is estimated to be as fast as the library
/// if it fills the GPU, and faster by each launch and round trip that it saves.
static bool savesTime(Operation *dot, Value rows, Value matrix,
                      const DotAxes::Side &side, const Speed &speed) {
  Cost ours{.bytes = 1.0 * bytesOf(matrix).getEstimate()};
  double library = ours.getSeconds(speed) * (isComputed(matrix) ? 2 : 1);
  bool isShared = llvm::count_if(rows.getUsers(), [&](Operation *user) {
                    return user->getName() == dot->getName();
                  }) > 1;
  library += speed.launchSeconds * (int{isComputed(rows)} + int{isShared} +
                                    int{hasEpilogue(dot->getResult(0))});

  bool isAlongTerms = llvm::is_contained(side.contract, rankOf(matrix) - 1);
  ours.blocks = countOf(matrix)
                    .floorDiv(countAlong(matrix, side.contract))
                    .ceilDiv(isAlongTerms ? 1 : GpuTiling::fragmentRows)
                    .getEstimate();
  return ours.getSeconds(speed) < library;
}

/// Where ours was timed to be at least as fast as oneDNN; see
/// docs/performance.md.
static bool isFaster(const CpuTarget &cpu, Type term, const Size &rows,
                     const Size &columns, const Size &terms,
                     bool computesMatrix) {
  // Few long sums would keep to one thread.
  constexpr int64_t longest = 1 << 16, least = 32;
  if (terms.getEstimate() > longest)
    return false;
  if (rows.getMax() <= Tiling::fewRows)
    return true;
  if (cpu.vectorBytes < 32 ||
      (cpu.hasBf16Tiles && !term.isF32() && !term.isF64()))
    return false;
  // Where there may be just one row, the library's call has a way for that, and
  // our tiles do not.
  return (rows.getMin() > Tiling::fewRows || computesMatrix) &&
         std::min({rows.getEstimate(), columns.getEstimate() / 2,
                   terms.getEstimate() / 2}) >= least;
}

bool DotPolicy::generates(Operation *dot, const DotAxes &axes) const {
  Value a = dot->getOperand(0), b = dot->getOperand(1);
  if (countOf(a) == 0 || countOf(b) == 0)
    return false;
  if (choice == Choice::Generated || isInvariant ||
      elementTypeOf(a).isInteger())
    return true;
  if (choice == Choice::Library)
    return false;

  Size rows = countAlong(a, axes.a.getFree(a));
  Size columns = countAlong(b, axes.b.getFree(b));
  if (rows == 1 && columns == 1)
    return true;
  bool isSwapped = columns.getMax() < rows.getMax();
  if (const auto *cpu = std::get_if<CpuTarget>(&target))
    return isFaster(*cpu, elementTypeOf(a), isSwapped ? columns : rows,
                    isSwapped ? rows : columns, countAlong(a, axes.a.contract),
                    isComputed(isSwapped ? a : b));
  if (std::min(rows.getMax(), columns.getMax()) > Tiling::fewRows)
    return false;
  return isSwapped ? savesTime(dot, b, a, axes.a, getSpeed(target))
                   : savesTime(dot, a, b, axes.b, getSpeed(target));
}

//===----------------------------------------------------------------------===//
// Contractions
//===----------------------------------------------------------------------===//

TransposeOp fusion::findSwap(Operation *dot, const DotAxes &axes) {
  auto swap =
      dot->hasOneUse() ? dyn_cast<TransposeOp>(*dot->user_begin()) : nullptr;
  auto order = llvm::to_vector(llvm::seq(rankOf(dot->getResult(0))));
  auto *first = order.begin() + axes.a.batch.size();
  std::rotate(first, first + axes.a.getFree(dot->getOperand(0)).size(),
              order.end());
  return swap && llvm::equal(swap.getPerm(), order) ? swap : nullptr;
}

/// The bytes of the constant arguments that `matrices` are made of, if they
/// need nothing else.
static std::optional<Size> countConstantBytes(Value matrices) {
  SetVector<Value> sources;
  sources.insert(matrices);
  Size bytes = 0;
  for (size_t next = 0; next < sources.size(); ++next) {
    if (Operation *op = sources[next].getDefiningOp()) {
      if (!isPrimitive(op) || isa<SizeOp>(op) || sumsProducts(op) ||
          Reduction::match(op))
        return std::nullopt;
      sources.insert_range(op->getOperands());
      continue;
    }
    auto argument = cast<BlockArgument>(sources[next]);
    if (!cast<func::FuncOp>(argument.getOwner()->getParentOp())
             .getArgAttr(argument.getArgNumber(),
                         FusionDialect::constantAttrName))
      return std::nullopt;
    bytes += bytesOf(argument);
  }
  return bytes;
}

/// Has the first call lay constant `matrices` out in panels of a unit's
/// columns, if that takes no more than twice their memory. Few rows read them
/// as they are.
static Expr packOnce(Expr matrices, const Size &rows, const DotPolicy &policy) {
  const auto *cpu = std::get_if<CpuTarget>(&policy.target);
  if (!cpu || rows.getMax() <= CpuTiling::streamedRows)
    return matrices;
  std::optional<Size> stored = countConstantBytes(matrices);
  Sizes sizes = sizesOf(matrices);
  if (!stored || !stored->isStatic() || !bytesOf(matrices).isStatic() ||
      !isAlwaysAtMost(bytesOf(matrices), *stored * 2))
    return matrices;

  int64_t width = CpuTiling::getPanelColumns(*cpu, sizes[1].getConstant());
  Size panels = sizes[1].ceilDiv(width);
  Expr padded = panels * width == sizes[1] ? matrices
                                           : matrices.pad(1, 0, panels * width);
  // Terms that one instruction multiplies stay together.
  bool hasPairs = cpu->hasBf16Pairs && elementTypeOf(matrices).isBF16() &&
                  sizes[1].isMultipleOf(16) &&
                  sizes[2].isMultipleOf(CpuTiling::longestRun);
  int64_t together = hasPairs ? 2 : 1;
  Expr packed = matrices.getBuilder().make<CopyOp>(
      Value(padded
                .reshapeTo({sizes[0], panels, width,
                            sizes[2].floorDiv(together), together})
                .transpose({0, 1, 3, 2, 4})));
  Value(packed).getDefiningOp()->setAttr(FusionDialect::onceAttrName,
                                         matrices.getBuilder().getUnitAttr());
  return packed.transpose({0, 1, 3, 2, 4})
      .reshapeTo(sizesOf(padded))
      .slice(1, 0, sizes[1]);
}

static Expr buildContract(Expr a, Expr b, const DotPolicy &policy, bool tf32,
                          ValueRange scales = {}, int64_t block = 0) {
  ExprBuilder &builder = a.getBuilder();
  Type sum = scales.empty() ? ContractOp::getSumType(elementTypeOf(a))
                            : builder.getF32Type();
  return builder.make<ContractOp>(
      getTensorType({sizeOf(a, 0), sizeOf(a, 1), sizeOf(b, 1)}, sum), Value(a),
      Value(b), scales, block, tf32, policy.isInvariant);
}

/// Where few results have long sums, the parts into which cutting those fills
/// a GPU. That must be worth the launch that adds them up.
static int64_t countParts(Expr a, Expr b, const DotPolicy &policy) {
  const auto *gpu = std::get_if<GpuTarget>(&policy.target);
  if (!gpu || policy.isInvariant)
    return 1;
  constexpr int64_t tile = 32, leastTerms = 2048;
  Size terms = sizeOf(a, 2);
  Cost whole{.bytes = 1.0 * (bytesOf(a) + bytesOf(b)).getEstimate(),
             .blocks = 1.0 * (sizeOf(a, 0) * sizeOf(a, 1).ceilDiv(tile) *
                              sizeOf(b, 1).ceilDiv(tile / 4))
                                 .getEstimate()};
  Cost cut = whole;
  int64_t parts = 1;
  for (; cut.blocks < gpu->getSmCount() && terms.isMultipleOf(2 * parts) &&
         terms.getEstimate() >= 2 * parts * leastTerms;
       parts *= 2)
    cut.blocks *= 2;
  Speed speed = gpu->getSpeed();
  return cut.getSeconds(speed) + speed.launchSeconds < whole.getSeconds(speed)
             ? parts
             : 1;
}

Expr fusion::contract(Expr a, Expr b, const DotPolicy &policy, bool tf32,
                      ValueRange scales, int64_t block) {
  if (int64_t columns = sizeOf(b, 1).getMax();
      !policy.isInvariant && scales.size() != 1 && columns <= Tiling::fewRows &&
      columns < sizeOf(a, 1).getMax())
    return contract(b, a, policy, tf32, llvm::to_vector(llvm::reverse(scales)),
                    block)
        .transpose({0, 2, 1});

  // No term is used twice, so tiles would gain nothing.
  if (Type element = elementTypeOf(a); sizeOf(a, 1) == 1 && sizeOf(b, 1) == 1 &&
                                       !policy.isInvariant && scales.empty() &&
                                       getByteSize(element) > 1) {
    Expr left = a.castTo(ContractOp::getSumType(element));
    return (left * b.roundLike(left))
        .reduce(ReduceKind::Sum, 2)
        .reshapeTo({sizeOf(a, 0), 1, 1});
  }

  int64_t parts = countParts(a, b, policy);
  if (parts == 1)
    return buildContract(a, packOnce(b, sizeOf(a, 1), policy), policy, tf32,
                         scales, block);
  Size batch = sizeOf(a, 0), terms = sizeOf(a, 2).floorDiv(parts);
  auto cut = [&](Expr x) {
    return x.reshapeTo({batch, sizeOf(x, 1), parts, terms})
        .transpose({0, 2, 1, 3})
        .reshapeTo({batch * parts, sizeOf(x, 1), terms});
  };
  Expr left = cut(a);
  return buildContract(left, cut(b), policy, tf32)
      .reshapeTo({batch, parts, sizeOf(a, 1), sizeOf(b, 1)})
      .reduce(ReduceKind::Sum, 1);
}

/// `operand` as a batch of rows of terms.
static Expr arrange(Expr operand, const DotAxes::Side &side) {
  Axes order;
  Sizes sizes;
  for (const Axes &group : {side.batch, side.getFree(operand), side.contract}) {
    order.append(group);
    sizes.push_back(countAlong(operand, group));
  }
  return (llvm::is_sorted(order) ? operand : operand.transpose(order))
      .reshapeTo(sizes);
}

/// Tensor cores read bytes fast only along the terms. The fuser drops this copy
/// where it does not pay.
static Expr turnBytes(Expr matrices) {
  if (!getStorage(matrices).getDefiningOp<TransposeOp>())
    return matrices;
  return matrices.getBuilder().make<CopyOp>(Value(matrices));
}

/// Both operands in one type, which is the narrowest that holds them.
static std::pair<Expr, Expr> unify(Expr a, Expr b, Type wanted) {
  if (getByteSize(elementTypeOf(a)) == 1)
    return {a, b};
  ExprBuilder &builder = a.getBuilder();
  bool isF64 =
      elementTypeOf(a).isF64() || elementTypeOf(b).isF64() || wanted.isF64();
  auto unwiden = [&](Expr x) {
    auto widening = Value(x).getDefiningOp<arith::ExtFOp>();
    return widening && getByteSize(elementTypeOf(widening.getIn())) == 2
               ? builder.wrap(widening.getIn())
               : x;
  };
  if (!isF64 && elementTypeOf(unwiden(a)) == elementTypeOf(unwiden(b)))
    return {unwiden(a), unwiden(b)};
  Type common = isF64 ? builder.getF64Type() : Type(builder.getF32Type());
  Expr left = a.castTo(common);
  return {left, b.castTo(common)};
}

template <typename OpT>
static void rewrite(OpT op, const DotPolicy &policy) {
  ExprBuilder builder(op);
  DotAxes axes = op.getAxes();
  auto [a, b] = unify(builder.wrap(op.getA()), builder.wrap(op.getB()),
                      elementTypeOf(op));
  a = arrange(a, axes.a);
  b = arrange(b, axes.b);

  Operation *last = op;
  if (std::min(sizeOf(a, 1).getMax(), sizeOf(b, 1).getMax()) >
      Tiling::fewRows) {
    if (getByteSize(elementTypeOf(a)) == 1 &&
        std::holds_alternative<GpuTarget>(policy.target)) {
      a = turnBytes(a);
      b = turnBytes(b);
    }
    if (TransposeOp swap = findSwap(op, axes); swap && !policy.isInvariant) {
      std::swap(a, b);
      last = swap;
    }
  }

  bool tf32 = false;
  if constexpr (std::is_same_v<OpT, DotOp>)
    tf32 = op.getTf32() && elementTypeOf(a).isF32();
  Expr sums = contract(a, b, policy, tf32);
  // One factor alone could overflow a sum that the other brings back.
  if constexpr (std::is_same_v<OpT, ScaledDotOp>)
    sums = sums *
           (builder.wrap(op.getAScaleInv()) * builder.wrap(op.getBScaleInv()))
               .broadcast(sums);
  IRRewriter rewriter(builder);
  replaceKeepingNames(
      rewriter, last,
      Value(sums.roundLike(op).reshapeTo(sizesOf(last->getResult(0)))));
  if (last != op)
    op.erase();
}

void fusion::rewriteKernelDots(func::FuncOp function, const DotPolicy &policy) {
  // Each choice looks at the dots beside it, so all are made first.
  auto select = [&](auto dots) {
    return llvm::filter_to_vector(
        dots, [&](auto op) { return policy.generates(op, op.getAxes()); });
  };
  auto plain = select(function.getOps<DotOp>());
  auto scaled = select(function.getOps<ScaledDotOp>());
  for (DotOp op : plain)
    rewrite(op, policy);
  for (ScaledDotOp op : scaled)
    rewrite(op, policy);
}
