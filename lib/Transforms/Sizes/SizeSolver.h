// Works out how a program's sizes relate, from what its ops need.

#ifndef FUSION_LIB_TRANSFORMS_SIZES_SIZESOLVER_H
#define FUSION_LIB_TRANSFORMS_SIZES_SIZESOLVER_H

#include "VariantPicker.h"
#include "fusion/Dialect/Ops.h"

#include <map>
#include <set>

namespace fusion {

/// Each argument's `?` starts as a symbol of its own, whose id is its place
/// among all axes of all arguments. What an op needs then eliminates a symbol,
/// narrows its range, or stays as a requirement that each call checks.
///
/// So two sizes become one only through dataflow, and never because they are
/// equal in some example. The functions that fail have emitted an error.
class SizeSolver {
public:
  /// What needs something. Its op may be gone before that is settled.
  struct Origin {
    Origin(mlir::Operation *op);
    Origin(mlir::Location loc, std::string name)
        : loc(loc), name(std::move(name)) {}
    mlir::Location loc;
    std::string name;
  };

  /// Without a `picker`, only what holds for all sizes is concluded.
  explicit SizeSolver(VariantPicker *picker) : picker(picker) {}
  bool makesVariants() const { return picker; }

  /// A symbol for one of the names that a program declares, which `equate` must
  /// give a value.
  Size addName() { return Size::symbol(nextName++); }
  static bool hasNames(const Size &size);

  /// `size`, in the symbols that are left.
  Size resolve(const Size &size) const;

  /// For axes whose types must agree.
  llvm::LogicalResult equate(const Size &a, const Size &b,
                             const Origin &origin);
  /// These three need only hold in each call, and not be seen to.
  llvm::LogicalResult requireEqual(const Size &a, const Size &b,
                                   const Origin &origin);
  llvm::LogicalResult requireAtMost(const Size &a, const Size &b,
                                    const Origin &origin);
  llvm::LogicalResult requireMultiple(const Size &size, const Size &factor,
                                      const Origin &origin);
  /// `size` is 1, or else `whole`.
  void allowStretch(const Size &size, const Size &whole, const Origin &origin);
  /// No kernel has an empty tensor, so `settle` decides whether `axis` is 0.
  void addAxis(const Size &axis, mlir::Operation *op);

  /// Makes `size` static, with a variant for each value. `why` follows the name
  /// of `origin`.
  llvm::LogicalResult pin(const Size &size, const Origin &origin,
                          llvm::StringRef why);

  /// These make variants only where the ranges allow it simply, and where it
  /// makes a difference: for sizes up to `bound`, and for multiples.
  void divideAt(const Size &size, int64_t bound);
  void divideByMultiple(const Size &size, int64_t factor, mlir::Operation *op);

  /// Decides all that has been put off.
  llvm::LogicalResult settle();

  /// What is left for calls to check, as the `fusion.requires` attribute.
  mlir::ArrayAttr getRequirements(mlir::MLIRContext *context) const;
  /// Why sizes have been made static.
  const std::vector<std::string> &getPins() const { return pins; }

private:
  struct Relation {
    Size a, b;
    Origin origin;
  };
  static constexpr uint32_t firstName = 1 << 24;

  void assign(uint32_t id, const Size &value);
  llvm::FailureOr<bool> solve(const Size &zero, const Origin &origin);
  std::optional<Size> getSolution(const Size &zero,
                                  const Size::Term &term) const;
  bool makeMultiple(const Size &size, int64_t factor);
  bool narrow(const Size &slack);
  llvm::LogicalResult assume(const Size &slack, const Origin &origin);
  llvm::LogicalResult decideAtMost(const Size &size, int64_t least,
                                   const Origin &origin);
  llvm::LogicalResult solvePending();

  VariantPicker *picker;
  uint32_t nextName = firstName;
  /// What each symbol that has changed now stands for.
  std::map<uint32_t, Size> values;
  /// In each, `a` is `b`; or 1, or at most `b`.
  std::vector<Relation> equations, counts, stretches, bounds;
  std::vector<std::pair<Size, Origin>> axes;
  std::set<Size, Size::Order> seenAxes;
  std::vector<std::string> pins;
};

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_SIZES_SIZESOLVER_H
