#include "Entries.h"
#include "Inline.h"
#include "Sizes/Specializer.h"
#include "fusion/Transforms/Passes.h"
#include "fusion/Transforms/Variants.h"

namespace fusion {
#define GEN_PASS_DEF_SPECIALIZEPASS
#include "fusion/Transforms/Passes.h.inc"
} // namespace fusion

using namespace mlir;
using namespace fusion;

LogicalResult fusion::specialize(func::FuncOp function,
                                 ArrayRef<Shape> shapes) {
  return Specializer().run(function,
                           llvm::map_to_vector(shapes, [](const Shape &shape) {
                             return Sizes(shape.begin(), shape.end());
                           }));
}

/// Puts the variants in `function`'s place. The first keeps its name.
static FailureOr<SmallVector<func::FuncOp>>
specializeFor(func::FuncOp function, ArrayRef<std::string> shapes) {
  FailureOr<std::vector<ShapeRange>> ranges =
      resolveArgumentShapes(function, shapes);
  if (failed(ranges))
    return failure();
  if (!hasRange(*ranges)) {
    if (failed(Specializer().run(function, getSymbols(*ranges))))
      return failure();
    return SmallVector{function};
  }

  FailureOr<std::vector<Variant>> variants = makeVariants(function, {*ranges});
  if (failed(variants))
    return failure();
  SymbolTable symbols(function->getParentOp());
  Block::iterator place = std::next(function->getIterator());
  symbols.erase(function);
  return llvm::map_to_vector(*variants, [&](Variant &variant) {
    symbols.insert(*variant.function, place);
    return variant.function.release();
  });
}

namespace {
struct SpecializePass : fusion::impl::SpecializePassBase<SpecializePass> {
  using Base::Base;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<func::FuncOp> entries = getPublicFunctions(module);
    if (!entry.empty() || !shapes.empty() || module.lookupSymbol("main") ||
        entries.empty()) {
      FailureOr<func::FuncOp> found = findEntry(module, entry);
      if (failed(found))
        return signalPassFailure();
      entries = {*found};
      found->setPublic();
    }

    // One entry may call another, and must inline it as it was written.
    for (func::FuncOp function : entries)
      if (failed(inlineCalls(function)))
        return signalPassFailure();
    SmallVector<func::FuncOp> roots;
    for (func::FuncOp function : entries) {
      FailureOr<SmallVector<func::FuncOp>> variants =
          specializeFor(function, *shapes);
      if (failed(variants))
        return signalPassFailure();
      llvm::append_range(roots, *variants);
    }
    eraseUnreachable(module, roots);
  }
};
} // namespace
