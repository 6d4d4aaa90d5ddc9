#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "cowl/error.h"

namespace cowl {

using ArrayPtr = std::shared_ptr<arrow::Array>;
using StringsPtr = std::shared_ptr<arrow::StringArray>;
using BatchPtr = std::shared_ptr<arrow::RecordBatch>;
using BufferPtr = std::shared_ptr<arrow::Buffer>;
using FieldPtr = std::shared_ptr<arrow::Field>;
using SchemaPtr = std::shared_ptr<arrow::Schema>;
using TypePtr = std::shared_ptr<arrow::DataType>;

/// Registers Arrow's compute kernels. Cheap after the first call; call it before any kernel but Take,
/// Filter and Cast.
Status InitCompute();

/// Gathers rows, which must be in range.
Result<ArrayPtr> TakeRows(const ArrayPtr& values, std::span<const int64_t> rows);
Result<BatchPtr> TakeRows(const BatchPtr& batch, std::span<const int64_t> rows);
/// One array or batch out of any number. A single piece is not copied.
Result<ArrayPtr> Concat(const arrow::ArrayVector& pieces, const TypePtr& type);
Result<BatchPtr> Concat(const std::vector<BatchPtr>& pieces, const SchemaPtr& schema, int threads = 1);

/// The validity bitmap for a new array of the same rows, whose offset is 0. Null if no value is null.
Result<BufferPtr> ValidityFromZero(const arrow::Array& values);

/// The bytes that the values take in memory; for a slice, its own part alone.
int64_t SizeInBytes(const arrow::Array& values);
int64_t SizeInBytes(const arrow::RecordBatch& batch);

Result<StringsPtr> MakeStrings(std::span<const std::string_view> values);
Result<StringsPtr> MakeStrings(const std::vector<std::string>& values);
Result<StringsPtr> RepeatString(std::string_view value, int64_t length);
/// `values` must be of type utf8.
StringsPtr AsStrings(const ArrayPtr& values);

}  // namespace cowl
