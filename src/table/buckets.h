#pragma once

#include <cstdint>
#include <vector>

#include "base/arrays.h"
#include "table/config.h"

namespace cowl {

/// How Java finds the bucket fields in a record key. The two differ for `id:5`, or a plain key like `12:30`.
enum class BucketKeySplit : uint8_t {
  kByVersion,   ///< As the releases that write the table's version do: 0.15 for 6, and 1.0 on for 8 and 9.
  kAtAnyColon,  ///< Up to 0.15.
  kIfComposite  ///< From 1.0: only a key with both a comma and a colon is split.
};

/// The bucket of each record key, by Java's hash of the bucket fields' values as the key spells them.
Result<std::vector<int32_t>> BucketsOf(const TableConfig& config, const arrow::StringArray& record_keys,
                                       int bucket_count, BucketKeySplit split = BucketKeySplit::kByVersion);

}  // namespace cowl
