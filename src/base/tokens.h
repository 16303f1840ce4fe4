#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace calve::inline base {

struct Token {
  enum Kind { kWord, kQuotedName, kString, kNumber, kSymbol, kEnd };

  Kind kind;
  std::string text;  // Without quotes.
  size_t begin;
  size_t end;

  bool IsName() const { return kind == kWord || kind == kQuotedName; }
  // Whether this is the symbol, or the keyword in any letter case.
  bool Is(std::string_view keyword) const;
};

// The tokens of SQL text without its comments, ending with one of kind kEnd.
std::vector<Token> Tokenize(std::string_view text);

// A cursor over tokens, shared by the parsers of statements, filters and column lists.
class TokenReader {
 public:
  // Starts at the byte `begin`. Errors count lines and columns from the start of `text`.
  explicit TokenReader(std::string_view text, size_t begin = 0);

  const Token& Peek(size_t ahead = 0) const;
  const Token& Next();
  bool Accept(std::string_view keyword);
  void Expect(std::string_view keyword);
  std::string Name();
  // Names joined by dots.
  std::vector<std::string> Path();
  int PositiveInteger();

  [[noreturn]] void Expected(std::string_view what) const;

 private:
  std::string_view text_;
  std::vector<Token> tokens_;
  size_t position_ = 0;
};

}  // namespace calve::inline base
