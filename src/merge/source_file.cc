#include "merge/source_file.h"

#include <algorithm>

#include <arrow/array/array_binary.h>
#include <arrow/array/util.h>
#include <arrow/io/memory.h>
#include <arrow/record_batch.h>
#include <arrow/scalar.h>
#include <arrow/type.h>

#include "base/errors.h"
#include "base/text.h"
#include "format/log_records.h"
#include "merge/key_set.h"
#include "storage/stores.h"
#include "table/columns.h"
#include "table/convert.h"

namespace cowl {
namespace {

class DecodedBlock final : public BaseFile {
 public:
  explicit DecodedBlock(BatchPtr rows) : rows_(std::move(rows)) {}

  const SchemaPtr& schema() const override { return rows_->schema(); }
  int num_row_groups() const override { return 1; }
  int64_t num_rows(int /*row_group*/) const override { return rows_->num_rows(); }
  Result<ArrayPtr> ReadColumn(int /*row_group*/, int column) const override { return rows_->column(column); }
  std::optional<std::string_view> FooterEntry(std::string_view /*name*/) const override {
    return std::nullopt;
  }

 private:
  BatchPtr rows_;
};

Result<std::vector<int>> KeyColumns(const Snapshot& snapshot) {
  std::vector<int> columns;
  for (const auto& name : snapshot.config().key_fields) {
    ARROW_ASSIGN_OR_RAISE(const ColumnPath path, ColumnPath::Resolve(*snapshot.schema.stored, name));
    if (std::ranges::count(columns, path.column) == 0) columns.push_back(path.column);
  }
  return columns;
}

bool MayHold(const ColumnBounds& bounds, std::span<const std::string_view> keys) {
  const auto* min = dynamic_cast<const arrow::BaseBinaryScalar*>(bounds.min.get());
  const auto* max = dynamic_cast<const arrow::BaseBinaryScalar*>(bounds.max.get());
  return min == nullptr || max == nullptr || std::ranges::any_of(keys, [&](std::string_view key) {
           return min->view() <= key && key <= max->view();
         });
}

/// Whether the first of many keys already match every row of the filter, so that the rest can rule out
/// nothing.
bool IsAllWanted(const BloomFilter& filter, std::span<const std::string_view> keys) {
  constexpr size_t kSample = 256;
  if (keys.size() < 4 * kSample) return false;
  return std::ranges::count(filter.Probe(keys.first(kSample)).rows, false) == 0;
}

}  // namespace

class SourceFile::Group final : public RowSet {
 public:
  Group(std::shared_ptr<const SourceFile> source, int row_group)
      : RowSet(source->snapshot_.schema.stored, source->file_->num_rows(row_group)),
        source_(std::move(source)),
        row_group_(row_group) {}

  Result<ArrayPtr> Take(int column, std::span<const int64_t> rows) const override {
    const Place place = source_->Locate(column);
    if (place.column < 0 || IsGeneratedKey(column) || Remembered(column)) return RowSet::Take(column, rows);
    return Convert(source_->file_->ReadRows(row_group_, place.column, rows), column, place);
  }

  Result<std::optional<StoredColumn>> Unchanged(int column) const override {
    const Place place = source_->Locate(column);
    if (place.column < 0 || !place.type->Equals(schema()->field(column)->type()))
      return RowSet::Unchanged(column);
    return std::optional(StoredColumn{source_->file_.get(), row_group_, place.column});
  }

 private:
  bool IsGeneratedKey(int column) const {
    const TableConfig& config = source_->snapshot_.config();
    return column == kRecordKey && !config.has_meta_columns && !config.key_fields.empty();
  }

  Result<ArrayPtr> Convert(Result<ArrayPtr> stored, int column, const Place& place) const {
    ARROW_RETURN_NOT_OK(stored.status());
    const FieldPtr& field = schema()->field(column);
    ARROW_ASSIGN_OR_RAISE(ArrayPtr values, At(source_->path_ + ", column " + field->name(),
                                              ConvertStored(*stored, place.type)));
    return place.type == field->type() ? values : values->View(field->type());
  }

  Result<ArrayPtr> GenerateKeys() const {
    const Snapshot& snapshot = source_->snapshot_;
    ARROW_ASSIGN_OR_RAISE(const auto columns, KeyColumns(snapshot));
    ARROW_ASSIGN_OR_RAISE(const BatchPtr fields, ToBatch(columns));
    ARROW_ASSIGN_OR_RAISE(const auto generator, KeyGenerator::Make(snapshot.config(), *snapshot.schema.data));
    return At(source_->path_, generator.Keys(*fields));
  }

  Result<ArrayPtr> Read(int column) const override {
    if (IsGeneratedKey(column)) return GenerateKeys();
    if (const Place place = source_->Locate(column); place.column >= 0) {
      return Convert(source_->file_->ReadColumn(row_group_, place.column), column, place);
    }
    const FieldPtr& field = schema()->field(column);
    const TableConfig& config = source_->snapshot_.config();
    if (config.drop_partition_columns && std::ranges::count(config.partition_fields, field->name()) > 0) {
      for (const auto& known : PartitionValues(config, *schema(), source_->partition_)) {
        if (known.column != field->name()) continue;
        return known.is_default ? arrow::MakeArrayOfNull(field->type(), num_rows())
                                : arrow::MakeArrayFromScalar(*known.value, num_rows());
      }
      return Unsupported(source_->path_, " lacks the column ", field->name(),
                         ", and its folder does not give the value");
    }
    return arrow::MakeArrayOfNull(field->type(), num_rows());
  }

  std::shared_ptr<const SourceFile> source_;
  int row_group_;
};

Result<std::shared_ptr<const SourceFile>> SourceFile::OpenBase(const Snapshot& snapshot,
                                                               const FileSlice& slice) {
  const DataFile base = slice.base.value_or(DataFile());
  auto source = std::make_shared<SourceFile>();
  source->snapshot_ = snapshot;
  source->path_ = snapshot.context().Path(slice.PathOf(base));
  source->partition_ = slice.group.partition;
  source->written_ = base.instant;
  source->format_ = base.format;
  auto opened = snapshot.context().storage().Open(source->path_);
  if (Is(opened.status(), ErrorKind::kNotFound)) {
    return Corrupt(source->path_, " is missing, although commit ", base.instant, " wrote it");
  }
  ARROW_RETURN_NOT_OK(opened.status());
  ARROW_ASSIGN_OR_RAISE(auto file, BaseFile::Open(*opened, source->path_, base.format));
  source->Attach(std::move(file));
  return source;
}

Result<std::shared_ptr<const SourceFile>> SourceFile::OpenBlock(const Snapshot& snapshot,
                                                                const FileSlice& slice, const LogBlock& block,
                                                                std::vector<int> columns) {
  auto source = ForBlock(snapshot, slice.group.partition, block);
  if (block.type != BlockType::kAvro) {
    source->format_ = block.type == BlockType::kHFile ? FileFormat::kHFile : FileFormat::kParquet;
    ARROW_ASSIGN_OR_RAISE(auto content, block.ReadContent());
    ARROW_ASSIGN_OR_RAISE(auto file,
                          BaseFile::Open(std::make_shared<arrow::io::BufferReader>(std::move(content)),
                                         source->path_, source->format_));
    source->Attach(std::move(file));
    return source;
  }
  if (!snapshot.config().has_meta_columns) {
    ARROW_ASSIGN_OR_RAISE(const auto key_columns, KeyColumns(snapshot));
    columns.insert(columns.end(), key_columns.begin(), key_columns.end());
  }
  std::vector<std::string> names;
  for (const int column : columns) {
    if (const FieldPtr field = source->AsWritten(column)) names.push_back(Lower(field->name()));
  }
  ARROW_ASSIGN_OR_RAISE(BatchPtr rows, ReadAvroBlock(block, [&](std::string_view name) {
                          return std::ranges::count(names, Lower(name)) > 0;
                        }));
  source->Attach(std::make_shared<DecodedBlock>(std::move(rows)));
  return source;
}

std::shared_ptr<const SourceFile> SourceFile::OfRows(const Snapshot& snapshot, const std::string& partition,
                                                     const LogBlock& block, BatchPtr rows) {
  auto source = ForBlock(snapshot, partition, block);
  source->Attach(std::make_shared<DecodedBlock>(std::move(rows)));
  return source;
}

std::shared_ptr<SourceFile> SourceFile::ForBlock(const Snapshot& snapshot, const std::string& partition,
                                                 const LogBlock& block) {
  auto source = std::make_shared<SourceFile>();
  source->snapshot_ = snapshot;
  source->path_ = block.Place();
  source->partition_ = partition;
  source->written_ = block.Get(BlockKey::kInstant);
  return source;
}

void SourceFile::Attach(std::shared_ptr<BaseFile> file) {
  file_ = std::move(file);
  starts_ = {0};
  for (int i = 0; i < file_->num_row_groups(); ++i) starts_.push_back(starts_.back() + file_->num_rows(i));
}

FieldPtr SourceFile::AsWritten(int column) const {
  const TableSchema& schema = snapshot_.schema;
  const FieldPtr& field = schema.stored->field(column);
  if (!schema.history || column < kMetaColumnCount) return field;
  return schema.history->AsWritten(field, schema.instant, written_);
}

SourceFile::Place SourceFile::Locate(int column) const {
  const FieldPtr field = AsWritten(column);
  if (!field) return {};
  int found = file_->schema()->GetFieldIndex(field->name());
  if (found < 0) {
    found = FindField(file_->schema()->fields(), field->name());
    // Not if that is another of the table's columns.
    if (found >= 0 && snapshot_.schema.stored->GetFieldIndex(file_->schema()->field(found)->name()) >= 0)
      found = -1;
  }
  return {found, field->type()};
}

void SourceFile::Expect(const std::vector<int>& columns) const {
  if (!IsRemote(path_)) return;
  std::vector<int> stored;
  for (const int column : columns) {
    if (const int found = Locate(column).column; found >= 0) stored.push_back(found);
  }
  file_->Expect(stored);
}

ColumnBounds SourceFile::Bounds(int row_group, int column) const {
  const Place place = Locate(column);
  const bool is_made_up = column < kMetaColumnCount && !snapshot_.config().has_meta_columns;
  return place.column < 0 || is_made_up ? ColumnBounds() : file_->Bounds(row_group, place.column);
}

RowSetPtr SourceFile::Rows(int row_group) const {
  return std::make_shared<Group>(shared_from_this(), row_group);
}

RowSetPtr SourceFile::AllRows() const {
  std::vector<RowSetPtr> groups;
  groups.reserve(num_row_groups());
  for (int i = 0; i < num_row_groups(); ++i) groups.push_back(Rows(i));
  return groups.empty() ? MakeRows(snapshot_.schema.stored, 0, nullptr) : ConcatRows(std::move(groups));
}

Result<std::optional<BloomFilter>> SourceFile::ReadBloomFilter() const {
  const auto text = file_->FooterEntry(kBloomFilterEntry);
  if (!text || !snapshot_.config().has_meta_columns) return std::optional<BloomFilter>();
  ARROW_ASSIGN_OR_RAISE(
      BloomFilter filter,
      At(path_, BloomFilter::Parse(*text, file_->FooterEntry(kBloomTypeEntry).value_or(""))));
  return std::optional(std::move(filter));
}

Result<std::vector<bool>> SourceFile::RowGroupsWith(const KeySet& keys) const {
  const Context& context = snapshot_.context();
  std::vector<bool> groups(num_row_groups());
  const auto min = file_->FooterEntry(kMinKeyEntry);
  const auto max = file_->FooterEntry(kMaxKeyEntry);
  std::vector<std::string_view> candidates;
  // Writers have sorted these two both by byte and by UTF-16 unit.
  std::ranges::copy_if(keys.keys(), std::back_inserter(candidates), [&](std::string_view key) {
    return !min || !max ||
           ((*min <= key || CompareAsJava(*min, key) <= 0) && (key <= *max || CompareAsJava(key, *max) <= 0));
  });
  if (candidates.empty()) {
    context.Count("files skipped by key range");
    return groups;
  }
  ARROW_ASSIGN_OR_RAISE(const auto filter, ReadBloomFilter());
  if (filter && IsAllWanted(*filter, candidates)) return std::vector<bool>(num_row_groups(), true);
  std::vector<bool> filter_rows;
  if (filter) {
    auto matches = filter->Probe(candidates);
    for (size_t i = 0; i < matches.keys.size(); ++i) candidates[i] = candidates[matches.keys[i]];
    candidates.resize(matches.keys.size());
    if (candidates.empty()) {
      context.Count("files skipped by bloom filter");
      return groups;
    }
    if (format_ == FileFormat::kParquet && BloomFilterBuilder::kKeysPerRow == filter->keys_per_row() &&
        filter->HasKeysInOrder(num_rows())) {
      filter_rows = std::move(matches.rows);
    }
  }
  constexpr int64_t kStride = BloomFilterBuilder::kKeysPerRow;
  for (int i = 0; i < num_row_groups(); ++i) {
    bool matched = filter_rows.empty();
    for (int64_t row = start(i) / kStride; !matched && row * kStride < start(i + 1); ++row)
      matched = filter_rows[row];
    groups[i] = matched && MayHold(Bounds(i, kRecordKey), candidates);
  }
  return groups;
}

Result<std::vector<KeyPosition>> SourceFile::Find(const KeySet& keys, bool use_filter) const {
  std::vector<KeyPosition> found;
  if (keys.size() == 0) return found;
  std::vector<bool> groups(num_row_groups(), true);
  // With that many keys the filter would cost more than the column, and rule out nothing.
  if (use_filter && keys.size() < 4 * num_rows()) {
    ARROW_ASSIGN_OR_RAISE(groups, RowGroupsWith(keys));
  }
  if (std::ranges::count(groups, true) > 0) snapshot_.context().Count("files searched for keys");
  for (int i = 0; i < num_row_groups(); ++i) {
    if (!groups[i]) continue;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr column, Rows(i)->Column(kRecordKey));
    const StringsPtr stored = AsStrings(column);
    for (int64_t row = 0; row < stored->length(); ++row) {
      if (const int64_t key = keys.Find(stored->GetView(row)); key >= 0)
        found.push_back({key, start(i) + row});
    }
  }
  return found;
}

}  // namespace cowl
