#include "table/convert.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_dict.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/array_run_end.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>
#include <arrow/extension_type.h>
#include <arrow/scalar.h>
#include <arrow/util/utf8.h>

#include "base/errors.h"
#include "base/text.h"
#include "cowl/schema.h"
#include "table/columns.h"
#include "table/value_text.h"

namespace cowl {
namespace {

using arrow::Type;
using arrow::compute::CastOptions;

/// Input is checked value by value. Stored values are trusted, and follow Java's promotions.
enum class Source : uint8_t { kInput, kStored };

Result<ArrayPtr> Convert(const ArrayPtr& values, const TypePtr& type, Source source, const std::string& name);

bool IsTime(Type::type id) { return id == Type::DATE32 || id == Type::DATE64 || id == Type::TIMESTAMP; }
bool IsNumber(Type::type id) { return arrow::is_numeric(id) || arrow::is_decimal(id); }
bool SameType(const arrow::DataType& a, const arrow::DataType& b) {
  return a.Equals(b, /*check_metadata=*/true);  // Without it, the names of list elements do not count.
}

ArrayPtr Relabel(const arrow::Array& values, const TypePtr& type) {
  auto data = values.data()->Copy();
  data->type = type;
  return arrow::MakeArray(data);
}

Status Misfit(const arrow::Array& values, int64_t row, const arrow::DataType& type) {
  ARROW_ASSIGN_OR_RAISE(const auto value, values.GetScalar(row));
  return BadRow(row, value->ToString() + " does not fit the type " + TypeName(type));
}

/// Arrow's cast refuses a slice that lies beyond the first 2 GiB of its array, as in a large pandas column.
Result<ArrayPtr> WithNarrowOffsets(const arrow::LargeBinaryArray& values, const TypePtr& type) {
  const int64_t length = values.length();
  if (length == 0) return arrow::MakeEmptyArray(type);
  const int64_t first = values.value_offset(0);
  const int64_t size = values.total_values_length();
  if (size > std::numeric_limits<int32_t>::max())
    return InvalidInput("a few rows hold over 2 GiB in one column");
  ARROW_ASSIGN_OR_RAISE(BufferPtr offsets, arrow::AllocateBuffer((length + 1) * sizeof(int32_t)));
  for (int64_t row = 0; row <= length; ++row) {
    offsets->mutable_data_as<int32_t>()[row] = static_cast<int32_t>(values.value_offset(row) - first);
  }
  ARROW_ASSIGN_OR_RAISE(BufferPtr validity, ValidityFromZero(values));
  const BufferPtr bytes =
      size == 0 ? std::make_shared<arrow::Buffer>("") : arrow::SliceBuffer(values.value_data(), first, size);
  return arrow::MakeArray(
      arrow::ArrayData::Make(type, length, {validity, offsets, bytes}, values.null_count()));
}

/// Takes off encodings, and gives the layouts of text, bytes and lists that tables use.
Result<ArrayPtr> Plain(const ArrayPtr& values) {
  const auto cast = [&](const TypePtr& type) { return arrow::compute::Cast(*values, type); };
  switch (values->type_id()) {
    case Type::DICTIONARY: {
      const auto& encoded = static_cast<const arrow::DictionaryArray&>(*values);
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr words, Plain(encoded.dictionary()));
      return arrow::compute::Take(*words, *encoded.indices());
    }
    case Type::RUN_END_ENCODED: {
      ARROW_RETURN_NOT_OK(InitCompute());
      ARROW_ASSIGN_OR_RAISE(const arrow::Datum decoded, arrow::compute::RunEndDecode(values));
      return Plain(decoded.make_array());
    }
    case Type::EXTENSION:
      return Plain(static_cast<const arrow::ExtensionArray&>(*values).storage());
    case Type::LARGE_STRING:
      return WithNarrowOffsets(static_cast<const arrow::LargeBinaryArray&>(*values), arrow::utf8());
    case Type::LARGE_BINARY:
      return WithNarrowOffsets(static_cast<const arrow::LargeBinaryArray&>(*values), arrow::binary());
    case Type::STRING_VIEW:
      return cast(arrow::utf8());
    case Type::BINARY_VIEW:
    case Type::FIXED_SIZE_BINARY:
      return cast(arrow::binary());
    case Type::LARGE_LIST:
    case Type::FIXED_SIZE_LIST:
      return cast(arrow::list(values->type()->field(0)));
    case Type::LIST_VIEW:
      return arrow::ListArray::FromListView(static_cast<const arrow::ListViewArray&>(*values),
                                            arrow::default_memory_pool());
    case Type::LARGE_LIST_VIEW: {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr large, arrow::LargeListArray::FromListView(
                                                      static_cast<const arrow::LargeListViewArray&>(*values),
                                                      arrow::default_memory_pool()));
      return Plain(large);
    }
    case Type::HALF_FLOAT:
      return cast(arrow::float32());
    default:
      return values;
  }
}

Status CheckUtf8(const arrow::BinaryArray& text) {
  if (text.length() == 0) return Status::OK();
  const uint8_t* bytes = text.raw_data() + text.value_offset(0);
  const int64_t size = text.total_values_length();
  uint8_t all_bits = 0;
  for (int64_t i = 0; i < size; ++i) all_bits |= bytes[i];
  if (all_bits < 0x80) return Status::OK();
  arrow::util::InitializeUTF8();
  for (int64_t row = 0; row < text.length(); ++row) {
    if (text.IsValid(row) && !arrow::util::ValidateUTF8(text.GetView(row))) {
      return BadRow(row, "the text is not valid UTF-8");
    }
  }
  return Status::OK();
}

/// Arrow does not hold a decimal to its type's precision, and a file's fixed width would cut it short.
Status CheckPrecision(const arrow::Array& decimals) {
  const Int128 limit = PowerOfTen(static_cast<const arrow::DecimalType&>(*decimals.type()).precision());
  const auto* bytes = decimals.data()->GetValues<uint8_t>(1, decimals.offset() * sizeof(Int128));
  for (int64_t row = 0; row < decimals.length(); ++row) {
    Int128 value = 0;
    std::memcpy(&value, bytes + (row * sizeof(Int128)), sizeof(Int128));
    if ((value >= limit || value <= -limit) && decimals.IsValid(row)) {
      return Misfit(decimals, row, *decimals.type());
    }
  }
  return Status::OK();
}

/// Arrow's checked cast does not say which row failed, so a failure is narrowed down by halves.
Result<ArrayPtr> CastExactly(const ArrayPtr& values, const TypePtr& type) {
  auto whole = arrow::compute::Cast(*values, type);
  if (whole.ok() || !whole.status().IsInvalid() || values->length() == 0) return whole;
  int64_t first = 0;
  for (int64_t count = values->length(); count > 1;) {
    const int64_t half = count / 2;
    const bool passes = arrow::compute::Cast(*values->Slice(first, half), type).ok();
    first += passes ? half : 0;
    count = passes ? count - half : half;
  }
  return Misfit(*values, first, *type);
}

/// By way of text, so that 0.1 stays 0.1 and does not become the nearest binary fraction's expansion.
Result<ArrayPtr> ThroughText(ArrayPtr values, const TypePtr& type, Source source) {
  if (!HasJavaText(*values->type())) {
    ARROW_ASSIGN_OR_RAISE(values, arrow::compute::Cast(*values, arrow::utf8()));
  }
  ARROW_ASSIGN_OR_RAISE(const StringsPtr text, JavaText(values));
  if (type->id() == Type::STRING) return text;
  return ParseText(*text, type, source == Source::kInput ? Rounding::kRefuse : Rounding::kHalfUp);
}

Result<ArrayPtr> ConvertNumbers(const ArrayPtr& values, const TypePtr& type, Source source) {
  const Type::type from = values->type_id();
  const Type::type to = type->id();
  if ((arrow::is_floating(from) && arrow::is_decimal(to)) ||
      (arrow::is_decimal(from) && arrow::is_floating(to)) ||
      (from == Type::FLOAT && to == Type::DOUBLE && source == Source::kStored)) {
    return ThroughText(values, type, source);
  }
  if (arrow::is_integer(from) && arrow::is_decimal(to)) {
    // Arrow wants room for every value of the integer type, and not only for those that are there.
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr wide, CastExactly(values, arrow::decimal128(20, 0)));
    return CastExactly(wide, type);
  }
  if (source == Source::kStored && arrow::is_floating(to)) {
    return arrow::compute::Cast(*values, type, CastOptions::Unsafe());
  }
  ARROW_ASSIGN_OR_RAISE(ArrayPtr result, CastExactly(values, type));
  for (int64_t row = 0; from == Type::DOUBLE && to == Type::FLOAT && row < values->length(); ++row) {
    if (std::isinf(result->data()->GetValues<float>(1)[row]) && values->IsValid(row) &&
        !std::isinf(values->data()->GetValues<double>(1)[row])) {
      return Misfit(*values, row, *type);
    }
  }
  return result;
}

/// A time without a zone counts as UTC.
Result<ArrayPtr> ConvertTimes(const ArrayPtr& values, const TypePtr& type, Source source) {
  const Int128 from_unit = NanosPerUnit(*values->type());
  const Int128 to_unit = NanosPerUnit(*type);
  if (from_unit == to_unit) return Relabel(*values, type);
  const bool divides = to_unit > from_unit;
  const auto factor = static_cast<int64_t>(divides ? to_unit / from_unit : from_unit / to_unit);
  const arrow::ArrayData& data = *values->data();
  ARROW_ASSIGN_OR_RAISE(BufferPtr out, arrow::AllocateBuffer(data.length * type->byte_width()));
  for (int64_t row = 0; row < data.length; ++row) {
    const int64_t value =
        values->type_id() == Type::DATE32 ? data.GetValues<int32_t>(1)[row] : data.GetValues<int64_t>(1)[row];
    int64_t result = 0;
    bool fits = true;
    if (divides) {
      result = (value / factor) - (value % factor < 0 ? 1 : 0);
      fits = value % factor == 0 || source == Source::kStored;
    } else {
      fits = !__builtin_mul_overflow(value, factor, &result);
    }
    if (type->id() == Type::DATE32) {
      fits = fits && result == static_cast<int32_t>(result);
      out->mutable_data_as<int32_t>()[row] = static_cast<int32_t>(result);
    } else {
      out->mutable_data_as<int64_t>()[row] = result;
    }
    if (!fits && values->IsValid(row)) return Misfit(*values, row, *type);
  }
  ARROW_ASSIGN_OR_RAISE(BufferPtr validity, ValidityFromZero(*values));
  return arrow::MakeArray(arrow::ArrayData::Make(type, data.length, {validity, out}, values->null_count()));
}

Status CannotConvert(const arrow::Array& values, const arrow::DataType& type) {
  int64_t row = 0;
  while (values.IsNull(row)) ++row;
  return BadRow(row, "a value of type " + TypeName(*values.type()) + " cannot become " + TypeName(type));
}

Result<ArrayPtr> ConvertFlat(const ArrayPtr& values, const TypePtr& type, Source source) {
  const Type::type from = values->type_id();
  const Type::type to = type->id();
  if (arrow::is_binary_like(from) && arrow::is_binary_like(to)) {
    if (source == Source::kInput && to == Type::STRING) {
      ARROW_RETURN_NOT_OK(CheckUtf8(static_cast<const arrow::BinaryArray&>(*values)));
    }
    return from == to ? values : Relabel(*values, type);
  }
  if (values->type()->Equals(*type)) {
    if (source == Source::kInput && to == Type::DECIMAL128) ARROW_RETURN_NOT_OK(CheckPrecision(*values));
    return values;
  }
  if (values->null_count() == values->length()) return arrow::MakeArrayOfNull(type, values->length());
  if (IsNumber(from) && IsNumber(to)) return ConvertNumbers(values, type, source);
  if (IsTime(from) && IsTime(to)) return ConvertTimes(values, type, source);
  if ((from == Type::STRING && HasJavaText(*type)) ||
      (to == Type::STRING &&
       (IsNumber(from) || from == Type::BOOL || from == Type::DATE32 || arrow::is_time(from)))) {
    return ThroughText(values, type, source);
  }
  // Older releases stored some dates and times as bare numbers, and call others so.
  const bool same_bits =
      (arrow::is_signed_integer(from) && IsTime(to)) || (IsTime(from) && arrow::is_signed_integer(to));
  if (source == Source::kStored && same_bits && values->type()->byte_width() == type->byte_width()) {
    return Relabel(*values, type);
  }
  return CannotConvert(*values, *type);
}

/// `parent` is the struct that holds the values, if any: below its nulls, nothing is missing.
Result<ArrayPtr> ConvertField(const ArrayPtr& values, const arrow::Field& field, Source source,
                              const std::string& name, const arrow::Array* parent = nullptr) {
  ARROW_ASSIGN_OR_RAISE(ArrayPtr result, Convert(values, field.type(), source, name));
  if (field.nullable() || result->null_count() == 0) return result;
  for (int64_t row = 0; row < result->length(); ++row) {
    if (result->IsNull(row) && (parent == nullptr || parent->IsValid(row))) {
      if (source == Source::kStored) return result;
      return BadRow(row, "column " + Quoted(name) + " cannot be null");
    }
  }
  auto data = result->data()->Copy();
  data->buffers[0] = nullptr;
  data->null_count = 0;
  return arrow::MakeArray(data);
}

Result<ArrayPtr> ConvertStruct(const arrow::StructArray& values, const TypePtr& type, Source source,
                               const std::string& name) {
  const arrow::FieldVector& given = values.type()->fields();
  std::vector<bool> used(given.size());
  arrow::ArrayDataVector children;
  for (const auto& field : type->fields()) {
    const int index = FindField(given, field->name());
    ArrayPtr child;
    if (index < 0) {
      ARROW_ASSIGN_OR_RAISE(child, arrow::MakeArrayOfNull(field->type(), values.length()));
    } else {
      used[index] = true;
      ARROW_ASSIGN_OR_RAISE(child, values.GetFlattenedField(index));
    }
    ARROW_ASSIGN_OR_RAISE(child, ConvertField(child, *field, source, name + "." + field->name(), &values));
    children.push_back(child->data());
  }
  if (const auto extra = std::ranges::find(used, false); extra != used.end() && source == Source::kInput) {
    return UnknownColumn(type->fields(), given[extra - used.begin()]->name(), name);
  }
  ARROW_ASSIGN_OR_RAISE(BufferPtr validity, ValidityFromZero(values));
  return arrow::MakeArray(
      arrow::ArrayData::Make(type, values.length(), {validity}, std::move(children), values.null_count()));
}

/// The entries of a map are matched by place, since writers name them as they like.
Result<ArrayPtr> ConvertEntries(const arrow::StructArray& entries, const TypePtr& type, Source source,
                                const std::string& name) {
  arrow::ArrayDataVector children;
  for (const int i : {0, 1}) {
    const std::string step = i == 0 ? ".key" : ".value";
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr child,
                          ConvertField(entries.field(i), *type->field(i), source, name + step));
    children.push_back(child->data());
  }
  return arrow::MakeArray(arrow::ArrayData::Make(type, entries.length(), {nullptr}, std::move(children), 0));
}

/// Lists and maps.
Result<ArrayPtr> ConvertList(const arrow::ListArray& values, const TypePtr& type, Source source,
                             const std::string& name) {
  const int64_t length = values.length();
  ARROW_ASSIGN_OR_RAISE(BufferPtr buffer, arrow::AllocateBuffer((length + 1) * sizeof(int32_t)));
  auto* offsets = buffer->mutable_data_as<int32_t>();
  offsets[0] = 0;
  for (int64_t row = 0; row < length; ++row) {
    offsets[row + 1] = offsets[row] + (values.IsValid(row) ? values.value_length(row) : 0);
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr items, values.Flatten());
  const FieldPtr& item = type->field(0);
  const auto converted =
      type->id() == Type::MAP
          ? ConvertEntries(static_cast<const arrow::StructArray&>(*items), item->type(), source, name)
          : ConvertField(items, *item, source, name + ".element");
  if (!converted.ok()) {
    const auto item_row = RowOf(converted.status());
    if (!item_row) return converted.status();
    return BadRow(std::upper_bound(offsets, offsets + length + 1, *item_row) - offsets - 1,
                  converted.status().message());
  }
  ARROW_ASSIGN_OR_RAISE(BufferPtr validity, ValidityFromZero(values));
  return arrow::MakeArray(
      arrow::ArrayData::Make(type, length, {validity, buffer}, {(*converted)->data()}, values.null_count()));
}

Result<ArrayPtr> Convert(const ArrayPtr& values, const TypePtr& type, Source source,
                         const std::string& name) {
  if (source == Source::kStored && SameType(*values->type(), *type)) return values;
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr plain, Plain(values));
  if (plain->type_id() == type->id() && type->id() == Type::STRUCT) {
    return ConvertStruct(static_cast<const arrow::StructArray&>(*plain), type, source, name);
  }
  if (plain->type_id() == type->id() && (type->id() == Type::LIST || type->id() == Type::MAP)) {
    return ConvertList(static_cast<const arrow::ListArray&>(*plain), type, source, name);
  }
  auto result = ConvertFlat(plain, type, source);
  return result.ok() || source == Source::kStored ? result : At("column " + Quoted(name), result.status());
}

}  // namespace

Result<ArrayPtr> ConvertInput(const ArrayPtr& values, const arrow::Field& column) {
  return ConvertField(values, column, Source::kInput, column.name());
}

Result<ArrayPtr> ConvertStored(const ArrayPtr& values, const TypePtr& type) {
  auto result = Convert(values, type, Source::kStored, "");
  if (result.ok() || !RowOf(result.status())) return result;
  return Corrupt("stored values do not fit the table's schema: ", result.status().message());
}

}  // namespace cowl
