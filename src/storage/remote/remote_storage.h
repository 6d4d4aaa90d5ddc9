#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "storage/posix.h"
#include "storage/remote/http.h"
#include "storage/storage.h"

namespace cowl::remote {

/// A URI in its parts. As in Hadoop, the key is plain text and not percent-encoded.
struct Uri {
  static Uri Parse(std::string_view text);

  std::string scheme;     ///< In lower case.
  std::string authority;  ///< The bucket, container or name node.
  std::string key;        ///< What follows the authority's slash.
};

/// Some or all of a file.
struct Piece {
  std::string bytes;
  int64_t offset = 0;
  int64_t file_size = 0;
  std::string version;  ///< Changes when the file does. Empty if the store has none.
  Time modified;
  Time now;  ///< By the server's clock, which may drop the fraction of a second.
};

/// A large new file on its way to the store. All parts but the last have one size.
class Upload {
 public:
  virtual ~Upload() = default;
  /// Whether several parts may be sent at once.
  virtual bool is_parallel() const = 0;
  /// Numbers start at 1.
  virtual Status Send(int number, int64_t offset, std::string_view bytes) = 0;
  /// Sends the last part, which is not empty, once the others have arrived.
  virtual Status Finish(int number, int64_t offset, std::string_view bytes) = 0;
  /// Gives back what the parts of an unfinished upload hold, if it can.
  virtual void Cancel() {}
};

/// What the streams of one storage share, so that their memory does not grow with their number.
struct OutputBudget {
  std::atomic<int> parts_in_flight = 0;
  std::atomic<int64_t> flushed_bytes = 0;  ///< Held in memory by streams that are at rest.
  std::mutex mutex;
  posix::File overflow;  ///< Takes the rest. It has no name, and is made when first needed.
  int64_t overflow_size = 0;
};

/// What all storages that speak HTTP share: buffered reads and writes, and heartbeats.
class RemoteStorage : public Storage, public std::enable_shared_from_this<RemoteStorage> {
 public:
  RemoteStorage(Uri root, StoreOptions options);

  Result<std::shared_ptr<arrow::io::RandomAccessFile>> Open(const std::string& path) final;
  Result<std::shared_ptr<arrow::io::OutputStream>> Create(const std::string& path) final;
  /// A file is durable once it is closed.
  Status Sync(const std::vector<std::string>& /*paths*/) final { return Status::OK(); }
  Status Delete(const std::string& path) final { return DeleteAll({path}); }
  Result<std::unique_ptr<StorageLock>> Hold(const std::string& path) final;
  Result<bool> IsHeld(const std::string& path) final;
  Time Now() final { return WallClock(); }

  /// The whole file, with its times.
  virtual Result<Piece> Fetch(const std::string& path) = 0;
  /// A range that lies within the file.
  virtual Result<Piece> FetchRange(const std::string& path, int64_t offset, int64_t length) = 0;
  /// The file's size and up to `length` bytes, which are its last if that costs no more.
  virtual Result<Piece> Peek(const std::string& path, int64_t length) = 0;
  /// PutIfAbsent for a file that nobody looks at before it is whole.
  virtual Status PutNew(const std::string& path, std::string_view bytes) { return PutIfAbsent(path, bytes); }
  virtual Result<std::unique_ptr<Upload>> StartUpload(const std::string& path) = 0;
  /// Renews the modification time of a file that holds `bytes`.
  virtual Status Refresh(const std::string& path, std::string_view bytes) { return Put(path, bytes); }

  /// Refuses a path of another bucket or cluster.
  Result<std::string> KeyOf(const std::string& path) const;
  std::string PathOf(std::string_view key) const;

  const Uri& root() const { return root_; }
  const StoreOptions& options() const { return options_; }
  const Http& http() const { return http_; }
  OutputBudget& output_budget() { return output_budget_; }

 private:
  Uri root_;
  StoreOptions options_;
  Http http_;
  OutputBudget output_budget_;
};

/// One reading of a folder, which a server gives in pages, by name.
struct PagedListing {
  std::vector<FileEntry> entries;
  std::string last_early;  ///< The last name before the last page. Empty if there was only one.
};

/// A timeline that changed between its pages may show a later change without an earlier one. So such a folder
/// is read again until its early pages stay the same.
Result<std::vector<FileEntry>> ListSteadily(const std::string& folder,
                                            const std::function<Result<PagedListing>()>& list);

/// Requests wait on the network and not on a core, so this many run at once whatever the machine.
inline constexpr int kParallelRequests = 8;

/// "cannot VERB PATH: …".
Status Failure(ErrorKind kind, std::string_view verb, std::string_view path, const Reply& reply);

Result<std::shared_ptr<Storage>> OpenS3(const Uri& root, const StoreOptions& options);
Result<std::shared_ptr<Storage>> OpenGcs(const Uri& root, const StoreOptions& options);
Result<std::shared_ptr<Storage>> OpenAzure(const Uri& root, const StoreOptions& options);
Result<std::shared_ptr<Storage>> OpenHdfs(const Uri& root, const StoreOptions& options);

}  // namespace cowl::remote
