#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/arrays.h"
#include "format/meta_columns.h"

namespace cowl {

inline constexpr std::string_view kDeleteMarkerColumn = "_hoodie_is_deleted";

SchemaPtr WithMetaColumns(const arrow::Schema& schema);
SchemaPtr WithoutMetaColumns(const arrow::Schema& schema);

/// The schema of a new table for columns of any Arrow types: small integers widen, timestamps become
/// microseconds, dictionaries and views become plain, and so on. Meta columns are dropped. What Hudi cannot
/// store, such as a name that Avro forbids or a map with integer keys, is refused by name.
Result<SchemaPtr> StorableSchema(const arrow::Schema& schema);

/// The index of the field of that name or, failing that, of the only one that differs just in case. Else -1.
int FindField(const arrow::FieldVector& fields, std::string_view name);
/// The error for a name that is not among `fields`, which are those of the column `parent` if it is given.
Status UnknownColumn(const arrow::FieldVector& fields, std::string_view name, std::string_view parent = "");

/// A column, or a field inside structs, as a dotted name such as "place.city" refers to it.
struct ColumnPath {
  /// The error for an unknown name suggests the nearest.
  static Result<ColumnPath> Resolve(const arrow::Schema& schema, std::string_view dotted_name);
  static Result<ColumnPath> FromSteps(const arrow::Schema& schema, const std::vector<std::string>& steps);
  /// The values within the top-level column, null where a parent is null.
  Result<ArrayPtr> Extract(const ArrayPtr& top_level) const;

  int column = -1;            ///< In the schema.
  std::vector<int> children;  ///< The steps below it.
  std::string name;           ///< Dotted, in the schema's own spelling.
  TypePtr type;
};

}  // namespace cowl
