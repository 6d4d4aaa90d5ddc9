#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrays.h"
#include "table/config.h"
#include "table/partition_path.h"

namespace cowl {

/// The partition of each row of a batch.
struct Partitioning {
  std::vector<std::string> paths;  ///< Distinct, in order of first appearance.
  std::vector<int32_t> of_row;     ///< Indexes into `paths`.
};

/// Spells record keys and partition paths exactly as the table's Java key generator does. Thread-safe.
/// Batches need only the columns in question, found by name, in the table's types.
class KeyGenerator {
 public:
  /// `stored_key` is any record key that the table holds, if NeedsStoredKey and it has rows.
  /// `stored_partitions` are some of its partition paths, if NeedsStoredPartitions.
  static Result<KeyGenerator> Make(const TableConfig& config, const arrow::Schema& schema,
                                   const std::optional<std::string>& stored_key = std::nullopt,
                                   const std::vector<std::string>& stored_partitions = {});
  /// Whether the table leaves its spelling of keys open, so that only a stored key can tell.
  static bool NeedsStoredKey(const TableConfig& config);
  /// Likewise for paths: Spark's SQL and its DataFrame writer spell a timestamp in different ways.
  static bool NeedsStoredPartitions(const TableConfig& config, const arrow::Schema& schema);

  /// A null or empty key is a BadRow. A lone string key is returned as it is, without a copy.
  Result<StringsPtr> Keys(const arrow::RecordBatch& rows) const;
  /// A value that would lead outside the table, or into `.hoodie`, or that no folder can be named, is a
  /// BadRow.
  Result<Partitioning> Partitions(const arrow::RecordBatch& rows) const;
  /// Fails, as Partitions would, if the table does not record all that its paths depend on.
  Status CheckPartitioning() const;

 private:
  struct State;
  explicit KeyGenerator(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace cowl
