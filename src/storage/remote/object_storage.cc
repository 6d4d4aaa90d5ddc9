#include "storage/remote/object_storage.h"

#include <algorithm>

#include "base/errors.h"
#include "base/parallel.h"
#include "base/text.h"

namespace cowl::remote {
namespace {

/// Older Hadoop clients, and EMR, mark the folder `a` by an object `a_$folder$`.
constexpr std::string_view kOldFolderSuffix = "_$folder$";

std::string PrefixOf(const std::string& folder_key) { return folder_key.empty() ? "" : folder_key + "/"; }

}  // namespace

Status ObjectStorage::Refusal(std::string_view verb, std::string_view key, const Reply& reply) const {
  const bool is_missing =
      reply.status == 404 && !IsMissingBucket(reply) && (verb == "read" || verb == "find");
  return Failure(is_missing ? ErrorKind::kNotFound : ErrorKind::kIo, verb, PathOf(key), reply);
}

Result<FileEntry> ObjectStorage::EntryIn(const std::string& key, const Reply& reply) const {
  if (!reply.ok()) return Refusal("find", key, reply);
  return FileEntry{.size = ParseInt(reply.Header("content-length")).value_or(0),
                   .modified = ParseWireTime(reply.Header("last-modified")).value_or(Time())};
}

Status ObjectStorage::ListAll(PageRequest request, const std::function<Status(Page&)>& take) {
  do {
    ARROW_ASSIGN_OR_RAISE(Page page, ListObjects(request));
    ARROW_RETURN_NOT_OK(take(page));
    request.token = std::move(page.next);
  } while (!request.token.empty());
  return Status::OK();
}

Result<std::vector<FileEntry>> ObjectStorage::List(const std::string& folder) {
  ARROW_ASSIGN_OR_RAISE(const std::string key, KeyOf(folder));
  return ListSteadily(folder, [&] { return ListOnce(PrefixOf(key)); });
}

Result<PagedListing> ObjectStorage::ListOnce(const std::string& prefix) {
  PagedListing listing;
  std::set<std::string> folders;
  std::map<std::string, std::string> versions;
  ARROW_RETURN_NOT_OK(ListAll({.prefix = prefix}, [&](Page& page) {
    versions.merge(page.versions);
    for (FileEntry& entry : page.entries) {
      std::string& name = entry.name;
      name.erase(0, prefix.size());
      if (!page.next.empty()) listing.last_early = std::max(listing.last_early, name);
      if (name.ends_with('/') || name.ends_with(kOldFolderSuffix)) {
        name.resize(name.size() - (name.ends_with('/') ? 1 : kOldFolderSuffix.size()));
        entry.is_folder = true;
      }
      const bool is_checksum = !entry.is_folder && name.starts_with('.') && name.ends_with(".crc");
      if (name.empty() || is_checksum || name.starts_with(posix::kTemporaryPrefix)) continue;
      if (!entry.is_folder || folders.insert(name).second) listing.entries.push_back(std::move(entry));
    }
    return Status::OK();
  }));
  listed_.Confirm(prefix, versions);
  return listing;
}

Result<FileEntry> ObjectStorage::Stat(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const std::string key, KeyOf(path));
  Result<FileEntry> entry = key.empty() ? FileEntry{.is_folder = true} : HeadObject(key);
  if (!entry.ok()) {
    // A listing also says more than HEAD can of a missing bucket or permission.
    ARROW_ASSIGN_OR_RAISE(const Page page,
                          ListObjects({.prefix = PrefixOf(key), .is_deep = true, .limit = 1}));
    if (page.entries.empty() && page.next.empty()) return entry;
    entry = FileEntry{.is_folder = true};
  }
  entry->name = key.substr(key.rfind('/') + 1);
  return entry;
}

Result<bool> ObjectStorage::HasFile(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(const std::string key, KeyOf(path));
  const Status status = HeadObject(key).status();
  if (status.ok() || Is(status, ErrorKind::kNotFound)) return status.ok();
  return Exists(path);  // For its better error.
}

Result<Piece> ObjectStorage::Get(const std::string& path, const std::string& range) {
  ARROW_ASSIGN_OR_RAISE(const std::string key, KeyOf(path));
  ARROW_ASSIGN_OR_RAISE(Reply reply, GetObject(key, range));
  // An empty object has no range at all.
  if (reply.status == 416 && !range.empty()) return Get(path, "");
  if (!reply.ok()) return Refusal("read", key, reply);
  Piece piece{.file_size = std::ssize(reply.body), .version = VersionIn(reply)};
  piece.now = ParseWireTime(reply.Header("date")).value_or(WallClock());
  piece.modified = ParseWireTime(reply.Header("last-modified")).value_or(piece.now);
  // "bytes 100-199/1000"
  if (const std::string sent = reply.Header("content-range"); reply.status == 206 && !reply.body.empty()) {
    const size_t start = sent.find(' ') + 1;
    const auto offset = ParseInt(sent.substr(start, sent.find('-') - start));
    const auto size = ParseInt(sent.substr(sent.find('/') + 1));
    if (!offset || !size)
      return Status::IOError("cannot read ", path, ": the server sent the range ", Quoted(sent));
    piece.offset = *offset;
    piece.file_size = *size;
  }
  piece.bytes = std::move(reply.body);
  return piece;
}

Result<Piece> ObjectStorage::Fetch(const std::string& path) { return Get(path, ""); }

Result<Piece> ObjectStorage::FetchRange(const std::string& path, int64_t offset, int64_t length) {
  return Get(path, "bytes=" + std::to_string(offset) + "-" + std::to_string(offset + length - 1));
}

Result<Piece> ObjectStorage::Peek(const std::string& path, int64_t length) {
  ARROW_ASSIGN_OR_RAISE(const std::string key, KeyOf(path));
  if (auto copy = listed_.Find(key)) return *std::move(copy);
  ARROW_ASSIGN_OR_RAISE(Piece piece, ReadsFromTheEnd() ? Get(path, "bytes=-" + std::to_string(length))
                                                       : FetchRange(path, 0, length));
  if (std::ssize(piece.bytes) == piece.file_size) listed_.Keep(key, piece);
  return piece;
}

Result<std::string> ObjectStorage::PutIf(const std::string& path, std::string_view bytes,
                                         const Condition& condition) {
  ARROW_ASSIGN_OR_RAISE(const std::string key, KeyOf(path));
  listed_.Forget(key);
  ARROW_ASSIGN_OR_RAISE(const Reply reply, PutObject(key, bytes, condition));
  if (reply.ok()) return VersionIn(reply);
  // S3 says of a missing object that it is not found, and not that its version differs.
  const bool is_unmet =
      condition.version && (IsUnmetCondition(reply) ||
                            (reply.status == 404 && !IsMissingBucket(reply) && !condition.wants_absence()));
  const Status unmet =
      Conflict("cannot write ", path, condition.wants_absence() ? ": it exists" : ": it has changed");
  if (!reply.in_doubt) return is_unmet ? unmet : Refusal("write", key, reply);
  const Result<Piece> found = Fetch(path);
  if (found.ok() && found->bytes == bytes) return found->version;
  if (found.ok() && condition.wants_absence()) return unmet;
  // Even if nothing is there, a request may still be on its way.
  return Failure(ErrorKind::kOutcomeUnknown, "tell whether it has written", path, reply);
}

Status ObjectStorage::JudgeUpload(const std::string& key, int64_t size, const Reply& reply) {
  if (reply.ok()) return Status::OK();
  if (reply.in_doubt) {
    const Result<FileEntry> found = HeadObject(key);
    if (found.ok() && found->size == size) return Status::OK();
  }
  return IsUnmetCondition(reply) ? Conflict("cannot write ", PathOf(key), ": it exists")
                                 : Refusal("write", key, reply);
}

Status ObjectStorage::PutIfAbsent(const std::string& path, std::string_view bytes) {
  return PutIf(path, bytes, Condition::Absent()).status();
}

Status ObjectStorage::Put(const std::string& path, std::string_view bytes) {
  return PutIf(path, bytes, {}).status();
}

Status ObjectStorage::MakeFolder(const std::string& folder) {
  ARROW_ASSIGN_OR_RAISE(const std::string key, KeyOf(folder));
  ARROW_ASSIGN_OR_RAISE(const Reply reply, PutFolder(key));
  return reply.ok() ? Status::OK() : Refusal("create the folder", key, reply);
}

Status ObjectStorage::DeleteObjects(std::span<const std::string> keys) {
  return ParallelFor(kParallelRequests, keys.size(), [&](size_t i) -> Status {
    ARROW_ASSIGN_OR_RAISE(const Reply reply, DeleteObject(keys[i]));
    return reply.ok() || reply.status == 404 ? Status::OK() : Refusal("delete", keys[i], reply);
  });
}

Status ObjectStorage::DeleteAll(const std::vector<std::string>& paths) {
  std::vector<std::string> keys;
  for (const std::string& path : paths) {
    ARROW_RETURN_NOT_OK(BeforeDeleting(path));
    ARROW_ASSIGN_OR_RAISE(keys.emplace_back(), KeyOf(path));
    listed_.Forget(keys.back());
  }
  return DeleteObjects(keys);
}

Status ObjectStorage::DeleteFolder(const std::string& folder) {
  ARROW_ASSIGN_OR_RAISE(const std::string key, KeyOf(folder));
  ARROW_RETURN_NOT_OK(BeforeDeleting(PathOf(PrefixOf(key))));
  listed_.Forget(PrefixOf(key));
  std::vector<std::string> folders;
  ARROW_RETURN_NOT_OK(ListAll({.prefix = PrefixOf(key), .is_deep = true}, [&](Page& page) {
    std::vector<std::string> files;
    for (FileEntry& entry : page.entries)
      (entry.is_folder ? folders : files).push_back(std::move(entry.name));
    return DeleteObjects(files);
  }));
  // Where folders are objects under their own names, one can go only when it is empty.
  if (!key.empty() && NamesFolders()) {
    const Result<FileEntry> own = HeadObject(key);
    if (own.ok() && own->is_folder) folders.push_back(key);
  }
  std::sort(folders.rbegin(), folders.rend());
  for (const std::string& one : folders) ARROW_RETURN_NOT_OK(DeleteObjects({&one, 1}));
  return Status::OK();
}

}  // namespace cowl::remote
