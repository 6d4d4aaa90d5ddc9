#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrays.h"
#include "format/avro_type.h"
#include "format/byte_io.h"

// Avro records straight to and from Arrow columns, typed as SchemaFromAvro types them.

namespace cowl {

/// The sizes of buffers are guessed from this many rows.
inline constexpr int64_t kAvroSampleRows = 256;

/// Picks top-level columns by name. An empty function picks all.
using ColumnChoice = std::function<bool(std::string_view)>;

/// One row for each datum, which must be exactly one record of the type that ParseAvroRecord gave.
/// Columns that are not wanted are skipped, and what follows the last wanted one is not looked at.
Result<BatchPtr> DecodeAvroRecords(const AvroType& record, std::span<const std::string_view> datums,
                                   const ColumnChoice& wanted = {});

/// Encodes the rows of one batch. Columns and struct fields match by name, and one that is missing is null.
class AvroEncoder {
 public:
  /// `record` must outlive the encoder.
  static Result<AvroEncoder> Make(const AvroType& record, const arrow::RecordBatch& rows);

  /// A value that the schema cannot hold is a BadRow.
  Status Encode(int64_t row, ByteWriter& out) const;

 private:
  class Column;
  explicit AvroEncoder(std::shared_ptr<const Column> root) : root_(std::move(root)) {}

  std::shared_ptr<const Column> root_;
};

}  // namespace cowl
