#include "ingest/delete_files.h"

#include <algorithm>
#include <vector>

#include <arrow/buffer.h>

#include "base/errors.h"
#include "base/text.h"
#include "format/byte_io.h"

namespace cowl::ingest {
namespace {

/// Files below this size are joined once there are so many.
constexpr int64_t kSmallListBytes = 2 << 20;
constexpr size_t kMostSmallLists = 8;

/// Negative if it is no list.
int64_t LatestIn(const FileEntry& file) { return ParseInt(Split(file.name, '_').front()).value_or(-1); }

}  // namespace

bool VisitDeletes(std::string_view list, const DeleteVisitor& visit) {
  if (list.size() % (kKeyDigestBytes + sizeof(int64_t)) != 0) return false;
  for (ByteReader in(list); in.remaining() > 0;) {
    const std::string_view digest = in.Bytes(kKeyDigestBytes);
    visit(digest, in.BigEndian<int64_t>());
  }
  return true;
}

Status DeleteFiles::Add(std::string list, int64_t latest) {
  ARROW_ASSIGN_OR_RAISE(std::vector<FileEntry> small, storage_.List(folder_));
  std::erase_if(small,
                [](const FileEntry& file) { return file.size >= kSmallListBytes || LatestIn(file) < 0; });
  if (small.size() < kMostSmallLists) small.clear();
  std::vector<std::string> joined;
  for (const FileEntry& file : small) {
    const auto bytes = storage_.Read(JoinPath(folder_, file.name));
    if (Is(bytes.status(), ErrorKind::kNotFound)) continue;  // Another ingest has joined it.
    ARROW_RETURN_NOT_OK(bytes);
    list += std::string_view(**bytes);
    latest = std::max(latest, LatestIn(file));
    joined.push_back(JoinPath(folder_, file.name));
  }
  ARROW_RETURN_NOT_OK(storage_.Put(JoinPath(folder_, std::to_string(latest) + "_" + RandomUuid()), list));
  return storage_.DeleteAll(joined);
}

Status DeleteFiles::Visit(int64_t position, const DeleteVisitor& visit) const {
  ARROW_ASSIGN_OR_RAISE(const std::vector<FileEntry> files, storage_.List(folder_));
  for (const FileEntry& file : files) {
    if (LatestIn(file) <= position) continue;
    const std::string path = JoinPath(folder_, file.name);
    const auto bytes = storage_.Read(path);
    if (Is(bytes.status(), ErrorKind::kNotFound)) return Conflict("another ingest has replaced ", path);
    ARROW_RETURN_NOT_OK(bytes);
    if (!VisitDeletes(std::string_view(**bytes), visit)) {
      return Corrupt(path, ": this list of deletes is cut short; without the file, the ingest goes on");
    }
  }
  return Status::OK();
}

}  // namespace cowl::ingest
