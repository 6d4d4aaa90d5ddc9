#include "io/text_column.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include <absl/container/flat_hash_set.h>
#include <absl/strings/ascii.h>
#include <absl/strings/escaping.h>
#include <arrow/array/array_base.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>

#include "base/errors.h"
#include "base/text.h"
#include "cowl/schema.h"
#include "io/encoding.h"
#include "table/value_text.h"

namespace cowl {
namespace {

using arrow::Type;
using Kind = JsonValue::Kind;

constexpr int64_t kMicrosPerDay = 86'400'000'000;

template <typename T>
bool AppendWhole(std::string_view text, ColumnBuffers& out) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return false;
  out.AppendValue(value);
  return true;
}

template <typename T>
bool AppendIfFits(std::optional<Int128> value, ColumnBuffers& out) {
  if (!value || *value != static_cast<T>(*value)) return false;
  out.AppendValue(static_cast<T>(*value));
  return true;
}

/// The quick way for a decimal of few digits that needs no rounding.
std::optional<Int128> ShortDecimal(std::string_view text, int scale) {
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  if (text.empty() || text.size() > 18 || scale > 18 || !absl::ascii_isdigit(text[0])) return std::nullopt;
  int64_t digits = 0;
  int decimals = -1;
  for (const char c : text) {
    if (absl::ascii_isdigit(c)) {
      digits = (digits * 10) + (c - '0');
      decimals += decimals >= 0 ? 1 : 0;
    } else if (c == '.' && decimals < 0) {
      decimals = 0;
    } else {
      return std::nullopt;
    }
  }
  decimals = std::max(decimals, 0);
  if (decimals > scale) return std::nullopt;
  return (negative ? -digits : digits) * PowerOfTen(scale - decimals);
}

bool AppendScaled(std::optional<Int128> scaled, ColumnBuffers& out) {
  const Int128 limit = PowerOfTen(static_cast<const arrow::DecimalType&>(*out.type()).precision());
  return scaled && *scaled < limit && *scaled > -limit && AppendIfFits<Int128>(scaled, out);
}

int ScaleOf(const ColumnBuffers& out) { return static_cast<const arrow::DecimalType&>(*out.type()).scale(); }

bool AppendBoolean(std::string_view text, ColumnBuffers& out) {
  for (const auto& [yes, no] :
       {std::pair("true", "false"), {"1", "0"}, {"t", "f"}, {"yes", "no"}, {"y", "n"}, {"on", "off"}}) {
    const bool is_true = EqualsIgnoreCase(text, yes);
    if (!is_true && !EqualsIgnoreCase(text, no)) continue;
    out.AppendValue<uint8_t>(is_true ? 1 : 0);
    return true;
  }
  return false;
}

/// A spreadsheet saves a number of twelve digits or more as it shows it, such as 1.23457E+15.
bool IsShortened(std::string_view text) {
  constexpr size_t kLongestMantissa = 8;
  const size_t mark = text.find("E+");
  return mark <= kLongestMantissa && ParseInt(text.substr(mark + 2)).value_or(0) >= 11;
}

bool IsTimeType(Type::type id) { return id == Type::DATE32 || id == Type::TIMESTAMP; }

}  // namespace

TextColumn::TextColumn(std::string path, const TypePtr& type, const Shape* shape, TextBatch& batch)
    : path_(std::move(path)), id_(type->id()), batch_(&batch), out_(type) {
  const ReadRules& rules = *batch.rules;
  if (shape != nullptr) spelling_ = shape->spelling();
  if (rules.dates != DateStyle::kUnknown) spelling_.dates = rules.dates;
  const Shape* element = shape != nullptr ? shape->element() : nullptr;
  if (id_ == Type::STRUCT) {
    names_ = std::make_unique<NameIndex>(type->fields(), rules.keep_names);
    children_.reserve(type->num_fields());
    for (const auto& field : type->fields()) {
      children_.emplace_back(path_.empty() ? field->name() : path_ + "." + field->name(), field->type(),
                             shape != nullptr ? shape->Find(field->name()) : nullptr, batch);
    }
  } else if (id_ == Type::MAP) {
    children_.emplace_back(path_, arrow::utf8(), nullptr, batch);
    children_.emplace_back(path_, static_cast<const arrow::MapType&>(*type).item_type(), element, batch);
  } else if (id_ == Type::LIST) {
    children_.emplace_back(path_, type->field(0)->type(), element, batch);
  }
}

void TextColumn::AppendNull() {
  if (id_ == Type::STRUCT) {
    for (auto& child : children_) child.AppendNull();
  }
  out_.AppendNull();
}

bool TextColumn::IsNullText(std::string_view text, bool quoted) const {
  if (text.empty()) return !quoted || spelling_.quoted_empty_is_null;
  if (const auto& words = batch_->rules->nulls)
    return std::find(words->begin(), words->end(), text) != words->end();
  return !quoted && ((text[0] == '\\' && text == "\\N") || (spelling_.sql_null_in_text && IsSqlNull(text)));
}

void TextColumn::AppendCell(std::string_view text, bool quoted) {
  if (id_ != Type::STRING && id_ != Type::BINARY) return AppendSpelled(text);
  if (batch_->rules->trim) text = TrimAll(text);
  if (IsNullText(text, quoted)) return AppendNull();
  id_ == Type::STRING ? AppendString(text) : AppendSpelled(text);
}

void TextColumn::AppendString(std::string_view text) {
  if (batch_->check_utf8 && !IsUtf8(text)) [[unlikely]] {
    Complain("column " + Quoted(path_) + ": " + Quoted(text) +
             " is not valid UTF-8; --encoding names another encoding");
  }
  out_.AppendBytes(text);
}

void TextColumn::AppendSpelled(std::string_view text) {
  if (id_ == Type::BINARY) {
    std::string decoded;
    return absl::Base64Unescape(text, &decoded) ? out_.AppendBytes(decoded)
                                                : Misfit(text, "binary is written in Base64");
  }
  const auto& words = batch_->rules->nulls;
  if (!words && AppendQuickly(text)) return;
  text = TrimAll(text);
  const bool is_null = words
                           ? std::find(words->begin(), words->end(), text) != words->end()
                           : IsNullWord(text) || (!arrow::is_floating(id_) && EqualsIgnoreCase(text, "NaN"));
  if (text.empty() || is_null) return AppendNull();
  if (AppendQuickly(text)) return;
  if ((id_ == Type::INT64 || id_ == Type::DECIMAL128) && !batch_->rules->round && IsShortened(text))
    return Misfit(text, "a spreadsheet has dropped its last digits; --round takes them as zeros");
  if (arrow::is_nested(id_)) {
    if (!parser_) parser_ = std::make_unique<JsonParser>();
    const auto value = parser_->ParseAll(text);
    return value.ok() && (*value)->kind != Kind::kString ? Append(**value) : Misfit(text);
  }
  AppendScalar(text, IsTimeType(id_) ? RespellTime(text, spelling_.dates) : RespellNumber(text, spelling_));
}

/// Takes the commonest forms, which mean the same however the rest is spelled.
bool TextColumn::AppendQuickly(std::string_view text) {
  const bool has_point = spelling_.decimal == '.' && spelling_.point_is_clear;
  switch (id_) {
    case Type::BOOL:
      return AppendBoolean(text, out_);
    case Type::INT32:
      return AppendWhole<int32_t>(text, out_);
    case Type::INT64:
      return AppendWhole<int64_t>(text, out_);
    case Type::FLOAT:
      return has_point && AppendWhole<float>(text, out_);
    case Type::DOUBLE:
      return has_point && AppendWhole<double>(text, out_);
    case Type::DECIMAL128:
      return has_point && AppendScaled(ShortDecimal(text, ScaleOf(out_)), out_);
    case Type::DATE32: {
      const auto micros = text.size() == 10 ? ParseIsoMicros(text) : std::nullopt;
      return micros && AppendIfFits<int32_t>(*micros / kMicrosPerDay, out_);
    }
    case Type::TIMESTAMP: {
      const bool in_micros =
          static_cast<const arrow::TimestampType&>(*out_.type()).unit() == arrow::TimeUnit::MICRO;
      const auto micros = in_micros ? ParseIsoMicros(text) : std::nullopt;
      return micros && AppendIfFits<int64_t>(*micros, out_);
    }
    default:
      return false;
  }
}

bool TextColumn::AppendPlain(std::string_view text, bool round) {
  const Rounding rounding = round ? Rounding::kHalfUp : Rounding::kRefuse;
  if (IsTimeType(id_)) {
    const auto nanos = ParseTime(text, /*ignore_zone=*/id_ == Type::DATE32);
    const Int128 unit = NanosPerUnit(*out_.type());
    if (!nanos || (!round && *nanos % unit != 0)) return false;
    const Int128 units = FloorDivide(*nanos, unit);
    return id_ == Type::DATE32 ? AppendIfFits<int32_t>(units, out_) : AppendIfFits<int64_t>(units, out_);
  }
  switch (id_) {
    case Type::INT32:
      return AppendIfFits<int32_t>(ParseScaled(text, 0, rounding), out_);
    case Type::INT64:
      return AppendIfFits<int64_t>(ParseScaled(text, 0, rounding), out_);
    case Type::FLOAT:
      return AppendWhole<float>(text, out_);
    case Type::DOUBLE:
      return AppendWhole<double>(text, out_);
    case Type::DECIMAL128:
      return AppendScaled(ParseScaled(text, ScaleOf(out_), rounding), out_);
    default:
      return id_ == Type::BOOL && AppendBoolean(text, out_);
  }
}

void TextColumn::AppendScalar(std::string_view text, const Respelled& plain) {
  if (plain.text.empty()) return Misfit(text, plain.advice);
  if (AppendPlain(plain.text, batch_->rules->round)) return;
  if (!AppendPlain(plain.text, /*round=*/true)) return Misfit(text);
  Complain("column " + Quoted(path_) + ": " + Quoted(text) + " does not fit the type " +
           TypeName(*out_.type()) + " unless --round is given");
}

void TextColumn::Append(const JsonValue& value) {
  if (value.kind == Kind::kNull) return AppendNull();
  if (id_ == Type::STRING) {
    const std::string_view text = batch_->rules->trim ? TrimAll(value.text) : value.text;
    return batch_->rules->nulls && IsNullText(text, /*quoted=*/true) ? AppendNull() : AppendString(text);
  }
  if (value.kind == Kind::kString) return AppendSpelled(value.text);
  if (value.kind == Kind::kArray) return id_ == Type::LIST ? AppendItems(value) : Misfit(value.text);
  if (value.kind == Kind::kObject) {
    if (id_ == Type::MAP) return AppendItems(value);
    return id_ == Type::STRUCT ? AppendMembers(value) : Misfit(value.text);
  }
  // A number of JSON's own has a point, however its strings are spelled.
  const bool is_plain = spelling_.decimal == '.' || id_ == Type::BOOL;
  if (is_plain && AppendQuickly(value.text)) return;
  AppendScalar(value.text, IsTimeType(id_) ? RespellTime(value.text, spelling_.dates)
                                           : Respelled{.text = std::string(value.text)});
}

void TextColumn::AppendMembers(const JsonValue& value) {
  const arrow::FieldVector& fields = out_.type()->fields();
  size_t next = 0;
  for (const auto* item = value.first(); item != value.after(); item = item->after(), ++next) {
    TextColumn* member =
        next < fields.size() && fields[next]->name() == item->name ? &children_[next] : Member(item->name);
    if (member == nullptr) {
      if (!batch_->rules->ignore_extra && !(batch_->rules->evolves && !parser_))
        Complain("column " + Quoted(path_) + " has no field " + Quoted(item->name));
    } else if (member->length() > length()) {
      Complain("the field " + Quoted(member->path_) + " is given twice");
    } else {
      member->Append(*item);
    }
  }
  EndStruct();
}

void TextColumn::AppendItems(const JsonValue& value) {
  absl::flat_hash_set<std::string_view> keys;
  for (const auto* item = value.first(); item != value.after(); item = item->after()) {
    if (id_ == Type::MAP) {
      if (!keys.insert(item->name).second)
        Complain("column " + Quoted(path_) + ": the key " + Quoted(item->name) + " is given twice");
      children_[0].AppendString(item->name);
    }
    children_.back().Append(*item);
  }
  out_.AppendList(children_[0].length());
}

TextColumn* TextColumn::Member(std::string_view heading) {
  const int index = names_->Find(heading);
  return index >= 0 ? &children_[index] : nullptr;
}

void TextColumn::EndStruct() {
  for (auto& child : children_) {
    if (child.length() == length()) child.AppendNull();
  }
  out_.AppendBlank();
}

void TextColumn::Misfit(std::string_view text, std::string_view advice) {
  Complain("column " + Quoted(path_) + ": " + Quoted(text) +
           (advice.empty() ? " does not fit the type " : " cannot be read as ") + TypeName(*out_.type()) +
           (advice.empty() ? "" : ": ") + std::string(advice));
  AppendNull();
}

void TextColumn::Complain(const std::string& problem) {
  if (batch_->problem.empty()) batch_->problem = problem;
}

void TextColumn::Expect(int64_t factor) {
  out_.Expect(factor);
  for (auto& child : children_) child.Expect(factor);
}

Result<std::shared_ptr<arrow::ArrayData>> TextColumn::Finish() {
  arrow::ArrayDataVector children;
  for (auto& child : children_) {
    ARROW_ASSIGN_OR_RAISE(children.emplace_back(), child.Finish());
  }
  return out_.Finish(std::move(children));
}

TextRows::TextRows(const arrow::Schema& schema, const Shape& shape, const ReadRules& rules, bool check_utf8)
    : batch_{&rules, check_utf8}, columns_("", arrow::struct_(schema.fields()), &shape, batch_) {}

std::string TextRows::EndRow() {
  if (batch_.problem.empty()) return {};
  bad_.push_back({columns_.length() - 1});
  return std::exchange(batch_.problem, {});
}

Result<BatchPtr> TextRows::Finish() {
  ARROW_ASSIGN_OR_RAISE(const auto data, columns_.Finish());
  return WithoutRows(
      arrow::RecordBatch::Make(arrow::schema(data->type->fields()), data->length, data->child_data), bad_);
}

}  // namespace cowl
