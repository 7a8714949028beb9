#ifndef FUSION_COMPILER_PROGRAM_H
#define FUSION_COMPILER_PROGRAM_H

#include "fusion/Compiler/Registration.h"
#include "fusion/Dialect/RuntimeTypes.h"
#include "fusion/Support/Result.h"
#include "fusion/Transforms/Variants.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace fusion {

/// A source file, parsed and verified, and its entry function. Errors hold the
/// text of located diagnostics.
class Program {
public:
  /// Reads IR text or bytecode; "-" is standard input. An empty `entry` means
  /// `@main`, or else the only public function.
  static Result<Program> load(const std::string &path,
                              const std::string &entry);
  /// The same from memory. Diagnostics call the source `name`.
  static Result<Program> parse(llvm::StringRef source, llvm::StringRef name,
                               const std::string &entry);
  /// A copy of a host's module, in the host's context. Diagnostics go to the
  /// handlers there, and leave the error's message empty.
  static Result<Program> copyFrom(mlir::ModuleOp module,
                                  const std::string &entry);
  Program(Program &&) noexcept;
  Program &operator=(Program &&) noexcept;
  ~Program();

  mlir::func::FuncOp getEntry() const;
  /// A `?` is -1.
  std::vector<TensorType> getArgumentTypes() const;
  /// Without the `%`. Empty where the source has none.
  std::vector<std::string> getArgumentNames() const;

  /// A copy whose entry has `shapes`, one for each argument, and whose calls
  /// and `fusion.vjp` ops are expanded.
  Result<Program>
  specialize(const std::vector<std::vector<int64_t>> &shapes) const;
  /// The same for ranges: a copy for each variant.
  Result<std::vector<Program>> specialize(const VariantRequest &request) const;
  /// In such a copy: for each size that has a compilation of its own, why.
  const std::vector<std::string> &getPins() const;

  /// Runs `action`. If it fails, its diagnostics become the error.
  Status diagnose(llvm::function_ref<llvm::LogicalResult()> action) const;

private:
  struct Context;
  struct State;
  Program();
  Program withModule(mlir::OwningOpRef<mlir::ModuleOp> module,
                     mlir::func::FuncOp entry) const;
  llvm::LogicalResult selectEntry(const std::string &name);
  std::unique_ptr<State> state;
};

/// The shape of each argument, given one such as "1..4096x768" for each with a
/// `?`.
Result<std::vector<ShapeRange>>
resolveShapes(const Program &program, const std::vector<std::string> &given);

} // namespace fusion

#endif // FUSION_COMPILER_PROGRAM_H
