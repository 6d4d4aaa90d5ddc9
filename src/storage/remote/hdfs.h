#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "storage/remote/remote_storage.h"

namespace cowl::remote {

/// The URLs at which the name nodes of this URI serve WebHDFS.
Result<std::vector<std::string>> NameNodesOf(const Uri& root, const StoreOptions& options);

/// HDFS through WebHDFS. It has real folders and an atomic rename, but no conditional write.
class Hdfs final : public RemoteStorage {
 public:
  Hdfs(const Uri& root, const StoreOptions& options, std::vector<std::string> name_nodes);

  Result<std::vector<FileEntry>> List(const std::string& folder) override;
  Result<FileEntry> Stat(const std::string& path) override;
  Status PutIfAbsent(const std::string& path, std::string_view bytes) override;
  Status Commit(StorageLock& lock, const std::string& path, std::string_view bytes) override;
  Status Put(const std::string& path, std::string_view bytes) override;
  Status Touch(const std::string& path) override;
  Status MakeFolder(const std::string& folder) override;
  Status DeleteAll(const std::vector<std::string>& paths) override;
  Status DeleteFolder(const std::string& folder) override;
  Result<std::unique_ptr<StorageLock>> Lock(const std::string& path, std::chrono::milliseconds wait) override;

  Result<Piece> Fetch(const std::string& path) override;
  Result<Piece> FetchRange(const std::string& path, int64_t offset, int64_t length) override;
  Result<Piece> Peek(const std::string& path, int64_t length) override;
  Status PutNew(const std::string& path, std::string_view bytes) override;
  Result<std::unique_ptr<Upload>> StartUpload(const std::string& path) override;
  Status Refresh(const std::string& path, std::string_view bytes) override;
  std::string HadoopPath(const std::string& path) const override;

  /// For a file that nobody else writes to.
  Status Overwrite(const std::string& path, std::string_view bytes);
  Status Append(const std::string& path, int64_t offset, std::string_view bytes);
  /// Gives a whole file, which holds `bytes`, its name in one step. kConflict if that is taken and is not to
  /// be replaced, and kNotFound if the file is gone.
  Status Publish(const std::string& from, const std::string& path, std::string_view bytes, bool replace);

 private:
  /// One try: the name node, and then the data node that it points to.
  Result<Reply> Try(const std::string& method, const std::string& path, Pairs query,
                    std::string_view body = "");
  Result<Reply> Call(const std::string& method, const std::string& path, const Pairs& query,
                     std::string_view body = "");
  Result<PagedListing> ListOnce(const std::string& folder);
  Result<Reply> CreateFile(const std::string& path, std::string_view bytes, bool overwrite);
  Status WriteAside(const std::string& path, std::string_view bytes, bool replace);
  Result<Piece> Read(const std::string& path, int64_t offset, int64_t length);
  Result<FileEntry> Describe(const std::string& path, Time& now);
  Status Remove(const std::string& path, bool with_contents);

  const std::vector<std::string> name_nodes_;
  std::atomic<size_t> active_ = 0;
  std::string user_;
  std::string token_;
  mutable std::mutex address_mutex_;
  std::string rpc_address_;  ///< The name node's or the name service's, once a redirect has named it.
};

}  // namespace cowl::remote
