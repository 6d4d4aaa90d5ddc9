#include "sql/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include "base/errors.h"
#include "base/text.h"
#include "sql/unicode.h"

namespace cowl::sql {
namespace {

constexpr auto kLongSymbols =
    std::to_array<std::string_view>({"<=>", "<=", ">=", "<>", "!=", "==", "||", "->", "=>", "!<", "!>"});
constexpr auto kNumberSuffixes = std::to_array<std::string_view>({"", "l", "s", "y", "d", "f", "bd"});

bool IsWordPart(char c) { return IsDigit(c) || IsLetter(c) || c == '_' || (c & 0x80) != 0; }

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  Result<std::vector<Token>> Run() {
    if (const size_t valid = ValidUtf8Prefix(text_); valid < text_.size()) {
      return Locate(InvalidInput("the text is not valid UTF-8"), text_.substr(0, valid), valid);
    }
    if (text_.starts_with("\xEF\xBB\xBF")) at_ = 3;
    std::vector<Token> tokens;
    while (true) {
      ARROW_RETURN_NOT_OK(SkipBlanks());
      if (at_ == text_.size()) break;
      Token& token = tokens.emplace_back();
      token.at = at_;
      ARROW_RETURN_NOT_OK(Read(token));
      token.end = at_;
    }
    const size_t end = tokens.empty() ? 0 : tokens.back().end;
    tokens.push_back({.at = end, .end = end});
    return tokens;
  }

 private:
  char Peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }
  bool Sees(std::string_view what) const { return text_.substr(at_).starts_with(what); }

  Status SkipBlanks() {
    while (at_ < text_.size()) {
      if (IsSpace(Peek())) {
        ++at_;
      } else if (Sees("--")) {
        at_ = std::min(text_.find('\n', at_), text_.size());
      } else if (Sees("/*")) {
        ARROW_RETURN_NOT_OK(SkipComment());
      } else {
        break;
      }
    }
    return Status::OK();
  }

  Status SkipComment() {
    const size_t start = at_;
    int depth = 0;
    while (at_ < text_.size()) {
      const int step = Sees("/*") ? 1 : Sees("*/") ? -1 : 0;
      depth += step;
      at_ += step == 0 ? 1 : 2;
      if (depth == 0) return Status::OK();
    }
    return Locate(InvalidInput("this comment is never closed"), text_, start);
  }

  Status Read(Token& token) {
    const char c = Peek();
    if (c == '`') return ReadQuoted(token, Token::Kind::kQuotedName, /*escapes=*/false);
    if (c == '\'' || c == '"') return ReadQuoted(token, Token::Kind::kString, /*escapes=*/true);
    if ((c == 'r' || c == 'R') && (Peek(1) == '\'' || Peek(1) == '"')) {
      ++at_;
      return ReadQuoted(token, Token::Kind::kString, /*escapes=*/false);
    }
    if (const size_t length = NumberLength(); length > 0) {
      token.kind = Token::Kind::kNumber;
      at_ += length;
    } else if (IsWordPart(c)) {
      token.kind = Token::Kind::kWord;
      while (IsWordPart(Peek())) ++at_;
    } else {
      token.kind = Token::Kind::kSymbol;
      const auto* symbol = std::ranges::find_if(kLongSymbols, [&](std::string_view s) { return Sees(s); });
      at_ += symbol == kLongSymbols.end() ? 1 : symbol->size();
    }
    token.text = text_.substr(token.at, at_ - token.at);
    return Status::OK();
  }

  /// 0 if no number starts here. A name may start with digits, as `1st` does.
  size_t NumberLength() const {
    size_t n = 0;
    while (IsDigit(Peek(n))) ++n;
    if (Peek(n) == '.' && (n > 0 || IsDigit(Peek(1)))) {
      for (++n; IsDigit(Peek(n));) ++n;
    }
    if (n == 0) return 0;
    if (Peek(n) == 'e' || Peek(n) == 'E') {
      const size_t digits = n + (Peek(n + 1) == '+' || Peek(n + 1) == '-' ? 2 : 1);
      if (IsDigit(Peek(digits))) {
        for (n = digits; IsDigit(Peek(n));) ++n;
      }
    }
    size_t end = n;
    while (IsWordPart(Peek(end))) ++end;
    const std::string suffix = Lower(text_.substr(at_ + n, end - n));
    return std::ranges::find(kNumberSuffixes, suffix) == kNumberSuffixes.end() ? 0 : end;
  }

  Status ReadQuoted(Token& token, Token::Kind kind, bool escapes) {
    token.kind = kind;
    const char quote = text_[at_++];
    while (at_ < text_.size()) {
      const char c = text_[at_++];
      if (c == '\\' && escapes && at_ < text_.size()) {
        ReadEscape(token.text);
      } else if (c != quote) {
        token.text += c;
      } else if (quote == '`' && Peek() == '`') {
        token.text += text_[at_++];
      } else {
        return Status::OK();
      }
    }
    return Locate(InvalidInput("this quote is never closed"), text_, token.at);
  }

  std::optional<char32_t> Digits(size_t skip, size_t count, int base) const {
    if (at_ + skip + count > text_.size()) return std::nullopt;
    const char* begin = text_.data() + at_ + skip;
    uint32_t value = 0;
    if (std::from_chars(begin, begin + count, value, base).ptr != begin + count) return std::nullopt;
    return value;
  }

  void ReadEscape(std::string& out) {
    const char c = Peek();
    if (auto code = c == 'u' ? Digits(1, 4, 16) : std::nullopt) {
      at_ += 5;
      const auto low = Sees("\\u") ? Digits(2, 4, 16) : std::nullopt;
      if ((*code & 0xFC00) == 0xD800 && low && (*low & 0xFC00) == 0xDC00) {
        code = 0x10000 + ((*code & 0x3FF) << 10) + (*low & 0x3FF);
        at_ += 6;
      }
      AppendCharacter(*code, out);
    } else if (const auto wide = c == 'U' ? Digits(1, 8, 16) : std::nullopt) {
      at_ += 9;
      AppendCharacter(*wide, out);
    } else if (const auto octal = c == '0' || c == '1' ? Digits(0, 3, 8) : std::nullopt) {
      at_ += 3;
      AppendCharacter(*octal, out);
    } else {
      ++at_;
      // `\%` and `\_` keep their backslash, for LIKE.
      if (c == '%' || c == '_') out += '\\';
      constexpr std::string_view kLetters = "0bnrtZ";
      constexpr std::string_view kMeanings("\0\b\n\r\t\x1A", kLetters.size());
      const size_t letter = kLetters.find(c);
      out += letter == std::string_view::npos ? c : kMeanings[letter];
    }
  }

  std::string_view text_;
  size_t at_ = 0;
};

/// Whether a line has a URI with a password or a signature, or the name of a credential.
bool MayHoldSecret(std::string_view line) {
  for (size_t at = line.find("://"); at != line.npos; at = line.find("://", at + 1)) {
    const std::string_view uri = line.substr(at + 3, line.find_first_of("'\"` ", at) - at - 3);
    const size_t user_end = uri.find('@');
    if ((user_end != uri.npos && uri.find(':') < user_end) || uri.find('?') != uri.npos) return true;
  }
  return NamesCredential(line);
}

}  // namespace

bool NamesCredential(std::string_view text) {
  const std::string lower = Lower(text);
  const auto has_any = [&](std::initializer_list<std::string_view> parts) {
    return std::any_of(parts.begin(), parts.end(),
                       [&](std::string_view part) { return lower.find(part) != lower.npos; });
  };
  return has_any({"fs.s3", "fs.azure.", "fs.gs.", "aws_", "azure_", "google_"}) &&
         has_any({"secret", "access_key", "access.key", "account_key", "account.key", "private.key",
                  "sas_key", "token"});
}

Result<std::vector<Token>> Tokenize(std::string_view text) { return Lexer(text).Run(); }

Status Locate(const Status& error, std::string_view text, size_t at) {
  if (error.ok()) return error;
  constexpr int64_t kReach = 60;
  const std::string_view before = text.substr(0, at);
  const std::string_view left = before.substr(before.rfind('\n') + 1);
  std::string_view right = text.substr(before.size());
  right = right.substr(0, right.find_first_of("\r\n"));

  const int64_t column = CountCharacters(left);
  const int64_t hidden = std::max<int64_t>(0, column - kReach);
  std::string line = hidden > 0 ? "..." : "";
  line += left.substr(CharacterOffset(left, hidden));
  const std::string indent(CountCharacters(line), ' ');
  line += right.substr(0, CharacterOffset(right, kReach));
  if (CountCharacters(right) > kReach) line += "...";
  std::ranges::replace_if(line, [](char c) { return (c >= 0 && c < ' ') || c == 0x7F; }, ' ');
  const bool may_quote = !MayHoldSecret(std::string(left).append(right));
  return error.WithMessage("line ", std::ranges::count(before, '\n') + 1, ", column ", column + 1, ": ",
                           error.message(), may_quote ? "\n  " + line + "\n  " + indent + "^" : "");
}

}  // namespace cowl::sql
