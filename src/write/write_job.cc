#include "write/write_job.h"

#include <algorithm>
#include <charconv>
#include <limits>

#include <arrow/array/array_binary.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/chunked_array.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/parallel.h"
#include "base/short_copy.h"
#include "format/avro_schema.h"
#include "storage/memory.h"
#include "storage/spill_file.h"

namespace cowl {
namespace {

constexpr int64_t kMostRowGroupBytes = 32 << 20;
/// No memory limit makes them smaller than this.
constexpr int64_t kLeastRowGroupBytes = 1 << 20;
constexpr int64_t kMostKeptKeyBytes = 64 << 20;
// What the footer takes for each column of a row group, and in its bloom filter for each key.
constexpr int64_t kFooterBytesPerChunk = 140;
constexpr int64_t kFooterBytesPerKey = 5;

/// `<prefix><number>` for `count` numbers from `first`, except where `given` has a value.
Result<ArrayPtr> Numbered(const std::string& prefix, int64_t first, int64_t count,
                          const arrow::StringArray* given) {
  constexpr size_t kDigits = 20;
  std::string text = prefix + std::to_string(first);
  size_t size = text.size();
  text.resize(prefix.size() + kDigits + kLooseBytes);
  const int64_t room = (count * std::ssize(prefix + std::to_string(first + count))) +
                       (given != nullptr ? given->total_values_length() : 0);
  if (room > std::numeric_limits<int32_t>::max())
    return Status::CapacityError("a column would hold more than 2 GiB");
  ARROW_ASSIGN_OR_RAISE(BufferPtr offsets, arrow::AllocateBuffer((count + 1) * 4));
  ARROW_ASSIGN_OR_RAISE(BufferPtr bytes, arrow::AllocateBuffer(room + int64_t{kLooseBytes}));
  auto* offset = offsets->mutable_data_as<int32_t>();
  char* const start = bytes->mutable_data_as<char>();
  char* next = start;
  *offset = 0;
  for (int64_t number = first; number < first + count; ++number) {
    // Only the last digit is put in for each, or the copy would wait for it.
    const int64_t digit = number % 10;
    if (digit == 0) size = std::to_chars(&text[prefix.size()], &text.back(), number).ptr - text.data();
    if (given != nullptr && given->IsValid(number - first)) {
      next = CopyShort(given->GetView(number - first), next);
    } else {
      next = CopyLoosely({text.data(), size}, &text.back(), next);
      next[-1] = static_cast<char>('0' + digit);
    }
    *++offset = static_cast<int32_t>(next - start);
  }
  return std::make_shared<arrow::StringArray>(count, std::move(offsets),
                                              arrow::SliceBuffer(std::move(bytes), 0, next - start));
}

}  // namespace

Result<FileLayout> LayoutOf(const Snapshot& snapshot, FileFormat format) {
  FileLayout layout{.format = format, .compression = snapshot.config().write.compression};
  ARROW_ASSIGN_OR_RAISE(layout.avro, AvroWithMetaColumns(snapshot.schema.avro));
  ARROW_ASSIGN_OR_RAISE(layout.schema, SchemaFromAvro(layout.avro));
  return layout;
}

Result<std::unique_ptr<WriteJob>> WriteJob::Make(std::unique_ptr<Transaction> transaction,
                                                 const Index* index) {
  auto job = std::make_unique<WriteJob>();
  job->transaction_ = std::move(transaction);
  const TableConfig& config = job->config();
  ARROW_ASSIGN_OR_RAISE(job->rules_, MergeRules::Make(job->snapshot()));
  ARROW_ASSIGN_OR_RAISE(FileLayout layout, LayoutOf(job->snapshot(), config.base_format));
  ARROW_ASSIGN_OR_RAISE(job->encoder_, FileEncoder::Make(std::move(layout)));
  job->wants_keys_ = NeedsKeyChanges(config) || (index != nullptr && index->WantsUpdates());
  job->parked_keys_ = std::make_shared<SpillFile>(job->context());
  return job;
}

Status WriteJob::KeepKeys(ArrayPtr keys, std::shared_ptr<arrow::ChunkedArray>& list) {
  BufferPtr held = AsStrings(keys)->value_data();
  while (held && held->parent()) held = held->parent();
  key_bytes_ += std::max(SizeInBytes(*keys), held ? held->size() : 0);
  if (key_bytes_ > std::min(BufferBudget(context()) / 4, kMostKeptKeyBytes)) {
    const SchemaPtr schema = arrow::schema({arrow::field("key", arrow::utf8())});
    ARROW_ASSIGN_OR_RAISE(const BatchPtr parked,
                          parked_keys_->Park(*arrow::RecordBatch::Make(schema, keys->length(), {keys})));
    keys = parked->column(0);
  }
  arrow::ArrayVector chunks = list ? list->chunks() : arrow::ArrayVector();
  chunks.push_back(std::move(keys));
  list = std::make_shared<arrow::ChunkedArray>(std::move(chunks));
  return Status::OK();
}

RowSetPtr WriteJob::Stamp(RowSetPtr rows, std::string partition, std::string file_name) {
  const int64_t count = rows->num_rows();
  const SchemaPtr schema = rows->schema();
  return MakeRows(schema, count,
                  [rows = std::move(rows), partition = std::move(partition), file_name = std::move(file_name),
                   time = transaction_->time(),
                   prefix = transaction_->time() + "_" + std::to_string(transaction_->task()) + "_",
                   first = sequence_.fetch_add(count), count](int column) -> Result<ArrayPtr> {
                    if (column == kCommitTime) return RepeatString(time, count);
                    if (column == kPartitionPath) return RepeatString(partition, count);
                    if (column == kFileName) return RepeatString(file_name, count);
                    if (column == kCommitSeqno) return Numbered(prefix, first, count, nullptr);
                    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, rows->Column(column));
                    rows->Forget(column);
                    if (column != kRecordKey || values->null_count() == 0) return values;
                    return Numbered(prefix, first, count, AsStrings(values).get());
                  });
}

int64_t WriteJob::row_group_bytes() const {
  const int64_t fitting = std::clamp(TaskBudget(context()) / 2, kLeastRowGroupBytes, kMostRowGroupBytes);
  // Files end between row groups, so those must be small beside a file.
  return std::clamp<int64_t>(config().write.max_file_bytes / 5, 1, fitting);
}

Result<std::vector<RowSetPtr>> WriteJob::Cut(const RowSetPtr& rows) const {
  if (rows->num_rows() == 0) return std::vector<RowSetPtr>();
  ARROW_ASSIGN_OR_RAISE(const BatchPtr data,
                        rows->ToBatch(ColumnRange(kMetaColumnCount, num_file_columns())));
  return Cut(rows, SizeInBytes(*data));
}

std::vector<RowSetPtr> WriteJob::Cut(const RowSetPtr& rows, int64_t bytes) const {
  const int64_t count = rows->num_rows();
  const int64_t pieces =
      std::min(count, 1 + std::max((count - 1) / kRowGroupRows, bytes / row_group_bytes()));
  std::vector<RowSetPtr> groups;
  groups.reserve(pieces);
  for (int64_t i = 0; i < pieces; ++i) {
    const int64_t begin = count * i / pieces;
    groups.push_back(SliceRows(rows, begin, (count * (i + 1) / pieces) - begin));
  }
  return groups;
}

Result<EncodedColumn> WriteJob::EncodeColumn(const RowSet& rows, int column) const {
  ARROW_ASSIGN_OR_RAISE(const auto stored, rows.Unchanged(column));
  if (stored) {
    ARROW_ASSIGN_OR_RAISE(auto copy,
                          encoder_->Copy(column, *stored->file, stored->row_group, stored->column));
    if (copy) return std::move(*copy);
  }
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, rows.Column(column));
  return encoder_->Encode(column, values);
}

Result<EncodedRows> WriteJob::Encode(const RowSet& rows, const std::string& partition, bool all_stamped,
                                     int threads) const {
  ARROW_RETURN_NOT_OK(context().CheckCancelled());
  const int64_t count = rows.num_rows();
  // Where the record keys are a column's own values, one encoding serves both.
  int twin = -1;
  if (const int key = rules_.key_column;
      key >= 0 && key < num_file_columns() && rows.schema()->field(key)->nullable()) {
    ARROW_ASSIGN_OR_RAISE(const auto stored, rows.Unchanged(kRecordKey));
    if (!stored) {
      ARROW_ASSIGN_OR_RAISE(const BatchPtr both, rows.ToBatch({kRecordKey, key}));
      if (both->column(0)->Equals(both->column(1))) twin = key;
    }
  }
  const auto encode = [&](int column) -> Result<EncodedColumn> {
    if (column == kFileName || column == twin) return EncodedColumn();
    if (column < kMetaColumnCount && !config().has_meta_columns) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr nulls, arrow::MakeArrayOfNull(arrow::utf8(), count));
      return encoder_->Encode(column, nulls);
    }
    if (column == kPartitionPath) return encoder_->EncodeRepeated(column, partition, count);
    if (column == kCommitTime && all_stamped)
      return encoder_->EncodeRepeated(column, transaction_->time(), count);
    return EncodeColumn(rows, column);
  };
  EncodedRows encoded{.num_rows = count, .columns = std::vector<EncodedColumn>(num_file_columns())};
  constexpr int64_t kRowsWorthThreads = 4096;
  ARROW_RETURN_NOT_OK(
      ParallelFor(count < kRowsWorthThreads ? 1 : threads, encoded.columns.size(), [&](size_t column) {
        const Status status = encode(static_cast<int>(column)).Value(&encoded.columns[column]);
        // So a row group is never all decoded at once, which matters for those as large as Spark's.
        rows.Forget(static_cast<int>(column));
        return status;
      }));
  if (twin >= 0) encoded.columns[twin] = encoded.columns[kRecordKey];
  encoded.bytes = count * kFooterBytesPerKey;
  for (const auto& column : encoded.columns) encoded.bytes += column.bytes + kFooterBytesPerChunk;
  return encoded;
}

}  // namespace cowl
