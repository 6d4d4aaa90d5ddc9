#include "services/compaction.h"

#include <algorithm>

#include <arrow/buffer.h>

#include "base/errors.h"
#include "base/text.h"
#include "services/compaction_policy.h"
#include "services/offload.h"
#include "services/pending_plans.h"
#include "write/tasks.h"

namespace cowl {
namespace {

using SliceList = std::vector<const FileSlice*>;
/// Narrows down the slices that have logs and are in no other plan.
using SliceChoice = std::function<Result<SliceList>(const SliceView&, SliceList)>;

/// The instant is empty if nothing is chosen.
Result<CompactionResult> PlanCompaction(LockedTable& table, const SliceChoice& choose) {
  ARROW_ASSIGN_OR_RAISE(const Snapshot snapshot, OpenSnapshot(table.state));
  ARROW_ASSIGN_OR_RAISE(auto slices, snapshot.view->AllSlices());
  ARROW_ASSIGN_OR_RAISE(const auto busy, GroupsInClustering(table.state.timeline));
  std::erase_if(slices, [&](const FileSlice* slice) {
    return slice->logs.empty() || slice->compaction_pending || busy.contains(slice->group);
  });
  ARROW_ASSIGN_OR_RAISE(slices, choose(*snapshot.view, std::move(slices)));
  CompactionResult result{.file_groups = std::ssize(slices)};
  if (slices.empty()) return result;
  std::vector<CompactionOperation> operations;
  for (const FileSlice* slice : slices) {
    CompactionOperation& operation =
        operations.emplace_back(slice->group, slice->base_instant, slice->base ? slice->base->name : "");
    for (const auto& log : slice->logs) operation.log_files.push_back(log.name);
    operation.log_bytes = LogBytes(*slice);
    result.log_files += std::ssize(slice->logs);
  }
  ARROW_ASSIGN_OR_RAISE(const std::string plan, SerializeCompactionPlan(operations));
  ARROW_ASSIGN_OR_RAISE(result.instant, RequestPlan(table, Action::kCompaction, plan));
  return result;
}

/// Another process may have compacted between a look at the timeline and the lock.
Result<SliceList> ChooseIfDue(const SliceView& view, SliceList slices) {
  if (!IsCompactionDue(view.state())) slices.clear();
  return ChooseForCompaction(view, std::move(slices));
}

/// The plan's slices as they were when it was made: later logs belong to the slice that it opens.
Result<std::vector<FileSlice>> SlicesOf(const Snapshot& snapshot, const Instant& plan) {
  const Timeline& timeline = snapshot.state().timeline;
  ARROW_ASSIGN_OR_RAISE(const BufferPtr bytes, timeline.Read(plan, State::kRequested));
  ARROW_ASSIGN_OR_RAISE(const auto operations, At(timeline.PathOf(plan, State::kRequested),
                                                  ParseCompactionPlan(std::string_view(*bytes))));
  std::vector<FileSlice> slices;
  for (const auto& operation : operations) {
    ARROW_ASSIGN_OR_RAISE(const FileSlice* current, snapshot.view->Find(operation.group));
    if (current == nullptr || !current->compaction_pending) continue;
    FileSlice& slice = slices.emplace_back(*current);
    slice.base_instant = operation.base_instant;
    slice.logs.clear();
    for (const auto& log : current->logs) {
      ARROW_ASSIGN_OR_RAISE(const std::string joined,
                            snapshot.config().modern() ? timeline.CompletionOf(log.instant) : log.instant);
      if (joined < plan.time) slice.logs.push_back(log);
    }
  }
  return slices;
}

/// One task for each slice.
Result<std::vector<WrittenFile>> RunCompactionTasks(WriteJob& job, const std::vector<FileSlice>& slices) {
  const Context& context = job.context();
  const PhaseTimer timer(context, "compacting");
  if (context.offload) return context.offload->Compact(job, slices);
  std::vector<WrittenFile> files(slices.size());
  const int threads = std::max(1, context.options.threads / std::max(1, static_cast<int>(slices.size())));
  ARROW_RETURN_NOT_OK(context.Run("compacting", slices.size(), [&](size_t i) -> Status {
    const WriteTask task{.partition = slices[i].group.partition, .slice = &slices[i]};
    ARROW_ASSIGN_OR_RAISE(auto written, WriteBaseFiles(job, nullptr, task, threads));
    files[i] = std::move(written.front());
    return Status::OK();
  }));
  return files;
}

Status RunCompaction(WriteJob& job, const Instant& plan, CompactionResult& result) {
  ARROW_ASSIGN_OR_RAISE(const auto slices, SlicesOf(job.snapshot(), plan));
  Commit commit{.operation = "COMPACT"};
  ARROW_ASSIGN_OR_RAISE(commit.files, RunCompactionTasks(job, slices));
  ARROW_RETURN_NOT_OK(job.transaction().Finish(commit));
  result.instant = plan.time;
  result.file_groups += std::ssize(slices);
  for (const auto& slice : slices) result.log_files += std::ssize(slice.logs);
  for (const auto& file : commit.files) result.rows += file.stat.writes;
  return Status::OK();
}

/// Makes a new plan only if there is a `choose`.
Result<CompactionResult> RunCompactions(const Context& context, PlanRequest request,
                                        const SliceChoice& choose) {
  if (choose) {
    request.make = [&](LockedTable& table) -> Result<std::string> {
      ARROW_ASSIGN_OR_RAISE(const CompactionResult planned, PlanCompaction(table, choose));
      return planned.instant;
    };
  }
  CompactionResult result;
  ARROW_RETURN_NOT_OK(RunPlans(context, request, [&](WriteJob& job, const Instant& plan) {
    return RunCompaction(job, plan, result);
  }));
  return result;
}

Result<CompactionResult> ScheduleCompaction(const Context& context, const TableConfig& config,
                                            const SliceChoice& choose) {
  ARROW_ASSIGN_OR_RAISE(LockedTable table, LockForWriting(context, config));
  return PlanCompaction(table, choose);
}

}  // namespace

Result<CompactionResult> Compact(const Context& context, const CompactOptions& options) {
  if (!options.instant.empty() && !options.run)
    return InvalidInput("an instant names a plan to run; a new plan draws its own");
  ARROW_ASSIGN_OR_RAISE(const TableConfig config, TableConfig::Load(context));
  if (config.type != TableType::kMergeOnRead && options.instant.empty()) return CompactionResult();
  SliceChoice choose;
  if (options.plan) {
    choose = [&](const SliceView& view, SliceList slices) {
      return options.all ? Result<SliceList>(std::move(slices))
                         : ChooseForCompaction(view, std::move(slices));
    };
  }
  if (options.run) return RunCompactions(context, {.instant = options.instant, .insist = true}, choose);
  return choose ? ScheduleCompaction(context, config, choose) : CompactionResult();
}

Result<CompactionResult> CompactGroups(const Context& context, const std::set<FileGroupId>& groups) {
  return RunCompactions(context, {}, [&](const SliceView& /*view*/, SliceList slices) {
    std::erase_if(slices, [&](const FileSlice* slice) { return !groups.contains(slice->group); });
    return Result<SliceList>(std::move(slices));
  });
}

Result<CompactionResult> CompactAfterWrite(const Context& context, const TableState& state) {
  const TableConfig& config = state.config;
  // Unlike in Java, compaction is inline by default, so asking for plans alone must turn that off.
  const bool only_plans = config.GetBool("hoodie.compact.schedule.inline", false) &&
                          !config.GetBool("hoodie.compact.inline", false);
  if (!(only_plans || config.write.compact_inline) || !IsCompactionDue(state)) return CompactionResult();
  if (!only_plans) return RunCompactions(context, {.backs_off = true}, ChooseIfDue);
  ARROW_RETURN_NOT_OK(ScheduleCompaction(context, config, ChooseIfDue));
  return CompactionResult();
}

Result<CompactionResult> CompactInBackground(const Context& context, const TableState& state) {
  ARROW_ASSIGN_OR_RAISE(const bool pending, HasPendingPlan(PlanKind::kCompaction, state.timeline));
  if (!pending && !IsCompactionDue(state)) return CompactionResult();
  return RunCompactions(context, {}, ChooseIfDue);
}

Status FinishPendingCompactions(const Context& context) {
  return RunCompactions(context, {}, nullptr).status();
}

}  // namespace cowl
