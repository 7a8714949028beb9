#include "SumOfPads.h"
#include "Rewrite.h"
#include "fusion/Dialect/ExprBuilder.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace fusion;

namespace {
/// A term of a sum that is zero but from `begin` to `end` of an axis.
struct Piece {
  Value padded, values;
  int64_t axis;
  Size begin, end;
};
using Run = SmallVector<Piece>;
} // namespace

static std::optional<Piece> matchPiece(Value term) {
  if (!term.getDefiningOp())
    return std::nullopt;
  return TypeSwitch<Operation *, std::optional<Piece>>(term.getDefiningOp())
      .Case<PadAtOp, PadOp>([&](auto op) -> std::optional<Piece> {
        int64_t axis = normalizeAxis(op.getAxis(), term);
        Size length = sizeOf(op.getX(), axis);
        if (length == 0 || (op.getInterior() != 0 && length != 1))
          return std::nullopt;
        return Piece{term, op.getX(), axis, op.getLow(), op.getLow() + length};
      })
      .Default(std::nullopt);
}

/// The piece that `op` adds, and what it adds that to.
static std::pair<std::optional<Piece>, Value> matchStep(arith::AddFOp op) {
  if (std::optional<Piece> piece = matchPiece(op.getRhs()))
    return {piece, op.getLhs()};
  return {matchPiece(op.getLhs()), op.getRhs()};
}

/// Whether the gap between them is known to be none, or to be some.
static bool isBefore(const Size &end, const Size &begin) {
  return end == begin || isAlwaysBelow(end, begin);
}

/// Adds `piece` to `run`, which stays in order, unless they overlap.
static bool extend(Run &run, const Piece &piece) {
  Piece *next = llvm::partition_point(run, [&](const Piece &other) {
    return isBefore(other.end, piece.begin);
  });
  if (run.front().axis != piece.axis ||
      (next != run.end() && !isBefore(piece.end, next->begin)) ||
      (next != run.begin() && !isBefore(std::prev(next)->end, piece.begin)))
    return false;
  run.insert(next, piece);
  return true;
}

static Expr buildRun(const Run &run, ExprBuilder &b) {
  const Piece &first = run.front();
  if (run.size() == 1)
    return b.wrap(first.padded);
  SmallVector<Value> parts;
  Size end = first.begin;
  for (const Piece &piece : run) {
    Sizes gap = sizesOf(piece.values);
    gap[first.axis] = piece.begin - std::exchange(end, piece.end);
    if (gap[first.axis] != 0)
      parts.push_back(b.zeros(withSizes(piece.values, gap)));
    // Adding another's padding turns -0 into 0, and still must.
    parts.push_back(b.wrap(piece.values) + 0.0);
  }
  Expr joined = b.concat(parts, first.axis);
  if (typeOf(joined) == typeOf(first.padded))
    return joined;
  return joined.pad(first.axis, first.begin, sizeOf(first.padded, first.axis));
}

LogicalResult fusion::joinPads(arith::AddFOp op, PatternRewriter &rewriter) {
  // A chain of sums is taken whole, from its last.
  if (auto next = op->hasOneUse() ? dyn_cast<arith::AddFOp>(*op->user_begin())
                                  : nullptr;
      next && matchStep(next).first && matchStep(next).second == op)
    return failure();
  SmallVector<Piece> pieces;
  Value start = op;
  for (auto step = op; step && (step == op || step->hasOneUse());
       step = start.getDefiningOp<arith::AddFOp>()) {
    auto [piece, rest] = matchStep(step);
    if (!piece)
      break;
    pieces.push_back(*piece);
    start = rest;
  }
  if (std::optional<Piece> piece = matchPiece(start)) {
    pieces.push_back(*piece);
    start = {};
  }

  SmallVector<Run> runs;
  for (const Piece &piece : llvm::reverse(pieces))
    if (runs.empty() || !extend(runs.back(), piece))
      runs.push_back({piece});
  if (runs.size() == pieces.size())
    return failure();

  ExprBuilder b(op, rewriter.getListener());
  for (const Run &run : runs) {
    Expr term = buildRun(run, b);
    start = start ? b.wrap(start) + term : term;
  }
  replaceKeepingNames(rewriter, op, start);
  return success();
}
