#include "write/write.h"

#include <algorithm>
#include <mutex>
#include <set>

#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include "base/errors.h"
#include "base/text.h"
#include "index/lookup.h"
#include "merge/slice_reader.h"
#include "scan/scan_plan.h"
#include "write/batch_plan.h"
#include "write/checkpoint.h"
#include "write/evolve.h"
#include "write/give_way.h"
#include "write/load.h"
#include "write/tasks.h"
#include "write/write_commit.h"

namespace cowl {
namespace {

/// Plans, writes and commits a batch. `blind` says that its rows were not made from stored ones.
Result<Written> WriteBatch(const Snapshot& base, const TableSchema& schema, InputBatch& batch,
                           const WriteOptions& options, const FinishCompactions& finish_compactions,
                           bool blind) {
  const Snapshot snapshot{base.view, schema};
  const Context& context = snapshot.context();
  ARROW_ASSIGN_OR_RAISE(const auto index, IndexForWrites(snapshot));
  ARROW_ASSIGN_OR_RAISE(const BatchPlan plan, BatchPlan::Make(snapshot, *index, batch));
  if (plan.tasks().empty()) return Written{plan.counts()};
  ARROW_RETURN_NOT_OK(GiveWayToPlans(snapshot, plan.tasks(), finish_compactions));
  ARROW_ASSIGN_OR_RAISE(const auto job, BeginJob(base, schema, *index, /*replaces=*/false));
  std::vector<std::vector<WrittenFile>> files(plan.tasks().size());
  {
    const PhaseTimer timer(context, "writing files");
    const int threads = std::max(1, context.options.threads / static_cast<int>(plan.tasks().size()));
    ARROW_RETURN_NOT_OK(context.Run("writing files", plan.tasks().size(), [&](size_t i) {
      const WriteTask& task = plan.tasks()[i];
      const TaskPieces pieces = plan.PiecesOf(i);
      if (task.to_log)
        return WriteLog(*job, task, pieces, options.changed_columns).Value(&files[i].emplace_back());
      return WriteBaseFiles(*job, task, pieces, threads).Value(&files[i]);
    }));
  }
  Commit commit{
      .operation = OperationName(options.operation), .index = index, .checkpoint = options.checkpoint};
  for (auto& some : files) std::ranges::move(some, std::back_inserter(commit.files));
  if (plan.leaves_strays() && !base.config().GetBool(kStrayRowsSetting, false))
    commit.settings.emplace(kStrayRowsSetting, "true");
  commit.non_blocking = blind && dynamic_cast<const BucketIndex*>(index.get()) != nullptr;
  commit.check = [&](const Snapshot& newest, const std::vector<WriteStat>& others) {
    if (dynamic_cast<const BucketIndex*>(index.get()) != nullptr) return CheckNewBuckets(commit, others);
    return plan.ForEachNewKeys([&](const KeySet& keys, const std::set<std::string_view>& partitions) {
      return CheckNewKeys(keys, index->IsGlobal() ? nullptr : &partitions, newest, others);
    });
  };
  return CommitJob(*job, commit, plan.counts());
}

/// Loads a batch with one row left for each key.
Result<Loaded> LoadCombined(WriteJob& job, const Index& index, InputBatch& batch) {
  ARROW_ASSIGN_OR_RAISE(const auto chunks, batch.Chunks(job.snapshot(), index));
  std::mutex mutex;
  const auto next = [&]() -> Result<std::optional<InputRows>> {
    const std::scoped_lock lock(mutex);
    ARROW_ASSIGN_OR_RAISE(auto rows, chunks->Next());
    if (rows) {
      ARROW_ASSIGN_OR_RAISE(rows, Combine(job.snapshot(), job.rules(), *rows, index.IsGlobal()));
    }
    return rows;
  };
  return Load(job, next, dynamic_cast<const BucketIndex*>(&index));
}

/// Streams rows into new file groups, and commits them in place of what an overwrite replaces. The rows are
/// the batch's or, if that is empty, those of `head` and the rest of the input.
Result<Written> WriteStream(const Snapshot& base, const TableSchema& schema,
                            const std::shared_ptr<Index>& index, InputBatch& batch,
                            std::vector<InputRows> head, InputReader& input, const WriteOptions& options) {
  ARROW_ASSIGN_OR_RAISE(const bool replaces, ReplacesWithoutRows(base.config(), options));
  if (batch.empty() && head.empty() && !replaces) return Written();
  const auto* buckets = dynamic_cast<const BucketIndex*>(index.get());
  ARROW_ASSIGN_OR_RAISE(const auto job, BeginJob(base, schema, *index, Overwrites(options.operation)));
  Loaded loaded;
  {
    const PhaseTimer timer(base.context(), "reading input and writing files");
    ARROW_ASSIGN_OR_RAISE(loaded, batch.empty() ? Load(*job, std::move(head), input, buckets)
                                                : LoadCombined(*job, *index, batch));
  }
  return CommitLoad(*job, base, index, std::move(loaded), options);
}

/// Reads on until `parts` hold more than `budget` bytes. True if the input ended first.
Result<bool> ReadAhead(const Context& context, InputReader& input, int64_t budget,
                       std::vector<InputRows>& parts) {
  const PhaseTimer timer(context, "reading input");
  for (int64_t bytes = 0; bytes <= budget; bytes += SizeInBytes(*parts.back().data)) {
    ARROW_ASSIGN_OR_RAISE(auto rows, input.Next());
    if (!rows) return true;
    parts.push_back(std::move(*rows));
  }
  return false;
}

/// How much of its input a write that could stream reads first. An insert that ends within it fills small
/// files.
int64_t ReadAheadBudget(const Context& context, bool new_files_only) {
  constexpr int64_t kMost = 128 << 20;
  return std::min(BufferBudget(context) / 4, kMost) / (new_files_only ? 8 : 1);
}

}  // namespace

Result<Written> WriteRows(const Context& context, const Rows& rows, const WriteOptions& options,
                          const FinishCompactions& finish) {
  // The table is not touched before the input has been checked, or as much of it as is held in memory.
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(context));
  ARROW_RETURN_NOT_OK(CheckWritable(context, state.config));
  if (!rows) return InvalidInput("the reader of the rows to write is null");
  ARROW_RETURN_NOT_OK(CheckOverwriteInput(options.operation, rows->schema()->num_fields() > 0));
  ARROW_ASSIGN_OR_RAISE(const Snapshot first, OpenSnapshot(state));
  std::optional<Time> opened = context.storage().Now();
  // A small write finds the table as it has just seen it. In a longer while its indexes may have been
  // rebuilt.
  const auto open = [&] {
    const auto then = std::exchange(opened, std::nullopt);
    const bool is_fresh = then && context.storage().Now() - *then < std::chrono::milliseconds(250);
    return OpenForWriting(context, is_fresh ? &first : nullptr);
  };
  ARROW_ASSIGN_OR_RAISE(const TableSchema first_schema, SchemaForWrite(first, *rows->schema(), options));
  ARROW_ASSIGN_OR_RAISE(const auto input,
                        InputReader::Make({first.view, first_schema}, rows, options, false));
  const WriteOperation operation = options.operation;
  const bool new_files_only = operation == WriteOperation::kBulkInsert || Overwrites(operation);
  const bool appends =
      !state.config.write.combine_before_insert && (new_files_only || operation == WriteOperation::kInsert);
  std::vector<InputRows> parts;
  InputBatch batch;
  const auto read_all = [&] {
    return InputBatch::Read({first.view, first_schema}, std::exchange(parts, {}), *input).Value(&batch);
  };
  bool complete = true;
  ARROW_RETURN_NOT_OK(
      appends ? ReadAhead(context, *input, ReadAheadBudget(context, new_files_only), parts).Value(&complete)
              : read_all());
  if (parts.empty() && batch.empty() && !Overwrites(operation)) return Written();

  Written written;
  bool streams = false;
  bool is_retry = false;
  const auto stream = [&]() -> Status {
    if (std::exchange(is_retry, true) && Overwrites(operation)) ARROW_RETURN_NOT_OK(finish());
    ARROW_ASSIGN_OR_RAISE(const Snapshot base, open());
    if (!base.schema.data->Equals(*first.schema.data))
      return Conflict("another writer has changed the table's schema");
    ARROW_ASSIGN_OR_RAISE(const TableSchema schema, SchemaForWrite(base, *rows->schema(), options));
    ARROW_ASSIGN_OR_RAISE(const auto index, IndexForWrites(base));
    ARROW_ASSIGN_OR_RAISE(streams, CanStream(base, *index, operation));
    if (!streams) return Status::OK();
    std::vector<InputRows> head = complete ? parts : std::exchange(parts, {});
    return WriteStream(base, schema, index, batch, std::move(head), *input, options).Value(&written);
  };
  // Only input that is all at hand can be written a second time.
  if (new_files_only || !complete)
    ARROW_RETURN_NOT_OK(complete ? RetryConflicts(context, state.config, stream) : stream());
  if (streams) return written;
  if (appends) ARROW_RETURN_NOT_OK(read_all());
  ARROW_RETURN_NOT_OK(RetryConflicts(context, state.config, [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const Snapshot base, open());
    ARROW_ASSIGN_OR_RAISE(const TableSchema schema, SchemaForWrite(base, *rows->schema(), options));
    return WriteBatch(base, schema, batch, options, finish, /*blind=*/true).Value(&written);
  }));
  return written;
}

Result<Written> ModifyRows(const Context& context, const std::function<Result<Rows>()>& changes,
                           const WriteOptions& options, const FinishCompactions& finish) {
  if (Overwrites(options.operation)) return InvalidInput("Modify cannot overwrite");
  ARROW_ASSIGN_OR_RAISE(const TableConfig config, TableConfig::Load(context));
  Written written;
  ARROW_RETURN_NOT_OK(RetryConflicts(context, config, [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const Snapshot base, OpenForWriting(context));
    ARROW_ASSIGN_OR_RAISE(const Rows rows, changes());
    if (!rows) return InvalidInput("the reader of the changes is null");
    ARROW_ASSIGN_OR_RAISE(const TableSchema schema, SchemaForWrite(base, *rows->schema(), options));
    ARROW_ASSIGN_OR_RAISE(const auto input, InputReader::Make({base.view, schema}, rows, options, true));
    ARROW_ASSIGN_OR_RAISE(InputBatch batch, InputBatch::Read({base.view, schema}, {}, *input));
    if (batch.empty()) return Status::OK();
    return WriteBatch(base, schema, batch, options, finish, /*blind=*/false).Value(&written);
  }));
  return written;
}

Result<Written> DropPartitions(const Context& context, const std::vector<std::string>& partitions) {
  ARROW_ASSIGN_OR_RAISE(const TableConfig config, TableConfig::Load(context));
  const std::set dropped(partitions.begin(), partitions.end());
  Written written;
  ARROW_RETURN_NOT_OK(RetryConflicts(context, config, [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const Snapshot base, OpenForWriting(context));
    ARROW_ASSIGN_OR_RAISE(const auto slices, SlicesIn(base, dropped));
    if (slices.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const auto index, IndexForWrites(base));
    ARROW_ASSIGN_OR_RAISE(const int64_t deleted, CountRows(base, slices));
    ARROW_ASSIGN_OR_RAISE(const auto job, BeginJob(base, base.schema, *index, /*replaces=*/true));
    const Commit commit{.operation = "DELETE_PARTITION",
                        .replaced = [&](const Snapshot& newest) { return SlicesIn(newest, dropped); },
                        .index = index};
    return CommitJob(*job, commit, {.deleted = deleted}).Value(&written);
  }));
  return written;
}

}  // namespace cowl
