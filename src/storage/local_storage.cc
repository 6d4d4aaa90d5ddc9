#include <cerrno>
#include <filesystem>
#include <set>

#include <arrow/io/file.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/text.h"
#include "storage/local_locks.h"
#include "storage/posix.h"
#include "storage/storage.h"

namespace cowl {
namespace {

/// Syncs wait on the disk and not on a core, and those that overlap share one journal commit.
constexpr int kSyncThreads = 8;

FileEntry EntryOf(std::string name, const struct stat& info) {
  const std::chrono::milliseconds modified{info.st_mtim.tv_sec * 1000 + info.st_mtim.tv_nsec / 1'000'000};
  return {std::move(name), S_ISDIR(info.st_mode), info.st_size, Time(modified)};
}

/// Spark keeps a checksum beside each local file, and refuses a file whose checksum is stale.
void DropHadoopChecksum(const std::string& path) {
  const std::string name = path.substr(path.rfind('/') + 1);
  unlink(JoinPath(posix::Parent(path), "." + name + ".crc").c_str());
}

Result<std::vector<FileEntry>> ListOnce(const posix::File& folder, const std::string& path, bool names_only,
                                        bool& steady) {
  const auto changed_at = [&] {
    struct stat info{};
    fstat(folder.fd(), &info);
    return std::pair(info.st_mtim.tv_sec, info.st_mtim.tv_nsec);
  };
  const auto before = changed_at();
  ARROW_ASSIGN_OR_RAISE(auto names, posix::Names(folder, path, steady));
  steady = steady || changed_at() == before;
  std::vector<FileEntry> entries;
  entries.reserve(names.size());
  for (auto& [name, is_plain_file] : names) {
    if (name.starts_with(posix::kTemporaryPrefix)) continue;
    struct stat info{};
    if (!(names_only && is_plain_file) && fstatat(folder.fd(), name.c_str(), &info, 0) != 0) {
      if (errno != ENOENT) return posix::LastError("examine", JoinPath(path, name));
      steady = false;
    } else if (!name.starts_with('.') || !name.ends_with(".crc") || S_ISDIR(info.st_mode)) {
      entries.push_back(EntryOf(std::move(name), info));
    }
  }
  return entries;
}

class LocalOutput final : public arrow::io::OutputStream {
 public:
  LocalOutput(std::string path, posix::File file) : path_(std::move(path)), file_(std::move(file)) {}

  using arrow::io::OutputStream::Write;
  Status Write(const void* data, int64_t size) override {
    if (file_.fd() < 0) {
      ARROW_ASSIGN_OR_RAISE(file_, posix::Open(path_, O_WRONLY | O_APPEND));
    }
    position_ += size;
    return posix::WriteAll(file_, {static_cast<const char*>(data), static_cast<size_t>(size)}, path_);
  }

  /// Starts the disk on what has been written, so that the final sync finds little left to wait for. Rows
  /// that are staged in `.temp` are never synced, and are mostly gone before the disk would get to them.
  Status Flush() override {
    if (file_.fd() < 0) return Status::OK();
    if (path_.find("/.hoodie/.temp/") == std::string::npos)
      sync_file_range(file_.fd(), 0, 0, SYNC_FILE_RANGE_WRITE);
    return close(file_.Release()) == 0 ? Status::OK() : posix::LastError("write", path_);
  }

  Status Close() override {
    closed_ = true;
    return Flush();
  }
  bool closed() const override { return closed_; }
  Result<int64_t> Tell() const override { return position_; }

 private:
  std::string path_;
  posix::File file_;
  int64_t position_ = 0;
  bool closed_ = false;
};

/// A timeline that showed a later change without an earlier one would show half a commit, so a folder that
/// changes meanwhile is read again.
Result<std::vector<FileEntry>> ListFolder(const std::string& folder, bool names_only) {
  constexpr int kMostTries = 8;
  const auto opened = posix::Open(folder, O_RDONLY | O_DIRECTORY);
  if (Is(opened.status(), ErrorKind::kNotFound)) return std::vector<FileEntry>();
  ARROW_RETURN_NOT_OK(opened.status());
  for (int tries = 1;; ++tries) {
    bool steady = true;
    auto entries = ListOnce(*opened, folder, names_only, steady);
    if (steady || !entries.ok() || tries == kMostTries) return entries;
  }
}

Status SyncAll(const std::vector<std::string>& paths) {
  return ParallelFor(kSyncThreads, paths.size(), [&](size_t i) { return posix::Sync(paths[i]); });
}

class Local final : public Storage {
 public:
  Result<std::vector<FileEntry>> List(const std::string& folder) override {
    return ListFolder(folder, /*names_only=*/false);
  }
  Result<std::vector<FileEntry>> ListNames(const std::string& folder) override {
    return ListFolder(folder, /*names_only=*/true);
  }

  Result<FileEntry> Stat(const std::string& path) override {
    struct stat info{};
    if (stat(path.c_str(), &info) != 0) return posix::LastError("find", path);
    return EntryOf(path.substr(path.rfind('/') + 1), info);
  }

  Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(posix::File file, posix::Open(path, O_RDONLY));
    return At(path, arrow::io::ReadableFile::Open(file.Release()));
  }

  Result<std::shared_ptr<arrow::io::OutputStream>> Create(const std::string& path) override {
    ARROW_RETURN_NOT_OK(MakeFolders(posix::Parent(path)));
    ARROW_ASSIGN_OR_RAISE(posix::File file, posix::Open(path, O_WRONLY | O_CREAT | O_EXCL));
    return std::make_shared<LocalOutput>(path, std::move(file));
  }

  Status Sync(const std::vector<std::string>& paths) override {
    std::vector<std::string> all = paths;
    std::set<std::string> folders;
    for (const auto& path : paths) folders.insert(posix::Parent(path));
    all.insert(all.end(), folders.begin(), folders.end());
    return SyncAll(all);
  }

  Status PutIfAbsent(const std::string& path, std::string_view bytes) override {
    return Publish(path, bytes, false);
  }
  Status Put(const std::string& path, std::string_view bytes) override {
    DropHadoopChecksum(path);
    return Publish(path, bytes, true);
  }

  Status Touch(const std::string& path) override {
    ARROW_ASSIGN_OR_RAISE(const posix::File file, posix::Open(path, O_WRONLY | O_CREAT));
    return futimens(file.fd(), nullptr) == 0 ? Status::OK() : posix::LastError("touch", path);
  }

  Status MakeFolder(const std::string& folder) override { return MakeFolders(folder); }

  Status Delete(const std::string& path) override { return DeleteAll({path}); }

  Status DeleteAll(const std::vector<std::string>& paths) override {
    std::set<std::string> folders;
    for (const auto& path : paths) {
      DropHadoopChecksum(path);
      if (unlink(path.c_str()) == 0) {
        folders.insert(posix::Parent(path));
      } else if (errno != ENOENT && errno != ENOTDIR) {
        return posix::LastError("delete", path);
      }
    }
    return SyncAll({folders.begin(), folders.end()});
  }

  Status DeleteFolder(const std::string& folder) override {
    std::error_code error;
    std::filesystem::remove_all(folder, error);
    if (!error || error == std::errc::no_such_file_or_directory) return Status::OK();
    return Status::IOError("cannot delete ", folder, ": ", error.message());
  }

  Result<std::unique_ptr<StorageLock>> Lock(const std::string& path,
                                            std::chrono::milliseconds wait) override {
    return TakeLocalLock(path, wait);
  }
  Result<std::unique_ptr<StorageLock>> Hold(const std::string& path) override {
    return StartLocalHeartbeat(path);
  }
  Result<bool> IsHeld(const std::string& path) override { return IsLocalHeartbeatAlive(path); }

  Time Now() override {
    return std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  }

 private:
  static Status Publish(const std::string& path, std::string_view bytes, bool replace) {
    ARROW_RETURN_NOT_OK(MakeFolders(posix::Parent(path)));
    ARROW_RETURN_NOT_OK(posix::Publish(path, bytes, replace, /*durable=*/true));
    const Status synced = posix::Sync(posix::Parent(path));
    return synced.ok() ? synced : MakeError(ErrorKind::kOutcomeUnknown, synced.message());
  }

  /// Syncs the parent of each folder that it makes, or a power cut could take the folder with all in it.
  static Status MakeFolders(const std::string& folder) {
    if (access(folder.c_str(), F_OK) == 0) return Status::OK();
    ARROW_RETURN_NOT_OK(MakeFolders(posix::Parent(folder)));
    ARROW_RETURN_NOT_OK(posix::MakeFolders(folder));
    return posix::Sync(posix::Parent(folder));
  }
};

}  // namespace

std::shared_ptr<Storage> LocalStorage() { return std::make_shared<Local>(); }

}  // namespace cowl
