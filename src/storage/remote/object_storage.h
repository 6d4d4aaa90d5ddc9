#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "storage/remote/listed_files.h"
#include "storage/remote/remote_storage.h"

namespace cowl::remote {

class ObjectLock;

/// What a write asks of the object that it would replace.
struct Condition {
  static Condition Absent() { return {""}; }
  bool wants_absence() const { return version && version->empty(); }

  std::optional<std::string> version;  ///< Unset asks nothing.
};

/// A part of a listing. The entries' names are whole keys; those of folders may end in a slash.
struct Page {
  std::vector<FileEntry> entries;
  std::string next;                             ///< Empty on the last page.
  std::map<std::string, std::string> versions;  ///< Of the files, by key.
};

struct PageRequest {
  std::string prefix;
  bool is_deep = false;  ///< Whether what lies in folders is listed too.
  int limit = 1000;
  std::string token;
};

/// Files, folders and locks on a flat store of objects that has conditional writes. A subclass speaks one
/// store's protocol.
class ObjectStorage : public RemoteStorage {
 public:
  using RemoteStorage::RemoteStorage;

  Result<std::vector<FileEntry>> List(const std::string& folder) final;
  Result<FileEntry> Stat(const std::string& path) final;
  Result<bool> HasFile(const std::string& path) final;
  Status PutIfAbsent(const std::string& path, std::string_view bytes) final;
  Status Commit(StorageLock& lock, const std::string& path, std::string_view bytes) final;
  Status Put(const std::string& path, std::string_view bytes) final;
  Status Touch(const std::string& path) final { return Put(path, ""); }
  Status MakeFolder(const std::string& folder) final;
  Status DeleteAll(const std::vector<std::string>& paths) final;
  Status DeleteFolder(const std::string& folder) final;
  Result<std::unique_ptr<StorageLock>> Lock(const std::string& path, std::chrono::milliseconds wait) final;

  Result<Piece> Fetch(const std::string& path) final;
  Result<Piece> FetchRange(const std::string& path, int64_t offset, int64_t length) final;
  Result<Piece> Peek(const std::string& path, int64_t length) final;

  /// Returns the new version. kConflict if the condition is not met. Where a reply is lost it looks at the
  /// object, and gives kOutcomeUnknown only if that does not tell.
  Result<std::string> PutIf(const std::string& path, std::string_view bytes, const Condition& condition);
  /// The same for the request that turns an upload's parts into a new object of this size.
  Status JudgeUpload(const std::string& key, int64_t size, const Reply& reply);
  /// kNotFound for a missing object, and else kIo.
  Status Refusal(std::string_view verb, std::string_view key, const Reply& reply) const;

 protected:
  /// `range` is a Range header's value, or empty.
  virtual Result<Reply> GetObject(const std::string& key, const std::string& range) = 0;
  virtual Result<FileEntry> HeadObject(const std::string& key) = 0;
  virtual Result<Reply> PutObject(const std::string& key, std::string_view bytes,
                                  const Condition& condition) = 0;
  virtual Result<Reply> DeleteObject(const std::string& key) = 0;
  virtual Result<Page> ListObjects(const PageRequest& request) = 0;

  virtual Status DeleteObjects(std::span<const std::string> keys);
  /// Writes what Hadoop takes for an empty folder.
  virtual Result<Reply> PutFolder(const std::string& key) { return PutObject(key + "/", "", {}); }
  /// Of the object that was read or written.
  virtual std::string VersionIn(const Reply& reply) const { return reply.Header("etag"); }
  virtual bool IsUnmetCondition(const Reply& reply) const { return reply.status == 412; }
  virtual bool IsMissingBucket(const Reply& reply) const = 0;
  virtual bool ReadsFromTheEnd() const { return true; }
  /// Whether a folder may be an object whose key has no last slash.
  virtual bool NamesFolders() const { return false; }

  /// The file that a reply to HEAD describes.
  Result<FileEntry> EntryIn(const std::string& key, const Reply& reply) const;

 private:
  friend class ObjectLock;

  Result<Piece> Get(const std::string& path, const std::string& range);
  Result<PagedListing> ListOnce(const std::string& prefix);
  Status ListAll(PageRequest request, const std::function<Status(Page&)>& take);
  /// Tells the locks that are held of a file that is about to go, or of a folder with its last slash.
  Status BeforeDeleting(const std::string& path);

  ListedFiles listed_;
  std::mutex locks_mutex_;
  std::set<ObjectLock*> locks_;
  /// The path and version of the lease that was last given up. It saves a read when nobody came between.
  std::pair<std::string, std::string> last_released_;
};

}  // namespace cowl::remote
