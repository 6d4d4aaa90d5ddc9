#include <algorithm>
#include <array>
#include <charconv>
#include <optional>

#include <absl/strings/ascii.h>

#include "base/text.h"
#include "format/utf8.h"
#include "io/spelling.h"

namespace cowl {
namespace {

constexpr size_t kLongestNumber = 400;

bool AllDigits(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char c) { return absl::ascii_isdigit(c); });
}

/// A number in ASCII, whose marks have yet to be told apart.
struct Figures {
  bool negative = false;
  bool loose = false;
  std::string body;  ///< Digits, '.', ',', and ' ' for every other separator of thousands.
  std::string exponent;
};

std::optional<Figures> FiguresOf(std::string_view text) {
  if (text.size() > kLongestNumber) return std::nullopt;
  Figures figures;
  std::string& body = figures.body;
  while (!text.empty()) {
    char32_t c = TakeCodePoint(text);
    if (c >= U'！' && c <= U'～') c -= U'！' - U'!';  // Full-width forms.
    figures.loose |= c == ' ';
    if (c == U'−' || c == U'–') c = '-';
    if (c == U'\u00A0' || c == U'\u202F' || c == U'\u2009' || c == '\'' || c == U'’') c = ' ';
    if (c >= 0x80) return std::nullopt;
    body += static_cast<char>(c);
  }
  if (body.size() > 2 && body.front() == '(' && body.back() == ')') {
    body = body.substr(1, body.size() - 2);
    figures.negative = figures.loose = true;
  } else if (body.starts_with('-') || body.starts_with('+')) {
    figures.negative = body.front() == '-';
    figures.loose |= !figures.negative;
    body.erase(0, 1);
  } else if (body.ends_with('-')) {
    body.pop_back();
    figures.negative = figures.loose = true;
  }
  if (const size_t e = body.find_first_of("eE"); e != std::string::npos) {
    figures.exponent = body.substr(e);
    body.resize(e);
  }
  if (body.find_first_not_of("0123456789., ") != std::string::npos ||
      body.find_first_of("0123456789") == std::string::npos) {
    return std::nullopt;
  }
  return figures;
}

/// Thousands are in threes or, as in India, in twos before the last three.
bool IsGrouped(std::string_view whole, char separator) {
  const auto groups = Split(whole, separator);
  const size_t middle = groups.size() > 2 ? groups[1].size() : 3;
  if (groups[0].empty() || groups[0].size() > middle || groups[0][0] == '0' || groups.back().size() != 3)
    return false;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (!AllDigits(groups[i]) || (i > 0 && i + 1 < groups.size() && groups[i].size() != middle)) return false;
  }
  return middle == 3 || (middle == 2 && separator == ',');
}

/// The plain form, if the figures make sense with this decimal mark. Otherwise empty.
std::string ReadWith(const Figures& figures, char decimal) {
  const std::string_view body = figures.body;
  const size_t mark = body.find(decimal);
  const std::string_view whole = body.substr(0, mark);
  const std::string_view fraction = mark == std::string_view::npos ? "" : body.substr(mark + 1);
  if (!AllDigits(fraction)) return "";
  const size_t separator = whole.find_first_not_of("0123456789");
  if (separator != std::string_view::npos &&
      (!figures.exponent.empty() || !IsGrouped(whole, whole[separator])))
    return "";
  std::string plain = figures.negative ? "-" : "";
  for (const char c : whole.empty() ? "0" : whole) {
    if (absl::ascii_isdigit(c)) plain += c;
  }
  if (mark != std::string_view::npos) plain.append(".").append(fraction);
  return plain + figures.exponent;
}

bool IsNotFinite(std::string_view word) {
  return word == "NaN" || word == "Infinity" || word == "nan" || word == "inf" || word == "Inf";
}

}  // namespace

Looks PlainNumberLook(std::string_view text) {
  const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
  size_t whole = 0;
  while (whole < digits.size() && absl::ascii_isdigit(digits[whole])) ++whole;
  if (whole == 0) return IsNotFinite(digits) ? look::kNotFinite : look::kText;
  if (whole > 1 && digits[0] == '0') return look::kText;
  if (whole == digits.size()) {
    if (whole < 10) return look::kInteger;
    constexpr int64_t kExact = int64_t{1} << 53;
    const auto integer = ParseInt(text);
    if (!integer) return look::kText;
    if (*integer == static_cast<int32_t>(*integer)) return look::kInteger;
    return *integer < -kExact || *integer > kExact ? look::kLargeInteger : look::kLongInteger;
  }
  if (!absl::ascii_isdigit(digits.back())) return look::kText;
  if (digits[whole] == '.' && AllDigits(digits.substr(whole + 1))) {
    if (digits.size() <= 18) return look::kFraction;
    // No double needs more than 17 digits, so more than that are a decimal's.
    const size_t first = digits.find_first_not_of("0.");
    if (first == std::string_view::npos) return look::kFraction;
    const std::string_view significant = digits.substr(first, digits.find_last_not_of("0.") + 1 - first);
    if (significant.size() - (significant.find('.') == std::string_view::npos ? 0 : 1) > 17)
      return look::kText;
  }
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  return error == std::errc() && end == text.data() + text.size() ? look::kFraction : look::kText;
}

Looks NumberLook(std::string_view text) {
  const Looks plain = PlainNumberLook(text);
  if (plain == look::kFraction) {
    const std::string_view digits = text.substr(text.starts_with('-') ? 1 : 0);
    const size_t point = digits.find('.');
    if (point == std::string_view::npos) return plain;
    const bool may_be_thousands =
        point <= 3 && digits.size() == point + 4 && digits[0] != '0' && AllDigits(digits.substr(point + 1));
    return may_be_thousands ? look::kPointOrThousands : plain | look::kDecimalPoint;
  }
  if (text.size() == 2 && text[0] == '-' && text[1] == '0') return plain | look::kDressed;
  if (plain != look::kText || absl::ascii_isalpha(text[0])) return plain;

  const auto figures = FiguresOf(text);
  if (!figures) return look::kText;
  const std::string by_point = ReadWith(*figures, '.');
  const std::string by_comma = ReadWith(*figures, ',');
  Looks looks = look::kDressed | (figures->loose ? look::kLoose : 0);
  if (!by_point.empty() && !by_comma.empty() && by_point != by_comma) {
    return looks |
           (figures->body.find('.') != std::string::npos ? look::kPointOrThousands : look::kCommaOrThousands);
  }
  if (by_point.empty() && by_comma.empty()) return look::kText;
  if (by_comma.empty()) looks |= look::kDecimalPoint;
  if (by_point.empty())
    looks |= look::kDecimalComma | (figures->body.find(',') == std::string::npos ? look::kLoose : 0);
  return looks | PlainNumberLook(by_point.empty() ? by_comma : by_point);
}

Respelled RespellNumber(std::string_view text, const Spelling& spelling) {
  const auto figures = FiguresOf(text);
  if (!figures) return {.text = std::string(text)};
  std::string ours = ReadWith(*figures, spelling.decimal);
  const std::string other = ReadWith(*figures, spelling.decimal == '.' ? ',' : '.');
  if (other.empty() || ours == other) return {.text = std::move(ours)};
  if (ours.empty()) {
    return {.advice = spelling.decimal == '.' ? "if it has a decimal comma, give --decimal comma"
                                              : "if it has a decimal point, give --decimal point"};
  }
  const bool is_clear =
      figures->body.find('.') != std::string::npos ? spelling.point_is_clear : spelling.comma_is_clear;
  if (is_clear) return {.text = std::move(ours)};
  return {.advice =
              "its mark may separate thousands or decimals, so give --decimal point or --decimal comma"};
}

}  // namespace cowl
