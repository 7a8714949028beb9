#ifndef FUSION_LIB_COMPILER_SIZERULESBUILDER_H
#define FUSION_LIB_COMPILER_SIZERULESBUILDER_H

#include "fusion/Dialect/Ops.h"
#include "fusion/Runtime/SizeRules.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

#include <map>

namespace fusion {

/// Turns `Size`s into the formulas of a Plan, each part of them once.
class SizeRulesBuilder {
public:
  FormulaId add(const Size &size);
  /// Nothing for a static size, or for static sizes alone.
  std::optional<FormulaId> addIfSized(const Size &size);
  std::vector<FormulaId> addIfAnySized(llvm::ArrayRef<Size> sizes);

  void require(const Size &slack, llvm::StringRef reason);
  /// Takes the `fusion.requires` of `op`.
  void addRequirements(mlir::Operation *op);

  /// For the variant `function` of a program that is compiled for `ranges`.
  SizeRules finish(mlir::func::FuncOp function,
                   llvm::ArrayRef<ShapeRange> ranges);

private:
  FormulaId add(Formula::Kind kind, int64_t a, int64_t b = 0);
  FormulaId add(const Size::Atom &atom);

  SizeRules rules;
  std::map<Formula, FormulaId> known;
  std::map<uint32_t, SizeRange> symbols;
};

} // namespace fusion

#endif // FUSION_LIB_COMPILER_SIZERULESBUILDER_H
