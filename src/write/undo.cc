#include "write/undo.h"

#include <algorithm>
#include <map>
#include <set>

#include <arrow/buffer.h>

#include "base/errors.h"
#include "base/text.h"
#include "format/log_file.h"
#include "metadata/metadata_table.h"
#include "metadata/removals.h"
#include "slices/change_file.h"
#include "write/recovery.h"

namespace cowl {
namespace {

std::set<std::string> UndoneTimes(const std::vector<Rollback>& undone) {
  std::set<std::string> times;
  for (const auto& rollback : undone) times.insert(rollback.target_time);
  return times;
}

/// Which of `times` a log from before version 8 belongs to, or empty. Only its blocks say who wrote it.
Result<std::string> OwnerOfOldLog(const TableState& state, const std::string& path, const DataFile& log,
                                  const std::set<std::string>& times) {
  ARROW_ASSIGN_OR_RAISE(const auto file, state.context.storage().Open(path));
  ARROW_ASSIGN_OR_RAISE(const auto blocks, ReadLogBlocks(file, path));
  std::string owner = times.contains(log.instant) ? log.instant : "";
  std::string_view stays;
  for (const auto& block : blocks) {
    const std::string writer(block.Get(BlockKey::kInstant));
    if (times.contains(writer)) {
      owner = writer;
    } else if (!writer.empty() && block.type != BlockType::kCommand && state.timeline.IsCommitted(writer)) {
      stays = block.Get(BlockKey::kInstant);
    }
  }
  if (owner.empty() || stays.empty()) return owner;
  return Unsupported(path, " holds rows both of ", owner, ", which is to be undone, and of ", stays,
                     ", which is not; have Spark do this");
}

Status DeleteTraces(const TableState& state, const RestorePlan& plan, const std::set<std::string>& times) {
  const Context& context = state.context;
  std::vector<std::string> paths;
  for (const auto& rollback : plan.undone) {
    for (auto& path : PathsOf(rollback.files, context.base)) paths.push_back(std::move(path));
  }
  const std::string schemas = context.Path(kSchemaFolder);
  ARROW_ASSIGN_OR_RAISE(const auto files, context.storage().List(schemas));
  for (const auto& file : files) {
    if (times.contains(file.name.substr(0, file.name.find_first_of("_."))))
      paths.push_back(JoinPath(schemas, file.name));
  }
  ARROW_RETURN_NOT_OK(context.storage().DeleteAll(paths));
  for (const auto& time : times)
    ARROW_RETURN_NOT_OK(context.storage().DeleteFolder(MarkerFolder(context, time)));
  return RewindMetadataTable(state, times);
}

/// The metadata table can be rewound by now, or has been suspended.
Status CarryOutUndo(const LockedTable& table, Instant undo, const RestorePlan& plan) {
  const TableState& state = table.state;
  const Timeline& timeline = state.timeline;
  Storage& storage = state.context.storage();
  if (undo.state == State::kRequested) {
    undo.state = State::kInflight;
    ARROW_RETURN_NOT_OK(timeline.Write(undo, ""));
  }
  // From the newest on, and before any data file, so that Java too only ever sees a state that the table had.
  const std::set<std::string> times = UndoneTimes(plan.undone);
  std::vector<std::string> pending_files;
  for (auto instant = timeline.instants().rbegin(); instant != timeline.instants().rend(); ++instant) {
    const bool is_undone = instant->is_write() && times.contains(instant->time);
    // Spark's restore plans a rollback for each instant, and deletes that plan afterwards.
    const bool is_step = undo.action == Action::kRestore && instant->action == Action::kRollback &&
                         !instant->completed() && instant->time > undo.time;
    if (!is_undone && !is_step) continue;
    if (!instant->completion.empty())
      ARROW_RETURN_NOT_OK(storage.Delete(timeline.PathOf(*instant, State::kCompleted)));
    pending_files.push_back(timeline.PathOf(*instant, State::kInflight));
    pending_files.push_back(timeline.PathOf(*instant, State::kRequested));
  }
  ARROW_RETURN_NOT_OK(DeleteTraces(state, plan, times));
  for (const auto& path : pending_files) ARROW_RETURN_NOT_OK(storage.Delete(path));

  const std::string base = storage.HadoopPath(state.context.base);
  ARROW_ASSIGN_OR_RAISE(const std::string body,
                        undo.action == Action::kRestore
                            ? plan.SerializeCompleted(undo.time, base)
                            : SerializeRollbackMetadata(plan.undone.front(), undo.time, base));
  undo.state = State::kCompleted;
  undo.completion = timeline.NextTime(undo.time);
  undo.completion_in_name = state.config.modern();
  return timeline.Commit(*table.lock, undo, body);
}

Status SuspendIndexes(LockedTable& table) {
  ARROW_RETURN_NOT_OK(Definite(SuspendMetadataTable(table.state)));
  return table.Reload();
}

}  // namespace

Status FindWrittenFiles(const TableState& state, std::vector<Rollback>& undone) {
  const std::set<std::string> times = UndoneTimes(undone);
  if (times.empty()) return Status::OK();
  const auto listing = StorageListing(state.context);
  ARROW_ASSIGN_OR_RAISE(const auto partitions, listing->Partitions());
  std::vector<FileNames> by_owner(partitions.size());
  ARROW_RETURN_NOT_OK(state.context.Run("listing", partitions.size(), [&](size_t i) -> Status {
    ARROW_ASSIGN_OR_RAISE(const auto files, listing->Files(partitions[i]));
    for (const auto& stored : files) {
      const auto file = ParseDataOrChangeFile(stored.name, stored.size);
      if (!file) continue;
      std::string owner = file->instant;
      if (file->is_log && !state.config.modern() && owner <= *times.rbegin()) {
        const std::string path = state.context.Path(JoinPath(partitions[i], stored.name));
        ARROW_ASSIGN_OR_RAISE(owner, OwnerOfOldLog(state, path, *file, times));
      }
      if (times.contains(owner)) by_owner[i][owner].push_back(stored.name);
    }
    return Status::OK();
  }));
  for (auto& rollback : undone) {
    for (size_t i = 0; i < partitions.size(); ++i) {
      if (auto names = by_owner[i].extract(rollback.target_time))
        rollback.files[partitions[i]] = std::move(names.mapped());
    }
  }
  return Status::OK();
}

Result<std::string> UndoWrites(LockedTable& table, Action action, const RestorePlan& plan) {
  const Context context = table.state.context;
  ARROW_ASSIGN_OR_RAISE(const bool rewinds, CanRewindMetadataTable(table.state, UndoneTimes(plan.undone)));
  if (!rewinds) ARROW_RETURN_NOT_OK(SuspendIndexes(table));
  const Instant undo{.time = table.state.timeline.NextTime(), .action = action};
  ARROW_ASSIGN_OR_RAISE(
      const std::string bytes,
      action == Action::kRestore
          ? plan.Serialize()
          : SerializeRollbackPlan(plan.undone.front(), context.storage().HadoopPath(context.base)));
  ARROW_RETURN_NOT_OK(table.state.timeline.Commit(*table.lock, undo, bytes));
  const std::string name = "the " + std::string(undo.ActionName(State::kCompleted)) + " " + undo.time;
  if (const Status status = CarryOutUndo(table, undo, plan); !status.ok()) {
    return MakeError(
        ErrorKind::kOutcomeUnknown,
        name + " has taken effect, but is left for the next write to finish: " + status.message());
  }
  Status status = table.Reload();
  if (status.ok()) status = PrepareMetadataTable(table.state).status();
  if (!status.ok())
    context.Warn(name +
                 " stands, but it is left to the next write to build the indexes anew: " + status.message());
  return undo.time;
}

Result<bool> ResumeUndo(LockedTable& table, const Instant& pending, bool insist) {
  const Timeline timeline = table.state.timeline;
  const bool restores = pending.action == Action::kRestore;
  if (pending.completed() || (!restores && pending.action != Action::kRollback)) return false;
  const std::string path = timeline.PathOf(pending, State::kRequested);
  const auto bytes = timeline.Read(pending, State::kRequested);
  if (!Is(bytes.status(), ErrorKind::kNotFound)) ARROW_RETURN_NOT_OK(bytes);
  const bool has_plan = bytes.ok() && (*bytes)->size() > 0;
  RestorePlan plan;
  if (restores) {
    if (has_plan) ARROW_RETURN_NOT_OK(At(path, RestorePlan::Parse(std::string_view(**bytes))).Value(&plan));
    const bool is_outdated =
        std::any_of(timeline.instants().begin(), timeline.instants().end(),
                    [&](const Instant& i) { return i.is_write() && i.completed() && i.time > pending.time; });
    if (!has_plan || is_outdated)
      return Unsupported("the restore ", pending.time, " is unfinished; have Spark finish it");
    if (!plan.by_cowl && !insist) {
      return Unsupported("Spark's restore ", pending.time,
                         " is unfinished; if Spark is no longer running it, `cowl restore` finishes it");
    }
  } else {
    if (!has_plan) return false;
    ARROW_ASSIGN_OR_RAISE(plan.undone.emplace_back(), At(path, ParseRollbackPlan(std::string_view(**bytes))));
    const Instant* target = timeline.Find(plan.undone.front().target_time);
    if (target == nullptr || target->completed() || target->completion.empty()) return false;
  }
  // There is no telling how far the metadata table got.
  ARROW_RETURN_NOT_OK(SuspendIndexes(table));
  ARROW_RETURN_NOT_OK(FindWrittenFiles(table.state, plan.undone));
  ARROW_RETURN_NOT_OK(CarryOutUndo(table, pending, plan));
  ARROW_RETURN_NOT_OK(table.Reload());
  return true;
}

}  // namespace cowl
