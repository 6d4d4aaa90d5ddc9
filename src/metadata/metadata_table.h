#pragma once

#include <memory>
#include <string>
#include <vector>

#include "merge/snapshot.h"
#include "timeline/plans.h"

// What the rest of the engine asks of the metadata table. Each call does the right thing, which is often
// nothing, for a table that has none.

namespace cowl {

/// The table at a horizon, listed by its metadata table if it has one. If that is damaged, it warns and lists
/// storage instead.
Result<Snapshot> OpenSnapshot(const TableState& state, const Horizon& horizon = {});
/// Its schema alone, which seldom takes a listing.
Result<TableSchema> ReadSchema(const TableState& state, const Horizon& horizon = {});
/// The listing that it goes by.
std::shared_ptr<Listing> OpenListing(const TableState& state);

/// One data file that a commit wrote, with what its writer knows about it.
struct WrittenFile {
  WriteStat stat;
  /// If NeedsKeyChanges: the keys that enter the file group and those that leave it. Null for none.
  std::shared_ptr<arrow::ChunkedArray> added_keys;
  std::shared_ptr<arrow::ChunkedArray> removed_keys;
};

/// Whether a commit must say which keys it adds and removes.
bool NeedsKeyChanges(const TableConfig& config);

/// Readies the metadata table for a write: builds what the settings ask for and the table lacks, and refuses
/// by name an index that Cowl cannot keep current. The caller holds the table's lock. True if it changed
/// hoodie.properties.
Result<bool> PrepareMetadataTable(const TableState& state);

/// Records a commit in the metadata table, just before it completes in the data table. `before` is what the
/// write built on, with the schema that it wrote; `now` was loaded under the table's lock, which is held.
Status CommitToMetadataTable(const Snapshot& before, const TableState& now, const Instant& instant,
                             const CommitMetadata& commit, const std::vector<WrittenFile>& files);

/// Undoes whatever CommitToMetadataTable did for an instant that never completed. The caller holds the
/// table's lock, and erases the instant from the data timeline only afterwards.
Status RollBackMetadataTable(const TableState& state, const Rollback& rollback,
                             const std::string& rollback_time);

/// Compacts the metadata table if that is due. The caller holds the table's lock, and loaded `state` after
/// its commit completed.
Status MaintainMetadataTable(const TableState& state);

}  // namespace cowl
