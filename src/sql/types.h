#pragma once

#include <string>
#include <string_view>

#include <arrow/type.h>

#include "base/arrays.h"
#include "base/errors.h"

/// Spark's types, as Arrow's, and the rules by which two of them meet.
namespace cowl::sql {

using TypeId = arrow::Type;

inline constexpr int kMaxPrecision = 38;

TypePtr Timestamp();
TypePtr LocalTimestamp();
/// Counts months.
TypePtr MonthInterval();
/// These two count microseconds. A date plus the first is a date, and plus the second a timestamp.
TypePtr DayInterval();
TypePtr TimeInterval();

using cowl::Is;
inline bool Is(const TypePtr& type, TypeId::type id) { return type->id() == id; }
inline bool IsVoid(const TypePtr& type) { return Is(type, TypeId::NA); }
inline bool IsString(const TypePtr& type) { return Is(type, TypeId::STRING); }
inline bool IsDecimal(const TypePtr& type) { return Is(type, TypeId::DECIMAL128); }
inline bool IsDate(const TypePtr& type) { return Is(type, TypeId::DATE32); }
inline bool IsDatetime(const TypePtr& type) { return IsDate(type) || Is(type, TypeId::TIMESTAMP); }
inline bool IsFloating(const TypePtr& type) { return Is(type, TypeId::FLOAT) || Is(type, TypeId::DOUBLE); }
inline bool IsNested(const TypePtr& type) { return type->num_fields() > 0; }
bool IsIntegral(const TypePtr& type);
inline bool IsExact(const TypePtr& type) { return IsIntegral(type) || IsDecimal(type); }
inline bool IsNumeric(const TypePtr& type) { return IsExact(type) || IsFloating(type); }
bool IsInterval(const TypePtr& type);
bool HasVoid(const TypePtr& type);

/// The element of an array; the key and the value of a map; the fields of a struct.
arrow::DataTypeVector PartsOf(const TypePtr& type);

struct Digits {
  int precision = 0;
  int scale = 0;
};
/// Of a decimal, or of the decimal that holds any value of an integral type.
Digits DigitsOf(const arrow::DataType& type);
/// Cuts each to 38.
TypePtr BoundedDecimal(int precision, int scale);
/// As Spark fits the result of arithmetic into 38 digits: it gives up fractional digits, down to 6.
TypePtr AdjustedDecimal(int precision, int scale);

/// The type that both widen to, as in CASE or UNION, where string is the widest. Null if there is none.
TypePtr WiderType(const TypePtr& a, const TypePtr& b);
/// The type in which two values are compared, where a string takes the other's type. Null if there is none.
TypePtr ComparisonType(const TypePtr& a, const TypePtr& b);

/// The type that SQL sees for a column of a table or a file: all is nullable, and times are microseconds.
Result<TypePtr> SqlType(const TypePtr& stored);
/// The type in which DuckDB holds values: void and intervals are integers.
TypePtr PhysicalType(const TypePtr& type);

std::string SparkName(const TypePtr& type);
std::string DuckName(const TypePtr& type);

/// In quotes, with any quote inside doubled.
std::string Enclose(std::string_view text, char quote);
/// As a string of Spark's, which escapes with backslashes.
std::string SparkString(std::string_view text);

}  // namespace cowl::sql
