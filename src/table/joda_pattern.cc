#include "table/joda_pattern.h"

#include <algorithm>
#include <array>
#include <span>

#include <absl/time/clock.h>
#include <fmt/format.h>

#include "base/errors.h"
#include "base/text.h"
#include "table/time_text.h"

namespace cowl {
namespace {

using Piece = JodaPattern::Piece;

bool IsYear(char letter) { return letter == 'y' || letter == 'Y' || letter == 'x'; }

/// The names that a piece is spelled with; none if it is a number.
std::span<const std::string_view> Names(const Piece& piece) {
  if (piece.letter == 'M' && piece.count >= 3) return kMonthNames;
  if (piece.letter == 'E') return kWeekdayNames;
  if (piece.letter == 'a') return kHalfDayNames;
  return {};
}

bool IsNumeric(const Piece& piece) {
  return piece.letter != 0 && piece.letter != 'Z' && Names(piece).empty();
}

std::optional<int64_t> TakeName(std::string_view& text, std::span<const std::string_view> names) {
  for (size_t i = 0; i < names.size(); ++i) {
    for (const std::string_view name : {names[i], names[i].substr(0, 3)}) {
      if (!EqualsIgnoreCase(text.substr(0, name.size()), name)) continue;
      text.remove_prefix(name.size());
      return i + 1;
    }
  }
  return std::nullopt;
}

std::optional<int64_t> TakeYear(std::string_view& text, const Piece& piece, bool number_follows) {
  const size_t before = text.size();
  const auto year = TakeDigits(text, number_follows ? piece.count : 9);
  if (!year || piece.count != 2 || before - text.size() != 2) return year;
  // Joda takes two digits for a year from 80 years ago to 19 ahead.
  const int64_t earliest = absl::ToCivilYear(absl::Now(), absl::UTCTimeZone()).year() - 80;
  return earliest + ((*year - (earliest % 100) + 100) % 100);
}

std::optional<int64_t> TakeField(std::string_view& text, const Piece& piece, bool number_follows) {
  if (piece.letter == 'Z') return TakeOffset(text);
  if (piece.letter == 'S') return TakeFraction(text, piece.count);
  if (IsYear(piece.letter)) return TakeYear(text, piece, number_follows);
  if (!IsNumeric(piece)) return TakeName(text, Names(piece));
  return TakeDigits(text, std::max<size_t>(piece.count, 2));
}

/// Reads from an opening apostrophe to just past the closing one. Two in a row stand for one.
std::string TakeQuoted(std::string_view& pattern) {
  std::string text;
  pattern.remove_prefix(1);
  if (TakeChar(pattern, '\'')) return "'";
  while (!pattern.empty() && !(TakeChar(pattern, '\'') && !pattern.starts_with('\''))) {
    text += pattern.front();
    pattern.remove_prefix(1);
  }
  return text;
}

}  // namespace

Result<JodaPattern> JodaPattern::Compile(std::string_view pattern, bool for_parsing) {
  const std::string_view letters = for_parsing ? "yYMdEaHkKhmsSZ" : "yYxwMdDeEaHkKhmsSZ";
  JodaPattern result;
  for (std::string_view rest = pattern; !rest.empty();) {
    const char c = rest.front();
    if (c == '\'') {
      result.pieces_.push_back({.text = TakeQuoted(rest)});
      continue;
    }
    const size_t count = std::min(rest.find_first_not_of(c), rest.size());
    if (!IsLetter(c)) {
      result.pieces_.push_back({.text = std::string(count, c)});
    } else if (letters.find(c) == std::string_view::npos || count > (c == 'Z' ? 2 : 9)) {
      return Unsupported(Quoted(rest.substr(0, count)), " in the time pattern ", Quoted(pattern),
                         " is not supported");
    } else {
      result.pieces_.push_back({.letter = c, .count = count});
    }
    rest.remove_prefix(count);
  }
  return result;
}

std::string JodaPattern::Format(int64_t millis, const absl::TimeZone& zone) const {
  const auto time = zone.At(absl::FromUnixMillis(millis));
  std::string out;
  for (const Piece& piece : pieces_) {
    if (piece.letter == 0) {
      out += piece.text;
    } else if (piece.letter == 'S') {
      out += fmt::format("{:03}000000", absl::ToInt64Milliseconds(time.subsecond)).substr(0, piece.count);
    } else if (piece.letter == 'Z') {
      const int minutes = std::abs(time.offset) / 60;
      out += fmt::format("{}{:02}{}{:02}", time.offset < 0 ? '-' : '+', minutes / 60,
                         piece.count == 2 ? ":" : "", minutes % 60);
    } else if (const int64_t value = CivilField(piece.letter, time.cs); !IsNumeric(piece)) {
      out += Names(piece)[value - 1].substr(0, piece.count < 4 ? 3 : std::string_view::npos);
    } else if (IsYear(piece.letter) && piece.count == 2) {
      out += fmt::format("{:02}", std::abs(value) % 100);
    } else {
      out += fmt::format("{}{:0{}}", value < 0 ? "-" : "", std::abs(value), piece.count);
    }
  }
  return out;
}

std::optional<JodaPattern::Parsed> JodaPattern::Parse(std::string_view text,
                                                      const absl::TimeZone& zone) const {
  std::array<std::optional<int64_t>, 128> fields;
  for (size_t i = 0; i < pieces_.size(); ++i) {
    const Piece& piece = pieces_[i];
    if (piece.letter == 0) {
      if (!EqualsIgnoreCase(text.substr(0, piece.text.size()), piece.text)) return std::nullopt;
      text.remove_prefix(piece.text.size());
      continue;
    }
    auto& field = fields[IsYear(piece.letter) ? 'y' : static_cast<uint8_t>(piece.letter)];
    field = TakeField(text, piece, i + 1 < pieces_.size() && IsNumeric(pieces_[i + 1]));
    if (!field) return std::nullopt;
  }
  const auto field = [&](uint8_t letter, int64_t fallback) { return fields[letter].value_or(fallback); };
  if (field('h', 1) < 1 || field('h', 1) > 12 || field('K', 0) > 11 || field('k', 1) < 1 ||
      field('k', 1) > 24) {
    return std::nullopt;
  }
  const int64_t of_half_day = field('K', field('h', 0) % 12) + (12 * (field('a', 1) - 1));
  const int64_t hour = field('H', field('k', of_half_day) % 24);
  const int64_t year = field('y', fields['M'] || fields['d'] ? 2000 : 1970);
  const auto civil = CivilTime(year, field('M', 1), field('d', 1), hour, field('m', 0), field('s', 0));
  if (!civil || !text.empty()) return std::nullopt;

  Parsed parsed;
  if (const auto offset = fields['Z']) parsed.offset = static_cast<int>(*offset);
  const auto time = (parsed.offset ? absl::FixedTimeZone(*parsed.offset) : zone).At(*civil);
  if (time.kind == absl::TimeZone::TimeInfo::SKIPPED) return std::nullopt;
  parsed.millis = absl::ToUnixMillis(time.pre + absl::Nanoseconds(field('S', 0)));
  return parsed;
}

}  // namespace cowl
