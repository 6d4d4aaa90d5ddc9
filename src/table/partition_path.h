#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "table/config.h"

namespace cowl {

inline constexpr std::string_view kDefaultPartition = "__HIVE_DEFAULT_PARTITION__";

/// Hive's escaping, which Hudi calls URL encoding.
std::string EscapePathName(std::string_view value);
std::string UnescapePathName(std::string_view name);

/// Whether the dashes of a lone date become slashes.
bool HasSlashedDates(const TableConfig& config);

/// What a partition path tells about the partition columns of its rows.
struct PartitionValue {
  std::string column;
  std::shared_ptr<arrow::Scalar> value;  ///< In the column's type.
  /// True for the default partition, whose rows hold null or, in a string column, the empty string or the
  /// default partition's own name. `value` is null then.
  bool is_default = false;
};

/// The columns whose value the path gives for certain. Those it cannot give back, such as formatted times
/// or values whose slashes make the path ambiguous, are left out.
std::vector<PartitionValue> PartitionValues(const TableConfig& config, const arrow::Schema& schema,
                                            std::string_view path);

/// Refuses a relative path, from a user or from table metadata, that would leave the table's data folders.
Status CheckPartitionPath(std::string_view path);

}  // namespace cowl
