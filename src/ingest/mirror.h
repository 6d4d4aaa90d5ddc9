#pragma once

#include <memory>
#include <optional>
#include <string>

#include "cowl/sql.h"
#include "ingest/feed.h"
#include "ingest/known_deletes.h"
#include "ingest/snapshot_floor.h"

namespace cowl::ingest {

/// The table's side of an ingest.
class Mirror {
 public:
  /// Both must outlive it.
  Mirror(const Context& table, const Setup& setup) : context_(table), path_(table.base), setup_(setup) {}

  /// Looks at the table as it is now. Null if there is none yet.
  Result<const TableInfo*> Refresh();
  Result<std::string> ReadCheckpoint(const std::string& name) const;
  /// Commits the changes with their checkpoint, in a table that it creates if need be. If there is no table
  /// and no row to make one for, nothing is committed. It sets the checkpoint's value.
  Result<IngestEvent> Apply(const Changes& changes, Checkpoint& checkpoint);
  /// Syncs the table to the metastore of the options, if they name one.
  Status Sync() const;

 private:
  Result<Input> Prepare(const Changes& changes, SnapshotFloor& floor, KnownDeletes& deletes,
                        int64_t& rows_read);
  Result<Rows> Transform(const Rows& rows);
  CreateOptions LayoutFor(const Changes& changes, const arrow::Schema& rows) const;
  Status Create(const Changes& changes, const arrow::Schema& rows);
  /// For a start at the end of a topic, which must be stored before any row has come.
  Status CreateEmpty();
  /// A handle whose index finds the rows of these changes.
  Result<Table> WriterFor(const Changes& changes);

  const Context& context_;
  std::string path_;
  const Setup& setup_;
  std::optional<Table> table_;
  std::optional<Table> global_;
  TableInfo info_;
  std::optional<SqlSession> sql_;
};

}  // namespace cowl::ingest
