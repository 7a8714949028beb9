#include "Entries.h"
#include "fusion/Transforms/Passes.h"

using namespace mlir;
using namespace fusion;

SmallVector<func::FuncOp> fusion::getPublicFunctions(ModuleOp module) {
  return llvm::filter_to_vector(module.getOps<func::FuncOp>(),
                                [](func::FuncOp f) { return f.isPublic(); });
}

void fusion::eraseUnreachable(ModuleOp module, ArrayRef<func::FuncOp> roots) {
  SymbolTable symbols(module);
  SetVector<Operation *> reached(roots.begin(), roots.end());
  for (size_t i = 0; i < reached.size(); ++i)
    if (auto uses = SymbolTable::getSymbolUses(reached[i]))
      for (const SymbolTable::SymbolUse &use : *uses)
        if (Operation *used =
                symbols.lookup(use.getSymbolRef().getRootReference()))
          reached.insert(used);
  for (auto function :
       llvm::make_early_inc_range(module.getOps<func::FuncOp>()))
    if (!reached.contains(function))
      function.erase();
}

FailureOr<func::FuncOp> fusion::findEntry(ModuleOp module, StringRef name) {
  if (auto named =
          module.lookupSymbol<func::FuncOp>(name.empty() ? "main" : name))
    return named;
  SmallVector<func::FuncOp> candidates = getPublicFunctions(module);
  if (name.empty() && candidates.size() == 1)
    return candidates.front();

  InFlightDiagnostic error = emitError(module.getLoc());
  if (name.empty())
    error << "found no @main and " << candidates.size()
          << " public functions, but needs one entry";
  else
    error << "found no function @" << name;
  if (!candidates.empty())
    error << "; name one of ";
  llvm::interleaveComma(candidates, error,
                        [&](func::FuncOp f) { error << "@" << f.getName(); });
  return error;
}
