#include "cowl/table.h"
#include "index/bucket_index.h"
#include "metadata/definitions.h"
#include "metadata/keys.h"
#include "metadata/manage.h"
#include "metadata/metadata_table.h"
#include "metadata/record_index.h"
#include "table/settings.h"
#include "write/table_lock.h"

namespace cowl {
namespace {

/// The lock keeps writers from committing while an index changes.
Result<LockedTable> LockForIndexing(const Context& context) {
  ARROW_ASSIGN_OR_RAISE(const TableConfig config, TableConfig::Load(context));
  return LockedTable::Lock(context, config);
}

// Where a table states no index type, writes go by its record index to tell whether keys are global. So the
// type is stored before that index comes or goes.

/// True if it stored the type.
Result<bool> KeepKeysPerPartition(const TableState& state) {
  const TableConfig& config = state.config;
  if (config.write.index_is_stated || metadata::Has(config, metadata::kRecordIndex)) return false;
  ARROW_ASSIGN_OR_RAISE(const Snapshot snapshot, OpenSnapshot(state));
  ARROW_ASSIGN_OR_RAISE(const bool bucketed, BucketIndex::IsUsedBy(snapshot));
  if (bucketed) return false;
  ARROW_RETURN_NOT_OK(UpdateTableConfig(
      state.context, {{std::string(setting::kIndexType), config.has_meta_columns ? "BLOOM" : "SIMPLE"}}, {}));
  return true;
}

Status KeepKeysGlobal(const TableState& state) {
  if (state.config.write.index_is_stated || !metadata::HasGlobalRecordIndex(state)) return Status::OK();
  const std::string moves = state.config.Get("hoodie.record.index.update.partition.path", "false");
  return UpdateTableConfig(state.context,
                           {{std::string(setting::kIndexType), "GLOBAL_SIMPLE"},
                            {"hoodie.simple.index.update.partition.path", moves}},
                           {});
}

}  // namespace

Status Table::CreateIndex(const std::string& name, const IndexOptions& options) const {
  ARROW_ASSIGN_OR_RAISE(const auto table, LockForIndexing(*context_));
  const bool needs_record_index =
      name == metadata::kRecordIndex || (name != metadata::kColumnStats && !options.columns.empty());
  ARROW_ASSIGN_OR_RAISE(const bool stored, needs_record_index ? KeepKeysPerPartition(table.state) : false);
  const Status status = metadata::CreateIndex(table.state, name, options);
  if (status.ok() || !stored) return status;
  ARROW_ASSIGN_OR_RAISE(const TableConfig config, TableConfig::Load(*context_));
  if (!metadata::Has(config, metadata::kRecordIndex))
    ARROW_RETURN_NOT_OK(UpdateTableConfig(table.state.context, {}, {std::string(setting::kIndexType)}));
  return status;
}

Result<std::vector<std::string>> Table::DropIndex(const std::string& name) const {
  ARROW_ASSIGN_OR_RAISE(const auto table, LockForIndexing(*context_));
  if (name == metadata::kRecordIndex || name == metadata::kFiles)
    ARROW_RETURN_NOT_OK(KeepKeysGlobal(table.state));
  return metadata::DropIndex(table.state, name);
}

Result<std::vector<IndexInfo>> Table::ListIndexes() const {
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(*context_));
  return metadata::ListIndexes(state);
}

Result<std::vector<IndexCheck>> Table::VerifyIndexes() const {
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(*context_));
  return metadata::VerifyIndexes(state);
}

}  // namespace cowl
