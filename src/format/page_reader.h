#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include <arrow/io/type_fwd.h>
#include <parquet/type_fwd.h>

#include "base/arrays.h"
#include "format/page_codec.h"

namespace parquet {
class ColumnChunkMetaData;
}

namespace cowl {

/// Where a chunk's first page is.
int64_t StartOf(const parquet::ColumnChunkMetaData& chunk);

/// Walks the pages of a Parquet chunk. It gives nothing for a page that is damaged or of a rare kind. Its
/// errors are the storage's.
class PageReader {
 public:
  struct Header {
    bool is_dictionary = false;
    int32_t num_values = 0;
    int32_t encoding = 0;
    /// In version 2, the bytes of the two kinds of levels, which are never compressed. In version 1, their
    /// encodings.
    int32_t repetitions = 0;
    int32_t definitions = 0;
    bool is_version_2 = false;
    bool is_compressed = true;
    int32_t size = 0;
    int32_t stored_size = 0;
    std::optional<uint32_t> checksum;
  };

  /// The levels are in parquet_hybrid.h's encoding.
  struct Page {
    std::string_view repetitions;
    std::string_view definitions;
    std::string_view values;
  };

  /// It reads the file `window` bytes at a time, or a page if that is more.
  static Result<PageReader> Open(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                 const parquet::ColumnChunkMetaData& chunk, int64_t window);

  /// Passes over the body of the page before, if that was not read.
  Result<std::optional<Header>> Next();
  /// That page's bytes, checked and decompressed. They last until the next call.
  Result<std::optional<Page>> Body(const Header& header, const parquet::ColumnDescriptor& leaf);

 private:
  /// What is held from `offset` on, which is at least `size` bytes unless the chunk ends first.
  Result<std::string_view> BytesAt(int64_t offset, int64_t size);

  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::unique_ptr<PageCodec> codec_;
  int64_t window_ = 0;
  int64_t next_ = 0;  ///< The offset of the next header.
  int64_t end_ = 0;
  BufferPtr held_;
  int64_t held_offset_ = 0;
};

}  // namespace cowl
