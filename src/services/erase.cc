#include "services/erase.h"

#include <algorithm>
#include <set>

#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/type.h>

#include "base/errors.h"
#include "base/text.h"
#include "metadata/indexer.h"
#include "metadata/keys.h"
#include "metadata/manage.h"
#include "metadata/metadata_table.h"
#include "scan/scan_plan.h"
#include "services/clean.h"
#include "services/compaction.h"
#include "services/erase_search.h"
#include "services/finish_plans.h"
#include "services/savepoint.h"
#include "write/recovery.h"
#include "write/write.h"

// An erase is made of ordinary steps, each of which leaves a sound table: a delete, a compaction, a clean and
// a rebuild of the indexes. After each it searches storage again, and it is done when it finds nothing.

namespace cowl {
namespace {

/// The rows of a scan, each as a delete for ModifyRows.
class DeletesOf final : public arrow::RecordBatchReader {
 public:
  explicit DeletesOf(Rows rows) : rows_(std::move(rows)) {
    arrow::FieldVector fields = rows_->schema()->fields();
    fields.push_back(arrow::field(std::string(kRowActionColumn), arrow::int8()));
    schema_ = arrow::schema(std::move(fields));
  }

  SchemaPtr schema() const override { return schema_; }

  Status ReadNext(BatchPtr* batch) override {
    ARROW_RETURN_NOT_OK(rows_->ReadNext(batch));
    if (!*batch) return Status::OK();
    const arrow::Int8Scalar action(static_cast<int8_t>(RowAction::kDelete));
    arrow::ArrayVector columns = (*batch)->columns();
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), arrow::MakeArrayFromScalar(action, (*batch)->num_rows()));
    *batch = arrow::RecordBatch::Make(schema_, (*batch)->num_rows(), std::move(columns));
    return Status::OK();
  }

 private:
  Rows rows_;
  SchemaPtr schema_;
};

/// A savepoint keeps the files that it names and, since it need not name every log, whatever was added to
/// their slices up to its commit.
bool IsKeptBy(const std::string& commit, const std::set<std::string>& paths, const FolderFile& entry) {
  if (paths.contains(entry.path())) return true;
  if (entry.is_change_log || entry.file.instant > commit) return false;
  const std::string prefix = JoinPath(entry.partition, entry.file.file_id + "_");
  const auto base = paths.lower_bound(prefix);
  if (base == paths.end() || !base->starts_with(prefix)) return false;
  const auto file = DataFile::Parse(base->substr(base->rfind('/') + 1), 0);
  return file && file->instant <= entry.file.instant;
}

/// Before version 8 Java leaves the log of a failed write in place, and need not list it in the metadata
/// table, so that no clean finds it. True for such a log, if its slice is over or none of its writers
/// committed.
Result<bool> IsForgottenLog(const Snapshot& snapshot, const FolderFile& entry) {
  const Listing& listing = snapshot.view->listing();
  if (snapshot.config().modern() || !entry.file.is_log || !listing.IsRecorded()) return false;
  const Timeline& timeline = snapshot.state().timeline;
  if (!timeline.IsCommitted(entry.file.instant)) return false;
  ARROW_ASSIGN_OR_RAISE(const auto listed, listing.Files(entry.partition));
  if (std::any_of(listed.begin(), listed.end(),
                  [&](const StoredFile& file) { return file.name == entry.file.name; }))
    return false;
  const std::string path = snapshot.context().Path(entry.path());
  const auto file = snapshot.context().storage().Open(path);
  if (Is(file.status(), ErrorKind::kNotFound)) return false;
  ARROW_RETURN_NOT_OK(file);
  ARROW_ASSIGN_OR_RAISE(const FileSlice* live, snapshot.view->Find(entry.group()));
  if (live == nullptr || (live->base && live->base->instant > entry.file.instant)) return true;
  ARROW_ASSIGN_OR_RAISE(const auto blocks, ReadLogBlocks(*file, path));
  return std::all_of(blocks.begin(), blocks.end(), [&](const LogBlock& block) {
    const std::string_view writer = block.Get(BlockKey::kInstant);
    return !writer.empty() && timeline.Find(writer) == nullptr && !timeline.IsCommitted(writer);
  });
}

/// Before version 8, Spark's column statistics of a log go into its commit too. That is not rewritten, since
/// its file's time stands for when it completed.
Status WarnOfValuesInCommits(const TableState& state) {
  std::vector<std::string> times;
  for (const Instant& instant : state.timeline.instants()) {
    if (state.config.modern() || instant.action != Action::kDeltaCommit || !instant.completed()) continue;
    ARROW_ASSIGN_OR_RAISE(const BufferPtr body, state.timeline.Read(instant, State::kCompleted));
    if (std::string_view(*body).find("\"minValue\"") != std::string_view::npos) times.push_back(instant.time);
  }
  if (!times.empty()) {
    state.context.Warn(
        "until they are archived, these commits of Spark's keep the least and greatest values that "
        "they wrote, erased or not: " +
        Join(times, ", "));
  }
  return Status::OK();
}

class Eraser {
 public:
  Eraser(const Context& context, const EraseOptions& options)
      : context_(context), where_(options.where), search_(options.where) {}

  Result<EraseResult> Preview() && {
    ARROW_RETURN_NOT_OK(Search());
    result_.rows = live_rows_;
    result_.files_holding = std::ssize(holders_);
    ARROW_ASSIGN_OR_RAISE(const CleanResult clean, CleanGroups(context_, Groups(), /*dry_run=*/true));
    std::set<std::string> doomed(clean.files.begin(), clean.files.end());
    for (const FolderFile& entry : removable_) doomed.insert(entry.path());
    result_.files_deleted = std::ssize(doomed);
    result_.indexes = IndexesWithValues();
    return std::move(result_);
  }

  Result<EraseResult> Run() && {
    constexpr int kMostRounds = 8;
    ARROW_RETURN_NOT_OK(Recover(context_));
    ARROW_RETURN_NOT_OK(Search());
    result_.files_holding = std::ssize(holders_);
    for (int round = 0; live_rows_ > 0 || !removable_.empty() || !unmerged_.empty(); ++round) {
      if (round == kMostRounds) return Unfinished();
      ARROW_RETURN_NOT_OK(live_rows_ > 0 ? DeleteRows() : DeleteFiles());
      ARROW_RETURN_NOT_OK(Search());
    }
    ARROW_RETURN_NOT_OK(RebuildIndexes());
    ARROW_RETURN_NOT_OK(WarnOfValuesInCommits(snapshot_.state()));
    return std::move(result_);
  }

 private:
  /// Another process may clean files as they are read.
  Status Search() {
    ARROW_ASSIGN_OR_RAISE(const TableConfig config, TableConfig::Load(context_));
    return RetryConflicts(context_, config, [&] { return SearchOnce(); });
  }

  /// A live writer's files are left out: if they have old rows, the writer will meet a conflict and delete
  /// them.
  Status SearchOnce() {
    ARROW_ASSIGN_OR_RAISE(FolderFiles stored, FolderFiles::List(context_));
    ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(context_));
    ARROW_RETURN_NOT_OK(CheckWritable(context_, state.config));
    ARROW_ASSIGN_OR_RAISE(snapshot_, OpenSnapshot(state));
    for (const Instant& instant : state.timeline.instants()) {
      if (instant.completed() || !instant.is_write()) continue;
      ARROW_ASSIGN_OR_RAISE(const bool alive,
                            context_.storage().IsHeld(HeartbeatPath(context_, instant.time)));
      if (!alive) continue;
      std::erase_if(stored.files, [&](const FolderFile& entry) {
        const bool named_after_writer = state.config.modern() || !entry.file.is_log;
        return named_after_writer ? entry.file.instant == instant.time
                                  : IsTokenOf(entry.file.token, instant.time);
      });
    }
    ARROW_ASSIGN_OR_RAISE(Traces traces, search_.Find(snapshot_, stored.files));
    live_rows_ = traces.live_rows;
    holders_ = std::move(traces.files);
    return SortOutSavepoints();
  }

  /// A savepointed file stays, but it must not stay live.
  Status SortOutSavepoints() {
    ARROW_ASSIGN_OR_RAISE(const auto savepoints, SavepointedFiles(snapshot_.state().timeline));
    std::set<std::string> holding;
    removable_.clear();
    unmerged_.clear();
    for (const FolderFile& entry : holders_) {
      bool saved = false;
      for (const auto& [commit, paths] : savepoints) {
        if (!IsKeptBy(commit, paths, entry)) continue;
        holding.insert(commit);
        saved = true;
      }
      ARROW_ASSIGN_OR_RAISE(const FileSlice* slice, snapshot_.view->Find(entry.group()));
      const auto is_it = [&](const DataFile& file) { return file.name == entry.file.name; };
      const bool live = slice != nullptr && ((slice->base && is_it(*slice->base)) ||
                                             std::any_of(slice->logs.begin(), slice->logs.end(), is_it));
      if (live && !slice->logs.empty()) unmerged_.insert(entry.group());
      if (!saved) removable_.push_back(entry);
    }
    result_.savepoints.assign(holding.begin(), holding.end());
    return Status::OK();
  }

  std::set<FileGroupId> Groups() const {
    std::set<FileGroupId> groups;
    for (const FolderFile& entry : removable_) groups.insert(entry.group());
    return groups;
  }

  Status DeleteRows() {
    const auto deletes = [&]() -> Result<Rows> {
      ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(context_));
      ARROW_ASSIGN_OR_RAISE(ScanPlan plan, PlanScan(state, {.meta_columns = true, .where = where_}, nullptr));
      return std::make_shared<DeletesOf>(RunScan(std::move(plan)));
    };
    ARROW_ASSIGN_OR_RAISE(const Written written,
                          ModifyRows(context_, deletes, {.operation = WriteOperation::kDelete},
                                     [&] { return FinishPendingPlans(context_); }));
    result_.rows += written.result.deleted;
    if (!written.result.instant.empty()) result_.instant = written.result.instant;
    return Status::OK();
  }

  Status DeleteFiles() {
    // A pending plan keeps its inputs from being cleaned, and may be copying old rows this moment.
    ARROW_RETURN_NOT_OK(FinishPendingPlans(context_));
    if (!unmerged_.empty()) ARROW_RETURN_NOT_OK(CompactGroups(context_, unmerged_));
    ARROW_ASSIGN_OR_RAISE(const CleanResult clean, CleanGroups(context_, Groups(), /*dry_run=*/false));
    result_.files_deleted += std::ssize(clean.files);

    ARROW_ASSIGN_OR_RAISE(const LockedTable table, LockedTable::Lock(context_, snapshot_.config()));
    ARROW_ASSIGN_OR_RAISE(const Snapshot snapshot, OpenSnapshot(table.state));
    ARROW_ASSIGN_OR_RAISE(const Orphans orphans, Orphans::Find(snapshot, {.files = removable_}));
    std::vector<std::string> paths;
    for (const auto& path : orphans.leftovers) paths.push_back(context_.Path(path));
    for (const FolderFile& entry : removable_) {
      ARROW_ASSIGN_OR_RAISE(const bool forgotten, IsForgottenLog(snapshot, entry));
      if (forgotten) paths.push_back(context_.Path(entry.path()));
    }
    result_.files_deleted += std::ssize(paths);
    return table.state.context.storage().DeleteAll(paths);
  }

  /// All but `files` hold keys or values.
  std::vector<std::string> IndexesWithValues() const {
    const TableConfig& config = snapshot_.config();
    std::vector<std::string> names = config.metadata_partitions;
    for (auto& name : SplitList(config.Get(metadata::kBuildingSetting))) names.push_back(std::move(name));
    std::erase(names, metadata::kFiles);
    std::transform(names.begin(), names.end(), names.begin(), metadata::UserName);
    return names;
  }

  /// An index's old entries and tombstones can outlive every data file of a row, so this is done even if the
  /// search found nothing.
  Status RebuildIndexes() {
    result_.indexes = IndexesWithValues();
    if (result_.indexes.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const LockedTable table, LockForWriting(context_, snapshot_.config()));
    return metadata::Rebuild(table.state);
  }

  Status Unfinished() const {
    if (live_rows_ > 0) return Conflict("the erase is unfinished: other writers keep adding rows that match");
    return Conflict("the erase is unfinished: ",
                    context_.Path((removable_.empty() ? holders_ : removable_).front().path()),
                    " may hold erased rows and could not be removed; `cowl doctor` may say why");
  }

  const Context& context_;
  const std::string& where_;
  TraceSearch search_;
  EraseResult result_;

  // What the last search found.
  Snapshot snapshot_;
  int64_t live_rows_ = 0;
  std::vector<FolderFile> holders_;
  std::vector<FolderFile> removable_;  ///< Those of `holders_` that no savepoint keeps.
  std::set<FileGroupId> unmerged_;     ///< The groups whose live slice has logs, and a file of `holders_`.
};

}  // namespace

Result<EraseResult> Erase(const Context& context, const EraseOptions& options) {
  if (Trim(options.where).empty()) return InvalidInput("an erase needs a predicate that says which rows");
  return options.dry_run ? Eraser(context, options).Preview() : Eraser(context, options).Run();
}

}  // namespace cowl
