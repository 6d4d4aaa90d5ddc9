#pragma once

#include <string>
#include <vector>

#include "sql/statements.h"

/// What the statements that name a table have in common.
namespace cowl::sql {

Result<NamedTable> OpenTable(Binder& binder, const ast::Path& name);
/// The index of a column that the user names.
Result<int> ColumnIndex(Binder& binder, const arrow::FieldVector& columns, const ast::Path& name);
/// `select *` gives meta columns, which no table takes in.
void DropMetaColumns(Columns& columns);

/// For each partition column, the value that a PARTITION clause gives it, if any.
Result<std::vector<std::optional<Value>>> BindPartition(Binder& binder, const NamedTable& table,
                                                        const ast::PartitionSpec& spec);
/// The paths of the partitions that exist and have those values.
Result<std::vector<std::string>> MatchPartitions(Binder& binder, const NamedTable& table,
                                                 const ast::PartitionSpec& spec);

/// What the settings ask INSERT INTO to do, if they say.
std::optional<WriteOperation> ChosenOperation(const Session& session, const Settings& of_table);
/// Writes the rows of a query in one commit.
Prepared WriteRows(Binder& binder, const NamedTable& table, Relation query, WriteOptions options,
                   std::string summary);
/// Likewise through Table::Modify. `prepare`, if given, runs at the start of each attempt.
Prepared ModifyRows(Binder& binder, const NamedTable& table, Relation query, WriteOptions options,
                    std::string summary, std::function<Status()> prepare = {});

/// The table of an UPDATE, DELETE or MERGE, as its rows are before the change.
class Target {
 public:
  static Result<Target> Open(Binder& binder, const ast::Target& target);

  /// Whether a key is unique in the whole table, and not only in its partition.
  bool has_global_keys() const;
  /// The values of `fields` in a stored row.
  const Values& stored() const { return stored_; }
  /// Those values after the assignments. A column that they change is added to `changed`.
  Values Assign(const std::vector<ast::Assignment>& assignments, const Scope& scope,
                std::set<int>& changed) const;
  /// The index in `fields` of the column that an assignment's name starts with, and the parts that it takes.
  std::pair<int, size_t> Resolve(const ast::Path& name) const;
  /// The indexes in `fields` of the columns that hold these keys, ordering or partition fields.
  std::vector<int> IndexesOf(const std::vector<std::string>& names) const;
  /// The field of that dotted name, within the value of the column that holds it.
  Value FieldIn(Value column, std::string_view name) const;
  /// What a delete needs of a stored row, with nulls for the rest.
  Values Identity() const;
  /// The meta columns that say where a row is, if the table has them.
  Columns Location() const;
  /// The columns that Table::Modify takes.
  Columns Changes(Columns location, const Values& row, const Value& action) const;

  NamedTable table;
  arrow::FieldVector fields;
  Relation relation;
  std::shared_ptr<TableScan> scan;

 private:
  Target(Binder& binder, NamedTable named) : table(std::move(named)), binder_(&binder) {}

  Binder* binder_;
  Values stored_;
};

Value ActionValue(RowAction action);

}  // namespace cowl::sql
