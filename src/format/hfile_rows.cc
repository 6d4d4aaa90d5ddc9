#include "format/hfile_rows.h"

#include <algorithm>
#include <array>
#include <deque>
#include <mutex>
#include <utility>

#include <arrow/array/array_binary.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/errors.h"
#include "base/text.h"
#include "format/avro_columns.h"
#include "format/avro_schema.h"
#include "format/bloom_filter.h"
#include "format/column_buffers.h"
#include "format/hfile_reader.h"
#include "format/hfile_writer.h"
#include "format/meta_columns.h"

namespace cowl {
namespace {

constexpr std::string_view kSchemaInfo = "schema";
constexpr std::string_view kBloomBlock = "bloomFilter";
/// The names of footer entries, and of the file info entries that stand for them.
constexpr std::array<std::pair<std::string_view, std::string_view>, 3> kInfoNames = {
    {{kMinKeyEntry, "minRecordKey"},
     {kMaxKeyEntry, "maxRecordKey"},
     {kBloomTypeEntry, "bloomFilterTypeCode"}}};
/// Java stores a column of this name as "", and reads "" as the cell's key.
constexpr std::string_view kBlankedColumn = "key";
/// Says that the writer did no such thing.
constexpr std::string_view kNoBlanksInfo = "cowl.keepsKeyColumn";

/// The index does not count cells, so a row group is a fixed number of rows, and where each block's rows
/// start is learned by reading. Rows are decoded whole, and the last few groups kept for their other columns.
class HFileRows final : public BaseFile {
 public:
  explicit HFileRows(std::shared_ptr<HFileReader> reader) : reader_(std::move(reader)) {}

  Status Open() {
    const auto avro = reader_->Info(kSchemaInfo);
    if (!avro) return Corrupt(reader_->path(), ": the HFile has no schema");
    if ((reader_->num_cells() == 0) != (reader_->num_blocks() == 0)) return WrongCount();
    ARROW_ASSIGN_OR_RAISE(record_, At(reader_->path(), ParseAvroRecord(*avro)));
    ARROW_ASSIGN_OR_RAISE(schema_, At(reader_->path(), SchemaFromAvro(*avro)));
    return reader_->ReadMetaBlock(kBloomBlock).Value(&bloom_filter_);
  }

  const SchemaPtr& schema() const override { return schema_; }
  int num_row_groups() const override {
    return static_cast<int>((reader_->num_cells() + kGroupRows - 1) / kGroupRows);
  }
  int64_t num_rows(int row_group) const override {
    return std::min(kGroupRows, reader_->num_cells() - (row_group * kGroupRows));
  }

  std::optional<std::string_view> FooterEntry(std::string_view name) const override {
    if (name == kBloomFilterEntry && bloom_filter_) return std::string_view(*bloom_filter_);
    for (const auto& [entry, info] : kInfoNames) {
      if (name == entry && reader_->Info(info) != "") return reader_->Info(info);
    }
    return std::nullopt;
  }

  Result<ArrayPtr> ReadColumn(int row_group, int column) const override {
    const std::scoped_lock lock(mutex_);
    for (const auto& [number, rows] : recent_) {
      if (number == row_group) return rows->column(column);
    }
    ARROW_ASSIGN_OR_RAISE(const BatchPtr rows, ReadGroup(row_group));
    if (recent_.size() == kRecentGroups) recent_.pop_front();
    recent_.emplace_back(row_group, rows);
    return rows->column(column);
  }

 private:
  static constexpr int64_t kGroupRows = BloomFilterBuilder::kKeysPerRow;
  static constexpr size_t kRecentGroups = 4;

  Status WrongCount() const {
    return Corrupt(reader_->path(), ": the HFile does not hold the ", reader_->num_cells(),
                   " rows that its trailer states");
  }

  Result<BatchPtr> ReadGroup(int row_group) const {
    const int64_t begin = row_group * kGroupRows;
    const int64_t end = begin + num_rows(row_group);
    std::vector<BufferPtr> held;
    std::vector<std::string_view> keys;
    std::vector<std::string_view> datums;
    size_t number = std::ranges::upper_bound(first_rows_, begin) - first_rows_.begin() - 1;
    for (; first_rows_[number] < end; ++number) {
      if (number == reader_->num_blocks()) return WrongCount();
      ARROW_ASSIGN_OR_RAISE(HFileReader::Block block, reader_->ReadBlock(number));
      const int64_t first = first_rows_[number];
      if (first_rows_.size() == number + 1) first_rows_.push_back(first + std::ssize(block.cells));
      for (int64_t row = std::max(begin, first); row < std::min(end, first_rows_[number + 1]); ++row) {
        keys.push_back(block.cells[row - first].key);
        datums.push_back(block.cells[row - first].value);
      }
      if (!keys.empty()) held.push_back(std::move(block.bytes));
    }
    if (end == reader_->num_cells() && (first_rows_[number] != end || number != reader_->num_blocks())) {
      return WrongCount();
    }
    ARROW_ASSIGN_OR_RAISE(BatchPtr rows, At(reader_->path() + " from row " + std::to_string(begin),
                                            DecodeAvroRecords(*record_, datums)));
    return RestoreBlanks(std::move(rows), keys);
  }

  Result<BatchPtr> RestoreBlanks(BatchPtr rows, const std::vector<std::string_view>& keys) const {
    const int column = schema_->GetFieldIndex(std::string(kBlankedColumn));
    if (column < 0 || rows->column(column)->type_id() != arrow::Type::STRING ||
        reader_->Info(kNoBlanksInfo)) {
      return rows;
    }
    const StringsPtr stored = AsStrings(rows->column(column));
    ColumnBuffers restored(arrow::utf8());
    for (int64_t row = 0; row < stored->length(); ++row) {
      const std::string_view text = stored->GetView(row);
      stored->IsNull(row) ? restored.AppendNull() : restored.AppendBytes(text.empty() ? keys[row] : text);
    }
    ARROW_ASSIGN_OR_RAISE(const auto data, restored.Finish());
    return rows->SetColumn(column, schema_->field(column), std::make_shared<arrow::StringArray>(data));
  }

  std::shared_ptr<HFileReader> reader_;
  AvroTypePtr record_;
  SchemaPtr schema_;
  BufferPtr bloom_filter_;
  mutable std::mutex mutex_;
  mutable std::vector<int64_t> first_rows_ = {0};  ///< Of the blocks read so far, and of the next.
  mutable std::deque<std::pair<int, BatchPtr>> recent_;
};

class SortingWriter final : public BaseFileWriter {
 public:
  SortingWriter(const FileLayout& layout, AvroTypePtr record, std::shared_ptr<arrow::io::OutputStream> out)
      : layout_(layout), record_(std::move(record)), out_(std::move(out)) {}

  Status WriteRowGroup(int64_t num_rows, const std::vector<EncodedColumn>& columns) override {
    arrow::ArrayVector arrays;
    for (const EncodedColumn& column : columns) arrays.push_back(column.values);
    const BatchPtr rows = arrow::RecordBatch::Make(layout_.schema, num_rows, std::move(arrays));
    const ArrayPtr keys = rows->GetColumnByName(std::string(kMetaColumnNames[kRecordKey]));
    if (!keys || keys->null_count() > 0)
      return Unsupported("Cowl writes HFiles only for tables with meta columns");
    keys_.push_back(AsStrings(keys));
    ARROW_ASSIGN_OR_RAISE(const AvroEncoder encoder, AvroEncoder::Make(*record_, *rows));
    ByteWriter out;
    std::vector<int64_t> starts = {0};
    for (int64_t row = 0; row < num_rows; ++row) {
      ARROW_RETURN_NOT_OK(encoder.Encode(row, out));
      starts.push_back(out.size());
    }
    const std::string_view datums = datums_.emplace_back(out.Finish());
    for (int64_t row = 0; row < num_rows; ++row) {
      cells_.push_back(
          {keys_.back()->GetView(row), datums.substr(starts[row], starts[row + 1] - starts[row])});
    }
    return Status::OK();
  }

  Status Finish(const Settings& footer) override {
    std::ranges::sort(cells_, {}, &Cell::key);
    if (const auto twice = std::ranges::adjacent_find(cells_, {}, &Cell::key); twice != cells_.end()) {
      return InvalidInput("an HFile cannot hold the key ", Quoted(twice->key),
                          " twice; upsert the rows instead");
    }
    HFileWriter writer(*out_, /*gzip=*/layout_.compression != "uncompressed");
    for (const Cell& cell : cells_) ARROW_RETURN_NOT_OK(writer.Add(cell.key, cell.value));

    // A filter's rows follow the order of the file, so the caller's filter is of no use.
    ARROW_ASSIGN_OR_RAISE(BloomFilterBuilder::Serialized filter, BuildFilter());
    Settings entries = footer;
    entries[std::string(kBloomTypeEntry)] = filter.type_code;
    HFileWriter::Entries info = {{std::string(kSchemaInfo), layout_.avro},
                                 {std::string(kNoBlanksInfo), "true"}};
    for (const auto& [entry, name] : kInfoNames) info.emplace(name, entries[std::string(entry)]);
    return writer.Finish(std::move(info), {{std::string(kBloomBlock), std::move(filter.base64)}});
  }

 private:
  using Cell = HFileReader::Cell;
  static constexpr double kFalsePositiveRate = 1e-6;

  Result<BloomFilterBuilder::Serialized> BuildFilter() const {
    std::vector<std::string_view> keys(cells_.size());
    std::ranges::transform(cells_, keys.begin(), &Cell::key);
    ARROW_ASSIGN_OR_RAISE(const StringsPtr sorted, MakeStrings(keys));
    BloomFilterBuilder builder(kFalsePositiveRate);
    builder.Add(*sorted);
    return builder.Finish();
  }

  const FileLayout& layout_;
  AvroTypePtr record_;
  std::shared_ptr<arrow::io::OutputStream> out_;
  std::vector<StringsPtr> keys_;
  std::deque<std::string> datums_;
  std::vector<Cell> cells_;  ///< They point into the two above.
};

class HFileEncoder final : public FileEncoder {
 public:
  explicit HFileEncoder(FileLayout layout) : FileEncoder(std::move(layout)) {}

  Result<std::unique_ptr<BaseFileWriter>> Open(std::shared_ptr<arrow::io::OutputStream> out) const override {
    ARROW_ASSIGN_OR_RAISE(AvroTypePtr record, ParseAvroRecord(layout().avro));
    return std::make_unique<SortingWriter>(layout(), std::move(record), std::move(out));
  }
};

}  // namespace

Result<std::shared_ptr<BaseFile>> OpenHFileRows(std::shared_ptr<arrow::io::RandomAccessFile> file,
                                                const std::string& path) {
  ARROW_ASSIGN_OR_RAISE(auto reader, HFileReader::Open(std::move(file), path));
  auto rows = std::make_shared<HFileRows>(std::move(reader));
  ARROW_RETURN_NOT_OK(rows->Open());
  return rows;
}

Result<std::shared_ptr<const FileEncoder>> MakeHFileEncoder(FileLayout layout) {
  return std::make_shared<HFileEncoder>(std::move(layout));
}

}  // namespace cowl
