#include "table/sql_tokens.h"

#include <algorithm>
#include <charconv>

#include "base/errors.h"
#include "base/text.h"
#include "format/utf8.h"

namespace cowl {
namespace {

bool IsWordChar(char c) { return IsDigit(c) || IsLetter(c) || c == '_' || static_cast<uint8_t>(c) >= 0x80; }

/// The four hexadecimal digits of a `\u` at the start of `text`.
std::optional<char16_t> UnicodeEscape(std::string_view text) {
  if (text.size() < 6 || !text.starts_with("\\u")) return std::nullopt;
  uint16_t unit = 0;
  if (std::from_chars(text.data() + 2, text.data() + 6, unit, 16).ptr != text.data() + 6) return std::nullopt;
  return unit;
}

/// Appends what the backslash at the start of `text` stands for, and returns the length of the escape.
size_t Unescape(std::string_view text, std::string& out) {
  std::u16string units;
  while (const auto unit = UnicodeEscape(text.substr(6 * units.size()))) units += *unit;
  if (!units.empty()) {
    out += FromUtf16(units);
    return 6 * units.size();
  }
  constexpr std::string_view kLetters = "0bnrtZ";
  constexpr std::string_view kMeanings("\0\b\n\r\t\x1A", 6);
  const size_t letter = kLetters.find(text[1]);
  if (text[1] == '%' || text[1] == '_') out += '\\';  // These stay escaped, for LIKE.
  out += letter == std::string_view::npos ? text[1] : kMeanings[letter];
  return 2;
}

/// Reads from an opening quote to just past the closing one. A doubled quote stands for itself.
Status ScanQuoted(std::string_view text, size_t& at, std::string& out) {
  const size_t start = at;
  const char quote = text[at++];
  while (at < text.size()) {
    if (text[at] == '\\' && quote != '`' && at + 1 < text.size()) {
      at += Unescape(text.substr(at), out);
    } else if (text[at] != quote) {
      out += text[at++];
    } else if (++at < text.size() && text[at] == quote) {
      out += text[at++];
    } else {
      return Status::OK();
    }
  }
  return InvalidInput("the quote at position ", start + 1, " is not closed");
}

size_t EndOfNumber(std::string_view text, size_t at) {
  while (at < text.size() && (IsWordChar(text[at]) || text[at] == '.')) {
    const bool exponent = text[at] == 'e' || text[at] == 'E';
    ++at;
    if (exponent && at < text.size() && (text[at] == '-' || text[at] == '+')) ++at;
  }
  return at;
}

size_t EndOfSymbol(std::string_view text, size_t at) {
  for (const std::string_view symbol : {"<=>", "<=", ">=", "<>", "!=", "=="}) {
    if (text.substr(at).starts_with(symbol)) return at + symbol.size();
  }
  return at + 1;
}

}  // namespace

Result<SqlTokens> SqlTokens::Scan(std::string_view text) {
  SqlTokens result;
  size_t at = 0;
  while ((at = text.find_first_not_of(" \t\r\n\f\v", at)) != std::string_view::npos) {
    Token& token = result.tokens_.emplace_back();
    token.offset = at;
    const char c = text[at];
    if (c == '\'' || c == '"' || c == '`') {
      token.kind = c == '`' ? Token::Kind::kQuotedName : Token::Kind::kString;
      ARROW_RETURN_NOT_OK(ScanQuoted(text, at, token.text));
      continue;
    }
    if (IsDigit(c) || (c == '.' && at + 1 < text.size() && IsDigit(text[at + 1]))) {
      token.kind = Token::Kind::kNumber;
      at = EndOfNumber(text, at);
    } else if (IsWordChar(c)) {
      token.kind = Token::Kind::kWord;
      while (at < text.size() && IsWordChar(text[at])) ++at;
    } else {
      token.kind = Token::Kind::kSymbol;
      at = EndOfSymbol(text, at);
    }
    token.text = text.substr(token.offset, at - token.offset);
  }
  result.tokens_.push_back({Token::Kind::kEnd, "", text.size()});
  return result;
}

const Token& SqlTokens::Peek(size_t ahead) const {
  return tokens_[std::min(next_ + ahead, tokens_.size() - 1)];
}

Token SqlTokens::Next() {
  Token token = Peek();
  ++next_;
  return token;
}

bool SqlTokens::Sees(std::string_view text, size_t ahead) const {
  const Token& token = Peek(ahead);
  return (token.kind == Token::Kind::kWord || token.kind == Token::Kind::kSymbol) &&
         EqualsIgnoreCase(token.text, text);
}

bool SqlTokens::Accept(std::string_view text) {
  if (!Sees(text)) return false;
  ++next_;
  return true;
}

Status SqlTokens::Expect(std::string_view text) {
  return Accept(text) ? Status::OK() : Expected(Quoted(text));
}

Status SqlTokens::ExpectEnd() const {
  return Peek().kind == Token::Kind::kEnd ? Status::OK() : Expected("the end");
}

Result<std::string> SqlTokens::Name() {
  if (Peek().kind != Token::Kind::kWord && Peek().kind != Token::Kind::kQuotedName) return Expected("a name");
  return Next().text;
}

Status SqlTokens::Expected(std::string_view what) const {
  const Token& token = Peek();
  if (token.kind == Token::Kind::kEnd) return InvalidInput("expected ", what, " at the end");
  return InvalidInput("expected ", what, " at position ", token.offset + 1, ", but found ",
                      Quoted(token.text));
}

}  // namespace cowl
