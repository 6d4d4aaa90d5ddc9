#include "services/clustering.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "index/lookup.h"
#include "services/cluster_planner.h"
#include "services/cluster_task.h"
#include "services/offload.h"
#include "services/pending_plans.h"

namespace cowl {
namespace {

/// Java's ways to run a plan that do no more than join and sort rows.
constexpr std::array<std::string_view, 5> kPlainStrategies = {
    "SparkSortAndSizeExecutionStrategy", "JavaSortAndSizeExecutionStrategy",
    "SparkSingleFileSortExecutionStrategy", "SparkBinaryCopyClusteringExecutionStrategy",
    "SparkStreamCopyClusteringExecutionStrategy"};

/// Gives the plan for the table as it is under the lock.
using ClusterPlanner = std::function<Result<ClusteringPlan>(const Snapshot&)>;

std::string ParameterOf(const ClusteringPlan& plan, std::string_view name, const std::string& fallback = "") {
  const auto found = plan.parameters.find(name);
  return found == plan.parameters.end() ? fallback : found->second;
}

/// The instant is empty if the plan would be.
Result<ClusterResult> RequestClustering(LockedTable& table, const ClusterPlanner& planner) {
  ARROW_ASSIGN_OR_RAISE(const Snapshot snapshot, OpenSnapshot(table.state));
  ARROW_ASSIGN_OR_RAISE(const ClusteringPlan plan, planner(snapshot));
  ClusterResult result;
  if (plan.groups.empty()) return result;
  for (const auto& group : plan.groups) result.file_groups += std::ssize(group.inputs);
  const Context& context = snapshot.context();
  ARROW_ASSIGN_OR_RAISE(const std::string body, plan.Serialize(context.storage().HadoopPath(context.base)));
  const Action action = snapshot.config().modern() ? Action::kClustering : Action::kReplaceCommit;
  ARROW_ASSIGN_OR_RAISE(result.instant, RequestPlan(table, action, body));
  return result;
}

/// The groups are read as they are now, so that nothing is lost if a writer has ignored the plan.
Result<std::vector<ClusterTask>> ClusterTasksOf(const Snapshot& snapshot, const Instant& instant) {
  ARROW_RETURN_NOT_OK(CheckClusterable(snapshot));
  ARROW_ASSIGN_OR_RAISE(const ClusteringPlan plan, ReadClusteringPlan(snapshot.state().timeline, instant));
  const std::string strategy = plan.strategy.substr(plan.strategy.rfind('.') + 1);
  if (std::find(kPlainStrategies.begin(), kPlainStrategies.end(), strategy) == kPlainStrategies.end()) {
    return Unsupported("the clustering ", instant.time, " is to be run by ", Quoted(strategy),
                       ", which Cowl does not have; have Spark run it, or roll it back");
  }
  const ClusterTask blank{
      .sort = SplitList(ParameterOf(plan, kSortColumnsSetting)),
      .order = ParseRowOrder(ParameterOf(plan, kRowOrderSetting, snapshot.config().Get(kRowOrderSetting)))};
  std::vector<ClusterTask> tasks;
  std::set<FileGroupId> taken;
  for (const ClusteringGroup& group : plan.groups) {
    std::map<std::string, std::vector<FileSlice>> by_partition;
    for (const ClusteringInput& input : group.inputs) {
      ARROW_ASSIGN_OR_RAISE(const FileSlice* slice, snapshot.view->Find(input.group));
      if (slice != nullptr && taken.insert(input.group).second)
        by_partition[input.group.partition].push_back(*slice);
    }
    for (auto& [partition, slices] : by_partition) {
      ClusterTask& task = tasks.emplace_back(blank);
      task.partition = partition;
      task.slices = std::move(slices);
      task.output_files = group.output_files;
    }
  }
  return tasks;
}

Result<std::vector<WrittenFile>> RunClusterTasks(WriteJob& job, const std::vector<ClusterTask>& tasks) {
  const Context& context = job.context();
  const PhaseTimer timer(context, "clustering");
  if (context.offload) return context.offload->Cluster(job, tasks);
  std::vector<std::vector<WrittenFile>> written(tasks.size());
  const int threads = std::max(1, context.options.threads / std::max(1, static_cast<int>(tasks.size())));
  ARROW_RETURN_NOT_OK(context.Run("clustering", tasks.size(), [&](size_t i) {
    return RunClusterTask(job, tasks[i], threads).Value(&written[i]);
  }));
  std::vector<WrittenFile> files;
  for (auto& some : written) std::move(some.begin(), some.end(), std::back_inserter(files));
  return files;
}

/// Only a writer that takes no lock can have changed them.
Result<std::vector<const FileSlice*>> UnchangedInputs(const Snapshot& newest,
                                                      const std::vector<ClusterTask>& tasks) {
  std::vector<const FileSlice*> slices;
  for (const ClusterTask& task : tasks) {
    for (const FileSlice& read : task.slices) {
      ARROW_ASSIGN_OR_RAISE(const FileSlice* now, newest.view->Find(read.group));
      if (now == nullptr || now->base_instant != read.base_instant || now->bytes() != read.bytes()) {
        return Conflict("another writer changed the file group ",
                        JoinPath(task.partition, read.group.file_id), " while it was being clustered");
      }
      slices.push_back(now);
    }
  }
  return slices;
}

Status RunClustering(WriteJob& job, const Instant& plan, ClusterResult& result) {
  ARROW_ASSIGN_OR_RAISE(const auto tasks, ClusterTasksOf(job.snapshot(), plan));
  Commit commit{.operation = "CLUSTER",
                .replaced = [&](const Snapshot& newest) { return UnchangedInputs(newest, tasks); }};
  ARROW_ASSIGN_OR_RAISE(commit.index, IndexForWrites(job.snapshot()));
  ARROW_ASSIGN_OR_RAISE(commit.files, RunClusterTasks(job, tasks));
  ARROW_RETURN_NOT_OK(job.transaction().Finish(commit));
  result.instant = plan.time;
  result.files_written += std::ssize(commit.files);
  for (const auto& task : tasks) result.file_groups += std::ssize(task.slices);
  for (const auto& file : commit.files) result.rows += file.stat.writes;
  return Status::OK();
}

/// Makes a new plan only if there is a `planner`.
Result<ClusterResult> RunClusterings(const Context& context, PlanRequest request,
                                     const ClusterPlanner& planner) {
  request.kind = PlanKind::kClustering;
  if (planner) {
    request.make = [&](LockedTable& table) -> Result<std::string> {
      ARROW_ASSIGN_OR_RAISE(const ClusterResult planned, RequestClustering(table, planner));
      return planned.instant;
    };
  }
  ClusterResult result;
  ARROW_RETURN_NOT_OK(RunPlans(context, request, [&](WriteJob& job, const Instant& plan) {
    return RunClustering(job, plan, result);
  }));
  return result;
}

Result<ClusterResult> ScheduleClustering(const Context& context, const ClusterPlanner& planner) {
  ARROW_ASSIGN_OR_RAISE(const TableConfig config, TableConfig::Load(context));
  ARROW_ASSIGN_OR_RAISE(LockedTable table, LockForWriting(context, config));
  return RequestClustering(table, planner);
}

bool ClustersInline(const TableConfig& config) { return config.GetBool("hoodie.clustering.inline", false); }
bool PlansClusteringInline(const TableConfig& config) {
  return config.GetBool("hoodie.clustering.schedule.inline", false);
}

/// Whether the settings ask for clustering, and enough commits have followed the last one that was planned.
Result<bool> IsClusteringDue(const TableState& state) {
  const TableConfig& config = state.config;
  const bool is_inline = ClustersInline(config) || PlansClusteringInline(config);
  if (!is_inline && !config.GetBool("hoodie.clustering.async.enabled", false)) return false;
  int64_t wanted = config.GetInt(
      is_inline ? "hoodie.clustering.inline.max.commits" : "hoodie.clustering.async.max.commits", 4);
  const auto& instants = state.timeline.instants();
  for (auto instant = instants.rbegin(); instant != instants.rend(); ++instant) {
    ARROW_ASSIGN_OR_RAISE(const bool is_clustering,
                          IsPlanOf(PlanKind::kClustering, state.timeline, *instant));
    if (is_clustering) return false;
    if (instant->is_write() && instant->completed() && --wanted <= 0) return true;
  }
  return false;
}

Result<ClusteringPlan> PlanClusteringIfDue(const Snapshot& snapshot) {
  ARROW_ASSIGN_OR_RAISE(const bool due, IsClusteringDue(snapshot.state()));
  return due ? PlanClustering(snapshot, {}, /*by_hand=*/false) : ClusteringPlan();
}

}  // namespace

Result<ClusterResult> Cluster(const Context& context, const ClusterOptions& options) {
  if (!options.instant.empty() && !options.run)
    return InvalidInput("an instant names a plan to run; a new plan draws its own");
  const bool plans = options.plan && options.instant.empty();
  if (!plans &&
      (!options.sort.empty() || options.order || !options.partitions.empty() || !options.where.empty()))
    return InvalidInput("a pending plan says already what it clusters and how it sorts");
  ClusterPlanner planner;
  if (plans)
    planner = [&](const Snapshot& snapshot) { return PlanClustering(snapshot, options, /*by_hand=*/true); };
  if (options.run) return RunClusterings(context, {.instant = options.instant, .insist = true}, planner);
  return plans ? ScheduleClustering(context, planner) : ClusterResult();
}

Result<std::vector<ClusteringInfo>> ListClusterings(const TableState& state) {
  constexpr std::array kStates = {"requested", "inflight", "completed"};
  std::vector<ClusteringInfo> clusterings;
  for (const Instant& instant : state.timeline.instants()) {
    ARROW_ASSIGN_OR_RAISE(const ClusteringPlan plan, ReadClusteringPlan(state.timeline, instant));
    if (plan.groups.empty()) continue;
    std::set<std::string> partitions;
    for (const auto& group : plan.groups) {
      for (const auto& input : group.inputs) partitions.insert(input.group.partition);
    }
    clusterings.push_back({.instant = instant.time,
                           .state = kStates[static_cast<size_t>(instant.state)],
                           .groups = std::ssize(plan.groups),
                           .partitions = {partitions.begin(), partitions.end()},
                           .sort = SplitList(ParameterOf(plan, kSortColumnsSetting))});
  }
  return clusterings;
}

Result<ClusterResult> ClusterAfterWrite(const Context& context, const TableState& state) {
  if (!ClustersInline(state.config) && !PlansClusteringInline(state.config)) return ClusterResult();
  ARROW_ASSIGN_OR_RAISE(const bool due, IsClusteringDue(state));
  if (!due) return ClusterResult();
  if (ClustersInline(state.config)) return RunClusterings(context, {.backs_off = true}, PlanClusteringIfDue);
  ARROW_RETURN_NOT_OK(ScheduleClustering(context, PlanClusteringIfDue));
  return ClusterResult();
}

Result<ClusterResult> ClusterInBackground(const Context& context, const TableState& state) {
  ARROW_ASSIGN_OR_RAISE(const bool pending, HasPendingPlan(PlanKind::kClustering, state.timeline));
  ARROW_ASSIGN_OR_RAISE(const bool due, IsClusteringDue(state));
  return pending || due ? RunClusterings(context, {}, PlanClusteringIfDue) : ClusterResult();
}

Status FinishPendingClusterings(const Context& context) {
  return RunClusterings(context, {}, nullptr).status();
}

}  // namespace cowl
