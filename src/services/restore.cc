// Which writes a restore or a rollback takes back, and whether it may. write/undo.cc does the rest.

#include "services/restore.h"

#include <algorithm>

#include <arrow/buffer.h>

#include "base/errors.h"
#include "base/text.h"
#include "metadata/metadata_table.h"
#include "scan/history.h"
#include "services/clean.h"
#include "services/savepoint.h"
#include "write/undo.h"

namespace cowl {
namespace {

Rollback UndoingOf(const Instant& instant) {
  return {instant.time, std::string(instant.ActionName(instant.state)), {}};
}

UndoResult UndoResultOf(std::string time, const RestorePlan& plan) {
  UndoResult result{std::move(time)};
  for (const auto& rollback : plan.undone) {
    result.undone.push_back(rollback.target_time);
    for (auto& path : PathsOf(rollback.files, "")) result.files.push_back(std::move(path));
  }
  std::sort(result.files.begin(), result.files.end());
  return result;
}

Status CheckNotRunning(const TableState& state, const Instant& instant) {
  if (instant.completed()) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const bool running,
                        state.context.storage().IsHeld(HeartbeatPath(state.context, instant.time)));
  if (!running) return Status::OK();
  return Conflict("the ", instant.ActionName(instant.state), " ", instant.time,
                  " is running; wait for it, or stop it");
}

/// Whether the table can go back to the commit `time`, or to before its first if that is empty.
Status CheckCanReturnTo(const TableState& state, const std::string& time) {
  for (const auto& instant : state.timeline.instants()) {
    if (instant.action == Action::kSavepoint && instant.time > time)
      return InvalidInput("that would undo the commit ", instant.time,
                          ", which has a savepoint; delete that first");
  }
  if (state.timeline.IsArchived(time)) {
    ARROW_ASSIGN_OR_RAISE(const auto* archived, state.timeline.Archived());
    if (!archived->empty() && archived->back().time > time)
      return NotFound("the commit ", archived->back().time,
                      " has been archived, and the table cannot go back that far");
  }
  if (time.empty()) return Status::OK();
  const std::string refusal = "the table cannot go back to " + time;
  ARROW_ASSIGN_OR_RAISE(const Snapshot past, At(refusal, OpenPast(state, {.requested = time})));
  return At(refusal, past.view->AllSlices().status());
}

Result<RestorePlan> PlanRestore(const TableState& state, const std::string& commit) {
  ARROW_ASSIGN_OR_RAISE(const SavepointInfo savepoint, FindSavepoint(state.timeline, commit));
  ARROW_ASSIGN_OR_RAISE(const auto failed, FailedWrites(state));
  RestorePlan plan{savepoint.commit};
  const auto& instants = state.timeline.instants();
  for (auto instant = instants.rbegin(); instant != instants.rend() && instant->time > plan.savepoint;
       ++instant) {
    if (!instant->is_write()) continue;
    ARROW_RETURN_NOT_OK(CheckNotRunning(state, *instant));
    ARROW_ASSIGN_OR_RAISE(const bool is_idle, instant->completion.empty()
                                                  ? IsService(state.timeline, *instant)
                                                  : Result<bool>(true));
    if (!is_idle && std::none_of(failed.begin(), failed.end(),
                                 [&](const Instant& i) { return i.time == instant->time; })) {
      return Conflict("Spark may be running the write ", instant->time,
                      "; if it is not, roll that back first");
    }
    plan.undone.push_back(UndoingOf(*instant));
  }
  ARROW_RETURN_NOT_OK(CheckCanReturnTo(state, plan.savepoint));
  ARROW_RETURN_NOT_OK(FindWrittenFiles(state, plan.undone));
  return plan;
}

Result<const Instant*> RollbackTarget(const Timeline& timeline, const std::string& time) {
  if (time.empty()) {
    const auto writes = CompletedWrites(timeline);
    if (writes.empty()) return NotFound("the table has no commit to roll back");
    return writes.back();
  }
  const Instant* target = timeline.Find(time);
  if (target == nullptr) return NotFound("the active timeline has no instant ", Quoted(time));
  if (!target->is_write())
    return InvalidInput(time, " is a ", target->ActionName(target->state), ", which cannot be rolled back");
  return target;
}

Result<RestorePlan> PlanRollback(const TableState& state, const Instant& target) {
  ARROW_RETURN_NOT_OK(CheckNotRunning(state, target));
  // Before version 8 later writes name their logs after a pending compaction.
  const bool must_be_last =
      target.completed() || (target.action == Action::kCompaction && !state.config.modern());
  ARROW_ASSIGN_OR_RAISE(const auto failed, FailedWrites(state));
  std::string previous;
  for (const auto& instant : state.timeline.instants()) {
    if (!instant.is_write()) continue;
    if (instant.time < target.time && instant.completed()) previous = instant.time;
    if (instant.time <= target.time || !must_be_last) continue;
    ARROW_RETURN_NOT_OK(CheckNotRunning(state, instant));
    if (std::any_of(failed.begin(), failed.end(), [&](const Instant& i) { return i.time == instant.time; }))
      continue;
    return InvalidInput("only the newest write can be rolled back, and the ",
                        instant.ActionName(State::kRequested), " ", instant.time, " follows ", target.time,
                        "; roll that back first, or restore a savepoint");
  }
  if (target.completed()) ARROW_RETURN_NOT_OK(CheckCanReturnTo(state, previous));
  RestorePlan plan{.undone = {UndoingOf(target)}};
  ARROW_RETURN_NOT_OK(FindWrittenFiles(state, plan.undone));
  return plan;
}

/// A rollback that was interrupted, if it is of `time` or that is empty. Whoever asks again means that one,
/// and not the commit before it too.
Result<std::optional<UndoResult>> InterruptedRollback(const TableState& state, const std::string& time) {
  for (const auto& instant : state.timeline.instants()) {
    if (instant.action != Action::kRollback || instant.completed()) continue;
    ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, state.timeline.Read(instant, State::kRequested));
    RestorePlan plan{.undone = {ParseRollbackPlan(std::string_view(*bytes)).ValueOr(Rollback())}};
    const std::string& target = plan.undone.front().target_time;
    if (target.empty() || (!time.empty() && time != target)) continue;
    ARROW_ASSIGN_OR_RAISE(const bool stands, StandsDespiteRollback(state.timeline, target));
    if (stands) continue;
    ARROW_RETURN_NOT_OK(FindWrittenFiles(state, plan.undone));
    return UndoResultOf(instant.time, plan);
  }
  return std::nullopt;
}

const Instant* PendingRestore(const Timeline& timeline) {
  for (const auto& instant : timeline.instants()) {
    if (instant.action == Action::kRestore && !instant.completed()) return &instant;
  }
  return nullptr;
}

/// A plan of cleaning was made for the table as it is, and must not be run on what it goes back to.
Result<LockedTable> LockForUndoing(const Context& context, const TableConfig& config) {
  ARROW_ASSIGN_OR_RAISE(LockedTable table, LockForWriting(context, config));
  CleanResult ignored;
  ARROW_RETURN_NOT_OK(Definite(FinishPendingCleans(table, ignored)));
  return table;
}

Result<UndoResult> RollBackUnfinishedWrite(const Context& context, const TableConfig& config,
                                           const std::string& time) {
  ARROW_ASSIGN_OR_RAISE(LockedTable table, LockedTable::Lock(context, config));
  const Timeline timeline = table.state.timeline;
  ARROW_ASSIGN_OR_RAISE(const Instant* target, RollbackTarget(timeline, time));
  if (!target->completion.empty()) return Conflict("the write ", time, " has completed meanwhile");
  ARROW_ASSIGN_OR_RAISE(const RestorePlan plan, PlanRollback(table.state, *target));
  ARROW_RETURN_NOT_OK(RollBack(table, *target));
  return UndoResultOf(table.state.timeline.instants().back().time, plan);
}

}  // namespace

Result<UndoResult> RestoreToSavepoint(const Context& context, const std::string& commit, bool dry_run) {
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(context));
  ARROW_RETURN_NOT_OK(CheckWritable(context, state.config));
  if (dry_run) {
    ARROW_ASSIGN_OR_RAISE(const RestorePlan plan, PlanRestore(state, commit));
    return UndoResultOf("", plan);
  }
  UndoResult resumed;
  if (PendingRestore(state.timeline) != nullptr) {
    ARROW_ASSIGN_OR_RAISE(LockedTable table, LockedTable::Lock(context, state.config));
    const Timeline timeline = table.state.timeline;
    if (const Instant* pending = PendingRestore(timeline)) {
      ARROW_ASSIGN_OR_RAISE(const RestorePlan left, PlanRestore(table.state, commit));
      ARROW_RETURN_NOT_OK(ResumeUndo(table, *pending, /*insist=*/true));
      resumed = UndoResultOf(pending->time, left);
    }
  }
  ARROW_ASSIGN_OR_RAISE(LockedTable table, LockForUndoing(context, state.config));
  ARROW_ASSIGN_OR_RAISE(const RestorePlan plan, PlanRestore(table.state, commit));
  if (plan.undone.empty()) return resumed;
  ARROW_ASSIGN_OR_RAISE(std::string time, UndoWrites(table, Action::kRestore, plan));
  return UndoResultOf(std::move(time), plan);
}

Result<UndoResult> RollBackInstant(const Context& context, const std::string& instant, bool dry_run) {
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(context));
  ARROW_RETURN_NOT_OK(CheckWritable(context, state.config));
  if (const Instant* restore = PendingRestore(state.timeline))
    return Conflict("the restore ", restore->time, " is unfinished; `cowl restore` finishes it");
  ARROW_ASSIGN_OR_RAISE(auto interrupted, InterruptedRollback(state, instant));
  if (interrupted) {
    if (dry_run) interrupted->instant.clear();
    if (!dry_run) ARROW_RETURN_NOT_OK(LockForWriting(context, state.config));
    return *interrupted;
  }
  ARROW_ASSIGN_OR_RAISE(const Instant* seen, RollbackTarget(state.timeline, instant));
  if (dry_run) {
    ARROW_ASSIGN_OR_RAISE(const RestorePlan plan, PlanRollback(state, *seen));
    return UndoResultOf("", plan);
  }
  ARROW_ASSIGN_OR_RAISE(const bool is_plan, IsService(state.timeline, *seen));
  if (!seen->completed() && !is_plan) return RollBackUnfinishedWrite(context, state.config, instant);

  // By its time, so that a commit which comes while the lock is awaited is not taken for the one meant.
  ARROW_ASSIGN_OR_RAISE(LockedTable table, LockForUndoing(context, state.config));
  ARROW_ASSIGN_OR_RAISE(const Instant* target, RollbackTarget(table.state.timeline, seen->time));
  ARROW_ASSIGN_OR_RAISE(const RestorePlan plan, PlanRollback(table.state, *target));
  ARROW_ASSIGN_OR_RAISE(std::string time, UndoWrites(table, Action::kRollback, plan));
  return UndoResultOf(std::move(time), plan);
}

}  // namespace cowl
