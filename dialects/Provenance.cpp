// A location is `NameLoc("y,mean,rstd", FusedLoc<"layer_norm">[position])`.
// Either wrapper may be missing.

#include "fusion/Dialect/Provenance.h"
#include "fusion/Dialect/Ops.h"
#include "llvm/Support/Path.h"

using namespace mlir;
using namespace fusion;

static Location withoutNames(Location loc) {
  auto named = dyn_cast<NameLoc>(loc);
  if (!named || isa<UnknownLoc>(named.getChildLoc()))
    return loc;
  return named.getChildLoc();
}

static StringAttr getRecordedSourceOp(Location loc) {
  auto fused = dyn_cast<FusedLoc>(withoutNames(loc));
  return fused ? dyn_cast_or_null<StringAttr>(fused.getMetadata()) : nullptr;
}

Location fusion::withValueNames(Location loc, ArrayRef<StringRef> names) {
  return NameLoc::get(StringAttr::get(loc.getContext(), llvm::join(names, ",")),
                      withoutNames(loc));
}

StringRef fusion::getValueName(Value value) {
  auto named = dyn_cast<NameLoc>(value.getLoc());
  if (!named)
    return "";
  SmallVector<StringRef> names;
  named.getName().strref().split(names, ',');
  auto result = dyn_cast<OpResult>(value);
  size_t index = result ? result.getResultNumber() : 0;
  return index < names.size() ? names[index] : "";
}

void fusion::setValueName(Value value, StringRef name) {
  Operation *op = value.getDefiningOp();
  if (!name.empty() && (!op || op->getNumResults() == 1))
    value.setLoc(withValueNames(value.getLoc(), name));
}

Location fusion::withSourceOp(Location loc, StringRef name) {
  MLIRContext *context = loc.getContext();
  return FusedLoc::get(context, withoutNames(loc),
                       StringAttr::get(context, name));
}

Location fusion::getExpansionLoc(Operation *op) {
  if (getRecordedSourceOp(op->getLoc()))
    return withoutNames(op->getLoc());
  return withSourceOp(op->getLoc(), getSourceOpName(op));
}

StringRef fusion::getSourceOpName(Operation *op) {
  if (StringAttr recorded = getRecordedSourceOp(op->getLoc()))
    return recorded;
  if (auto activation = dyn_cast<ActivationOp>(op))
    return stringifyActivationKind(activation.getKind());
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return stringifyReduceKind(reduce.getKind());
  return op->getName().stripDialect();
}

FileLineColLoc fusion::getSourcePosition(Location loc) {
  return loc->findInstanceOf<FileLineColLoc>();
}

std::string fusion::describeSourceOp(Operation *op) {
  FileLineColLoc position = getSourcePosition(op->getLoc());
  if (!position)
    return getSourceOpName(op).str();
  return (getSourceOpName(op) + " at " +
          llvm::sys::path::filename(position.getFilename()) + ":" +
          Twine(position.getLine()))
      .str();
}
