// Where upstream leaves a result undefined, it is the one that the reference
// interpreter chooses. Masked lanes hold anything, so they need that too.

#include "Expansions.h"

using namespace mlir;
using namespace mlir::arith;
using namespace fusion;
using namespace fusion::cpu;

/// Dividing by 0 gives 0, and overflow wraps.
static Lanes divide(Lanes a, Lanes b, bool isSigned) {
  Lanes isZero = b.equals(0);
  if (!isSigned)
    return (a / b.unless(isZero, 1)).unless(isZero, 0);
  Lanes negates = b.equals(-1);
  Lanes quotient = a.apply<DivSIOp>(b.unless(isZero | negates, 1));
  return quotient.unless(negates, a * -1).unless(isZero, 0);
}

static Lanes expandDivision(Operation *op, Lanes a, Lanes b, bool isSigned) {
  Lanes quotient = divide(a, b, isSigned);
  if (isa<DivSIOp, DivUIOp>(op))
    return quotient;
  Lanes remainder = a - quotient * b;
  if (isa<RemSIOp, RemUIOp>(op))
    return remainder;

  Lanes isInexact = remainder.compare(CmpIPredicate::ne, 0);
  Lanes moves = isInexact & b.compare(CmpIPredicate::ne, 0);
  bool roundsDown = isa<FloorDivSIOp>(op);
  if (isSigned)
    moves =
        moves & (a ^ b).compare(
                    roundsDown ? CmpIPredicate::slt : CmpIPredicate::sge, 0);
  return quotient.unless(moves, quotient + (roundsDown ? -1 : 1));
}

Value cpu::expandIntegerOp(Emitter &e, Operation *op) {
  if (op->getNumOperands() != 2 || !elementTypeOf(op->getResult(0)).isInteger())
    return {};
  Lanes a(e, op->getOperand(0)), b(e, op->getOperand(1));
  if (isa<DivSIOp, RemSIOp, CeilDivSIOp, FloorDivSIOp>(op))
    return expandDivision(op, a, b, /*isSigned=*/true);
  if (isa<DivUIOp, RemUIOp, CeilDivUIOp>(op))
    return expandDivision(op, a, b, /*isSigned=*/false);

  // A shift by the width or more moves every bit out.
  if (isa<ShRSIOp>(op))
    return a.apply<ShRSIOp>(b.apply<MinUIOp>(a.getWidth() - 1));
  if (!isa<ShLIOp, ShRUIOp>(op))
    return {};
  Lanes shifted = isa<ShLIOp>(op) ? a << b : a >> b;
  return shifted.unless(b > a.getWidth() - 1, 0);
}
