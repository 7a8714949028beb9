#include "PlaceDonations.h"

#include "fusion/Analysis/Donation.h"
#include "fusion/Dialect/Provenance.h"

using namespace mlir;
using namespace fusion;

/// The uses of `donor`'s bytes by steps, directly or through views.
static SmallVector<OpOperand *> getReads(Value donor) {
  SmallVector<OpOperand *> reads;
  SmallVector<Value> views{donor};
  while (!views.empty()) {
    for (OpOperand &use : views.pop_back_val().getUses()) {
      Operation *user = use.getOwner();
      bool isView = user->getBlock() == donor.getParentBlock() &&
                    user->getNumResults() == 1 &&
                    getStorage(user->getResult(0)) == donor;
      if (isView)
        views.push_back(user->getResult(0));
      else
        reads.push_back(&use);
    }
  }
  return reads;
}

/// Moves `writer`, and what depends on it, after `donor`'s other readers,
/// unless one of those depends on it.
static void sinkBelowReaders(Operation *writer, Value donor) {
  Block *block = writer->getBlock();
  DenseSet<Operation *> readers;
  Operation *last = writer;
  for (OpOperand *read : getReads(donor)) {
    Operation *reader = block->findAncestorOpInBlock(*read->getOwner());
    readers.insert(reader);
    if (last->isBeforeInBlock(reader))
      last = reader;
  }
  if (last == writer)
    return;

  SetVector<Operation *> sunk;
  sunk.insert(writer);
  for (Operation *op = writer; op != last;) {
    op = op->getNextNode();
    if (llvm::none_of(getInputs(op), [&](Value input) {
          return sunk.contains(input.getDefiningOp());
        }))
      continue;
    if (readers.contains(op))
      return;
    sunk.insert(op);
  }
  for (Operation *op : llvm::reverse(sunk))
    op->moveAfter(last);
}

/// The library can add its product to a matrix where that lies.
static bool isAccumulator(OpOperand &read) {
  auto matmul = dyn_cast<MatmulOp>(read.getOwner());
  return matmul && matmul.getAddend() && !matmul.hasBias() &&
         &read == &matmul.getAddendMutable()[0];
}

static bool isSafe(OpResult result, Value donor, const Target &target) {
  Operation *writer = result.getOwner();
  bool readsItself = false;
  for (OpOperand *read : getReads(donor)) {
    Operation *user = read->getOwner();
    Operation *reader = writer->getBlock()->findAncestorOpInBlock(*user);
    if (writer->isBeforeInBlock(reader))
      return false;
    if (isAccumulator(*read))
      continue;
    // A launch's other parts run in other blocks, at any time.
    if (reader == writer &&
        (!isa<KernelOp>(writer) ||
         user->getParentRegion() != getYielded(result).getParentRegion()))
      return false;
    readsItself |= reader == writer;
  }
  if (!readsItself)
    return true;
  Value yielded = getYielded(result);
  Result<ScheduledKernel> kernel =
      ScheduledKernel::forPart(*yielded.getParentRegion(), target);
  return kernel && canOverwrite(*kernel, yielded, donor);
}

/// Makes `use`, which returns a value, return a copy that is written last.
static void copyLast(OpOperand &use) {
  OpBuilder builder(use.getOwner());
  Location loc = withSourceOp(use.get().getLoc(), "copy");
  Value source = use.get();
  if (isa<ComplexType>(elementTypeOf(source)))
    source = ViewAsRealOp::create(builder, loc, getPairType(source), source);
  auto kernel = KernelOp::create(
      builder, loc, source.getType(), "copy",
      builder.getStrArrayAttr({"the donated argument is still read after its "
                               "result is first written"}),
      /*partsCount=*/1);
  Value copy = kernel.getResult(0);
  if (source != use.get())
    copy = ViewAsComplexOp::create(builder, loc, use.get().getType(), copy);
  use.set(copy);
  builder.createBlock(&kernel.getParts().front());
  YieldOp::create(builder, loc, CopyOp::create(builder, loc, source).getY());
}

void fusion::placeDonations(func::FuncOp function, const Target &target) {
  SmallVector<std::pair<OpOperand *, Value>> donations;
  for (auto [use, donor] :
       llvm::zip_equal(function.front().getTerminator()->getOpOperands(),
                       getDonors(function)))
    if (donor && countOf(donor) > 0 && getStorage(use.get()) != donor)
      donations.emplace_back(&use, donor);

  // One donation's order may undo another's, so all are judged at the end.
  for (auto [use, donor] : donations)
    sinkBelowReaders(getFirstOccupant(use->get()).getDefiningOp(), donor);
  for (auto [use, donor] : donations)
    if (!isSafe(cast<OpResult>(getFirstOccupant(use->get())), donor, target))
      copyLast(*use);
}
