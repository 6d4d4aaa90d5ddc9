// Writing a file to a store: in one request if it is small, and else in parts while the writer goes on.

#include <cerrno>
#include <deque>
#include <future>

#include <arrow/io/interfaces.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/errors.h"
#include "base/text.h"
#include "storage/remote/remote_storage.h"
#include "storage/spill_file.h"

namespace cowl::remote {
namespace {

/// The least that S3 takes, and a multiple of the 256 KiB that GCS asks for. It allows files of 48 GiB.
constexpr int64_t kPartBytes = 5 << 20;
constexpr int kMostPartsInFlight = 4;
constexpr int64_t kMostFlushedBytes = 16 << 20;

class RemoteOutput final : public arrow::io::OutputStream {
 public:
  RemoteOutput(std::shared_ptr<RemoteStorage> storage, std::string path)
      : storage_(std::move(storage)), budget_(storage_->output_budget()), path_(std::move(path)) {}

  ~RemoteOutput() override {
    Wake();
    const bool was_sent = Await(0).ok() && closed_;
    if (upload_ && !was_sent) upload_->Cancel();
  }

  using arrow::io::OutputStream::Write;
  Status Write(const void* data, int64_t size) override {
    Wake();
    for (std::string_view rest(static_cast<const char*>(data), size); status_.ok() && !rest.empty();) {
      // A full part waits for the next byte, so that the last part is never empty.
      if (position_ - sent_ == kPartBytes) status_ &= SendPart();
      const std::string_view taken = rest.substr(0, kPartBytes - (position_ - sent_));
      buffer_ += taken;
      position_ += std::ssize(taken);
      rest.remove_prefix(taken.size());
    }
    return status_;
  }

  /// A store takes no small part, so what does not fit the budget waits on the local disk.
  Status Flush() override {
    Wake();
    at_rest_ = std::ssize(buffer_);
    if ((budget_.flushed_bytes += at_rest_) <= kMostFlushedBytes || buffer_.empty()) return status_;
    Wake();
    return status_ &= Park();
  }

  Status Close() override {
    if (std::exchange(closed_, true) || !status_.ok()) return status_;
    Wake();
    status_ &= Finish();
    std::string().swap(buffer_);
    // Only a commit's outcome matters. A file that no commit names is removed with its write.
    status_ = Definite(status_);
    return status_;
  }

  bool closed() const override { return closed_; }
  Result<int64_t> Tell() const override { return position_; }

 private:
  void Wake() { budget_.flushed_bytes -= std::exchange(at_rest_, 0); }

  Status Park() {
    const std::scoped_lock lock(budget_.mutex);
    const std::string name = JoinPath(SpillFolder(), std::string(posix::kTemporaryPrefix) + RandomUuid());
    if (budget_.overflow.fd() < 0) {
      budget_.overflow = posix::File(open(name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
      if (budget_.overflow.fd() < 0) return Status::IOError(posix::LastError("create", name).message());
      unlink(name.c_str());
    }
    lseek(budget_.overflow.fd(), budget_.overflow_size, SEEK_SET);
    ARROW_RETURN_NOT_OK(posix::WriteAll(budget_.overflow, buffer_, name));
    parked_.push_back({budget_.overflow_size, std::ssize(buffer_)});
    budget_.overflow_size += std::ssize(buffer_);
    std::string().swap(buffer_);
    return Status::OK();
  }

  /// All that has been written and not sent.
  Result<std::string> TakeUnsent() {
    if (parked_.empty()) return std::exchange(buffer_, {});
    std::string bytes;
    bytes.reserve(position_ - sent_);
    for (const auto [offset, length] : std::exchange(parked_, {})) {
      bytes.resize(bytes.size() + length);
      if (pread(budget_.overflow.fd(), bytes.data() + bytes.size() - length, length, offset) != length) {
        return Status::IOError("cannot read back the temporary copy of ", path_);
      }
      fallocate(budget_.overflow.fd(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, offset, length);
    }
    bytes += std::exchange(buffer_, {});
    return bytes;
  }

  Status SendPart() {
    ARROW_ASSIGN_OR_RAISE(std::string bytes, TakeUnsent());
    if (!upload_) {
      ARROW_ASSIGN_OR_RAISE(upload_, storage_->StartUpload(path_));
    }
    ARROW_RETURN_NOT_OK(Await(upload_->is_parallel() ? kMostPartsInFlight - 1 : 0));
    const int64_t offset = std::exchange(sent_, position_);
    if (budget_.parts_in_flight >= kMostPartsInFlight) return upload_->Send(++parts_, offset, bytes);
    ++budget_.parts_in_flight;
    in_flight_.push_back(
        std::async(std::launch::async, [this, number = ++parts_, offset, part = std::move(bytes)]() mutable {
          Status status = upload_->Send(number, offset, part);
          std::string().swap(part);
          --budget_.parts_in_flight;
          return status;
        }));
    return Status::OK();
  }

  Status Await(size_t left) {
    for (; in_flight_.size() > left; in_flight_.pop_front()) status_ &= in_flight_.front().get();
    return status_;
  }

  Status Finish() {
    ARROW_ASSIGN_OR_RAISE(const std::string bytes, TakeUnsent());
    if (!upload_) return storage_->PutNew(path_, bytes);
    ARROW_RETURN_NOT_OK(Await(0));
    return upload_->Finish(++parts_, sent_, bytes);
  }

  const std::shared_ptr<RemoteStorage> storage_;
  OutputBudget& budget_;
  const std::string path_;
  std::unique_ptr<Upload> upload_;
  std::deque<std::future<Status>> in_flight_;
  std::vector<arrow::io::ReadRange> parked_;  ///< In the overflow file. They come before `buffer_`.
  std::string buffer_;
  int64_t at_rest_ = 0;
  int64_t position_ = 0;
  int64_t sent_ = 0;
  int parts_ = 0;
  bool closed_ = false;
  Status status_;  ///< The first failure sticks, so that a file with a hole is never finished.
};

}  // namespace

Result<std::shared_ptr<arrow::io::OutputStream>> RemoteStorage::Create(const std::string& path) {
  ARROW_RETURN_NOT_OK(KeyOf(path));
  return std::make_shared<RemoteOutput>(shared_from_this(), path);
}

}  // namespace cowl::remote
