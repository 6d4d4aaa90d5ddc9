#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "timeline/clustering_plan.h"
#include "write/write_job.h"

// What compaction and clustering have in common: a plan waits on the timeline until some process runs it.

namespace cowl {

enum class PlanKind : uint8_t { kCompaction, kClustering };

/// Without groups unless the instant is a clustering, pending or completed.
Result<ClusteringPlan> ReadClusteringPlan(const Timeline& timeline, const Instant& instant);
Result<bool> IsPlanOf(PlanKind kind, const Timeline& timeline, const Instant& instant);
Result<bool> HasPendingPlan(PlanKind kind, const Timeline& timeline);

struct PlanRequest {
  PlanKind kind = PlanKind::kCompaction;
  /// If set, it is called once, under the lock, when no plan is left to run. It gives the time of the plan
  /// that it has requested, or "".
  std::function<Result<std::string>(LockedTable&)> make;
  std::string instant;  ///< If set, the only plan to run. It is an error if that cannot be done.
  /// Spark may run a plan without a heartbeat, so one that is inflight and has none is taken over only if
  /// this is set.
  bool insist = false;
  /// Whether a plan that keeps failing is passed over for a while. See PlanTries.
  bool backs_off = false;
};

/// Calls `run` for each pending plan that nobody is running, oldest first, and then for a new one. The job's
/// transaction is the plan's, and the lock is free meanwhile.
Status RunPlans(const Context& context, const PlanRequest& request,
                const std::function<Status(WriteJob&, const Instant&)>& run);

/// Puts a plan on the timeline, and gives its time.
Result<std::string> RequestPlan(LockedTable& table, Action action, std::string_view body);

}  // namespace cowl
