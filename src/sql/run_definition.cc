// The statements that define things, but for CREATE TABLE.

#include <algorithm>

#include <arrow/record_batch.h>

#include "base/errors.h"
#include "base/text.h"
#include "sql/table_properties.h"
#include "sql/targets.h"
#include "table/columns.h"

namespace cowl::sql {
namespace {

/// Forgives the error that IF EXISTS or IF NOT EXISTS is about.
Status Unless(bool forgiven, ErrorKind kind, const Status& status) {
  return forgiven && Is(status, kind) ? Status::OK() : status;
}

Result<std::string> DatabaseName(const ast::Path& name) {
  if (name.parts.size() > 2 ||
      (name.parts.size() == 2 && !EqualsIgnoreCase(name.parts[0], "spark_catalog"))) {
    return InvalidInput(Quoted(Join(name.parts, ".")), " is not the name of a database");
  }
  return Lower(name.parts.back());
}

bool DropView(Session& session, const ast::Path& name) {
  return name.parts.size() == 1 && session.views.erase(Lower(name.parts[0])) > 0;
}

}  // namespace

Status Run(Binder& binder, const ast::DropTable& drop) {
  if (DropView(binder.session, drop.table)) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const TableName name, binder.session.Qualify(drop.table));
  return binder.Check(drop.table.at, Unless(drop.if_exists, ErrorKind::kNotFound,
                                            binder.session.catalog->Drop(name, drop.purge)));
}

Status Run(Binder& binder, const ast::AlterColumns& alter) {
  ARROW_ASSIGN_OR_RAISE(const NamedTable table, OpenTable(binder, alter.table));
  std::vector<SchemaChange> changes = alter.changes;
  std::erase_if(changes, [&](const SchemaChange& change) {
    return alter.if_exists && !ColumnPath::Resolve(*table.info.schema, Join(change.path, ".")).ok();
  });
  if (changes.empty()) return Status::OK();
  ARROW_RETURN_NOT_OK(table.table.Alter(changes));
  binder.session.Refresh(table);
  return Status::OK();
}

Status Run(Binder& binder, const ast::AlterProperties& alter) {
  ARROW_ASSIGN_OR_RAISE(const NamedTable table, OpenTable(binder, alter.table));
  ARROW_ASSIGN_OR_RAISE(const TableProperties set, SortProperties(alter.set));
  std::vector<std::string> settings;
  std::vector<std::string> own;
  for (const std::string& property : alter.unset) {
    const std::string name = SettingOf(property);
    if (!name.empty()) {
      settings.push_back(name);
    } else if (table.entry.properties.contains(property) || property == "comment") {
      own.push_back(property);
    } else if (!alter.if_exists) {
      return NotFound("the table has no property ", Quoted(property));
    }
  }
  const bool in_catalog = !set.own.empty() || !own.empty();
  if (in_catalog && table.entry.name.table.empty())
    return InvalidInput("a table that is named by its path has only Hudi's settings");
  if (!set.settings.empty() || !settings.empty())
    ARROW_RETURN_NOT_OK(table.table.Configure(set.settings, settings));
  return in_catalog ? binder.session.catalog->SetProperties(table.entry.name, set.own, own) : Status::OK();
}

Status Run(Binder& binder, const ast::RenameTable& rename) {
  ARROW_ASSIGN_OR_RAISE(const TableName from, binder.session.Qualify(rename.table));
  ARROW_ASSIGN_OR_RAISE(TableName to, binder.session.Qualify(rename.to));
  if (rename.to.parts.size() == 1) to.database = from.database;
  return binder.session.catalog->Rename(from, to);
}

Status Run(Binder& binder, const ast::DropRows& drop) {
  ARROW_ASSIGN_OR_RAISE(const NamedTable table, OpenTable(binder, drop.table));
  std::set<std::string> paths;
  for (const ast::PartitionSpec& spec : drop.partitions) {
    const auto open = std::ranges::find(spec, nullptr, &ast::PartitionValue::value);
    if (open != spec.end())
      return binder.Check(open->column.at, InvalidInput("this partition column needs a value"));
    ARROW_ASSIGN_OR_RAISE(const auto matches, MatchPartitions(binder, table, spec));
    paths.insert(matches.begin(), matches.end());
  }
  WriteResult result;
  if (drop.partitions.empty()) {
    ARROW_ASSIGN_OR_RAISE(const Rows none, arrow::RecordBatchReader::Make({}, table.info.schema));
    ARROW_ASSIGN_OR_RAISE(result, table.table.Write(none, {WriteOperation::kOverwriteTable}));
  } else if (!paths.empty()) {
    ARROW_ASSIGN_OR_RAISE(result, table.table.DropPartitions({paths.begin(), paths.end()}));
  }
  binder.session.writes.push_back(result);
  binder.session.Refresh(table);
  return Status::OK();
}

Status Run(Binder& binder, const ast::Refresh& refresh) {
  ARROW_ASSIGN_OR_RAISE(const NamedTable table, OpenTable(binder, refresh.table));
  return table.entry.name.table.empty() ? Status::OK()
                                        : binder.session.catalog->Refresh(table.entry.name, table.table);
}

Status Run(Binder& binder, const ast::CreateDatabase& create) {
  ARROW_ASSIGN_OR_RAISE(const std::string name, DatabaseName(create.name));
  return Unless(create.if_not_exists, ErrorKind::kConflict, binder.session.catalog->CreateDatabase(name));
}

Status Run(Binder& binder, const ast::DropDatabase& drop) {
  ARROW_ASSIGN_OR_RAISE(const std::string name, DatabaseName(drop.name));
  return Unless(drop.if_exists, ErrorKind::kNotFound,
                binder.session.catalog->DropDatabase(name, drop.cascade));
}

Status Run(Binder& binder, const ast::Use& use) {
  ARROW_ASSIGN_OR_RAISE(const std::string name, DatabaseName(use.name));
  ARROW_ASSIGN_OR_RAISE(const auto databases, binder.session.catalog->Databases());
  if (std::ranges::count(databases, name) == 0) {
    return binder.Check(use.name.at,
                        NotFound("there is no database ", Quoted(name), Suggestion(name, databases)));
  }
  binder.session.database = name;
  return Status::OK();
}

Status Run(Binder& binder, const ast::CreateView& create) {
  auto& views = binder.session.views;
  const std::string name = Lower(create.view.name);
  if (!create.replace && views.contains(name))
    return Conflict("the temporary view ", Quoted(name), " exists already");
  if (create.view.query) binder.BindQuery(*create.view.query);
  ARROW_RETURN_NOT_OK(binder.error());
  // Using it shows whether it now refers to itself.
  auto previous = views.extract(name);
  views[name] = {create, binder.session.database};
  binder.BindRelation({.body = ast::Relation::Named{{{name}}}, .at = binder.at}, nullptr);
  if (!binder.ok()) {
    views.erase(name);
    views.insert(std::move(previous));
  }
  return binder.error();
}

Status Run(Binder& binder, const ast::DropView& drop) {
  if (DropView(binder.session, drop.name) || drop.if_exists) return Status::OK();
  return binder.Check(drop.name.at,
                      NotFound("there is no temporary view ", Quoted(Join(drop.name.parts, "."))));
}

Status Run(Binder& binder, const ast::CreateIndex& create) {
  ARROW_ASSIGN_OR_RAISE(const NamedTable table, OpenTable(binder, create.table));
  const std::string name = Lower(create.kind == "record_index" ? create.kind : create.name);
  if (!create.kind.empty() && create.kind != name && create.kind != "secondary_index") {
    return Unsupported("an expression index, USING ", Quoted(create.kind), ", is not supported");
  }
  if (!create.options.empty())
    return Unsupported("the index option ", Quoted(create.options.begin()->first), " is not supported");
  IndexOptions options;
  for (const ast::Path& column : create.columns) {
    const Result<ColumnPath> path = ColumnPath::Resolve(*table.info.schema, Join(column.parts, "."));
    ARROW_RETURN_NOT_OK(binder.Check(column.at, path.status()));
    options.columns.push_back(path->name);
  }
  if (name == "record_index") {
    if (!options.columns.empty() && !std::ranges::is_permutation(options.columns, table.info.key)) {
      return InvalidInput("the record index is on the table's key: ", Join(table.info.key, ", "));
    }
    options.columns.clear();
  }
  ARROW_ASSIGN_OR_RAISE(const auto indexes, table.table.ListIndexes());
  if (std::ranges::count(indexes, name, &IndexInfo::name) == 0) return table.table.CreateIndex(name, options);
  return create.if_not_exists ? Status::OK() : Conflict("the index ", Quoted(name), " exists already");
}

Status Run(Binder& binder, const ast::DropIndex& drop) {
  ARROW_ASSIGN_OR_RAISE(const NamedTable table, OpenTable(binder, drop.table));
  return Unless(drop.if_exists, ErrorKind::kNotFound, table.table.DropIndex(Lower(drop.name)).status());
}

Status Run(Binder& binder, const ast::Reset& reset) {
  std::erase_if(binder.session.settings,
                [&](const auto& setting) { return reset.name.empty() || setting.first == reset.name; });
  return Status::OK();
}

}  // namespace cowl::sql
