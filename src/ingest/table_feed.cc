// Another table: its snapshot at first, and from then on its changes.

#include <algorithm>
#include <chrono>

#include <arrow/array/array_binary.h>
#include <arrow/array/array_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/errors.h"
#include "base/text.h"
#include "ingest/feed.h"
#include "merge/patch.h"
#include "scan/change_data.h"
#include "table/columns.h"

namespace cowl::ingest {
namespace {

/// The last commit that has been read.
struct TablePosition {
  std::string time;   ///< Requested.
  std::string bound;  ///< What ranges of changes go by.
};

/// Before version 8 changes go by requested time, so the position stays behind every write that is pending.
TablePosition LatestSettled(const TableState& state) {
  TablePosition latest;
  for (const Instant& instant : state.timeline.instants()) {
    const bool changes_rows = instant.action <= Action::kReplaceCommit;
    if (!instant.completed() && changes_rows && !state.config.modern()) break;
    const std::string& bound = state.config.modern() ? instant.completion : instant.time;
    if (instant.completed() && changes_rows && bound > latest.bound) latest = {instant.time, bound};
  }
  return latest;
}

/// For each change, whether it is an update of a column that holds one of the fields `names`.
std::vector<bool> UpdatesOf(const arrow::RecordBatch& changes, const std::vector<std::string>& names) {
  const auto& before = static_cast<const arrow::StructArray&>(*changes.column(1));
  const auto& after = static_cast<const arrow::StructArray&>(*changes.column(2));
  std::vector<bool> updates(changes.num_rows());
  for (const std::string& name : names) {
    const int field = FindField(before.type()->fields(), Split(name, '.').front());
    if (field < 0) continue;
    const ArrayPtr old_values = before.field(field);
    const ArrayPtr new_values = after.field(field);
    for (int64_t row = 0; row < changes.num_rows(); ++row) {
      if (before.IsValid(row) && after.IsValid(row) &&
          !old_values->RangeEquals(row, row + 1, row, *new_values))
        updates[row] = true;
    }
  }
  return updates;
}

/// Each change as a row: its new image or, with the delete marker, its old one. An update of the `partition`
/// fields is both, since the source may have kept the row where it was, and the mirror would not find it.
Result<BatchPtr> Flatten(BatchPtr changes, const SchemaPtr& schema,
                         const std::vector<std::string>& partition) {
  const StringsPtr operations = AsStrings(changes->column(0));
  const std::vector<bool> moves = UpdatesOf(*changes, partition);
  arrow::BooleanBuilder marker;
  std::vector<Edit> deletes;
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < changes->num_rows(); ++row) {
    const bool is_delete = operations->GetView(row) == "d";
    if (is_delete || moves[row]) {
      ARROW_RETURN_NOT_OK(marker.Append(true));
      deletes.push_back({std::ssize(rows), std::ssize(rows)});
      rows.push_back(row);
    }
    if (is_delete) continue;
    ARROW_RETURN_NOT_OK(marker.Append(false));
    rows.push_back(row);
  }
  if (std::ssize(rows) > changes->num_rows()) {
    ARROW_ASSIGN_OR_RAISE(changes, TakeRows(changes, rows));
  }
  const auto& before = static_cast<const arrow::StructArray&>(*changes->column(1));
  const auto& after = static_cast<const arrow::StructArray&>(*changes->column(2));
  arrow::ArrayVector columns;
  for (int i = 0; i + 1 < schema->num_fields(); ++i) {
    const std::string& name = schema->field(i)->name();
    ARROW_ASSIGN_OR_RAISE(columns.emplace_back(),
                          Patch(after.GetFieldByName(name), before.GetFieldByName(name), deletes));
  }
  ARROW_ASSIGN_OR_RAISE(columns.emplace_back(), marker.Finish());
  return arrow::RecordBatch::Make(schema, changes->num_rows(), std::move(columns));
}

template <typename T>
Result<T> WithRemedy(Result<T> result) {
  const Status& status = result.status();
  if (!Is(status, ErrorKind::kNotFound) || !status.message().starts_with("the history of")) return result;
  return NotFound(
      status.message(),
      "; a clean or an erase has passed changes that the mirror lacks, so mirror into a new table");
}

Result<Rows> ChangesAsRows(TableState state, const std::string& since, const std::string& until,
                           const std::vector<std::string>& partition) {
  // Without change logs, the scan compares each file group before and after a commit.
  if (state.config.change_data == TableConfig::ChangeData::kOff)
    state.config.change_data = TableConfig::ChangeData::kKeyOnly;
  const ScanOptions options{
      .query = Query::kChangeData, .columns = {{"op", "before", "after"}}, .since = since, .until = until};
  ARROW_ASSIGN_OR_RAISE(const Rows changes, WithRemedy(ScanChanges(state, options)));
  arrow::FieldVector fields = changes->schema()->field(2)->type()->fields();
  std::erase_if(fields, [](const FieldPtr& field) { return field->name() == kDeleteMarkerColumn; });
  fields.push_back(arrow::field(std::string(kDeleteMarkerColumn), arrow::boolean()));
  const SchemaPtr schema = arrow::schema(std::move(fields));
  const auto next = [changes, schema, partition]() -> Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, WithRemedy(changes->Next()));
    return batch ? Flatten(batch, schema, partition) : batch;
  };
  return arrow::RecordBatchReader::MakeFromIterator(arrow::MakeFunctionIterator(next), schema);
}

class TableFeed final : public Feed {
 public:
  TableFeed(const Setup& setup, Table table, Context context)
      : setup_(setup), table_(std::move(table)), context_(std::move(context)) {}

  std::string Name() const override { return "table:" + table_.path(); }

  Status Seek(const std::string& position) override {
    is_drained_ = false;
    const auto parts = Split(position, ' ');
    if (!position.empty() && (parts.size() != 2 || !ParseInt(parts[0]))) {
      return InvalidInput("the checkpoint ", Quoted(position), " is not one of a table; give another --name");
    }
    read_ = {std::string(parts.front()), std::string(parts.back())};
    return Status::OK();
  }

  Result<std::optional<Changes>> Next(const TableInfo* target) override {
    if (is_drained_) setup_.Pause(setup_.options.commit_interval);
    is_drained_ = true;
    ARROW_ASSIGN_OR_RAISE(const TableState state, TableState::Load(context_));
    if (!read_.time.empty() && !state.timeline.IsCommitted(read_.time)) {
      return NotFound("the commit ", read_.time, " of ", table_.path(),
                      " was undone after it had been read; mirror it into a new table");
    }
    const TablePosition latest = LatestSettled(state);
    if (latest.bound <= read_.bound || setup_.IsStopping()) return std::nullopt;
    ARROW_ASSIGN_OR_RAISE(const TableInfo info, table_.Info());
    Changes changes{.position = latest.time + " " + latest.bound,
                    .are_states = true,
                    .layout = {.key = info.key, .ordering = info.ordering, .partition = info.partition}};
    const std::vector<std::string>& partition =
        target != nullptr ? target->partition
        : setup_.options.create && !setup_.options.create->partition.empty()
            ? setup_.options.create->partition
            : info.partition;
    changes.keys_are_global = partition != info.partition;
    const bool has_key = target != nullptr ? !target->key.empty()
                                           : !info.key.empty() || (setup_.options.create &&
                                                                   !setup_.options.create->key.empty());
    if (!has_key) return InvalidInput("a table's changes can be mirrored only into a table with a key");
    // The snapshot may have later commits too, and applying those again changes nothing.
    changes.open = [this, state, since = read_.bound, until = latest.bound,
                    moving =
                        changes.keys_are_global ? std::vector<std::string>() : partition]() -> Result<Input> {
      Input input;
      ARROW_ASSIGN_OR_RAISE(
          input.rows,
          At(table_.path(), since.empty() ? table_.Scan() : ChangesAsRows(state, since, until, moving)));
      return input;
    };
    read_ = latest;
    return changes;
  }

  bool IsDrained() const override { return is_drained_; }
  int64_t Lag() const override { return 0; }

 private:
  const Setup& setup_;
  Table table_;
  Context context_;
  TablePosition read_;
  bool is_drained_ = false;
};

}  // namespace

Result<std::unique_ptr<Feed>> OpenTableFeed(const Setup& setup, const std::string& table_path) {
  // The settings, the index and the merge rule are meant for the table that is written.
  OpenOptions open = setup.open;
  open.settings.clear();
  open.index = nullptr;
  open.merge_rule = nullptr;
  open.storage = nullptr;
  ARROW_ASSIGN_OR_RAISE(Table table, Table::Open(setup.options.source, open));
  if (table.path() == table_path) return InvalidInput("a table cannot be its own source");
  ARROW_ASSIGN_OR_RAISE(Context context, Context::Make(setup.options.source, open));
  return std::make_unique<TableFeed>(setup, std::move(table), std::move(context));
}

}  // namespace cowl::ingest
