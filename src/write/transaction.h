#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "metadata/metadata_table.h"
#include "write/recovery.h"

namespace cowl {

/// What a transaction makes visible.
struct Commit {
  std::string operation;  ///< One of Java's WriteOperationType names.
  std::vector<WrittenFile> files;
  /// Those of the newest snapshot's slices that the commit hides. Called under the lock.
  std::function<Result<std::vector<const FileSlice*>>(const Snapshot&)> replaced;
  /// Called under the lock if others have committed meanwhile, with the newest snapshot and the files that
  /// they wrote. It looks for conflicts that do not show as two writes to one file group.
  std::function<Status(const Snapshot&, const std::vector<WriteStat>&)> check;
  std::shared_ptr<Index> index;  ///< Is told of the commit, if it wants to be.
  Settings settings;             ///< Stored with the table, before the commit shows.
  std::optional<Checkpoint> checkpoint;
  Settings extra;  ///< Goes into the commit's metadata.
  /// Whether its logs may join a file group that others have written to meanwhile. See IsNonBlocking.
  bool non_blocking = false;
};

/// One try at a task of a transaction that another process commits.
struct Attempt {
  int32_t task = 0;
  int32_t number = 0;  ///< Tells its files from those of other tries.
  /// Creates a data file, given its absolute path. Unset, storage does.
  std::function<Result<std::shared_ptr<arrow::io::OutputStream>>(const std::string&)> create;
};

/// One instant, from its request to its end: the commit protocol that every change goes through. Unless it
/// has committed, or may have, destroying it takes back all that it wrote.
class Transaction {
 public:
  /// `base` is what the change was planned on, and `schema` what its files are written in.
  static Result<std::unique_ptr<Transaction>> Begin(const Snapshot& base, TableSchema schema, Action action);
  /// Starts on a requested compaction or clustering. If that fails, the plan stays.
  static Result<std::unique_ptr<Transaction>> Resume(const LockedTable& table, const Snapshot& base,
                                                     Instant plan);

  Transaction(const Snapshot& base, TableSchema schema, Instant instant);
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  const std::string& time() const { return instant_.time; }
  /// The base snapshot, in the schema that is being written.
  const Snapshot& snapshot() const { return snapshot_; }

  /// Makes a transaction that was constructed, and not begun, write files for another process.
  void ActFor(Attempt attempt) { attempt_ = std::move(attempt); }
  int32_t task() const { return attempt_.task; }
  /// The write token in the names of its files.
  std::string token() const { return WriteToken(time(), attempt_.task, attempt_.number); }
  /// Notes that another process has written in a partition for this transaction, and takes over these files.
  void Adopt(const std::string& partition, const std::vector<std::string>& paths) {
    partitions_.try_emplace(partition);
    paths_.insert(paths_.end(), paths.begin(), paths.end());
  }
  /// Ends it as a crash would, for when it has files that it cannot name. The next write rolls it back.
  void LeaveToRecovery() { stage_ = Stage::kSettled; }

  /// Makes new partitions many at a time, which CreateFile would do one by one.
  Status PreparePartitions(const std::vector<std::string>& partitions);
  /// Marks a data file and creates it. `marker` is CREATE, MERGE or APPEND. Thread-safe.
  Result<std::shared_ptr<arrow::io::OutputStream>> CreateFile(const std::string& partition,
                                                              const std::string& name,
                                                              std::string_view marker);
  /// kConflict if another writer got in the way.
  Status Finish(const Commit& commit);
  /// The table just after the commit, unless it could not be loaded.
  const std::optional<TableState>& after() const { return after_; }

 private:
  enum class Stage : uint8_t {
    kUnannounced,
    kWriting,
    kCommitting,  ///< It may have left traces outside its data files and its pending instant.
    kSettled,     ///< It has committed, or may have.
  };

  struct Preparation {
    std::mutex mutex;
    bool is_done = false;
  };

  Status PreparePartition(const std::string& partition);
  Status Start(const TableState& state, std::string_view request);
  Result<Snapshot> CheckAgainst(const TableState& now, const Commit& commit);
  Status CheckSchemas(const Snapshot& newest, bool others_wrote_files) const;
  Status Complete(LockedTable& table, const Commit& commit);
  Status Publish(LockedTable& table, std::string_view body);
  Status FollowUp(LockedTable& table, Index* index, const std::vector<IndexUpdate>& updates);
  Status Abort();
  Status Withdraw(const Timeline& timeline) const;

  Snapshot snapshot_;
  TableSchema base_schema_;
  Instant instant_;
  Attempt attempt_;
  Stage stage_ = Stage::kUnannounced;
  bool is_service_ = false;
  std::unique_ptr<StorageLock> heartbeat_;  ///< Null once there is nothing left to tidy.
  std::jthread unlocking_;  ///< On a store, gives up the lock of Begin while the first files are read.
  std::optional<TableState> after_;

  std::mutex mutex_;
  std::map<std::string, Preparation> partitions_;
  std::vector<std::string> paths_;
};

/// Recovers the table, and gives the snapshot for a write to build on. That is `seen` if nothing has changed.
Result<Snapshot> OpenForWriting(const Context& context, const Snapshot* seen = nullptr);

}  // namespace cowl
