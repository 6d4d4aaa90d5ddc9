#include "write/input.h"

#include <algorithm>
#include <numeric>

#include <absl/container/flat_hash_map.h>
#include <arrow/array/array_binary.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/bad_rows.h"
#include "base/errors.h"
#include "base/text.h"
#include "storage/memory.h"
#include "table/convert.h"

namespace cowl {
namespace {

constexpr int64_t kLeastBytesAtOnce = 16 << 10;
constexpr int64_t kMostBytesAtOnce = 64 << 20;

/// Numbers partition paths in order of first appearance.
class PartitionNumbers {
 public:
  explicit PartitionNumbers(Partitioning& partitions) : partitions_(partitions) {}

  int32_t Of(std::string_view path) {
    const auto [slot, is_new] = numbers_.try_emplace(path, static_cast<int32_t>(partitions_.paths.size()));
    if (is_new) partitions_.paths.emplace_back(path);
    return slot->second;
  }

 private:
  Partitioning& partitions_;
  absl::flat_hash_map<std::string, int32_t> numbers_;
};

Result<StringsPtr> JoinStrings(const std::vector<InputRows>& parts, StringsPtr InputRows::* member) {
  if (!(parts.front().*member)) return nullptr;
  arrow::ArrayVector pieces;
  for (const auto& part : parts) pieces.push_back(part.*member);
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr joined, Concat(pieces, arrow::utf8()));
  return AsStrings(joined);
}

/// The error of a check that saw only some rows, with its row counted among all.
Status InRows(const Status& status, const std::vector<int64_t>& rows) {
  const auto row = RowOf(status);
  return row ? BadRow(rows[*row], status.message()) : status;
}

}  // namespace

Result<InputRows> InputRows::Join(std::vector<InputRows> parts, int threads) {
  if (parts.size() == 1) return std::move(parts.front());
  InputRows all;
  PartitionNumbers numbers(all.partitions);
  std::vector<BatchPtr> batches;
  for (const auto& part : parts) {
    batches.push_back(part.data);
    all.intents.insert(all.intents.end(), part.intents.begin(), part.intents.end());
    std::vector<int32_t> renumbered;
    renumbered.reserve(part.partitions.paths.size());
    for (const auto& path : part.partitions.paths) renumbered.push_back(numbers.Of(path));
    for (const int32_t partition : part.partitions.of_row)
      all.partitions.of_row.push_back(renumbered[partition]);
  }
  ARROW_ASSIGN_OR_RAISE(all.data, Concat(batches, batches.front()->schema(), threads));
  if (const int column = parts.front().KeyColumn();
      column >= 0 && std::all_of(parts.begin(), parts.end(),
                                 [&](const InputRows& part) { return part.KeyColumn() == column; })) {
    all.keys = AsStrings(all.data->column(column));
  } else {
    ARROW_ASSIGN_OR_RAISE(all.keys, JoinStrings(parts, &InputRows::keys));
  }
  ARROW_ASSIGN_OR_RAISE(all.file_names, JoinStrings(parts, &InputRows::file_names));
  return all;
}

int InputRows::KeyColumn() const {
  const auto& columns = data->column_data();
  const auto alias = std::find(columns.begin(), columns.end(), keys->data());
  return alias == columns.end() ? -1 : static_cast<int>(alias - columns.begin());
}

RowSetPtr InputRows::AsRows(const SchemaPtr& stored) const {
  return MakeRows(stored, size(), [data = data, keys = keys](int column) -> Result<ArrayPtr> {
    if (column >= kMetaColumnCount) return data->column(column - kMetaColumnCount);
    return column == kRecordKey ? ArrayPtr(keys) : nullptr;
  });
}

Result<InputRows> InputRows::Take(std::span<const int64_t> rows) const {
  InputRows some;
  ARROW_ASSIGN_OR_RAISE(some.data, TakeRows(data, rows));
  if (const int column = KeyColumn(); column >= 0) some.keys = AsStrings(some.data->column(column));
  for (const auto member : {&InputRows::keys, &InputRows::file_names}) {
    if (some.*member || !(this->*member)) continue;
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr values, TakeRows(this->*member, rows));
    some.*member = AsStrings(values);
  }
  some.intents.reserve(rows.size());
  for (const int64_t row : rows) some.intents.push_back(intents[row]);
  return some;
}

Status InputRows::Retype(const SchemaPtr& schema) {
  if (data->schema()->Equals(*schema)) return Status::OK();
  const Status changed =
      Conflict("another writer has changed the table's schema in a way that the rows do not fit");
  arrow::ArrayVector columns;
  int kept = 0;
  for (const auto& field : schema->fields()) {
    const ArrayPtr values = data->GetColumnByName(field->name());
    kept += static_cast<int>(values != nullptr);
    const auto converted = values ? ConvertInput(values, *field->WithNullable(true))
                                  : arrow::MakeArrayOfNull(field->type(), size());
    if (!converted.ok() || (!values && !field->nullable())) return changed;
    columns.push_back(*converted);
  }
  if (kept < data->num_columns()) return changed;
  data = arrow::RecordBatch::Make(schema, size(), std::move(columns));
  return Status::OK();
}

Result<std::unique_ptr<InputReader>> InputReader::Make(const Snapshot& snapshot,
                                                       std::shared_ptr<arrow::RecordBatchReader> source,
                                                       const WriteOptions& options, bool has_actions) {
  if (!source) return InvalidInput("there are no rows to write: the reader is null");
  ARROW_ASSIGN_OR_RAISE(MergeRules rules, MergeRules::Make(snapshot));
  ARROW_ASSIGN_OR_RAISE(KeyGenerator generator, MakeKeyGenerator(snapshot));
  auto reader = std::make_unique<InputReader>(snapshot, std::move(rules), std::move(generator), options);
  // An empty file has no columns to check.
  if (source->schema()->num_fields() == 0) return reader;
  ARROW_RETURN_NOT_OK(reader->MatchColumns(*source->schema(), has_actions));
  ARROW_RETURN_NOT_OK(reader->CheckMissingColumns());
  reader->source_ = std::move(source);
  return reader;
}

Status InputReader::MatchColumns(const arrow::Schema& given, bool has_actions) {
  const arrow::Schema& schema = *snapshot_.schema.data;
  source_of_.assign(schema.num_fields(), -1);
  for (int i = 0; i < given.num_fields(); ++i) {
    const std::string& name = given.field(i)->name();
    if (const int column = FindField(schema.fields(), name); column >= 0) {
      if (source_of_[column] >= 0) return InvalidInput("the input has the column ", Quoted(name), " twice");
      source_of_[column] = i;
    } else if (name == kDeleteMarkerColumn) {
      delete_marker_ = i;
    } else if (has_actions && name == kRowActionColumn) {
      action_ = i;
    } else if (!IsMetaColumn(name)) {
      return InvalidInput(options_.describe_row ? options_.describe_row(0) + ": " : "",
                          "the table has no column ", Quoted(name), Suggestion(name, schema.field_names()),
                          "; --evolve-schema adds new columns, and --ignore-extra leaves them out");
    }
  }
  if (has_actions && action_ < 0) return InvalidInput("the changes lack the column ", kRowActionColumn);
  // Elsewhere the meta columns may come from another table, and say nothing of this one.
  const bool appends =
      options_.operation != WriteOperation::kUpsert && options_.operation != WriteOperation::kDelete;
  if (has_actions || (snapshot_.config().key_fields.empty() && !appends)) {
    record_key_ = given.GetFieldIndex(std::string(kMetaColumnNames[kRecordKey]));
    partition_path_ = given.GetFieldIndex(std::string(kMetaColumnNames[kPartitionPath]));
    file_name_ = given.GetFieldIndex(std::string(kMetaColumnNames[kFileName]));
    if (partition_path_ < 0 || file_name_ < 0) record_key_ = -1;
    if (record_key_ < 0 && !has_actions) {
      return InvalidInput(
          "the table has no key, so rows can be inserted, but not upserted or deleted by key");
    }
  }
  return Status::OK();
}

bool InputReader::IsGiven(const std::vector<std::string>& fields) const {
  return std::ranges::all_of(fields, [&](const std::string& name) {
    const auto path = ColumnPath::Resolve(*snapshot_.schema.data, name);
    return path.ok() && source_of_[path->column] >= 0;
  });
}

Status InputReader::CheckMissingColumns() {
  if (record_key_ >= 0) return Status::OK();
  const TableConfig& config = snapshot_.config();
  const bool deletes = options_.operation == WriteOperation::kDelete;
  for (const auto& name : config.key_fields) {
    if (!IsGiven({name})) return InvalidInput("the input lacks the key field ", name);
  }
  for (const auto& name : config.partition_fields) {
    if (IsGiven({name})) continue;
    const bool others_given = std::ranges::any_of(config.partition_fields, [&](const std::string& other) {
      return IsGiven({other}) && std::ranges::count(config.key_fields, other) == 0;
    });
    if (!deletes || others_given) return InvalidInput("the input lacks the partition field ", name);
    has_partitions_ = false;
  }
  if (deletes || action_ >= 0) return Status::OK();
  std::vector<std::string> missing;
  for (int column = 0; column < std::ssize(source_of_); ++column) {
    const FieldPtr& field = snapshot_.schema.data->field(column);
    if (source_of_[column] < 0 && field->name() != kDeleteMarkerColumn) missing.push_back(field->name());
  }
  if (!missing.empty() && rules_.partial != MergeConfig::Partial::kIgnoreNulls) {
    snapshot_.context().Warn("the input lacks these columns, which will be null in the rows written: " +
                             cowl::Join(missing, ", "));
  }
  return Status::OK();
}

Result<BatchPtr> InputReader::NextGiven() {
  while (source_ && (!rest_ || rest_->num_rows() == 0)) {
    ARROW_RETURN_NOT_OK(snapshot_.context().CheckCancelled());
    const Status status = source_->ReadNext(&rest_);
    if (!status.ok() || !rest_) {
      source_.reset();
      rest_.reset();
      ARROW_RETURN_NOT_OK(status);
      break;
    }
    const int64_t most = std::clamp(TaskBudget(snapshot_.context()) / 4, kLeastBytesAtOnce, kMostBytesAtOnce);
    rows_at_once_ = 1 + (rest_->num_rows() / (1 + (SizeInBytes(*rest_) / most)));
  }
  if (!rest_ || rest_->num_rows() <= rows_at_once_) return std::exchange(rest_, nullptr);
  return std::exchange(rest_, rest_->Slice(rows_at_once_))->Slice(0, rows_at_once_);
}

Result<std::optional<InputRows>> InputReader::Next() {
  BatchPtr batch;
  int64_t first_row = 0;
  {
    const std::scoped_lock lock(mutex_);
    ARROW_ASSIGN_OR_RAISE(batch, NextGiven());
    if (!batch) return std::optional<InputRows>();
    first_row = rows_read_;
    rows_read_ += batch->num_rows();
    snapshot_.context().Report({"reading input", "rows", rows_read_, 0});
  }
  auto rows = Conform(*batch);
  if (options_.set_aside && RowOf(rows.status())) {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr good, SetAside(batch, first_row));
    if (good->num_rows() == 0) return Next();
    rows = Conform(*good);
  }
  if (rows.ok()) return std::optional(std::move(*rows));
  const auto row = RowOf(rows.status());
  if (!row) return rows.status();
  const std::scoped_lock lock(mutex_);
  const int64_t number = first_row + *row;
  return InvalidInput(
      options_.describe_row ? options_.describe_row(number) : "row " + std::to_string(number + 1), ": ",
      rows.status().message());
}

Result<BatchPtr> InputReader::SetAside(const BatchPtr& batch, int64_t first_row) {
  ARROW_ASSIGN_OR_RAISE(const auto problems,
                        FindBadRows(batch, [&](const BatchPtr& some) { return Conform(*some).status(); }));
  const std::scoped_lock lock(mutex_);
  for (const auto& [row, message] : problems) {
    ARROW_RETURN_NOT_OK(options_.set_aside(first_row + row, *batch->Slice(row, 1), message));
  }
  return WithoutRows(batch, problems);
}

Result<InputRows> InputReader::Conform(const arrow::RecordBatch& batch) const {
  const SchemaPtr& schema = snapshot_.schema.data;
  arrow::ArrayVector columns;
  for (int column = 0; column < schema->num_fields(); ++column) {
    // A delete may leave any column null, so CheckNulls looks at that later.
    const FieldPtr field = schema->field(column)->WithNullable(true);
    const int source = source_of_[column];
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                          source >= 0 ? ConvertInput(batch.column(source), *field)
                                      : arrow::MakeArrayOfNull(field->type(), batch.num_rows()));
  }
  InputRows rows{.data = arrow::RecordBatch::Make(schema, batch.num_rows(), std::move(columns))};
  ARROW_RETURN_NOT_OK(ReadIntents(batch, rows));
  ARROW_RETURN_NOT_OK(Place(batch, rows));
  ARROW_RETURN_NOT_OK(CheckNulls(rows));
  return rows;
}

Result<ArrayPtr> InputReader::Special(const arrow::RecordBatch& batch, int column,
                                      const TypePtr& type) const {
  if (column < 0) return nullptr;
  return ConvertInput(batch.column(column), *arrow::field(batch.column_name(column), type));
}

Status InputReader::ReadIntents(const arrow::RecordBatch& batch, InputRows& rows) const {
  const WriteOperation operation = options_.operation;
  const bool deletes = operation == WriteOperation::kDelete;
  rows.intents.assign(batch.num_rows(), {.kind = {.deletes = deletes},
                                         .appends = !deletes && operation != WriteOperation::kUpsert});
  const RowSetPtr stored = rows.AsRows(snapshot_.schema.stored);
  ARROW_ASSIGN_OR_RAISE(const auto marked, rules_.MarkedDeletes(*stored));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr marker, Special(batch, delete_marker_, arrow::boolean()));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr actions, Special(batch, action_, arrow::int32()));
  if (!deletes && marked.empty() && !marker && !actions) return Status::OK();
  ARROW_ASSIGN_OR_RAISE(const Ordering ordering, rules_.OrderingOf(*stored));
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    Intent& intent = rows.intents[row];
    if (actions) {
      const int32_t code =
          actions->IsNull(row) ? -1 : static_cast<const arrow::Int32Array&>(*actions).Value(row);
      if (code < 0 || code > static_cast<int>(RowAction::kDelete))
        return BadRow(row, "the row's action is not a RowAction");
      const auto action = static_cast<RowAction>(code);
      intent = {{action == RowAction::kDelete, action >= RowAction::kReplace}, action == RowAction::kInsert};
    }
    if ((!marked.empty() && marked[row]) ||
        (marker && marker->IsValid(row) && static_cast<const arrow::BooleanArray&>(*marker).Value(row))) {
      intent.kind.deletes = true;
    }
    if (intent.kind.deletes &&
        std::ranges::any_of(ordering, [&](const ArrayPtr& field) { return field->IsNull(row); })) {
      intent.kind.forced = true;
    }
  }
  return Status::OK();
}

Status InputReader::CheckNulls(const InputRows& rows) const {
  const auto check = [&](const arrow::Array& values, const std::string& problem) {
    for (int64_t row = 0; values.null_count() > 0 && row < values.length(); ++row) {
      if (values.IsNull(row) && !rows.intents[row].kind.deletes) return BadRow(row, problem);
    }
    return Status::OK();
  };
  ARROW_ASSIGN_OR_RAISE(const Ordering ordering, rules_.OrderingOf(*rows.AsRows(snapshot_.schema.stored)));
  for (size_t i = 0; i < ordering.size(); ++i) {
    const ColumnPath& path = rules_.ordering[i];
    const bool given = source_of_[path.column - kMetaColumnCount] >= 0;
    ARROW_RETURN_NOT_OK(
        check(*ordering[i], "the ordering field " + path.name + (given ? " is null" : " is missing")));
  }
  for (int column = 0; column < rows.data->num_columns(); ++column) {
    const FieldPtr& field = rows.data->schema()->field(column);
    if (!field->nullable())
      ARROW_RETURN_NOT_OK(
          check(*rows.data->column(column), "the column " + field->name() + " cannot be null"));
  }
  return Status::OK();
}

Status InputReader::Place(const arrow::RecordBatch& batch, InputRows& rows) const {
  const auto generate = [&](const arrow::RecordBatch& data, InputRows& placed) -> Status {
    if (snapshot_.config().key_fields.empty()) {
      ARROW_ASSIGN_OR_RAISE(const ArrayPtr none, arrow::MakeArrayOfNull(arrow::utf8(), data.num_rows()));
      placed.keys = AsStrings(none);
    } else {
      ARROW_ASSIGN_OR_RAISE(placed.keys, generator_.Keys(data));
    }
    return has_partitions_ ? generator_.Partitions(data).Value(&placed.partitions) : Status::OK();
  };
  if (record_key_ < 0) return generate(*rows.data, rows);

  ARROW_ASSIGN_OR_RAISE(const ArrayPtr keys, Special(batch, record_key_, arrow::utf8()));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr paths, Special(batch, partition_path_, arrow::utf8()));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr names, Special(batch, file_name_, arrow::utf8()));
  std::vector<int64_t> fresh;
  std::vector<Edit> new_keys;
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    if (keys->IsValid(row) && paths->IsValid(row) && !rows.intents[row].appends) continue;
    new_keys.push_back({row, std::ssize(fresh)});
    fresh.push_back(row);
    if (snapshot_.config().key_fields.empty()) rows.intents[row].appends = true;
  }
  ARROW_ASSIGN_OR_RAISE(const BatchPtr fresh_data, TakeRows(rows.data, fresh));
  InputRows placed;
  ARROW_RETURN_NOT_OK(InRows(generate(*fresh_data, placed), fresh));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr all_keys, Patch(keys, placed.keys, new_keys));
  rows.keys = AsStrings(all_keys);
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr no_names, arrow::MakeArrayOfNull(arrow::utf8(), std::ssize(fresh)));
  ARROW_ASSIGN_OR_RAISE(const ArrayPtr all_names, Patch(names, no_names, new_keys));
  rows.file_names = AsStrings(all_names);
  PartitionNumbers numbers(rows.partitions);
  size_t next = 0;
  for (int64_t row = 0; row < batch.num_rows(); ++row) {
    const bool is_fresh = next < fresh.size() && fresh[next] == row;
    rows.partitions.of_row.push_back(
        numbers.Of(is_fresh ? placed.partitions.paths[placed.partitions.of_row[next++]]
                            : static_cast<const arrow::StringArray&>(*paths).GetView(row)));
  }
  for (const auto& path : rows.partitions.paths) ARROW_RETURN_NOT_OK(CheckPartitionPath(path));
  return Status::OK();
}

}  // namespace cowl
