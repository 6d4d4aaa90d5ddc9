// The calls of Table that shorten or undo its history.

#include "api/after_commit.h"
#include "api/guarded.h"
#include "cowl/table.h"
#include "services/archival.h"
#include "services/clean.h"
#include "services/restore.h"
#include "services/savepoint.h"

namespace cowl {
namespace {

/// Partitions and columns may have come or gone.
Result<UndoResult> SyncedAfterUndo(const Table& table, const Context& context, Result<UndoResult> result) {
  if (result.ok() && !result->instant.empty()) SyncIfAsked(table, context);
  return result;
}

}  // namespace

Result<CleanResult> Table::Clean(const CleanOptions& options) const {
  return GuardedValue([&] { return cowl::Clean(*context_, options); });
}

Result<ArchiveResult> Table::Archive(const ArchiveOptions& options) const {
  return GuardedValue([&] { return cowl::Archive(*context_, options); });
}

Result<SavepointInfo> Table::CreateSavepoint(const SavepointOptions& options) const {
  return GuardedValue([&] { return cowl::CreateSavepoint(*context_, options); });
}

Result<std::vector<SavepointInfo>> Table::Savepoints() const {
  ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(*context_));
  return GuardedValue([&] { return ListSavepoints(state.timeline); });
}

Result<SavepointInfo> Table::DeleteSavepoint(const std::string& commit, const UndoOptions& options) const {
  return GuardedValue([&] { return cowl::DeleteSavepoint(*context_, commit, options.dry_run); });
}

Result<UndoResult> Table::Restore(const std::string& commit, const UndoOptions& options) const {
  return SyncedAfterUndo(
      *this, *context_, GuardedValue([&] { return RestoreToSavepoint(*context_, commit, options.dry_run); }));
}

Result<UndoResult> Table::Rollback(const std::string& instant, const UndoOptions& options) const {
  return SyncedAfterUndo(*this, *context_,
                         GuardedValue([&] { return RollBackInstant(*context_, instant, options.dry_run); }));
}

}  // namespace cowl
