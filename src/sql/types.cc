#include "sql/types.h"

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"
#include "cowl/schema.h"

namespace cowl::sql {
namespace {

TypePtr WiderNumber(const TypePtr& a, const TypePtr& b) {
  if (IsFloating(a) || IsFloating(b)) {
    const auto fits_float = [](const TypePtr& type) { return IsIntegral(type) || Is(type, TypeId::FLOAT); };
    return fits_float(a) && fits_float(b) ? arrow::float32() : arrow::float64();
  }
  if (IsIntegral(a) && IsIntegral(b)) return a->bit_width() > b->bit_width() ? a : b;
  const Digits x = DigitsOf(*a);
  const Digits y = DigitsOf(*b);
  const int scale = std::max(x.scale, y.scale);
  return BoundedDecimal(std::max(x.precision - x.scale, y.precision - y.scale) + scale, scale);
}

/// The reverse of PartsOf.
TypePtr WithParts(const TypePtr& type, const arrow::DataTypeVector& parts) {
  if (Is(type, TypeId::MAP)) return arrow::map(parts[0], parts[1]);
  if (!Is(type, TypeId::STRUCT)) return arrow::list(parts[0]);
  arrow::FieldVector fields;
  for (int i = 0; i < type->num_fields(); ++i)
    fields.push_back(arrow::field(type->field(i)->name(), parts[i]));
  return arrow::struct_(fields);
}

TypePtr WiderNested(const TypePtr& a, const TypePtr& b) {
  if (a->id() != b->id() || a->num_fields() != b->num_fields()) return nullptr;
  arrow::DataTypeVector parts = PartsOf(a);
  const arrow::DataTypeVector others = PartsOf(b);
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i] = WiderType(parts[i], others[i]);
    if (!parts[i]) return nullptr;
  }
  return WithParts(a, parts);
}

std::string NameOfStruct(const TypePtr& type, bool for_duckdb) {
  std::vector<std::string> fields;
  for (const FieldPtr& field : type->fields()) {
    fields.push_back(for_duckdb ? Enclose(field->name(), '"') + " " + DuckName(field->type())
                                : field->name() + ":" + SparkName(field->type()));
  }
  return for_duckdb ? "STRUCT(" + Join(fields, ", ") + ")" : "struct<" + Join(fields, ",") + ">";
}

}  // namespace

TypePtr Timestamp() { return arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"); }
TypePtr LocalTimestamp() { return arrow::timestamp(arrow::TimeUnit::MICRO); }
TypePtr MonthInterval() { return arrow::month_interval(); }
TypePtr DayInterval() { return arrow::day_time_interval(); }
TypePtr TimeInterval() { return arrow::duration(arrow::TimeUnit::MICRO); }

bool IsIntegral(const TypePtr& type) {
  return Is(type, TypeId::INT32) || Is(type, TypeId::INT64) || Is(type, TypeId::INT16) ||
         Is(type, TypeId::INT8);
}

bool IsInterval(const TypePtr& type) {
  return Is(type, TypeId::INTERVAL_MONTHS) || Is(type, TypeId::INTERVAL_DAY_TIME) ||
         Is(type, TypeId::DURATION);
}

bool HasVoid(const TypePtr& type) { return IsVoid(type) || std::ranges::any_of(PartsOf(type), HasVoid); }

arrow::DataTypeVector PartsOf(const TypePtr& type) {
  arrow::DataTypeVector parts;
  for (const FieldPtr& field : (Is(type, TypeId::MAP) ? type->field(0)->type() : type)->fields()) {
    parts.push_back(field->type());
  }
  return parts;
}

Digits DigitsOf(const arrow::DataType& type) {
  if (type.id() == TypeId::DECIMAL128) {
    const auto& decimal = static_cast<const arrow::DecimalType&>(type);
    return {decimal.precision(), decimal.scale()};
  }
  const int bits = type.bit_width();
  return {bits == 64 ? 20 : bits == 32 ? 10 : bits == 16 ? 5 : 3, 0};
}

TypePtr BoundedDecimal(int precision, int scale) {
  return arrow::decimal128(std::min(precision, kMaxPrecision), std::min(scale, kMaxPrecision));
}

TypePtr AdjustedDecimal(int precision, int scale) {
  if (precision <= kMaxPrecision) return arrow::decimal128(precision, scale);
  return arrow::decimal128(kMaxPrecision, std::max(kMaxPrecision - (precision - scale), std::min(scale, 6)));
}

TypePtr WiderType(const TypePtr& a, const TypePtr& b) {
  if (IsVoid(b) || a->Equals(b)) return a;
  if (IsVoid(a)) return b;
  if (IsNested(a) || IsNested(b)) return WiderNested(a, b);
  if (IsNumeric(a) && IsNumeric(b)) return WiderNumber(a, b);
  if (IsDatetime(a) && IsDatetime(b)) return IsDate(a) ? b : IsDate(b) ? a : Timestamp();
  if (IsInterval(a) && IsInterval(b)) return a->bit_width() == b->bit_width() ? TimeInterval() : nullptr;
  const TypePtr& other = IsString(a) ? b : a;
  const bool as_text = (IsString(a) || IsString(b)) && (IsNumeric(other) || IsDatetime(other));
  return as_text ? arrow::utf8() : nullptr;
}

TypePtr ComparisonType(const TypePtr& a, const TypePtr& b) {
  if (IsString(a) == IsString(b) || IsVoid(a) || IsVoid(b)) return WiderType(a, b);
  const TypePtr& other = IsString(a) ? b : a;
  if (IsNested(other) || IsInterval(other)) return nullptr;
  return IsDecimal(other) ? arrow::float64() : other;
}

Result<TypePtr> SqlType(const TypePtr& stored) {
  switch (stored->id()) {
    case TypeId::LIST:
    case TypeId::MAP:
    case TypeId::STRUCT: {
      arrow::DataTypeVector parts = PartsOf(stored);
      if (parts.empty()) break;
      for (TypePtr& part : parts) {
        ARROW_ASSIGN_OR_RAISE(part, SqlType(part));
      }
      return WithParts(stored, parts);
    }
    case TypeId::TIMESTAMP:
      return static_cast<const arrow::TimestampType&>(*stored).timezone().empty() ? LocalTimestamp()
                                                                                  : Timestamp();
    case TypeId::UINT8:
      return arrow::int16();
    case TypeId::UINT16:
    case TypeId::TIME32:
      return arrow::int32();
    case TypeId::UINT32:
    case TypeId::TIME64:
      return arrow::int64();
    case TypeId::UINT64:
      return arrow::decimal128(20, 0);
    case TypeId::BINARY:
    case TypeId::FIXED_SIZE_BINARY:
      return arrow::binary();
    default:
      if (IsNumeric(stored) || IsString(stored) || IsDate(stored) || IsVoid(stored) ||
          Is(stored, TypeId::BOOL)) {
        return stored;
      }
  }
  return Unsupported("SQL has no type for ", stored->ToString());
}

TypePtr PhysicalType(const TypePtr& type) {
  if (IsVoid(type) || Is(type, TypeId::INTERVAL_MONTHS)) return arrow::int32();
  if (IsInterval(type)) return arrow::int64();
  if (!IsNested(type)) return type;
  arrow::DataTypeVector parts = PartsOf(type);
  std::ranges::transform(parts, parts.begin(), PhysicalType);
  return WithParts(type, parts);
}

std::string SparkName(const TypePtr& type) {
  const arrow::DataTypeVector parts = PartsOf(type);
  switch (type->id()) {
    case TypeId::NA:
      return "void";
    case TypeId::INTERVAL_MONTHS:
      return "interval year to month";
    case TypeId::INTERVAL_DAY_TIME:
      return "interval day";
    case TypeId::DURATION:
      return "interval day to second";
    case TypeId::LIST:
      return "array<" + SparkName(parts[0]) + ">";
    case TypeId::MAP:
      return "map<" + SparkName(parts[0]) + "," + SparkName(parts[1]) + ">";
    case TypeId::STRUCT:
      return NameOfStruct(type, /*for_duckdb=*/false);
    default:
      return TypeName(*type);
  }
}

std::string DuckName(const TypePtr& type) {
  const arrow::DataTypeVector parts = PartsOf(type);
  if (IsVoid(type) || IsInterval(type)) return DuckName(PhysicalType(type));
  switch (type->id()) {
    case TypeId::LIST:
      return DuckName(parts[0]) + "[]";
    case TypeId::MAP:
      return "MAP(" + DuckName(parts[0]) + ", " + DuckName(parts[1]) + ")";
    case TypeId::STRUCT:
      return NameOfStruct(type, /*for_duckdb=*/true);
    case TypeId::TIMESTAMP:
      return "timestamp";
    default:
      // DuckDB knows the rest by Spark's names.
      return TypeName(*type);
  }
}

std::string Enclose(std::string_view text, char quote) {
  std::string enclosed(1, quote);
  for (const char c : text) enclosed.append(c == quote ? 2 : 1, c);
  return enclosed + quote;
}

std::string SparkString(std::string_view text) {
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' || c == '\\' ? "\\" : "") += c;
  return quoted + "'";
}

}  // namespace cowl::sql
