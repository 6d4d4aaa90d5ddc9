#include "services/clean.h"

#include <algorithm>
#include <functional>

#include <arrow/buffer.h>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/text.h"
#include "metadata/removals.h"
#include "services/clean_plan.h"
#include "slices/change_file.h"
#include "write/empty_partitions.h"

namespace cowl {
namespace {

/// So many files are deleted in one call. Writers need not wait for a clean of more.
constexpr size_t kCleanBatch = 1000;

using CleanPlanner = std::function<Result<CleanPlan>(const TableState&)>;

void AddToResult(const CleanPlan& plan, CleanResult& result) {
  for (auto& path : PathsOf(plan.record.files, "")) result.files.push_back(std::move(path));
  std::sort(result.files.begin(), result.files.end());
  result.files.erase(std::unique(result.files.begin(), result.files.end()), result.files.end());
  result.bytes += plan.bytes;
  result.earliest_retained = std::max(result.earliest_retained, plan.record.earliest_retained);
}

/// Someone else's plan may name data files of this table and nothing else.
Result<CleanPlan> ReadPendingClean(const TableState& state, const Instant& clean) {
  CleanPlan plan;
  ARROW_ASSIGN_OR_RAISE(plan.record, CleanRecord::ReadPlan(state.timeline, clean));
  const std::string place = state.timeline.PathOf(clean, State::kRequested);
  for (const auto& [partition, names] : plan.record.files) {
    ARROW_RETURN_NOT_OK(At(place, CheckPartitionPath(partition)));
    ARROW_ASSIGN_OR_RAISE(const auto stored, StorageListing(state.context)->Files(partition));
    const std::set<std::string_view> doomed(names.begin(), names.end());
    for (const auto& name : names) {
      if (!ParseDataOrChangeFile(name, 0))
        return Corrupt(place, " names ", Quoted(name), ", which is no data file");
    }
    for (const auto& file : stored) plan.bytes += doomed.contains(file.name) ? file.size : 0;
    plan.emptied.insert(partition);
  }
  return plan;
}

Status DeleteCleanedFiles(const Context& context, const std::vector<std::string>& paths) {
  for (auto next = paths.begin(); next != paths.end();) {
    const auto end = next + std::min<ptrdiff_t>(kCleanBatch, paths.end() - next);
    ARROW_RETURN_NOT_OK(context.CheckCancelled());
    ARROW_RETURN_NOT_OK(context.storage().DeleteAll(std::vector(next, end)));
    next = end;
    if (paths.size() > kCleanBatch)
      context.Report({"cleaning", "files", next - paths.begin(), std::ssize(paths)});
  }
  context.Count("files cleaned", std::ssize(paths));
  return Status::OK();
}

/// Takes a clean from whatever state it is in to its end. Every step can be repeated, by anyone.
Status CarryOutClean(LockedTable& table, Instant clean, const CleanPlan& plan, std::string_view plan_bytes) {
  const Context context = table.state.context;
  const auto paths = PathsOf(plan.record.files, context.base);
  const auto mark_inflight = [&] {
    if (clean.state != State::kRequested) return Status::OK();
    return table.state.timeline.Write(
        {.time = clean.time, .action = Action::kClean, .state = State::kInflight}, plan_bytes);
  };
  std::set<std::string> partitions;
  const auto record = [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(partitions, DeleteEmptyPartitions(table.state, plan.emptied));
    return CleanMetadataTable(table.state, clean, plan.record.files, partitions);
  };
  if (paths.size() > kCleanBatch) {
    ARROW_RETURN_NOT_OK(mark_inflight());
    table.lock.reset();
    ARROW_RETURN_NOT_OK(DeleteCleanedFiles(context, paths));
    ARROW_ASSIGN_OR_RAISE(table, LockForWriting(context, table.state.config));
    const Instant* now = table.state.timeline.Find(clean.time);
    if (now == nullptr || now->completed()) return Status::OK();
    ARROW_RETURN_NOT_OK(record());
  } else {
    // The plan stands already, so nothing but the completed file has to wait for the inflight one's syncs.
    ARROW_RETURN_NOT_OK(ParallelFor(context.options.threads, 2, [&](size_t step) -> Status {
      if (step == 1) return mark_inflight();
      ARROW_RETURN_NOT_OK(DeleteCleanedFiles(context, paths));
      return record();
    }));
  }
  const TableState& state = table.state;
  ARROW_ASSIGN_OR_RAISE(const std::string body, plan.record.SerializeCompleted(clean.time, partitions));
  clean.state = State::kCompleted;
  clean.completion = state.timeline.NextTime(clean.time);
  clean.completion_in_name = state.config.modern();
  return state.timeline.Commit(*table.lock, clean, body);
}

/// Leaves `table` out of date.
Status RunClean(LockedTable& table, const CleanPlanner& planner, bool remember, CleanResult& result) {
  const Context context = table.state.context;
  const PhaseTimer timer(context, "cleaning");
  ARROW_RETURN_NOT_OK(FinishPendingCleans(table, result));
  ARROW_ASSIGN_OR_RAISE(const CleanPlan plan, planner(table.state));
  if (plan.record.files.empty() && !plan.outdates_last)
    return remember || plan.scanned_all ? RememberEmptyPlan(table.state, plan) : Status::OK();
  const Instant clean{.time = table.state.timeline.NextTime(), .action = Action::kClean};
  ARROW_ASSIGN_OR_RAISE(const std::string bytes,
                        plan.record.SerializePlan(context.storage().HadoopPath(context.base)));
  ARROW_RETURN_NOT_OK(table.state.timeline.Commit(*table.lock, clean, bytes));
  ARROW_RETURN_NOT_OK(CarryOutClean(table, clean, plan, bytes));
  result.instant = clean.time;
  AddToResult(plan, result);
  return Status::OK();
}

Result<CleanResult> PreviewClean(const Context& context, const CleanPlanner& planner) {
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(context));
  ARROW_RETURN_NOT_OK(CheckWritable(context, state.config));
  CleanResult result;
  for (const auto& instant : state.timeline.instants()) {
    if (instant.action != Action::kClean || instant.completed()) continue;
    ARROW_ASSIGN_OR_RAISE(const CleanPlan pending, ReadPendingClean(state, instant));
    AddToResult(pending, result);
  }
  ARROW_ASSIGN_OR_RAISE(const CleanPlan plan, planner(state));
  if (plan.record.files.empty()) return result;
  // A new plan usually takes in what is left of an unfinished one.
  const int64_t bytes = std::max(result.bytes, plan.bytes);
  AddToResult(plan, result);
  result.bytes = bytes;
  return result;
}

Result<CleanResult> CleanWith(const Context& context, const CleanPlanner& planner, bool dry_run) {
  if (dry_run) return PreviewClean(context, planner);
  ARROW_ASSIGN_OR_RAISE(const TableConfig config, TableConfig::Load(context));
  ARROW_ASSIGN_OR_RAISE(LockedTable table, LockForWriting(context, config));
  CleanResult result;
  ARROW_RETURN_NOT_OK(Definite(RunClean(table, planner, /*remember=*/false, result)));
  return result;
}

CleanPlanner PlannerFor(const CleanOptions& options, bool thorough) {
  return [options, thorough](const TableState& state) -> Result<CleanPlan> {
    ARROW_ASSIGN_OR_RAISE(const Retention retention, Retention::Of(state.config, options));
    return PlanClean(state, retention, thorough);
  };
}

}  // namespace

Result<CleanResult> Clean(const Context& context, const CleanOptions& options) {
  return CleanWith(context, PlannerFor(options, /*thorough=*/true), options.dry_run);
}

Result<CleanResult> CleanGroups(const Context& context, const std::set<FileGroupId>& groups, bool dry_run) {
  return CleanWith(
      context, [&](const TableState& state) { return PlanCleanOfGroups(state, groups); }, dry_run);
}

Status FinishPendingCleans(LockedTable& table, CleanResult& result) {
  while (true) {
    const Timeline timeline = table.state.timeline;
    const auto& instants = timeline.instants();
    const auto clean = std::find_if(instants.begin(), instants.end(), [](const Instant& instant) {
      return instant.action == Action::kClean && !instant.completed();
    });
    if (clean == instants.end()) return Status::OK();
    const auto bytes = timeline.Read(*clean, State::kRequested);
    if (!Is(bytes.status(), ErrorKind::kNotFound)) ARROW_RETURN_NOT_OK(bytes);
    if (!bytes.ok() || (*bytes)->size() == 0) {
      // Its planner died before the plan was written.
      ARROW_RETURN_NOT_OK(timeline.Erase(*clean));
    } else {
      ARROW_ASSIGN_OR_RAISE(const CleanPlan plan, ReadPendingClean(table.state, *clean));
      ARROW_RETURN_NOT_OK(CarryOutClean(table, *clean, plan, std::string_view(**bytes)));
      result.instant = clean->time;
      AddToResult(plan, result);
    }
    ARROW_RETURN_NOT_OK(table.Reload());
  }
}

Status CleanBySettings(LockedTable& table, bool before_archival) {
  CleanResult result;
  ARROW_RETURN_NOT_OK(RunClean(table, PlannerFor({}, before_archival), before_archival, result));
  return before_archival && !result.instant.empty() ? table.Reload() : Status::OK();
}

}  // namespace cowl
