#include "format/parquet_stream.h"

#include <algorithm>

#include <arrow/array/array_base.h>
#include <arrow/chunked_array.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>

#include "format/parquet_decoder.h"

namespace cowl {
namespace {

/// Uses a FlatDecoder for as long as that copes, and Arrow's reader from then on.
class ColumnStream final : public ParquetColumnStream {
 public:
  ColumnStream(parquet::arrow::FileReader& reader, std::shared_ptr<arrow::io::RandomAccessFile> file,
               int column)
      : reader_(reader),
        file_(std::move(file)),
        footer_(reader.parquet_reader()->metadata()),
        column_(column),
        field_(reader.manifest().schema_fields[column]) {}

  Result<std::shared_ptr<arrow::ChunkedArray>> Next(int64_t count) override {
    if (!by_arrow_) {
      ARROW_ASSIGN_OR_RAISE(ArrayPtr values, field_.is_leaf() ? Decode(count) : Result<ArrayPtr>(nullptr));
      if (values) {
        given_ += count;
        return std::make_shared<arrow::ChunkedArray>(std::move(values));
      }
      decoder_.reset();
      rest_.reset();
      ARROW_RETURN_NOT_OK(reader_.GetColumn(column_, &by_arrow_));
      for (; given_ > 0; given_ -= count) ARROW_RETURN_NOT_OK(ReadByArrow(std::min(given_, count)));
    }
    return ReadByArrow(count);
  }

 private:
  static constexpr int64_t kWindowBytes = 128 << 10;

  Result<std::shared_ptr<arrow::ChunkedArray>> ReadByArrow(int64_t count) {
    std::shared_ptr<arrow::ChunkedArray> values;
    ARROW_RETURN_NOT_OK(by_arrow_->NextBatch(count, &values));
    if (values && values->length() == count) return values;
    return Status::Invalid("the column ", field_.field->name(), " has fewer rows than the footer counts");
  }

  /// Null where the decoder does not cope.
  Result<ArrayPtr> Decode(int64_t count) {
    arrow::ArrayVector pieces;
    for (int64_t wanted = count; wanted > 0; wanted -= pieces.back()->length()) {
      if (!rest_) {
        while (undecoded_ == 0 && next_group_ < footer_->num_row_groups())
          ARROW_RETURN_NOT_OK(OpenNextGroup());
        if (undecoded_ <= 0 || !decoder_) return nullptr;
        ARROW_ASSIGN_OR_RAISE(rest_, decoder_->Next(std::min(wanted, undecoded_)));
        if (!rest_) return nullptr;
        undecoded_ -= rest_->length();
      }
      pieces.push_back(rest_->Slice(0, wanted));
      rest_ = rest_->length() > wanted ? rest_->Slice(wanted) : nullptr;
    }
    return Concat(pieces, field_.field->type()).ValueOr(nullptr);
  }

  Status OpenNextGroup() {
    const auto group = footer_->RowGroup(next_group_++);
    ARROW_ASSIGN_OR_RAISE(PageReader pages,
                          PageReader::Open(file_, *group->ColumnChunk(field_.column_index), kWindowBytes));
    undecoded_ = group->num_rows();
    decoder_ = FlatDecoder::Make(std::move(pages), *footer_->schema()->Column(field_.column_index),
                                 field_.field->type(), undecoded_, std::nullopt);
    return Status::OK();
  }

  parquet::arrow::FileReader& reader_;
  std::shared_ptr<arrow::io::RandomAccessFile> file_;
  std::shared_ptr<parquet::FileMetaData> footer_;
  int column_;
  const parquet::arrow::SchemaField& field_;
  int64_t given_ = 0;

  int next_group_ = 0;
  std::unique_ptr<FlatDecoder> decoder_;
  int64_t undecoded_ = 0;  ///< Rows of the decoder's group.
  ArrayPtr rest_;          ///< Decoded, and not yet given.
  std::unique_ptr<parquet::arrow::ColumnReader> by_arrow_;
};

}  // namespace

std::unique_ptr<ParquetColumnStream> ParquetColumnStream::Make(
    parquet::arrow::FileReader& reader, std::shared_ptr<arrow::io::RandomAccessFile> file, int column) {
  return std::make_unique<ColumnStream>(reader, std::move(file), column);
}

}  // namespace cowl
