#include "PTX/Lexer.h"

#include <algorithm>

namespace fusion::sim {

static bool isDigit(char c) { return c >= '0' && c <= '9'; }

static bool isNameCharacter(char c) {
  return isDigit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') ||
         c == '_' || c == '$' || c == '%';
}

/// Whether `text` is a decimal number up to the sign of its exponent.
static bool awaitsExponent(std::string_view text) {
  return isDigit(text.front()) && (text.back() == 'e' || text.back() == 'E') &&
         text.find_first_not_of("0123456789.") == text.size() - 1;
}

/// A word keeps its modifiers, as in `ld.global.L2::128B.f32`.
static size_t measureWord(std::string_view text) {
  size_t size = 1;
  while (size < text.size()) {
    char c = text[size];
    if (text.substr(size).starts_with("::"))
      size += 2;
    else if (isNameCharacter(c) || (c == '.' && text.front() != '.') ||
             ((c == '+' || c == '-') && awaitsExponent(text.substr(0, size))))
      ++size;
    else
      break;
  }
  return size;
}

std::string_view Lexer::take(size_t size) {
  std::string_view text = rest.substr(0, size);
  rest.remove_prefix(text.size());
  line += std::count(text.begin(), text.end(), '\n');
  return text;
}

void Lexer::skipBlanks() {
  while (true) {
    take(rest.find_first_not_of(" \t\r\n"));
    if (rest.starts_with("//")) {
      take(rest.find('\n'));
    } else if (rest.starts_with("/*")) {
      take(rest.find("*/", 2));
      take(2);
    } else {
      return;
    }
  }
}

Token Lexer::next() {
  skipBlanks();
  unsigned start = line;
  if (rest.empty())
    return {Token::End, rest, start};
  char first = rest.front();
  if (first == '"')
    return {Token::String, take(std::min(rest.find('"', 1), rest.size()) + 1),
            start};
  if (first != '.' && !isNameCharacter(first))
    return {Token::Punctuation, take(1), start};
  Token::Kind kind = first == '.'     ? Token::Directive
                     : isDigit(first) ? Token::Number
                                      : Token::Word;
  return {kind, take(measureWord(rest)), start};
}

} // namespace fusion::sim
