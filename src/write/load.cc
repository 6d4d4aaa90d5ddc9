#include "write/load.h"

#include <algorithm>
#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <set>

#include <absl/container/flat_hash_map.h>
#include <arrow/array/array_binary.h>
#include <arrow/record_batch.h>

#include "base/parallel.h"
#include "storage/spill_file.h"
#include "write/base_writer.h"

namespace cowl {
namespace {

/// More would only make row groups a little larger.
constexpr int64_t kMostBufferedPerThread = 64 << 20;
/// With many partitions or buckets, less would send them to disk in crumbs.
constexpr int64_t kBufferedPerDestination = 2 << 20;
/// An open file holds its bloom filter and the storage's buffer, and a descriptor.
constexpr int64_t kBytesPerOpenFile = 8 << 20;
constexpr int64_t kMostOpenFiles = 256;

/// The data of some rows, followed by their record keys unless a column of the data holds just those.
struct Piece {
  BatchPtr rows;
  int key_column = 0;
};

struct SpilledPiece {
  Spilled rows;
  int key_column = 0;
};

/// Rows that wait to become a row group.
struct Buffer {
  void Add(Piece piece, int64_t size) {
    rows += piece.rows->num_rows();
    bytes += size;
    pieces.push_back(std::move(piece));
  }

  /// Whether all pieces have their keys in the same column.
  bool IsUniform() const {
    return std::ranges::count(pieces, pieces.front().key_column, &Piece::key_column) == std::ssize(pieces);
  }

  /// One column of the data, or the keys.
  Result<ArrayPtr> Join(std::optional<int> column) const {
    arrow::ArrayVector parts;
    parts.reserve(pieces.size());
    for (const Piece& piece : pieces) parts.push_back(piece.rows->column(column.value_or(piece.key_column)));
    return Concat(parts, parts.front()->type());
  }

  std::vector<Piece> pieces;
  int64_t rows = 0;
  int64_t bytes = 0;
};

/// A partition, or one bucket of it.
struct Destination {
  Destination(WriteJob& job, const std::string& path, std::string file_id)
      : partition(path), writer(job, path, std::move(file_id)) {}

  std::string partition;
  // Under the loader's mutex.
  Buffer buffer;
  std::vector<SpilledPiece> spilled;
  bool has_opened = false;
  int64_t fed_at = 0;  ///< How many bytes the loader had taken when it last got some.

  std::mutex writing;
  BaseWriter writer;
  std::vector<WrittenFile> files;
};

/// A buffer that must leave memory.
struct Due {
  Destination* destination = nullptr;
  Buffer buffer;
  bool spills = false;
  Destination* idle = nullptr;  ///< To be finished first, to make room.
};

/// Only so many destinations are written as their rows arrive. The rest, and rows that are too few for a row
/// group, wait on disk until the input ends.
class Loader {
 public:
  Loader(WriteJob& job, std::vector<InputRows> head, NextRows next, const BucketIndex* buckets)
      : job_(job),
        head_(std::make_move_iterator(head.begin()), std::make_move_iterator(head.end())),
        next_(std::move(next)),
        buckets_(buckets),
        budget_(
            std::min(BufferBudget(job.context()), kMostBufferedPerThread * job.context().options.threads)),
        most_open_(std::clamp<int64_t>(BufferBudget(job.context()) / kBytesPerOpenFile, 1, kMostOpenFiles)),
        spill_file_(job.context()) {}

  Result<Loaded> Run() {
    const Context& context = job_.context();
    const int threads = context.options.threads;
    ARROW_RETURN_NOT_OK(ParallelFor(threads, threads, [&](size_t) {
      const Status status = Guarded([&] { return Work(); });
      if (!status.ok()) failed_ = true;
      return status;
    }));
    std::vector<Destination*> all;
    all.reserve(destinations_.size());
    for (auto& [place, destination] : destinations_) all.push_back(&destination);
    std::set<std::string> partitions;
    for (const Destination* each : all) partitions.insert(each->partition);
    ARROW_RETURN_NOT_OK(job_.transaction().PreparePartitions({partitions.begin(), partitions.end()}));
    const int inner = std::max(1, threads / std::max(1, static_cast<int>(all.size())));
    ARROW_RETURN_NOT_OK(
        context.Run("writing files", all.size(), [&](size_t i) { return Finish(*all[i], inner); }));
    Loaded loaded{.dropped = dropped_};
    for (Destination* each : all) std::ranges::move(each->files, std::back_inserter(loaded.files));
    return loaded;
  }

 private:
  Result<std::optional<InputRows>> Next() {
    {
      const std::scoped_lock lock(mutex_);
      if (!head_.empty()) {
        std::optional<InputRows> rows = std::move(head_.front());
        head_.pop_front();
        return rows;
      }
    }
    return next_();
  }

  /// One batch spread over thousands of destinations gives each a piece whose arrays outweigh its rows, so
  /// then several are joined first.
  Result<std::optional<InputRows>> NextToDistribute() {
    constexpr int64_t kRowsPerPiece = 256;
    std::unique_lock lock(mutex_);
    const int64_t wanted_rows = kRowsPerPiece * std::ssize(destinations_);
    const int64_t most_bytes = std::min(kMostBufferedPerThread, budget_ / 4 / job_.context().options.threads);
    lock.unlock();
    std::vector<InputRows> parts;
    for (int64_t rows = 0, bytes = 0; parts.empty() || (rows < wanted_rows && bytes < most_bytes);) {
      ARROW_ASSIGN_OR_RAISE(std::optional<InputRows> part, Next());
      if (!part) break;
      rows += part->size();
      bytes += SizeInBytes(*part->data);
      parts.push_back(std::move(*part));
    }
    if (parts.empty()) return std::nullopt;
    if (parts.size() == 1) return std::move(parts.front());
    return InputRows::Join(std::move(parts));
  }

  Status Work() {
    while (!failed_) {
      ARROW_ASSIGN_OR_RAISE(std::optional<InputRows> rows, NextToDistribute());
      if (!rows) break;
      ARROW_RETURN_NOT_OK(Distribute(*rows));
      rows.reset();
      for (Due due = TakeDue(); due.destination != nullptr; due = TakeDue()) {
        if (due.idle != nullptr) ARROW_RETURN_NOT_OK(Finish(*due.idle, 1));
        ARROW_RETURN_NOT_OK(due.spills ? Spill(*due.destination, std::move(due.buffer))
                                       : Write(*due.destination, std::exchange(due.buffer, {}), 1));
      }
    }
    return Status::OK();
  }

  Status Distribute(const InputRows& rows) {
    std::vector<int32_t> bucket_of;
    if (buckets_ != nullptr) {
      ARROW_ASSIGN_OR_RAISE(bucket_of, buckets_->Buckets(*rows.keys));
    }
    struct Share {
      int32_t partition;
      int32_t bucket;
      std::vector<int64_t> rows;
      arrow::ArrayVector columns;
    };
    std::vector<Share> shares;
    const int64_t bucket_count = bucket_of.empty() ? 1 : std::ranges::max(bucket_of) + 1;
    absl::flat_hash_map<int64_t, size_t> share_of;
    for (int64_t row = 0; row < rows.size(); ++row) {
      if (rows.intents[row].kind.deletes) {
        ++dropped_;
        continue;
      }
      const int32_t partition = rows.partitions.of_row[row];
      const int32_t bucket = bucket_of.empty() ? -1 : bucket_of[row];
      const auto [slot, is_new] = share_of.try_emplace((partition * bucket_count) + bucket, shares.size());
      if (is_new) shares.push_back({partition, bucket});
      shares[slot->second].rows.push_back(row);
    }
    // A column at a time, which then stays in the cache.
    arrow::ArrayVector columns = rows.data->columns();
    SchemaPtr schema = rows.data->schema();
    int key_column = rows.KeyColumn();
    if (key_column < 0) {
      key_column = schema->num_fields();
      columns.push_back(rows.keys);
      ARROW_ASSIGN_OR_RAISE(schema, schema->AddField(key_column, arrow::field("", arrow::utf8())));
    }
    for (const ArrayPtr& values : columns) {
      for (Share& share : shares) {
        ARROW_ASSIGN_OR_RAISE(share.columns.emplace_back(),
                              std::ssize(share.rows) == rows.size() ? values : TakeRows(values, share.rows));
      }
    }
    for (Share& share : shares) {
      Add(rows.partitions.paths[share.partition], share.bucket,
          {arrow::RecordBatch::Make(schema, std::ssize(share.rows), std::move(share.columns)), key_column});
    }
    return Status::OK();
  }

  void Add(const std::string& partition, int32_t bucket, Piece piece) {
    constexpr int64_t kArrayOverhead = 400;
    const int64_t bytes = SizeInBytes(*piece.rows) + (kArrayOverhead * piece.rows->num_columns());
    const std::scoped_lock lock(mutex_);
    auto found = destinations_.find({partition, bucket});
    if (found == destinations_.end()) {
      found = destinations_
                  .try_emplace({partition, bucket}, job_, partition,
                               bucket < 0 ? "" : BucketIndex::NewFileId(bucket))
                  .first;
      budget_ = std::max(budget_, std::min(BufferBudget(job_.context()),
                                           kBufferedPerDestination * std::ssize(destinations_)));
    }
    Buffer& buffer = found->second.buffer;
    const bool was_full = IsFull(buffer);
    buffer.Add(std::move(piece), bytes);
    buffered_ += bytes;
    found->second.fed_at = taken_ += bytes;
    if (!was_full && IsFull(buffer)) full_.push_back(&found->second);
  }

  /// With room to spare, so that one more piece rarely makes two half-sized row groups.
  bool IsFull(const Buffer& buffer) const {
    return buffer.rows >= WriteJob::kRowGroupRows / 8 * 7 || buffer.bytes >= job_.row_group_bytes() / 8 * 7;
  }

  /// A full buffer or, if there is too much in all, the largest. No destination if neither.
  Due TakeDue() {
    const std::scoped_lock lock(mutex_);
    Due due;
    if (!full_.empty()) {
      due.destination = full_.front();
      full_.pop_front();
    } else if (buffered_ > budget_) {
      due.destination = &std::ranges::max_element(destinations_, {}, [](const auto& each) {
                           return each.second.buffer.bytes;
                         })->second;
    } else {
      return due;
    }
    due.buffer = TakeBuffer(*due.destination);
    const bool is_sizable = IsFull(due.buffer) || due.buffer.bytes >= job_.row_group_bytes() / 8;
    if (is_sizable && !due.destination->has_opened) TryOpening(due);
    due.spills = !is_sizable || std::find(open_.begin(), open_.end(), due.destination) == open_.end();
    return due;
  }

  Buffer TakeBuffer(Destination& destination) {
    buffered_ -= destination.buffer.bytes;
    return std::exchange(destination.buffer, {});
  }

  /// Input that comes partition by partition leaves the earlier ones idle. One that is finished early does
  /// not open again, so it gets at most one file too many. A bucket may have only one.
  void TryOpening(Due& due) {
    if (std::ssize(open_) == most_open_) {
      const auto idle = std::find_if(open_.begin(), open_.end(), [&](const Destination* each) {
        return taken_ - each->fed_at > budget_;
      });
      if (idle == open_.end() || buckets_ != nullptr) return;
      due.idle = *idle;
      open_.erase(idle);
    }
    due.destination->has_opened = true;
    open_.push_back(due.destination);
  }

  Status Spill(Destination& destination, Buffer buffer) {
    if (buffer.pieces.empty()) return Status::OK();
    if (buffer.IsUniform()) {
      std::vector<BatchPtr> batches;
      batches.reserve(buffer.pieces.size());
      for (Piece& piece : buffer.pieces) batches.push_back(std::move(piece.rows));
      buffer.pieces.resize(1);
      ARROW_ASSIGN_OR_RAISE(buffer.pieces.front().rows, Concat(batches, batches.front()->schema()));
    }
    for (const Piece& piece : buffer.pieces) {
      ARROW_ASSIGN_OR_RAISE(Spilled spilled, spill_file_.Write(*piece.rows));
      const std::scoped_lock lock(mutex_);
      destination.spilled.push_back({std::move(spilled), piece.key_column});
    }
    return Status::OK();
  }

  /// Writes all that waits, and closes the file.
  Status Finish(Destination& destination, int threads) {
    std::unique_lock lock(mutex_);
    const std::vector<SpilledPiece> spilled = std::exchange(destination.spilled, {});
    const Buffer last = TakeBuffer(destination);
    lock.unlock();
    Buffer buffer;
    for (const auto& [stored, key_column] : spilled) {
      ARROW_ASSIGN_OR_RAISE(BatchPtr rows, spill_file_.Read(stored));
      spill_file_.Discard(stored);
      buffer.Add({std::move(rows), key_column}, stored.bytes);
      if (IsFull(buffer)) ARROW_RETURN_NOT_OK(Write(destination, std::exchange(buffer, {}), threads));
    }
    for (const Piece& piece : last.pieces) buffer.Add(piece, 0);
    buffer.bytes += last.bytes;
    ARROW_RETURN_NOT_OK(Write(destination, std::exchange(buffer, {}), threads));
    const std::scoped_lock writing(destination.writing);
    ARROW_ASSIGN_OR_RAISE(auto files, destination.writer.Finish());
    std::move(files.begin(), files.end(), std::back_inserter(destination.files));
    return Status::OK();
  }

  Status Write(Destination& destination, const Buffer& buffer, int threads) {
    if (buffer.pieces.empty()) return Status::OK();
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr all_keys, buffer.Join(std::nullopt));
    const int twin = buffer.IsUniform() ? kMetaColumnCount + buffer.pieces.front().key_column : kRecordKey;
    // Each column is joined just before it is encoded, and so is still in the cache.
    const RowSetPtr rows =
        MakeRows(job_.snapshot().schema.stored, buffer.rows, [&](int column) -> Result<ArrayPtr> {
          if (column == kRecordKey || column == twin) return all_keys;
          return column < kMetaColumnCount ? nullptr : buffer.Join(column - kMetaColumnCount);
        });
    for (const auto& group : job_.Cut(job_.Stamp(rows, destination.partition), buffer.bytes)) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr keys, group->Column(kRecordKey));
      ARROW_ASSIGN_OR_RAISE(EncodedRows encoded,
                            job_.Encode(*group, destination.partition, /*all_stamped=*/true, threads));
      const std::scoped_lock lock(destination.writing);
      ARROW_RETURN_NOT_OK(destination.writer.Insert(std::move(encoded), AsStrings(keys)));
    }
    return Status::OK();
  }

  WriteJob& job_;
  std::deque<InputRows> head_;
  NextRows next_;
  const BucketIndex* buckets_;
  int64_t budget_;
  int64_t most_open_;
  SpillFile spill_file_;
  std::atomic<bool> failed_ = false;
  std::atomic<int64_t> dropped_ = 0;

  std::mutex mutex_;
  std::map<std::pair<std::string, int32_t>, Destination> destinations_;
  std::deque<Destination*> full_;
  std::vector<Destination*> open_;
  int64_t buffered_ = 0;
  int64_t taken_ = 0;
};

}  // namespace

Result<Loaded> Load(WriteJob& job, std::vector<InputRows> head, InputReader& input,
                    const BucketIndex* buckets) {
  return Loader(job, std::move(head), [&] { return input.Next(); }, buckets).Run();
}

Result<Loaded> Load(WriteJob& job, NextRows next, const BucketIndex* buckets) {
  return Loader(job, {}, std::move(next), buckets).Run();
}

}  // namespace cowl
