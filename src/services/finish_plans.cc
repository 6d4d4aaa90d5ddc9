#include "services/finish_plans.h"

#include <algorithm>

#include <arrow/buffer.h>

#include "base/errors.h"
#include "base/parallel.h"
#include "services/clustering.h"
#include "services/compaction.h"
#include "services/pending_plans.h"
#include "services/plan_tries.h"
#include "services/restore.h"
#include "timeline/plans.h"
#include "write/retry.h"

namespace cowl {
namespace {

/// A plan counts as forgotten once this many commits have followed it.
constexpr int64_t kForgottenAfterCommits = 30;
/// A clustering whose runs have failed or been killed this often will hardly do better in the next.
constexpr int kMostFailedRuns = 3;

/// Whether another process is meant to run plans of this kind, and has not yet had a day for this one. Writes
/// that compact have run any compaction long before.
bool IsLeftToOthers(const TableState& state, const Instant& plan) {
  const TableConfig& config = state.config;
  if (plan.action != Action::kCompaction && !config.GetBool("hoodie.clustering.async.enabled", false) &&
      !config.GetBool("hoodie.clustering.schedule.inline", false)) {
    return false;
  }
  const auto made = ParseInstantTime(plan.time, config.utc_timeline);
  return made && state.context.storage().Now() - *made < std::chrono::days(1);
}

/// Each has left a rollback, which cannot be archived while the plan waits.
Result<int> KilledRuns(const Timeline& timeline, const Instant& plan) {
  int runs = 0;
  for (const Instant& instant : timeline.instants()) {
    if (instant.action != Action::kRollback || !instant.completed() || instant.time < plan.time) continue;
    ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, timeline.Read(instant, State::kCompleted));
    ARROW_ASSIGN_OR_RAISE(const auto undone, ParseUndoneInstants(std::string_view(*bytes)));
    if (std::find(undone.begin(), undone.end(), plan.time) != undone.end()) ++runs;
  }
  return runs;
}

Status SettlePlan(const Context& context, const Timeline& timeline, const Instant& plan,
                  const PlanTries& tries) {
  if (plan.action == Action::kCompaction) return FinishPendingCompactions(context);
  ARROW_ASSIGN_OR_RAISE(const int killed, KilledRuns(timeline, plan));
  if (std::max<int64_t>(killed, tries.count) < kMostFailedRuns) return FinishPendingClusterings(context);
  ARROW_RETURN_NOT_OK(RollBackInstant(context, plan.time, /*dry_run=*/false));
  context.Warn("the clustering " + plan.time + " is cancelled, as none of its runs came to an end");
  return Status::OK();
}

}  // namespace

Result<bool> SettleForgottenPlan(const Context& context, const TableState& state) {
  const TableConfig& config = state.config;
  if (!config.GetBool("hoodie.clean.automatic", true) && !config.GetBool("hoodie.archive.automatic", true))
    return false;
  const auto& instants = state.timeline.instants();
  int64_t later = 0;
  for (auto instant = instants.rbegin(); instant != instants.rend(); ++instant) {
    if (!instant->is_write()) continue;
    if (instant->completed()) ++later;
    // This write has taken any dead run back to `requested`, so one that is inflight is alive, or Spark's.
    if (later < kForgottenAfterCommits || instant->state != State::kRequested) continue;
    ARROW_ASSIGN_OR_RAISE(const bool clusters, IsPlanOf(PlanKind::kClustering, state.timeline, *instant));
    if ((!clusters && instant->action != Action::kCompaction) || IsLeftToOthers(state, *instant)) continue;
    const PlanTries tries = PlanTries::Read(state, instant->time);
    if (tries.IsResting(context.storage().Now())) continue;
    ARROW_RETURN_NOT_OK(SettlePlan(context, state.timeline, *instant, tries));
    return true;
  }
  return false;
}

Status FinishPendingPlans(const Context& context) {
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(context));
  for (const Instant& instant : state.timeline.instants()) {
    ARROW_ASSIGN_OR_RAISE(const bool is_plan,
                          instant.completed() ? Result<bool>(false) : IsService(state.timeline, instant));
    if (is_plan) ARROW_RETURN_NOT_OK(AwaitRunner(context, state.config, instant.time));
  }
  ARROW_ASSIGN_OR_RAISE(const bool compacts, HasPendingPlan(PlanKind::kCompaction, state.timeline));
  ARROW_ASSIGN_OR_RAISE(const bool clusters, HasPendingPlan(PlanKind::kClustering, state.timeline));
  if (compacts) ARROW_RETURN_NOT_OK(FinishPendingCompactions(context));
  return clusters ? FinishPendingClusterings(context) : Status::OK();
}

void FinishPlansBeforeReplacing(const Context& context) {
  const auto state = TableState::Load(context);
  // What keeps it from looking will be reported by the write itself.
  if (!state.ok() || !HasPendingPlan(PlanKind::kClustering, state->timeline).ValueOr(false)) return;
  const Status status = Guarded([&] { return FinishPendingPlans(context); });
  if (!status.ok()) context.Warn("a pending clustering could not be finished: " + status.message());
}

}  // namespace cowl
