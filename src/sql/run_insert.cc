#include <algorithm>

#include <arrow/table.h>

#include "base/errors.h"
#include "base/text.h"
#include "sql/casts.h"
#include "sql/functions.h"
#include "sql/held_rows.h"
#include "sql/targets.h"
#include "table/columns.h"

namespace cowl::sql {
namespace {

using Cells = std::vector<std::optional<Value>>;

/// The indexes of the columns that the query fills, in its order: those that are listed, or all that are
/// open.
Result<std::vector<int>> Destinations(Binder& binder, const arrow::FieldVector& fields, const Cells& fixed,
                                      const std::vector<ast::Path>& listed) {
  std::vector<int> indexes;
  for (const ast::Path& name : listed) {
    ARROW_ASSIGN_OR_RAISE(const int index, ColumnIndex(binder, fields, name));
    if (fixed[index] || std::ranges::count(indexes, index) > 0) {
      return binder.Check(name.at,
                          InvalidInput("the column ", Quoted(fields[index]->name()), " is given twice"));
    }
    indexes.push_back(index);
  }
  for (int i = 0; listed.empty() && i < std::ssize(fields); ++i) {
    if (!fixed[i]) indexes.push_back(i);
  }
  return indexes;
}

/// Bare VALUES go straight to their columns' types, since a common type of their own could lose digits.
Relation BindSource(Binder& binder, const ast::Query& query, const arrow::FieldVector& fields,
                    const std::vector<int>& destinations) {
  const auto* values = std::get_if<ast::Query::Values>(&query.body);
  if (values == nullptr || values->rows[0].size() != destinations.size() || !query.order.empty() ||
      query.limit || query.offset || !query.with.empty()) {
    return binder.BindQuery(query);
  }
  return binder.BindValues(*values, [&](size_t column, Values& cells) {
    for (size_t row = 0; row < cells.size(); ++row) {
      binder.at = values->rows[row][column]->at;
      cells[row] = Store(binder, cells[row], *fields[destinations[column]]);
    }
  });
}

/// The rows to insert, in the table's columns and types.
Result<Relation> BindInsertedRows(Binder& binder, const ast::Insert& insert, const NamedTable& table) {
  const arrow::FieldVector fields = table.columns();
  ARROW_ASSIGN_OR_RAISE(const Cells partition, BindPartition(binder, table, insert.partition));
  Cells row(fields.size());
  for (size_t i = 0; i < partition.size(); ++i) {
    if (!partition[i]) continue;
    ARROW_ASSIGN_OR_RAISE(const int index,
                          ColumnIndex(binder, fields, {{table.info.partition[i]}, insert.table.at}));
    row[index] = partition[i];
  }
  ARROW_ASSIGN_OR_RAISE(std::vector<int> destinations, Destinations(binder, fields, row, insert.columns));
  Relation source =
      BindSource(binder, *insert.query, fields, insert.by_name ? std::vector<int>() : destinations);
  ARROW_RETURN_NOT_OK(binder.error());
  if (source.columns.size() != destinations.size() || insert.by_name) DropMetaColumns(source.columns);
  binder.at = insert.query->at;
  // As Hudi does in Spark, it goes by name if the query has every column's name.
  const auto is_named = [&](int index) {
    return std::ranges::any_of(source.columns, [&](const Column& column) {
      return EqualsIgnoreCase(column.name, fields[index]->name());
    });
  };
  if (insert.by_name ||
      (insert.columns.empty() && !std::holds_alternative<ast::Query::Values>(insert.query->body) &&
       source.columns.size() == destinations.size() && std::ranges::all_of(destinations, is_named))) {
    std::vector<ast::Path> names;
    for (const Column& column : source.columns) names.push_back({{column.name}, binder.at});
    ARROW_ASSIGN_OR_RAISE(destinations, Destinations(binder, fields, row, names));
  }
  if (source.columns.size() != destinations.size()) {
    std::vector<std::string> names;
    for (const int index : destinations) names.push_back(fields[index]->name());
    return binder.Check(binder.at, InvalidInput("there are ", source.columns.size(), " values for the ",
                                                names.size(), " columns ", Join(names, ", ")));
  }
  for (size_t i = 0; i < destinations.size(); ++i) row[destinations[i]] = source.columns[i].value;
  source.columns.clear();
  for (size_t i = 0; i < fields.size(); ++i) {
    source.columns.push_back({fields[i]->name(), Store(binder, row[i].value_or(Value()), *fields[i])});
  }
  return source;
}

Result<WriteOptions> OverwriteOptions(Binder& binder, const NamedTable& table,
                                      const ast::PartitionSpec& spec) {
  std::string mode = binder.session.Setting("hoodie.datasource.overwrite.mode", table.info.settings);
  if (mode.empty()) mode = binder.session.Setting("spark.sql.sources.partitionOverwriteMode");
  if (table.info.partition.empty() || (spec.empty() && mode != "dynamic"))
    return WriteOptions{WriteOperation::kOverwriteTable};
  WriteOptions options{WriteOperation::kOverwrite};
  if (mode != "dynamic") {
    ARROW_ASSIGN_OR_RAISE(options.replace_partitions, MatchPartitions(binder, table, spec));
  }
  return options;
}

/// What to do with a row whose key is in the table: "drop", "fail", or anything else for nothing special.
std::string DuplicatePolicy(const Session& session) {
  if (session.Setting("hoodie.datasource.write.insert.drop.duplicates") == "true") return "drop";
  const std::string policy = session.Setting("hoodie.datasource.insert.dup.policy");
  return policy.empty() && session.Setting("hoodie.sql.insert.mode") == "strict" ? "fail" : policy;
}

/// Inserts the rows whose keys are new. With `fail`, any other row is an error.
Result<Prepared> InsertNewKeys(Binder& binder, const ast::Path& name, const Relation& source, bool fail) {
  ARROW_ASSIGN_OR_RAISE(const Target target, Target::Open(binder, {name}));
  const auto held = std::make_shared<HeldRows::element_type>();
  const Relation rows = binder.ScanMemory(source.columns, held);
  std::vector<std::string> identity = target.table.info.key;
  if (!target.has_global_keys())
    identity.insert(identity.end(), target.table.info.partition.begin(), target.table.info.partition.end());
  Values same = {Literal(arrow::boolean(), "true")};
  Values shown = {StringLiteral("the table has this key already:")};
  for (const std::string& field : identity) {
    const int index = target.IndexesOf({field}).at(0);
    const Values sides = {target.FieldIn(rows.columns[index].value, field),
                          target.FieldIn(target.stored()[index], field)};
    same.push_back(Expand(binder, "a <=> b", sides));
    shown.push_back(Expand(binder, "concat(' ', a, '=', coalesce(cast(b as string), 'null'))",
                           {StringLiteral(field), sides[0]}));
  }
  Relation keys{rows.sql};
  const std::vector<int> indexes = target.IndexesOf(identity);
  for (const int index : std::set(indexes.begin(), indexes.end()))
    keys.columns.push_back(rows.columns[index]);
  const std::string joined = " JOIN " + target.relation.sql + " ON " + CallFunction(binder, "and", same).sql;
  const Relation refusal =
      binder.Project({{"error", Expand(binder, "raise_error(a)", {CallFunction(binder, "concat", shown)})}},
                     "FROM " + rows.sql + joined);
  const auto prepare = [&binder, source, held, keys, refusal, fail, scan = target.scan] {
    ARROW_ASSIGN_OR_RAISE(*held, ReadAll(binder, source));
    ARROW_RETURN_NOT_OK(NarrowToKeys(binder, keys, (*held)->num_rows(), *scan));
    return fail ? ReadAll(binder, refusal).status() : Status::OK();
  };
  // As upserts, they conflict with another writer of the same new key, and this then runs again.
  const Columns changes = target.Changes({}, ValuesIn(rows.columns), ActionValue(RowAction::kUpsert));
  return ModifyRows(binder, target.table,
                    binder.Project(changes, "FROM " + rows.sql + (fail ? "" : " ANTI" + joined)), {},
                    "Insert new keys into", prepare);
}

}  // namespace

Result<Prepared> Prepare(Binder& binder, const ast::Insert& insert) {
  ARROW_ASSIGN_OR_RAISE(const NamedTable table, OpenTable(binder, insert.table));
  ARROW_ASSIGN_OR_RAISE(Relation source, BindInsertedRows(binder, insert, table));

  if (insert.overwrite) {
    ARROW_ASSIGN_OR_RAISE(WriteOptions options, OverwriteOptions(binder, table, insert.partition));
    const bool whole = options.operation == WriteOperation::kOverwriteTable;
    return WriteRows(binder, table, std::move(source), std::move(options),
                     whole ? "Overwrite" : "Overwrite partitions of");
  }
  if (const std::string policy = DuplicatePolicy(binder.session);
      (policy == "drop" || policy == "fail") && !table.info.key.empty())
    return InsertNewKeys(binder, insert.table, source, policy == "fail");
  WriteOperation operation =
      ChosenOperation(binder.session, table.info.settings)
          .value_or(table.info.ordering.empty() ? WriteOperation::kInsert : WriteOperation::kUpsert);
  if (operation == WriteOperation::kUpsert && table.info.key.empty()) operation = WriteOperation::kInsert;
  return WriteRows(binder, table, std::move(source), {operation},
                   operation == WriteOperation::kUpsert ? "Upsert into" : "Insert into");
}

}  // namespace cowl::sql
