#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "cowl/catalog.h"
#include "sql/ast.h"
#include "sql/engine.h"

namespace cowl::sql {

struct TemporaryView {
  ast::CreateView definition;
  std::string database;                ///< The one that was current when it was made.
  std::shared_ptr<arrow::Table> rows;  ///< If set, these in SQL's types are the view.
};

/// An open table, and the name that led to it.
struct NamedTable {
  /// The columns in SQL's order, which has the partition columns last. Meta columns are left out.
  arrow::FieldVector columns() const;
  /// Those, after any meta columns.
  SchemaPtr schema() const;

  CatalogEntry entry;  ///< Its table name is empty if the table was named by its path.
  Table table;
  TableInfo info;
};

/// What lasts from one statement to the next.
struct Session {
  Result<TableName> Qualify(const ast::Path& name) const;
  /// By a name in the catalog, or as hudi.`path`.
  Result<NamedTable> Open(const ast::Path& name) const;
  /// By a name or a path in a string, as Hudi's functions and procedures take it.
  Result<NamedTable> OpenByText(const std::string& text) const;
  Result<NamedTable> OpenEntry(const CatalogEntry& entry) const;
  /// Tells the catalog of a commit. That stands whatever happens here, so a failure is only a warning.
  void Refresh(const NamedTable& table) const;

  /// Refuses a setting that would make Spark give other results than Cowl does.
  Status Set(const std::string& name, const std::string& value);
  /// In lower case, from the session or else from the table. Empty if neither has it.
  std::string Setting(std::string_view name, const Settings& of_table = {}) const;
  /// `options` with the session's Hudi settings.
  OpenOptions TableOptions() const;

  std::shared_ptr<Catalog> catalog;
  OpenOptions options;
  std::shared_ptr<Engine> engine;
  std::string database = "default";
  Settings settings;
  std::map<std::string, TemporaryView> views;  ///< By their names in lower case.
  std::vector<WriteResult> writes;
};

/// These fields with the named ones moved to the end, in that order.
arrow::FieldVector MoveToEnd(arrow::FieldVector fields, const std::vector<std::string>& names);

}  // namespace cowl::sql
