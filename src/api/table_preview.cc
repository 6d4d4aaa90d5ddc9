// The calls of Table that prepare a write and change nothing.

#include <set>

#include <arrow/record_batch.h>

#include "api/guarded.h"
#include "base/errors.h"
#include "cowl/table.h"
#include "index/lookup.h"
#include "merge/slice_reader.h"
#include "metadata/metadata_table.h"
#include "write/batch_plan.h"
#include "write/checkpoint.h"
#include "write/evolve.h"
#include "write/recovery.h"
#include "write/write_commit.h"

namespace cowl {
namespace {

Status CountReplaced(const Snapshot& base, const std::set<std::string>& partitions, bool all,
                     int64_t& count) {
  ARROW_ASSIGN_OR_RAISE(
      const auto slices,
      all ? base.view->AllSlices() : base.view->Slices(std::vector(partitions.begin(), partitions.end())));
  for (const FileSlice* slice : slices) {
    ARROW_ASSIGN_OR_RAISE(const auto batches, ReadSlice(base, *slice, {}));
    for (const BatchPtr& batch : batches) count += batch->num_rows();
  }
  return Status::OK();
}

Result<WritePreview> PreviewRows(const Context& context, const Rows& rows, const WriteOptions& options) {
  if (!rows) return InvalidInput("the reader of the rows to write is null");
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(context));
  ARROW_RETURN_NOT_OK(CheckWritable(context, state.config));
  ARROW_RETURN_NOT_OK(CheckOverwriteInput(options.operation, rows->schema()->num_fields() > 0));
  ARROW_ASSIGN_OR_RAISE(const Snapshot base, OpenSnapshot(state));
  ARROW_ASSIGN_OR_RAISE(const TableSchema schema, SchemaForWrite(base, *rows->schema(), options));
  const Snapshot snapshot{base.view, schema};
  ARROW_ASSIGN_OR_RAISE(const auto input, InputReader::Make(snapshot, rows, options, false));

  const WriteOperation operation = options.operation;
  const bool by_key = operation == WriteOperation::kUpsert || operation == WriteOperation::kDelete ||
                      (operation == WriteOperation::kInsert && state.config.write.combine_before_insert);
  WritePreview preview{.schema = schema.data};
  std::set<std::string> partitions(options.replace_partitions.begin(), options.replace_partitions.end());
  if (by_key) {
    ARROW_ASSIGN_OR_RAISE(InputBatch batch, InputBatch::Read(snapshot, {}, *input));
    if (batch.empty()) return preview;
    ARROW_ASSIGN_OR_RAISE(const auto index, IndexForWrites(snapshot));
    ARROW_ASSIGN_OR_RAISE(const BatchPlan plan, BatchPlan::Make(snapshot, *index, batch));
    preview.counts = plan.counts();
    return preview;
  }
  while (true) {
    ARROW_ASSIGN_OR_RAISE(auto part, input->Next());
    if (!part) break;
    partitions.insert(part->partitions.paths.begin(), part->partitions.paths.end());
    for (const Intent& intent : part->intents)
      ++(intent.kind.deletes ? preview.counts.ignored : preview.counts.inserted);
  }
  if (Overwrites(operation)) {
    const bool all = operation == WriteOperation::kOverwriteTable || state.config.partition_fields.empty();
    ARROW_RETURN_NOT_OK(CountReplaced(base, partitions, all, preview.counts.deleted));
  }
  return preview;
}

}  // namespace

Result<WritePreview> Table::Preview(const Rows& rows, const WriteOptions& options) const {
  return GuardedValue([&] { return PreviewRows(*context_, rows, options); });
}

Result<std::string> Table::ReadCheckpoint(const std::string& name) const {
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(*context_));
  return FindCheckpoint(state, name);
}

}  // namespace cowl
