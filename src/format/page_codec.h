#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include <arrow/util/type_fwd.h>

#include "base/scratch.h"
#include "cowl/error.h"

namespace cowl {

/// The CRC-32 of gzip, which Parquet's pages have too.
uint32_t Crc32(std::string_view bytes);

/// Compresses or decompresses the pages of a Parquet chunk. What it returns lasts until its next call.
class PageCodec {
 public:
  static Result<std::unique_ptr<PageCodec>> Make(arrow::Compression::type compression);
  virtual ~PageCodec() = default;

  virtual Result<std::string_view> Compress(std::string_view page) = 0;
  /// Nothing unless `stored` stands for just `size` bytes.
  virtual std::optional<std::string_view> Decompress(std::string_view stored, size_t size) = 0;

 protected:
  Scratch scratch_;
};

}  // namespace cowl
