#include "Parameters.h"
#include "fusion/Dialect/Provenance.h"

#include <numeric>

using namespace mlir;
using namespace fusion;

/// No argument's size has such an id.
static constexpr uint32_t firstHidden = 1 << 24;

Value Parameters::add(const Size &size, StringRef name) {
  unsigned index = position + sizes.size();
  sizes.push_back(size);
  (void)function.insertArgument(index, type, /*argAttrs=*/nullptr,
                                UnknownLoc::get(type.getContext()));
  Value argument = function.getFunctionBody().getArgument(index);
  setValueName(argument, name);
  return argument;
}

Value Parameters::get(const Size &size) {
  Value &argument = shared[size];
  if (!argument)
    argument =
        add(size, size.getSymbols().back()->id >= firstHidden ? "distance"
                                                              : toString(size));
  return argument;
}

Size Parameters::hide(int64_t number, int64_t unit) {
  hidden.push_back(number / unit);
  return Size::symbol(firstHidden + hidden.size() - 1) * unit;
}

Sizes Parameters::getValues() const {
  return llvm::map_to_vector<4>(sizes, [&](const Size &size) {
    return size.substitute([&](const Size::Atom &symbol) {
      return symbol.id >= firstHidden ? hidden[symbol.id - firstHidden]
                                      : symbol.get();
    });
  });
}

using Accesses = llvm::MapVector<Value, SmallVector<IndexExpr *>>;

static Accesses listAccesses(KernelForm &form) {
  Accesses accesses;
  for (Node &node : form.nodes)
    if (node.kind == Node::Kind::Load)
      accesses[node.value].push_back(&node.index);
  for (Store &store : form.stores)
    accesses[store.result].push_back(&store.offset);
  return accesses;
}

void Parameters::hideStarts(KernelForm &form, int64_t alignment) {
  for (const auto &[tensor, indices] : listAccesses(form)) {
    // The distances between a tensor's accesses stay in the text.
    int64_t start = INT64_MAX;
    for (const IndexExpr *index : indices)
      start = std::min(start, index->getConstant().isStatic()
                                  ? index->getConstant().getConstant()
                                  : 0);
    start -= start % alignment;
    Size change = start > 0 ? hide(start, alignment) - start : 0;
    for (IndexExpr *index : indices)
      *index = *index + change;
  }
}

KernelForm Parameters::generalize(KernelForm form, int64_t alignment) {
  hideStarts(form, alignment);
  for (const auto &[tensor, indices] : listAccesses(form)) {
    for (IndexExpr *index : indices) {
      if (form.rows == 1 || index->getStride(Variable::Row) != 1)
        continue;
      IndexExpr general = index->getConstant();
      for (IndexExpr::Term term : index->getTerms()) {
        if (int64_t stride = term.coefficient.getConstant();
            term.coefficient.isStatic() &&
            term.coefficient.isMultipleOf(form.rows) &&
            !IndexExpr::fromTerm(term).dependsOn(Variable::Row))
          term.coefficient = hide(stride, std::gcd(stride, alignment));
        general = general + IndexExpr::fromTerm(term);
      }
      *index = general;
    }
  }
  return form;
}
