#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <absl/container/flat_hash_map.h>

#include "base/arrays.h"
#include "cowl/io.h"
#include "ingest/delete_files.h"
#include "storage/context.h"

namespace cowl::ingest {

/// A table forgets a row's log position along with the row, so an older event could bring the row back. The
/// positions of deletes are therefore kept: the latest in the checkpoint, and the others in files that it
/// names.
class KnownDeletes {
 public:
  /// `table` must outlive the result.
  static Result<KnownDeletes> Parse(const Context& table, std::string_view checkpoint);

  /// Leaves out the rows that are older than a known delete of their key, and takes note of the deletes among
  /// the others.
  Status Sift(Input& input, const std::vector<std::string>& key);
  int64_t left_out() const { return left_out_; }
  /// Gives its notes for the checkpoint, after it has put in a file what is too much for them.
  Result<std::string> Save();

 private:
  struct Event {
    int64_t row;
    int64_t position;
    std::string digest;
  };

  explicit KnownDeletes(const Context& table) : table_(&table) {}

  DeleteFiles files() const;
  /// The rows of those that a delete has overtaken.
  Result<std::vector<int64_t>> FindStale(const std::vector<Event>& events) const;

  const Context* table_;
  absl::flat_hash_map<std::string, int64_t> recent_;  ///< By the digest of the key.
  std::string folder_;                                ///< Empty until there are files.
  int64_t latest_filed_ = 0;
  int64_t left_out_ = 0;
};

}  // namespace cowl::ingest
