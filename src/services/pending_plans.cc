#include "services/pending_plans.h"

#include <utility>

#include <arrow/buffer.h>

#include "base/errors.h"
#include "base/text.h"
#include "index/lookup.h"
#include "services/plan_tries.h"

namespace cowl {
namespace {

std::string_view NameOf(PlanKind kind) { return kind == PlanKind::kCompaction ? "compaction" : "clustering"; }

/// Null if there is none.
Result<const Instant*> RunnablePlan(const TableState& state, const PlanRequest& request) {
  Storage& storage = state.context.storage();
  for (const auto& instant : state.timeline.instants()) {
    if (instant.completed() || (!request.instant.empty() && instant.time != request.instant)) continue;
    ARROW_ASSIGN_OR_RAISE(const bool is_plan, IsPlanOf(request.kind, state.timeline, instant));
    if (!is_plan) continue;
    const std::string heartbeat = HeartbeatPath(state.context, instant.time);
    ARROW_ASSIGN_OR_RAISE(const bool alive, storage.IsHeld(heartbeat));
    if (alive && !request.instant.empty())
      return Conflict("another process is running the ", NameOf(request.kind), " ", instant.time);
    if (alive || (request.backs_off && PlanTries::Read(state, instant.time).IsResting(storage.Now())))
      continue;
    if (request.insist || instant.state == State::kRequested) return &instant;
    ARROW_ASSIGN_OR_RAISE(const bool had_heartbeat, storage.Exists(heartbeat));
    if (had_heartbeat) return &instant;
  }
  if (request.instant.empty()) return nullptr;
  return NotFound("the table has no pending ", NameOf(request.kind), " ", Quoted(request.instant));
}

/// Takes back what an earlier run wrote, marks the plan as inflight, and lets go of the lock.
Result<std::unique_ptr<WriteJob>> ClaimPlan(LockedTable table, Instant plan, PlanKind kind) {
  if (plan.state == State::kInflight) {
    ARROW_RETURN_NOT_OK(RollBack(table, plan));
    plan.state = State::kRequested;
  }
  ARROW_ASSIGN_OR_RAISE(Snapshot snapshot, OpenSnapshot(table.state));
  if (snapshot.schema.history && snapshot.schema.instant > plan.time) {
    // Readers take a file's columns by the names that they had at its instant.
    ARROW_ASSIGN_OR_RAISE(const Snapshot then, OpenSnapshot(table.state, {.requested = plan.time}));
    snapshot.schema = then.schema;
  }
  ARROW_RETURN_NOT_OK(MergeRules::Make(snapshot));
  std::shared_ptr<Index> index;
  if (kind == PlanKind::kClustering) {
    ARROW_ASSIGN_OR_RAISE(index, IndexForWrites(snapshot));
  }
  ARROW_ASSIGN_OR_RAISE(auto transaction, Transaction::Resume(table, snapshot, plan));
  table.lock.reset();
  return WriteJob::Make(std::move(transaction), index.get());
}

}  // namespace

Result<ClusteringPlan> ReadClusteringPlan(const Timeline& timeline, const Instant& instant) {
  if (!instant.replaces_files()) return ClusteringPlan();
  const auto bytes = timeline.Read(instant, State::kRequested);
  if (Is(bytes.status(), ErrorKind::kNotFound)) return ClusteringPlan();
  ARROW_RETURN_NOT_OK(bytes.status());
  return At(timeline.PathOf(instant, State::kRequested), ClusteringPlan::Parse(std::string_view(**bytes)));
}

Result<bool> IsPlanOf(PlanKind kind, const Timeline& timeline, const Instant& instant) {
  if (kind == PlanKind::kCompaction) return instant.action == Action::kCompaction;
  if (instant.action == Action::kClustering) return true;
  ARROW_ASSIGN_OR_RAISE(const ClusteringPlan plan, ReadClusteringPlan(timeline, instant));
  return !plan.groups.empty();
}

Result<bool> HasPendingPlan(PlanKind kind, const Timeline& timeline) {
  for (const auto& instant : timeline.instants()) {
    if (instant.completed()) continue;
    ARROW_ASSIGN_OR_RAISE(const bool is_plan, IsPlanOf(kind, timeline, instant));
    if (is_plan) return true;
  }
  return false;
}

Status RunPlans(const Context& context, const PlanRequest& request,
                const std::function<Status(WriteJob&, const Instant&)>& run) {
  ARROW_ASSIGN_OR_RAISE(const TableConfig config, TableConfig::Load(context));
  Turn::Yield();  // A write that gives way must not keep others waiting for all of the run.
  for (bool is_last = !request.instant.empty();;) {
    ARROW_RETURN_NOT_OK(context.CheckCancelled());
    ARROW_ASSIGN_OR_RAISE(LockedTable table, LockForWriting(context, config));
    ARROW_ASSIGN_OR_RAISE(const Instant* pending, RunnablePlan(table.state, request));
    // The first run of a new plan is not counted, which spares most plans the cost.
    if (pending != nullptr) PlanTries::Add(table.state, pending->time);
    if (pending == nullptr && request.make) {
      ARROW_ASSIGN_OR_RAISE(const std::string time, request.make(table));
      if (!time.empty()) pending = table.state.timeline.Find(time);
      is_last = true;
    }
    if (pending == nullptr) return Status::OK();
    const Instant plan = *pending;
    ARROW_ASSIGN_OR_RAISE(const auto job, ClaimPlan(std::move(table), plan, request.kind));
    ARROW_RETURN_NOT_OK(run(*job, plan));
    if (is_last) return Status::OK();
  }
}

Result<std::string> RequestPlan(LockedTable& table, Action action, std::string_view body) {
  const Instant instant{.time = table.state.timeline.NextTime(), .action = action};
  ARROW_RETURN_NOT_OK(Definite(table.state.timeline.Commit(*table.lock, instant, body)));
  ARROW_RETURN_NOT_OK(table.Reload());
  return instant.time;
}

}  // namespace cowl
