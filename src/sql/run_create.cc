#include <algorithm>

#include <arrow/record_batch.h>

#include "base/errors.h"
#include "base/text.h"
#include "sql/table_properties.h"
#include "sql/targets.h"
#include "table/columns.h"
#include "table/settings.h"

namespace cowl::sql {
namespace {

/// Whether a setting of the session shapes a new table, and so is stored with it.
bool Shapes(std::string_view name) {
  return RoleOf(name) == SettingRole::kLayout || name == "hoodie.write.table.version" ||
         name == setting::kIndexType;
}

class Creator {
 public:
  Creator(Binder& binder, const ast::CreateTable& create, const TableName& name, Settings settings)
      : binder_(binder), create_(create), columns_(create.columns) {
    options_ = {.name = name.table, .database = name.database, .settings = std::move(settings)};
    for (const ast::Path& path : create.partition) options_.partition.push_back(Join(path.parts, "."));
  }

  Status Bind() {
    if (create_.query && !columns_.empty())
      return InvalidInput("a table made by AS SELECT takes its columns from the query");
    if (create_.like) return CopyDefinition();
    if (!create_.query) return Status::OK();
    query_ = binder_.BindQuery(*create_.query);
    ARROW_RETURN_NOT_OK(binder_.error());
    DropMetaColumns(query_.columns);
    for (const Column& column : query_.columns) {
      if (HasVoid(column.value.type) || IsInterval(column.value.type)) {
        return binder_.Check(create_.query->at, InvalidInput("the column ", Quoted(column.name),
                                                             " is of type ", SparkName(column.value.type),
                                                             ", which no table can hold; cast it"));
      }
      columns_.push_back(arrow::field(column.name, column.value.type));
    }
    return Status::OK();
  }

  Result<Table> Make(const std::string& location) {
    ARROW_ASSIGN_OR_RAISE(const bool exists, Table::Exists(location, binder_.session.TableOptions()));
    if (exists && !create_.query) return Adopt(location);
    if (columns_.empty())
      return NotFound("there is no table at ", Quoted(location), ", and no columns are given for a new one");
    const OpenOptions open = binder_.session.TableOptions();
    for (const auto& [name, value] : open.settings) {
      if (Shapes(name)) options_.settings.emplace(SettingOf(name), value);
    }
    const arrow::FieldVector fields = MoveToEnd(columns_, options_.partition);
    if (!create_.query) return Table::Create(location, arrow::schema(fields), options_, open);

    Relation ordered{query_.sql};
    for (const FieldPtr& field : fields)
      ordered.columns.push_back(query_.columns[std::ranges::find(columns_, field) - columns_.begin()]);
    ARROW_ASSIGN_OR_RAISE(const Rows rows, binder_.Run(ordered));
    const bool keyed = options_.settings.contains(setting::kKeyFields);
    const auto chosen = keyed ? ChosenOperation(binder_.session, options_.settings) : std::nullopt;
    ARROW_ASSIGN_OR_RAISE(
        const WriteResult result,
        Table::CreateFrom(location, rows, options_, {chosen.value_or(WriteOperation::kBulkInsert)}, open));
    binder_.session.writes.push_back(result);
    return Table::Open(location, open);
  }

 private:
  Status CopyDefinition() {
    ARROW_ASSIGN_OR_RAISE(const NamedTable model, OpenTable(binder_, *create_.like));
    columns_ = model.columns();
    for (const auto& [name, value] : UnderCurrentNames(model.info.settings)) {
      if (Shapes(name) && name != setting::kName && name != setting::kDatabase)
        options_.settings.emplace(name, value);
    }
    return Status::OK();
  }

  /// Gives a name to a table that is there, provided that the statement says nothing untrue of it.
  Result<Table> Adopt(const std::string& location) {
    ARROW_ASSIGN_OR_RAISE(const NamedTable found, binder_.session.OpenEntry({.location = location}));
    const TableInfo& info = found.info;
    const auto differs = [&](std::string_view what) {
      return InvalidInput("the table that is at ", Quoted(location), " already has another ", what);
    };
    for (const FieldPtr& column : columns_) {
      if (!IsMetaColumn(column->name()) && FindField(info.schema->fields(), column->name()) < 0) {
        return differs("schema, without the column " + Quoted(column->name()));
      }
    }
    Settings wanted = options_.settings;
    if (!options_.partition.empty()) wanted.emplace(setting::kPartitionFields, Join(options_.partition, ","));
    Settings stored = UnderCurrentNames(info.settings);
    // Here an absent list is an empty one, and no gap to fill.
    for (const auto name : {setting::kKeyFields, setting::kOrderingFields, setting::kPartitionFields})
      stored.emplace(name, "");
    Settings changes;
    for (const auto& [name, value] : wanted) {
      if (!FitsLayout(stored, name, value)) return differs(name + ": " + Quoted(stored[name]));
      const auto held = stored.find(CurrentName(name));
      if (RoleOf(name) == SettingRole::kFree && (held == stored.end() || held->second != value))
        changes[name] = value;
    }
    if (!changes.empty()) ARROW_RETURN_NOT_OK(found.table.Configure(changes));
    return found.table;
  }

  Binder& binder_;
  const ast::CreateTable& create_;
  arrow::FieldVector columns_;
  CreateOptions options_;
  Relation query_;
};

}  // namespace

Status Run(Binder& binder, const ast::CreateTable& create) {
  Catalog& catalog = *binder.session.catalog;
  ARROW_ASSIGN_OR_RAISE(const TableName name, binder.session.Qualify(create.table));
  if (create.if_not_exists) {
    ARROW_ASSIGN_OR_RAISE(const auto existing, catalog.Find(name));
    if (existing) return Status::OK();
  }
  ARROW_ASSIGN_OR_RAISE(TableProperties properties, SortProperties(create.properties));
  CatalogEntry entry{.name = name, .location = create.location, .comment = create.comment};
  if (const auto path = properties.own.extract("path")) {
    if (!entry.location.empty()) return InvalidInput("give either LOCATION or the option 'path'");
    entry.location = path.mapped();
  }
  if (const auto comment = properties.own.extract("comment")) entry.comment = comment.mapped();
  entry.properties = std::move(properties.own);

  Creator creator(binder, create, name, std::move(properties.settings));
  ARROW_RETURN_NOT_OK(creator.Bind());
  const Status status =
      catalog.Register(entry, [&](const std::string& location) { return creator.Make(location); });
  // Another process may have taken the name meanwhile.
  const bool lost_race =
      create.if_not_exists && Is(status, ErrorKind::kConflict) && catalog.Find(name).ValueOr(std::nullopt);
  return lost_race ? Status::OK() : status;
}

}  // namespace cowl::sql
