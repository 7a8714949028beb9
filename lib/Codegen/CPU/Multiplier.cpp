#include "Multiplier.h"
#include "Expansions.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace fusion;
using namespace fusion::cpu;

class Multiplier::Sums {
public:
  /// They start from zero.
  Sums(Emitter &e, const CpuTiling &s, Type element, Products products)
      : products(products), rows(s.unitRows),
        columns(s.unitColumns / (s.isAlongTerms ? 1 : s.vectorWords)) {
    Value zeros = e.splat(e.constant(e.getZeroAttr(element)), s.vectorWords);
    for ([[maybe_unused]] int64_t index : llvm::seq(count()))
      all.emplace_back(e, "sum", Shape()).set({}, zeros);
  }

  Value get(int64_t product, int64_t row, int64_t column) {
    return at(product, row, column).get({});
  }
  void set(int64_t product, int64_t row, int64_t column, Value sum) {
    at(product, row, column).set({}, sum);
  }
  int64_t locate(int64_t product, int64_t row, int64_t column) const {
    return ((product - *products.begin()) * rows + row) * columns + column;
  }
  int64_t count() const { return products.size() * rows * columns; }
  void forEach(function_ref<void(int64_t, int64_t, int64_t)> body) const {
    for (int64_t product : products)
      for (int64_t row : llvm::seq(rows))
        for (int64_t column : llvm::seq(columns))
          body(product, row, column);
  }

  Products products;
  int64_t rows, columns;

private:
  Registers &at(int64_t product, int64_t row, int64_t column) {
    return all[locate(product, row, column)];
  }

  std::vector<Registers> all;
};

Multiplier::Multiplier(Emitter &e, const CpuTiling &tiling, PackedOperand &a,
                       PackedOperand &b)
    : e(e), s(tiling), a(a), b(b),
      memory(allocateLines(e, s.countProducts() * s.blockRows * s.getSumPitch(),
                           s.contraction.getSumType())) {}

Value Multiplier::locate(int64_t product, Value row, Value column) const {
  return e.multiplyAdd(e.add(row, e.index(product * s.blockRows)),
                       s.getSumPitch(), column);
}

Value Multiplier::load(int64_t product, Value row, Value column,
                       int64_t lanes) const {
  return e.load(memory, locate(product, row, column), lanes);
}

Value Multiplier::addWords(Value x, Value y, Value sum) const {
  x = e.splat(x, s.vectorWords);
  if (s.wordTerms > 1)
    return e.make<MultiplyWordsOp>(x, y, sum, /*bytes=*/s.byteOffset != 0);
  return e.make<math::FmaOp>(x, y, sum);
}

void Multiplier::addScaledBlocks(const Work &work, Sums &sums,
                                 function_ref<void(Stretch, Sums &)> addRuns) {
  if (!s.contraction.scaledTerms)
    return addRuns(work.runs, sums);
  bool hasCodes = s.contraction.hasScales(s.contraction.a);
  int64_t each = s.contraction.scaledTerms / s.getRunTerms();
  int64_t lanes = s.isAlongTerms ? 1 : s.vectorWords;
  Value count = e.divide(e.add(work.runs.count, e.index(each - 1)), each);
  Value both =
      hasCodes && s.isAlongTerms ? multiplyScales(work, count, sums) : Value();
  e.loop("block", e.index(0), count, e.index(1), [&](Value block) {
    Value done = e.multiply(block, each);
    Stretch runs{e.add(work.runs.first, done), e.index(each)};
    if (!s.contraction.getTerms().isMultipleOf(s.contraction.scaledTerms))
      runs.count = e.min(runs.count, e.subtract(work.runs.count, done));
    Sums whole(e, s, ContractOp::getSumType(s.contraction.getTermType()),
               sums.products);
    addRuns(runs, whole);

    sums.forEach([&](int64_t product, int64_t i, int64_t j) {
      Value column = e.add(work.packedColumn, e.index(j * lanes));
      Value place = e.index(sums.locate(product, i, j) * b.getScalePitch());
      Lanes scale(e, both ? e.load(both, e.add(block, place), 1)
                          : b.loadScales(product, column, block, lanes));
      if (hasCodes && !both)
        scale = scale * Lanes(e, a.loadScales(0, e.add(work.row, e.index(i)),
                                              block, 1));
      Lanes sum = Lanes(e, whole.get(product, i, j))
                      .convert<arith::SIToFPOp>(e.getF32Type());
      Lanes earlier(e, sums.get(product, i, j));
      sums.set(product, i, j, fma(sum, scale, earlier));
    });
  });
}

void Multiplier::prefetchRun(int64_t product, Value column, Value run) {
  int64_t terms = s.getRunTerms();
  // Memory is fastest read in order, and lines mostly follow each other. Only a
  // few long ones do as well with a stream each.
  if (s.termBlocks == 1 && (s.splitsPairs || s.turns()))
    return b.prefetch(product, column, e.multiply(run, s.unitColumns * terms),
                      s.unitColumns * terms);
  for (int64_t j : llvm::seq(s.unitColumns))
    b.prefetch(product, e.add(column, e.index(j)), e.multiply(run, terms),
               terms);
}

void Multiplier::prefetchNext(int64_t product, const Work &work, Value run) {
  if (s.termBlocks != 1)
    run = e.add(work.nextRun, e.subtract(run, work.runs.first));
  prefetchRun(product, work.nextColumn, run);
}

/// Where vectors run along the terms, each sum has one scale for each block.
/// Those of both operands are multiplied beforehand, a vector at a time.
Value Multiplier::multiplyScales(const Work &work, Value blocks,
                                 const Sums &sums) {
  int64_t lanes = s.vectorWords, pitch = b.getScalePitch();
  Value both = allocateLines(e, sums.count() * pitch, e.getF32Type());
  e.loop("block", e.index(0), blocks, e.index(lanes), [&](Value block) {
    sums.forEach([&](int64_t product, int64_t i, int64_t j) {
      Lanes row(e, a.loadScales(0, e.add(work.row, e.index(i)), block, lanes));
      Lanes column(e, b.loadScales(product, e.index(j), block, lanes));
      Value scale = row * column;
      e.store(scale, both,
              e.add(block, e.index(sums.locate(product, i, j) * pitch)));
    });
  });
  return both;
}

void Multiplier::multiplyAlongTerms(const Work &work) {
  int64_t lanes = s.vectorWords, runWords = s.getRunWords();
  auto getWord = [&](Value run) {
    return e.multiply(e.subtract(run, work.runs.first), runWords);
  };
  auto addColumn = [&](Sums &into, int64_t product, int64_t j, Value word,
                       Value terms) {
    for (int64_t i : llvm::seq(s.unitRows)) {
      Value row = a.load(0, e.add(work.row, e.index(i)), word, lanes);
      into.set(product, i, j, addWords(row, terms, into.get(product, i, j)));
    }
  };
  auto addPacked = [&](Stretch runs, Sums &into) {
    auto addRun = [&](Value run) {
      for (int64_t first = 0; first < runWords; first += lanes) {
        Value word = e.add(getWord(run), e.index(first));
        SmallVector<Value> columns;
        for (int64_t product : into.products)
          for (int64_t j : llvm::seq(into.columns))
            columns.push_back(b.load(product, e.index(j), word, lanes));
        // One row at a time, which leaves registers for all the rest.
        for (int64_t i : llvm::seq(into.rows)) {
          Value row = a.load(0, e.add(work.row, e.index(i)), word, lanes);
          for (auto [place, column] : llvm::enumerate(columns)) {
            int64_t product = place / into.columns, j = place % into.columns;
            into.set(product, i, j,
                     addWords(row, column, into.get(product, i, j)));
          }
        }
      }
    };
    if (matchPattern(runs.count, m_One()))
      return addRun(runs.first);
    e.loop("run", runs.first, e.add(runs.first, runs.count), e.index(1),
           addRun);
  };
  auto addStreamed = [&](Stretch runs, Sums &into) {
    b.forEachRun(runs, [&](Value run, bool isRagged) {
      for (int64_t product : into.products)
        prefetchNext(product, work, run);
      for (int64_t j : llvm::seq(s.unitColumns)) {
        Value column = b.clamp(e.add(work.column, e.index(j)));
        for (auto [product, vectors] :
             llvm::enumerate(b.readRun(column, run, isRagged)))
          for (auto [index, terms] : llvm::enumerate(vectors))
            addColumn(into, product, j,
                      e.add(getWord(run), e.index(index * lanes)), terms);
      }
    });
  };

  Sums sums(e, s, s.contraction.getSumType(), llvm::seq(s.countProducts()));
  if (s.streams)
    addScaledBlocks(work, sums, addStreamed);
  else
    addScaledBlocks(work, sums, addPacked);

  Value isFirst = e.isZero(work.runs.first);
  sums.forEach([&](int64_t product, int64_t i, int64_t j) {
    Value total = foldHalves(e, sums.get(product, i, j), [&](Value x, Value y) {
      return e.combine(ReduceKind::Sum, x, y);
    });
    Value row = e.add(work.row, e.index(i));
    Value offset = locate(product, row, e.add(work.spanColumn, e.index(j)));
    if (s.termBlocks != 1)
      total = e.select(
          isFirst, total,
          e.combine(ReduceKind::Sum, e.load(memory, offset, 1), total));
    e.store(total, memory, offset);
  });
}

void Multiplier::addCorrections(const Work &work, Value run, Sums &sums) {
  if (!s.byteOffset)
    return;
  sums.forEach([&](int64_t product, int64_t i, int64_t j) {
    Lanes own(e, a.loadCorrection(e.add(work.row, e.index(i)),
                                  e.subtract(run, work.runs.first)));
    sums.set(product, i, j, Lanes(e, sums.get(product, i, j)) + own);
  });
}

void Multiplier::addTurnedRuns(const Work &work, bool isRagged, Stretch runs,
                               Sums &sums) {
  int64_t product = *sums.products.begin(),
          next = (product + 1) % s.countProducts();
  b.forEachRun(runs, [&](Value run, bool isRaggedRun) {
    next == 0 ? prefetchNext(next, work, run)
              : prefetchRun(next, work.column, run);
    addCorrections(work, run, sums);
    Value firstWord =
        e.multiply(e.subtract(run, work.runs.first), s.getRunWords());
    for (int64_t j : llvm::seq(sums.columns)) {
      auto lines =
          llvm::map_to_vector(llvm::seq(s.vectorWords), [&](int64_t lane) {
            Value line = e.add(work.column, e.index(j * s.vectorWords + lane));
            return isRagged ? b.clamp(line) : line;
          });
      for (auto [word, columns] :
           llvm::enumerate(b.readTurned(product, lines, run, isRaggedRun)))
        for (int64_t i : llvm::seq(sums.rows)) {
          Value row = a.load(0, e.add(work.row, e.index(i)),
                             e.add(firstWord, e.index(word)), 1);
          sums.set(product, i, j,
                   addWords(row, columns, sums.get(product, i, j)));
        }
    }
  });
}

void Multiplier::addWord(const Work &work, bool isRagged, Value word,
                         Sums &sums) {
  int64_t lanes = s.vectorWords;
  SmallVector<SmallVector<Value>> columns;
  for (int64_t j : llvm::seq(sums.columns)) {
    if (s.streams) {
      Value slot = e.add(e.divide(work.column, lanes), e.index(j));
      columns.push_back(b.readAcross(
          slot, e.multiplyAdd(work.runs.first, s.getRunWords(), word),
          isRagged));
      continue;
    }
    columns.emplace_back();
    for (int64_t product : sums.products)
      columns.back().push_back(b.load(
          product, e.add(work.packedColumn, e.index(j * lanes)), word, lanes));
  }
  for (int64_t i : llvm::seq(sums.rows)) {
    Value row = a.load(0, e.add(work.row, e.index(i)), word, 1);
    for (int64_t product : sums.products)
      for (int64_t j : llvm::seq(sums.columns))
        sums.set(product, i, j,
                 addWords(row, columns[j][product], sums.get(product, i, j)));
  }
}

/// Memory brings the next columns while these are multiplied. It would drop
/// requests that came all at once.
void Multiplier::prefetchPacked(const Work &work, Value word,
                                int64_t together) {
  int64_t down = s.blockRows / s.unitRows, turns = s.getBlockWords() / together;
  if (down == 1)
    return;
  Value unit = e.multiplyAdd(e.divide(work.packedColumn, s.unitColumns), down,
                             e.divide(work.row, s.unitRows));
  b.prefetchPart(work.nextColumn, work.nextRun,
                 e.multiplyAdd(unit, turns, e.divide(word, together)),
                 down * s.blockColumns / s.unitColumns * turns);
}

void Multiplier::addRunsAlongColumns(const Work &work, bool isRagged,
                                     Stretch runs, Sums &sums) {
  if (s.turns())
    return addTurnedRuns(work, isRagged, runs, sums);
  int64_t runWords = s.getRunWords();
  Value firstWord = e.multiply(work.runs.first, runWords);
  int64_t together = s.byteOffset ? runWords
                     : s.streams && (isRagged || s.blockRows == s.unitRows)
                         ? 1
                         : std::min<int64_t>(runWords, 4);
  auto addTogether = [&](Value word) {
    prefetchPacked(work, word, together);
    addCorrections(work, e.add(work.runs.first, e.divide(word, runWords)),
                   sums);
    for (int64_t next : llvm::seq(together))
      addWord(work, isRagged, e.add(word, e.index(next)), sums);
  };
  Value first = e.subtract(e.multiply(runs.first, runWords), firstWord);
  if (together == runWords && matchPattern(runs.count, m_One()))
    return addTogether(first);
  Value end = e.multiplyAdd(runs.count, runWords, first);
  if (const Size &terms = s.contraction.getTerms();
      !terms.isMultipleOf(s.getRunTerms()))
    end = e.min(end, e.subtract(e.size(terms.ceilDiv(s.wordTerms)), firstWord));
  e.loop("word", first, end, e.index(together), addTogether);
}

void Multiplier::multiplyAlongColumns(const Work &work, bool isRagged,
                                      Products products) {
  int64_t lanes = s.vectorWords;
  auto getOffset = [&](int64_t product, int64_t i, int64_t j) {
    Value row = e.add(work.row, e.index(i));
    return locate(product, row, e.add(work.spanColumn, e.index(j * lanes)));
  };
  // A sum of each step's sums errs less, but depends on where the steps end.
  Sums sums(e, s, s.contraction.getSumType(), products);
  auto addEarlierSteps = [&] {
    e.when(e.isBelow(e.index(0), work.runs.first), [&] {
      sums.forEach([&](int64_t product, int64_t i, int64_t j) {
        Value sum = e.load(memory, getOffset(product, i, j), lanes);
        if (!s.contraction.isInvariant)
          sum = e.combine(ReduceKind::Sum, sum, sums.get(product, i, j));
        sums.set(product, i, j, sum);
      });
    });
  };
  if (s.termBlocks != 1 && s.contraction.isInvariant)
    addEarlierSteps();

  addScaledBlocks(work, sums, [&](Stretch runs, Sums &into) {
    addRunsAlongColumns(work, isRagged, runs, into);
  });
  if (s.termBlocks != 1 && !s.contraction.isInvariant)
    addEarlierSteps();
  sums.forEach([&](int64_t product, int64_t i, int64_t j) {
    Lanes sum(e, sums.get(product, i, j));
    // The zeros past the last term turn a -0 into 0, and tiles differ in those.
    if (s.contraction.isInvariant &&
        !s.contraction.getTerms().isMultipleOf(CpuTiling::longestRun))
      sum = sum + 0;
    e.store(sum, memory, getOffset(product, i, j));
  });
}

void Multiplier::multiply(const Work &work) {
  const Size &columns = s.contraction.getColumns();
  if (s.isAlongTerms)
    return multiplyAlongTerms(work);
  // Turning takes all registers for one product, and memory brings it faster
  // so.
  int64_t together = s.turns() ? 1 : s.countProducts();
  auto multiplyAll = [&](bool isRagged) {
    for (int64_t first = 0; first < s.countProducts(); first += together)
      multiplyAlongColumns(work, isRagged, llvm::seq(first, first + together));
  };
  if (!s.streams || columns.isMultipleOf(s.unitColumns))
    return multiplyAll(/*isRagged=*/false);
  Value end = e.add(work.column, e.index(s.unitColumns));
  for (auto fit : {arith::CmpIPredicate::ule, arith::CmpIPredicate::ugt})
    e.when(e.compare(fit, end, e.size(columns)),
           [&] { multiplyAll(/*isRagged=*/fit == arith::CmpIPredicate::ugt); });
}

void Multiplier::prefetchFirstUnit(Value column, Stretch runs) {
  if (s.turns())
    e.loop("ahead", runs.first, e.add(runs.first, runs.count), e.index(1),
           [&](Value run) { prefetchRun(0, column, run); });
}
