// How the numbers of a Plan follow from the sizes of a call's arguments.

#ifndef FUSION_RUNTIME_SIZERULES_H
#define FUSION_RUNTIME_SIZERULES_H

#include "fusion/Support/Size.h"

namespace fusion {

/// An index into `SizeRules::formulas`.
using FormulaId = uint32_t;

/// One step of a computation. Its operands are earlier formulas.
struct Formula {
  enum class Kind {
    /// `a` itself.
    Constant,
    /// The size of axis `a`, counted through all arguments.
    Axis,
    Sum,
    Product,
    /// These two round down.
    Quotient,
    Remainder,
    Min,
    Max
  };

  Kind kind = Kind::Constant;
  int64_t a = 0, b = 0;

  auto operator<=>(const Formula &) const = default;
};

/// A formula that no call may make negative.
struct Requirement {
  FormulaId slack = 0;
  /// What needs that, as in "slice at model.mlir:12". Empty if another variant
  /// takes the calls that miss it.
  std::string reason;
};

/// A Plan that has these is one variant of a program that is compiled for
/// ranges. A call runs the first variant that takes its sizes.
struct SizeRules {
  std::vector<Formula> formulas;
  /// For each axis of each argument: what the program is compiled for, and the
  /// part of that which this variant takes.
  std::vector<SizeRange> ranges, covered;
  /// For each of those axes, and then for those of the results: its size.
  std::vector<FormulaId> axes;
  std::vector<Requirement> requirements;
  /// As in "%x is n0 x 768, with n0 in 1..4096".
  std::string description;
  /// For each size that has a compilation of its own, why.
  std::vector<std::string> pins;
};

} // namespace fusion

#endif // FUSION_RUNTIME_SIZERULES_H
