#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "cowl/index.h"
#include "merge/snapshot.h"
#include "write/table_lock.h"

namespace cowl {

/// Locks the table, rolls back the writes whose writers have died, and readies the metadata table.
Result<LockedTable> LockForWriting(const Context& context, const TableConfig& config);

/// The table as LockForWriting leaves it. The lock is taken only if there may be something to do.
Result<TableState> Recover(const Context& context);
/// The pending writes, and the runs of plans, that nobody will finish and that LockForWriting would undo.
Result<std::vector<Instant>> FailedWrites(const TableState& state);
/// Whether the pending instant has a plan that anyone may run.
Result<bool> IsService(const Timeline& timeline, const Instant& instant);
/// Whether a rollback of the instant has been decided on, and is unfinished.
Result<bool> IsBeingRolledBack(const Timeline& timeline, std::string_view time);
/// Whether the target of an unfinished rollback is part of the table. Java leaves such plans behind, and
/// writes and archives past them. A rollback that is really taking a commit back has made it show as
/// inflight.
Result<bool> StandsDespiteRollback(const Timeline& timeline, std::string_view time);
/// Whether Spark keeps a heartbeat for each of its writes to this table.
bool SparkHasHeartbeats(const TableConfig& config);

/// Deletes what a pending instant wrote, and records that. A table service keeps its plan; any other instant
/// leaves the timeline.
Status RollBack(LockedTable& table, const Instant& target);

/// The file groups that a pending clustering will replace, leaving out the one of the time `except`.
Result<std::set<FileGroupId>> GroupsInClustering(const Timeline& timeline, std::string_view except = "");

std::string HeartbeatPath(const Context& context, std::string_view instant);
std::string MarkerFolder(const Context& context, std::string_view instant);
/// The write token of an instant's files. It differs from one instant to the next, so that a log left by a
/// failed write before version 8 never has the name of a new one.
std::string WriteToken(std::string_view instant, int32_t task = 0, int32_t attempt = 0);
/// Whether some task and attempt of the instant has that token.
bool IsTokenOf(std::string_view token, std::string_view instant);

}  // namespace cowl
