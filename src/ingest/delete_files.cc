#include "ingest/delete_files.h"

#include <algorithm>
#include <vector>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include "base/errors.h"
#include "base/text.h"
#include "format/byte_io.h"

namespace cowl::ingest {
namespace {

constexpr int kDeleteBytes = kKeyDigestBytes + sizeof(int64_t);
/// Files are joined once there are so many.
constexpr size_t kLeastListsToJoin = 8;
/// A larger file is joined only into one that is kListGrowth times its size, so a delete is copied few times.
constexpr int64_t kSmallListBytes = 2 << 20;
constexpr int64_t kListGrowth = 4;
constexpr int64_t kLargestListBytes = 256 << 20;

/// Negative if it is no list.
int64_t LatestIn(const FileEntry& file) { return ParseInt(Split(file.name, '_').front()).value_or(-1); }

/// The smallest lists, as many as are worth joining and fit in `most_bytes`.
std::vector<FileEntry> ListsToJoin(std::vector<FileEntry> files, int64_t most_bytes) {
  // One that is cut short would spoil those that follow it.
  std::erase_if(files,
                [](const FileEntry& file) { return LatestIn(file) < 0 || file.size % kDeleteBytes != 0; });
  std::ranges::sort(files, {}, &FileEntry::size);
  size_t count = 0;
  int64_t total = 0;
  for (size_t i = 0; i < files.size(); ++i) {
    total += files[i].size;
    if (total > most_bytes) break;
    if (files[i].size < kSmallListBytes || files[i].size * kListGrowth <= total) count = i + 1;
  }
  files.resize(count < kLeastListsToJoin ? 0 : count);
  return files;
}

/// In pieces, since it may have been joined under a greater memory limit.
Status VisitListFile(Storage& storage, const std::string& path, int64_t size, const DeleteVisitor& visit) {
  constexpr int64_t kPieceBytes = 8 << 20;
  ARROW_ASSIGN_OR_RAISE(const auto file, storage.Open(path));
  for (int64_t at = 0; at < size; at += kPieceBytes) {
    ARROW_ASSIGN_OR_RAISE(const auto piece, file->ReadAt(at, std::min(kPieceBytes, size - at)));
    if (!VisitDeletes(std::string_view(*piece), visit))
      return Corrupt(path, ": this list of deletes is cut short; without the file, the ingest goes on");
  }
  return Status::OK();
}

}  // namespace

bool VisitDeletes(std::string_view list, const DeleteVisitor& visit) {
  if (list.size() % kDeleteBytes != 0) return false;
  for (ByteReader in(list); in.remaining() > 0;) {
    const std::string_view digest = in.Bytes(kKeyDigestBytes);
    visit(digest, in.BigEndian<int64_t>());
  }
  return true;
}

Status DeleteFiles::Add(std::string list, int64_t latest, int64_t memory_limit) {
  ARROW_ASSIGN_OR_RAISE(std::vector<FileEntry> files, storage_.List(folder_));
  const int64_t most_bytes =
      std::clamp<int64_t>(memory_limit / 8, kLeastListsToJoin * kSmallListBytes, kLargestListBytes);
  files = ListsToJoin(std::move(files), most_bytes);
  size_t size = list.size();
  for (const FileEntry& file : files) size += static_cast<size_t>(file.size);
  list.reserve(size);
  std::vector<std::string> joined;
  for (const FileEntry& file : files) {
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
    const Status status = VisitListFile(storage_, path, file.size, visit);
    if (Is(status, ErrorKind::kNotFound)) return Conflict("another ingest has replaced ", path);
    ARROW_RETURN_NOT_OK(status);
  }
  return Status::OK();
}

}  // namespace cowl::ingest
