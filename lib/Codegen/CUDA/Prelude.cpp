#include "Prelude.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"

using namespace llvm;

static constexpr StringLiteral preludeText =
#include "fusion/Codegen/Prelude.cuh.inc"
    ;

/// C++'s keywords, and the lower-case macros of the headers that nvcc adds.
static constexpr StringLiteral languageNames =
    "alignas alignof and and_eq asm assert auto bitand bitor bool break case "
    "catch char char16_t char32_t char8_t class co_await co_return co_yield "
    "compl concept const const_cast consteval constexpr constinit continue "
    "decltype default delete do double dynamic_cast else enum errno explicit "
    "export extern false float for friend goto if inline int linux long "
    "math_errhandling mutable namespace new noexcept not not_eq nullptr "
    "operator or or_eq private protected public register reinterpret_cast "
    "requires return short signed sizeof static static_assert static_cast "
    "stderr stdin stdout struct switch template this thread_local throw true "
    "try typedef typeid typename typeof union unix unsigned using virtual void "
    "volatile wchar_t while xor xor_eq";

namespace {
struct Section {
  SmallVector<StringRef> defines;
  StringRef text;
  bool isOneLine = false;
};
} // namespace

static std::vector<Section> parseSections() {
  std::vector<Section> sections;
  for (StringRef part : drop_begin(split(preludeText, "\n//@ "))) {
    auto [names, text] = part.split('\n');
    if (names != "each") {
      sections.push_back({to_vector(split(names, ' ')), text.rtrim()});
      continue;
    }
    for (StringRef line : split(text.rtrim(), '\n')) {
      StringRef arguments = line.split('(').second;
      sections.push_back(
          {{arguments.take_front(arguments.find_first_of(",)"))}, line, true});
    }
  }
  return sections;
}

static const std::vector<Section> &getSections() {
  static const std::vector<Section> sections = parseSections();
  return sections;
}

/// Adds the identifiers in `code`, outside its comments, to `identifiers`.
static void collectIdentifiers(StringRef code, StringSet<> &identifiers) {
  auto isWord = [](char c) { return isAlnum(c) || c == '_'; };
  for (StringRef line : split(code, '\n')) {
    StringRef rest = line.split("//").first;
    while (!(rest = rest.drop_until(isWord)).empty()) {
      identifiers.insert(rest.take_while(isWord));
      rest = rest.drop_while(isWord);
    }
  }
}

std::string fusion::getPreludeFor(StringRef code) {
  StringSet<> used;
  collectIdentifiers(code, used);
  SmallVector<const Section *> needed;
  for (const Section &section : reverse(getSections())) {
    if (none_of(section.defines, [&](StringRef n) { return used.contains(n); }))
      continue;
    collectIdentifiers(section.text, used);
    needed.push_back(&section);
  }

  std::string prelude;
  for (const Section *section : reverse(needed)) {
    // A macro's uses stand right below it.
    if (!prelude.empty() && !section->isOneLine)
      prelude += '\n';
    (prelude += section->text) += '\n';
  }
  return prelude;
}

bool fusion::isReservedName(StringRef name) {
  static const StringSet<> reserved = [] {
    StringSet<> names;
    collectIdentifiers(languageNames, names);
    for (const Section &section : getSections())
      names.insert_range(section.defines);
    return names;
  }();
  return reserved.contains(name);
}
