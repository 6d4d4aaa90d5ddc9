#include "write/transaction.h"

#include <algorithm>
#include <ranges>

#include <arrow/io/interfaces.h>
#include <arrow/type.h>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/random.h"
#include "base/text.h"
#include "index/lookup.h"
#include "scan/overtaken.h"
#include "storage/latency.h"
#include "table/settings.h"
#include "write/checkpoint.h"
#include "write/conflicts.h"
#include "write/empty_partitions.h"
#include "write/evolve.h"

namespace cowl {
namespace {

/// How long a failed write waits for the lock before it tidies up without.
constexpr int64_t kAbortWaitMs = 2000;

Result<std::vector<IndexUpdate>> IndexUpdates(const Snapshot& snapshot, const Commit& commit,
                                              const std::vector<const FileSlice*>& replaced) {
  std::vector<IndexUpdate> updates;
  for (const FileSlice* slice : replaced) {
    ARROW_ASSIGN_OR_RAISE(auto keys, SnapshotTable(snapshot).ReadKeys(slice->group));
    updates.push_back({.group = slice->group, .removed = std::move(keys)});
  }
  for (const auto& file : commit.files) {
    if (!file.added_keys && !file.removed_keys) continue;
    updates.push_back({{file.stat.partition, file.stat.file_id}, file.added_keys, file.removed_keys});
  }
  return updates;
}

CommitMetadata Describe(const Commit& commit, const TableSchema& schema,
                        const std::vector<const FileSlice*>& replaced) {
  CommitMetadata metadata{.operation = commit.operation, .extra = commit.extra};
  metadata.extra["schema"] = schema.avro;
  if (!schema.with_ids.empty()) metadata.extra["latest_schema"] = schema.with_ids;
  if (commit.checkpoint) metadata.extra[CheckpointKey(commit.checkpoint->name)] = commit.checkpoint->value;
  for (const auto& file : commit.files) metadata.stats.push_back(file.stat);
  for (const FileSlice* slice : replaced)
    metadata.replaced[slice->group.partition].push_back(slice->group.file_id);
  return metadata;
}

bool HasRetyped(const TableSchema& before, const TableSchema& after) {
  return std::ranges::any_of(before.data->fields(), [&](const FieldPtr& field) {
    const FieldPtr now = after.data->GetFieldByName(field->name());
    return now && !now->type()->Equals(field->type());
  });
}

bool IsSameSchema(const TableSchema& a, const TableSchema& b) {
  return a.avro == b.avro && a.with_ids == b.with_ids;
}

}  // namespace

Result<Snapshot> OpenForWriting(const Context& context, const Snapshot* seen) {
  ARROW_ASSIGN_OR_RAISE(const TableState state, Recover(context));
  const bool is_same = seen != nullptr && seen->config().stored == state.config.stored &&
                       seen->state().timeline.instants() == state.timeline.instants();
  return is_same ? *seen : OpenSnapshot(state);
}

Transaction::Transaction(const Snapshot& base, TableSchema schema, Instant instant)
    : snapshot_{base.view, std::move(schema)}, base_schema_(base.schema), instant_(std::move(instant)) {}

Result<std::unique_ptr<Transaction>> Transaction::Begin(const Snapshot& base, TableSchema schema,
                                                        Action action) {
  std::string request;
  if (action == Action::kReplaceCommit) {
    ARROW_ASSIGN_OR_RAISE(request, SerializeRequestedReplace("INSERT_OVERWRITE"));
  }
  // Declared before the lock, which a failed start needs again.
  std::unique_ptr<Transaction> transaction;
  ARROW_ASSIGN_OR_RAISE(LockedTable table, LockedTable::Lock(base.context(), base.config()));
  ARROW_RETURN_NOT_OK(CheckListingStands(base, table.state.timeline));
  const std::string time = table.state.timeline.NextTime();
  ARROW_RETURN_NOT_OK(DateSchema(base.schema, time, schema));
  transaction =
      std::make_unique<Transaction>(base, std::move(schema), Instant{.time = time, .action = action});
  ARROW_RETURN_NOT_OK(transaction->Start(table.state, request));
  if (ReadsAtOnce(base.context()) > 1)
    transaction->unlocking_ = std::jthread([lock = std::move(table.lock)]() mutable { lock.reset(); });
  return transaction;
}

Result<std::unique_ptr<Transaction>> Transaction::Resume(const LockedTable& table, const Snapshot& base,
                                                         Instant plan) {
  auto transaction = std::make_unique<Transaction>(base, base.schema, std::move(plan));
  transaction->is_service_ = true;
  // A runner that was taken for dead may still be writing, and will delete what it wrote.
  transaction->attempt_.number = static_cast<int32_t>(RandomBits() % 1'000'000);
  const Status status = transaction->Start(table.state, "");
  if (status.ok()) return transaction;
  transaction->stage_ = Stage::kSettled;  // The caller holds the lock, so the next write tidies up.
  return status;
}

Status Transaction::Start(const TableState& state, std::string_view request) {
  Storage& storage = state.context.storage();
  const std::string heartbeat = HeartbeatPath(state.context, time());
  ARROW_RETURN_NOT_OK(Definite(storage.Hold(heartbeat).Value(&heartbeat_)));
  // Without it, what a power cut leaves could be taken for Spark's running work, and be spared.
  if (is_service_ || !SparkHasHeartbeats(state.config)) ARROW_RETURN_NOT_OK(storage.Sync({heartbeat}));
  stage_ = Stage::kWriting;
  if (const Status status = is_service_ ? Status::OK() : state.timeline.Write(instant_, request);
      !status.ok()) {
    if (Is(status, ErrorKind::kConflict)) stage_ = Stage::kSettled;  // The instant may be another writer's.
    return Definite(status);
  }
  instant_.state = State::kInflight;
  return Definite(state.timeline.Write(instant_, ""));
}

Transaction::~Transaction() {
  unlocking_ = {};
  if (stage_ == Stage::kWriting || stage_ == Stage::kCommitting) {
    if (const Status status = Guarded([&] { return Abort(); }); status.ok()) {
      heartbeat_.reset();
    } else {
      snapshot_.context().Warn("the next write will remove what is left of the failed write " + time() +
                               ": " + status.message());
    }
  }
  // A dead heartbeat is what tells the next write to tidy up.
  if (heartbeat_) heartbeat_->Abandon();
}

Status Transaction::PreparePartitions(const std::vector<std::string>& partitions) {
  constexpr int kAtOnce = 32;  // They wait on syncs or on a server, and not on a core.
  const Context& context = snapshot_.context();
  return ParallelFor(context.options.threads > 1 ? kAtOnce : 1, partitions.size(), [&](size_t i) {
    ARROW_RETURN_NOT_OK(context.CheckCancelled());
    return PreparePartition(partitions[i]);
  });
}

Status Transaction::PreparePartition(const std::string& partition) {
  ARROW_RETURN_NOT_OK(CheckPartitionPath(partition));
  // A file that is made after its instant has been rolled back would be nobody's.
  if (heartbeat_) ARROW_RETURN_NOT_OK(heartbeat_->Check());
  std::unique_lock lock(mutex_);
  Preparation& preparation = partitions_[partition];
  lock.unlock();
  const std::scoped_lock own(preparation.mutex);
  if (!preparation.is_done) ARROW_RETURN_NOT_OK(EnsurePartition(snapshot_.context(), partition, time()));
  preparation.is_done = true;
  return Status::OK();
}

Result<std::shared_ptr<arrow::io::OutputStream>> Transaction::CreateFile(const std::string& partition,
                                                                         const std::string& name,
                                                                         std::string_view marker) {
  const Context& context = snapshot_.context();
  ARROW_RETURN_NOT_OK(PreparePartition(partition));
  const std::string relative = JoinPath(partition, name);
  {
    const std::scoped_lock lock(mutex_);
    paths_.push_back(context.Path(relative));
  }
  ARROW_RETURN_NOT_OK(context.storage().Touch(JoinPath(MarkerFolder(context, time()), relative) + ".marker." +
                                              std::string(marker)));
  if (attempt_.create) return attempt_.create(context.Path(relative));
  return context.storage().Create(context.Path(relative));
}

Status Transaction::Finish(const Commit& commit) {
  const Context& context = snapshot_.context();
  {
    const PhaseTimer timer(context, "syncing data files");
    ARROW_RETURN_NOT_OK(context.storage().Sync(paths_));
  }
  ARROW_RETURN_NOT_OK(context.CheckCancelled());
  unlocking_ = {};
  ARROW_ASSIGN_OR_RAISE(LockedTable table, LockedTable::Lock(context, snapshot_.config()));
  const PhaseTimer timer(context, "committing");
  const Status status = Complete(table, commit);
  // Only the completed file's fate can be unknown.
  return stage_ == Stage::kSettled ? status : Definite(status);
}

/// Returns the snapshot that the commit goes on top of, in the schema that it will state.
Result<Snapshot> Transaction::CheckAgainst(const TableState& now, const Commit& commit) {
  const Instant* own = now.timeline.Find(time());
  ARROW_ASSIGN_OR_RAISE(const bool doomed, IsBeingRolledBack(now.timeline, time()));
  if (doomed || own == nullptr || own->state != State::kInflight || !heartbeat_->Check().ok()) {
    return Conflict("another writer rolled back the write ", time());
  }
  ARROW_ASSIGN_OR_RAISE(const Rivals rivals, FindRivals(snapshot_, now, instant_, commit));
  if (!rivals.any) return snapshot_;
  ARROW_ASSIGN_OR_RAISE(Snapshot newest, OpenSnapshot(now));
  if (commit.check) ARROW_RETURN_NOT_OK(commit.check(newest, rivals.files));
  ARROW_RETURN_NOT_OK(CheckSchemas(newest, !rivals.files.empty()));
  if (is_service_ || IsSameSchema(newest.schema, base_schema_)) newest.schema = snapshot_.schema;
  return newest;
}

Status Transaction::CheckSchemas(const Snapshot& newest, bool others_wrote_files) const {
  // A service writes no value that was not there to be checked, and never states the table's schema.
  if (is_service_) return Status::OK();
  const bool we_changed_it = !IsSameSchema(snapshot_.schema, base_schema_);
  const bool they_changed_it = !IsSameSchema(newest.schema, base_schema_);
  // The commit that was requested last states the table's schema. Files are read by the names of their time.
  const bool by_id = !newest.schema.with_ids.empty();
  // Some changes of type are safe only for the values that were there to be checked.
  const bool we_risk_theirs =
      snapshot_.schema.step && !snapshot_.schema.step->risks.empty() && others_wrote_files;
  if (we_risk_theirs || HasRetyped(base_schema_, newest.schema) ||
      (they_changed_it && (we_changed_it || by_id)) || (we_changed_it && newest.schema.instant > time())) {
    return Conflict("the write ", time(), " and the commit ", newest.schema.instant,
                    " disagree on the schema");
  }
  return Status::OK();
}

Status Transaction::Complete(LockedTable& table, const Commit& commit) {
  const Context context = table.state.context;
  if (commit.checkpoint) ARROW_RETURN_NOT_OK(CheckCheckpoint(table.state, *commit.checkpoint));
  ARROW_ASSIGN_OR_RAISE(const Snapshot newest, CheckAgainst(table.state, commit));
  std::vector<const FileSlice*> replaced;
  if (commit.replaced) {
    ARROW_ASSIGN_OR_RAISE(replaced, commit.replaced(newest));
  }
  const CommitMetadata metadata = Describe(commit, newest.schema, replaced);
  ARROW_RETURN_NOT_OK(CheckNotClustering(table.state.timeline, time(), metadata));
  ARROW_ASSIGN_OR_RAISE(const std::string body,
                        metadata.Serialize(table.state.config.modern(), instant_.replaces_files()));

  Index* index = commit.index && commit.index->WantsUpdates() ? commit.index.get() : nullptr;
  std::vector<IndexUpdate> updates;
  if (index != nullptr) {
    ARROW_ASSIGN_OR_RAISE(updates, IndexUpdates(newest, commit, replaced));
    ARROW_RETURN_NOT_OK(Guarded([&] { return index->BeforeCommit(SnapshotTable(newest), time(), updates); }));
  }
  Settings settings = commit.settings;
  // A handle may choose how a table's first keys are spelled. Later writers go by what is stored.
  const TableConfig& config = table.state.config;
  const auto spelling = config.stored.find(setting::kBareComplexKey);
  if (spelling != config.stored.end() && config.Get(spelling->first) != spelling->second &&
      !commit.files.empty() && !is_service_) {
    settings[spelling->first] = config.Get(spelling->first);
  }
  if (!settings.empty()) ARROW_RETURN_NOT_OK(UpdateTableConfig(context, settings, {}));
  stage_ = Stage::kCommitting;
  ARROW_RETURN_NOT_OK(WriteSchemaHistory(table.state, newest.schema, time()));
  ARROW_RETURN_NOT_OK(CommitToMetadataTable(snapshot_, table.state, instant_, metadata, commit.files));
  ARROW_RETURN_NOT_OK(At("commit " + time(), Publish(table, body)));
  if (const Status after = Guarded([&] { return FollowUp(table, index, updates); }); !after.ok()) {
    context.Warn("commit " + time() + " stands, but the upkeep after it failed: " + after.message());
  }
  return Status::OK();
}

Status Transaction::Publish(LockedTable& table, std::string_view body) {
  const Timeline& timeline = table.state.timeline;
  Instant completed = instant_;
  completed.state = State::kCompleted;
  completed.completion = timeline.NextTime(time());
  completed.completion_in_name = table.state.config.modern();
  stage_ = Stage::kSettled;
  const Status status = timeline.Commit(*table.lock, completed, body);
  if (status.ok() || Is(status, ErrorKind::kOutcomeUnknown)) return status;
  // Data files are deleted next, so storage's word that nothing was written is not enough.
  if (table.state.context.storage().Exists(timeline.PathOf(completed, State::kCompleted)).ValueOr(true))
    return MakeError(ErrorKind::kOutcomeUnknown, status.message());
  stage_ = Stage::kCommitting;
  return status;
}

/// What follows a commit, and cannot undo it.
Status Transaction::FollowUp(LockedTable& table, Index* index, const std::vector<IndexUpdate>& updates) {
  const Context context = table.state.context;
  const auto tidy = [&] {
    ARROW_RETURN_NOT_OK(context.storage().DeleteFolder(MarkerFolder(context, time())));
    heartbeat_.reset();
    return Status::OK();
  };
  return Alongside(context, tidy, [&] {
    ARROW_RETURN_NOT_OK(table.Reload());
    if (index != nullptr) {
      ARROW_ASSIGN_OR_RAISE(const Snapshot after, OpenSnapshot(table.state));
      ARROW_RETURN_NOT_OK(index->AfterCommit(SnapshotTable(after), time(), updates));
    }
    after_ = table.state;
    return MaintainMetadataTable(table.state);
  });
}

Status Transaction::Abort() {
  // The caller's wish to stop must not stop the tidying. A store still gives each request only one try.
  Context context = snapshot_.context();
  context.options.cancelled = nullptr;
  // These go first, because on a full disk not even the lock can be taken.
  ARROW_RETURN_NOT_OK(context.storage().DeleteAll(paths_));
  // Whoever has taken a plan over has the same instant and markers.
  if (is_service_ && !heartbeat_->Check().ok()) return Status::OK();
  TableConfig config = snapshot_.config();
  config.write.lock_wait_ms = std::min(config.write.lock_wait_ms, kAbortWaitMs);
  auto table = LockedTable::Lock(context, config);
  if (!table.ok()) {
    const bool needs_lock = is_service_ || stage_ == Stage::kCommitting;
    return needs_lock ? table.status() : Withdraw(snapshot_.state().timeline);
  }
  const Timeline timeline = table->state.timeline;
  const Instant* own = timeline.Find(time());
  if ((own != nullptr && own->completed()) || (is_service_ && !heartbeat_->Check().ok())) return Status::OK();
  if (own != nullptr && stage_ == Stage::kCommitting) {
    ARROW_RETURN_NOT_OK(RollBack(*table, *own));
  } else {
    ARROW_RETURN_NOT_OK(Withdraw(timeline));
  }
  // Under the lock, since the next writer may draw the same time or run the same plan.
  heartbeat_.reset();
  if (is_service_) return Status::OK();
  const auto touched = std::views::keys(partitions_);
  return DeleteEmptyPartitions(table->state, {touched.begin(), touched.end()}, time()).status();
}

/// Leaves the timeline as it was, once the data files are gone.
Status Transaction::Withdraw(const Timeline& timeline) const {
  const Context& context = snapshot_.context();
  ARROW_RETURN_NOT_OK(context.storage().DeleteFolder(MarkerFolder(context, time())));
  return is_service_ ? context.storage().Delete(timeline.PathOf(instant_, State::kInflight))
                     : timeline.Erase(instant_);
}

}  // namespace cowl
