#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/arrays.h"
#include "cowl/schema.h"
#include "table/config.h"

// From one version of a table's schema to the next. `avro` is the table's schema without meta columns, and
// `with_ids` is its form under schema-on-read, a commit's "latest_schema", or empty if it has none.

namespace cowl {

struct SchemaStep {
  /// A change of type that only some values survive, such as bigint to double.
  struct Risk {
    std::string column;  ///< The top-level column that holds them, by its name before the step.
    /// That column with its old names and layout, and the new type in place.
    TypePtr type;
  };

  std::string avro;  ///< The same text as before if nothing changes.
  /// Both schemas with ids, for RecordSchema. Empty if the table can do without ids.
  std::string ids_before;
  std::string ids_after;
  /// The step is safe only if the stored values pass ConvertInput for each of these.
  std::vector<Risk> risks;
};

/// Makes room for rows of the schema `incoming`: adds their columns and fields, in their places, and widens
/// types. Where a column's type cannot widen it stays, and ConvertInput decides value by value.
Result<SchemaStep> EvolveSchema(const TableConfig& config, std::string_view avro, std::string_view with_ids,
                                const arrow::Schema& incoming);

Result<SchemaStep> AlterSchema(const TableConfig& config, std::string_view avro, std::string_view with_ids,
                               const std::vector<SchemaChange>& changes);

/// What a commit stores under schema-on-read.
struct SchemaRecord {
  std::string latest;   ///< For its "latest_schema".
  std::string history;  ///< For its file in `.hoodie/.schema`.
};
/// `history` is the newest such file, or empty. `step` must have ids.
Result<SchemaRecord> RecordSchema(std::string_view history, const SchemaStep& step, std::string_view instant);

}  // namespace cowl
