#include "storage/storage.h"

#include <algorithm>
#include <filesystem>
#include <thread>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include "base/errors.h"
#include "base/text.h"
#include "storage/stores.h"

namespace cowl {

Result<std::shared_ptr<arrow::Buffer>> Storage::Read(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const auto file, Open(path));
  ARROW_ASSIGN_OR_RAISE(const int64_t size, At(path, file->GetSize()));
  return At(path, file->ReadAt(0, size));
}

Result<bool> Storage::Exists(const std::string& path) {
  const Status status = Stat(path).status();
  if (Is(status, ErrorKind::kNotFound)) return false;
  ARROW_RETURN_NOT_OK(status);
  return true;
}

Status Storage::Commit(StorageLock& lock, const std::string& path, std::string_view bytes) {
  ARROW_RETURN_NOT_OK(lock.Check());
  return PutIfAbsent(path, bytes);
}

Status Storage::MakeFolder(const std::string& folder) {
  const std::string placeholder = JoinPath(folder, ".keep");
  ARROW_RETURN_NOT_OK(Touch(placeholder));
  return Delete(placeholder);
}

void Storage::Sleep(std::chrono::milliseconds time) { std::this_thread::sleep_for(time); }

Status Storage::DeleteAll(const std::vector<std::string>& paths) {
  for (const auto& path : paths) ARROW_RETURN_NOT_OK(Delete(path));
  return Status::OK();
}

Status Definite(const Status& status) {
  return Is(status, ErrorKind::kOutcomeUnknown) ? MakeError(ErrorKind::kIo, status.message()) : status;
}

Result<std::string> ResolvePath(std::string_view path) {
  if (path.empty()) return InvalidInput("the table's path is empty");
  if (path.find('\0') != std::string_view::npos)
    return InvalidInput("the path ", Quoted(path), " holds a NUL");
  // As in Hadoop, what follows `file:` is a plain path and not percent-encoded.
  if (path.starts_with("file:///")) {
    path.remove_prefix(7);
  } else if (path.starts_with("file://localhost/")) {
    path.remove_prefix(16);
  } else if (path.starts_with("file:/") && !path.starts_with("file://")) {
    path.remove_prefix(5);
  } else if (IsRemote(path)) {
    return ResolveUri(path);
  } else if (path.starts_with("file://")) {
    return Unsupported(Quoted(path), " names a file on another host");
  } else if (const size_t colon = path.find(":/"); colon != path.npos) {
    // Python's pathlib does this to a URI, and the table would quietly be made on the local disk.
    const std::string start = std::string(path.substr(0, colon)) + "://";
    if (IsRemote(start) && ResolveUri(start + "host").ok()) {
      return InvalidInput("a URI starts with ", start,
                          ", and this one has lost a slash; in Python, give it as a str");
    }
  }
  std::error_code error;
  std::filesystem::path absolute = std::filesystem::absolute(path, error);
  // Only the filesystem knows where ".." leads after a link.
  if (!error && std::ranges::find(absolute, "..") != absolute.end()) {
    absolute = std::filesystem::weakly_canonical(absolute, error);
  }
  if (error) return Status::IOError(path, ": ", error.message());
  std::string resolved = absolute.lexically_normal().string();
  while (resolved.size() > 1 && resolved.ends_with('/')) resolved.pop_back();
  return resolved;
}

}  // namespace cowl
