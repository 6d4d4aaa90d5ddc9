#pragma once

#include <memory>
#include <string>

#include "timeline/timeline.h"

namespace cowl {

/// The table's lock, and the table as it is while that is held. Change files through `state.context`: its
/// storage refuses every change once the lock has been lost, so a holder that was paused stops when it wakes.
struct LockedTable {
  /// Fails unless the table can be written. The wait for the lock can be cancelled.
  static Result<LockedTable> Lock(const Context& context, const TableConfig& config);
  /// For changing the very settings that keep a table from being written.
  static Result<LockedTable> LockUnchecked(const Context& context, const TableConfig& config);
  /// Shows the holder's own changes.
  Status Reload();

  std::shared_ptr<StorageLock> lock;
  TableState state;
};

/// Whether a conflict is that of waiting in vain for the lock, which another try would only repeat.
bool IsLockTimeout(const Status& status);

/// Keeps the table's lock across the steps that this thread takes, each of which would take and release it.
class Turn {
 public:
  static Result<std::unique_ptr<Turn>> Take(const Context& context, const TableConfig& config);
  /// Lets go of this thread's turn, if it has one, before it waits for someone who needs the lock.
  static void Yield();

  Turn(std::string path, std::shared_ptr<StorageLock> lock);
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn();

 private:
  friend struct LockedTable;

  std::string path_;
  std::shared_ptr<StorageLock> lock_;
  Turn* outer_;
};

}  // namespace cowl
