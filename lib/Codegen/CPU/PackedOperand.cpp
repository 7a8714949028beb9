#include "PackedOperand.h"
#include "Expansions.h"
#include "Packing.h"
#include "Tile.h"

#include <numeric>

using namespace mlir;
using namespace fusion;
using namespace fusion::cpu;

PackedOperand::PackedOperand(Emitter &e, const CpuTiling &tiling,
                             const KernelForm &form, const Buffers &buffers)
    : OperandReader(e, tiling, form, buffers),
      mostLines(isFirst ? s.blockRows : s.getPackedColumns()),
      hasAdjacentLines(!isFirst && !s.isAlongTerms) {
  if (form.laneAxis == Variable::Row)
    mostLines = llvm::alignTo(mostLines, s.vectorWords);
  if (s.contraction.hasScales(form))
    scales = allocateLines(e, matrices * mostLines * getScalePitch(),
                           e.getF32Type());
  if (isFirst && s.byteOffset)
    corrections = allocateLines(e, mostLines * s.blockTerms / s.getRunTerms(),
                                e.getI32Type());
  if (!isFirst && s.streams)
    return;
  panel = allocate(mostLines, s.getBlockWords(),
                   hasAdjacentLines ? s.unitColumns : 1);
}

PackedOperand::Panel PackedOperand::allocate(int64_t lines, int64_t words,
                                             int64_t abreast) const {
  int64_t groupWords = abreast == 1 ? s.getLinePitch() : words * abreast;
  int64_t matrixWords = lines / abreast * groupWords;
  Type word = s.wordTerms > 1 ? e.getI32Type() : s.contraction.getSumType();
  return {allocateLines(e, matrices * matrixWords, word), abreast, groupWords,
          matrixWords};
}

Value PackedOperand::locate(const Panel &in, int64_t matrix, Value line,
                            Value word) const {
  Value offset = e.multiplyAdd(e.divide(line, in.abreast), in.groupWords,
                               e.remainder(line, in.abreast));
  return e.add(e.multiplyAdd(word, in.abreast, offset),
               e.index(matrix * in.matrixWords));
}

int64_t PackedOperand::getScalePitch() const {
  return llvm::alignTo(s.blockTerms / s.contraction.scaledTerms, s.vectorWords);
}

Value PackedOperand::locateScale(int64_t matrix, Value line,
                                 Value block) const {
  Value offset = hasAdjacentLines ? e.multiplyAdd(block, mostLines, line)
                                  : e.multiplyAdd(line, getScalePitch(), block);
  return e.add(offset, e.index(matrix * mostLines * getScalePitch()));
}

Value PackedOperand::load(int64_t matrix, Value line, Value word,
                          int64_t lanes) const {
  return e.load(panel.memory, locate(panel, matrix, line, word), lanes);
}

Value PackedOperand::loadScales(int64_t matrix, Value line, Value block,
                                int64_t lanes) const {
  return e.load(scales, locateScale(matrix, line, block), lanes);
}

Value PackedOperand::loadCorrection(Value row, Value run) const {
  return e.load(corrections,
                e.multiplyAdd(row, s.blockTerms / s.getRunTerms(), run), 1);
}

void PackedOperand::packAlongTerms(const Panel &to, Stretch lines,
                                   Stretch runs) {
  int64_t runWords = s.getRunWords();
  e.loop("line", e.index(0), lines.count, e.index(1), [&](Value place) {
    Value line = e.add(lines.first, place);
    forEachRun(runs, [&](Value run, bool isRagged) {
      prefetch(e.add(line, e.index(linesAhead)),
               e.multiply(run, s.getRunTerms()), s.getRunTerms());
      Value first = e.multiply(e.subtract(run, runs.first), runWords);
      for (auto [matrix, vectors] :
           llvm::enumerate(readRun(clamp(line), run, isRagged)))
        for (auto [index, vector] : llvm::enumerate(vectors))
          e.store(vector, to.memory,
                  locate(to, matrix, place,
                         e.add(first, e.index(index * s.vectorWords))));
    });
  });
}

void PackedOperand::packAcross(const Panel &to, Stretch lines, Stretch words) {
  int64_t lanes = s.vectorWords;
  Value first = e.divide(lines.first, lanes);
  Value end =
      e.add(first, e.divide(e.add(lines.count, e.index(lanes - 1)), lanes));
  Value whole = e.min(end, e.size(form.rows.floorDiv(lanes)));
  e.loop("word", e.index(0), words.count, e.index(1), [&](Value place) {
    Value word = e.add(words.first, place);
    auto move = [&](Value slot, bool isRagged) {
      for (int64_t term : llvm::seq(s.wordTerms))
        prefetch(e.multiply(slot, lanes),
                 e.multiplyAdd(word, s.wordTerms, e.index(linesAhead + term)),
                 lanes);
      Value line = e.multiply(e.subtract(slot, first), lanes);
      for (auto [matrix, vector] :
           llvm::enumerate(readAcross(slot, word, isRagged)))
        e.store(vector, to.memory, locate(to, matrix, line, place));
    };
    e.loop("slot", first, whole, e.index(1),
           [&](Value slot) { move(slot, /*isRagged=*/false); });
    if (!form.rows.isMultipleOf(lanes))
      e.when(e.isBelow(whole, end), [&] { move(whole, /*isRagged=*/true); });
  });
}

void PackedOperand::turnToAcross(Stretch lines, Stretch runs) {
  int64_t lanes = s.vectorWords, side = TiledAccess::pieceBytes / s.wordBytes;
  Panel few = allocate(lanes, s.getBlockWords(), 1);
  Value words = e.multiply(runs.count, s.getRunWords());
  e.loop("line", e.index(0), lines.count, e.index(lanes), [&](Value line) {
    packAlongTerms(few, {e.add(lines.first, line), e.index(lanes)}, runs);
    for (int64_t matrix : llvm::seq(matrices))
      e.loop("word", e.index(0), words, e.index(side), [&](Value word) {
        auto vectors = turn(e, lanes, side, [&](int64_t i) {
          return e.load(few.memory, locate(few, matrix, e.index(i), word),
                        side);
        });
        for (auto [i, vector] : llvm::enumerate(vectors))
          e.store(vector, panel.memory,
                  locate(panel, matrix, line, e.add(word, e.index(i))));
      });
  });
}

void PackedOperand::turnToTerms(Stretch lines, Stretch words) {
  int64_t lanes = s.vectorWords, side = TiledAccess::pieceBytes / s.wordBytes;
  // A block need not start at a whole vector of lines.
  Panel few = allocate(mostLines + lanes, lanes, mostLines + lanes);
  Value skipped = e.remainder(lines.first, lanes);
  Stretch aligned{e.subtract(lines.first, skipped),
                  e.add(lines.count, skipped)};
  e.loop("word", e.index(0), words.count, e.index(lanes), [&](Value word) {
    packAcross(few, aligned, {e.add(words.first, word), e.index(lanes)});
    for (int64_t matrix : llvm::seq(matrices))
      e.loop("line", e.index(0), lines.count, e.index(side), [&](Value line) {
        Value place = e.add(line, skipped);
        auto vectors = turn(e, lanes, side, [&](int64_t i) {
          return e.load(few.memory, locate(few, matrix, place, e.index(i)),
                        side);
        });
        for (auto [i, vector] : llvm::enumerate(vectors))
          e.store(vector, panel.memory,
                  locate(panel, matrix, e.add(line, e.index(i)), word));
      });
  });
}

/// Scales go a vector of blocks at a time, and are turned if lines are
/// adjacent.
void PackedOperand::packScales(Stretch lines, Stretch runs) {
  KernelForm blocks = takeEvery(form, s.contraction.scaledTerms, 0);
  ArrayRef<Store> stores = ArrayRef(blocks.stores).drop_front(matrices);
  int64_t runsEach = s.contraction.scaledTerms / s.getRunTerms();
  Value first = e.divide(runs.first, runsEach);
  Value count = e.divide(e.add(runs.count, e.index(runsEach - 1)), runsEach);
  int64_t together = hasAdjacentLines ? s.vectorWords : 1;
  // A step starts at a whole vector.
  int64_t width = s.vectorWords / (hasAdjacentLines ? 2 : 1);
  if (s.termBlocks != 1)
    width = std::gcd(width, s.blockTerms / s.contraction.scaledTerms);

  auto move = [&](Value place, Value block, Value mask) {
    SmallVector<Evaluator, 0> each;
    for (int64_t i : llvm::seq(together)) {
      Value line = e.add(e.add(lines.first, place), e.index(i));
      each.push_back(enter(blocks, width));
      each.back().row = {hasAdjacentLines && form.rows.isMultipleOf(together)
                             ? line
                             : clamp(line)};
      each.back().column = {e.divide(e.add(first, block), width), {}, mask};
      if (!mask)
        prefetch(blocks, stores,
                 e.add(line, e.index(std::max(linesAhead, together))),
                 e.add(first, block), width);
    }
    for (auto [matrix, store] : llvm::enumerate(stores)) {
      auto read = [&](int64_t i) { return each[i].getLanes(store.node); };
      auto vectors = hasAdjacentLines ? turn(e, together, width, read)
                                      : SmallVector{read(0)};
      for (auto [i, vector] : llvm::enumerate(vectors))
        e.store(vector, scales,
                locateScale(matrix, place, e.add(block, e.index(i))));
    }
  };
  Value whole = e.roundDown(count, width);
  e.loop("line", e.index(0), lines.count, e.index(together), [&](Value place) {
    e.loop("block", e.index(0), whole, e.index(width),
           [&](Value block) { move(place, block, {}); });
    if (Size rest = blocks.columns.mod(width); rest != 0)
      e.when(e.isBelow(whole, count),
             [&] { move(place, whole, createMask(e, e.size(rest), width)); });
  });
}

void PackedOperand::packCorrections(Stretch lines, Stretch runs) {
  auto bytes = VectorType::get(s.getRunTerms(), e.getI8Type());
  e.loop("line", e.index(0), lines.count, e.index(1), [&](Value line) {
    e.loop("run", e.index(0), runs.count, e.index(1), [&](Value run) {
      Value words =
          load(0, line, e.multiply(run, s.getRunWords()), s.getRunWords());
      // One instruction adds up unsigned bytes.
      Lanes terms =
          (Lanes(e, e.make<vector::BitCastOp>(bytes, words)) ^ 0x80).resize(32);
      Lanes total(e, e.reduceLanes(ReduceKind::Sum, terms, s.getRunTerms()));
      e.store((total - 0x80 * s.getRunTerms()) * -s.byteOffset, corrections,
              e.multiplyAdd(line, s.blockTerms / s.getRunTerms(), run));
    });
  });
}

void PackedOperand::pack(Stretch lines, Stretch runs) {
  Stretch words{e.multiply(runs.first, s.getRunWords()),
                e.multiply(runs.count, s.getRunWords())};
  if (scales)
    packScales(lines, runs);
  if (!panel.memory)
    return;
  bool isAlongTerms = form.laneAxis == Variable::Column;
  if (panel.abreast == 1)
    isAlongTerms ? packAlongTerms(panel, lines, runs)
                 : turnToTerms(lines, words);
  else
    isAlongTerms ? turnToAcross(lines, runs) : packAcross(panel, lines, words);
  if (corrections)
    packCorrections(lines, runs);
}
