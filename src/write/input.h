#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "merge/overlay.h"
#include "table/key_generator.h"

namespace cowl {

/// What a write is to do with one row.
struct Intent {
  ChangeKind kind;
  bool appends = false;  ///< Its key is not looked for.
};

/// A user's rows, checked and in the table's types.
struct InputRows {
  /// There must be at least one part.
  static Result<InputRows> Join(std::vector<InputRows> parts, int threads = 1);

  int64_t size() const { return std::ssize(intents); }
  /// A lone string key is a data column itself, and needs no copy of its own. Otherwise -1.
  int KeyColumn() const;
  /// In the stored schema, with no meta column but the record key.
  RowSetPtr AsRows(const SchemaPtr& stored) const;
  /// These rows, in that order, without their partitions.
  Result<InputRows> Take(std::span<const int64_t> rows) const;
  /// Moves them to a schema that another writer has changed meanwhile.
  Status Retype(const SchemaPtr& schema);

  BatchPtr data;
  StringsPtr keys;          ///< Null where a key is to be generated.
  Partitioning partitions;  ///< Empty for deletes that do not say where their keys are.
  std::vector<Intent> intents;
  /// For rows that a scan gave: their `_hoodie_file_name`. The pointer may be null, as may its values.
  StringsPtr file_names;
};

/// Reads a write's input. Several threads may call Next: they take turns at the source and convert at once.
class InputReader {
 public:
  /// With `has_actions`, the rows are those of Table::Modify.
  static Result<std::unique_ptr<InputReader>> Make(const Snapshot& snapshot,
                                                   std::shared_ptr<arrow::RecordBatchReader> source,
                                                   const WriteOptions& options, bool has_actions);

  InputReader(Snapshot snapshot, MergeRules rules, KeyGenerator generator, WriteOptions options)
      : snapshot_(std::move(snapshot)),
        rules_(std::move(rules)),
        generator_(std::move(generator)),
        options_(std::move(options)) {}

  /// Nothing at the end. Never an empty batch.
  Result<std::optional<InputRows>> Next();

 private:
  Status MatchColumns(const arrow::Schema& given, bool has_actions);
  Status CheckMissingColumns();
  /// Null at the end. The caller holds the mutex.
  Result<BatchPtr> NextGiven();
  bool IsGiven(const std::vector<std::string>& fields) const;
  /// Hands the bad rows to the caller, and returns the others.
  Result<BatchPtr> SetAside(const BatchPtr& batch, int64_t first_row);
  Result<InputRows> Conform(const arrow::RecordBatch& batch) const;
  Result<ArrayPtr> Special(const arrow::RecordBatch& batch, int column, const TypePtr& type) const;
  Status ReadIntents(const arrow::RecordBatch& batch, InputRows& rows) const;
  Status CheckNulls(const InputRows& rows) const;
  Status Place(const arrow::RecordBatch& batch, InputRows& rows) const;

  Snapshot snapshot_;
  MergeRules rules_;
  KeyGenerator generator_;
  WriteOptions options_;

  // Columns of the input, or -1.
  std::vector<int> source_of_;  ///< For each data column.
  int action_ = -1;
  int delete_marker_ = -1;
  int record_key_ = -1;
  int partition_path_ = -1;
  int file_name_ = -1;
  bool has_partitions_ = true;

  std::mutex mutex_;
  std::shared_ptr<arrow::RecordBatchReader> source_;
  BatchPtr rest_;  ///< Of a batch that is too large to convert at once.
  int64_t rows_at_once_ = 0;
  int64_t rows_read_ = 0;
};

}  // namespace cowl
