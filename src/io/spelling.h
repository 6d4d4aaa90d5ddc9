#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The ways in which people and programs spell numbers, times and null.

namespace cowl {

enum class DateStyle : uint8_t {
  kUnknown,
  kDayFirst,
  kMonthFirst,
  kYearFirst,
  kExcel,
  kUnix,
  kUnixMillis,
  kUnixMicros
};

/// What the values of a column have shown. Sets of them are joined with `|`.
using Looks = uint32_t;
namespace look {

// What a value is.
inline constexpr Looks kBoolean = 1 << 0;
inline constexpr Looks kInteger = 1 << 1;
inline constexpr Looks kLongInteger = 1 << 2;   ///< One that needs 64 bits.
inline constexpr Looks kLargeInteger = 1 << 3;  ///< One that a double would round.
inline constexpr Looks kFraction = 1 << 4;
inline constexpr Looks kNotFinite = 1 << 5;
inline constexpr Looks kDate = 1 << 6;
inline constexpr Looks kTimestamp = 1 << 7;
inline constexpr Looks kText = 1 << 8;
inline constexpr Looks kList = 1 << 9;
inline constexpr Looks kObject = 1 << 10;
inline constexpr Looks kPointOrThousands = 1 << 11;  ///< 1.234
inline constexpr Looks kCommaOrThousands = 1 << 12;  ///< 1,234
inline constexpr Looks kKinds = (1 << 13) - 1;
inline constexpr Looks kIntegers = kInteger | kLongInteger | kLargeInteger;
inline constexpr Looks kNumbers = kIntegers | kFraction | kNotFinite | kPointOrThousands | kCommaOrThousands;

// How it is written.
inline constexpr Looks kDecimalPoint = 1 << 13;
inline constexpr Looks kDecimalComma = 1 << 14;
inline constexpr Looks kDressed = 1 << 15;  ///< A number with more than digits, a minus and a point.
inline constexpr Looks kLoose = 1 << 16;    ///< One that may as well be a telephone number or a version.
inline constexpr Looks kDayFirst = 1 << 17;
inline constexpr Looks kMonthFirst = 1 << 18;
inline constexpr Looks kDayOrMonth = 1 << 19;
inline constexpr Looks kNullWord = 1 << 20;
inline constexpr Looks kSqlNull = 1 << 21;  ///< That word is NULL or null, without quotes.
inline constexpr Looks kPadded = 1 << 22;
inline constexpr Looks kQuoted = 1 << 23;
inline constexpr Looks kBare = 1 << 24;

}  // namespace look

/// How to read one column of one file.
struct Spelling {
  char decimal = '.';
  bool point_is_clear = true;   ///< Whether 1.234 may be read by `decimal`.
  bool comma_is_clear = false;  ///< Likewise for 1,234.
  DateStyle dates = DateStyle::kUnknown;
  bool sql_null_in_text = false;      ///< Whether a bare NULL is null in a text column.
  bool quoted_empty_is_null = false;  ///< As it is where every cell has quotes.
};

std::string_view TrimSpaces(std::string_view text);
/// Without spaces of any kind at its ends. It is TrimSpaces, after a quick look.
[[gnu::always_inline]] inline std::string_view TrimAll(std::string_view text) {
  const auto is_plain = [](char c) { return static_cast<uint8_t>(c - '!') <= '~' - '!'; };
  return text.empty() || (is_plain(text.front()) && is_plain(text.back())) ? text : TrimSpaces(text);
}
inline bool IsSqlNull(std::string_view text) {
  return text.size() == 4 && (text == "NULL" || text == "null");
}
/// NULL, NA, n/a, None, \N and the like.
bool IsNullWord(std::string_view text);

/// For a trimmed value that is not empty. `dates` is what the user has said.
Looks LookOf(std::string_view text, DateStyle dates);
/// For a number in the form that JSON has, or else kText.
Looks PlainNumberLook(std::string_view text);

/// A value in the form that ParseText takes or, if that is empty, any advice for the message.
struct Respelled {
  std::string text;
  std::string_view advice;
};
Respelled RespellNumber(std::string_view text, const Spelling& spelling);
Respelled RespellTime(std::string_view text, DateStyle style);
/// The quick way for the commonest form: a date, or a time with at most six decimals and any offset.
std::optional<int64_t> ParseIsoMicros(std::string_view text);

// The parts of LookOf, in spell_numbers.cc and spell_times.cc.
Looks NumberLook(std::string_view text);
Looks TimeLook(std::string_view text, DateStyle style);

}  // namespace cowl
