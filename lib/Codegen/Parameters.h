#ifndef FUSION_LIB_CODEGEN_PARAMETERS_H
#define FUSION_LIB_CODEGEN_PARAMETERS_H

#include "fusion/Form/KernelForm.h"
#include "mlir/Interfaces/FunctionInterfaces.h"

#include <map>

namespace fusion {

/// The numbers that a kernel takes from its launch. What is not in its text
/// needs no compilation.
class Parameters {
public:
  /// Each becomes an argument of `function`, from `position` on.
  Parameters(mlir::FunctionOpInterface function, unsigned position,
             mlir::Type type)
      : function(function), position(position), type(type) {}

  /// A new one, even for a number that another happens to have.
  mlir::Value add(const Size &size, llvm::StringRef name);
  /// The one that all uses of a formula share.
  mlir::Value get(const Size &size);

  /// `form` with symbols for the numbers that only tell it from others that do
  /// the same: where a slice starts, and a transposed stride. What is a
  /// multiple of `alignment` stays known to be one.
  KernelForm generalize(KernelForm form, int64_t alignment);
  /// The same for where a dot's matrices start, as each layer's weights do
  /// among those of all.
  template <typename Tiling>
  Tiling generalizeMatrices(Tiling tiling, int64_t alignment) {
    hideStarts(tiling.contraction.b, alignment);
    return tiling;
  }

  /// What the launch must pass.
  Sizes getValues() const;

private:
  Size hide(int64_t number, int64_t unit);
  void hideStarts(KernelForm &form, int64_t alignment);

  mlir::FunctionOpInterface function;
  unsigned position;
  mlir::Type type;
  Sizes sizes;
  std::map<Size, mlir::Value, Size::Order> shared;
  /// The value of each symbol that `hide` has made.
  llvm::SmallVector<int64_t> hidden;
};

} // namespace fusion

#endif // FUSION_LIB_CODEGEN_PARAMETERS_H
