// The calls that describe a table.

#include <algorithm>

#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "api/history_report.h"
#include "base/errors.h"
#include "cowl/table.h"
#include "metadata/metadata_table.h"
#include "table/columns.h"
#include "table/convert.h"

namespace cowl {
namespace {

Result<Snapshot> Newest(const Context& context) {
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(context));
  return OpenSnapshot(state);
}

}  // namespace

Result<TableInfo> Table::Info() const {
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(*context_));
  ARROW_ASSIGN_OR_RAISE(const TableSchema schema, ReadSchema(state));
  const TableConfig& config = state.config;
  constexpr std::array kFormats = {"PARQUET", "ORC", "HFILE"};
  const auto& own_index = context_->options.index;
  TableInfo info{.path = path(),
                 .name = config.name,
                 .database = config.database,
                 .type = config.type,
                 .version = config.version,
                 .key = config.key_fields,
                 .ordering = config.merge.ordering,
                 .partition = config.partition_fields,
                 .hive_style_partitions = config.hive_style,
                 .escaped_partitions = config.escape_partitions,
                 .has_meta_columns = config.has_meta_columns,
                 .base_file_format = kFormats[static_cast<size_t>(config.base_format)],
                 .index = own_index ? own_index->Name() : std::string(IndexName(config.write.index)),
                 .merge_rule = config.merge.description,
                 .metadata_partitions = config.metadata_partitions,
                 .schema = schema.data,
                 .settings = config.settings};
  for (const auto& instant : state.timeline.instants()) {
    if (!instant.is_write() || !instant.completed()) continue;
    info.last_commit = instant.time;
    info.last_completion = std::max(info.last_completion, instant.completion);
  }
  return info;
}

Result<std::vector<InstantInfo>> Table::Timeline() const {
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(*context_));
  constexpr std::array kStates = {"requested", "inflight", "completed"};
  std::vector<InstantInfo> instants;
  for (const auto& instant : state.timeline.instants()) {
    InstantInfo& info = instants.emplace_back(instant.time, instant.completion,
                                              std::string(instant.ActionName(instant.state)),
                                              kStates[static_cast<size_t>(instant.state)]);
    if (!instant.is_write() || !instant.completed()) continue;
    ARROW_ASSIGN_OR_RAISE(const auto commit, state.timeline.ReadCommit(instant));
    AddFigures(*commit, info);
  }
  return instants;
}

Result<std::vector<FileSliceInfo>> Table::Files() const {
  ARROW_ASSIGN_OR_RAISE(const Snapshot snapshot, Newest(*context_));
  ARROW_ASSIGN_OR_RAISE(const auto slices, snapshot.view->AllSlices());
  std::vector<FileSliceInfo> files;
  for (const FileSlice* slice : slices) {
    FileSliceInfo& info =
        files.emplace_back(slice->group.partition, slice->group.file_id, slice->base_instant);
    if (slice->base) info.base = {slice->base->name, slice->base->size};
    for (const auto& log : slice->logs) info.logs.push_back({log.name, log.size});
  }
  return files;
}

Result<std::vector<std::string>> Table::Partitions() const {
  ARROW_ASSIGN_OR_RAISE(const Snapshot snapshot, Newest(*context_));
  ARROW_ASSIGN_OR_RAISE(const auto slices, snapshot.view->AllSlices());
  std::vector<std::string> partitions;
  for (const FileSlice* slice : slices) {
    if (partitions.empty() || partitions.back() != slice->group.partition)
      partitions.push_back(slice->group.partition);
  }
  return partitions;
}

Result<std::vector<std::string>> Table::PartitionPaths(const arrow::RecordBatch& rows) const {
  ARROW_ASSIGN_OR_RAISE(const Snapshot snapshot, Newest(*context_));
  const arrow::Schema& schema = *snapshot.schema.data;
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (const auto& name : snapshot.config().partition_fields) {
    ARROW_ASSIGN_OR_RAISE(const ColumnPath path, ColumnPath::Resolve(schema, name));
    const FieldPtr& field = schema.field(path.column);
    const int given = FindField(rows.schema()->fields(), field->name());
    if (given < 0) return InvalidInput("the rows lack the partition field ", name);
    if (std::ranges::count(fields, field) > 0) continue;
    fields.push_back(field);
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), ConvertInput(rows.column(given), *field));
  }
  ARROW_ASSIGN_OR_RAISE(const KeyGenerator generator, MakeKeyGenerator(snapshot));
  ARROW_ASSIGN_OR_RAISE(const Partitioning partitions,
                        generator.Partitions(*arrow::RecordBatch::Make(arrow::schema(std::move(fields)),
                                                                       rows.num_rows(), std::move(columns))));
  std::vector<std::string> paths;
  paths.reserve(partitions.of_row.size());
  for (const int32_t partition : partitions.of_row) paths.push_back(partitions.paths[partition]);
  return paths;
}

}  // namespace cowl
