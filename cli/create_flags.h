#pragma once

#include <memory>
#include <string>
#include <vector>

#include "command.h"
#include "cowl/io.h"
#include "cowl/table.h"

namespace cowl::cli {

/// The flags that describe a new table, for `create` and for a first write.
struct CreateFlags {
  void Declare(Syntax& syntax);

  bool any() const;
  /// From --schema or --like; null given neither.
  Result<std::shared_ptr<arrow::Schema>> Schema(InputOptions input) const;
  /// Moves the settings out of `open`, since a new table stores them.
  CreateOptions Options(OpenOptions& open) const;
  /// For a table that exists, --index is a setting of this run.
  void SetIndex(Settings& settings) const;
  /// Refuses flags that describe some other table, so that a script can give them every time.
  Status CheckAgainst(const TableInfo& table) const;

  std::string schema;
  std::string like;
  std::vector<std::string> key;
  std::vector<std::string> ordering;
  std::vector<std::string> partition;
  std::string type;
  std::string version;
  std::string index;
};

}  // namespace cowl::cli
