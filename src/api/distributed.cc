#include "cowl/distributed.h"

#include "api/after_commit.h"
#include "api/guarded.h"
#include "distributed/driver.h"
#include "distributed/scan.h"
#include "distributed/worker.h"

namespace cowl {

struct TableAccess {
  static const Context& ContextOf(const Table& table) { return *table.context_; }
  static Table With(Context context) { return Table(std::make_shared<const Context>(std::move(context))); }
};

namespace {

using distributed::OpenedTask;
using distributed::TaskKind;

class WriteOnWorkers final : public DistributedWrite {
 public:
  WriteOnWorkers(Table table, WriteOptions options, std::unique_ptr<distributed::WriteDriver> driver)
      : table_(std::move(table)), options_(std::move(options)), driver_(std::move(driver)) {}

  const std::string& input_task() const override { return driver_->input_task(); }

  Result<WriteResult> Commit(const std::vector<std::string>& reports) override {
    return RunWrite(table_, TableAccess::ContextOf(table_), options_,
                    [&](const FinishCompactions& finish) { return driver_->Commit(reports, finish); });
  }

 private:
  Table table_;
  WriteOptions options_;
  std::unique_ptr<distributed::WriteDriver> driver_;
};

}  // namespace

Result<Table> OnWorkers(const Table& table, Workers workers) {
  ARROW_RETURN_NOT_OK(distributed::CheckWorkers(workers));
  Context context = TableAccess::ContextOf(table);
  context.offload = distributed::OffloadTo(std::move(workers));
  return TableAccess::With(std::move(context));
}

Result<ScanTasks> PlanScanTasks(const Table& table, const ScanOptions& options, int count) {
  return GuardedValue([&] { return distributed::ShareScan(TableAccess::ContextOf(table), options, count); });
}

Result<std::unique_ptr<DistributedWrite>> DistributedWrite::Begin(
    const Table& table, const WriteOptions& options, Workers workers,
    const std::shared_ptr<arrow::Schema>& schema) {
  // The services that follow the commit run on the workers too.
  ARROW_ASSIGN_OR_RAISE(Table driven, OnWorkers(table, workers));
  const auto begin = [&] {
    return distributed::WriteDriver::Begin(TableAccess::ContextOf(driven), options, workers, schema);
  };
  ARROW_ASSIGN_OR_RAISE(auto driver, GuardedValue(begin));
  return std::make_unique<WriteOnWorkers>(std::move(driven), options, std::move(driver));
}

Result<std::string> RunTask(const Table& table, std::string_view task) {
  const Context& worker = TableAccess::ContextOf(table);
  ARROW_ASSIGN_OR_RAISE(OpenedTask opened, OpenedTask::Open(task));
  if (opened.kind == TaskKind::kRoute) return distributed::Route(worker, opened);
  if (opened.kind == TaskKind::kGroups) return distributed::WriteGroups(worker, opened);
  if (opened.kind == TaskKind::kCluster) return distributed::ClusterGroups(worker, opened);
  if (opened.kind == TaskKind::kCount) return distributed::CountSlices(worker, opened);
  return InvalidInput("the task is one for RunScanTask or RunInputTask");
}

Result<Rows> RunScanTask(const Table& table, std::string_view task) {
  ARROW_ASSIGN_OR_RAISE(OpenedTask opened, OpenedTask::Open(task));
  if (opened.kind != TaskKind::kScan) return InvalidInput("the task is not a scan's");
  return GuardedValue([&] { return distributed::ReadShare(TableAccess::ContextOf(table), opened); });
}

Result<std::string> RunInputTask(const Table& table, std::string_view task, int64_t position,
                                 const Rows& rows) {
  ARROW_ASSIGN_OR_RAISE(OpenedTask opened, OpenedTask::Open(task));
  if (opened.kind != TaskKind::kInput) return InvalidInput("the task is not a write's input task");
  return distributed::StageInput(TableAccess::ContextOf(table), opened, position, rows);
}

}  // namespace cowl
