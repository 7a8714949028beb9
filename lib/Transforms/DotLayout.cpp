#include "DotLayout.h"
#include "fusion/Form/Primitives.h"

using namespace mlir;
using namespace fusion;

/// Looking no further keeps a long chain of transposes from taking quadratic
/// time.
static constexpr size_t maxViews = 4;

static Labels join(const Labels &a, const Labels &b, const Labels &c) {
  return llvm::to_vector<6>(llvm::concat<const int64_t>(a, b, c));
}

/// The members of `group`, in the order that they have in `labels`.
static Labels sortLike(const Labels &labels, const Labels &group) {
  return llvm::filter_to_vector<6>(
      labels, [&](int64_t label) { return llvm::is_contained(group, label); });
}

Labels DotLayout::Grouping::getProductLabels() const {
  return join(batch, free[isSwapped], free[!isSwapped]);
}

Sizes DotLayout::getSizes(const Labels &labels) const {
  return llvm::map_to_vector<4>(labels,
                                [&](int64_t label) { return sizes[label]; });
}

DotLayout::DotLayout(Operation *dot, const DotAxes &axes, Value wanted) {
  Value a = dot->getOperand(0), b = dot->getOperand(1);
  // An axis of `a` is its own label.
  sizes = sizesOf(a);
  Labels aLabels = llvm::to_vector<6>(llvm::seq(rankOf(a)));
  Labels bLabels(rankOf(b)), bFree;
  for (auto [aAxis, bAxis] : llvm::zip_equal(
           llvm::concat<const int64_t>(axes.a.batch, axes.a.contract),
           llvm::concat<const int64_t>(axes.b.batch, axes.b.contract)))
    bLabels[bAxis] = aAxis;
  for (int64_t axis : axes.b.getFree(b)) {
    bFree.push_back(bLabels[axis] = std::ssize(sizes));
    sizes.push_back(sizeOf(b, axis));
  }
  best = {Labels(ArrayRef(axes.a.batch)),
          Labels(ArrayRef(axes.a.contract)),
          {Labels(axes.a.getFree(a)), bFree}};

  result = {wanted, best.getProductLabels()};
  if (auto transpose = wanted.getDefiningOp<TransposeOp>())
    result.labels = llvm::map_to_vector<6>(
        transpose.getPerm(), [&](int64_t axis) { return result.labels[axis]; });
  for (Labels *labels : {&aLabels, &bLabels, &result.labels})
    llvm::erase_if(*labels, [&](int64_t label) { return sizes[label] == 1; });

  views = {{{{a, aLabels}}, {{b, bLabels}}}};
  for (SmallVector<View, 2> &chain : views)
    for (std::optional<View> source;
         chain.size() < maxViews && (source = undoTranspose(chain.front()));)
      chain.insert(chain.begin(), *source);
  chooseGrouping();
}

/// A reshape may lie in between, if it joins only axes that the transpose left
/// next to each other.
std::optional<DotLayout::View>
DotLayout::undoTranspose(const View &view) const {
  auto transpose = getStorage(view.value).getDefiningOp<TransposeOp>();
  if (!transpose || countOf(transpose) != countOf(view.value))
    return std::nullopt;
  Sizes shape = sizesOf(transpose.getX());

  // Axes that stay together form a run, which the source has at this stride.
  struct Run {
    Size size, stride;
    int64_t axis;
    Labels labels;
  };
  SmallVector<Run> runs;
  for (int64_t axis : transpose.getPerm()) {
    Size size = shape[axis];
    Size stride = product(ArrayRef(shape).drop_front(axis + 1));
    if (size == 1)
      continue;
    if (!runs.empty() && runs.back().stride == size * stride)
      size *= runs.pop_back_val().size;
    runs.push_back({size, stride, axis});
  }

  const int64_t *label = view.labels.begin();
  for (Run &run : runs) {
    Size size = 1;
    for (; size != run.size && label != view.labels.end(); ++label) {
      size *= sizes[*label];
      run.labels.push_back(*label);
    }
    if (size != run.size)
      return std::nullopt;
  }
  std::ranges::sort(runs, {}, &Run::axis);
  View source{transpose.getX()};
  for (const Run &run : runs)
    source.labels.append(run.labels);
  return source;
}

Labels DotLayout::arrange(const Grouping &grouping, unsigned operand,
                          Order order) {
  std::array groups = {&grouping.batch, &grouping.free[operand],
                       &grouping.contract};
  return join(*groups[order[0]], *groups[order[1]], *groups[order[2]]);
}

std::optional<DotLayout::Order> DotLayout::findOrder(const Grouping &grouping,
                                                     unsigned operand,
                                                     const View &view) {
  bool needsKMajor = isFp8(elementTypeOf(view.value));
  for (Order order : {Order{0, 1, 2}, {0, 2, 1}, {1, 0, 2}, {2, 0, 1}})
    if ((order[2] == 2 || !needsKMajor) &&
        arrange(grouping, operand, order) == view.labels)
      return order;
  return std::nullopt;
}

int64_t DotLayout::countCopiedBytes(const Grouping &grouping) const {
  int64_t bytes = 0;
  for (auto [operand, chain] : llvm::enumerate(views))
    if (!findOrder(grouping, operand, chain.front()))
      bytes += bytesOf(chain.front().value).getEstimate();
  if (grouping.getProductLabels() != result.labels)
    bytes += bytesOf(result.value).getEstimate();
  return bytes;
}

/// Each group takes its order from one of the tensors that have it.
void DotLayout::chooseGrouping() {
  const Grouping groups = best;
  const Labels &a = views[0].front().labels, &b = views[1].front().labels;
  const Labels &y = result.labels;
  int64_t fewest = INT64_MAX;
  for (bool isSwapped : {false, true})
    for (const Labels *batch : {&y, &a, &b})
      for (const Labels *contract : {&a, &b})
        for (const Labels *aFree : {&y, &a})
          for (const Labels *bFree : {&y, &b}) {
            Grouping grouping{sortLike(*batch, groups.batch),
                              sortLike(*contract, groups.contract),
                              {sortLike(*aFree, groups.free[0]),
                               sortLike(*bFree, groups.free[1])},
                              isSwapped};
            if (int64_t bytes = countCopiedBytes(grouping); bytes < fewest) {
              fewest = bytes;
              best = std::move(grouping);
            }
            if (fewest == 0)
              return;
          }
}

Expr DotLayout::buildTranspose(Expr tensor, const Labels &from,
                               const Labels &to) const {
  if (from == to)
    return tensor;
  auto perm = llvm::map_to_vector(to, [&](int64_t label) -> int64_t {
    return llvm::find(from, label) - from.begin();
  });
  return tensor.getBuilder().make<TransposeOp>(
      withSizes(tensor, getSizes(to)), Value(tensor.reshapeTo(getSizes(from))),
      perm);
}

DotLayout::Matrices DotLayout::buildOperand(unsigned operand,
                                            ExprBuilder &b) const {
  // A transpose that is there already may have other users.
  const View *view = llvm::find_if(views[operand], [&](const View &candidate) {
    return findOrder(best, operand, candidate).has_value();
  });
  if (view == views[operand].end())
    view = views[operand].begin();
  Order order = findOrder(best, operand, *view).value_or(Order{0, 1, 2});
  Expr tensor = buildTranspose(b.wrap(view->value), view->labels,
                               arrange(best, operand, order));

  std::array groups = {&best.batch, &best.free[operand], &best.contract};
  Sizes shape;
  std::array<int64_t, 3> axes{};
  for (int group : order) {
    axes[group] = std::ssize(shape);
    shape.push_back(product(getSizes(*groups[group])));
  }
  return {tensor.reshapeTo(shape), axes[0], axes[1], axes[2]};
}

Expr DotLayout::buildResult(Expr product) const {
  return buildTranspose(product, best.getProductLabels(), result.labels)
      .reshapeTo(sizesOf(result.value));
}
