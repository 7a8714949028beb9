#include "fusion/Support/Size.h"

#include <algorithm>
#include <array>
#include <cassert>
#include <charconv>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <map>
#include <numeric>

using namespace fusion;
using Atom = Size::Atom;
using Factors = Size::Factors;
using Kind = Atom::Kind;
using Term = Size::Term;

/// Exact for all that an `int64_t` holds, and far from overflowing beyond.
using Wide = long double;

static int64_t saturate(Wide value) {
  return static_cast<int64_t>(std::clamp<Wide>(value, -INT64_MAX, INT64_MAX));
}

static int64_t divideDown(int64_t a, int64_t b) {
  return a / b - (a % b < 0 ? 1 : 0);
}

//===----------------------------------------------------------------------===//
// The simplest form
//===----------------------------------------------------------------------===//

static std::strong_ordering compareAtoms(const std::shared_ptr<const Atom> &x,
                                         const std::shared_ptr<const Atom> &y) {
  if (x == y)
    return std::strong_ordering::equal;
  if (auto order = std::tie(x->kind, x->id, x->range.min, x->range.max) <=>
                   std::tie(y->kind, y->id, y->range.min, y->range.max);
      std::is_neq(order))
    return order;
  auto order = Size::compare(x->a, y->a);
  return std::is_neq(order) ? order : Size::compare(x->b, y->b);
}

static bool isEarlier(const std::shared_ptr<const Atom> &x,
                      const std::shared_ptr<const Atom> &y) {
  return std::is_lt(compareAtoms(x, y));
}

/// Higher degrees come first. Multiplying keeps this order, so division ends.
static std::strong_ordering compareFactors(const Factors &x, const Factors &y) {
  if (x.size() != y.size())
    return y.size() <=> x.size();
  return std::lexicographical_compare_three_way(x.begin(), x.end(), y.begin(),
                                                y.end(), compareAtoms);
}

std::strong_ordering Size::compare(const Size &a, const Size &b) {
  if (a.constant != b.constant || a.terms == b.terms)
    return a.constant <=> b.constant;
  std::span x = a.getTerms(), y = b.getTerms();
  return std::lexicographical_compare_three_way(
      x.begin(), x.end(), y.begin(), y.end(), [](const Term &s, const Term &t) {
        return s.coefficient != t.coefficient
                   ? s.coefficient <=> t.coefficient
                   : compareFactors(s.factors, t.factors);
      });
}

Size Size::fromAtom(Atom atom) {
  if (atom.range.isSingle())
    return atom.range.min;
  return fromTerms(0, {{1, {std::make_shared<Atom>(std::move(atom))}}});
}

/// `terms` may be in any order, and may repeat or lack their factors.
Size Size::fromTerms(int64_t constant, std::vector<Term> terms) {
  std::ranges::sort(terms, [](const Term &s, const Term &t) {
    return std::is_lt(compareFactors(s.factors, t.factors));
  });
  std::vector<Term> merged;
  for (Term &term : terms) {
    if (term.factors.empty())
      constant = saturate(Wide(constant) + term.coefficient);
    else if (merged.empty() ||
             std::is_neq(compareFactors(merged.back().factors, term.factors)))
      merged.push_back(std::move(term));
    else
      merged.back().coefficient =
          saturate(Wide(merged.back().coefficient) + term.coefficient);
  }
  std::erase_if(merged, [](const Term &term) { return term.coefficient == 0; });
  Size size(constant);
  if (!merged.empty())
    size.terms = std::make_shared<std::vector<Term>>(std::move(merged));
  return size;
}

Size Size::symbol(uint32_t id, SizeRange range) {
  assert(range.min <= range.max && "a symbol must have some value");
  return fromAtom({.kind = Kind::Symbol, .id = id, .range = range});
}

/// The terms of `size`, and its constant as one without factors.
static std::vector<Term> listTerms(const Size &size) {
  std::vector<Term> terms(size.getTerms().begin(), size.getTerms().end());
  if (size.getConstant() != 0)
    terms.push_back({size.getConstant(), {}});
  return terms;
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Size Size::add(const Size &a, const Size &b) {
  Size sum = a.terms ? a : b;
  sum.constant = saturate(Wide(a.constant) + b.constant);
  if (!a.terms || !b.terms)
    return sum;
  std::vector<Term> terms = *a.terms;
  terms.insert(terms.end(), b.terms->begin(), b.terms->end());
  return fromTerms(sum.constant, std::move(terms));
}

Size Size::multiply(const Size &a, const Size &b) {
  if (a == 1 || b == 1)
    return a == 1 ? b : a;
  std::vector<Term> terms, right = listTerms(b);
  for (const Term &s : listTerms(a)) {
    for (const Term &t : right) {
      terms.push_back({saturate(Wide(s.coefficient) * t.coefficient)});
      std::ranges::merge(s.factors, t.factors,
                         std::back_inserter(terms.back().factors), isEarlier);
    }
  }
  return fromTerms(0, std::move(terms));
}

Size fusion::product(std::span<const Size> sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), Size(1),
                         std::multiplies());
}

/// A size as `quotient * divisor + rest`. The rest may have any sign and size.
struct Size::Division {
  Size quotient, rest;
};

Size::Division Size::divide(const Size &divisor) const {
  Division division{0, *this};
  if (divisor.isStatic()) {
    division.quotient = divideDown(constant, divisor.constant);
    division.rest.constant -= division.quotient.constant * divisor.constant;
    if (isStatic())
      return division;
  }
  Term lead = listTerms(divisor).front();
  while (true) {
    std::span rest = division.rest.getTerms();
    auto found = std::ranges::find_if(rest, [&](const Term &term) {
      return term.coefficient % lead.coefficient == 0 &&
             std::ranges::includes(term.factors, lead.factors, isEarlier);
    });
    if (found == rest.end())
      return division;
    Term part{found->coefficient / lead.coefficient};
    std::ranges::set_difference(found->factors, lead.factors,
                                std::back_inserter(part.factors), isEarlier);
    Size times = fromTerms(0, {std::move(part)});
    division = {division.quotient + times, division.rest - times * divisor};
  }
}

std::optional<Size> Size::divideExactly(const Size &divisor) const {
  if (divisor == 0)
    return std::nullopt;
  Division division = divide(divisor);
  return division.rest == 0 ? std::optional(division.quotient) : std::nullopt;
}

static bool isDigit(const Size &value, const Size &base) {
  return value.getMin() >= 0 && isAlwaysBelow(value, base);
}

Size Size::floorDiv(const Size &divisor) const {
  assert(divisor.getMax() > 0 && "the divisor must be positive");
  auto [quotient, rest] = divide(divisor);
  if (isDigit(rest, divisor))
    return quotient;

  if (divisor.isStatic()) {
    int64_t common = divisor.constant;
    for (const Term &term : rest.getTerms())
      common = std::gcd(common, term.coefficient);
    if (common > 1)
      return quotient +
             rest.divide(common).quotient.floorDiv(divisor.constant / common);
    const Atom &inner = *rest.getTerms().front().factors.front();
    if (inner.kind == Kind::Quotient && rest == inner.get() + rest.constant)
      return quotient +
             (inner.a + inner.b * rest.constant).floorDiv(inner.b * divisor);
  }
  int64_t low = rest.getMin(), high = rest.getMax();
  int64_t least = std::max<int64_t>(divisor.getMin(), 1);
  int64_t most = divisor.getMax();
  SizeRange range{divideDown(low, low < 0 ? least : most),
                  divideDown(high, high < 0 ? most : least)};
  return quotient + fromAtom({Kind::Quotient, 0, rest, divisor, range});
}

Size Size::mod(const Size &divisor) const {
  Size rest = divide(divisor).rest;
  if (isDigit(rest, divisor))
    return rest;
  if (Size quotient = rest.floorDiv(divisor); quotient.isStatic())
    return rest - quotient * divisor;
  return fromAtom(
      {Kind::Remainder, 0, rest, divisor, {0, divisor.getMax() - 1}});
}

Size Size::min(const Size &a, const Size &b) {
  if (isAlwaysAtMost(a, b))
    return a;
  if (isAlwaysAtMost(b, a))
    return b;
  const auto &[x, y] = std::minmax(a, b, Order());
  SizeRange range{std::min(a.getMin(), b.getMin()),
                  std::min(a.getMax(), b.getMax())};
  return fromAtom({Kind::Min, 0, x, y, range});
}

Size Size::max(const Size &a, const Size &b) {
  if (isAlwaysAtMost(b, a))
    return a;
  if (isAlwaysAtMost(a, b))
    return b;
  const auto &[x, y] = std::minmax(a, b, Order());
  SizeRange range{std::max(a.getMin(), b.getMin()),
                  std::max(a.getMax(), b.getMax())};
  return fromAtom({Kind::Max, 0, x, y, range});
}

Size Size::gcd(const Size &a, const Size &b) {
  if (a.isStatic() && b.isStatic())
    return std::gcd(a.constant, b.constant);
  if (a.isMultipleOf(b))
    return b;
  if (b.isMultipleOf(a))
    return a;
  Term common = listTerms(a).front();
  for (const Size &size : {a, b}) {
    for (const Term &term : listTerms(size)) {
      Factors shared;
      std::ranges::set_intersection(common.factors, term.factors,
                                    std::back_inserter(shared), isEarlier);
      common = {std::gcd(common.coefficient, term.coefficient), shared};
    }
  }
  std::erase_if(common.factors,
                [](const auto &atom) { return atom->range.min < 1; });
  return fromTerms(0, {std::move(common)});
}

//===----------------------------------------------------------------------===//
// Values
//===----------------------------------------------------------------------===//

static Wide getTermBound(const Term &term, int sign) {
  Wide low = term.coefficient, high = low;
  for (const auto &atom : term.factors) {
    auto [min, max] = atom->range;
    std::tie(low, high) = std::pair<Wide, Wide>(
        std::minmax({low * min, low * max, high * min, high * max}));
  }
  return sign < 0 ? low : high;
}

/// The bound of terms that are linear in each of a few atoms, and so are most
/// extreme where each is at one of its ends, as `(69 - a) * b` is.
static std::optional<Wide> getBoundAtCorners(std::span<const Term> terms,
                                             int sign) {
  constexpr size_t maxAtoms = 4;
  Factors atoms;
  Wide reach = 0;
  for (const Term &term : terms) {
    if (std::ranges::adjacent_find(term.factors, std::not_fn(isEarlier)) !=
        term.factors.end())
      return std::nullopt;
    Factors known;
    known.swap(atoms);
    std::ranges::set_union(known, term.factors, std::back_inserter(atoms),
                           isEarlier);
    reach += std::max(getTermBound(term, 1), -getTermBound(term, -1));
  }
  if (atoms.size() > maxAtoms || reach > Wide(INT64_MAX))
    return std::nullopt;

  Wide bound = 0;
  for (unsigned corner = 0; corner >> atoms.size() == 0; ++corner) {
    Wide value = 0;
    for (const auto &[coefficient, factors] : terms) {
      Wide product = coefficient;
      for (const auto &atom : factors) {
        auto place =
            std::ranges::lower_bound(atoms, atom, isEarlier) - atoms.begin();
        product *= corner >> place & 1 ? atom->range.max : atom->range.min;
      }
      value += product;
    }
    if (corner == 0 || value * sign > bound * sign)
      bound = value;
  }
  return bound;
}

/// Where signs differ, each atom is written as its least value plus an excess,
/// so that `a * b - a` is seen not to be negative. The upper bound has the
/// `sign` 1.
int64_t Size::getBound(int sign) const {
  auto isLess = [](const Factors &x, const Factors &y) {
    return std::is_lt(compareFactors(x, y));
  };
  std::map<Factors, Wide, decltype(isLess)> excesses(isLess);
  bool mayCancel = std::ranges::any_of(*terms, [&](const Term &term) {
    return (term.coefficient < 0) != (terms->front().coefficient < 0);
  });
  if (mayCancel && terms->front().factors.size() > 1)
    if (std::optional<Wide> exact = getBoundAtCorners(*terms, sign))
      return saturate(*exact + constant);
  constexpr size_t maxExpandedDegree = 6;
  Wide bound = constant;
  for (const Term &term : *terms) {
    const auto &[coefficient, factors] = term;
    if (!mayCancel || factors.size() > maxExpandedDegree) {
      bound += getTermBound(term, sign);
      continue;
    }
    for (uint64_t taken = 0; taken >> factors.size() == 0; ++taken) {
      Factors excess;
      Wide weight = coefficient;
      for (size_t i = 0; i < factors.size(); ++i) {
        if (taken >> i & 1)
          excess.push_back(factors[i]);
        else
          weight *= factors[i]->range.min;
      }
      (taken == 0 ? bound : excesses[excess]) += weight;
    }
  }
  for (auto [factors, weight] : excesses) {
    for (const auto &atom : factors)
      weight *= Wide(atom->range.max) - atom->range.min;
    bound += weight * sign > 0 ? weight : 0;
  }
  return saturate(bound);
}

int64_t Size::getEstimate() const {
  if (isStatic())
    return constant;
  // Enough rows that what each costs outweighs all that is done once.
  constexpr int64_t usual = 1024;
  Size value = substitute([&](const Atom &symbol) {
    return std::clamp(usual, symbol.range.min, symbol.range.max);
  });
  return std::min(value.constant, SizeRange::limit);
}

std::vector<const Atom *> Size::getSymbols() const {
  std::vector<const Atom *> symbols;
  for (const Term &term : getTerms()) {
    for (const auto &atom : term.factors) {
      if (atom->kind == Kind::Symbol)
        symbols.push_back(atom.get());
      for (const Size *operand : {&atom->a, &atom->b})
        std::ranges::copy(operand->getSymbols(), std::back_inserter(symbols));
    }
  }
  std::ranges::sort(symbols, {}, &Atom::id);
  symbols.erase(std::ranges::unique(symbols, {}, &Atom::id).begin(),
                symbols.end());
  return symbols;
}

Size Size::substitute(const std::function<Size(const Atom &)> &replace) const {
  auto rebuild = [&](const Atom &atom) {
    if (atom.kind == Kind::Symbol)
      return replace(atom);
    Size a = atom.a.substitute(replace), b = atom.b.substitute(replace);
    if (atom.kind == Kind::Min || atom.kind == Kind::Max)
      return atom.kind == Kind::Min ? min(a, b) : max(a, b);
    // Only sizes that no run can have divide by nothing.
    if (b.getMax() < 1)
      return Size(0);
    return atom.kind == Kind::Quotient ? a.floorDiv(b) : a.mod(b);
  };
  Size sum = constant;
  for (const auto &[coefficient, factors] : getTerms()) {
    Size term = coefficient;
    for (const auto &atom : factors)
      term *= rebuild(*atom);
    sum += term;
  }
  return sum;
}

//===----------------------------------------------------------------------===//
// Text
//===----------------------------------------------------------------------===//

std::string fusion::toString(SizeRange range) {
  return range.isSingle() ? fmt::to_string(range.min)
                          : fmt::format("{}..{}", range.min, range.max);
}

std::optional<ShapeRange> fusion::parseShapeRange(std::string_view text) {
  auto take = [&](std::string_view prefix) {
    bool isThere = text.starts_with(prefix);
    text.remove_prefix(isThere ? prefix.size() : 0);
    return isThere;
  };
  auto takeSize = [&](int64_t &size) {
    auto [end, error] = std::from_chars(text.begin(), text.end(), size);
    text.remove_prefix(end - text.begin());
    return error == std::errc() && size >= 0;
  };
  ShapeRange shape;
  do {
    SizeRange &range = shape.emplace_back();
    if (!takeSize(range.min))
      return std::nullopt;
    range.max = range.min;
    if (take("..") && (!takeSize(range.max) || range.max < range.min ||
                       range.max > SizeRange::limit))
      return std::nullopt;
  } while (take("x"));
  return text.empty() ? std::optional(shape) : std::nullopt;
}

bool fusion::hasRange(std::span<const ShapeRange> shapes) {
  return std::ranges::any_of(shapes, [](const ShapeRange &shape) {
    return !std::ranges::all_of(shape, &SizeRange::isSingle);
  });
}

std::vector<std::vector<int64_t>>
fusion::getLargestShapes(std::span<const ShapeRange> shapes) {
  std::vector<std::vector<int64_t>> largest;
  for (const ShapeRange &shape : shapes)
    std::ranges::transform(shape, std::back_inserter(largest.emplace_back()),
                           &SizeRange::max);
  return largest;
}

static std::string spell(const Atom &atom, bool withRanges) {
  if (atom.kind == Kind::Symbol) {
    std::string name = fmt::format("n{}", atom.id);
    if (!withRanges || atom.range == SizeRange())
      return name;
    return fmt::format("{}[{}, {}]", name, atom.range.min, atom.range.max);
  }
  constexpr std::array names = {"div", "mod", "min", "max"};
  return fmt::format("{}({}, {})", names[static_cast<size_t>(atom.kind) - 1],
                     toString(atom.a, withRanges),
                     toString(atom.b, withRanges));
}

std::string fusion::toString(const Size &size, bool withRanges) {
  if (size.isStatic())
    return fmt::to_string(size.getConstant());
  std::string text;
  for (const auto &[coefficient, factors] : listTerms(size)) {
    std::vector<std::string> parts;
    for (const auto &atom : factors)
      parts.push_back(spell(*atom, withRanges));
    if (std::abs(coefficient) != 1 || parts.empty())
      parts.push_back(fmt::to_string(std::abs(coefficient)));
    const char *sign = text.empty() ? (coefficient < 0 ? "-" : "")
                                    : (coefficient < 0 ? " - " : " + ");
    text += fmt::format("{}{}", sign, fmt::join(parts, " * "));
  }
  return text;
}

std::string fusion::formatCount(const Size &count, std::string_view noun) {
  return fmt::format("{} {}{}", toString(count), noun, count == 1 ? "" : "s");
}
