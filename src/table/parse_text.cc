#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <limits>

#include <arrow/array/array_binary.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>

#include "base/errors.h"
#include "base/text.h"
#include "cowl/schema.h"
#include "table/time_text.h"
#include "table/value_text.h"

namespace cowl {
namespace {

std::string_view TakeDigitRun(std::string_view& text) {
  size_t count = 0;
  while (count < text.size() && IsDigit(text[count])) ++count;
  const std::string_view digits = text.substr(0, count);
  text.remove_prefix(count);
  return digits;
}

template <typename Real>
std::optional<Real> ParseReal(std::string_view text) {
  text = Trim(text);
  if (!text.starts_with("+-")) TakeChar(text, '+');
  Real value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::optional<bool> ParseBool(std::string_view text) {
  const std::string word = Lower(Trim(text));
  if (word == "true" || word == "t" || word == "yes" || word == "y" || word == "1") return true;
  if (word == "false" || word == "f" || word == "no" || word == "n" || word == "0") return false;
  return std::nullopt;
}

template <typename Int>
std::optional<Int> Narrow(std::optional<Int128> value) {
  if (!value || *value < std::numeric_limits<Int>::min() || *value > std::numeric_limits<Int>::max()) {
    return std::nullopt;
  }
  return static_cast<Int>(*value);
}

template <typename Int>
std::optional<Int> ParseInteger(std::string_view text, Rounding rounding) {
  if (const auto plain = ParseInt(text)) return Narrow<Int>(*plain);
  return Narrow<Int>(ParseScaled(text, 0, rounding));
}

/// In units of a date or timestamp type.
std::optional<Int128> ParseUnits(std::string_view text, const arrow::DataType& type, Rounding rounding) {
  const auto nanos = ParseTime(text, type.id() == arrow::Type::DATE32);
  const Int128 unit = NanosPerUnit(type);
  if (!nanos) return std::nullopt;
  const Int128 units = FloorDivide(*nanos, unit);
  return rounding == Rounding::kRefuse && units * unit != *nanos ? std::nullopt : std::optional(units);
}

Status TextMisfit(const arrow::StringArray& text, int64_t row, const arrow::DataType& type) {
  return BadRow(row, Quoted(text.GetView(row)) + " does not fit the type " + TypeName(type));
}

template <typename Parse>
Result<ArrayPtr> ParseEach(const arrow::StringArray& text, const TypePtr& type, const Parse& parse) {
  using Value = decltype(parse(""))::value_type;
  const int64_t length = text.length();
  ARROW_ASSIGN_OR_RAISE(BufferPtr values, arrow::AllocateBuffer(length * sizeof(Value)));
  for (int64_t row = 0; row < length; ++row) {
    const std::optional<Value> value = text.IsValid(row) ? parse(text.GetView(row)) : Value{};
    if (!value) return TextMisfit(text, row, *type);
    std::memcpy(values->mutable_data() + (row * sizeof(Value)), &*value, sizeof(Value));
  }
  ARROW_ASSIGN_OR_RAISE(BufferPtr validity, ValidityFromZero(text));
  return arrow::MakeArray(arrow::ArrayData::Make(type, length, {validity, values}, text.null_count()));
}

Result<ArrayPtr> ParseBools(const arrow::StringArray& text) {
  arrow::BooleanBuilder builder;
  for (int64_t row = 0; row < text.length(); ++row) {
    const auto value = text.IsValid(row) ? ParseBool(text.GetView(row)) : std::nullopt;
    if (text.IsValid(row) && !value) return TextMisfit(text, row, *arrow::boolean());
    ARROW_RETURN_NOT_OK(value ? builder.Append(*value) : builder.AppendNull());
  }
  return builder.Finish();
}

}  // namespace

Int128 FloorDivide(Int128 value, Int128 divisor) { return (value / divisor) - (value % divisor < 0 ? 1 : 0); }

Int128 NanosPerUnit(const arrow::DataType& type) {
  if (type.id() == arrow::Type::DATE32) return kNanosPerDay;
  if (type.id() == arrow::Type::DATE64) return 1'000'000;
  return PowerOfTen(9 - (3 * static_cast<const arrow::TimestampType&>(type).unit()));
}

std::optional<Int128> ParseScaled(std::string_view text, int scale, Rounding rounding) {
  text = Trim(text);
  const bool negative = TakeSign(text);
  const std::string_view whole = TakeDigitRun(text);
  const std::string_view fraction = TakeChar(text, '.') ? TakeDigitRun(text) : "";
  int64_t exponent = 0;
  if (TakeChar(text, 'e') || TakeChar(text, 'E')) {
    const bool down = TakeSign(text);
    const auto size = TakeDigits(text, 4);
    if (!size) return std::nullopt;
    exponent = down ? -*size : *size;
  }
  const int64_t count = std::ssize(whole) + std::ssize(fraction);
  if (!text.empty() || count == 0) return std::nullopt;
  const auto digit = [&](int64_t i) {
    if (i < 0 || i >= count) return 0;
    return (i < std::ssize(whole) ? whole[i] : fraction[i - whole.size()]) - '0';
  };

  const int64_t kept = std::ssize(whole) + exponent + scale;
  Int128 value = 0;
  for (int64_t i = 0; i < kept; ++i) {
    if (value >= PowerOfTen(kMaxDigits - 1)) return std::nullopt;
    value = (value * 10) + digit(i);
  }
  if (rounding == Rounding::kHalfUp && digit(kept) >= 5) ++value;
  for (int64_t i = std::max<int64_t>(kept, 0); rounding == Rounding::kRefuse && i < count; ++i) {
    if (digit(i) != 0) return std::nullopt;
  }
  return negative ? -value : value;
}

std::optional<double> ParseDouble(std::string_view text) { return ParseReal<double>(text); }

std::optional<Int128> ParseTime(std::string_view text, bool ignore_zone) {
  text = Trim(text);
  const bool before_zero = TakeSign(text);
  const size_t length = text.size();
  const int64_t year = TakeDigits(text, 7).value_or(0);
  if (length - text.size() < 4) return std::nullopt;
  // A missing part is -1, which CivilTime refuses.
  const auto part = [&](char separator) {
    return TakeChar(text, separator) ? TakeDigits(text, 2).value_or(-1) : -1;
  };
  const int64_t month = part('-');
  const int64_t day = part('-');
  const bool has_time = text.starts_with(' ') || text.starts_with('T');
  const int64_t hour = has_time ? part(text.front()) : 0;
  const int64_t minute = has_time ? part(':') : 0;
  const int64_t second = has_time && text.starts_with(':') ? part(':') : 0;
  const auto nanos = has_time && TakeChar(text, '.') ? TakeFraction(text, 9) : 0;
  const auto civil = CivilTime(before_zero ? -year : year, month, day, hour, minute, second);
  if (!civil || !nanos || (!has_time && !text.empty())) return std::nullopt;

  int64_t seconds = *civil - absl::CivilSecond(1970);
  text = Trim(text);
  if (std::string_view rest = text; const auto offset = TakeOffset(rest)) {
    if (!rest.empty()) return std::nullopt;
    if (!ignore_zone) seconds -= *offset;
  } else if (!text.empty()) {
    const auto zone = FindZone(text);
    if (!zone) return std::nullopt;
    if (!ignore_zone) seconds = absl::ToUnixSeconds(zone->At(*civil).pre);
  }
  return (Int128{seconds} * 1'000'000'000) + *nanos;
}

Result<ArrayPtr> ParseText(const arrow::StringArray& text, const TypePtr& type, Rounding rounding) {
  using Text = std::string_view;
  switch (type->id()) {
    case arrow::Type::BOOL:
      return ParseBools(text);
    case arrow::Type::INT32:
      return ParseEach(text, type, [&](Text value) { return ParseInteger<int32_t>(value, rounding); });
    case arrow::Type::INT64:
      return ParseEach(text, type, [&](Text value) { return ParseInteger<int64_t>(value, rounding); });
    case arrow::Type::FLOAT:
      return ParseEach(text, type, ParseReal<float>);
    case arrow::Type::DOUBLE:
      return ParseEach(text, type, ParseReal<double>);
    case arrow::Type::DATE32:
      return ParseEach(text, type,
                       [&](Text value) { return Narrow<int32_t>(ParseUnits(value, *type, rounding)); });
    case arrow::Type::TIMESTAMP:
      return ParseEach(text, type,
                       [&](Text value) { return Narrow<int64_t>(ParseUnits(value, *type, rounding)); });
    case arrow::Type::DECIMAL128: {
      const auto& decimal = static_cast<const arrow::DecimalType&>(*type);
      const Int128 limit = PowerOfTen(decimal.precision());
      return ParseEach(text, type, [&](Text value) {
        const auto scaled = ParseScaled(value, decimal.scale(), rounding);
        return scaled && *scaled < limit && *scaled > -limit ? scaled : std::nullopt;
      });
    }
    default:
      return InvalidInput("text cannot become ", TypeName(*type));
  }
}

}  // namespace cowl
