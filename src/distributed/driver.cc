#include "distributed/driver.h"

#include <algorithm>
#include <set>

#include <arrow/array/array_binary.h>
#include <arrow/buffer.h>
#include <arrow/chunked_array.h>

#include "distributed/sharing.h"
#include "distributed/staged_rows.h"
#include "distributed/worker.h"
#include "index/lookup.h"
#include "scan/overtaken.h"
#include "scan/scan_plan.h"
#include "write/evolve.h"
#include "write/write_commit.h"

namespace cowl::distributed {
namespace {

bool OpensNewFiles(WriteOperation operation) {
  return operation == WriteOperation::kBulkInsert || Overwrites(operation);
}

Layout LayoutFor(const TableConfig& config, const Index& index, WriteOperation operation) {
  if (dynamic_cast<const BucketIndex*>(&index) != nullptr) return {Layout::Slots::kByBucket};
  const bool appends = OpensNewFiles(operation) || operation == WriteOperation::kInsert;
  if (appends && !config.write.combine_before_insert) return {Layout::Slots::kNone};
  return {Layout::Slots::kByKey, index.IsGlobal()};
}

WriteResult TotalCounts(const std::vector<Report>& reports) {
  WriteResult total;
  for (const Report& report : reports) {
    total.inserted += report.counts.inserted;
    total.updated += report.counts.updated;
    total.deleted += report.counts.deleted;
    total.ignored += report.counts.ignored;
    total.upserted += report.counts.upserted;
  }
  return total;
}

bool AnyReport(const std::vector<Report>& reports, bool Report::* flag) {
  return std::any_of(reports.begin(), reports.end(), [&](const Report& report) { return report.*flag; });
}

}  // namespace

Result<std::unique_ptr<WriteDriver>> WriteDriver::Begin(const Context& context, const WriteOptions& options,
                                                        Workers workers, const SchemaPtr& incoming) {
  if (options.set_aside) return Unsupported("a write on workers cannot set bad rows aside");
  if (options.evolve_schema && !incoming)
    return InvalidInput("to evolve the schema, a write needs that of its input");
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(context));
  ARROW_RETURN_NOT_OK(CheckWritable(context, state.config));
  ARROW_RETURN_NOT_OK(ReplacesWithoutRows(state.config, options));
  auto driver = std::make_unique<WriteDriver>();
  driver->context_ = context;
  driver->config_ = state.config;
  driver->options_ = options;
  driver->incoming_ = incoming ? incoming : arrow::schema({});

  ARROW_ASSIGN_OR_RAISE(const Snapshot base, OpenSnapshot(state));
  ARROW_ASSIGN_OR_RAISE(const TableSchema schema, SchemaForWrite(base, *driver->incoming_, options));
  ARROW_ASSIGN_OR_RAISE(const auto index, IndexForWrites(base));
  driver->staged_schema_ = schema.data;
  driver->layout_ = LayoutFor(state.config, *index, options.operation);
  const InputTask task{options.operation, driver->layout_, workers.task_bytes};
  ARROW_ASSIGN_OR_RAISE(driver->workspace_, Workspace::Open(context, std::move(workers)));
  ARROW_ASSIGN_OR_RAISE(const Ticket ticket, driver->workspace_->OpenStep());
  driver->input_task_ = Pack(TaskKind::kInput, Pin({base.view, schema}), ticket, task);
  return driver;
}

Result<Written> WriteDriver::Commit(const std::vector<std::string>& reports,
                                    const FinishCompactions& finish) {
  if (!workspace_) return InvalidInput("the write is over");
  Written written;
  Status status = ReadInputs(reports);
  // The input stays staged, so even a load can be tried again.
  if (status.ok()) status = RetryConflicts(context_, config_, [&] { return Try(finish).Value(&written); });
  workspace_.reset();
  ARROW_RETURN_NOT_OK(status);
  return written;
}

Status WriteDriver::ReadInputs(const std::vector<std::string>& reports) {
  ARROW_RETURN_NOT_OK(workspace_->CloseStep());
  for (const std::string& report : reports) {
    ARROW_ASSIGN_OR_RAISE(inputs_.emplace_back(), workspace_->ReadReport(report));
  }
  std::stable_sort(inputs_.begin(), inputs_.end(),
                   [](const Report& a, const Report& b) { return a.position < b.position; });
  const auto same_part = [](const Report& a, const Report& b) { return a.position == b.position; };
  inputs_.erase(std::unique(inputs_.begin(), inputs_.end(), same_part), inputs_.end());
  ARROW_RETURN_NOT_OK(CheckOverwriteInput(
      options_.operation, incoming_->num_fields() > 0 || AnyReport(inputs_, &Report::has_columns)));
  std::erase_if(inputs_, [](const Report& input) { return input.chunks.empty(); });
  return Status::OK();
}

Result<Written> WriteDriver::Try(const FinishCompactions& finish) {
  const WriteOperation operation = options_.operation;
  ARROW_ASSIGN_OR_RAISE(const bool replaces, ReplacesWithoutRows(config_, options_));
  if (inputs_.empty() && !replaces) return Written();
  ARROW_ASSIGN_OR_RAISE(const Snapshot base, OpenForWriting(context_));
  ARROW_ASSIGN_OR_RAISE(const TableSchema schema, SchemaForWrite(base, *incoming_, options_));
  ARROW_ASSIGN_OR_RAISE(const auto index, IndexForWrites({base.view, schema}));
  if (LayoutFor(base.config(), *index, operation) != layout_) {
    return InvalidInput("the table's index has changed since the write began");
  }
  ARROW_ASSIGN_OR_RAISE(const bool loads,
                        OpensNewFiles(operation) ? CanStream(base, *index, operation) : false);
  using Mode = RouteTask::Mode;
  const Mode load = base.config().write.combine_before_insert ? Mode::kCombineAndLoad : Mode::kLoad;
  ARROW_ASSIGN_OR_RAISE(
      auto tasks, ShareInput(base, inputs_, layout_, loads ? load : Mode::kWrite, workspace_->workers()));
  for (RouteTask& task : tasks) task.staged_schema = staged_schema_;

  ARROW_ASSIGN_OR_RAISE(auto job, BeginJob(base, schema, *index, Overwrites(operation)));
  ARROW_ASSIGN_OR_RAISE(auto reports, workspace_->Run(*job, TaskKind::kRoute, tasks));
  if (loads) {
    return CommitLoad(
        *job, base, index, {TakeFiles(reports), TotalCounts(reports).ignored}, options_,
        [&](const Snapshot& /*base*/, const auto& slices) { return CountOnWorkers(*job, slices); });
  }
  const auto held_up = std::find_if(reports.begin(), reports.end(),
                                    [](const Report& report) { return !report.obstacle.empty(); });
  if (held_up == reports.end()) return CommitPlanned(*job, index, std::move(reports));
  job.reset();
  ARROW_RETURN_NOT_OK(finish());
  return Conflict(held_up->obstacle);
}

Result<Written> WriteDriver::CommitPlanned(WriteJob& job, const std::shared_ptr<Index>& index,
                                           std::vector<Report> reports) {
  if (AnyReport(reports, &Report::listed_later)) {
    // The driver's own listing, which may have come in time, does not vouch for the workers'.
    ARROW_ASSIGN_OR_RAISE(const auto view, SliceView::Unlisted(job.snapshot().state(), {}));
    ARROW_RETURN_NOT_OK(CheckListingStands({view, job.snapshot().schema}));
  }
  const Workers& workers = workspace_->workers();
  ARROW_ASSIGN_OR_RAISE(auto groups, GatherShipments(job.snapshot(), reports, workers));
  ARROW_ASSIGN_OR_RAISE(auto written,
                        workspace_->Run(job, TaskKind::kGroups, ShareGroups(std::move(groups), workers)));
  std::move(written.begin(), written.end(), std::back_inserter(reports));

  cowl::Commit commit{.operation = OperationName(options_.operation),
                      .files = TakeFiles(reports),
                      .index = index,
                      .checkpoint = options_.checkpoint,
                      .non_blocking = layout_.slots == Layout::Slots::kByBucket};
  if (commit.files.empty()) return Written{TotalCounts(reports)};
  if (AnyReport(reports, &Report::leaves_strays) && !job.config().GetBool(kStrayRowsSetting, false)) {
    commit.settings.emplace(kStrayRowsSetting, "true");
  }
  commit.check = [&](const Snapshot& newest, const std::vector<WriteStat>& others) {
    return layout_.slots == Layout::Slots::kByBucket ? CheckNewBuckets(commit, others)
                                                     : CheckStagedKeys(reports, newest, others);
  };
  return CommitJob(job, commit, TotalCounts(reports));
}

Result<int64_t> WriteDriver::CountOnWorkers(WriteJob& job, const std::vector<const FileSlice*>& slices) {
  std::vector<FileSlice> copies;
  copies.reserve(slices.size());
  for (const FileSlice* slice : slices) copies.push_back(*slice);
  const auto bundles =
      ShareByCost(std::move(copies), workspace_->workers(), [](const FileSlice&) { return kFileCost; });
  ARROW_ASSIGN_OR_RAISE(const auto reports, workspace_->Run(job, TaskKind::kCount, bundles));
  return TotalCounts(reports).deleted;
}

/// One task's keys at a time.
Status WriteDriver::CheckStagedKeys(const std::vector<Report>& reports, const Snapshot& newest,
                                    const std::vector<WriteStat>& others) const {
  const auto adds_rows = [](const WriteStat& stat) { return stat.inserts > 0 || stat.prev_commit == "null"; };
  if (std::none_of(others.begin(), others.end(), adds_rows)) return Status::OK();
  for (const Report& report : reports) {
    if (!report.new_keys) continue;
    ARROW_ASSIGN_OR_RAISE(const auto bytes,
                          ReadExtents(context_, workspace_->folder(), {report.file, {*report.new_keys}}));
    NewKeys added;
    ARROW_RETURN_NOT_OK(Unpack(std::string_view(*bytes.front()), "staged keys", added));
    KeySet keys;
    for (const auto& chunk : added.keys->chunks()) {
      const StringsPtr strings = AsStrings(chunk);
      for (int64_t row = 0; row < strings->length(); ++row) keys.Add(strings->GetView(row));
    }
    const std::set<std::string_view> partitions(added.partitions.begin(), added.partitions.end());
    ARROW_RETURN_NOT_OK(CheckNewKeys(keys, layout_.global ? nullptr : &partitions, newest, others));
  }
  return Status::OK();
}

}  // namespace cowl::distributed
