#include <arrow/array/array_base.h>
#include <arrow/io/memory.h>
#include <arrow/table.h>
#include <arrow/util/compression.h>
#include <arrow/util/key_value_metadata.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/file_writer.h>
#include <parquet/metadata.h>

#include "base/errors.h"
#include "base/parallel.h"
#include "format/parquet.h"
#include "format/parquet_chunk.h"

namespace cowl {
namespace {

constexpr std::string_view kParquetMagic = "PAR1";

/// Lays finished chunks end to end, and writes the footer that says where they are.
class ChunkAssembler final : public BaseFileWriter {
 public:
  ChunkAssembler(std::shared_ptr<arrow::io::OutputStream> out, const parquet::SchemaDescriptor& schema,
                 std::shared_ptr<parquet::WriterProperties> properties)
      : out_(std::move(out)), footer_(parquet::FileMetaDataBuilder::Make(&schema, std::move(properties))) {}

  Status WriteRowGroup(int64_t num_rows, const std::vector<EncodedColumn>& columns) override {
    return Guarded([&]() -> Status {
      parquet::RowGroupMetaDataBuilder* group = footer_->AppendRowGroup();
      group->set_num_rows(num_rows);
      int64_t uncompressed = 0;
      for (const auto& column : columns) {
        for (const auto& chunk : column.chunks) {
          parquet::ColumnChunkMetaDataBuilder* entry = group->NextColumnChunk();
          if (chunk->statistics.is_set()) entry->SetStatistics(chunk->statistics);
          entry->Finish(chunk->num_values, chunk->data_offset > 0 ? offset_ : 0, -1,
                        offset_ + chunk->data_offset, chunk->bytes->size(), chunk->uncompressed_size,
                        !chunk->dictionary_pages.empty(), false, chunk->dictionary_pages, chunk->data_pages);
          ARROW_RETURN_NOT_OK(out_->Write(chunk->bytes));
          offset_ += chunk->bytes->size();
          uncompressed += chunk->uncompressed_size;
        }
      }
      group->Finish(uncompressed);
      return Status::OK();
    });
  }

  Status Finish(const Settings& footer) override {
    return Guarded([&]() -> Status {
      auto entries = std::make_shared<arrow::KeyValueMetadata>();
      for (const auto& [name, value] : footer) entries->Append(name, value);
      parquet::WriteFileMetaData(*footer_->Finish(entries), out_.get());
      return Status::OK();
    });
  }

 private:
  std::shared_ptr<arrow::io::OutputStream> out_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  int64_t offset_ = kParquetMagic.size();
};

class ParquetEncoder final : public FileEncoder {
 public:
  ParquetEncoder(FileLayout layout, arrow::Compression::type compression)
      : FileEncoder(std::move(layout)),
        compression_(compression),
        // The defaults give what Spark's rewrites need: fixed-length decimals, and lists of "element".
        properties_(parquet::WriterProperties::Builder()
                        .compression(compression)
                        ->enable_page_checksum()
                        ->disable_write_page_index()
                        ->build()) {}

  Status MakeSchema() {
    return Guarded(
        [&] { return parquet::arrow::ToParquetSchema(layout().schema.get(), *properties_, &schema_); });
  }

  Result<EncodedColumn> Encode(int column, const ArrayPtr& values) const override {
    const auto& field = layout().schema->field(column);
    if (!field->nullable() && values->null_count() > 0) {
      return InvalidInput("the column ", field->name(), " cannot hold null");
    }
    if (!IsFlatType(*values->type())) return EncodeWithArrow(column, values);
    return Wrap(EncodeChunk(values, Leaf(column), compression_));
  }

  Result<EncodedColumn> EncodeRepeated(int column, std::string_view value, int64_t num_rows) const override {
    return Wrap(EncodeRepeatedChunk(value, num_rows, Leaf(column), compression_));
  }

  Result<std::optional<EncodedColumn>> Copy(int column, const BaseFile& file, int row_group,
                                            int file_column) const override {
    return ReadChunks(file, row_group, file_column, Shape(column), compression_);
  }

  Result<std::unique_ptr<BaseFileWriter>> Open(std::shared_ptr<arrow::io::OutputStream> out) const override {
    ARROW_RETURN_NOT_OK(out->Write(kParquetMagic));
    return std::make_unique<ChunkAssembler>(std::move(out), *schema_, properties_);
  }

 private:
  const parquet::schema::Node& Shape(int column) const { return *schema_->group_node()->field(column); }
  const parquet::ColumnDescriptor& Leaf(int column) const {
    return *schema_->Column(schema_->ColumnIndex(Shape(column)));
  }

  static Result<EncodedColumn> Wrap(Result<ParquetChunk> chunk) {
    ARROW_RETURN_NOT_OK(chunk.status());
    const int64_t bytes = chunk->bytes->size();
    return EncodedColumn{.chunks = {std::make_shared<ParquetChunk>(std::move(*chunk))}, .bytes = bytes};
  }

  /// Has Arrow write a file of the one column in memory, and takes its chunks.
  Result<EncodedColumn> EncodeWithArrow(int column, const ArrayPtr& values) const {
    const auto& field = layout().schema->field(column);
    ARROW_ASSIGN_OR_RAISE(const auto out, arrow::io::BufferOutputStream::Create());
    const auto whole =
        parquet::WriterProperties::Builder(*properties_).max_row_group_length(values->length())->build();
    ARROW_RETURN_NOT_OK(parquet::arrow::WriteTable(*arrow::Table::Make(arrow::schema({field}), {values}),
                                                   arrow::default_memory_pool(), out, values->length(),
                                                   whole));
    ARROW_ASSIGN_OR_RAISE(auto bytes, out->Finish());
    ARROW_ASSIGN_OR_RAISE(
        const auto file,
        OpenParquetFile(std::make_shared<arrow::io::BufferReader>(std::move(bytes)), field->name()));
    ARROW_ASSIGN_OR_RAISE(auto encoded, Copy(column, *file, 0, 0));
    if (!encoded) return Unsupported("the column ", field->name(), " cannot be stored in Parquet");
    return std::move(*encoded);
  }

  arrow::Compression::type compression_;
  std::shared_ptr<parquet::WriterProperties> properties_;
  std::shared_ptr<parquet::SchemaDescriptor> schema_;
};

}  // namespace

Result<std::shared_ptr<const FileEncoder>> MakeParquetEncoder(FileLayout layout) {
  ARROW_ASSIGN_OR_RAISE(const auto compression, arrow::util::Codec::GetCompressionType(layout.compression));
  // The library would write into the footer that the pages are not compressed.
  if (!parquet::IsCodecSupported(compression))
    return Unsupported("Parquet has no compression ", layout.compression);
  auto encoder = std::make_shared<ParquetEncoder>(std::move(layout), compression);
  ARROW_RETURN_NOT_OK(encoder->MakeSchema());
  return encoder;
}

}  // namespace cowl
