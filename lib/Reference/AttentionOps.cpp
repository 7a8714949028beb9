// Attention, one query at a time.

#include "Formulas.h"

#include <numeric>

using namespace mlir;
using namespace fusion;
using namespace fusion::reference;

using Line = std::span<double>;

namespace {
/// A tensor's values, as lines along its last axis. A null one has none.
class Lines {
public:
  /// Zeros.
  explicit Lines(Value tensor)
      : values(tensor ? getCount(tensor) : 0),
        length(tensor ? shapeOf(tensor).back() : 0) {}
  Lines(const Evaluation &e, Value operand) : Lines(operand) {
    if (operand)
      e.read(findOperand(e, operand), 0, Line(values));
  }
  static unsigned findOperand(const Evaluation &e, Value operand) {
    return llvm::find(e.op->getOperands(), operand) - e.op->operand_begin();
  }

  Line operator[](int64_t line) {
    return Line(values).subspan(line * length, length);
  }

  std::vector<double> values;

private:
  int64_t length;
};

struct Query {
  /// Among the lines of the queries; and its first among those of the keys.
  int64_t line, firstKey;
  /// The keys that it sees.
  int64_t begin, end;

  auto getKeys() const { return llvm::seq(begin, std::max(begin, end)); }
};

/// The sizes of the scores, and which keys each query sees.
struct Band {
  void forEachQuery(const Evaluation &e,
                    function_ref<void(const Query &)> visit) const;

  int64_t batch, heads, queries, keyHeads, keys;
  Value lengths;
  bool isCausal = false;
  std::optional<int64_t> window;
};

/// What the forward and the backward op both compute of a query.
class Scorer {
public:
  Scorer(AttentionOpInterface op, const Evaluation &e);
  void score(const Query &query);

  Band band;
  Lines q, k, v;
  /// For each key: its score, that score's slope in their product, and what
  /// dropout multiplies its weight by.
  std::vector<double> scores, slopes, factors;

private:
  AttentionOpInterface op;
  const Evaluation &e;
  Lines bias;
  Chunk<int64_t> lanes{};
  int64_t drawnChunk = -1;
};
} // namespace

void Band::forEachQuery(const Evaluation &e,
                        function_ref<void(const Query &)> visit) const {
  std::vector<int64_t> given(batch, keys);
  if (lengths)
    e.read(Lines::findOperand(e, lengths), 0, std::span(given));
  for (int64_t line : llvm::seq(batch * heads * queries)) {
    int64_t head = line / queries;
    int64_t length = std::clamp<int64_t>(given[head / heads], 0, keys);
    int64_t position = line % queries + length - queries;
    visit({line, head / (heads / keyHeads) * keys,
           window && *window <= position ? position - *window + 1 : 0,
           isCausal ? position + 1 : length});
  }
}

static double multiply(Line a, Line b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

/// A device may round `weight` to the type of `terms`.
static void addWeighted(const Evaluation &e, Line sum, double weight,
                        Line terms) {
  weight *= 1 + e.drawError();
  if (std::optional<FloatFormat> format =
          getFloatFormat(e.results[0].getType().element);
      format && e.noise)
    weight = format->decode(format->encode(weight));
  for (auto [total, term] : llvm::zip_equal(sum, terms))
    total += weight * term;
}

/// Turns the scores that `query` sees into their softmax, and returns the
/// logarithm of their sum.
static double takeSoftmax(const Query &query, Line scores) {
  double largest = -INFINITY, total = 0;
  for (int64_t key : query.getKeys())
    largest = maximum(largest, scores[key]);
  bool seesNone = largest == -INFINITY;
  for (int64_t key : query.getKeys())
    total += scores[key] = seesNone ? 0 : std::exp(scores[key] - largest);
  for (int64_t key : query.getKeys())
    scores[key] /= seesNone ? 1 : total;
  return largest + std::log(total);
}

Scorer::Scorer(AttentionOpInterface op, const Evaluation &e)
    : band{shapeOf(op.getQ())[0], shapeOf(op.getQ())[1], shapeOf(op.getQ())[2],
           shapeOf(op.getK())[1], shapeOf(op.getK())[2], op.getLengths(),
           op.getCausal(),        op.getWindow()},
      q(e, op.getQ()), k(e, op.getK()), v(e, op.getV()), scores(band.keys),
      slopes(band.keys), factors(band.keys, 1), op(op), e(e),
      bias(e, op.getBias()) {}

void Scorer::score(const Query &query) {
  double scale = op.getScale().value_or(
      1 / std::sqrt(std::max<int64_t>(shapeOf(op.getQ()).back(), 1)));
  std::optional<double> cap = op.getSoftcap(), p = op.getP();
  for (int64_t key : query.getKeys()) {
    double score = scale * multiply(q[query.line], k[query.firstKey + key]);
    slopes[key] = scale;
    if (cap) {
      slopes[key] /= std::pow(std::cosh(score / *cap), 2);
      score = *cap * std::tanh(score / *cap);
    }
    scores[key] = bias.values.empty() ? score : score + bias[query.line][key];
    if (!p)
      continue;
    int64_t element = query.line * band.keys + key;
    if (std::exchange(drawnChunk, element / chunkSize) != element / chunkSize)
      lanes = drawLanes(*e.operands[Lines::findOperand(e, op.getSeed())],
                        drawnChunk * chunkSize);
    factors[key] = isKept(lanes[element % chunkSize], *p) ? 1 / (1 - *p) : 0;
  }
}

static void evaluateAttention(AttentionOp op, Evaluation &e) {
  Scorer s(op, e);
  Lines y(op.getY()), lse(op.getLse());
  s.band.forEachQuery(e, [&](const Query &query) {
    s.score(query);
    lse.values[query.line] = takeSoftmax(query, s.scores);
    for (int64_t key : query.getKeys())
      addWeighted(e, y[query.line], s.scores[key] * s.factors[key],
                  s.v[query.firstKey + key]);
  });
  e.write(0, 0, Line(y.values));
  e.write(1, 0, Line(lse.values));
}

static void evaluateBackward(AttentionBackwardOp op, Evaluation &e) {
  Scorer s(op, e);
  Lines dy(e, op.getDy()), y(e, op.getY()), lse(e, op.getLse()),
      dlse(e, op.getDlse());
  Lines dq(op.getDq()), dk(op.getDk()), dv(op.getDv()), dbias(op.getDbias());
  s.band.forEachQuery(e, [&](const Query &query) {
    int64_t row = query.line;
    if (lse.values[row] == -INFINITY)
      return;
    s.score(query);
    if (op.getBias())
      takeSoftmax(query, s.scores);
    double mean =
        multiply(dy[row], y[row]) - (op.getDlse() ? dlse.values[row] : 0);
    for (int64_t key : query.getKeys()) {
      int64_t line = query.firstKey + key;
      double weight = op.getBias() ? s.scores[key]
                                   : std::exp(s.scores[key] - lse.values[row]);
      double dscore =
          weight * (s.factors[key] * multiply(dy[row], s.v[line]) - mean);
      addWeighted(e, dq[row], dscore * s.slopes[key], s.k[line]);
      addWeighted(e, dk[line], dscore * s.slopes[key], s.q[row]);
      addWeighted(e, dv[line], weight * s.factors[key], dy[row]);
      if (!dbias.values.empty())
        dbias[row][key] = dscore;
    }
  });
  Lines *gradients[] = {&dq, &dk, &dv, &dbias};
  for (unsigned result : llvm::seq(op->getNumResults()))
    e.write(result, 0, Line(gradients[result]->values));
}

static void evaluateScores(ScoresOp op, Evaluation &e) {
  ArrayRef<int64_t> shape = shapeOf(op);
  Band band{shape[0], shape[1], shape[2], shapeOf(op.getK())[1], shape[3]};
  Lines q(e, op.getQ()), k(e, op.getK()), y(op.getY());
  band.forEachQuery(e, [&](const Query &query) {
    for (int64_t key : query.getKeys())
      y[query.line][key] = multiply(q[query.line], k[query.firstKey + key]);
  });
  e.write(0, 0, Line(y.values));
}

static void evaluateAttend(AttendOp op, Evaluation &e) {
  ArrayRef<int64_t> shape = shapeOf(op.getWeights());
  bool isForKeys = op.getKind() == AttendKind::OverQueries;
  Value keys = isForKeys ? op.getY() : op.getValues();
  Band band{
      shape[0], shape[1],        shape[2],       keys ? shapeOf(keys)[1] : 1,
      shape[3], op.getLengths(), op.getCausal(), op.getWindow()};
  Lines weights(e, op.getWeights()), values(e, op.getValues()),
      factors(e, op.getFactors()), y(op.getY());
  for (double &weight : weights.values)
    weight *= op.getScale();

  auto addUp = [&](const Query &query, int64_t row) {
    Line own = weights[query.line];
    double lse = op.isLinear() ? 0 : takeSoftmax(query, own);
    if (!keys) {
      y.values[row] = lse;
      return;
    }
    for (int64_t key : query.getKeys()) {
      int64_t line = query.firstKey + key;
      addWeighted(e, y[isForKeys ? line : row],
                  own[key] * (op.getFactors() ? factors[query.line][key] : 1),
                  values[isForKeys ? row : line]);
    }
  };
  int64_t split = op.getSplit(), rows = llvm::product_of(shape.drop_back());
  band.forEachQuery(e, [&](const Query &query) {
    if (!split)
      return addUp(query, query.line);
    for (int64_t part : llvm::seq(shapeOf(op)[0]))
      addUp({query.line, query.firstKey, std::max(query.begin, part * split),
             std::min(query.end, (part + 1) * split)},
            part * rows + query.line);
  });
  e.write(0, 0, Line(y.values));
}

void reference::defineAttentionOps(Definitions &d) {
  d.add<AttentionOp>(evaluateAttention);
  d.add<AttentionBackwardOp>(evaluateBackward);
  d.add<ScoresOp>(evaluateScores);
  d.add<AttendOp>(evaluateAttend);
}
