#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "ingest/feed.h"

namespace cowl::ingest {

/// Postgres numbers a change when it is made and sends it when it is committed. So the changes of a
/// transaction that is open as a snapshot begins are newer than the snapshot, but have lower numbers. They
/// are given the snapshot's, and win over its rows by coming later.
class SnapshotFloor {
 public:
  static Result<SnapshotFloor> Parse(std::string_view checkpoint);

  /// `commits` has an item for each row. It takes note of the snapshots among them.
  Result<Rows> Raise(const Rows& rows, const std::vector<CommitOrder>& commits);
  /// Its note for the checkpoint.
  std::string Note() const;

 private:
  int64_t Raised(int64_t position, const CommitOrder& order);

  // Of the latest snapshot.
  int64_t position_ = 0;
  int64_t last_commit_ = 0;
};

}  // namespace cowl::ingest
