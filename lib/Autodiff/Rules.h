#ifndef FUSION_LIB_AUTODIFF_RULES_H
#define FUSION_LIB_AUTODIFF_RULES_H

#include "fusion/Autodiff/Pullback.h"

namespace fusion {

/// Makes `Rule(op, pullback)`, which may return a `LogicalResult`, an op's
/// rule.
template <typename OpT, auto Rule>
struct RuleModel
    : DifferentiableOpInterface::ExternalModel<RuleModel<OpT, Rule>, OpT> {
  llvm::LogicalResult differentiate(mlir::Operation *op, Pullback &p) const {
    if constexpr (std::is_void_v<decltype(Rule(OpT(), p))>) {
      Rule(llvm::cast<OpT>(op), p);
      return llvm::success();
    } else {
      return Rule(llvm::cast<OpT>(op), p);
    }
  }
};

template <auto Rule, typename... Ops>
void attachRule(mlir::MLIRContext &context) {
  (Ops::template attachInterface<RuleModel<Ops, Rule>>(context), ...);
}

/// The rule of an op whose gradient is zero.
constexpr auto blockGradient = [](mlir::Operation *, Pullback &) {};

/// The rule of a composite that must not be differentiated through its
/// decomposition.
constexpr auto refuseGradient = [](mlir::Operation *op, Pullback &) {
  return Pullback::refuse(op);
};

/// `x`, whose axis `i` came from axis `perm[i]`, in its earlier order.
Expr undoTranspose(Expr x, llvm::ArrayRef<int64_t> perm);

void attachDotRules(mlir::MLIRContext &context);
void attachElementwiseRules(mlir::MLIRContext &context);
void attachIndexingRules(mlir::MLIRContext &context);
void attachLinearAlgebraRules(mlir::MLIRContext &context);
void attachStructureRules(mlir::MLIRContext &context);
void attachCompositeRules(mlir::MLIRContext &context);

} // namespace fusion

#endif // FUSION_LIB_AUTODIFF_RULES_H
