#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <arrow/io/type_fwd.h>
#include <arrow/type_fwd.h>

#include "cowl/error.h"

namespace cowl {

using Time = std::chrono::sys_time<std::chrono::milliseconds>;

struct FileEntry {
  std::string name;
  bool is_folder = false;
  int64_t size = 0;
  Time modified;
};

/// Excludes other writers until it is destroyed.
class StorageLock {
 public:
  virtual ~StorageLock() = default;
  /// Fails with kConflict if the lock has been broken or has run out. It costs no request to a store.
  virtual Status Check() const = 0;
  /// For a sign of life: destroying this then leaves the file behind, as a crash would.
  virtual void Abandon() {}
};

/// All that Cowl asks of the outside world: files, a lock and the clock. Tests wrap it to count calls and
/// to inject faults. Thread-safe. Paths are absolute, or URIs. A missing file is kNotFound, and calls that
/// write make the folders that they need.
class Storage {
 public:
  virtual ~Storage() = default;

  /// In no order. A missing folder is empty. Hadoop's `.crc` files and Cowl's temporary ones are left out.
  virtual Result<std::vector<FileEntry>> List(const std::string& folder) = 0;
  /// List for a caller that needs no size and no time, which a local disk gives much faster.
  virtual Result<std::vector<FileEntry>> ListNames(const std::string& folder) { return List(folder); }
  virtual Result<FileEntry> Stat(const std::string& path) = 0;
  /// Exists for a path that is no folder, which spares an object store a listing.
  virtual Result<bool> HasFile(const std::string& path) { return Exists(path); }
  virtual Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(const std::string& path) = 0;

  /// A new file, written in pieces; kConflict, now or from Close, if it exists. It can be read after Close,
  /// and is durable after Sync. Flush lets go of what the stream holds, so that thousands can be open at
  /// once.
  virtual Result<std::shared_ptr<arrow::io::OutputStream>> Create(const std::string& path) = 0;
  /// Makes files from Create survive power loss, their names included.
  virtual Status Sync(const std::vector<std::string>& paths) = 0;
  /// Atomic and durable. kConflict if the file exists; kOutcomeUnknown if it may have been written.
  virtual Status PutIfAbsent(const std::string& path, std::string_view bytes) = 0;
  /// PutIfAbsent for the file that completes a change, or kConflict if `lock` has been lost. Where locks are
  /// leases the two are one step, so an owner that was paused cannot commit after the next one has begun.
  virtual Status Commit(StorageLock& lock, const std::string& path, std::string_view bytes);
  /// Atomic and durable; replaces the file if it exists.
  virtual Status Put(const std::string& path, std::string_view bytes) = 0;
  /// Creates an empty file, or renews the modification time of one. Not durable.
  virtual Status Touch(const std::string& path) = 0;
  /// An empty folder, for Java, which lists some without asking whether they exist.
  virtual Status MakeFolder(const std::string& folder);
  /// Durable. A missing file is no error.
  virtual Status Delete(const std::string& path) = 0;
  /// Delete for many files, in no order. It may be much cheaper than a call for each.
  virtual Status DeleteAll(const std::vector<std::string>& paths);
  /// Removes a folder with all that it holds, following no link. Not durable.
  virtual Status DeleteFolder(const std::string& folder) = 0;

  /// Takes the lock file at `path`, which Java's FileSystemBasedLockProvider honours. kConflict after `wait`.
  virtual Result<std::unique_ptr<StorageLock>> Lock(const std::string& path,
                                                    std::chrono::milliseconds wait) = 0;
  /// Creates the file at `path` as a sign of life, and renews its time until the result is destroyed, which
  /// deletes it.
  virtual Result<std::unique_ptr<StorageLock>> Hold(const std::string& path) = 0;
  /// Whether the owner of such a file, Cowl or Java, may still be alive.
  virtual Result<bool> IsHeld(const std::string& path) = 0;

  /// The path as Java's file system takes it, for the plans that hold absolute ones.
  virtual std::string HadoopPath(const std::string& path) const { return path; }

  virtual Time Now() = 0;
  virtual void Sleep(std::chrono::milliseconds time);

  Result<std::shared_ptr<arrow::Buffer>> Read(const std::string& path);
  Result<bool> Exists(const std::string& path);
};

/// Makes kOutcomeUnknown a plain I/O error, for a step whose fate changes no row.
Status Definite(const Status& status);

std::shared_ptr<Storage> LocalStorage();

/// The absolute path that a user's path or `file:` URI stands for, or the tidied URI of something in a store.
/// Unknown schemes are refused by name.
Result<std::string> ResolvePath(std::string_view path);

}  // namespace cowl
