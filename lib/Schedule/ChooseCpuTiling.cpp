// The compiler's own choice of a contraction's tiles on a CPU.

#include "fusion/Schedule/CpuTiling.h"

#include <numeric>

using namespace mlir;
using namespace fusion;
using llvm::divideCeilSigned;

/// The packed rows stay in a core's second cache, or close to it.
static constexpr int64_t packedRowBytes = 512 << 10;

/// The size of the fewest equal parts of `total` that have at most `most`, as a
/// multiple of `unit`.
static int64_t divideEvenly(int64_t total, int64_t most, int64_t unit) {
  int64_t parts =
      divideCeilSigned(total, std::max(most / unit, int64_t{1}) * unit);
  return llvm::alignTo(divideCeilSigned(total, parts), unit);
}

namespace {
class Chooser {
public:
  Chooser(const Contraction &c, const CpuTarget &target)
      : c(c), rows(std::max<int64_t>(c.getRows().getEstimate(), 1)),
        columns(std::max<int64_t>(c.getColumns().getEstimate(), 1)),
        products(std::ssize(c.products)),
        wordBytes(getByteSize(c.getSumType())),
        byteOffset(CpuTiling::findByteOffset(c, target)),
        hasStoredPairs(CpuTiling::findStoredPairs(c.b)),
        wordTerms(byteOffset ? 4
                  : c.getTermType().isInteger() ||
                          (c.getTermType().isBF16() && target.hasBf16Pairs)
                      ? 2
                      : 1),
        vectorWords(target.vectorBytes / wordBytes),
        panelVectors(CpuTiling::getPanelColumns(target, columns) /
                     (target.vectorBytes / 4)),
        sums(target.vectorBytes == 64 ? 24 : 12),
        termUnit(std::max(
            {CpuTiling::longestRun, c.scaledTerms, vectorWords * wordTerms})) {}

  CpuTileDecisions choose();

private:
  void chooseLongLines(int64_t bytes);
  void chooseAlongTerms();
  void chooseTurning();
  void chooseAlongColumns(bool hasAdjacentColumns);
  void chooseRowsAndSpan();

  const Contraction &c;
  int64_t rows, columns, products, wordBytes;
  std::optional<int64_t> byteOffset;
  bool hasStoredPairs;
  int64_t wordTerms, vectorWords, panelVectors;
  /// The registers that hold them.
  int64_t sums;
  int64_t termUnit;
  CpuTileDecisions d;
};
} // namespace

void Chooser::chooseLongLines(int64_t bytes) {
  int64_t longest = bytes / wordBytes * (c.getTermType().isInteger() ? 2 : 1);
  d.blockTerms =
      c.getTerms().isStatic()
          ? divideEvenly(c.getTerms().getConstant(), longest, termUnit)
          : longest;
}

void Chooser::chooseTurning() {
  d.streams = true;
  d.unitRows = rows;
  d.unitColumns = d.blockColumns = vectorWords;
  chooseLongLines(rows == 1 ? 64 << 10 : 16 << 10);
}

void Chooser::chooseAlongTerms() {
  d.isAlongTerms = true;
  d.unitRows =
      divideEvenly(rows, CpuTiling::streamedRows / (c.scaledTerms ? 2 : 1), 1);
  d.streams = rows <= d.unitRows;
  // Memory is fastest read in order, but many rows must fit in the cache.
  chooseLongLines(d.streams ? 64 << 10 : 16 << 10);
  // Tuning finds that short lines of codes want more of them at once.
  bool isShort = c.scaledTerms && d.unitRows == 1 && d.blockTerms <= 2048;
  int64_t lines = isShort ? sums / 3 : 4;
  // Blocks have sums of their own, and streamed words need registers too.
  d.unitColumns =
      std::clamp<int64_t>((c.scaledTerms ? sums / 2
                           : d.streams   ? sums * 3 / 4
                                         : sums) /
                              d.unitRows / products,
                          1, std::max<int64_t>(lines / products, 1));
  d.blockColumns = std::lcm(d.unitColumns, vectorWords);
}

void Chooser::chooseAlongColumns(bool hasAdjacentColumns) {
  // Where terms follow each other closely, a unit reads one long run.
  const Node &first = c.b.nodes[c.b.stores.front().node];
  bool isInPanels =
      hasStoredPairs ||
      (hasAdjacentColumns && first.kind == Node::Kind::Load &&
       first.index.getStride(Variable::Column) <= sums / 6 * vectorWords);

  // Each block of scaled terms has sums of its own.
  int64_t held = c.scaledTerms && sums > 12 ? sums / 2 : sums;
  int64_t height = sums / panelVectors;
  if (held < sums || held / height < products || held / height % products != 0)
    height = 6;
  // Four rows load more, but may leave fewer of the last unit idle.
  auto countComputed = [&](int64_t most) {
    return llvm::alignTo(rows, divideEvenly(rows, most, 1));
  };
  if (!isInPanels && held / 4 % products == 0 &&
      countComputed(4) * 1.05 < countComputed(height))
    height = 4;
  int64_t vectors = std::clamp<int64_t>(held / height / products, 1,
                                        divideCeilSigned(columns, vectorWords));
  d.unitRows =
      divideEvenly(rows, std::min<int64_t>(held / vectors / products, 8), 1);
  d.streams = hasAdjacentColumns && rows <= d.unitRows && !c.scaledTerms;
  if (d.streams)
    vectors = std::clamp<int64_t>(8 / d.unitRows / products, vectors,
                                  divideCeilSigned(columns, vectorWords));
  if (d.streams && !isInPanels) {
    // Each term's columns are a stream, and a core follows only a few.
    bool hasPairs =
        c.getTermType().isInteger() || (c.isInvariant && wordTerms > 1);
    d.blockTerms = std::max<int64_t>(vectorWords * (hasPairs ? 2 : 1), 8);
  } else {
    d.streams |= isInPanels &&
                 (hasStoredPairs || first.getElementType() == c.getSumType());
    d.blockTerms =
        divideEvenly(std::max<int64_t>(c.getTerms().getEstimate(), 1),
                     1536 / wordBytes * wordTerms, termUnit);
  }
  d.unitColumns = vectors * vectorWords;
  d.blockColumns = divideEvenly(columns, (c.scaledTerms ? 32 : 64) / products,
                                d.unitColumns);
}

void Chooser::chooseRowsAndSpan() {
  int64_t terms =
      d.isAlongTerms ? (c.getTermType().isInteger() ? 2 : 1) : wordTerms;
  int64_t lineBytes = d.blockTerms / terms * wordBytes;
  d.blockRows = divideEvenly(
      rows,
      std::min<int64_t>(packedRowBytes / (d.isAlongTerms ? 2 : 1) / lineBytes,
                        360),
      d.unitRows);
  // With few rows, the sums stay in the first cache.
  int64_t sumBytes = rows <= d.unitRows ? 16 << 10 : 560 << 10;
  d.span = std::clamp<int64_t>(
      sumBytes / (products * d.blockRows * d.blockColumns * wordBytes), 1,
      std::min<int64_t>(divideCeilSigned(columns, d.blockColumns), 4096));
}

CpuTileDecisions Chooser::choose() {
  // Turning floats round costs as much as several rows do, but an invariant dot
  // cannot ask how many there are.
  bool hasAdjacentColumns =
      hasStoredPairs || findContiguousAxis(c.b) == Variable::Row;
  // Bytes gain by it, unless one row reads lines so long that they evict each
  // other from the first cache.
  int64_t lineBytes = c.getTerms().getEstimate() /
                      (byteOffset == CpuTiling::nibbleOffset ? 2 : 1);
  bool turnsWell = byteOffset && (rows > 1 || lineBytes <= 128 * vectorWords);
  bool isShort =
      columns < vectorWords || (rows <= Tiling::fewRows && !turnsWell);
  if (!hasAdjacentColumns && isShort && !c.isInvariant)
    chooseAlongTerms();
  else if (!hasAdjacentColumns && rows <= sums / 3)
    chooseTurning();
  else
    chooseAlongColumns(hasAdjacentColumns);
  chooseRowsAndSpan();
  return d;
}

Result<CpuTiling> CpuTiling::choose(Contraction contraction,
                                    const CpuTarget &target) {
  CpuTileDecisions decisions = Chooser(contraction, target).choose();
  CpuTiling tiling(std::move(contraction), decisions, target);
  while (tiling.getStackBytes() > maxStackBytes && tiling.span > 1)
    tiling.span = tiling.span * 3 / 4;
  FUSION_TRY(tiling.verify());
  return tiling;
}
