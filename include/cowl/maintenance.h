#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// What Table::Cluster, Maintain, Diagnose and Erase take and give.

namespace cowl {

/// How rows are ordered by several columns.
enum class RowOrder : uint8_t {
  kLinear,   ///< By the first column, then the second, and so on.
  kZOrder,   ///< Along a curve that keeps close the rows that are close in all the columns.
  kHilbert,  ///< Likewise, along a curve that makes no jumps.
};

/// A clustering is planned, and then run. Either step may be left to another call, or to Spark. What is left
/// empty here, and the sizes of files, come from the `hoodie.clustering.*` settings.
struct ClusterOptions {
  bool plan = true;
  bool run = true;      ///< Plans that are pending already come first.
  std::string instant;  ///< Runs this pending plan alone, and makes none.
  std::vector<std::string> sort;
  std::optional<RowOrder> order;
  std::vector<std::string> partitions;  ///< Partition paths.
  std::string where;                    ///< A predicate on partition columns.
};

struct ClusterResult {
  std::string instant;      ///< Empty if there was nothing to cluster. Of several plans, the last.
  int64_t file_groups = 0;  ///< Those that it replaced or, if it only planned, will replace.
  int64_t files_written = 0;
  int64_t rows = 0;
};

/// A clustering on the active timeline.
struct ClusteringInfo {
  std::string instant;
  std::string state;   ///< "requested", "inflight" or "completed".
  int64_t groups = 0;  ///< Sets of file groups that are rewritten together.
  std::vector<std::string> partitions;
  std::vector<std::string> sort;
};

/// One thing that Table::Maintain did.
struct ServiceRun {
  std::string service;  ///< "rollback", "compaction", "clustering", "clean" or "archive".
  std::string instant;  ///< Empty for an archival, which has none.
  std::string summary;  ///< In words.
};

struct DiagnoseOptions {
  bool fix = false;       ///< Applies the remedies that change no row and destroy no history.
  bool quick = false;     ///< Leaves out the checks that read rows: duplicate keys and index drift.
  std::string metastore;  ///< The one to compare with. Empty means the one that the table names, if any.
};

/// Something that is wrong with a table.
struct Finding {
  /// "stuck_instant", "log_backlog", "small_files", "duplicate_keys", "orphan_files", "missing_files",
  /// "index_drift" or "catalog_drift".
  std::string kind;
  std::string message;
  std::string remedy;  ///< A command line; empty for damage that only a backup mends.
  bool safe = false;   ///< Whether DiagnoseOptions::fix applies it.
  bool fixed = false;
};

struct EraseOptions {
  std::string where;  ///< As ScanOptions::where. It must not be empty.
  bool dry_run = false;
};

/// After a dry run, what would happen.
struct EraseResult {
  std::string instant;                  ///< Of the delete; empty if no live row matched.
  int64_t rows = 0;                     ///< Live rows that were deleted.
  int64_t files_holding = 0;            ///< Data, log and change files that had a version of an erased row.
  int64_t files_deleted = 0;            ///< Those, and all other old versions of files.
  std::vector<std::string> indexes;     ///< Those that were built anew.
  std::vector<std::string> savepoints;  ///< Those that still hold erased rows.
};

}  // namespace cowl
