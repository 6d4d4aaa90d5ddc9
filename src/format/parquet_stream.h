#pragma once

#include <cstdint>
#include <memory>

#include <arrow/io/type_fwd.h>

#include "base/arrays.h"

namespace parquet::arrow {
class FileReader;
}

namespace cowl {

/// Reads one column of a Parquet file from start to end, in memory that does not follow the size of its row
/// groups. Errors need not name the file, and may be thrown.
class ParquetColumnStream {
 public:
  /// `reader` is open on `file`, and must outlive the stream.
  static std::unique_ptr<ParquetColumnStream> Make(parquet::arrow::FileReader& reader,
                                                   std::shared_ptr<arrow::io::RandomAccessFile> file,
                                                   int column);
  virtual ~ParquetColumnStream() = default;

  /// Just that many rows.
  virtual Result<std::shared_ptr<arrow::ChunkedArray>> Next(int64_t count) = 0;
};

}  // namespace cowl
