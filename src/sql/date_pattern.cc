#include "sql/date_pattern.h"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

#include <fmt/format.h>

#include "base/errors.h"
#include "base/text.h"
#include "sql/calendar.h"
#include "sql/unicode.h"
#include "table/time_text.h"

namespace cowl::sql {
namespace {

/// A run of one pattern letter or, with a `count` of 0, one character: itself, or a bracket if `special`.
struct Piece {
  char letter = 0;
  size_t count = 0;
  bool special = false;

  bool IsName() const { return letter == 'E' || letter == 'a' || (letter == 'M' && count >= 3); }
  std::span<const std::string_view> Names() const {
    if (letter == 'M') return kMonthNames;
    if (letter == 'E') return kWeekdayNames;
    return kHalfDayNames;
  }
  std::string_view Name(size_t index) const { return Names()[index].substr(0, count < 4 ? 3 : 99); }
  bool IsZone() const { return std::string_view("XxZzVO").find(letter) != std::string_view::npos; }
};

Result<std::vector<Piece>> ReadPattern(std::string_view pattern) {
  // Each letter, and how often it may repeat.
  constexpr std::string_view kLimits = "y6M4L4d2D3E4a1H2k2K2h2m2s2S9Q2q2X3x3Z3z3V2O1";
  std::vector<Piece> pieces;
  bool quoted = false;
  for (size_t i = 0; i < pattern.size(); ++i) {
    const char c = pattern[i];
    if (c == '\'' && !pattern.substr(i).starts_with("''")) {
      quoted = !quoted;
    } else if (quoted || !IsLetter(c)) {
      pieces.push_back({.letter = c, .special = !quoted && (c == '[' || c == ']')});
      if (c == '\'') ++i;
    } else {
      const std::string_view run = pattern.substr(i, pattern.find_first_not_of(c, i) - i);
      const size_t limit = kLimits.find(c);
      if (limit == std::string_view::npos || std::ssize(run) > kLimits[limit + 1] - '0') {
        return Unsupported(Quoted(run), " in the time pattern ", Quoted(pattern), " is not supported");
      }
      pieces.push_back({c == 'L' ? 'M' : c == 'q' ? 'Q' : c, run.size()});
      i += run.size() - 1;
    }
  }
  if (quoted) return InvalidInput("a quote in the time pattern ", Quoted(pattern), " is never closed");
  return pieces;
}

int64_t FieldOf(const absl::CivilSecond& time, const Piece& piece) {
  if (piece.letter == 'Q') return (time.month() + 2) / 3;
  if (piece.letter == 'y' && piece.count == 2) return time.year() % 100;
  return CivilField(piece.letter, time);
}

std::string_view NameOfUtc(const Piece& piece) {
  if (piece.letter == 'x') return std::array{"+00", "+0000", "+00:00"}[piece.count - 1];
  return piece.letter == 'X' ? "Z" : piece.letter == 'Z' ? "+0000" : piece.letter == 'O' ? "GMT" : "UTC";
}

/// The text that is left, and the fields found so far by their letter.
class Reading {
 public:
  explicit Reading(std::string_view text) : text_(text) { fields_.fill(-1); }

  bool Take(const Piece& piece) {
    if (piece.count == 0) return TakeText({&piece.letter, 1});
    if (piece.IsZone()) {
      zone_ = text_.substr(0, text_.find_first_of(" ]"));
      return !zone_.empty() && TakeText(zone_);
    }
    int64_t& field = fields_[piece.letter - 'A'];
    if (piece.IsName()) {
      for (field = 1; field <= std::ssize(piece.Names()); ++field) {
        if (TakeText(piece.Name(field - 1))) return true;
      }
      return false;
    }
    const bool fraction = piece.letter == 'S';
    const size_t most = fraction || (piece.count > 1 && piece.letter != 'D') ? piece.count : 9;
    std::string digits(text_.substr(0, std::min(most, text_.find_first_not_of("0123456789"))));
    if (digits.size() < (fraction ? 1 : piece.count)) return false;
    text_.remove_prefix(digits.size());
    if (fraction) digits.resize(6, '0');
    field = ParseInt(digits).value_or(0) + (piece.letter == 'y' && piece.count == 2 ? 2000 : 0);
    return true;
  }

  std::optional<int64_t> Finish() const {
    const int64_t year = Field('y', 1970);
    auto days = MakeDate(year, Field('M', 1), Field('d', 1));
    if (days && Field('D', -1) >= 0) *days += Field('D', 1) - 1;
    const int64_t clock_hour = Field('h', Field('K', 0));
    const int64_t hour = Field('H', Field('k', clock_hour % 12 + (Field('a', 1) - 1) * 12) % 24);
    if (!text_.empty() || !days || clock_hour > 12 || hour > 23 || Field('m', 0) > 59 || Field('s', 0) > 59 ||
        ToCivil(*days * kMicrosPerDay).year() != year) {
      return std::nullopt;
    }
    const int64_t micros = *days * kMicrosPerDay + hour * kMicrosPerHour + Field('m', 0) * kMicrosPerMinute +
                           Field('s', 0) * kMicrosPerSecond + Field('S', 0);
    const Result<int64_t> instant = zone_.empty() ? micros : FromZone(micros, zone_);
    return instant.ok() ? std::optional(*instant) : std::nullopt;
  }

 private:
  bool TakeText(std::string_view expected) {
    if (!EqualsIgnoreCase(text_.substr(0, expected.size()), expected)) return false;
    text_.remove_prefix(expected.size());
    return true;
  }
  int64_t Field(char letter, int64_t fallback) const {
    return fields_[letter - 'A'] < 0 ? fallback : fields_[letter - 'A'];
  }

  std::string_view text_;
  std::string_view zone_;
  std::array<int64_t, 'z' - 'A' + 1> fields_{};
};

}  // namespace

Result<std::string> FormatByPattern(int64_t micros, std::string_view pattern) {
  ARROW_ASSIGN_OR_RAISE(const auto pieces, ReadPattern(pattern));
  const absl::CivilSecond time = ToCivil(micros);
  std::string text;
  for (const Piece& piece : pieces) {
    if (piece.count == 0) {
      if (!piece.special) text += piece.letter;
    } else if (piece.IsZone()) {
      text += NameOfUtc(piece);
    } else if (piece.IsName()) {
      text += piece.Name(FieldOf(time, piece) - 1);
    } else if (piece.letter == 'S') {
      text += fmt::format("{:06}000", FloorModulo(micros, kMicrosPerSecond)).substr(0, piece.count);
    } else {
      text += fmt::format("{:0{}}", FieldOf(time, piece), piece.count);
    }
  }
  return text;
}

Result<std::optional<int64_t>> ParseByPattern(std::string_view text, std::string_view pattern) {
  ARROW_ASSIGN_OR_RAISE(const auto pieces, ReadPattern(pattern));
  Reading reading(text);
  // For each optional section that is open, the state at its start.
  std::vector<Reading> sections;
  size_t skipped = 0;
  for (const Piece& piece : pieces) {
    if (skipped > 0) {
      if (piece.special) skipped += piece.letter == '[' ? 1 : -1;
    } else if (piece.special && piece.letter == '[') {
      sections.push_back(reading);
    } else if (piece.special) {
      if (!sections.empty()) sections.pop_back();
    } else if (!reading.Take(piece)) {
      if (sections.empty()) return std::nullopt;
      reading = sections.back();
      sections.pop_back();
      skipped = 1;
    }
  }
  return reading.Finish();
}

}  // namespace cowl::sql
