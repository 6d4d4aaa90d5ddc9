#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "cowl/error.h"

// System calls with errors as values, for the local storage and its locks.

namespace cowl::posix {

/// Temporary files start with this, and never hold ".parquet", which Java would take for a base file.
inline constexpr std::string_view kTemporaryPrefix = ".cowl-tmp-";

/// Owns a file descriptor.
class File {
 public:
  File() = default;
  explicit File(int fd) : fd_(fd) {}
  File(File&& other) noexcept : fd_(other.Release()) {}
  File& operator=(File&& other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~File();

  int fd() const { return fd_; }
  int Release() { return std::exchange(fd_, -1); }

 private:
  int fd_ = -1;
};

/// The error in `errno`: kNotFound, kConflict for a file that exists, or kIo.
Status LastError(std::string_view verb, const std::string& path);

std::string Parent(const std::string& path);
Status MakeFolders(const std::string& folder);
/// With O_CREAT it makes missing folders too.
Result<File> Open(const std::string& path, int flags);
Status WriteAll(const File& file, std::string_view bytes, const std::string& path);
/// Up to the first 256 bytes.
std::string ReadStart(const File& file);
/// Of a file or a folder.
Status Sync(const std::string& path);
/// Writes a temporary file beside `path`, syncs it if `durable`, and gives it that name in one step. The
/// result holds an OS lock on the file.
Result<File> Publish(const std::string& path, std::string_view bytes, bool replace, bool durable);
/// Deletes the temporary files that killed processes left in and below a folder, as far as it can.
void SweepTemporaries(const std::string& folder);

struct Name {
  std::string text;
  bool is_plain_file = false;  ///< If not, only a look at it tells what it is.
};

/// The names in an open folder. The kernel gives them as of one moment if it can give them in one call;
/// `in_one_call` says whether it did.
Result<std::vector<Name>> Names(const File& folder, const std::string& path, bool& in_one_call);

}  // namespace cowl::posix
