#include "OperandReader.h"
#include "Lanes.h"
#include "Packing.h"
#include "Tile.h"
#include "mlir/IR/Matchers.h"

#include <numeric>

using namespace mlir;
using namespace fusion;
using namespace fusion::cpu;

KernelForm OperandReader::takeEvery(KernelForm form, int64_t stride,
                                    int64_t first) {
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

OperandReader::OperandReader(Emitter &e, const CpuTiling &tiling,
                             const KernelForm &form, const Buffers &buffers)
    : e(e), s(tiling), form(form), matrices(s.contraction.countMatrices(form)),
      isFirst(&form == &s.contraction.a), buffers(buffers) {
  if (!isFirst && s.splitsPairs)
    phases = {takeEvery(form, 2, 0), takeEvery(form, 2, 1)};
  if (!isFirst && !s.isAlongTerms && s.wordTerms == 2)
    wordForm = CpuTiling::findStoredPairs(form);
}

void OperandReader::setBatch(Value index) {
  batch = e.make<arith::IndexCastUIOp>(e.getI64Type(), index);
}

Evaluator OperandReader::enter(const KernelForm &part, int64_t lanes) const {
  Evaluator at(e, part, lanes, buffers);
  at.needsAlignment = false;
  at.define(KernelForm::batchNode, batch);
  return at;
}

/// A signed nibble of each byte, plus `nibbleOffset`.
static Value offsetNibbles(Lanes bytes, Lanes shift) {
  return ((bytes ^ 0x88) >> shift) & 15;
}

Value OperandReader::widen(Value terms) const {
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

Value OperandReader::toWords(Value terms) const {
  if (s.wordTerms == 1)
    return terms;
  return e.make<vector::BitCastOp>(
      VectorType::get(Lanes(e, terms).getCount() / s.wordTerms, e.getI32Type()),
      terms);
}

static Value zeroUnless(Emitter &e, Value exists, Value terms) {
  return exists ? e.select(exists, terms, Lanes(e, terms).like(0)) : terms;
}

SmallVector<Evaluator, 2> OperandReader::enterRun(Value line, Value run,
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

SmallVector<Value> OperandReader::readRun(int64_t matrix,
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

OperandReader::Vectors OperandReader::readRun(Value line, Value run,
                                              bool isRagged) {
  SmallVector<Evaluator, 2> parts = enterRun(line, run, isRagged);
  return llvm::map_to_vector(llvm::seq(matrices), [&](int64_t matrix) {
    return readRun(matrix, parts);
  });
}

/// Packed bytes are half as many to turn. Both phases turn the same ones, which
/// is done once in the end, and their shifts are constants by then.
SmallVector<Value>
OperandReader::turnNibbles(int64_t matrix, ArrayRef<Value> lines, Value run) {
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

SmallVector<Value> OperandReader::readTurned(int64_t matrix,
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

SmallVector<Value> OperandReader::readAcross(Value slot, Value word,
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

void OperandReader::prefetch(const KernelForm &part, ArrayRef<Store> wanted,
                             Value line, Value term, int64_t lanes) {
  Evaluator at = enter(part, 1);
  at.row = {line};
  at.column = {term};
  // What few rows stream is needed at once, and only once.
  prefetchLoads(e, at, part, wanted, lanes,
                s.streams && s.blockRows == s.unitRows ? Cache::First
                                                       : Cache::Second);
}

void OperandReader::prefetch(Value line, Value term, int64_t lanes) {
  if (wordForm)
    return prefetch(*wordForm, form.stores, e.multiply(line, 2),
                    e.divide(term, 2), 2 * lanes);
  prefetch(form, ArrayRef(form.stores).take_front(matrices), line, term, lanes);
}

void OperandReader::prefetch(int64_t matrix, Value line, Value term,
                             int64_t lanes) {
  prefetch(form, form.stores[matrix], line, term, lanes);
}

void OperandReader::prefetchPart(Value firstLine, Value firstRun, Value part,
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

void OperandReader::forEachRun(Stretch runs,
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
