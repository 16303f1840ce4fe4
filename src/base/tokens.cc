#include "base/tokens.h"

#include <algorithm>

#include "base/fail.h"
#include "base/text.h"

namespace calve::inline base {
namespace {

bool StartsWord(char c) { return IsLetter(c) || c == '_' || (c & 0x80) != 0; }
bool ContinuesWord(char c) { return StartsWord(c) || IsDigit(c); }

class Lexer {
 public:
  Lexer(std::string_view text, size_t begin) : text_(text), at_(begin) {}

  std::vector<Token> Run() {
    std::vector<Token> tokens;
    do {
      SkipSpaceAndComments();
      begin_ = at_;
      tokens.push_back(Read());
    } while (tokens.back().kind != Token::kEnd);
    return tokens;
  }

 private:
  char At(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }

  bool Accept(std::string_view prefix) {
    if (!text_.substr(at_).starts_with(prefix)) return false;
    at_ += prefix.size();
    return true;
  }

  void SkipWhile(bool (*test)(char)) {
    while (at_ < text_.size() && test(text_[at_])) ++at_;
  }

  Token Make(Token::Kind kind, std::string_view text) const {
    return {.kind = kind, .text = std::string(text), .begin = begin_, .end = at_};
  }

  Token Make(Token::Kind kind) const { return Make(kind, text_.substr(begin_, at_ - begin_)); }

  [[noreturn]] void NeverEnds(std::string_view what) const {
    Fail(kInvalid, "syntax error at {}: this {} never ends", LineAndColumn(text_, begin_), what);
  }

  void SkipSpaceAndComments() {
    while (true) {
      SkipWhile(IsSpace);
      begin_ = at_;
      if (Accept("--")) {
        SkipWhile([](char c) { return c != '\n' && c != '\r'; });
      } else if (Accept("/*")) {
        SkipBlockComment();
      } else {
        return;
      }
    }
  }

  void SkipBlockComment() {
    for (int depth = 1; depth > 0;) {
      if (at_ == text_.size()) NeverEnds("comment");
      if (Accept("/*")) {
        ++depth;
      } else if (Accept("*/")) {
        --depth;
      } else {
        ++at_;
      }
    }
  }

  Token Read() {
    if (at_ == text_.size()) return Make(Token::kEnd);
    if (Accept("'")) return Quoted(Token::kString, '\'', false);
    if (Accept("e'") || Accept("E'")) return Quoted(Token::kString, '\'', true);
    if (Accept("\"")) return Quoted(Token::kQuotedName, '"', false);
    if (IsDigit(At()) || (At() == '.' && IsDigit(At(1)))) return Number();
    if (StartsWord(At())) {
      SkipWhile([](char c) { return ContinuesWord(c) || c == '$'; });
      return Make(Token::kWord);
    }
    if (Accept("$")) return Dollar();
    if (!(Accept("<=") || Accept(">=") || Accept("<>") || Accept("!=") || Accept("=="))) ++at_;
    return Make(Token::kSymbol);
  }

  Token Quoted(Token::Kind kind, char quote, bool backslash_escapes) {
    std::string content;
    bool is_known = true;  // What an escape such as \t means is left to the database.
    while (at_ < text_.size()) {
      const char c = text_[at_++];
      if (c == quote && At() != quote) return is_known ? Make(kind, content) : Make(Token::kSymbol);
      const bool escapes = c == quote || (backslash_escapes && c == '\\' && at_ < text_.size());
      is_known = is_known && !(escapes && (IsLetter(At()) || IsDigit(At())));
      content += escapes ? text_[at_++] : c;
    }
    NeverEnds(kind == Token::kString ? "string" : "quoted name");
  }

  Token Number() {
    SkipWhile(IsDigit);
    if (Accept(".")) SkipWhile(IsDigit);
    const size_t sign = At(1) == '+' || At(1) == '-' ? 1 : 0;
    if ((At() == 'e' || At() == 'E') && IsDigit(At(1 + sign))) {
      at_ += 1 + sign;
      SkipWhile(IsDigit);
    }
    return Make(Token::kNumber);
  }

  // $tag$…$tag$ is a string; any other $ starts a parameter.
  Token Dollar() {
    if (StartsWord(At())) SkipWhile(ContinuesWord);
    if (!Accept("$")) return Make(Token::kSymbol);
    const std::string_view tag = text_.substr(begin_, at_ - begin_);
    const size_t close = text_.find(tag, at_);
    if (close == std::string_view::npos) NeverEnds("string");
    const std::string_view content = text_.substr(at_, close - at_);
    at_ = close + tag.size();
    return Make(Token::kString, content);
  }

  std::string_view text_;
  size_t at_;
  size_t begin_ = 0;
};

}  // namespace

bool Token::Is(std::string_view keyword) const {
  if (kind == kWord) return text.size() == keyword.size() && EqualsIgnoringCase(text, keyword);
  return kind == kSymbol && text == keyword;
}

std::vector<Token> Tokenize(std::string_view text) { return Lexer(text, 0).Run(); }

TokenReader::TokenReader(std::string_view text, size_t begin)
    : text_(text), tokens_(Lexer(text, begin).Run()) {}

const Token& TokenReader::Peek(size_t ahead) const {
  return tokens_[std::min(position_ + ahead, tokens_.size() - 1)];
}

const Token& TokenReader::Next() {
  const Token& token = Peek();
  ++position_;
  return token;
}

bool TokenReader::Accept(std::string_view keyword) {
  if (!Peek().Is(keyword)) return false;
  Next();
  return true;
}

void TokenReader::Expect(std::string_view keyword) {
  if (!Accept(keyword)) Expected(Quote(keyword, '\''));
}

std::string TokenReader::Name() {
  if (Accept("#")) return "#" + (Peek().IsName() ? Next().text : "");
  if (!Peek().IsName()) Expected("a name");
  return Next().text;
}

std::vector<std::string> TokenReader::Path() {
  std::vector<std::string> path{Name()};
  while (Accept(".")) path.push_back(Name());
  return path;
}

int TokenReader::PositiveInteger() {
  const int number = ParseNumber<int>(Peek().text).value_or(0);
  if (Peek().kind != Token::kNumber || number <= 0) Expected("a positive whole number");
  Next();
  return number;
}

void TokenReader::Expected(std::string_view what) const {
  Fail(kInvalid, "syntax error at {}: expected {}", LineAndColumn(text_, Peek().begin), what);
}

}  // namespace calve::inline base
