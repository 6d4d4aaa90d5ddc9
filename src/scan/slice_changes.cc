#include "scan/slice_changes.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/compute/api_vector.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "table/columns.h"

namespace cowl {
namespace {

Result<StringsPtr> Strings(const RowSet& rows, int column) {
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, rows.Column(column));
  return AsStrings(values);
}

}  // namespace

TypePtr ImageType(const TableSchema& schema) {
  arrow::FieldVector fields;
  for (const FieldPtr& field : schema.data->fields()) fields.push_back(field->WithNullable(true));
  return arrow::struct_(fields);
}

Result<ArrayPtr> ImagesOf(const RowSet& rows, const TypePtr& image_type) {
  ARROW_ASSIGN_OR_RAISE(const BatchPtr data,
                        rows.ToBatch(ColumnRange(kMetaColumnCount, rows.schema()->num_fields())));
  return std::make_shared<arrow::StructArray>(image_type, rows.num_rows(), data->columns());
}

/// The rows from before the commit, by key. Inserts can leave a key in several, and each is claimed once.
class SliceChanges::OlderRows {
 public:
  Status Load(const Rows& rows) {
    for (int part = 0; part < rows.num_parts(); ++part) {
      ARROW_ASSIGN_OR_RAISE(const RowSetPtr set, rows.reader->Part(part));
      ARROW_ASSIGN_OR_RAISE(columns_.emplace_back(), Strings(*set, kRecordKey));
    }
    rows_ = &rows;
    is_claimed_.resize(rows.starts.back());
    next_.resize(rows.starts.back());
    for (int part = rows.num_parts(); part-- > 0;) {
      for (int64_t i = columns_[part]->length(); i-- > 0;) {
        const int64_t key = keys_.Add(columns_[part]->GetView(i));
        first_.resize(keys_.size(), kNoRow);
        next_[rows.starts[part] + i] = std::exchange(first_[key], rows.starts[part] + i);
      }
    }
    return Status::OK();
  }

  bool has_repeats() const { return keys_.size() < std::ssize(next_); }
  bool is_claimed(int64_t row) const { return is_claimed_[row]; }

  /// Lets Claim tell the rows of one key apart.
  Status LoadSequenceNumbers() {
    for (int part = 0; part < rows_->num_parts(); ++part) {
      ARROW_ASSIGN_OR_RAISE(const RowSetPtr set, rows_->reader->Part(part));
      ARROW_ASSIGN_OR_RAISE(const StringsPtr numbers, Strings(*set, kCommitSeqno));
      for (int64_t i = 0; i < numbers->length(); ++i) sequence_numbers_.push_back(numbers->GetView(i));
      columns_.push_back(numbers);
    }
    return Status::OK();
  }

  /// The key's free row with that sequence number, or else its first free one, or else kNoRow.
  int64_t Claim(std::string_view key, std::string_view sequence_number = "") {
    const int64_t number = keys_.Find(key);
    if (number < 0 || first_[number] == kNoRow) return kNoRow;
    int64_t* link = &first_[number];
    while (!sequence_number.empty() && *link != kNoRow && sequence_numbers_[*link] != sequence_number) {
      link = &next_[*link];
    }
    if (*link == kNoRow) link = &first_[number];
    is_claimed_[*link] = true;
    return std::exchange(*link, next_[*link]);
  }

 private:
  const Rows* rows_ = nullptr;
  std::vector<StringsPtr> columns_;  ///< They hold the bytes of the views.
  KeySet keys_;
  std::vector<int64_t> first_;  ///< The first free row of each key.
  std::vector<int64_t> next_;   ///< For each row, the next free one of its key.
  std::vector<std::string_view> sequence_numbers_;
  std::vector<bool> is_claimed_;
};

Status SliceChanges::Rows::Open(Version version, const KeySet* keys) {
  schema = version.snapshot->schema.stored;
  if (version.slice == nullptr) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(reader,
                        SliceReader::Open(*version.snapshot, *version.slice,
                                          {.columns = ColumnRange(0, schema->num_fields()), .keys = keys}));
  for (int part = 0; part < reader->num_parts(); ++part) {
    ARROW_ASSIGN_OR_RAISE(const RowSetPtr rows, reader->Part(part));
    starts.push_back(starts.back() + rows->num_rows());
  }
  return Status::OK();
}

Result<RowSetPtr> SliceChanges::Rows::Select(std::span<const int64_t> rows) const {
  std::vector<int64_t> sorted(rows.begin(), rows.end());
  std::ranges::sort(sorted);
  std::vector<RowSetPtr> pieces = {MakeRows(schema, 0, nullptr)};
  for (int part = 0; part < num_parts(); ++part) {
    std::vector<int64_t> within(std::ranges::lower_bound(sorted, starts[part]),
                                std::ranges::lower_bound(sorted, starts[part + 1]));
    if (within.empty()) continue;
    for (int64_t& row : within) row -= starts[part];
    ARROW_ASSIGN_OR_RAISE(RowSetPtr all, reader->Part(part));
    pieces.push_back(SelectRows(std::move(all), std::move(within)));
  }
  if (pieces.size() > 1) pieces.erase(pieces.begin());
  std::vector<int64_t> order;
  for (const int64_t row : rows) order.push_back(std::ranges::lower_bound(sorted, row) - sorted.begin());
  return SelectRows(ConcatRows(std::move(pieces)), std::move(order));
}

Result<ArrayPtr> SliceChanges::Rows::Images(std::span<const int64_t> rows, const TypePtr& type) const {
  std::vector<int64_t> present;
  arrow::Int64Builder places;
  ARROW_RETURN_NOT_OK(places.Reserve(std::ssize(rows)));
  for (const int64_t row : rows) {
    row == kNoRow ? places.UnsafeAppendNull() : places.UnsafeAppend(std::ssize(present));
    if (row != kNoRow) present.push_back(row);
  }
  if (present.empty()) return arrow::MakeArrayOfNull(type, std::ssize(rows));
  ARROW_ASSIGN_OR_RAISE(const RowSetPtr selected, Select(present));
  ARROW_ASSIGN_OR_RAISE(ArrayPtr images, ImagesOf(*selected, type));
  if (present.size() == rows.size()) return images;
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr indices, places.Finish());
  return arrow::compute::Take(*images, *indices);
}

Result<SliceChanges> SliceChanges::Find(Version before, Version after, std::string_view instant,
                                        const KeySet* keys) {
  SliceChanges changes;
  changes.image_type_ = ImageType(after.snapshot->schema);
  ARROW_RETURN_NOT_OK(changes.before_.Open(before, keys));
  ARROW_RETURN_NOT_OK(changes.after_.Open(after, keys));
  OlderRows older;
  ARROW_RETURN_NOT_OK(older.Load(changes.before_));
  if (older.has_repeats()) ARROW_RETURN_NOT_OK(older.LoadSequenceNumbers());

  // A row that bears the commit's time has changed. Under a rule that combines two versions, or without meta
  // columns, so may one that does not.
  const TableConfig& config = after.snapshot->config();
  const bool stamps_tell_all = config.has_meta_columns &&
                               config.merge.partial == MergeConfig::Partial::kNone &&
                               config.merge.custom.empty() && !after.snapshot->context().options.merge_rule;
  ARROW_RETURN_NOT_OK(changes.AddWritten(older, instant, stamps_tell_all));
  changes.AddDeleted(older);
  return changes;
}

Status SliceChanges::AddWritten(OlderRows& older, std::string_view instant, bool stamps_tell_all) {
  // Copied rows claim their old selves first, so that what is left of a key is what was updated or deleted.
  struct Part {
    StringsPtr keys;
    std::vector<bool> is_stamped;
    std::vector<int64_t> before;
  };
  std::vector<Part> parts(after_.num_parts());
  for (int number = 0; number < std::ssize(parts); ++number) {
    Part& part = parts[number];
    ARROW_ASSIGN_OR_RAISE(const RowSetPtr rows, after_.reader->Part(number));
    ARROW_ASSIGN_OR_RAISE(part.keys, Strings(*rows, kRecordKey));
    ARROW_ASSIGN_OR_RAISE(const StringsPtr times, Strings(*rows, kCommitTime));
    ARROW_ASSIGN_OR_RAISE(const StringsPtr numbers,
                          older.has_repeats() ? Strings(*rows, kCommitSeqno) : StringsPtr());
    for (int64_t i = 0; i < rows->num_rows(); ++i) {
      part.is_stamped.push_back(times->GetView(i) == instant);
      part.before.push_back(part.is_stamped.back()
                                ? kNoRow
                                : older.Claim(part.keys->GetView(i), numbers ? numbers->GetView(i) : ""));
    }
  }
  for (int number = 0; number < std::ssize(parts); ++number) {
    const Part& part = parts[number];
    Chunk chunk;
    std::vector<bool> is_certain;
    for (int64_t i = 0; i < std::ssize(part.before); ++i) {
      const bool is_copy = part.before[i] != kNoRow;
      if (is_copy && stamps_tell_all) continue;
      chunk.before.push_back(is_copy ? part.before[i] : older.Claim(part.keys->GetView(i)));
      chunk.after.push_back(after_.starts[number] + i);
      is_certain.push_back(!is_copy);
    }
    if (!stamps_tell_all) {
      ARROW_ASSIGN_OR_RAISE(chunk, DropEqual(chunk, is_certain));
    }
    if (!chunk.after.empty()) chunks_.push_back(std::move(chunk));
  }
  return Status::OK();
}

void SliceChanges::AddDeleted(const OlderRows& older) {
  for (int part = 0; part < before_.num_parts(); ++part) {
    Chunk chunk;
    for (int64_t row = before_.starts[part]; row < before_.starts[part + 1]; ++row) {
      if (!older.is_claimed(row)) chunk.before.push_back(row);
    }
    chunk.after.assign(chunk.before.size(), kNoRow);
    if (!chunk.before.empty()) chunks_.push_back(std::move(chunk));
  }
}

Result<SliceChanges::Chunk> SliceChanges::DropEqual(const Chunk& pairs,
                                                    const std::vector<bool>& is_certain) const {
  if (std::ranges::count(is_certain, false) == 0) return pairs;
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr before, before_.Images(pairs.before, image_type_));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr after, after_.Images(pairs.after, image_type_));
  const auto options = arrow::EqualOptions::Defaults().nans_equal(true).signed_zeros_equal(false);
  Chunk changed;
  // Most rows are equal, and Arrow compares a run far more quickly than its rows one by one.
  for (int64_t i = 0, run = 1; i < before->length();) {
    int64_t end = i;
    while (end < std::min(i + run, before->length()) && !is_certain[end]) ++end;
    if (end > i && before->RangeEquals(i, end, i, *after, options)) {
      i = end;
      run = std::min<int64_t>(2 * run, 1024);
    } else if (end - i > 1) {
      run = 1;
    } else {
      changed.before.push_back(pairs.before[i]);
      changed.after.push_back(pairs.after[i++]);
    }
  }
  return changed;
}

Result<ArrayPtr> SliceChanges::Operations(size_t chunk) const {
  const auto& [before, after] = chunks_[chunk];
  std::vector<std::string_view> operations;
  for (const int64_t row : before)
    operations.emplace_back(after.front() == kNoRow ? "d" : row == kNoRow ? "i" : "u");
  return MakeStrings(operations);
}

Result<ArrayPtr> SliceChanges::Keys(size_t chunk) const {
  const auto& [before, after] = chunks_[chunk];
  ARROW_ASSIGN_OR_RAISE(const RowSetPtr rows,
                        after.front() == kNoRow ? before_.Select(before) : after_.Select(after));
  return rows->Column(kRecordKey);
}

}  // namespace cowl
