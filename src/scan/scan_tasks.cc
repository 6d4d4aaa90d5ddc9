#include <absl/container/flat_hash_map.h>
#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>

#include "merge/slice_reader.h"
#include "scan/ordered_stream.h"
#include "scan/scan_plan.h"

namespace cowl {
namespace {

/// Whether a row of the row group, as the base file has it, can be in the result.
bool BaseMayMatch(const ScanPlan& plan, const ScanTask& task, const SourceFile& base, int row_group) {
  if (plan.range) {
    const ColumnBounds times = base.Bounds(row_group, kCommitTime);
    const auto* latest = dynamic_cast<const arrow::BaseBinaryScalar*>(times.max.get());
    if (latest != nullptr && latest->view() < plan.range->least_time) return false;
    if (task.slice->base && task.slice->base->instant < plan.range->least_time) return false;
  }
  return !plan.filter || plan.filter->MayMatch([&](int column) { return base.Bounds(row_group, column); });
}

Result<RowSetPtr> ChangedIn(const CommitRange& range, RowSetPtr rows) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr column, rows->Column(kCommitTime));
  const StringsPtr times = AsStrings(column);
  absl::flat_hash_map<std::string_view, bool> known;
  std::string_view last;
  bool changed = false;
  std::vector<int64_t> selection;
  for (int64_t row = 0; row < times->length(); ++row) {
    if (const std::string_view time = times->GetView(row); time != last) {
      const auto [slot, is_new] = known.try_emplace(time);
      if (is_new) slot->second = range.Contains(time);
      changed = slot->second;
      last = time;
    }
    if (changed) selection.push_back(row);
  }
  return SelectRows(std::move(rows), std::move(selection));
}

Result<RowSetPtr> Filtered(const ScanPlan& plan, RowSetPtr rows) {
  constexpr int64_t kSampleRows = 2048;
  constexpr size_t kFewOfSample = 16;
  const auto column = [&](int index) { return rows->Column(index); };
  if (!plan.exact_filter && rows->num_rows() > kSampleRows) {
    // Testing rows twice pays only where it spares the decoding of the other columns.
    ARROW_ASSIGN_OR_RAISE(const auto sample, plan.filter->Select(kSampleRows, column));
    if (sample.size() > kFewOfSample) return rows;
  }
  ARROW_ASSIGN_OR_RAISE(auto selection, plan.filter->Select(rows->num_rows(), column));
  return SelectRows(std::move(rows), std::move(selection));
}

Result<BatchPtr> ReadPart(const ScanPlan& plan, const ScanTask& task, const SliceReader& reader, int part) {
  const Context& context = plan.snapshot.context();
  const PhaseTimer timer(context, "reading, over all threads");
  const bool in_base = part < reader.num_base_parts();
  const bool only_changed = in_base && !BaseMayMatch(plan, task, *reader.base(), part);
  ARROW_ASSIGN_OR_RAISE(RowSetPtr rows, reader.Part(part, only_changed));
  if (in_base) context.Count(rows->num_rows() > 0 ? "row groups read" : "row groups skipped");
  if (plan.range) {
    ARROW_ASSIGN_OR_RAISE(rows, ChangedIn(*plan.range, std::move(rows)));
  }
  if (plan.filter && rows->num_rows() > 0) {
    ARROW_ASSIGN_OR_RAISE(rows, Filtered(plan, std::move(rows)));
  }
  if (rows->num_rows() == 0) return nullptr;
  arrow::ArrayVector columns;
  for (const auto& path : plan.columns) {
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, rows->Column(path.column));
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), path.Extract(values));
  }
  context.Count("rows returned", rows->num_rows());
  return arrow::RecordBatch::Make(plan.schema, rows->num_rows(), std::move(columns));
}

Result<OpenTask> Open(const ScanPlan& plan, const ScanTask& task) {
  const Context& context = plan.snapshot.context();
  const PhaseTimer timer(context, "opening files, over all threads");
  SliceRequest request{.with_logs = plan.with_logs, .keys = task.keys.get()};
  for (const auto& path : plan.columns) request.columns.push_back(path.column);
  if (plan.filter) std::ranges::copy(plan.filter->columns(), std::back_inserter(request.columns));
  if (plan.range) request.columns.push_back(kCommitTime);
  ARROW_ASSIGN_OR_RAISE(auto reader, SliceReader::Open(plan.snapshot, *task.slice, std::move(request)));
  if (task.keys && reader->found().empty() && !reader->log().overlay) return OpenTask();
  context.Count("files read");
  return OpenTask{reader->num_parts(),
                  [&plan, &task, reader](int part) { return ReadPart(plan, task, *reader, part); }};
}

}  // namespace

std::shared_ptr<arrow::RecordBatchReader> RunScan(ScanPlan plan) {
  const auto shared = std::make_shared<const ScanPlan>(std::move(plan));
  return StreamInOrder(shared->snapshot.context(), shared->schema, shared->tasks.size(),
                       [shared](size_t task) { return Open(*shared, shared->tasks[task]); });
}

}  // namespace cowl
