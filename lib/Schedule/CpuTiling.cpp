#include "fusion/Schedule/CpuTiling.h"
#include "fusion/Schedule/CpuSchedule.h"
#include "fusion/Support/Memory.h"

using namespace mlir;
using namespace fusion;

static bool hasPackedPairs(const KernelForm &operand) {
  constexpr int64_t run = CpuTiling::longestRun;
  return operand.laneAxis == Variable::Column &&
         operand.columns.isMultipleOf(run) &&
         llvm::any_of(operand.nodes, [&](const Node &node) {
           return node.kind == Node::Kind::Load &&
                  operand.getLanePattern(node.index, run).getRepeats(run) == 2;
         });
}

std::optional<KernelForm> CpuTiling::findStoredPairs(KernelForm operand) {
  constexpr int64_t lanes = 32;
  if (!operand.rows.isMultipleOf(lanes / 2) ||
      !operand.columns.isMultipleOf(longestRun))
    return std::nullopt;
  operand.rows *= 2;
  operand.columns = operand.columns.floorDiv(2);
  operand.laneAxis = Variable::Row;
  IndexExpr row = IndexExpr::get(Variable::Row, operand.rows);
  IndexExpr term =
      IndexExpr::get(Variable::Column, operand.columns) * 2 + row.mod(2);
  for (Node &node : operand.nodes) {
    if (node.kind == Node::Kind::Batch)
      continue;
    if (node.kind != Node::Kind::Load || !node.guards.empty() ||
        !node.getElementType().isBF16())
      return std::nullopt;
    node.index = node.index.substitute(Variable::Row, row.floorDiv(2))
                     .substitute(Variable::Column, term);
    if (operand.getLanePattern(node.index, lanes).kind !=
        LanePattern::Kind::Contiguous)
      return std::nullopt;
  }
  return operand;
}

std::optional<int64_t> CpuTiling::findByteOffset(const Contraction &c,
                                                 const CpuTarget &target) {
  if (!c.getTermType().isInteger() || target.vectorBytes < 32)
    return std::nullopt;
  KernelForm b = c.b;
  b.laneAxis = findContiguousAxis(b);
  auto isNibble = [&](const Store &store) {
    const Node &node = b.nodes[store.node];
    auto op = node.kind == Node::Kind::Elementwise
                  ? node.value.getDefiningOp<NibbleOp>()
                  : nullptr;
    return op && !op.getIsUnsigned();
  };
  if (hasPackedPairs(b) &&
      llvm::all_of(ArrayRef(b.stores).take_front(c.products.size()), isNibble))
    return nibbleOffset;
  return target.hasByteQuads ? std::optional(128) : std::nullopt;
}

CpuTiling::CpuTiling(Contraction given, const CpuTileDecisions &decisions,
                     const CpuTarget &target)
    : Tiling(std::move(given), decisions), span(decisions.span),
      isAlongTerms(decisions.isAlongTerms), streams(decisions.streams),
      wordBytes(getByteSize(contraction.getSumType())),
      vectorWords(target.vectorBytes / wordBytes) {
  KernelForm &a = contraction.a, &b = contraction.b;
  Type term = contraction.getTermType();
  bool hasStoredPairs = !isAlongTerms && findStoredPairs(b);
  b.laneAxis = hasStoredPairs            ? Variable::Row
               : streams && isAlongTerms ? Variable::Column
                                         : findContiguousAxis(b);
  // Words of several terms pay unless they must be interleaved for few rows.
  // Those of bf16 round differently.
  bool isInterleaved =
      streams && b.laneAxis == Variable::Row && !hasStoredPairs;
  bool hasPairs = term.isInteger() ||
                  (term.isBF16() && target.hasBf16Pairs && !isAlongTerms &&
                   (!isInterleaved || contraction.isInvariant));
  if (!isAlongTerms && !isInterleaved)
    byteOffset = findByteOffset(contraction, target).value_or(0);
  wordTerms = byteOffset ? 4 : hasPairs ? 2 : 1;
  // That reorders the terms, and whether it is fused may depend on the rows.
  splitsPairs = hasPackedPairs(b) && getRunTerms() == longestRun &&
                (term.isInteger() || !contraction.isInvariant);
  a.laneAxis = splitsPairs || blockRows < vectorWords ? Variable::Column
                                                      : findContiguousAxis(a);
  lanes = blockColumns % (2 * vectorWords) == 0 ? 2 * vectorWords : vectorWords;
}

int64_t CpuTiling::getPitch(int64_t words, int64_t wordBytes) {
  int64_t lines = llvm::divideCeilSigned(words * wordBytes, cacheLineBytes);
  return (lines | 1) * cacheLineBytes / wordBytes;
}

int64_t CpuTiling::getLinePitch() const {
  return getPitch(getBlockWords(), wordBytes);
}

int64_t CpuTiling::getSumPitch() const {
  return getPitch(span * blockColumns, wordBytes);
}

int64_t CpuTiling::getStackBytes() const {
  // Turning an operand round takes a vector's worth of lines.
  int64_t lines = blockRows;
  if (contraction.a.laneAxis == Variable::Row)
    lines += vectorWords;
  if (!streams)
    lines += countProducts() *
             (getPackedColumns() +
              (isAlongTerms && contraction.b.laneAxis == Variable::Column
                   ? 0
                   : vectorWords));
  int64_t scales = 0;
  if (contraction.scaledTerms)
    scales = (blockRows +
              countProducts() * (getPackedColumns() + unitRows * unitColumns)) *
             (blockTerms / contraction.scaledTerms + vectorWords);
  int64_t corrections = byteOffset ? blockRows * blockTerms / getRunTerms() : 0;
  return wordBytes * (lines * getLinePitch() + scales + corrections +
                      countProducts() * blockRows * getSumPitch());
}

Size CpuTiling::getThreads() const {
  // Reading an element takes as long as multiplying it by several rows.
  constexpr int64_t readingRows = 4, productsPerThread = 1 << 18;
  Size products = contraction.batch * (contraction.getRows() + readingRows) *
                  contraction.getColumns() * contraction.getTerms() *
                  countProducts();
  return Size::min(Size::max(products.floorDiv(productsPerThread), 1), 1024);
}

Status CpuTiling::verify() const {
  if (contraction.a.hasRowReductions())
    return Error{"each block would reduce the same rows again"};
  if (blockRows % unitRows != 0 || blockColumns % unitColumns != 0)
    return Error{"a block must be made of whole units"};
  if ((isAlongTerms ? blockColumns : unitColumns) % vectorWords != 0)
    return makeError("{} must be a multiple of a vector's {} lanes",
                     isAlongTerms ? "block_columns" : "unit_columns",
                     vectorWords);
  if (int64_t multiple = std::max(
          {getRunTerms(), vectorWords * wordTerms, contraction.scaledTerms});
      !llvm::isPowerOf2_64(multiple) || blockTerms % multiple != 0)
    return makeError("block_terms is {}, but must be a multiple of {}",
                     blockTerms, llvm::PowerOf2Ceil(multiple));
  if (int64_t bytes = getStackBytes(); bytes > maxStackBytes)
    return makeError("its tiles would take {}, but the stack has room for {}",
                     formatBytes(bytes), formatBytes(maxStackBytes));
  if (getBlocks().getMin() > INT32_MAX)
    return Error{"it would need too many blocks"};
  return {};
}

double CpuTiling::countMultiplyingInstructions() const {
  return 1.0 * contraction.epilogue.getCount().getEstimate() *
         contraction.getTerms().getEstimate() * countProducts() * wordBytes /
         4 / wordTerms;
}

std::string CpuTiling::describe(const KernelForm &) const {
  return fmt::format("dot along the {}: {}, units of {} x {}{}",
                     isAlongTerms ? "terms" : "columns", describeTiles(),
                     unitRows, unitColumns,
                     turns()   ? ", turning"
                     : streams ? ", streaming"
                               : "");
}
