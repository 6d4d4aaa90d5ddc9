#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <arrow/type.h>

#include "format/base_file_writer.h"
#include "merge/merge_rules.h"
#include "write/transaction.h"

namespace cowl {

class SpillFile;

/// One row group, ready for a file of its partition. `_hoodie_file_name` is left open.
struct EncodedRows {
  int64_t num_rows = 0;
  std::vector<EncodedColumn> columns;
  int64_t bytes = 0;  ///< What it adds to a file, its share of the footer included.
};

/// What the tasks of one transaction share. Thread-safe.
class WriteJob {
 public:
  static constexpr int64_t kRowGroupRows = 131072;

  /// `index` is the one to tell of the commit, or null.
  static Result<std::unique_ptr<WriteJob>> Make(std::unique_ptr<Transaction> transaction, const Index* index);

  Transaction& transaction() const { return *transaction_; }
  const Snapshot& snapshot() const { return transaction_->snapshot(); }
  const Context& context() const { return snapshot().context(); }
  const TableConfig& config() const { return snapshot().config(); }
  const MergeRules& rules() const { return rules_; }
  const FileEncoder& encoder() const { return *encoder_; }
  /// Those of the stored schema's columns that files hold. They come first.
  int num_file_columns() const { return encoder_->layout().schema->num_fields(); }
  /// Whether an index needs WrittenFile's keys.
  bool wants_keys() const { return wants_keys_; }
  /// For an index in another process. Call it before any task starts.
  void WantKeys() { wants_keys_ = true; }
  /// Adds keys to such a list, which may be null. Past a share of the memory limit they are parked on disk.
  Status KeepKeys(ArrayPtr keys, std::shared_ptr<arrow::ChunkedArray>& list);

  /// Gives a user's rows this commit's time, sequence numbers and, where they have none, keys.
  RowSetPtr Stamp(RowSetPtr rows, std::string partition, std::string file_name = "");
  /// How many bytes in memory make a row group.
  int64_t row_group_bytes() const;
  /// Cuts rows into row groups of about equal size.
  Result<std::vector<RowSetPtr>> Cut(const RowSetPtr& rows) const;
  /// The same without reading them, for data that is known to take `bytes`.
  std::vector<RowSetPtr> Cut(const RowSetPtr& rows, int64_t bytes) const;
  /// Columns that a file has unchanged are copied. `all_stamped` says that every row has this commit's time.
  Result<EncodedRows> Encode(const RowSet& rows, const std::string& partition, bool all_stamped,
                             int threads) const;

 private:
  Result<EncodedColumn> EncodeColumn(const RowSet& rows, int column) const;

  std::unique_ptr<Transaction> transaction_;
  MergeRules rules_;
  std::shared_ptr<const FileEncoder> encoder_;
  bool wants_keys_ = false;
  std::atomic<int64_t> sequence_ = 0;
  std::atomic<int64_t> key_bytes_ = 0;
  std::shared_ptr<SpillFile> parked_keys_;
};

/// The layout of a table's data files, in that format.
Result<FileLayout> LayoutOf(const Snapshot& snapshot, FileFormat format);

}  // namespace cowl
