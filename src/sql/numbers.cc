#include "sql/numbers.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/text.h"
#include "sql/unicode.h"
#include "table/time_text.h"

namespace cowl::sql {
namespace {

/// Whether a magnitude goes up when digits are dropped. `against_half` is the sign of their value less a
/// half.
bool RoundsAway(Rounding rounding, bool negative, bool inexact, int against_half, bool odd) {
  switch (rounding) {
    case Rounding::kHalfUp:
      return against_half >= 0;
    case Rounding::kHalfEven:
      return against_half > 0 || (against_half == 0 && odd);
    case Rounding::kFloor:
      return inexact && negative;
    case Rounding::kCeiling:
      return inexact && !negative;
    default:
      return false;
  }
}

/// A number as `digits` times ten to the `exponent`.
struct Scientific {
  bool negative = false;
  std::string digits;
  int64_t exponent = 0;
};

std::optional<Scientific> ParseScientific(std::string_view text) {
  Scientific number{.negative = TakeSign(text)};
  if (const size_t e = text.find_first_of("eE"); e != std::string_view::npos) {
    std::string_view power = text.substr(e + 1);
    const bool negative = TakeSign(power);
    if (power.empty() || power.size() > 9 || !std::ranges::all_of(power, IsDigit)) return std::nullopt;
    number.exponent = ParseInt(power).value_or(0) * (negative ? -1 : 1);
    text = text.substr(0, e);
  }
  number.digits = text;
  if (const size_t point = text.find('.'); point != std::string_view::npos) {
    number.digits.erase(point, 1);
    number.exponent -= static_cast<int64_t>(text.size() - point - 1);
  }
  if (number.digits.empty() || !std::ranges::all_of(number.digits, IsDigit)) return std::nullopt;
  number.digits.erase(0, number.digits.find_first_not_of('0'));
  return number;
}

}  // namespace

bool FitsBits(Int128 value, int bits) {
  const Int128 limit = Int128{1} << (bits - 1);
  return value >= -limit && value < limit;
}

Int128 DropDigits(Int128 value, int digits, Rounding rounding) {
  if (digits == 0) return value;
  const bool negative = value < 0;
  const Int128 magnitude = negative ? -value : value;
  Int128 kept = 0;
  Int128 rest = magnitude;
  int against_half = -1;
  if (digits <= kMaxDigits) {
    const Int128 half = PowerOfTen(digits) / 2;
    kept = magnitude / PowerOfTen(digits);
    rest = magnitude % PowerOfTen(digits);
    against_half = rest < half ? -1 : rest > half ? 1 : 0;
  }
  if (RoundsAway(rounding, negative, rest != 0, against_half, kept % 2 != 0)) ++kept;
  return negative ? -kept : kept;
}

std::optional<Int128> ParseDecimal(std::string_view text, int precision, int scale, Rounding rounding) {
  const auto number = ParseScientific(TrimControls(text));
  if (!number) return std::nullopt;
  const std::string& digits = number->digits;
  if (digits.empty()) return 0;
  const auto size = static_cast<int64_t>(digits.size());
  const int64_t kept = size + number->exponent + scale;
  if (kept > precision) return std::nullopt;
  Int128 value = 0;
  for (int64_t i = 0; i < kept; ++i) value = value * 10 + (i < size ? digits[i] - '0' : 0);
  if (kept < size) {
    std::string_view rest = std::string_view(digits).substr(std::max<int64_t>(kept, 0));
    rest = rest.substr(0, rest.find_last_not_of('0') + 1);
    const int against_half = kept < 0 ? -1 : rest.compare("5");
    if (RoundsAway(rounding, number->negative, !rest.empty(), against_half, value % 2 != 0)) ++value;
  }
  if (!FitsDigits(value, precision)) return std::nullopt;
  return number->negative ? -value : value;
}

std::optional<double> ParseDouble(std::string_view text) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  text = TrimControls(text);
  const double sign = TakeSign(text) ? -1 : 1;
  if (EqualsIgnoreCase(text, "nan")) return std::numeric_limits<double>::quiet_NaN();
  if (EqualsIgnoreCase(text, "inf") || EqualsIgnoreCase(text, "infinity")) return sign * kInfinity;
  if (text.empty() || !(IsDigit(text[0]) || text[0] == '.')) return std::nullopt;
  if (std::string_view("dDfF").find(text.back()) != std::string_view::npos) text.remove_suffix(1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (end != text.data() + text.size() || error == std::errc::invalid_argument) return std::nullopt;
  if (error == std::errc::result_out_of_range)
    value = text.find('-') == std::string_view::npos ? kInfinity : 0;
  return sign * value;
}

std::optional<std::string> ParseHex(std::string_view text) {
  const std::string padded = std::string(text.size() % 2, '0').append(text);
  std::string bytes;
  for (const char* at = padded.data(); at < padded.data() + padded.size(); at += 2) {
    uint8_t byte = 0;
    if (std::from_chars(at, at + 2, byte, 16).ptr != at + 2) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

std::string FormatDecimal(Int128 unscaled, int scale) {
  std::string text;
  for (Int128 rest = unscaled; rest != 0 || std::ssize(text) <= scale; rest /= 10) {
    text += static_cast<char>('0' + std::abs(static_cast<int>(rest % 10)));
  }
  if (scale > 0) text.insert(scale, ".");
  if (unscaled < 0) text += '-';
  std::ranges::reverse(text);
  return text;
}

std::string GroupThousands(std::string number) {
  for (size_t at = std::min(number.find('.'), number.size()); at > 3 && IsDigit(number[at - 4]); at -= 3) {
    number.insert(at - 3, ",");
  }
  return number;
}

}  // namespace cowl::sql
