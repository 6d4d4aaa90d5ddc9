#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

#include <arrow/util/type_fwd.h>
#include <parquet/schema.h>
#include <parquet/statistics.h>

#include "format/base_file_writer.h"

namespace cowl {

/// The pages of one leaf column in one row group. They hold no offsets, so they fit anywhere in any file.
struct ParquetChunk {
  using PageCounts = std::map<parquet::Encoding::type, int32_t>;

  BufferPtr bytes;
  int64_t num_values = 0;
  int64_t uncompressed_size = 0;
  int64_t data_offset = 0;  ///< Of the first data page, after the dictionary.
  PageCounts dictionary_pages;
  PageCounts data_pages;
  parquet::EncodedStatistics statistics;
};

/// The chunks of a top-level column, if the file is Parquet and has it in just this shape and compression.
Result<std::optional<EncodedColumn>> ReadChunks(const BaseFile& file, int row_group, int column,
                                                const parquet::schema::Node& shape,
                                                arrow::Compression::type compression);

/// Whether EncodeChunk takes the type: it does numbers, times, decimals, strings and binary.
bool IsFlatType(const arrow::DataType& type);
/// Version 1 pages with checksums, plain or by dictionary.
Result<ParquetChunk> EncodeChunk(const ArrayPtr& values, const parquet::ColumnDescriptor& leaf,
                                 arrow::Compression::type compression);
Result<ParquetChunk> EncodeRepeatedChunk(std::string_view value, int64_t num_rows,
                                         const parquet::ColumnDescriptor& leaf,
                                         arrow::Compression::type compression);

}  // namespace cowl
