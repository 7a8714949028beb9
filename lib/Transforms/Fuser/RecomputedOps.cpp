#include "RecomputedOps.h"
#include "fusion/Form/Primitives.h"

using namespace mlir;
using namespace fusion;

/// A longer chain of views is cut, since each may multiply an index's size.
static constexpr int maxViewDepth = 6;

/// Whether `op` is arithmetic on scalars that need no memory: the sizes, and
/// constants. `known` has the earlier ones, and how many ops each takes.
static bool derivesFromSizes(Operation *op, DenseMap<Value, int> &known) {
  constexpr int maxScalarOps = 16;
  int ops = 1;
  // Shared, it would tie together kernels that have nothing else in common.
  bool isScalar = rankOf(op->getResult(0)) == 0;
  for (Value operand : op->getOperands()) {
    bool isSize = known.contains(operand) || operand.getDefiningOp<SizeOp>();
    ops += isSize || getSplat(operand) ? known.lookup(operand) : maxScalarOps;
    isScalar |= isSize;
  }
  if (!isScalar || ops > maxScalarOps || !op->hasTrait<OpTrait::Elementwise>())
    return false;
  known[op->getResult(0)] = ops;
  return true;
}

/// Whether `op` is a step or two from its elements' positions, as where a
/// nibble starts in its byte. Shared, it would tie together all tensors of a
/// shape.
static bool derivesFromPositions(Operation *op, int steps = 2) {
  if (!op || isa<IotaOp>(op))
    return op;
  return steps > 0 && op->hasTrait<OpTrait::Elementwise>() &&
         getInstructionCost(op) <= 1 &&
         llvm::all_of(op->getOperands(), [&](Value operand) {
           return getSplat(operand) ||
                  derivesFromPositions(operand.getDefiningOp(), steps - 1);
         });
}

/// Whether attention should compute `op`, which its `weights` need, for each
/// score. Otherwise the search decides, and may store it.
static bool staysInAttention(Operation *op, Value weights) {
  if (!isPrimitive(op) || Reduction::match(op) ||
      isa<AttendOp, ContractOp, CopyOp, ReduceBlocksOp>(op) ||
      (isa<ViewOpInterface>(op) && !isa<BroadcastOp>(op)))
    return false;
  // A mask that heads share is as large as one head's scores.
  Size count = countOf(op->getResult(0));
  return count == countOf(weights) ||
         (count.isMultipleOf(countAlong(weights, {2, 3})) &&
          getInstructionCost(op) <= 1 && !isa<TakeOp>(op));
}

/// The nearest come first, which are those that follow the scores.
static void addWeightOps(AttendOp attend, DenseSet<Operation *> &recomputed) {
  constexpr size_t maxValues = 128;
  SetVector<Value> needed;
  needed.insert(attend.getWeights());
  if (attend.getFactors())
    needed.insert(attend.getFactors());
  for (size_t next = 0; next < std::min(needed.size(), maxValues); ++next) {
    Operation *op = needed[next].getDefiningOp();
    if (!op ||
        !(recomputed.contains(op) || staysInAttention(op, attend.getWeights())))
      continue;
    recomputed.insert(op);
    if (!isa<ScoresOp>(op))
      needed.insert_range(op->getOperands());
  }
}

/// A dot of codes reads nibbles no slower than bytes.
static void addNibbles(Value codes, DenseSet<Operation *> &recomputed) {
  Operation *op = codes.getDefiningOp();
  while (isa_and_nonnull<ViewOpInterface>(op) && recomputed.contains(op))
    op = op->getOperand(0).getDefiningOp();
  if (isa_and_nonnull<NibbleOp>(op))
    recomputed.insert(op);
}

DenseSet<Operation *> fusion::findRecomputedOps(Block &block) {
  DenseMap<Value, int> ofSizes;
  DenseSet<Operation *> recomputed;
  DenseMap<Value, int> depths;
  for (Operation &op : block) {
    if (!isPrimitive(&op) || isa<CopyOp>(op) ||
        (!isa<arith::ConstantOp, arith::ExtFOp, IotaOp, SizeOp, SplatOp,
              ViewOpInterface>(op) &&
         !derivesFromSizes(&op, ofSizes) && !derivesFromPositions(&op)))
      continue;
    int depth = op.getNumOperands() == 0 ? 0 : depths.lookup(op.getOperand(0));
    if (depth >= maxViewDepth)
      continue;
    recomputed.insert(&op);
    depths[op.getResult(0)] = ofSizes.contains(op.getResult(0)) ? 0 : depth + 1;
  }
  for (AttendOp op : block.getOps<AttendOp>())
    addWeightOps(op, recomputed);
  for (ContractOp op : block.getOps<ContractOp>())
    if (op.getBlock())
      addNibbles(op.getB(), recomputed);
  return recomputed;
}
