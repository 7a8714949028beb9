// Sizes that may be known only when a program runs.

#ifndef FUSION_SUPPORT_SIZE_H
#define FUSION_SUPPORT_SIZE_H

#include <compare>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace fusion {

/// Both ends are included.
struct SizeRange {
  /// No tensor has more elements. This leaves room for byte counts and index
  /// arithmetic in 64 bits.
  static constexpr int64_t limit = int64_t{1} << 48;

  bool isSingle() const { return min == max; }
  bool contains(int64_t size) const { return min <= size && size <= max; }
  bool operator==(const SizeRange &) const = default;

  int64_t min = 0, max = limit;
};

/// As in "768" or "1..4096".
std::string toString(SizeRange range);

/// A range for each axis.
using ShapeRange = std::vector<SizeRange>;

/// Reads "8x768" or "1..4096x768".
std::optional<ShapeRange> parseShapeRange(std::string_view text);

/// Whether some size of `shapes` is not a single one.
bool hasRange(std::span<const ShapeRange> shapes);

/// The upper end of each size.
std::vector<std::vector<int64_t>>
getLargestShapes(std::span<const ShapeRange> shapes);

/// An integer: a polynomial in symbols, and in quotients, remainders, minima
/// and maxima of other sizes. A symbol stands for one size of a program's
/// arguments, and knows its range.
///
/// Sizes stay in a simplest form, so `==` finds nearly all that are equal in
/// every run, and never two that only happen to be in one. So `!=` does not say
/// that they differ, and there is no `<`: see `isAlwaysBelow`.
class Size {
public:
  struct Atom;
  using Factors = std::vector<std::shared_ptr<const Atom>>;
  struct Term {
    int64_t coefficient;
    /// Sorted, and never empty.
    Factors factors;
  };

  Size(int64_t constant = 0) : constant(constant) {}
  static Size symbol(uint32_t id, SizeRange range = {});

  bool isStatic() const { return !terms; }
  /// All of a static size, and otherwise what is added to its terms.
  int64_t getConstant() const { return constant; }
  /// The highest comes first.
  std::span<const Term> getTerms() const {
    return terms ? std::span(*terms) : std::span<const Term>();
  }

  /// Bounds, which are not always tight, and stop at the ends of an `int64_t`.
  int64_t getMin() const { return terms ? getBound(-1) : constant; }
  int64_t getMax() const { return terms ? getBound(1) : constant; }
  /// A likely value, for costs. It depends on the symbols' ranges alone.
  int64_t getEstimate() const;

  friend Size operator+(const Size &a, const Size &b) {
    int64_t sum = 0;
    bool isPlain = !a.terms && !b.terms &&
                   !__builtin_add_overflow(a.constant, b.constant, &sum);
    return isPlain ? Size(sum) : add(a, b);
  }
  friend Size operator*(const Size &a, const Size &b) {
    int64_t product = 0;
    bool isPlain = !a.terms && !b.terms &&
                   !__builtin_mul_overflow(a.constant, b.constant, &product);
    return isPlain ? Size(product) : multiply(a, b);
  }
  friend Size operator-(const Size &a) { return a * -1; }
  friend Size operator-(const Size &a, const Size &b) { return a + -b; }
  Size &operator+=(const Size &other) { return *this = *this + other; }
  Size &operator*=(const Size &other) { return *this = *this * other; }

  /// In these, `divisor` is positive.
  Size floorDiv(const Size &divisor) const;
  Size ceilDiv(const Size &divisor) const {
    return (*this + divisor - 1).floorDiv(divisor);
  }
  Size mod(const Size &divisor) const;
  /// The quotient, if it is known that nothing remains.
  std::optional<Size> divideExactly(const Size &divisor) const;
  bool isMultipleOf(const Size &divisor) const {
    return divideExactly(divisor).has_value();
  }
  static Size min(const Size &a, const Size &b);
  static Size max(const Size &a, const Size &b);
  /// A large common factor of two positive sizes.
  static Size gcd(const Size &a, const Size &b);

  /// The symbols in it, by ascending id.
  std::vector<const Atom *> getSymbols() const;
  /// Replaces each symbol, all at once.
  Size substitute(const std::function<Size(const Atom &)> &replace) const;

  friend bool operator==(const Size &a, const Size &b) {
    return a.constant == b.constant &&
           (a.terms == b.terms || std::is_eq(compare(a, b)));
  }
  /// Some order of the formulas, for sorting. It says nothing of their values.
  static std::strong_ordering compare(const Size &a, const Size &b);
  struct Order {
    bool operator()(const Size &a, const Size &b) const {
      return std::is_lt(compare(a, b));
    }
  };

private:
  struct Division;
  static Size fromAtom(Atom atom);
  static Size fromTerms(int64_t constant, std::vector<Term> terms);
  static Size add(const Size &a, const Size &b);
  static Size multiply(const Size &a, const Size &b);
  Division divide(const Size &divisor) const;
  int64_t getBound(int sign) const;

  int64_t constant;
  /// Null if there are none.
  std::shared_ptr<const std::vector<Term>> terms;
};

struct Size::Atom {
  enum class Kind { Symbol, Quotient, Remainder, Min, Max };

  /// The atom by itself.
  Size get() const { return fromAtom(*this); }

  Kind kind;
  /// A symbol's. The others have two operands.
  uint32_t id = 0;
  Size a, b;
  SizeRange range;
};

/// Whether it holds in every run, as far as can be told.
inline bool isAlwaysAtMost(const Size &a, const Size &b) {
  return (b - a).getMin() >= 0;
}
inline bool isAlwaysBelow(const Size &a, const Size &b) {
  return (b - a).getMin() > 0;
}

Size product(std::span<const Size> sizes);

/// As in "n0 * 768 + 1", or with ranges "n0[1, 4096] * 768 + 1".
std::string toString(const Size &size, bool withRanges = false);

/// As in "1 row" or "n0 rows".
std::string formatCount(const Size &count, std::string_view noun);

} // namespace fusion

#endif // FUSION_SUPPORT_SIZE_H
