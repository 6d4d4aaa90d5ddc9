// Reading a file in a store, where a request costs as much as a megabyte: small reads are widened, announced
// ones are merged, and large ones are split and run side by side.

#include <algorithm>
#include <cstring>
#include <deque>
#include <future>

#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>

#include "base/errors.h"
#include "base/parallel.h"
#include "storage/remote/remote_storage.h"

namespace cowl::remote {
namespace {

using Bytes = std::shared_ptr<arrow::Buffer>;

/// The first request takes this much: most logs and timeline files whole.
constexpr int64_t kPeekBytes = 256 << 10;
/// A base file's footer holds its bloom filter, at five bytes for a key.
constexpr int64_t kParquetPeekBytes = 1 << 20;
constexpr int64_t kLeastRead = 64 << 10;
constexpr int64_t kRequestBytes = 8 << 20;
/// Ranges that lie no further apart share a request.
constexpr int64_t kWidestGap = 512 << 10;
/// The most that a file keeps of what has been fetched and not yet asked for.
constexpr int64_t kMostKept = 32 << 20;
constexpr size_t kMostGuesses = 3;

class RemoteInput final : public arrow::io::RandomAccessFile {
 public:
  RemoteInput(std::shared_ptr<RemoteStorage> storage, std::string path, Piece first)
      : storage_(std::move(storage)),
        path_(std::move(path)),
        version_(std::move(first.version)),
        size_(first.file_size),
        first_offset_(first.offset),
        first_(arrow::Buffer::FromString(std::move(first.bytes))) {}

  Result<int64_t> GetSize() override { return size_; }

  using RandomAccessFile::ReadAt;
  Result<Bytes> ReadAt(int64_t offset, int64_t length) override {
    if (offset < 0 || length < 0 || offset > size_) return Corrupt(path_, " has no offset ", offset);
    length = std::min(length, size_ - offset);
    if (length == 0) return arrow::SliceBuffer(first_, 0, 0);
    if (offset >= first_offset_ && offset + length <= first_offset_ + first_->size()) {
      return arrow::SliceBuffer(first_, offset - first_offset_, length);
    }
    std::optional<Extent> extent = Find(offset, length);
    if (!extent) {
      const int64_t wider = Widen(offset, length);
      if (wider == length) return Download(offset, length);
      std::promise<Result<Bytes>> promise;
      extent = Extent{offset, wider, promise.get_future().share()};
      promise.set_value(Download(offset, wider));
      if (extent->bytes.get().ok()) Keep(*extent);
    }
    ARROW_ASSIGN_OR_RAISE(const Bytes bytes, Result<Bytes>(extent->bytes.get()));
    return arrow::SliceBuffer(bytes, offset - extent->offset, length);
  }

  Result<int64_t> ReadAt(int64_t offset, int64_t length, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const Bytes bytes, ReadAt(offset, length));
    std::memcpy(out, bytes->data(), bytes->size());
    return bytes->size();
  }

  /// Returns when the ranges have arrived. Other threads that want them meanwhile wait, and ask for nothing.
  Status WillNeed(const std::vector<arrow::io::ReadRange>& ranges) override {
    std::vector<Extent> extents = Coalesce(ranges);
    std::vector<std::promise<Result<Bytes>>> promises(extents.size());
    for (size_t i = 0; i < extents.size(); ++i) {
      extents[i].bytes = promises[i].get_future().share();
      Keep(extents[i]);
    }
    return ParallelFor(kParallelRequests, extents.size(), [&](size_t i) {
      promises[i].set_value(Download(extents[i].offset, extents[i].length));
      return Status::OK();
    });
  }

  Result<Bytes> Read(int64_t length) override {
    ARROW_ASSIGN_OR_RAISE(Bytes bytes, ReadAt(position_, length));
    position_ += bytes->size();
    return bytes;
  }
  Result<int64_t> Read(int64_t length, void* out) override {
    ARROW_ASSIGN_OR_RAISE(const int64_t count, ReadAt(position_, length, out));
    position_ += count;
    return count;
  }
  Status Seek(int64_t position) override {
    position_ = position;
    return Status::OK();
  }
  Result<int64_t> Tell() const override { return position_; }
  Status Close() override {
    closed_ = true;
    return Status::OK();
  }
  bool closed() const override { return closed_; }

 private:
  struct Extent {
    int64_t offset = 0;
    int64_t length = 0;
    std::shared_future<Result<Bytes>> bytes;
    int64_t unread = 0;  ///< Of the announced bytes. 0 for a guess, which stays until newer ones come.
  };

  std::vector<Extent> Coalesce(std::vector<arrow::io::ReadRange> ranges) const {
    std::sort(ranges.begin(), ranges.end(), [](const auto& a, const auto& b) { return a.offset < b.offset; });
    std::vector<Extent> extents;
    int64_t total = 0;
    int64_t end = 0;
    for (const auto [offset, length] : ranges) {
      // A long range is split when it is read, and gains nothing here.
      if (offset < end || length <= 0 || length > std::min(kRequestBytes, size_ - offset)) continue;
      if (offset >= first_offset_ && offset + length <= first_offset_ + first_->size()) continue;
      const bool joins = !extents.empty() && offset - end <= kWidestGap &&
                         offset + length - extents.back().offset <= kRequestBytes;
      total += joins ? offset + length - end : length;
      if (total > kMostKept / 2) break;
      if (!joins) extents.push_back({.offset = offset});
      end = offset + length;
      extents.back().length = end - extents.back().offset;
      extents.back().unread += length;
    }
    return extents;
  }

  std::optional<Extent> Find(int64_t offset, int64_t length) {
    const std::scoped_lock lock(mutex_);
    for (auto it = kept_.begin(); it != kept_.end(); ++it) {
      if (offset < it->offset || offset + length > it->offset + it->length) continue;
      Extent found = *it;
      if (it->unread > 0 && (it->unread -= length) <= 0) kept_.erase(it);
      return found;
    }
    return std::nullopt;
  }

  /// How much to fetch for a read. It doubles for as long as each begins about where the last fetch ended.
  int64_t Widen(int64_t offset, int64_t length) {
    const std::scoped_lock lock(mutex_);
    const bool goes_on = offset <= last_end_ + kLeastRead && offset + length > last_end_;
    window_ = goes_on ? std::min(2 * std::max(window_, length), kRequestBytes) : kLeastRead;
    length = std::min(std::max(length, window_), size_ - offset);
    last_end_ = offset + length;
    return length;
  }

  void Keep(const Extent& extent) {
    const std::scoped_lock lock(mutex_);
    kept_.push_back(extent);
    const auto is_guess = [](const Extent& one) { return one.unread == 0; };
    if (std::cmp_greater(std::count_if(kept_.begin(), kept_.end(), is_guess), kMostGuesses)) {
      kept_.erase(std::find_if(kept_.begin(), kept_.end(), is_guess));
    }
    int64_t total = 0;
    for (const Extent& one : kept_) total += one.length;
    for (; total > kMostKept; kept_.pop_front()) total -= kept_.front().length;
  }

  Result<Bytes> Download(int64_t offset, int64_t length) const {
    if (length <= kRequestBytes) {
      Result<Piece> fetched = storage_->FetchRange(path_, offset, length);
      // A reader takes an error without a kind for damage.
      if (!fetched.ok()) return MakeError(KindOf(fetched.status()), fetched.status().message());
      Piece& piece = *fetched;
      if (piece.version != version_ || piece.offset != offset || std::ssize(piece.bytes) != length) {
        return MakeError(ErrorKind::kIo, path_ + " changed while it was being read");
      }
      return arrow::Buffer::FromString(std::move(piece.bytes));
    }
    ARROW_ASSIGN_OR_RAISE(Bytes whole, arrow::AllocateBuffer(length));
    constexpr int64_t kStep = kRequestBytes / 2;
    ARROW_RETURN_NOT_OK(
        ParallelFor(kParallelRequests / 2, (length + kStep - 1) / kStep, [&](size_t i) -> Status {
          const int64_t start = static_cast<int64_t>(i) * kStep;
          ARROW_ASSIGN_OR_RAISE(const Bytes part, Download(offset + start, std::min(kStep, length - start)));
          std::memcpy(whole->mutable_data() + start, part->data(), part->size());
          return Status::OK();
        }));
    return whole;
  }

  const std::shared_ptr<RemoteStorage> storage_;
  const std::string path_;
  const std::string version_;
  const int64_t size_;
  const int64_t first_offset_;
  const Bytes first_;
  int64_t position_ = 0;
  bool closed_ = false;

  std::mutex mutex_;
  std::deque<Extent> kept_;  ///< The oldest first.
  int64_t window_ = kLeastRead;
  int64_t last_end_ = -2 * kLeastRead;
};

}  // namespace

Result<std::shared_ptr<arrow::io::RandomAccessFile>> RemoteStorage::Open(const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(Piece first, Peek(path, path.ends_with(".parquet") ? kParquetPeekBytes : kPeekBytes));
  return std::make_shared<RemoteInput>(shared_from_this(), path, std::move(first));
}

}  // namespace cowl::remote
