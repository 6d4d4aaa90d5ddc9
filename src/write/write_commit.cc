#include "write/write_commit.h"

#include <array>
#include <atomic>
#include <map>

#include <arrow/record_batch.h>

#include "base/errors.h"
#include "merge/slice_reader.h"

namespace cowl {
namespace {

bool ReplacesTable(const TableConfig& config, WriteOperation operation) {
  return operation == WriteOperation::kOverwriteTable ||
         (Overwrites(operation) && config.partition_fields.empty());
}

}  // namespace

bool Overwrites(WriteOperation operation) {
  return operation == WriteOperation::kOverwrite || operation == WriteOperation::kOverwriteTable;
}

Status CheckOverwriteInput(WriteOperation operation, bool has_columns) {
  if (has_columns || !Overwrites(operation)) return Status::OK();
  return InvalidInput("the input has no columns; to overwrite with no rows, give at least a header");
}

std::string OperationName(WriteOperation operation) {
  constexpr std::array kNames = {
      "UPSERT", "INSERT", "BULK_INSERT", "INSERT_OVERWRITE", "INSERT_OVERWRITE_TABLE", "DELETE"};
  return kNames[static_cast<size_t>(operation)];
}

Result<std::unique_ptr<WriteJob>> BeginJob(const Snapshot& base, const TableSchema& schema,
                                           const Index& index, bool replaces) {
  const Action plain = base.config().type == TableType::kMergeOnRead ? Action::kDeltaCommit : Action::kCommit;
  ARROW_ASSIGN_OR_RAISE(auto transaction,
                        Transaction::Begin(base, schema, replaces ? Action::kReplaceCommit : plain));
  return WriteJob::Make(std::move(transaction), &index);
}

Result<Written> CommitJob(WriteJob& job, const Commit& commit, WriteResult counts) {
  ARROW_RETURN_NOT_OK(job.transaction().Finish(commit));
  Written written{std::move(counts)};
  written.result.instant = job.transaction().time();
  written.state = job.transaction().after();
  written.result.files_written = std::ssize(commit.files);
  for (const auto& file : commit.files) {
    written.result.bytes_written += file.stat.size;
    written.wrote_logs = written.wrote_logs || file.stat.log_version > 0;
  }
  job.context().Count("files written", written.result.files_written);
  job.context().Count("bytes written", written.result.bytes_written);
  return written;
}

Status CheckNewBuckets(const Commit& commit, const std::vector<WriteStat>& others) {
  std::map<std::pair<std::string_view, std::optional<int32_t>>, std::set<std::string_view>> theirs;
  for (const auto& stat : others)
    theirs[{stat.partition, BucketIndex::BucketOf(stat.file_id)}].insert(stat.file_id);
  for (const auto& file : commit.files) {
    const auto ids = theirs.find({file.stat.partition, BucketIndex::BucketOf(file.stat.file_id)});
    if (ids != theirs.end() && ids->second.size() > ids->second.count(file.stat.file_id)) {
      return Conflict("another writer has opened the bucket of ", file.stat.path);
    }
  }
  return Status::OK();
}

Status CheckNewKeys(const KeySet& keys, const std::set<std::string_view>* partitions, const Snapshot& newest,
                    const std::vector<WriteStat>& others) {
  if (keys.size() == 0) return Status::OK();
  for (const auto& stat : others) {
    if ((stat.inserts == 0 && stat.prev_commit != "null") ||
        !(partitions == nullptr || partitions->contains(stat.partition)))
      continue;
    ARROW_ASSIGN_OR_RAISE(const FileSlice* slice, newest.view->Find({stat.partition, stat.file_id}));
    if (slice == nullptr) continue;
    ARROW_ASSIGN_OR_RAISE(const auto reader, SliceReader::Open(newest, *slice, {.keys = &keys}));
    if (!reader->found().empty() || reader->log().overlay) {
      return Conflict("another writer has added some of the same keys, in ", stat.path);
    }
  }
  return Status::OK();
}

Result<std::vector<const FileSlice*>> SlicesIn(const Snapshot& snapshot,
                                               const std::set<std::string>& partitions) {
  return snapshot.view->Slices(std::vector(partitions.begin(), partitions.end()));
}

Result<int64_t> CountRows(const Snapshot& snapshot, const std::vector<const FileSlice*>& slices) {
  std::atomic<int64_t> count = 0;
  ARROW_RETURN_NOT_OK(snapshot.context().Run("", slices.size(), [&](size_t i) {
    for (const auto& batch : ReadSlice(snapshot, *slices[i], {}).ValueOr(std::vector<BatchPtr>()))
      count += batch->num_rows();
    return Status::OK();
  }));
  return count.load();
}

Result<bool> CanStream(const Snapshot& snapshot, const Index& index, WriteOperation operation) {
  if (Overwrites(operation) || dynamic_cast<const BucketIndex*>(&index) == nullptr) return true;
  ARROW_ASSIGN_OR_RAISE(const auto partitions, snapshot.view->Partitions());
  return partitions.empty();
}

Result<bool> ReplacesWithoutRows(const TableConfig& config, const WriteOptions& options) {
  for (const auto& partition : options.replace_partitions) ARROW_RETURN_NOT_OK(CheckPartitionPath(partition));
  return ReplacesTable(config, options.operation) ||
         (Overwrites(options.operation) && !options.replace_partitions.empty());
}

Result<Written> CommitLoad(WriteJob& job, const Snapshot& base, const std::shared_ptr<Index>& index,
                           Loaded loaded, const WriteOptions& options, const RowCounter& count_rows) {
  const bool overwrites = Overwrites(options.operation);
  const bool whole_table = ReplacesTable(base.config(), options.operation);
  std::set<std::string> replaced(options.replace_partitions.begin(), options.replace_partitions.end());
  WriteResult counts{.ignored = loaded.dropped};
  if (loaded.files.empty() && !overwrites) return Written{counts};
  Commit commit{.operation = OperationName(options.operation),
                .files = std::move(loaded.files),
                .index = index,
                .checkpoint = options.checkpoint};
  for (const auto& file : commit.files) {
    counts.inserted += file.stat.inserts;
    replaced.insert(file.stat.partition);
  }
  if (overwrites) {
    commit.replaced = [&](const Snapshot& newest) {
      return whole_table ? newest.view->AllSlices() : SlicesIn(newest, replaced);
    };
    ARROW_ASSIGN_OR_RAISE(const auto slices, commit.replaced(base));
    ARROW_ASSIGN_OR_RAISE(counts.deleted, count_rows(base, slices));
  } else if (dynamic_cast<const BucketIndex*>(index.get()) != nullptr) {
    commit.check = [&](const Snapshot& /*newest*/, const std::vector<WriteStat>& others) {
      return CheckNewBuckets(commit, others);
    };
  }
  return CommitJob(job, commit, counts);
}

}  // namespace cowl
