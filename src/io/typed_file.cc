#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>

#include <arrow/array/array_base.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>
#include <arrow/util/parallel.h>
#include <parquet/arrow/reader.h>
#include <parquet/metadata.h>
#include <parquet/properties.h>
#include <parquet/schema.h>

#include "base/errors.h"
#include "base/parallel.h"
#include "format/base_file.h"
#include "format/parquet_stream.h"
#include "io/file_reader.h"
#include "io/input_limits.h"

namespace cowl {
namespace {

class ParquetBatches final : public TypedBatches {
 public:
  Status Open(const FilePtr& file, const ReadRules& rules) {
    parquet::ReaderProperties pages;
    pages.set_page_checksum_verification(true);
    // With these two, memory does not follow the size of the row groups or of the file.
    pages.enable_buffered_stream();
    parquet::ArrowReaderProperties columns(/*use_threads=*/false);
    columns.set_pre_buffer(false);
    columns.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);

    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(file, pages));
    metadata_ = builder.raw_reader()->metadata();
    most_rows_ = RowsPerBatch(rules.batch_bytes);
    use_threads_ = rules.options.threads != 1;
    ARROW_ASSIGN_OR_RAISE(reader_, builder.properties(columns)->Build());
    ARROW_RETURN_NOT_OK(reader_->GetSchema(&schema_));
    stored_schema_ = schema_;
    for (int i = 0; i < schema_->num_fields(); ++i)
      columns_.push_back(ParquetColumnStream::Make(*reader_, file, i));
    int leaf = 0;
    schema_ = arrow::schema(WithInstants(schema_->fields(), leaf));
    return Status::OK();
  }

  SchemaPtr schema() const override { return schema_; }

  Result<BatchPtr> Read() override {
    BatchPtr batch;
    if (batches_) ARROW_RETURN_NOT_OK(batches_->ReadNext(&batch));
    if (!batch) ARROW_RETURN_NOT_OK(ReadMore().Value(&batch));
    if (!batch) return nullptr;
    arrow::ArrayVector columns = batch->columns();
    for (int i = 0; i < batch->num_columns(); ++i) {
      if (const TypePtr& type = schema_->field(i)->type(); !type->Equals(columns[i]->type())) {
        ARROW_ASSIGN_OR_RAISE(columns[i], columns[i]->View(type));
      }
    }
    return arrow::RecordBatch::Make(schema_, batch->num_rows(), std::move(columns));
  }

 private:
  /// Whole row groups where they fit, whose pages then need not be joined.
  int64_t NextCount() {
    int64_t count = 0;
    while (left_in_group_ > 0 || next_group_ < metadata_->num_row_groups()) {
      if (left_in_group_ <= 0) left_in_group_ = metadata_->RowGroup(next_group_++)->num_rows();
      if (count > 0 && count + left_in_group_ > most_rows_) break;
      const int64_t taken = std::clamp<int64_t>(left_in_group_, 0, most_rows_);
      count += taken;
      left_in_group_ -= taken;
    }
    return count;
  }

  Result<BatchPtr> ReadMore() {
    batches_.reset();
    const int64_t count = NextCount();
    rows_ += count;
    if (count == 0 && rows_ != metadata_->num_rows())
      return Corrupt("its footer counts ", metadata_->num_rows(), " rows");
    if (count == 0) return nullptr;
    arrow::ChunkedArrayVector columns(columns_.size());
    ARROW_RETURN_NOT_OK(arrow::internal::OptionalParallelFor(
        use_threads_ && count >= kRowsWorthThreads, static_cast<int>(columns.size()),
        [&](int i) { return Guarded([&] { return columns_[i]->Next(count).Value(&columns[i]); }); }));
    batches_.emplace(arrow::Table::Make(stored_schema_, std::move(columns), count));
    return batches_->Next();
  }

  int64_t RowsPerBatch(int64_t batch_bytes) const {
    int64_t widest_row = 1;
    for (int i = 0; i < metadata_->num_row_groups(); ++i) {
      const auto group = metadata_->RowGroup(i);
      widest_row = std::max(widest_row, group->total_byte_size() / std::max<int64_t>(group->num_rows(), 1));
    }
    return std::clamp<int64_t>(batch_bytes / widest_row, 1, 2 * kInputBatchRows);
  }

  /// Spark and Hive mean an instant by INT96, where Arrow sees a local time. `leaf` counts Parquet's columns.
  arrow::FieldVector WithInstants(arrow::FieldVector fields, int& leaf) const {
    for (FieldPtr& field : fields) {
      const TypePtr type = field->type();
      if (type->num_fields() == 0) {
        const bool is_int96 = leaf < metadata_->num_columns() &&
                              metadata_->schema()->Column(leaf)->physical_type() == parquet::Type::INT96;
        if (is_int96 && type->id() == arrow::Type::TIMESTAMP)
          field = field->WithType(arrow::timestamp(arrow::TimeUnit::MICRO, "UTC"));
        ++leaf;
        continue;
      }
      const arrow::FieldVector children = WithInstants(type->fields(), leaf);
      if (children == type->fields()) continue;
      if (type->id() == arrow::Type::STRUCT) field = field->WithType(arrow::struct_(children));
      if (type->id() == arrow::Type::LIST) field = field->WithType(arrow::list(children[0]));
      if (type->id() == arrow::Type::MAP)
        field = field->WithType(std::make_shared<arrow::MapType>(children[0]));
    }
    return fields;
  }

  static constexpr int64_t kRowsWorthThreads = 1024;

  std::shared_ptr<parquet::FileMetaData> metadata_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::vector<std::unique_ptr<ParquetColumnStream>> columns_;
  SchemaPtr stored_schema_;
  SchemaPtr schema_;
  int64_t most_rows_ = 0;
  bool use_threads_ = false;

  int next_group_ = 0;
  int64_t left_in_group_ = 0;
  int64_t rows_ = 0;
  std::optional<arrow::TableBatchReader> batches_;  ///< Several only where a column's text passes 2 GiB.
};

class ArrowBatches final : public TypedBatches {
 public:
  Status Open(const FilePtr& file, InputFormat format) {
    if (format == InputFormat::kArrowFile) return arrow::ipc::RecordBatchFileReader::Open(file).Value(&file_);
    // Arrow takes a stream that stops between two batches for a whole one, though its writer may have failed.
    constexpr std::string_view kEndMarker("\xFF\xFF\xFF\xFF\0\0\0\0", 8);
    ARROW_ASSIGN_OR_RAISE(const int64_t size, file->GetSize());
    ARROW_ASSIGN_OR_RAISE(const auto tail, file->ReadAt(std::max<int64_t>(size - 8, 0), 8));
    if (std::string_view(*tail) != kEndMarker) return Corrupt("the Arrow stream has no end marker");
    ARROW_ASSIGN_OR_RAISE(const auto stream, arrow::io::RandomAccessFile::GetStream(file, 0, size));
    return arrow::ipc::RecordBatchStreamReader::Open(stream).Value(&stream_);
  }

  SchemaPtr schema() const override { return file_ ? file_->schema() : stream_->schema(); }

  Result<BatchPtr> Read() override {
    if (file_ && next_ == file_->num_record_batches()) return nullptr;
    ARROW_ASSIGN_OR_RAISE(auto batch, file_ ? file_->ReadRecordBatch(next_++) : stream_->Next());
    // Nothing has checked the offsets in an Arrow file yet.
    if (batch) ARROW_RETURN_NOT_OK(batch->ValidateFull());
    return batch;
  }

 private:
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> file_;
  std::shared_ptr<arrow::ipc::RecordBatchStreamReader> stream_;
  int next_ = 0;
};

/// A stripe at a time.
class OrcBatches final : public TypedBatches {
 public:
  Status Open(const FilePtr& file) { return BaseFile::Open(file, "ORC", FileFormat::kOrc).Value(&file_); }

  SchemaPtr schema() const override { return file_->schema(); }

  Result<BatchPtr> Read() override {
    if (next_ == file_->num_row_groups()) return nullptr;
    arrow::ArrayVector columns;
    for (int i = 0; i < schema()->num_fields(); ++i) {
      ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), file_->ReadColumn(next_, i));
    }
    return arrow::RecordBatch::Make(schema(), file_->num_rows(next_++), std::move(columns));
  }

 private:
  std::shared_ptr<BaseFile> file_;
  int next_ = 0;
};

template <typename Batches, typename... Arguments>
Result<std::unique_ptr<TypedBatches>> Opened(const Arguments&... arguments) {
  auto batches = std::make_unique<Batches>();
  ARROW_RETURN_NOT_OK(batches->Open(arguments...));
  return batches;
}

Status Damaged(const std::string& name, const std::string& where, const Status& status) {
  // Only Cowl's own errors have a detail, so that one is the storage's.
  if (Is(status, ErrorKind::kUnsupported) || (status.detail() && Is(status, ErrorKind::kIo)))
    return At(name, status);
  return Corrupt(name, ": the file is damaged ", where, ": ", status.message());
}

Result<std::unique_ptr<TypedBatches>> OpenBatches(const Source& source, const ReadRules& rules) {
  ARROW_ASSIGN_OR_RAISE(const FilePtr file, source.Open());
  ARROW_ASSIGN_OR_RAISE(const int64_t size, file->GetSize());
  std::unique_ptr<TypedBatches> batches;
  const Status status = Guarded([&] {
    if (source.format() == InputFormat::kParquet) return Opened<ParquetBatches>(file, rules).Value(&batches);
    if (source.format() == InputFormat::kAvro)
      return OpenAvroBatches(file, rules.batch_bytes).Value(&batches);
    if (source.format() == InputFormat::kOrc) return Opened<OrcBatches>(file).Value(&batches);
    return Opened<ArrowBatches>(file, source.format()).Value(&batches);
  });
  if (!status.ok())
    return Damaged(source.name(), "or cut short at or before offset " + std::to_string(size), status);
  return batches;
}

class TypedFileReader final : public InputFileReader {
 public:
  TypedFileReader(std::string name, std::unique_ptr<TypedBatches> batches)
      : name_(std::move(name)), batches_(std::move(batches)) {}

  Result<BatchPtr> Next(std::vector<int64_t>& places) override {
    while (!current_ || taken_ == current_->num_rows()) {
      taken_ = 0;
      const Status status = Guarded([&] { return batches_->Read().Value(&current_); });
      if (!status.ok()) return Damaged(name_, "at or after row " + std::to_string(rows_ + 1), status);
      if (!current_) return nullptr;
    }
    BatchPtr batch = current_->Slice(taken_, kInputBatchRows);
    places.resize(batch->num_rows());
    std::iota(places.begin(), places.end(), rows_ + 1);
    taken_ += batch->num_rows();
    rows_ += batch->num_rows();
    return batch;
  }

 private:
  std::string name_;
  std::unique_ptr<TypedBatches> batches_;
  BatchPtr current_;
  int64_t taken_ = 0;  ///< Of current_.
  int64_t rows_ = 0;
};

}  // namespace

Result<SchemaPtr> ReadTypedSchema(const Source& source, const ReadRules& rules) {
  ARROW_ASSIGN_OR_RAISE(const auto batches, OpenBatches(source, rules));
  return batches->schema();
}

Result<InputFileReaderPtr> OpenTypedFile(const Source& source, const ReadRules& rules) {
  ARROW_ASSIGN_OR_RAISE(auto batches, OpenBatches(source, rules));
  return std::make_unique<TypedFileReader>(source.name(), std::move(batches));
}

}  // namespace cowl
