#include "write/checkpoint.h"

#include "base/errors.h"
#include "base/text.h"
#include "timeline/archive.h"
#include "write/transaction.h"
#include "write/write.h"

namespace cowl {
namespace {

constexpr std::string_view kCheckpointMoved = "another writer has moved the checkpoint ";

}  // namespace

std::string CheckpointKey(std::string_view name) { return "cowl.checkpoint." + std::string(name); }

Result<std::string> FindCheckpoint(const TableState& state, std::string_view name) {
  const std::string key = CheckpointKey(name);
  // Each value is committed on top of the one before, so requested times give their order.
  const std::vector<Instant>& instants = state.timeline.instants();
  for (auto instant = instants.rbegin(); instant != instants.rend(); ++instant) {
    if (!instant->is_write() || !instant->completed()) continue;
    const auto commit = state.timeline.ReadCommit(*instant, /*with_stats=*/false);
    // It has been archived or undone since the listing.
    if (Is(commit.status(), ErrorKind::kNotFound)) return Conflict(commit.status().message());
    ARROW_RETURN_NOT_OK(commit);
    if (const auto found = (*commit)->extra.find(key); found != (*commit)->extra.end()) return found->second;
  }
  return FindArchivedExtra(state.context, state.context.Path(state.config.archive_folder), key);
}

Status CheckCheckpoint(const TableState& state, const Checkpoint& checkpoint) {
  ARROW_ASSIGN_OR_RAISE(const std::string stored, FindCheckpoint(state, checkpoint.name));
  if (stored == checkpoint.previous) return Status::OK();
  return Conflict(kCheckpointMoved, Quoted(checkpoint.name), " from ", Quoted(checkpoint.previous), " to ",
                  Quoted(stored));
}

bool IsCheckpointMoved(const Status& status) { return status.message().starts_with(kCheckpointMoved); }

Result<std::string> CommitCheckpoint(const Context& context, const Checkpoint& checkpoint) {
  ARROW_ASSIGN_OR_RAISE(const TableConfig config, TableConfig::Load(context));
  const Action action = config.type == TableType::kMergeOnRead ? Action::kDeltaCommit : Action::kCommit;
  std::string instant;
  ARROW_RETURN_NOT_OK(RetryConflicts(context, config, [&]() -> Status {
    ARROW_ASSIGN_OR_RAISE(const Snapshot base, OpenForWriting(context));
    ARROW_ASSIGN_OR_RAISE(const auto transaction, Transaction::Begin(base, base.schema, action));
    instant = transaction->time();
    return transaction->Finish({.operation = "UPSERT", .checkpoint = checkpoint});
  }));
  return instant;
}

}  // namespace cowl
