// The calls of Table that change its rows, and what follows their commits.

#include "api/after_commit.h"
#include "base/errors.h"
#include "base/parallel.h"
#include "catalog/auto_sync.h"
#include "cowl/table.h"
#include "services/archival.h"
#include "services/clustering.h"
#include "services/compaction.h"
#include "services/finish_plans.h"
#include "write/checkpoint.h"
#include "write/recovery.h"
#include "write/write_commit.h"

namespace cowl {
namespace {

FinishCompactions Finisher(const Context& context) {
  return [&context] { return FinishPendingPlans(context); };
}

/// A checkpoint moves on even if the rows changed nothing.
Result<Written> WithCheckpoint(const Context& context, const WriteOptions& options, Result<Written> written) {
  if (written.ok() && written->result.instant.empty() && options.checkpoint) {
    ARROW_ASSIGN_OR_RAISE(written->result.instant, CommitCheckpoint(context, *options.checkpoint));
  }
  return written;
}

/// Runs a write and what follows a commit. Nothing that fails after the commit fails the write.
Result<WriteResult> Run(const Table& table, const Context& context,
                        const std::function<Result<Written>()>& write) {
  Written written;
  ARROW_RETURN_NOT_OK(Guarded([&] { return write().Value(&written); }));
  WriteResult& result = written.result;
  if (result.instant.empty()) return result;
  std::optional<TableState>& state = written.state;
  const auto after = [&](const std::string& service, const std::function<Status()>& run) {
    const Status status = Guarded([&] {
      if (!state) ARROW_RETURN_NOT_OK(TableState::Load(context).Value(&state));
      return state->config.GetBool("hoodie.table.services.enabled", true) ? run() : Status::OK();
    });
    if (!status.ok())
      context.Warn("commit " + result.instant + " stands, but the " + service +
                   " after it failed: " + status.message());
  };
  CompactionResult compaction;
  if (written.wrote_logs)
    after("compaction", [&] { return CompactAfterWrite(context, *state).Value(&compaction); });
  result.compaction = compaction.instant;
  if (!compaction.instant.empty()) state.reset();
  ClusterResult clustering;
  after("clustering", [&] { return ClusterAfterWrite(context, *state).Value(&clustering); });
  if (!clustering.instant.empty()) state.reset();
  bool settled = false;
  after("run of a waiting plan", [&] { return SettleForgottenPlan(context, *state).Value(&settled); });
  if (settled) state.reset();
  after("cleaning or archival", [&] { return CleanAndArchiveAfterWrite(context, *state); });
  if (!state || SyncsAfterCommit(state->config.settings)) SyncIfAsked(table, context);
  return result;
}

}  // namespace

void SyncIfAsked(const Table& table, const Context& context) {
  const Status status = Guarded([&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const TableConfig config, TableConfig::Load(context));
    return SyncsAfterCommit(config.settings) ? SyncAfterCommit(table) : Status::OK();
  });
  if (!status.ok())
    context.Warn("the commit stands, but the sync to the metastore failed: " + status.message());
}

Result<WriteResult> RunWrite(const Table& table, const Context& context, const WriteOptions& options,
                             const std::function<Result<Written>(const FinishCompactions&)>& write) {
  if (Overwrites(options.operation)) FinishPlansBeforeReplacing(context);
  return Run(table, context, [&] { return WithCheckpoint(context, options, write(Finisher(context))); });
}

Result<WriteResult> Table::Write(const Rows& rows, const WriteOptions& options) const {
  return RunWrite(*this, *context_, options, [&](const FinishCompactions& finish) {
    return WriteRows(*context_, rows, options, finish);
  });
}

Result<WriteResult> Table::Modify(const std::function<Result<Rows>()>& changes,
                                  const WriteOptions& options) const {
  return Run(*this, *context_, [&] {
    return WithCheckpoint(*context_, options, ModifyRows(*context_, changes, options, Finisher(*context_)));
  });
}

Result<WriteResult> Table::DropPartitions(const std::vector<std::string>& partitions) const {
  FinishPlansBeforeReplacing(*context_);
  return Run(*this, *context_, [&] { return cowl::DropPartitions(*context_, partitions); });
}

}  // namespace cowl
