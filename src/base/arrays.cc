#include "base/arrays.h"

#include <array>
#include <limits>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_binary.h>
#include <arrow/array/concatenate.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/compute/initialize.h>
#include <arrow/record_batch.h>
#include <arrow/util/bit_util.h>
#include <arrow/util/bitmap_ops.h>
#include <arrow/util/byte_size.h>

#include "base/parallel.h"
#include "base/short_copy.h"

namespace cowl {
namespace {

template <typename ValueAt>
Result<StringsPtr> BuildStrings(int64_t length, const ValueAt& value_at) {
  int64_t bytes = 0;
  for (int64_t i = 0; i < length; ++i) bytes += std::ssize(value_at(i));
  arrow::StringBuilder builder;
  ARROW_RETURN_NOT_OK(builder.Reserve(length));
  ARROW_RETURN_NOT_OK(builder.ReserveData(bytes));
  for (int64_t i = 0; i < length; ++i) builder.UnsafeAppend(value_at(i));
  StringsPtr strings;
  ARROW_RETURN_NOT_OK(builder.Finish(&strings));
  return strings;
}

// Arrow's Take costs microseconds to start, and for each string calls memcpy and checks its capacity.

Status TakeStrings(const arrow::ArrayData& values, std::span<const int64_t> rows,
                   arrow::BufferVector& buffers) {
  const auto* const from = values.GetValues<int32_t>(1);
  ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), arrow::AllocateBuffer((std::ssize(rows) + 1) * 4));
  auto* offset = buffers.back()->mutable_data_as<int32_t>();
  int64_t size = *offset = 0;
  for (const int64_t row : rows) *++offset = static_cast<int32_t>(size += from[row + 1] - from[row]);
  if (size > std::numeric_limits<int32_t>::max())
    return Status::CapacityError("a column would hold more than 2 GiB");
  ARROW_ASSIGN_OR_RAISE(BufferPtr bytes, arrow::AllocateBuffer(size + int64_t{kLooseBytes}));
  const char* const text = values.GetValues<char>(2, 0);
  const char* const limit = text + from[values.length];
  char* next = bytes->mutable_data_as<char>();
  for (const int64_t row : rows) next = CopyLoosely({text + from[row], text + from[row + 1]}, limit, next);
  buffers.push_back(arrow::SliceBuffer(std::move(bytes), 0, size));
  return Status::OK();
}

template <size_t kWidth>
Status TakeFixed(const arrow::ArrayData& values, std::span<const int64_t> rows,
                 arrow::BufferVector& buffers) {
  using Value = std::array<char, kWidth>;
  ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), arrow::AllocateBuffer(std::ssize(rows) * int64_t{kWidth}));
  const auto* const from = values.GetValues<Value>(1);
  auto* out = buffers.back()->mutable_data_as<Value>();
#pragma GCC unroll 4
  for (const int64_t row : rows) *out++ = from[row];
  return Status::OK();
}

Result<BufferPtr> TakeValidity(const arrow::ArrayData& values, std::span<const int64_t> rows) {
  if (values.GetNullCount() == 0) return nullptr;
  ARROW_ASSIGN_OR_RAISE(BufferPtr validity, arrow::AllocateEmptyBitmap(std::ssize(rows)));
  const uint8_t* const from = values.buffers[0]->data();
  uint8_t* const out = validity->mutable_data();
  for (size_t i = 0; i < rows.size(); ++i)
    out[i / 8] |= static_cast<int>(arrow::bit_util::GetBit(from, values.offset + rows[i])) << (i % 8);
  return validity;
}

}  // namespace

Status InitCompute() {
  static const Status status = arrow::compute::Initialize();
  return status;
}

Result<ArrayPtr> TakeRows(const ArrayPtr& values, std::span<const int64_t> rows) {
  if (rows.empty()) return arrow::MakeEmptyArray(values->type());
  const arrow::Type::type kind = values->type_id();
  const int width = arrow::is_primitive(kind) || arrow::is_decimal(kind) ? values->type()->byte_width() : 0;
  const auto take = arrow::is_binary_like(kind) ? TakeStrings
                    : width == 4                ? TakeFixed<4>
                    : width == 8                ? TakeFixed<8>
                    : width == 16               ? TakeFixed<16>
                                                : nullptr;
  if (take != nullptr) {
    arrow::BufferVector buffers;
    buffers.reserve(3);
    ARROW_ASSIGN_OR_RAISE(buffers.emplace_back(), TakeValidity(*values->data(), rows));
    ARROW_RETURN_NOT_OK(take(*values->data(), rows, buffers));
    return arrow::MakeArray(arrow::ArrayData::Make(values->type(), std::ssize(rows), std::move(buffers)));
  }
  const arrow::Int64Array indices(std::ssize(rows), arrow::Buffer::Wrap(rows.data(), std::ssize(rows)));
  return arrow::compute::Take(*values, indices, arrow::compute::TakeOptions::NoBoundsCheck());
}

Result<BatchPtr> TakeRows(const BatchPtr& batch, std::span<const int64_t> rows) {
  arrow::ArrayVector columns = batch->columns();
  for (auto& column : columns) {
    ARROW_ASSIGN_OR_RAISE(column, TakeRows(column, rows));
  }
  return arrow::RecordBatch::Make(batch->schema(), std::ssize(rows), std::move(columns));
}

Result<ArrayPtr> Concat(const arrow::ArrayVector& pieces, const TypePtr& type) {
  if (pieces.empty()) return arrow::MakeEmptyArray(type);
  if (pieces.size() == 1) return pieces.front();
  return arrow::Concatenate(pieces);
}

Result<BatchPtr> Concat(const std::vector<BatchPtr>& pieces, const SchemaPtr& schema, int threads) {
  int64_t rows = 0;
  for (const auto& piece : pieces) rows += piece->num_rows();
  arrow::ArrayVector columns(schema->num_fields());
  ARROW_RETURN_NOT_OK(ParallelFor(threads, columns.size(), [&](size_t i) {
    const auto column = static_cast<int>(i);
    arrow::ArrayVector parts;
    parts.reserve(pieces.size());
    for (const auto& piece : pieces) parts.push_back(piece->column(column));
    return Concat(parts, schema->field(column)->type()).Value(&columns[i]);
  }));
  return arrow::RecordBatch::Make(schema, rows, std::move(columns));
}

Result<BufferPtr> ValidityFromZero(const arrow::Array& values) {
  if (values.null_count() == 0) return nullptr;
  if (values.offset() == 0) return values.null_bitmap();
  return arrow::internal::CopyBitmap(arrow::default_memory_pool(), values.null_bitmap_data(), values.offset(),
                                     values.length());
}

int64_t SizeInBytes(const arrow::Array& values) {
  return arrow::util::ReferencedBufferSize(values).ValueOrElse(
      [&] { return arrow::util::TotalBufferSize(values); });
}

int64_t SizeInBytes(const arrow::RecordBatch& batch) {
  int64_t bytes = 0;
  for (const auto& column : batch.columns()) bytes += SizeInBytes(*column);
  return bytes;
}

Result<StringsPtr> MakeStrings(std::span<const std::string_view> values) {
  return BuildStrings(std::ssize(values), [&](int64_t i) { return values[i]; });
}

Result<StringsPtr> MakeStrings(const std::vector<std::string>& values) {
  return BuildStrings(std::ssize(values), [&](int64_t i) { return std::string_view(values[i]); });
}

Result<StringsPtr> RepeatString(std::string_view value, int64_t length) {
  return BuildStrings(length, [&](int64_t) { return value; });
}

StringsPtr AsStrings(const ArrayPtr& values) { return std::static_pointer_cast<arrow::StringArray>(values); }

}  // namespace cowl
