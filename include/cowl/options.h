#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/type_fwd.h>

#include "cowl/error.h"

namespace cowl {

class Explain;
class Index;
class MergeRule;
class Storage;

/// Settings under Hudi's own names, such as `hoodie.parquet.max.file.size`.
using Settings = std::map<std::string, std::string, std::less<>>;

struct Progress {
  std::string_view phase;  ///< Such as "writing files".
  std::string_view unit;   ///< Such as "rows".
  int64_t done = 0;
  int64_t total = 0;  ///< 0 if unknown.
};

/// How one handle works on a table. Nothing here is stored. The callbacks may be called from any thread.
struct OpenOptions {
  int threads = 0;                        ///< 0 means one for each core, and eight more on a store.
  int64_t memory_limit = 0;               ///< Bytes that buffers are sized by; 0 means the default.
  Settings settings;                      ///< These override the table's stored settings.
  std::shared_ptr<Index> index;           ///< Used instead of the table's own index.
  std::shared_ptr<MergeRule> merge_rule;  ///< Used instead of the table's own merge rule.
  std::shared_ptr<Explain> explain;       ///< Collects figures, if set.
  std::function<void(const Progress&)> on_progress;
  std::function<void(std::string_view)> on_warning;
  std::function<bool()> cancelled;  ///< Polled between steps; true stops the operation.
  /// Credentials and endpoints, such as `aws_endpoint_url`, in any case. docs/storage.md lists them.
  Settings storage_options;
  std::shared_ptr<Storage> storage;  ///< For Cowl's own tests. Leave it null: the path picks the storage.
};

enum class TableType : uint8_t { kCopyOnWrite, kMergeOnRead };

struct CreateOptions {
  std::vector<std::string> key;       ///< Without one, keys are generated and rows can only be appended.
  std::vector<std::string> ordering;  ///< Of two rows with one key, the greater value wins. None: the later.
  std::vector<std::string> partition;
  TableType type = TableType::kCopyOnWrite;
  int version = 9;       ///< 6, 8 or 9.
  std::string index;     ///< Such as "bloom" (the default) or "global-simple", or Hudi's name for it.
  std::string name;      ///< Empty takes the folder's name.
  std::string database;  ///< May be empty.
  Settings settings;     ///< Stored with the table.
};

enum class WriteOperation : uint8_t {
  kUpsert,
  kInsert,      ///< Does not look for the keys, so it can make duplicates. Fills small files.
  kBulkInsert,  ///< As kInsert, but always into new files.
  kOverwrite,   ///< Replaces the partitions that the rows fall in.
  kOverwriteTable,
  kDelete,  ///< Needs only the key fields. A row that has an ordering value loses to a newer stored one.
};

/// A writer's place in its source. It is stored in the same commit as the rows, so they count exactly once.
struct Checkpoint {
  std::string name;  ///< A table has one for each of its sources.
  /// What Table::ReadCheckpoint gave. If it has changed since, the write fails with kConflict.
  std::string previous;
  std::string value;
};

struct WriteOptions {
  WriteOperation operation = WriteOperation::kUpsert;
  /// Lets the rows add columns and widen types. Otherwise a column that the table lacks is an error.
  bool evolve_schema = false;
  /// With kOverwrite: partition paths that are replaced even if no row falls in them.
  std::vector<std::string> replace_partitions;
  /// With Table::Modify: the only columns in which updated rows differ from stored ones. Empty means all.
  std::vector<std::string> changed_columns;
  /// Words for the place of the input's Nth row (from 0) in an error. The default is "row N+1".
  std::function<std::string(int64_t)> describe_row;
  /// If set, a bad row does not fail the write. It is left out, and this gets its number, the row and the
  /// cause.
  std::function<Status(int64_t, const arrow::RecordBatch&, std::string_view)> set_aside;
  /// With one, there is a commit even if no row changes.
  std::optional<Checkpoint> checkpoint;
};

/// What Table::Modify does with a row: the values of its int8 column `kRowActionColumn`.
enum class RowAction : int8_t {
  kUpsert = 0,   ///< Loses to a stored row with a greater ordering value.
  kInsert = 1,   ///< Is added without a look for its key.
  kReplace = 2,  ///< Takes the stored row's place whatever the ordering values.
  kDelete = 3,   ///< Removes the stored row whatever the ordering values.
};
inline constexpr std::string_view kRowActionColumn = "_cowl_action";

/// A compaction is planned, and then run. Either step may be left to another call, or to Spark.
struct CompactOptions {
  bool plan = true;
  bool run = true;      ///< Plans that are pending already come first.
  std::string instant;  ///< Runs this pending plan alone, and makes none.
  bool all = false;     ///< Plans every file group that has logs, whatever `hoodie.compaction.strategy` says.
};

struct IndexOptions {
  /// The one column of a secondary index, or those of "column_stats", where none means the first 32.
  std::vector<std::string> columns;
  /// For "record_index": whether a key is unique only within its partition. Unset follows the table's index.
  std::optional<bool> per_partition;
};

enum class Query : uint8_t {
  kSnapshot,
  kReadOptimized,  ///< Base files alone, without the changes in logs.
  kIncremental,    ///< Rows that changed in (since, until], as they were at `until`.
  kChangeData,     ///< Each change in (since, until], as `op`, `ts_ms`, `before` and `after`.
};

/// Times are instants (`20240305140709000`), `2024-03-05 14:07:09[.000]` or `2024-03-05`.
struct ScanOptions {
  Query query = Query::kSnapshot;
  /// Unset means all. An empty list gives batches that have only a row count.
  std::optional<std::vector<std::string>> columns;
  bool meta_columns = false;  ///< Whether "all" includes the five `_hoodie_*` columns.
  std::string where;          ///< A Spark SQL condition on columns and constants.
  /// False lets rows through that fail `where`, for a caller that tests it again. Files are skipped as ever.
  bool exact_where = true;
  std::string as_of;  ///< By requested time, inclusive.
  std::string since;  ///< Exclusive; empty or "earliest" is the start of the table.
  std::string until;  ///< Inclusive. From table version 8, both go by completion time.
  /// Keeps only rows whose key is among these, found through the table's index. It has the key fields, or
  /// else `_hoodie_record_key`. Partition fields, if all are present, narrow the search. Rows whose key is
  /// null match nothing.
  std::shared_ptr<arrow::Table> keys;
};

}  // namespace cowl
