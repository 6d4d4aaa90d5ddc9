#include "write/recovery.h"

#include <algorithm>

#include <arrow/buffer.h>

#include "base/errors.h"
#include "base/text.h"
#include "format/log_file.h"
#include "index/bucket_index.h"
#include "metadata/manage.h"
#include "metadata/metadata_table.h"
#include "storage/latency.h"
#include "timeline/plans.h"
#include "write/undo.h"

namespace cowl {
namespace {

constexpr std::string_view kHeartbeatFolder = ".hoodie/.heartbeat";

Result<std::vector<FileGroupId>> ClusteringInputs(const Timeline& timeline, const Instant& instant) {
  if (!instant.replaces_files()) return std::vector<FileGroupId>();
  const auto plan = timeline.Read(instant, State::kRequested);
  if (Is(plan.status(), ErrorKind::kNotFound) || (plan.ok() && (*plan)->size() == 0))
    return std::vector<FileGroupId>();
  ARROW_RETURN_NOT_OK(plan.status());
  return At(timeline.PathOf(instant, State::kRequested), ParseClusteringInputs(std::string_view(**plan)));
}

/// Before version 8 only its blocks say who wrote a log.
Result<bool> IsOldLogOf(const Context& context, const std::string& path, const DataFile& log,
                        std::string_view time) {
  const auto file = context.storage().Open(path);
  if (Is(file.status(), ErrorKind::kNotFound)) return false;  // Its own writer has taken it back.
  ARROW_RETURN_NOT_OK(file);
  ARROW_ASSIGN_OR_RAISE(const auto blocks, ReadLogBlocks(*file, path));
  bool own = false;
  bool foreign = false;
  for (const auto& block : blocks) {
    const std::string_view writer = block.Get(BlockKey::kInstant);
    own = own || writer == time;
    foreign = foreign || (!writer.empty() && writer != time);
  }
  if (own && foreign) {
    return Unsupported("the failed write ", time, " appended to ", path,
                       ", which holds other commits too; have Spark roll it back");
  }
  return own || (!foreign && (log.instant == time || IsTokenOf(log.token, time)));
}

/// Markers are not durable, so the files are found by listing.
Status FindFiles(const TableState& state, Rollback& rollback) {
  const std::string& time = rollback.target_time;
  const auto listing = StorageListing(state.context);
  ARROW_ASSIGN_OR_RAISE(const auto partitions, listing->Partitions());
  for (const auto& partition : partitions) {
    ARROW_ASSIGN_OR_RAISE(const auto files, listing->Files(partition));
    for (const auto& stored : files) {
      const auto file = DataFile::Parse(stored.name, stored.size);
      bool own =
          file ? file->instant == time
               : stored.name.ends_with(".cdc") && stored.name.find("_" + time + ".log.") != std::string::npos;
      if (file && file->is_log && !state.config.modern()) {
        own = false;
        // An overwrite may open its groups with logs. Those named after a compaction are other writers'.
        if (file->instant == time ? rollback.target_action != "compaction"
                                  : file->instant < time && rollback.target_action == "deltacommit") {
          const std::string path = state.context.Path(JoinPath(partition, stored.name));
          ARROW_ASSIGN_OR_RAISE(own, IsOldLogOf(state.context, path, *file, time));
        }
      }
      if (own) rollback.files[partition].push_back(stored.name);
    }
  }
  return Status::OK();
}

/// A write whose files a later commit builds on did complete, and it is the timeline that has lost a file.
Status CheckNothingBuildsOn(const TableState& state, const Rollback& rollback) {
  for (const auto& instant : state.timeline.instants()) {
    if (!instant.is_write() || !instant.completed() || instant.time <= rollback.target_time) continue;
    ARROW_ASSIGN_OR_RAISE(const auto commit, state.timeline.ReadCommit(instant));
    for (const auto& stat : commit->stats) {
      bool builds_on = stat.prev_commit == rollback.target_time;
      // Writers that know nothing of each other meet in a bucket whose id is fixed.
      if (stat.log_version > 0 && rollback.files.contains(stat.partition) &&
          !BucketIndex::IsFixedId(stat.file_id)) {
        ARROW_ASSIGN_OR_RAISE(const auto files, StorageListing(state.context)->Files(stat.partition));
        std::set<std::string> versions;
        for (const auto& stored : files) {
          const auto file = DataFile::Parse(stored.name, stored.size);
          if (file && file->file_id == stat.file_id &&
              file->instant <= (file->is_log ? rollback.target_time : instant.time) &&
              !(file->is_log && file->instant == rollback.target_time)) {
            versions.insert(file->instant);
          }
        }
        builds_on = builds_on || versions == std::set{rollback.target_time};
      }
      if (!builds_on) continue;
      return Corrupt("the timeline shows the write ", rollback.target_time, " as unfinished, but commit ",
                     instant.time, " builds on its files; restore its completed file");
    }
  }
  return Status::OK();
}

Status DeleteSchemaFiles(const Context& context, std::string_view time) {
  const std::string folder = context.Path(".hoodie/.schema");
  ARROW_ASSIGN_OR_RAISE(const auto files, context.storage().List(folder));
  for (const auto& file : files) {
    if (file.name.substr(0, file.name.find_first_of("_.")) != time) continue;
    ARROW_RETURN_NOT_OK(context.storage().Delete(JoinPath(folder, file.name)));
  }
  return Status::OK();
}

/// Takes a rollback from whatever state it is in to its end. Every step can be repeated after a crash.
Status Finish(LockedTable& table, Instant instant, const Rollback& rollback) {
  const Context context = table.state.context;
  const Timeline timeline = table.state.timeline;
  if (instant.state == State::kRequested) {
    instant.state = State::kInflight;
    ARROW_RETURN_NOT_OK(timeline.Write(instant, ""));
  }
  std::vector<std::string> paths;
  for (const auto& [partition, names] : rollback.files) {
    for (const auto& name : names) paths.push_back(context.Path(JoinPath(partition, name)));
  }
  ARROW_RETURN_NOT_OK(context.storage().DeleteAll(paths));
  ARROW_RETURN_NOT_OK(DeleteSchemaFiles(context, rollback.target_time));
  ARROW_RETURN_NOT_OK(RollBackMetadataTable(table.state, rollback, instant.time));
  ARROW_RETURN_NOT_OK(context.storage().DeleteFolder(MarkerFolder(context, rollback.target_time)));
  if (const Instant* target = timeline.Find(rollback.target_time)) {
    ARROW_ASSIGN_OR_RAISE(const bool keeps_plan, IsService(timeline, *target));
    ARROW_RETURN_NOT_OK(keeps_plan ? context.storage().Delete(timeline.PathOf(*target, State::kInflight))
                                   : timeline.Erase(*target));
  }
  ARROW_ASSIGN_OR_RAISE(
      const std::string body,
      SerializeRollbackMetadata(rollback, instant.time, context.storage().HadoopPath(context.base)));
  instant.state = State::kCompleted;
  instant.completion = timeline.NextTime(instant.time);
  instant.completion_in_name = table.state.config.modern();
  ARROW_RETURN_NOT_OK(timeline.Commit(*table.lock, instant, body));
  return table.Reload();
}

Status ResumeRollback(LockedTable& table, const Instant& instant) {
  const Timeline timeline = table.state.timeline;
  ARROW_ASSIGN_OR_RAISE(const BufferPtr plan, timeline.Read(instant, State::kRequested));
  if (plan->size() == 0) {
    ARROW_RETURN_NOT_OK(timeline.Erase(instant));
    return table.Reload();
  }
  ARROW_ASSIGN_OR_RAISE(Rollback rollback, At(timeline.PathOf(instant, State::kRequested),
                                              ParseRollbackPlan(std::string_view(*plan))));
  ARROW_ASSIGN_OR_RAISE(const bool stands, StandsDespiteRollback(timeline, rollback.target_time));
  if (stands) {
    ARROW_RETURN_NOT_OK(timeline.Erase(instant));
    table.state.context.Warn("the unfinished rollback " + instant.time + " is dropped, as the commit " +
                             rollback.target_time +
                             " stands; `cowl doctor` checks that it has all its files");
    return table.Reload();
  }
  ARROW_RETURN_NOT_OK(FindFiles(table.state, rollback));
  return Finish(table, instant, rollback);
}

/// In a table where Spark keeps no heartbeat, a recent write without one may be running, and rolling it back
/// would leave its later files behind for good.
Result<bool> MayRunSilently(const TableState& state, const Instant& instant) {
  constexpr std::chrono::hours kPatience{1};
  if (SparkHasHeartbeats(state.config)) return false;
  Storage& storage = state.context.storage();
  const auto file = storage.Stat(state.timeline.PathOf(instant, instant.state));
  if (Is(file.status(), ErrorKind::kNotFound)) return true;  // Its writer has just taken it back.
  ARROW_RETURN_NOT_OK(file);
  if (storage.Now() - file->modified > kPatience) return false;
  state.context.Warn("the write " + instant.time +
                     " is unfinished, and is left alone for an hour in case Spark is still "
                     "running it; Spark takes no lock on this table, so let only one of you write at a time");
  return true;
}

Result<bool> HasFailed(const TableState& state, const Instant& instant) {
  Storage& storage = state.context.storage();
  const std::string heartbeat = HeartbeatPath(state.context, instant.time);
  ARROW_ASSIGN_OR_RAISE(const bool is_service, IsService(state.timeline, instant));
  if (is_service && (instant.state == State::kRequested || instant.action == Action::kLogCompaction))
    return false;
  ARROW_ASSIGN_OR_RAISE(const bool alive, storage.IsHeld(heartbeat));
  if (alive) return false;
  ARROW_ASSIGN_OR_RAISE(const bool had_heartbeat, storage.Exists(heartbeat));
  // Spark may run a plan without a heartbeat on any table.
  if (had_heartbeat || is_service) return had_heartbeat;
  ARROW_ASSIGN_OR_RAISE(const bool spared, MayRunSilently(state, instant));
  return !spared;
}

Status ResumeRollbacks(LockedTable& table) {
  const Context context = table.state.context;
  const Timeline timeline = table.state.timeline;
  for (const auto& instant : timeline.instants()) {
    if (instant.completed()) continue;
    if (instant.action != Action::kRollback && instant.action != Action::kRestore) continue;
    if (table.state.timeline.Find(instant.time) == nullptr) continue;  // It was a step of a restore.
    ARROW_ASSIGN_OR_RAISE(const bool alive, context.storage().IsHeld(HeartbeatPath(context, instant.time)));
    if (alive && instant.action == Action::kRollback) continue;
    ARROW_ASSIGN_OR_RAISE(const bool resumed, ResumeUndo(table, instant));
    if (!resumed) ARROW_RETURN_NOT_OK(ResumeRollback(table, instant));
  }
  return Status::OK();
}

/// A writer that died just after it committed, or before it began, leaves these behind.
Status DeleteStaleHeartbeats(const TableState& state) {
  const Context& context = state.context;
  ARROW_ASSIGN_OR_RAISE(const auto files, context.storage().List(context.Path(kHeartbeatFolder)));
  for (const auto& file : files) {
    const Instant* instant = state.timeline.Find(file.name);
    // One beside a plan that waits would make its next run, by Spark, look dead.
    if (file.is_folder || (instant != nullptr && instant->state == State::kInflight)) continue;
    ARROW_ASSIGN_OR_RAISE(const bool alive, context.storage().IsHeld(HeartbeatPath(context, file.name)));
    if (alive) continue;
    ARROW_RETURN_NOT_OK(context.storage().DeleteFolder(MarkerFolder(context, file.name)));
    ARROW_RETURN_NOT_OK(context.storage().Delete(HeartbeatPath(context, file.name)));
  }
  return Status::OK();
}

Status Mend(LockedTable& table) {
  ARROW_RETURN_NOT_OK(ResumeRollbacks(table));
  ARROW_ASSIGN_OR_RAISE(const auto failed, FailedWrites(table.state));
  for (const auto& instant : failed) ARROW_RETURN_NOT_OK(RollBack(table, instant));
  ARROW_RETURN_NOT_OK(DeleteStaleHeartbeats(table.state));
  ARROW_ASSIGN_OR_RAISE(const bool changed, PrepareMetadataTable(table.state));
  return changed ? table.Reload() : Status::OK();
}

bool IsAtRest(const TableState& state) {
  return !metadata::LacksIndexes(state.config) &&
         std::ranges::all_of(state.timeline.instants(), &Instant::completed);
}

}  // namespace

Result<LockedTable> LockForWriting(const Context& context, const TableConfig& config) {
  ARROW_ASSIGN_OR_RAISE(LockedTable table, LockedTable::Lock(context, config));
  ARROW_RETURN_NOT_OK(Definite(Mend(table)));
  return table;
}

Result<TableState> Recover(const Context& context) {
  TableState state;
  std::vector<FileEntry> heartbeats;
  ARROW_RETURN_NOT_OK(Alongside(
      context, [&] { return TableState::Load(context).Value(&state); },
      [&] { return context.storage().List(context.Path(kHeartbeatFolder)).Value(&heartbeats); }));
  ARROW_RETURN_NOT_OK(CheckWritable(context, state.config));
  if (heartbeats.empty() && IsAtRest(state)) {
    ARROW_RETURN_NOT_OK(metadata::CheckMaintainable(state));
    return state;
  }
  ARROW_ASSIGN_OR_RAISE(LockedTable table, LockForWriting(context, state.config));
  return std::move(table.state);
}

Result<std::vector<Instant>> FailedWrites(const TableState& state) {
  std::vector<Instant> failed;
  for (const auto& instant : state.timeline.instants()) {
    // One that has a completion time belongs to the restore or rollback that is taking it back.
    if (!instant.completion.empty() || !instant.is_write()) continue;
    ARROW_ASSIGN_OR_RAISE(const bool has_failed, HasFailed(state, instant));
    if (has_failed) failed.push_back(instant);
  }
  return failed;
}

Result<bool> IsService(const Timeline& timeline, const Instant& instant) {
  ARROW_ASSIGN_OR_RAISE(const auto inputs, ClusteringInputs(timeline, instant));
  return !inputs.empty() || instant.action == Action::kCompaction || instant.action == Action::kLogCompaction;
}

Result<bool> IsBeingRolledBack(const Timeline& timeline, std::string_view time) {
  for (const auto& instant : timeline.instants()) {
    if (instant.action != Action::kRollback || instant.completed() || instant.time < time) continue;
    ARROW_ASSIGN_OR_RAISE(const BufferPtr plan, timeline.Read(instant, State::kRequested));
    if (plan->size() == 0) continue;
    ARROW_ASSIGN_OR_RAISE(const Rollback rollback, At(timeline.PathOf(instant, State::kRequested),
                                                      ParseRollbackPlan(std::string_view(*plan))));
    if (rollback.target_time == time) return true;
  }
  return false;
}

Result<bool> StandsDespiteRollback(const Timeline& timeline, std::string_view time) {
  if (const Instant* target = timeline.Find(time)) return target->completed();
  if (!timeline.IsArchived(time)) return false;
  ARROW_ASSIGN_OR_RAISE(const auto* archived, timeline.Archived());
  return std::ranges::binary_search(*archived, time, {}, &Instant::time);
}

bool SparkHasHeartbeats(const TableConfig& config) {
  return EqualsIgnoreCase(config.Get("hoodie.clean.failed.writes.policy"), "LAZY");
}

Status RollBack(LockedTable& table, const Instant& target) {
  const Timeline timeline = table.state.timeline;
  Rollback rollback{.target_time = target.time,
                    .target_action = std::string(target.ActionName(State::kRequested))};
  ARROW_RETURN_NOT_OK(FindFiles(table.state, rollback));
  if (target.action != Action::kCompaction) ARROW_RETURN_NOT_OK(CheckNothingBuildsOn(table.state, rollback));
  const Instant instant{.time = timeline.NextTime(), .action = Action::kRollback};
  const std::string base = table.state.context.storage().HadoopPath(table.state.context.base);
  ARROW_ASSIGN_OR_RAISE(const std::string plan, SerializeRollbackPlan(rollback, base));
  ARROW_RETURN_NOT_OK(timeline.Commit(*table.lock, instant, plan));
  ARROW_RETURN_NOT_OK(table.Reload());
  return Finish(table, instant, rollback);
}

Result<std::set<FileGroupId>> GroupsInClustering(const Timeline& timeline, std::string_view except) {
  std::set<FileGroupId> groups;
  for (const auto& instant : timeline.instants()) {
    if (instant.completed() || instant.time == except) continue;
    ARROW_ASSIGN_OR_RAISE(const auto inputs, ClusteringInputs(timeline, instant));
    groups.insert(inputs.begin(), inputs.end());
  }
  return groups;
}

std::string HeartbeatPath(const Context& context, std::string_view instant) {
  return context.Path(JoinPath(kHeartbeatFolder, instant));
}

std::string MarkerFolder(const Context& context, std::string_view instant) {
  return context.Path(JoinPath(".hoodie/.temp", instant));
}

std::string WriteToken(std::string_view instant, int32_t task, int32_t attempt) {
  constexpr size_t kDigits = 9;  // Java parses each part as an int.
  const std::string_view tail = instant.substr(instant.size() - std::min(instant.size(), kDigits));
  return std::to_string(task) + "-" + std::to_string(ParseInt(tail).value_or(0)) + "-" +
         std::to_string(attempt);
}

bool IsTokenOf(std::string_view token, std::string_view instant) {
  const auto parts = Split(token, '-');
  return parts.size() == 3 && "0-" + std::string(parts[1]) + "-0" == WriteToken(instant);
}

}  // namespace cowl
