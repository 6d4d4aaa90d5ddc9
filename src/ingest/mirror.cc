#include "ingest/mirror.h"

#include <algorithm>
#include <utility>

#include <absl/strings/str_replace.h>
#include <arrow/array/array_primitive.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/util.h>
#include <arrow/record_batch.h>
#include <arrow/table.h>

#include "base/errors.h"
#include "base/text.h"
#include "cowl/catalog.h"
#include "ingest/notes.h"
#include "ingest/unchanged.h"
#include "table/columns.h"
#include "table/convert.h"

namespace cowl::ingest {
namespace {

Result<Rows> MapBatches(const Rows& rows, const SchemaPtr& schema,
                        std::function<Result<BatchPtr>(const BatchPtr&)> change) {
  const auto next = [rows, change = std::move(change)]() -> Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(const BatchPtr batch, rows->Next());
    return batch ? change(batch) : batch;
  };
  return arrow::RecordBatchReader::MakeFromIterator(arrow::MakeFunctionIterator(next), schema);
}

/// Null if the rows have no delete marker.
Result<std::shared_ptr<arrow::BooleanArray>> MarkerOf(const arrow::RecordBatch& rows) {
  ArrayPtr marker = rows.GetColumnByName(std::string(kDeleteMarkerColumn));
  if (!marker) return nullptr;
  ARROW_ASSIGN_OR_RAISE(
      marker, ConvertInput(marker, arrow::Field(std::string(kDeleteMarkerColumn), arrow::boolean())));
  return std::static_pointer_cast<arrow::BooleanArray>(marker);
}

/// For Table::Modify: each row takes effect in its turn, whatever the ordering values.
Result<Rows> WithActions(const Rows& rows) {
  const FieldPtr field = arrow::field(std::string(kRowActionColumn), arrow::int8());
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema,
                        rows->schema()->AddField(rows->schema()->num_fields(), field));
  return MapBatches(rows, schema, [field](const BatchPtr& batch) -> Result<BatchPtr> {
    ARROW_ASSIGN_OR_RAISE(const auto marker, MarkerOf(*batch));
    arrow::Int8Builder actions;
    for (int64_t row = 0; row < batch->num_rows(); ++row) {
      const bool deletes = marker && marker->IsValid(row) && marker->Value(row);
      ARROW_RETURN_NOT_OK(
          actions.Append(static_cast<int8_t>(deletes ? RowAction::kDelete : RowAction::kReplace)));
    }
    ARROW_ASSIGN_OR_RAISE(const ArrayPtr column, actions.Finish());
    return batch->AddColumn(batch->num_columns(), field, column);
  });
}

bool IsByPosition(const std::vector<std::string>& ordering) {
  return !ordering.empty() && ordering.front().starts_with("_event_");
}

bool IsWithin(const std::vector<std::string>& some, const std::vector<std::string>& all) {
  return std::all_of(some.begin(), some.end(),
                     [&](const std::string& name) { return std::count(all.begin(), all.end(), name) > 0; });
}

}  // namespace

Result<const TableInfo*> Mirror::Refresh() {
  if (!table_) {
    ARROW_ASSIGN_OR_RAISE(const bool exists, Table::Exists(path_, setup_.open));
    if (!exists) return nullptr;
    ARROW_ASSIGN_OR_RAISE(table_, Table::Open(path_, setup_.open));
  }
  ARROW_ASSIGN_OR_RAISE(info_, table_->Info());
  return &info_;
}

Result<std::string> Mirror::ReadCheckpoint(const std::string& name) const {
  return table_ ? table_->ReadCheckpoint(name) : std::string();
}

Status Mirror::Sync() const {
  if (!table_ || setup_.options.metastore.empty()) return Status::OK();
  return SyncToMetastore(*table_, {.metastore = setup_.options.metastore}).status();
}

Result<Rows> Mirror::Transform(const Rows& rows) {
  if (!sql_) {
    // On one thread the rows keep their order, which settles ties.
    OpenOptions open = setup_.open;
    open.threads = 1;
    open.settings.clear();
    ARROW_ASSIGN_OR_RAISE(auto catalog, Catalog::OpenWarehouse(JoinPath(path_, ".hoodie/no-warehouse"),
                                                               open.storage_options, open.cancelled));
    sql_.emplace(std::move(catalog), std::move(open));
  }
  ARROW_ASSIGN_OR_RAISE(const auto batches, rows->ToRecordBatches());
  bool has_deletes = false;
  for (const BatchPtr& batch : batches) {
    ARROW_ASSIGN_OR_RAISE(const auto marker, MarkerOf(*batch));
    has_deletes |= marker && marker->true_count() > 0;
  }
  ARROW_ASSIGN_OR_RAISE(auto source, arrow::Table::FromRecordBatches(rows->schema(), batches));
  ARROW_RETURN_NOT_OK(sql_->AddView("source", source));
  // That is how the transforms of Hudi's own streamer name it.
  ARROW_ASSIGN_OR_RAISE(Rows result,
                        sql_->Execute(absl::StrReplaceAll(setup_.options.transform, {{"<SRC>", "source"}})));
  if (!result) return InvalidInput("it must be a query");
  if (has_deletes && !result->schema()->GetFieldByName(std::string(kDeleteMarkerColumn))) {
    return InvalidInput("the source has deletes, so the query must keep the column ", kDeleteMarkerColumn);
  }
  return result;
}

Result<Input> Mirror::Prepare(const Changes& changes, SnapshotFloor& floor, KnownDeletes& deletes,
                              int64_t& rows_read) {
  ARROW_ASSIGN_OR_RAISE(Input input, changes.open());
  if (changes.from_debezium) {
    ARROW_ASSIGN_OR_RAISE(input.rows, floor.Raise(input.rows, changes.commits));
  }
  rows_read = 0;
  const SchemaPtr given = input.rows->schema();
  // A query can count on the marker, even where these rows have no use for it.
  const bool adds_marker =
      !setup_.options.transform.empty() && !given->GetFieldByName(std::string(kDeleteMarkerColumn));
  const FieldPtr marker = arrow::field(std::string(kDeleteMarkerColumn), arrow::boolean());
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema,
                        adds_marker ? given->AddField(given->num_fields(), marker) : given);
  ARROW_ASSIGN_OR_RAISE(
      input.rows, MapBatches(input.rows, schema,
                             [&rows_read, adds_marker, marker](const BatchPtr& batch) -> Result<BatchPtr> {
                               rows_read += batch->num_rows();
                               if (!adds_marker) return batch;
                               ARROW_ASSIGN_OR_RAISE(
                                   const ArrayPtr none,
                                   arrow::MakeArrayOfNull(arrow::boolean(), batch->num_rows()));
                               return batch->AddColumn(batch->num_columns(), marker, none);
                             }));
  if (!setup_.options.transform.empty()) {
    ARROW_ASSIGN_OR_RAISE(input.rows, At("the transform", Transform(input.rows)));
    input.describe_row = nullptr;
    input.set_aside = nullptr;
  }
  const RowPlace whole{setup_.options.transform.empty() ? "the source" : "the transform", "row"};
  if (!input.describe_row)
    input.describe_row = [whole](int64_t row) {
      return RowPlace{whole.file, whole.unit, row + 1}.ToString();
    };
  if (!input.set_aside && setup_.rules.bad_rows) {
    input.set_aside = [whole, log = setup_.rules.bad_rows](int64_t row, const arrow::RecordBatch& values,
                                                           std::string_view problem) {
      return log->Add({whole.file, whole.unit, row + 1}, problem, RowAsJson(values, 0));
    };
  }
  if (changes.from_debezium) {
    const CreateOptions layout = LayoutFor(changes, *input.rows->schema());
    const std::vector<std::string>& key = table_ ? info_.key : layout.key;
    if (key.empty())
      return InvalidInput("Debezium's changes need a table with a key; give --key for a new one");
    if (IsByPosition(table_ ? info_.ordering : layout.ordering))
      ARROW_RETURN_NOT_OK(deletes.Sift(input, key));
    ARROW_ASSIGN_OR_RAISE(input.rows, FillUnchanged(input.rows, key, table_ ? &*table_ : nullptr, setup_));
  }
  return input;
}

CreateOptions Mirror::LayoutFor(const Changes& changes, const arrow::Schema& rows) const {
  CreateOptions create = setup_.options.create.value_or(CreateOptions());
  const auto fill = [&](std::vector<std::string>& ours, const std::vector<std::string>& theirs) {
    const auto is_there = [&](const std::string& name) { return ColumnPath::Resolve(rows, name).ok(); };
    if (ours.empty() && std::all_of(theirs.begin(), theirs.end(), is_there)) ours = theirs;
  };
  fill(create.key, changes.layout.key);
  fill(create.partition, changes.layout.partition);
  fill(create.ordering,
       changes.from_debezium ? std::vector{std::string(kPositionColumn)} : changes.layout.ordering);
  const bool names_index = !create.index.empty() || create.settings.contains("hoodie.index.type");
  if (changes.keys_are_global && !names_index && !IsWithin(create.partition, create.key))
    create.index = "global-bloom";
  return create;
}

Status Mirror::Create(const Changes& changes, const arrow::Schema& rows) {
  const CreateOptions create = LayoutFor(changes, rows);
  if (create.key.empty() && (!setup_.options.create || changes.are_states)) {
    return InvalidInput(
        path_, " is not a Hudi table; to create one, add --key and any other flags of `cowl create`");
  }
  arrow::FieldVector fields = (setup_.options.schema ? *setup_.options.schema : rows).fields();
  if (!setup_.options.schema)
    std::erase_if(fields, [](const FieldPtr& field) { return field->name() == kDeleteMarkerColumn; });
  if (changes.from_debezium && FindField(fields, kPositionColumn) < 0 &&
      FindField(rows.fields(), kPositionColumn) >= 0) {
    fields.push_back(arrow::field(std::string(kPositionColumn), arrow::int64()));
  }
  const Status created = Table::Create(path_, arrow::schema(std::move(fields)), create, setup_.open).status();
  // Another ingest may have been quicker, and then the checkpoint decides between the two.
  ARROW_ASSIGN_OR_RAISE(const TableInfo* table, Refresh());
  return table != nullptr ? Status::OK() : created;
}

Status Mirror::CreateEmpty() {
  const IngestOptions& options = setup_.options;
  const bool from_debezium = options.format == MessageFormat::kDebezium;
  // Otherwise only a message can tell that the table needs Debezium's key, ordering and index.
  const bool knows_layout = options.format != MessageFormat::kAuto &&
                            !(from_debezium && options.create.value_or(CreateOptions()).key.empty());
  if (options.schema && knows_layout) {
    arrow::FieldVector fields = options.schema->fields();
    if (from_debezium && FindField(fields, kPositionColumn) < 0)
      fields.push_back(arrow::field(std::string(kPositionColumn), arrow::int64()));
    return Create({.keys_are_global = from_debezium, .from_debezium = from_debezium}, arrow::Schema(fields));
  }
  const std::string problem = "--from-latest has no table to keep its start in";
  if (options.once) {
    return InvalidInput(problem,
                        ", so the next run would pass over what arrives until then; create the table ",
                        "first, or give --format, --schema and --key");
  }
  setup_.rules.Warn("latest", problem +
                                  " until the first rows come, so a restart before that starts anew at "
                                  "the end; --format, --schema and --key create the table at once");
  return Status::OK();
}

Result<Table> Mirror::WriterFor(const Changes& changes) {
  const std::string& index = info_.index;
  const bool is_local =
      index == "BLOOM" || index == "SIMPLE" || index == "BUCKET" || index == "RECORD_LEVEL_INDEX";
  if (!changes.keys_are_global || IsWithin(info_.partition, info_.key) || !is_local) return *table_;
  if (index != "BLOOM" && index != "SIMPLE") {
    return Unsupported(
        "these changes need not name a row's partition, so the table needs a global index, and not ", index);
  }
  if (!global_) {
    OpenOptions open = setup_.open;
    open.settings["hoodie.index.type"] = "GLOBAL_" + index;
    ARROW_ASSIGN_OR_RAISE(global_, Table::Open(path_, std::move(open)));
  }
  return *global_;
}

Result<IngestEvent> Mirror::Apply(const Changes& changes, Checkpoint& checkpoint) {
  IngestEvent event;
  ARROW_ASSIGN_OR_RAISE(SnapshotFloor floor, SnapshotFloor::Parse(checkpoint.previous));
  ARROW_ASSIGN_OR_RAISE(KnownDeletes deletes, KnownDeletes::Parse(context_, checkpoint.previous));
  if (!changes.open) {
    checkpoint.value =
        changes.position + checkpoint.previous.substr(FeedPosition(checkpoint.previous).size());
    event.records = changes.records.value_or(0);
    if (!table_ && setup_.options.from_latest) ARROW_RETURN_NOT_OK(CreateEmpty());
    if (!table_) return event;
    ARROW_ASSIGN_OR_RAISE(const Rows none,
                          arrow::RecordBatchReader::Make({}, arrow::schema(arrow::FieldVector())));
    ARROW_ASSIGN_OR_RAISE(event.written, table_->Write(none, {.checkpoint = checkpoint}));
    return event;
  }
  ARROW_ASSIGN_OR_RAISE(Input input, Prepare(changes, floor, deletes, event.records));
  if (!table_) ARROW_RETURN_NOT_OK(Create(changes, *input.rows->schema()));
  ARROW_ASSIGN_OR_RAISE(const std::string notes, deletes.Save());
  checkpoint.value = changes.position + notes + floor.Note();
  WriteOptions write{.evolve_schema = true, .checkpoint = checkpoint};
  ARROW_ASSIGN_OR_RAISE(const Table writer, WriterFor(changes));
  write.describe_row = input.describe_row;
  write.set_aside = input.set_aside;
  if (info_.key.empty()) write.operation = WriteOperation::kInsert;

  // A delete event has only the key, so by any other ordering it would lose.
  const bool by_position = IsByPosition(info_.ordering);
  if (changes.from_debezium && !by_position) {
    setup_.rules.Warn("order", "the table's ordering field is not " + std::string(kPositionColumn) +
                                   ", so changes count in the order in which they arrive");
  }
  if (changes.are_states || (changes.from_debezium && !by_position)) {
    Rows first = input.rows;
    const auto rows = [&]() -> Result<Rows> {
      if (first) return WithActions(std::exchange(first, nullptr));
      ARROW_ASSIGN_OR_RAISE(const Input again, Prepare(changes, floor, deletes, event.records));
      return WithActions(again.rows);
    };
    ARROW_ASSIGN_OR_RAISE(event.written, writer.Modify(rows, write));
  } else {
    ARROW_ASSIGN_OR_RAISE(event.written, writer.Write(input.rows, write));
  }
  event.written.ignored += deletes.left_out();
  event.records = changes.records.value_or(event.records);
  return event;
}

}  // namespace cowl::ingest
