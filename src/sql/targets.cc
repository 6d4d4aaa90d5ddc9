#include "sql/targets.h"

#include <algorithm>

#include <arrow/record_batch.h>

#include "base/errors.h"
#include "base/text.h"
#include "sql/casts.h"
#include "table/columns.h"

namespace cowl::sql {
namespace {

/// `old` with the field at `path` inside it replaced. An empty path replaces the whole.
Value Replace(Translation& t, const Value& old, const arrow::Field& field, std::span<const std::string> path,
              const Value& value) {
  if (path.empty()) return Store(t, value, field);
  const int index = Is(old.type, TypeId::STRUCT) ? FindField(old.type->fields(), path[0]) : -1;
  if (index < 0) return t.Fail(InvalidInput(Quoted(field.name()), " has no field ", Quoted(path[0])));
  std::vector<std::string> names;
  Values parts;
  for (int i = 0; i < old.type->num_fields(); ++i) {
    names.push_back(old.type->field(i)->name());
    parts.push_back(FieldOf(t, old, i));
  }
  parts[index] = Replace(t, parts[index], *old.type->field(index), path.subspan(1), value);
  return MakeStruct(t, names, parts);
}

Prepared Committing(Binder& binder, const NamedTable& table, Relation query, std::string summary,
                    std::function<Result<WriteResult>(const Relation&)> commit) {
  const auto run = [&binder, table, query, commit = std::move(commit)]() -> Result<Rows> {
    ARROW_RETURN_NOT_OK(binder.error());
    ARROW_ASSIGN_OR_RAISE(const WriteResult result, commit(query));
    binder.session.writes.push_back(result);
    if (!result.instant.empty()) binder.session.Refresh(table);
    return nullptr;
  };
  return {std::move(summary) + " " + table.info.name, std::move(query), run};
}

}  // namespace

Result<NamedTable> OpenTable(Binder& binder, const ast::Path& name) {
  Result<NamedTable> table = binder.session.Open(name);
  ARROW_RETURN_NOT_OK(binder.Check(name.at, table.status()));
  return table;
}

Result<int> ColumnIndex(Binder& binder, const arrow::FieldVector& columns, const ast::Path& name) {
  const std::string written = Join(name.parts, ".");
  const int index = FindField(columns, written);
  if (index >= 0) return index;
  return binder.Check(name.at, InvalidInput("there is no column ", Quoted(written),
                                            Suggestion(written, arrow::schema(columns)->field_names())));
}

void DropMetaColumns(Columns& columns) {
  std::erase_if(columns, [](const Column& column) { return IsMetaColumn(Lower(column.name)); });
}

Result<std::vector<std::optional<Value>>> BindPartition(Binder& binder, const NamedTable& table,
                                                        const ast::PartitionSpec& spec) {
  const std::vector<std::string>& names = table.info.partition;
  std::vector<std::optional<Value>> values(names.size());
  std::set<size_t> seen;
  for (const auto& [column, value] : spec) {
    const std::string name = Join(column.parts, ".");
    const size_t index =
        std::ranges::find_if(names, [&](const std::string& n) { return EqualsIgnoreCase(n, name); }) -
        names.begin();
    binder.at = column.at;
    if (index == names.size())
      return binder.Check(column.at, InvalidInput(Quoted(name), " is not a partition column"));
    if (!seen.insert(index).second)
      return binder.Check(column.at, InvalidInput(Quoted(name), " is given twice"));
    ARROW_ASSIGN_OR_RAISE(const ColumnPath path, ColumnPath::Resolve(*table.info.schema, names[index]));
    if (value)
      values[index] = Store(binder, binder.BindAssigned(*value, {}), *arrow::field(names[index], path.type));
  }
  ARROW_RETURN_NOT_OK(binder.error());
  return values;
}

Result<std::vector<std::string>> MatchPartitions(Binder& binder, const NamedTable& table,
                                                 const ast::PartitionSpec& spec) {
  ARROW_ASSIGN_OR_RAISE(const auto values, BindPartition(binder, table, spec));
  ARROW_ASSIGN_OR_RAISE(std::vector<std::string> paths, table.table.Partitions());
  const size_t given = std::ranges::count_if(values, [](const auto& value) { return value.has_value(); });
  if (given == 0) return paths;
  Relation row;
  for (size_t i = 0; i < values.size(); ++i) {
    ARROW_ASSIGN_OR_RAISE(const ColumnPath column,
                          ColumnPath::Resolve(*table.info.schema, table.info.partition[i]));
    ARROW_ASSIGN_OR_RAISE(const TypePtr type, SqlType(column.type));
    row.columns.push_back({column.name, values[i].value_or(NullOf(type))});
  }
  ARROW_ASSIGN_OR_RAISE(const Rows rows, binder.Run(row));
  ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, rows->Next());
  ARROW_ASSIGN_OR_RAISE(const auto wanted, table.table.PartitionPaths(*batch));
  const auto levels = Split(wanted[0], '/');
  bool ambiguous = false;
  std::erase_if(paths, [&](const std::string& path) {
    if (given == values.size()) return path != wanted[0];
    const auto parts = Split(path, '/');
    ambiguous |= parts.size() != values.size() || levels.size() != values.size();
    for (size_t i = 0; !ambiguous && i < values.size(); ++i) {
      if (values[i] && parts[i] != levels[i]) return true;
    }
    return false;
  });
  if (ambiguous)
    return Unsupported("some partition values hold a '/', so every partition column needs a value");
  return paths;
}

std::optional<WriteOperation> ChosenOperation(const Session& session, const Settings& of_table) {
  for (const char* name : {"hoodie.datasource.write.operation", "hoodie.spark.sql.insert.into.operation"}) {
    const std::string value = session.Setting(name, of_table);
    if (value == "upsert") return WriteOperation::kUpsert;
    if (!value.empty()) return value == "insert" ? WriteOperation::kInsert : WriteOperation::kBulkInsert;
  }
  if (session.Setting("hoodie.sql.bulk.insert.enable", of_table) == "true")
    return WriteOperation::kBulkInsert;
  if (session.Setting("hoodie.sql.insert.mode", of_table) == "non-strict") return WriteOperation::kInsert;
  return std::nullopt;
}

Prepared WriteRows(Binder& binder, const NamedTable& table, Relation query, WriteOptions options,
                   std::string summary) {
  return Committing(binder, table, std::move(query), std::move(summary),
                    [&binder, table = table.table,
                     options = std::move(options)](const Relation& bound) -> Result<WriteResult> {
                      ARROW_ASSIGN_OR_RAISE(const Rows rows, binder.Run(bound));
                      return table.Write(rows, options);
                    });
}

Prepared ModifyRows(Binder& binder, const NamedTable& table, Relation query, WriteOptions options,
                    std::string summary, std::function<Status()> prepare) {
  return Committing(binder, table, std::move(query), std::move(summary),
                    [&binder, table = table.table, options = std::move(options),
                     prepare = std::move(prepare)](const Relation& bound) {
                      const auto changes = [&]() -> Result<Rows> {
                        if (prepare) ARROW_RETURN_NOT_OK(prepare());
                        return binder.Run(bound);
                      };
                      return table.Modify(changes, options);
                    });
}

Value ActionValue(RowAction action) {
  return Literal(arrow::int8(), std::to_string(static_cast<int>(action)));
}

Result<Target> Target::Open(Binder& binder, const ast::Target& target) {
  ARROW_ASSIGN_OR_RAISE(NamedTable table, OpenTable(binder, target.table));
  Target opened(binder, std::move(table));
  opened.fields = opened.table.columns();
  opened.relation = binder.ScanTable(opened.table);
  ARROW_RETURN_NOT_OK(binder.error());
  opened.scan = binder.scans().back();
  for (Column& column : opened.relation.columns) {
    if (!target.alias.empty()) column.qualifier = target.alias;
    if (!IsMetaColumn(column.name)) opened.stored_.push_back(column.value);
  }
  return opened;
}

bool Target::has_global_keys() const {
  const std::string& index = table.info.index;
  return index.starts_with("GLOBAL") || index == "RECORD_INDEX" || index == "HBASE";
}

std::pair<int, size_t> Target::Resolve(const ast::Path& name) const {
  binder_->at = name.at;
  const auto [column, parts] = binder_->Find(relation.columns, name.parts);
  const int index = column != nullptr ? FindField(fields, column->name) : -1;
  if (column != nullptr && index < 0)
    binder_->Fail(InvalidInput("the meta column ", Quoted(column->name), " cannot be set"));
  if (column == nullptr) binder_->Fail(ColumnIndex(*binder_, fields, name).status());
  return {index, parts};
}

Values Target::Assign(const std::vector<ast::Assignment>& assignments, const Scope& scope,
                      std::set<int>& changed) const {
  Values row = stored_;
  std::vector<std::string> assigned;
  for (const auto& [name, expr] : assignments) {
    const auto [index, parts] = Resolve(name);
    if (index < 0) break;
    const std::string path =
        Lower(Join({name.parts.begin() + static_cast<ptrdiff_t>(parts) - 1, name.parts.end()}, ".")) + ".";
    if (std::ranges::any_of(assigned, [&](const std::string& other) {
          return other.starts_with(path) || path.starts_with(other);
        })) {
      binder_->Fail(InvalidInput(Quoted(Join(name.parts, ".")), " is set twice"));
    }
    assigned.push_back(path);
    binder_->at = expr->at;
    row[index] = Replace(*binder_, row[index], *fields[index], std::span(name.parts).subspan(parts),
                         binder_->BindAssigned(*expr, scope));
    if (row[index].sql != stored_[index].sql) changed.insert(index);
  }
  return row;
}

std::vector<int> Target::IndexesOf(const std::vector<std::string>& names) const {
  std::vector<int> indexes;
  for (const std::string& name : names) {
    const int index = FindField(fields, name.substr(0, name.find('.')));
    if (index >= 0) indexes.push_back(index);
  }
  return indexes;
}

Value Target::FieldIn(Value column, std::string_view name) const {
  const auto steps = Split(name, '.');
  for (size_t i = 1; i < steps.size(); ++i) column = binder_->BindField(column, std::string(steps[i]));
  return column;
}

Values Target::Identity() const {
  Values row;
  for (const Value& value : stored_) row.push_back(NullOf(value.type));
  for (const auto* names : {&table.info.key, &table.info.ordering, &table.info.partition}) {
    for (const int index : IndexesOf(*names)) row[index] = stored_[index];
  }
  return row;
}

Columns Target::Location() const {
  if (!table.info.has_meta_columns) return {};
  return {relation.columns[kRecordKey], relation.columns[kPartitionPath], relation.columns[kFileName]};
}

Columns Target::Changes(Columns location, const Values& row, const Value& action) const {
  for (size_t i = 0; i < fields.size(); ++i) location.push_back({fields[i]->name(), row[i]});
  location.push_back({std::string(kRowActionColumn), action});
  return location;
}

}  // namespace cowl::sql
