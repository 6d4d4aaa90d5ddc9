#include <algorithm>
#include <array>

#include <arrow/util/basic_decimal.h>

#include "base/errors.h"
#include "sql/calendar.h"
#include "sql/functions.h"

namespace cowl::sql {
namespace {

using Int256 = arrow::BasicDecimal256;

Int256 Widen(Int128 value) {
  return Int256(arrow::BasicDecimal128(static_cast<int64_t>(value >> 64), static_cast<uint64_t>(value)));
}

Int256 Scaled(Int128 value, int digits) { return Widen(value).IncreaseScaleBy(digits); }

/// Rounds half up to the result's scale.
void SetWide(Row& row, Int256 value, int scale) {
  const auto [precision, result_scale] = row.result_digits();
  value = value.ReduceScaleBy(scale - result_scale, /*round=*/true);
  const auto words = value.little_endian_array();
  if (value.FitsInPrecision(precision)) row.SetExact(Int128{static_cast<int64_t>(words[1])} << 64 | words[0]);
}

void AddWide(Row& row) {
  const int scale = std::max(row.scale(0), row.scale(1));
  SetWide(row, Scaled(row.Exact(0), scale - row.scale(0)) + Scaled(row.Exact(1), scale - row.scale(1)),
          scale);
}

[[gnu::always_inline]] inline void MultiplyDecimals(Row& row) {
  const int scale = row.scale(0) + row.scale(1);
  const Int128 a = row.Exact(0);
  const Int128 b = row.Exact(1);
  if (a != static_cast<int64_t>(a) || b != static_cast<int64_t>(b))
    return SetWide(row, Widen(a) * Widen(b), scale);
  const int excess = scale - row.result_digits().scale;
  row.SetDecimal(excess == 0 ? a * b : DropDigits(a * b, excess, Rounding::kHalfUp));
}

void Divide(Row& row) {
  if (row.Exact(1) == 0) return;
  // One digit more than the result has, to round by.
  const int scale = row.result_digits().scale + 1;
  const int shift = scale + row.scale(1) - row.scale(0);
  // A dividend too large to shift gives a quotient too large for any decimal.
  if (shift > kMaxPrecision && !Widen(row.Exact(0)).FitsInPrecision(std::max(1, 2 * kMaxPrecision - shift)))
    return;
  SetWide(row, Scaled(row.Exact(0), std::max(shift, 0)) / Scaled(row.Exact(1), std::max(-shift, 0)), scale);
}

/// Beside a decimal, an integer literal counts only for the digits that it has.
Value AsDecimal(Translation& t, const Value& value) {
  if (IsDecimal(value.type)) return value;
  const int digits = value.literal
                         ? static_cast<int>(value.literal->size()) - (value.literal->starts_with('-') ? 1 : 0)
                         : DigitsOf(*value.type).precision;
  return Cast(t, value, arrow::decimal128(digits, 0));
}

Value DecimalArithmetic(Translation& t, char op, const Value& a, const Value& b) {
  const auto [p1, s1] = DigitsOf(*a.type);
  const auto [p2, s2] = DigitsOf(*b.type);
  if (op == '*')
    return t.Call("multiply", Row::Inlined<MultiplyDecimals>, {a, b}, AdjustedDecimal(p1 + p2 + 1, s1 + s2));
  if (op == '/') {
    const int scale = std::max(6, s1 + p2 + 1);
    return DivideDecimals(t, a, b, AdjustedDecimal(p1 - s1 + s2 + scale, scale));
  }
  const int scale = std::max(s1, s2);
  if (op == '%') {
    const TypePtr wide = WiderType(a.type, b.type);
    return t.ApplyAs("$0 % $1", {Cast(t, a, wide), Cast(t, b, wide)},
                     AdjustedDecimal(std::min(p1 - s1, p2 - s2) + scale, scale));
  }
  const int precision = std::max(p1 - s1, p2 - s2) + scale + 1;
  const TypePtr type = AdjustedDecimal(precision, scale);
  if (precision > kMaxPrecision)
    return t.Call("add", AddWide, {a, op == '-' ? t.Apply("-$0", {b}, b.type) : b}, type);
  // Within 64 bits DuckDB widens the operands as Spark does, and spares the check of a cast.
  const Values operands = precision <= 18 ? Values{a, b} : Values{Cast(t, a, type), Cast(t, b, type)};
  return t.ApplyAs(op == '+' ? "$0 + $1" : "$0 - $1", operands, type);
}

Value IntegerArithmetic(Translation& t, char op, const Values& args) {
  const TypePtr& type = args[0].type;
  // The least integer modulo -1 would overflow.
  if (op == '%') return t.ApplyAs("$0 % CASE WHEN $1 = -1 THEN 1 ELSE $1 END", args, type);
  if (!Is(type, TypeId::INT64))
    return Wrap(t, t.Apply(std::string("$0::bigint ") + op + " $1", args, type), type);
  if (op == '+')
    return t.Call("add", [](Row& row) { row.SetExact(row.Exact(0) + row.Exact(1)); }, args, type);
  if (op == '-')
    return t.Call("subtract", [](Row& row) { row.SetExact(row.Exact(0) - row.Exact(1)); }, args, type);
  return t.Call("multiply", [](Row& row) { row.SetExact(row.Exact(0) * row.Exact(1)); }, args, type);
}

/// `time` plus an interval or a number of days.
Value Shift(Translation& t, const Value& time, const Value& amount) {
  if (IsString(time.type)) return Cast(t, Shift(t, Cast(t, time, Timestamp()), amount), time.type);
  if (IsIntegral(amount.type)) return t.Apply("$0 + $1::int", {time, amount}, time.type);
  const Value start = IsDate(time.type) ? Cast(t, time, Timestamp()) : time;
  const Native by_months = [](Row& row) { row.SetExact(AddMonths(row.Int(0), row.Int(1))); };
  const Value end = Is(amount.type, TypeId::INTERVAL_MONTHS)
                        ? t.Call("shift", by_months, {start, amount}, start.type)
                        : t.Apply("$0 + to_microseconds($1)", {start, amount}, start.type);
  return Is(amount.type, TypeId::DURATION) ? end : Cast(t, end, time.type);
}

std::optional<Value> TimeArithmetic(Translation& t, char op, Value a, Value b) {
  const bool additive = op == '+' || op == '-';
  if ((op == '+' && (IsDatetime(b.type) || IsString(b.type))) || (op == '*' && IsInterval(b.type)))
    std::swap(a, b);
  if (additive && ((IsDate(a.type) && IsIntegral(b.type)) ||
                   ((IsDatetime(a.type) || IsString(a.type)) && IsInterval(b.type)))) {
    return Shift(t, a, op == '-' ? t.Apply("-$0", {b}, b.type) : b);
  }
  const TypePtr common = ComparisonType(a.type, b.type);
  if (op == '-' && common && IsDatetime(common)) {
    return t.Apply("epoch_us($0) - epoch_us($1)", {Cast(t, a, common), Cast(t, b, common)},
                   IsDate(common) ? DayInterval() : TimeInterval());
  }
  if (IsVoid(a.type) || IsVoid(b.type)) return NullOf(common);
  if (additive && common && IsInterval(common))
    return t.Apply(op == '+' ? "$0 + $1" : "$0 - $1", {a, b}, common);
  if (op == '/' && common && IsInterval(common))
    return t.Apply("$0 / nullif($1, 0)", {a, b}, arrow::float64());
  if (!IsInterval(a.type) || !IsNumeric(b.type) || additive || op == '%') return std::nullopt;
  return t.ApplyAs(op == '*' ? "round($0 * $1)" : "round($0 / $1)", {a, b},
                   Is(a.type, TypeId::INTERVAL_MONTHS) ? a.type : TimeInterval());
}

Value Arithmetic(Translation& t, char op, Values& args) {
  Value& a = args[0];
  Value& b = args[1];
  const auto refuse = [&] {
    return t.Fail(
        InvalidInput("'", op, "' does not take (", SparkName(a.type), ", ", SparkName(b.type), ")"));
  };
  if (std::ranges::any_of(args, [](const Value& v) { return IsDatetime(v.type) || IsInterval(v.type); })) {
    const std::optional<Value> result = TimeArithmetic(t, op, a, b);
    return result ? *result : refuse();
  }
  if (IsVoid(a.type)) a = Cast(t, a, IsNumeric(b.type) ? b.type : arrow::float64());
  if (IsString(a.type)) a = Cast(t, a, arrow::float64());
  if (IsVoid(b.type) || IsString(b.type)) b = Cast(t, b, IsVoid(b.type) ? a.type : arrow::float64());
  if (!IsNumeric(a.type) || !IsNumeric(b.type)) return refuse();
  const TypePtr wider = WiderType(a.type, b.type);
  if (IsDecimal(wider)) return DecimalArithmetic(t, op, AsDecimal(t, a), AsDecimal(t, b));
  const TypePtr type = op == '/' ? arrow::float64() : wider;
  for (Value& arg : args) arg = Cast(t, arg, type);
  if (IsIntegral(type)) return IntegerArithmetic(t, op, args);
  const bool divides = op == '/' || op == '%';
  return t.ApplyAs(std::string("$0 ") + op + (divides ? " CASE WHEN $1 <> 0 THEN $1 END" : " $1"), args,
                   type);
}

template <char kOp>
Value Arithmetic(Translation& t, Values& args) {
  return Arithmetic(t, kOp, args);
}

Value Negate(Translation& t, Values& args) {
  const TypePtr& type = args[0].type;
  if (IsIntegral(type)) return IntegerArithmetic(t, '-', {Literal(type, "0"), args[0]});
  if (!IsNumeric(type) && !IsInterval(type))
    return t.Fail(InvalidInput("'-' does not take ", SparkName(type)));
  return t.Apply("-$0", args, type);
}

Value WholeQuotient(Translation& t, Values& args) {
  const TypePtr type = Unify(t, args);
  if (!IsExact(type)) return t.Fail(InvalidInput("'div' does not take ", SparkName(type)));
  const Native divide = [](Row& row) {
    if (row.Exact(1) != 0) row.SetExact(row.Exact(0) / row.Exact(1));
  };
  return t.Call("div", divide, args, arrow::int64());
}

/// Casts both to the type in which they are compared.
void MakeComparable(Translation& t, Value& a, Value& b) {
  const TypePtr type = ComparisonType(a.type, b.type);
  if (!type || Is(type, TypeId::MAP)) {
    t.Fail(InvalidInput("cannot compare ", SparkName(a.type), " with ", SparkName(b.type)));
    return;
  }
  a = Cast(t, a, type);
  b = Cast(t, b, type);
}

Value Compare(Translation& t, std::string_view pattern, Values& args) {
  MakeComparable(t, args[0], args[1]);
  return t.Apply(pattern, {Sortable(t, args[0]), Sortable(t, args[1])}, arrow::boolean());
}

/// Unlike order, equality holds between a boolean and the numbers 1 and 0.
Value Equate(Translation& t, std::string_view pattern, Values& args) {
  for (const int i : {0, 1}) {
    if (Is(args[i].type, TypeId::BOOL) && IsNumeric(args[1 - i].type))
      args[i] = Cast(t, args[i], arrow::int8());
  }
  MakeComparable(t, args[0], args[1]);
  return t.Apply(pattern, args, arrow::boolean());
}

Value Junction(Translation& t, std::string_view word, const Values& terms) {
  Value all = t.Apply("", terms, arrow::boolean());
  all.sql = "(" + JoinSql(terms, word) + ")";
  return all;
}

Value In(Translation& t, Values& args) {
  return t.Apply("$0 IN $1", {args[0], t.Apply("$*", Values(args.begin() + 1, args.end()), args[0].type)},
                 arrow::boolean());
}

Value Case(Translation& t, Values& args) {
  Values results;
  for (size_t i = 1; i <= args.size(); i += 2) results.push_back(args[std::min(i, args.size() - 1)]);
  Value value = t.Apply("", args, Unify(t, results));
  value.sql = "(CASE";
  for (size_t i = 0; i < results.size(); ++i) {
    const bool otherwise = 2 * i + 1 == args.size();
    value.sql +=
        (otherwise ? " ELSE " : " WHEN " + Condition(t, args[2 * i]).sql + " THEN ") + results[i].sql;
  }
  value.sql += " END)";
  return value;
}

Value Bitwise(Translation& t, std::string_view pattern, Values& args) {
  const TypePtr type = Unify(t, args);
  return t.ApplyAs(pattern, args, type);
}

constexpr auto kOperators = std::to_array<Function>({
    {"+", "any any", "", Arithmetic<'+'>},
    {"-", "any any", "", Arithmetic<'-'>},
    {"*", "any any", "", Arithmetic<'*'>},
    {"/ try_divide", "any any", "", Arithmetic<'/'>},
    {"% mod", "any any", "", Arithmetic<'%'>},
    {"div", "number number", "", WholeQuotient},
    {"negative", "number", "", Negate},
    {"negative", "any", "", Negate},
    {"positive", "number", "", "a"},
    {"&", "integer integer", "", [](Translation& t, Values& args) { return Bitwise(t, "$0 & $1", args); }},
    {"|", "integer integer", "", [](Translation& t, Values& args) { return Bitwise(t, "$0 | $1", args); }},
    {"^", "integer integer", "",
     [](Translation& t, Values& args) { return Bitwise(t, "xor($0, $1)", args); }},
    {"~", "integer", "$0", "~$0"},
    {"=", "any any", "", [](Translation& t, Values& args) { return Equate(t, "$0 = $1", args); }},
    {"!=", "any any", "", [](Translation& t, Values& args) { return Equate(t, "$0 <> $1", args); }},
    {"<=> equal_null", "any any", "",
     [](Translation& t, Values& args) { return Equate(t, "$0 IS NOT DISTINCT FROM $1", args); }},
    {"<", "any any", "", [](Translation& t, Values& args) { return Compare(t, "$0 < $1", args); }},
    {"<=", "any any", "", [](Translation& t, Values& args) { return Compare(t, "$0 <= $1", args); }},
    {">", "any any", "", [](Translation& t, Values& args) { return Compare(t, "$0 > $1", args); }},
    {">=", "any any", "", [](Translation& t, Values& args) { return Compare(t, "$0 >= $1", args); }},
    {"and", "boolean boolean*", "", [](Translation& t, Values& args) { return Junction(t, " AND ", args); }},
    {"or", "boolean boolean*", "", [](Translation& t, Values& args) { return Junction(t, " OR ", args); }},
    {"not", "boolean", "boolean", "NOT $0"},
    {"isnull", "any", "boolean", "$0 IS NULL"},
    {"isnotnull", "any", "boolean", "$0 IS NOT NULL"},
    {"in", "same same same*", "", In},
    {"case", "any any any*", "", Case},
    {"if", "boolean any any", "", Case},
});

}  // namespace

Functions Operators() { return kOperators; }

Value Condition(Translation& t, const Value& value) {
  if (!Is(value.type, TypeId::BOOL) && !IsVoid(value.type)) {
    t.Fail(InvalidInput("a condition must be boolean, and this is ", SparkName(value.type)));
  }
  return Cast(t, value, arrow::boolean());
}

Value DivideDecimals(Translation& t, const Value& dividend, const Value& divisor, const TypePtr& type) {
  return t.Call("divide", Divide, {dividend, divisor}, type);
}

}  // namespace cowl::sql
