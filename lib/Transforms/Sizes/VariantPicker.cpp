#include "VariantPicker.h"

using namespace fusion;

int64_t VariantPicker::choose(int64_t count) {
  if (asked == answers.size())
    answers.push_back({0, count});
  return answers[asked++].chosen;
}

bool VariantPicker::holds(const Size &slack) {
  if (!example)
    return choose(2) == 1;
  auto getValue = [&](const Size::Atom &symbol) {
    return (*example)[symbol.id];
  };
  return slack.substitute(getValue).getConstant() >= 0;
}

std::optional<int64_t> VariantPicker::pick(const Size::Atom &symbol) {
  if (example)
    return (*example)[symbol.id];
  int64_t count = symbol.range.max - symbol.range.min + 1;
  hasTooMany |= count > maxVariants;
  return hasTooMany ? std::nullopt
                    : std::optional(symbol.range.max - choose(count));
}

bool VariantPicker::advance() {
  asked = 0;
  while (!answers.empty() && ++answers.back().chosen == answers.back().count)
    answers.pop_back();
  return !answers.empty();
}
