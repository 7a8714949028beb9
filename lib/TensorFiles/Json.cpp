// JSON, with the checks that LLVM's parser lacks.

#include "Formats.h"

#include "llvm/ADT/StringSet.h"

using namespace fusion;
using llvm::StringRef;
namespace json = llvm::json;

/// Our files need 3 levels; the parser uses stack for each.
static constexpr size_t maxNesting = 64;

/// Takes the string that `text` starts with, quotes and all.
static StringRef takeString(StringRef &text) {
  size_t end = 1;
  while (end < text.size() && text[end] != '"')
    end += text[end] == '\\' ? 2 : 1;
  StringRef string = text.take_front(end + 1);
  text = text.drop_front(string.size());
  return string;
}

/// The parser would keep the last of two equal keys without a word.
static Status checkStructure(StringRef text, std::string_view what) {
  std::vector<llvm::StringSet<>> keys(1);
  while (!(text = text.substr(text.find_first_of("\"{[]}"))).empty()) {
    if (text.front() != '"') {
      if (text.front() == '{' || text.front() == '[')
        keys.emplace_back();
      else if (keys.size() > 1)
        keys.pop_back();
      if (keys.size() > 1 + maxNesting)
        return makeError("{} is nested over {} deep", what, maxNesting);
      text = text.drop_front();
      continue;
    }
    StringRef spelling = takeString(text);
    if (!text.ltrim().starts_with(":"))
      continue;
    auto key = llvm::expectedToOptional(json::parse<std::string>(spelling));
    if (key && !keys.back().insert(*key).second)
      return makeError("{} has the key {} twice", what, quote(*key));
  }
  return {};
}

Result<json::Value> fusion::parseJson(StringRef text, std::string_view what) {
  FUSION_TRY(checkStructure(text, what));
  llvm::Expected<json::Value> value = json::parse(text);
  if (!value)
    return makeError("{} is not JSON: {}", what,
                     llvm::toString(value.takeError()));
  return std::move(*value);
}
