#include <atomic>
#include <cmath>

#include <arrow/chunked_array.h>
#include <arrow/io/interfaces.h>
#include <arrow/scalar.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/schema.h>

#include "base/errors.h"
#include "base/parallel.h"
#include "format/parquet.h"
#include "format/parquet_chunk.h"
#include "format/parquet_decoder.h"

namespace cowl {
namespace {

/// Runs a call into the Parquet library, which throws, and takes its complaints for damage.
Status Checked(const std::string& place, const std::function<Status()>& work) {
  const Status status = Guarded(work);
  // An error with a detail is the storage's, and no sign of damage.
  if (status.ok() || status.IsOutOfMemory() || status.detail()) return At(place, status);
  return Corrupt(place, " is damaged: ", status.message());
}

void CollectLeaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) CollectLeaves(child, leaves);
}

/// Node::Equals also compares the legacy annotation, which a local timestamp loses on its way through a
/// footer.
bool IsSameShape(const parquet::schema::Node& a, const parquet::schema::Node& b) {
  if (a.node_type() != b.node_type() || a.name() != b.name() || a.repetition() != b.repetition() ||
      !a.logical_type()->Equals(*b.logical_type())) {
    return false;
  }
  if (a.is_primitive()) {
    const auto& left = static_cast<const parquet::schema::PrimitiveNode&>(a);
    const auto& right = static_cast<const parquet::schema::PrimitiveNode&>(b);
    return left.physical_type() == right.physical_type() &&
           (left.physical_type() != parquet::Type::FIXED_LEN_BYTE_ARRAY ||
            left.type_length() == right.type_length());
  }
  const auto& left = static_cast<const parquet::schema::GroupNode&>(a);
  const auto& right = static_cast<const parquet::schema::GroupNode&>(b);
  if (left.field_count() != right.field_count()) return false;
  for (int i = 0; i < left.field_count(); ++i) {
    if (!IsSameShape(*left.field(i), *right.field(i))) return false;
  }
  return true;
}

class ParquetFile final : public BaseFile {
 public:
  ParquetFile(std::shared_ptr<arrow::io::RandomAccessFile> file, std::string path)
      : file_(std::move(file)), path_(std::move(path)) {}

  Status ReadFooter() {
    return Checked(path_, [&]() -> Status {
      properties_.set_page_checksum_verification(true);
      parquet::ArrowReaderProperties conversion(/*use_threads=*/false);
      conversion.set_pre_buffer(false);
      conversion.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
      ARROW_ASSIGN_OR_RAISE(reader_, parquet::arrow::FileReader::Make(
                                         arrow::default_memory_pool(),
                                         parquet::ParquetFileReader::Open(file_, properties_), conversion));
      footer_ = reader_->parquet_reader()->metadata();
      arrow::FieldVector fields;
      for (const auto& field : reader_->manifest().schema_fields) fields.push_back(field.field);
      schema_ = arrow::schema(std::move(fields));
      int64_t total = 0;
      for (int i = 0; i < footer_->num_row_groups(); ++i) {
        rows_.push_back(footer_->RowGroup(i)->num_rows());
        if (rows_.back() < 0 || rows_.back() > footer_->num_rows())
          return Status::Invalid("a row count is wrong");
        total += rows_.back();
      }
      return total == footer_->num_rows() ? Status::OK() : Status::Invalid("its row counts disagree");
    });
  }

  const SchemaPtr& schema() const override { return schema_; }
  int num_row_groups() const override { return static_cast<int>(rows_.size()); }
  int64_t num_rows(int row_group) const override { return rows_[row_group]; }

  Result<ArrayPtr> ReadColumn(int row_group, int column) const override {
    return Read(row_group, column, std::nullopt);
  }

  Result<ArrayPtr> ReadRows(int row_group, int column, std::span<const int64_t> rows) const override {
    if (std::ssize(rows) * kRowsPerSparseRow < rows_[row_group]) return Read(row_group, column, rows);
    return BaseFile::ReadRows(row_group, column, rows);
  }

  void Expect(const std::vector<int>& columns) override {
    expected_ = columns;
    reads_ = std::vector<std::atomic<int>>(rows_.size());
  }

  ColumnBounds Bounds(int row_group, int column) const override {
    const auto& field = reader_->manifest().schema_fields[column];
    ColumnBounds bounds{.value_count = rows_[row_group]};
    if (!field.is_leaf()) return bounds;
    const Status status = Guarded([&] {
      const auto statistics = footer_->RowGroup(row_group)->ColumnChunk(field.column_index)->statistics();
      if (!statistics) return Status::OK();
      if (statistics->HasNullCount()) bounds.null_count = statistics->null_count();
      if (!statistics->HasMinMax()) return Status::OK();
      return parquet::arrow::StatisticsAsScalars(*statistics, &bounds.min, &bounds.max);
    });
    if (!status.ok() || !bounds.min || !bounds.max || IsNan(*bounds.min) || IsNan(*bounds.max)) {
      bounds.min = bounds.max = nullptr;
    }
    return bounds;
  }

  std::optional<std::string_view> FooterEntry(std::string_view name) const override {
    const auto& entries = footer_->key_value_metadata();
    const int found = entries ? entries->FindKey(name) : -1;
    if (found < 0) return std::nullopt;
    return entries->value(found);
  }

  Result<std::optional<EncodedColumn>> Chunks(int row_group, int column, const parquet::schema::Node& shape,
                                              arrow::Compression::type compression) const {
    std::optional<EncodedColumn> encoded;
    if (!IsSameShape(*footer_->schema()->group_node()->field(column), shape)) return encoded;
    ARROW_RETURN_NOT_OK(Checked(Place(row_group, column), [&]() -> Status {
      ARROW_RETURN_NOT_OK(ReadAhead(row_group, column));
      const auto group = footer_->RowGroup(row_group);
      EncodedColumn copy;
      for (const int leaf : Leaves(column)) {
        const auto stored = group->ColumnChunk(leaf);
        if (stored->compression() != compression || stored->encoding_stats().empty()) return Status::OK();
        ARROW_ASSIGN_OR_RAISE(ParquetChunk chunk, ReadChunk(*stored));
        copy.bytes += chunk.bytes->size();
        copy.chunks.push_back(std::make_shared<ParquetChunk>(std::move(chunk)));
      }
      encoded = std::move(copy);
      return Status::OK();
    }));
    return encoded;
  }

 private:
  /// Denser rows than one in this many are faster to take from the whole column.
  static constexpr int64_t kRowsPerSparseRow = 16;

  Result<ArrayPtr> Read(int row_group, int column, std::optional<std::span<const int64_t>> rows) const {
    ArrayPtr values;
    ARROW_RETURN_NOT_OK(Checked(Place(row_group, column), [&]() -> Status {
      ARROW_RETURN_NOT_OK(ReadAhead(row_group, column));
      if (const auto& field = reader_->manifest().schema_fields[column]; field.is_leaf()) {
        ARROW_ASSIGN_OR_RAISE(values, DecodeLeaf(row_group, field, rows));
        if (values) return Status::OK();
      }
      std::shared_ptr<arrow::ChunkedArray> pieces;
      ARROW_RETURN_NOT_OK(reader_->RowGroup(row_group)->Column(column)->Read(&pieces));
      if (pieces->length() != rows_[row_group]) {
        return Status::Invalid("it has ", pieces->length(), " of ", rows_[row_group], " rows");
      }
      ARROW_ASSIGN_OR_RAISE(values, Concat(pieces->chunks(), pieces->type()));
      return rows ? TakeRows(values, *rows).Value(&values) : Status::OK();
    }));
    return values;
  }

  Result<ArrayPtr> DecodeLeaf(int row_group, const parquet::arrow::SchemaField& field,
                              std::optional<std::span<const int64_t>> rows) const {
    const parquet::ColumnDescriptor& leaf = *footer_->schema()->Column(field.column_index);
    const auto stored = footer_->RowGroup(row_group)->ColumnChunk(field.column_index);
    ARROW_ASSIGN_OR_RAISE(PageReader pages,
                          PageReader::Open(file_, *stored, stored->total_compressed_size()));
    const auto decoder =
        FlatDecoder::Make(std::move(pages), leaf, field.field->type(), rows_[row_group], rows);
    if (!decoder) return nullptr;
    return decoder->Next(rows_[row_group]);
  }

  /// Announces a row group's expected chunks at its second read. The first is often a filter's, and the last.
  Status ReadAhead(int row_group, int column) const {
    if (reads_.empty()) return Status::OK();
    int first = 0;
    if (reads_[row_group].compare_exchange_strong(first, column + 1)) return Status::OK();
    if (first < 0 || !reads_[row_group].compare_exchange_strong(first, -1)) return Status::OK();
    const auto group = footer_->RowGroup(row_group);
    std::vector<arrow::io::ReadRange> ranges;
    for (const int expected : expected_) {
      if (expected == first - 1) continue;
      for (const int leaf : Leaves(expected)) {
        const auto chunk = group->ColumnChunk(leaf);
        ranges.push_back({StartOf(*chunk), chunk->total_compressed_size()});
      }
    }
    return file_->WillNeed(ranges);
  }

  std::vector<int> Leaves(int column) const {
    std::vector<int> leaves;
    CollectLeaves(reader_->manifest().schema_fields[column], leaves);
    return leaves;
  }

  std::string Place(int row_group, int column) const {
    return path_ + " (column " + schema_->field(column)->name() + ", row group " + std::to_string(row_group) +
           ")";
  }

  Result<BufferPtr> ReadPages(const parquet::ColumnChunkMetaData& stored) const {
    const int64_t start = StartOf(stored);
    ARROW_ASSIGN_OR_RAISE(const int64_t size, file_->GetSize());
    if (start < 0 || stored.total_compressed_size() > size - start) {
      return Status::Invalid("the pages at offset ", start, " run past the end");
    }
    return file_->ReadAt(start, stored.total_compressed_size());
  }

  Result<ParquetChunk> ReadChunk(const parquet::ColumnChunkMetaData& stored) const {
    const int64_t start = StartOf(stored);
    ParquetChunk chunk{.num_values = stored.num_values(),
                       .uncompressed_size = stored.total_uncompressed_size(),
                       .data_offset = stored.data_page_offset() - start};
    ARROW_ASSIGN_OR_RAISE(chunk.bytes, ReadPages(stored));
    for (const auto& pages : stored.encoding_stats()) {
      auto& counts =
          pages.page_type == parquet::PageType::DICTIONARY_PAGE ? chunk.dictionary_pages : chunk.data_pages;
      counts[pages.encoding] += pages.count;
    }
    if (const auto statistics = stored.statistics()) {
      chunk.statistics = statistics->Encode();
      chunk.statistics.set_is_signed(statistics->descr()->sort_order() == parquet::SortOrder::SIGNED);
    }
    return chunk;
  }

  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::string path_;
  parquet::ReaderProperties properties_;
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  SchemaPtr schema_;
  std::vector<int64_t> rows_;
  std::vector<int> expected_;
  /// For each row group: 0 before any read, then 1 + the first column read, then -1.
  mutable std::vector<std::atomic<int>> reads_;
};

}  // namespace

Result<std::shared_ptr<BaseFile>> OpenParquetFile(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                                  const std::string& path) {
  auto opened = std::make_shared<ParquetFile>(std::move(file), path);
  ARROW_RETURN_NOT_OK(opened->ReadFooter());
  return opened;
}

Result<std::optional<EncodedColumn>> ReadChunks(const BaseFile& file, int row_group, int column,
                                                const parquet::schema::Node& shape,
                                                arrow::Compression::type compression) {
  const auto* parquet_file = dynamic_cast<const ParquetFile*>(&file);
  if (parquet_file == nullptr) return std::optional<EncodedColumn>();
  return parquet_file->Chunks(row_group, column, shape, compression);
}

}  // namespace cowl
