#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "metadata/store.h"

// The metadata table's commits. The caller holds the data table's lock, and opens the store again to see
// them.

namespace cowl::metadata {

/// Takes encoded entries in ascending order of key. No value deletes the key.
using EntrySink = std::function<Status(std::string_view key, std::optional<std::string_view> value)>;

/// What goes into one file group.
struct GroupContent {
  /// The group's slice. One that does not exist yet has only its id.
  FileSlice slice;
  std::function<Status(const EntrySink&)> produce;
};

/// Writes the properties of an empty metadata table.
Status CreateStore(const Store& store);

/// Commits the first base files of an index, whose folder is empty.
Status CommitBuild(const Store& store, const std::string& index, const std::vector<GroupContent>& groups);
/// Commits a log for each group, under the time of the data table's commit.
Status CommitLogs(const Store& store, const std::string& time, const std::vector<GroupContent>& groups);
/// Commits a new base file for each group. `extra` goes into the commit's metadata.
Status CommitCompaction(const Store& store, const std::string& time, const std::vector<GroupContent>& groups,
                        const Settings& extra);

/// Moves completed instants from the metadata table's timeline to its archive.
Status ArchiveOwnInstants(const Store& store, std::span<const Instant> instants);

/// Removes an instant and what it wrote.
Status Undo(const Store& store, const Instant& instant);
/// Undoes the instants that were cut short and that no live writer will finish. True if there were any.
Result<bool> UndoAbandoned(const Store& store);
/// The store for a commit: without what a crash left, and without an earlier attempt at the instant.
Result<std::shared_ptr<const Store>> OpenForCommit(const TableState& now, const Instant& instant);

/// The greatest time, requested or of completion, that a timeline's file names hold.
std::string LatestTime(const Timeline& timeline);

}  // namespace cowl::metadata
