#pragma once

#include <functional>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "merge/key_set.h"
#include "write/load.h"
#include "write/write.h"

// How a write begins and commits, wherever its tasks run.

namespace cowl {

bool Overwrites(WriteOperation operation);
/// Refuses to overwrite with an input that has no columns, which is what a producer that failed leaves in a
/// pipe.
Status CheckOverwriteInput(WriteOperation operation, bool has_columns);
/// Java's name for it.
std::string OperationName(WriteOperation operation);
/// Whether rows that append can go straight to new files. Buckets that exist already must be extended, and
/// that takes a plan.
Result<bool> CanStream(const Snapshot& snapshot, const Index& index, WriteOperation operation);
/// Whether the write changes the table even if its input is empty.
Result<bool> ReplacesWithoutRows(const TableConfig& config, const WriteOptions& options);

Result<std::vector<const FileSlice*>> SlicesIn(const Snapshot& snapshot,
                                               const std::set<std::string>& partitions);
/// Only for the report, so a group that cannot be read is no obstacle to replacing it.
Result<int64_t> CountRows(const Snapshot& snapshot, const std::vector<const FileSlice*>& slices);
using RowCounter = std::function<Result<int64_t>(const Snapshot&, const std::vector<const FileSlice*>&)>;

Result<std::unique_ptr<WriteJob>> BeginJob(const Snapshot& base, const TableSchema& schema,
                                           const Index& index, bool replaces);
Result<Written> CommitJob(WriteJob& job, const Commit& commit, WriteResult counts);
/// Commits new file groups, in place of what an overwrite replaces.
Result<Written> CommitLoad(WriteJob& job, const Snapshot& base, const std::shared_ptr<Index>& index,
                           Loaded loaded, const WriteOptions& options,
                           const RowCounter& count_rows = CountRows);

/// Two writers must not give one bucket two file groups.
Status CheckNewBuckets(const Commit& commit, const std::vector<WriteStat>& others);
/// Nor may both add one key, which Java allows. `partitions` are those that get the keys, or null if keys are
/// unique in the whole table.
Status CheckNewKeys(const KeySet& keys, const std::set<std::string_view>* partitions, const Snapshot& newest,
                    const std::vector<WriteStat>& others);

}  // namespace cowl
