// Each op is visited once, and what is built for it is final. Patterns would
// meet their own divisions again, and upstream's driver would fold roundings.

#include "Expansions.h"
#include "fusion/Codegen/Passes.h"
#include "fusion/Dialect/Attributes.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace fusion {
#define GEN_PASS_DEF_EXPANDFORCPUPASS
#include "fusion/Codegen/Passes.h.inc"
} // namespace fusion

using namespace mlir;
using namespace fusion;
using namespace fusion::cpu;

static Value expand(Emitter &e, Operation *op);

/// An f32 has over twice the digits of any narrow float, so rounding through it
/// changes no basic operation's result.
static Value expandInF32(Emitter &e, Operation *op) {
  SmallVector<Value> operands;
  for (Value operand : op->getOperands())
    operands.push_back(convertFloat({e, operand}, e.getF32Type()));
  Operation *wide = e.clone(*op);
  wide->setOperands(operands);
  if (isa<arith::CmpFOp>(op))
    return wide->getResult(0);
  wide->getResult(0).setType(operands.front().getType());
  // Their NaN is an operand's, or has no payload.
  if (isa<arith::AddFOp, arith::SubFOp, arith::MulFOp>(op) &&
      elementTypeOf(op->getResult(0)).isBF16())
    return roundNumberToBf16({e, wide->getResult(0)});
  Value expanded = expand(e, wide);
  return convertFloat({e, expanded ? expanded : wide->getResult(0)},
                      elementTypeOf(op->getResult(0)));
}

/// What stands for `op`'s only result, or null if `op` may stay.
static Value expand(Emitter &e, Operation *op) {
  Type element = elementTypeOf(op->getResult(0));
  if (auto philox = dyn_cast<PhiloxOp>(op))
    return expandPhilox(e, philox);
  if (auto step = dyn_cast<vector::StepOp>(op))
    return e.constant(DenseIntElementsAttr::get(
        step.getType(),
        llvm::to_vector(llvm::seq(step.getType().getNumElements()))));
  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && isNarrowFloat(constant.getType())) {
    APInt bits =
        cast<FloatAttr>(constant.getValue()).getValue().bitcastToAPInt();
    Value integer = e.constant(
        e.getIntegerAttr(e.getIntegerType(bits.getBitWidth()), bits));
    return Lanes(e, integer).bitcast(element);
  }
  if (!op->hasTrait<OpTrait::Elementwise>() ||
      isa<arith::BitcastOp, arith::SelectOp>(op))
    return {};

  if (Value cast = expandCast(e, op))
    return cast;
  Type operand = elementTypeOf(op->getOperand(0));
  if (!isa<FloatType>(operand))
    return expandIntegerOp(e, op);
  if (!isNarrowFloat(operand))
    return expandFunction(e, op);
  auto fma = dyn_cast<math::FmaOp>(op);
  return fma ? expandNarrowFma(e, fma) : expandInF32(e, op);
}

static void expandAll(func::FuncOp function, const CpuTarget &target) {
  SmallVector<Operation *> ops;
  function.getBody().walk([&](Operation *op) { ops.push_back(op); });
  for (Operation *op : ops) {
    Emitter e(op->getLoc(), op);
    if (Value value = op->getNumResults() == 1 ? expand(e, op) : Value()) {
      op->getResult(0).replaceAllUsesWith(value);
      op->erase();
    } else {
      expandAccess(e, op, target);
    }
  }
  eraseRedundantOps(function);
  splitLongChains(function);
  eraseRedundantOps(function);

  // Now these floats are only moved, and LLVM would do even that through f32.
  AttrTypeReplacer replacer;
  replacer.addReplacement([](FloatType type) -> Type {
    if (!isNarrowFloat(type) || type.isF16())
      return type;
    return IntegerType::get(type.getContext(), type.getWidth());
  });
  replacer.recursivelyReplaceElementsIn(function, /*replaceAttrs=*/true,
                                        /*replaceLocs=*/false,
                                        /*replaceTypes=*/true);

  function.walk([&](MultiplyWordsOp op) {
    Emitter e(op.getLoc(), op);
    op.replaceAllUsesWith(expandWords(e, op, target));
    op.erase();
  });
}

namespace {
struct ExpandForCpuPass : fusion::impl::ExpandForCpuPassBase<ExpandForCpuPass> {
  using Base::Base;

  void runOnOperation() override {
    FailureOr<Target> target =
        resolveTarget(getOperation(), arch, smCount, "native");
    if (failed(target))
      return signalPassFailure();
    const auto *cpu = std::get_if<CpuTarget>(&*target);
    if (!cpu) {
      emitError(getOperation().getLoc(), "this program is compiled for a GPU");
      return signalPassFailure();
    }
    SmallVector<func::FuncOp> kernels;
    getOperation().walk([&](func::FuncOp function) {
      if (function->hasAttr(scheduleAttrName))
        kernels.push_back(function);
    });
    for (func::FuncOp kernel : kernels)
      expandAll(kernel, *cpu);
  }
};
} // namespace
