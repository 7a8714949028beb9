#include "PackedOperand.h"
#include "Expansions.h"
#include "Packing.h"
#include "Tile.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir;
using namespace fusion;
using namespace fusion::cpu;

/// `form` at every `stride`th term, from `first` on.
static KernelForm takeEvery(KernelForm form, int64_t stride, int64_t first) {
  form.columns = form.columns.ceilDiv(stride);
  form.laneAxis = Variable::Column;
  IndexExpr term =
      IndexExpr::get(Variable::Column, form.columns) * stride + first;
  for (Node &node : form.nodes) {
    node.index = node.index.substitute(Variable::Column, term);
    for (Guard &guard : node.guards)
      guard.index = guard.index.substitute(Variable::Column, term);
  }
  return form;
}

PackedOperand::PackedOperand(Emitter &e, const CpuTiling &tiling,
                             const KernelForm &form, const Buffers &buffers)
    : e(e), s(tiling), form(form), buffers(buffers),
      matrices(s.contraction.countMatrices(form)) {
  isFirst = &form == &s.contraction.a;
  mostLines = isFirst ? s.blockRows : s.getPackedColumns();
  if (form.laneAxis == Variable::Row)
    mostLines = llvm::alignTo(mostLines, s.vectorWords);
  if (!isFirst && s.splitsPairs)
    phases = {takeEvery(form, 2, 0), takeEvery(form, 2, 1)};
  hasAdjacentLines = !isFirst && !s.isAlongTerms;
  if (hasAdjacentLines && s.wordTerms == 2)
    wordForm = CpuTiling::findStoredPairs(form);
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

void PackedOperand::setBatch(Value index) {
  batch = e.make<arith::IndexCastUIOp>(e.getI64Type(), index);
}

//===----------------------------------------------------------------------===//
// Reading
//===----------------------------------------------------------------------===//

Evaluator PackedOperand::enter(const KernelForm &part, int64_t lanes) const {
  Evaluator at(e, part, lanes, buffers);
  at.needsAlignment = false;
  at.define(KernelForm::batchNode, batch);
  return at;
}

/// A signed nibble of each byte, plus `nibbleOffset`.
static Value offsetNibbles(Lanes bytes, Lanes shift) {
  return ((bytes ^ 0x88) >> shift) & 15;
}

Value PackedOperand::widen(Value terms) const {
  Lanes x(e, terms);
  if (s.byteOffset) {
    auto nibble = terms.getDefiningOp<NibbleOp>();
    if (!isFirst && s.byteOffset == CpuTiling::nibbleOffset && nibble)
      return offsetNibbles({e, nibble.getBytes()},
                           Lanes(e, nibble.getShift()).resize(8));
    return isFirst ? x : x + s.byteOffset;
  }
  if (x.getElementType().isInteger()) {
    Type wide = s.wordTerms == 2 ? Type(e.getI16Type()) : e.getF32Type();
    if (auto nibble = terms.getDefiningOp<NibbleOp>())
      return e.make<NibbleOp>(withLanesOf(terms, wide), nibble.getBytes(),
                              nibble.getShift(), nibble.getIsUnsigned());
    return wide.isF32() ? x.convert<arith::SIToFPOp>(wide)
                        : x.convert<arith::ExtSIOp>(wide);
  }
  return s.wordTerms == 2
             ? x.getBits()
             : x.convert<arith::ExtFOp>(s.contraction.getSumType());
}

Value PackedOperand::toWords(Value terms) const {
  if (s.wordTerms == 1)
    return terms;
  return e.make<vector::BitCastOp>(
      VectorType::get(Lanes(e, terms).getCount() / s.wordTerms, e.getI32Type()),
      terms);
}

static Value zeroUnless(Emitter &e, Value exists, Value terms) {
  return exists ? e.select(exists, terms, Lanes(e, terms).like(0)) : terms;
}

SmallVector<Evaluator, 2> PackedOperand::enterRun(Value line, Value run,
                                                  bool isRagged) const {
  int64_t terms = s.getRunTerms();
  Cursor column{run};
  if (isRagged)
    column.laneMask = createMask(e, e.size(form.columns.mod(terms)), terms);
  SmallVector<Evaluator, 2> parts;
  for (const KernelForm &part : phases.empty() ? ArrayRef(form) : phases) {
    parts.push_back(enter(part, phases.empty() ? terms : terms / 2));
    parts.back().row = {line};
    parts.back().column = column;
  }
  return parts;
}

SmallVector<Value> PackedOperand::readRun(int64_t matrix,
                                          MutableArrayRef<Evaluator> parts) {
  int64_t terms = s.getRunTerms();
  Value whole = e.concatenate(llvm::map_to_vector(parts, [&](Evaluator &at) {
    return zeroUnless(e, at.column.laneMask,
                      widen(at.getLanes(form.stores[matrix].node)));
  }));
  if (s.splitsPairs && phases.empty())
    whole = e.pickLanes(whole, terms, [&](int64_t lane) {
      return lane * 2 % terms + lane * 2 / terms;
    });
  int64_t piece = std::min(s.vectorWords * s.wordTerms, terms);
  SmallVector<Value> vectors;
  for (int64_t first = 0; first < terms; first += piece)
    vectors.push_back(toWords(
        e.pickLanes(whole, piece, [&](int64_t lane) { return first + lane; })));
  return vectors;
}

PackedOperand::Vectors PackedOperand::readRun(Value line, Value run,
                                              bool isRagged) {
  SmallVector<Evaluator, 2> parts = enterRun(line, run, isRagged);
  return llvm::map_to_vector(llvm::seq(matrices), [&](int64_t matrix) {
    return readRun(matrix, parts);
  });
}

/// Packed bytes are half as many to turn. Both phases turn the same ones, which
/// is done once in the end, and their shifts are constants by then.
SmallVector<Value>
PackedOperand::turnNibbles(int64_t matrix, ArrayRef<Value> lines, Value run) {
  auto parts = llvm::map_to_vector<0>(lines, [&](Value line) {
    return enterRun(line, run, /*isRagged=*/false);
  });
  auto bytes = VectorType::get(s.vectorWords * s.wordTerms, e.getI8Type());
  ArrayRef<NodeId> operands = form.nodes[form.stores[matrix].node].operands;
  SmallVector<Value> words;
  for (size_t phase : llvm::seq(phases.size())) {
    auto turnOperand = [&](NodeId id) {
      auto turned = turn(e, s.vectorWords, s.getRunWords() / 2, [&](int64_t i) {
        return toWords(Lanes(e, parts[i][phase].getLanes(id)).resize(8));
      });
      return llvm::map_to_vector(turned, [&](Value each) {
        return Lanes(e, e.make<vector::BitCastOp>(bytes, each));
      });
    };
    auto packed = turnOperand(operands[0]), shifts = turnOperand(operands[1]);
    for (auto [pairs, shift] : llvm::zip_equal(packed, shifts))
      words.push_back(toWords(offsetNibbles(pairs, shift)));
  }
  return words;
}

SmallVector<Value> PackedOperand::readTurned(int64_t matrix,
                                             ArrayRef<Value> lines, Value run,
                                             bool isRagged) {
  if (s.byteOffset == CpuTiling::nibbleOffset)
    return turnNibbles(matrix, lines, run);
  auto runs = llvm::map_to_vector<0>(lines, [&](Value line) {
    SmallVector<Evaluator, 2> parts = enterRun(line, run, isRagged);
    return readRun(matrix, parts);
  });
  int64_t side = std::min(s.vectorWords, s.getRunWords());
  SmallVector<Value> words;
  for (int64_t piece : llvm::seq(s.getRunWords() / side))
    words.append(turn(e, s.vectorWords, side,
                      [&](int64_t i) { return runs[i][piece]; }));
  return words;
}

SmallVector<Value> PackedOperand::readAcross(Value slot, Value word,
                                             bool isRagged) {
  int64_t lanes = s.vectorWords;
  if (wordForm) {
    Evaluator at = enter(*wordForm, lanes * s.wordTerms);
    at.row = {isRagged ? e.min(slot, e.size(form.rows.floorDiv(lanes) - 1))
                       : slot};
    at.column = {word};
    return llvm::map_to_vector(form.stores, [&](const Store &store) {
      return toWords(widen(at.getLanes(store.node)));
    });
  }
  Cursor row{slot};
  if (isRagged) {
    Value each =
        e.evaluate(IndexExpr::get(Variable::Lane, lanes), {}, {}, lanes);
    row.laneMask =
        e.isBelow(e.multiplyAdd(slot, lanes, each), e.size(form.rows));
  }
  SmallVector<SmallVector<Value, 2>> terms(matrices);
  for (int64_t place : llvm::seq(s.wordTerms)) {
    Value term = e.multiplyAdd(word, s.wordTerms, e.index(place)), exists;
    if (!form.columns.isMultipleOf(s.getRunTerms())) {
      exists = e.isBelow(term, e.size(form.columns));
      term = e.min(term, e.size(form.columns - 1));
    }
    Evaluator at = enter(form, lanes);
    at.row = row;
    at.column = {term};
    for (auto [own, store] : llvm::zip(terms, form.stores))
      own.push_back(zeroUnless(e, exists, widen(at.getLanes(store.node))));
  }
  return llvm::map_to_vector(terms, [&](ArrayRef<Value> own) {
    return toWords(
        e.pickLanes(e.concatenate(own), lanes * s.wordTerms, [&](int64_t lane) {
          return lane % s.wordTerms * lanes + lane / s.wordTerms;
        }));
  });
}

void PackedOperand::prefetch(const KernelForm &part, ArrayRef<Store> wanted,
                             Value line, Value term, int64_t lanes) {
  Evaluator at = enter(part, 1);
  at.row = {line};
  at.column = {term};
  // What few rows stream is needed at once, and only once.
  prefetchLoads(e, at, part, wanted, lanes,
                s.streams && s.blockRows == s.unitRows ? Cache::First
                                                       : Cache::Second);
}

void PackedOperand::prefetch(Value line, Value term, int64_t lanes) {
  if (wordForm)
    return prefetch(*wordForm, form.stores, e.multiply(line, 2),
                    e.divide(term, 2), 2 * lanes);
  prefetch(form, ArrayRef(form.stores).take_front(matrices), line, term, lanes);
}

void PackedOperand::prefetch(int64_t matrix, Value line, Value term,
                             int64_t lanes) {
  prefetch(form, form.stores[matrix], line, term, lanes);
}

void PackedOperand::prefetchPart(Value firstLine, Value firstRun, Value part,
                                 int64_t parts) {
  // A piece is some terms of a line, or one word of all lines.
  bool isAlongTerms = form.laneAxis == Variable::Column;
  int64_t lines = s.getPackedColumns();
  int64_t terms = isAlongTerms ? std::gcd(s.blockTerms, 64) : wordForm ? 2 : 1;
  int64_t across = s.blockTerms / terms,
          total = across * (isAlongTerms ? lines : 1);
  Value first = e.divide(e.multiply(part, total), parts);
  for (int64_t next : llvm::seq(llvm::divideCeilSigned(total, parts))) {
    Value piece = e.add(first, e.index(next));
    Value term =
        e.multiplyAdd(isAlongTerms ? e.remainder(piece, across) : piece, terms,
                      e.multiply(firstRun, s.getRunTerms()));
    if (isAlongTerms)
      prefetch(e.add(firstLine, e.divide(piece, across)), term, terms);
    else
      prefetch(firstLine, term, lines);
  }
}

void PackedOperand::forEachRun(Stretch runs,
                               function_ref<void(Value, bool)> body) {
  int64_t terms = s.getRunTerms();
  bool isEven = form.columns.isMultipleOf(terms);
  if (isEven && matchPattern(runs.count, m_One()))
    return body(runs.first, /*isRagged=*/false);
  Value end = e.add(runs.first, runs.count);
  Value whole = isEven ? end : e.min(end, e.size(form.columns.floorDiv(terms)));
  if (form.columns.getMax() >= terms)
    e.loop("run", runs.first, whole, e.index(1),
           [&](Value run) { body(run, /*isRagged=*/false); });
  if (!isEven)
    e.when(e.isBelow(whole, end), [&] { body(whole, /*isRagged=*/true); });
}

//===----------------------------------------------------------------------===//
// Packing
//===----------------------------------------------------------------------===//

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
