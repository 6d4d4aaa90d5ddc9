#include "storage/posix.h"

#include <array>
#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <system_error>

#include <dirent.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/text.h"

namespace cowl::posix {
namespace {

Status Rename(const std::string& from, const std::string& to, bool replace) {
  if (replace) return rename(from.c_str(), to.c_str()) == 0 ? Status::OK() : LastError("replace", to);
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return Status::OK();
  // Network filesystems lack that flag, but have hard links, which never replace either.
  if ((errno != EINVAL && errno != ENOSYS) || link(from.c_str(), to.c_str()) != 0)
    return LastError("create", to);
  unlink(from.c_str());
  return Status::OK();
}

}  // namespace

File::~File() {
  if (fd_ >= 0) close(fd_);
}

Status LastError(std::string_view verb, const std::string& path) {
  const int error = errno;
  ErrorKind kind = ErrorKind::kIo;
  if (error == ENOENT || error == ENOTDIR) kind = ErrorKind::kNotFound;
  if (error == EEXIST) kind = ErrorKind::kConflict;
  return MakeError(
      kind, "cannot " + std::string(verb) + " " + path + ": " + std::generic_category().message(error));
}

std::string Parent(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == 0 || slash == std::string::npos ? "/" : path.substr(0, slash);
}

Status MakeFolders(const std::string& folder) {
  if (mkdir(folder.c_str(), 0777) == 0 || errno == EEXIST) return Status::OK();
  if (errno == ENOENT && folder != "/") {
    ARROW_RETURN_NOT_OK(MakeFolders(Parent(folder)));
    if (mkdir(folder.c_str(), 0777) == 0 || errno == EEXIST) return Status::OK();
  }
  return LastError("create the folder", folder);
}

Result<File> Open(const std::string& path, int flags) {
  int fd = open(path.c_str(), flags | O_CLOEXEC, 0666);
  if (fd < 0 && errno == ENOENT && (flags & O_CREAT) != 0) {
    ARROW_RETURN_NOT_OK(MakeFolders(Parent(path)));
    fd = open(path.c_str(), flags | O_CLOEXEC, 0666);
  }
  if (fd < 0) return LastError((flags & O_CREAT) != 0 ? "create" : "open", path);
  return File(fd);
}

Status WriteAll(const File& file, std::string_view bytes, const std::string& path) {
  while (!bytes.empty()) {
    const ssize_t written = write(file.fd(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) return LastError("write", path);
    if (written > 0) bytes.remove_prefix(written);
  }
  return Status::OK();
}

std::string ReadStart(const File& file) {
  std::array<char, 256> bytes{};
  const ssize_t length = pread(file.fd(), bytes.data(), bytes.size(), 0);
  return {bytes.data(), length > 0 ? static_cast<size_t>(length) : 0};
}

Status Sync(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const File file, Open(path, O_RDONLY));
  // EINVAL comes from filesystems on which a folder has nothing to sync.
  return fsync(file.fd()) == 0 || errno == EINVAL ? Status::OK() : LastError("sync", path);
}

Result<File> Publish(const std::string& path, std::string_view bytes, bool replace, bool durable) {
  const std::string temporary = JoinPath(Parent(path), std::string(kTemporaryPrefix) + RandomUuid());
  ARROW_ASSIGN_OR_RAISE(File file, Open(temporary, O_WRONLY | O_CREAT | O_EXCL));
  flock(file.fd(), LOCK_EX | LOCK_NB);
  Status status = WriteAll(file, bytes, path);
  if (status.ok() && durable && !bytes.empty() && fsync(file.fd()) != 0) status = LastError("sync", path);
  if (status.ok()) status = Rename(temporary, path, replace);
  if (status.ok()) return file;
  unlink(temporary.c_str());
  return status;
}

void SweepTemporaries(const std::string& folder) {
  std::error_code error;
  for (std::filesystem::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (!entry->path().filename().string().starts_with(kTemporaryPrefix)) continue;
    const auto file = Open(entry->path(), O_RDONLY);
    if (file.ok() && flock(file->fd(), LOCK_SH | LOCK_NB) == 0) unlink(entry->path().c_str());
  }
}

Result<std::vector<Name>> Names(const File& folder, const std::string& path, bool& in_one_call) {
  constexpr size_t kBufferBytes = 4 << 20;  // Only what the kernel fills is ever touched.
  thread_local const auto buffer = std::make_unique_for_overwrite<std::array<char, kBufferBytes>>();
  std::vector<Name> names;
  if (lseek(folder.fd(), 0, SEEK_SET) < 0) return LastError("list", path);
  for (int calls = 0;; ++calls) {
    const ssize_t length = syscall(SYS_getdents64, folder.fd(), buffer->data(), kBufferBytes);
    if (length < 0 && errno != ENOENT) return LastError("list", path);
    in_one_call = calls <= 1;
    if (length <= 0) return names;
    for (ssize_t offset = 0; offset < length;) {
      const auto* entry = reinterpret_cast<const dirent64*>(buffer->data() + offset);
      offset += entry->d_reclen;
      if (const std::string_view name = entry->d_name; name != "." && name != "..")
        names.push_back({std::string(name), entry->d_type == DT_REG});
    }
  }
}

}  // namespace cowl::posix
