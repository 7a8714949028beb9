#ifndef FUSION_LIB_TRANSFORMS_SIZES_VARIANTPICKER_H
#define FUSION_LIB_TRANSFORMS_SIZES_VARIANTPICKER_H

#include "fusion/Support/Size.h"

namespace fusion {

/// Answers the questions about sizes whose answers differ within their ranges.
/// Each set of answers is one variant of a program.
class VariantPicker {
public:
  /// No range may take more.
  static constexpr int64_t maxVariants = 64;

  /// Gives the answers that hold for `example`, which has a value for each
  /// symbol. Without one, it gives each set of answers in turn.
  explicit VariantPicker(std::optional<std::vector<int64_t>> example)
      : example(std::move(example)) {}

  /// Whether `slack` is not negative. In turn, "no" comes first.
  bool holds(const Size &slack);
  /// One of the values of `symbol`, unless those are too many.
  std::optional<int64_t> pick(const Size::Atom &symbol);

  /// Starts on the next variant, if there is one.
  bool advance();
  /// Whether `pick` has failed.
  bool isOverwhelmed() const { return hasTooMany; }

private:
  int64_t choose(int64_t count);

  struct Answer {
    int64_t chosen, count;
  };
  std::optional<std::vector<int64_t>> example;
  std::vector<Answer> answers;
  size_t asked = 0;
  bool hasTooMany = false;
};

} // namespace fusion

#endif // FUSION_LIB_TRANSFORMS_SIZES_VARIANTPICKER_H
