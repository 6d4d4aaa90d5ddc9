#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include <parquet/type_fwd.h>

#include "format/page_reader.h"

namespace cowl {

/// Decodes a flat column's chunk of plain or dictionary pages straight into arrays. It gives null for
/// whatever else it meets, malformed pages included, and leaves that to Arrow's reader.
class FlatDecoder {
 public:
  /// With `rows`, which ascend, it gives only those and passes over the pages that have none of them.
  static std::unique_ptr<FlatDecoder> Make(PageReader pages, const parquet::ColumnDescriptor& leaf,
                                           TypePtr type, int64_t num_rows,
                                           std::optional<std::span<const int64_t>> rows);
  virtual ~FlatDecoder() = default;

  /// The next pages, as few as hold that many of the chunk's rows. Throws if memory runs out.
  virtual Result<ArrayPtr> Next(int64_t at_least) = 0;
};

}  // namespace cowl
