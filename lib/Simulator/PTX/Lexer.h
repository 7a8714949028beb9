// Splits PTX text into tokens.

#ifndef FUSION_SIMULATOR_PTX_LEXER_H
#define FUSION_SIMULATOR_PTX_LEXER_H

#include <string_view>

namespace fusion::sim {

struct Token {
  enum Kind { End, Word, Directive, Number, String, Punctuation };

  Kind kind = End;
  std::string_view text;
  unsigned line = 1;
};

class Lexer {
public:
  explicit Lexer(std::string_view text) : rest(text) {}

  /// Never fails: a stray character is punctuation that no rule accepts.
  Token next();

private:
  void skipBlanks();
  std::string_view take(size_t size);

  std::string_view rest;
  unsigned line = 1;
};

} // namespace fusion::sim

#endif // FUSION_SIMULATOR_PTX_LEXER_H
