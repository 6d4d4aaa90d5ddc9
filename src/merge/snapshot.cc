#include "merge/snapshot.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include <arrow/array/array_binary.h>
#include <arrow/buffer.h>
#include <arrow/record_batch.h>
#include <arrow/type.h>

#include "base/errors.h"
#include "base/text.h"
#include "format/avro_schema.h"
#include "merge/slice_reader.h"
#include "storage/latency.h"
#include "table/columns.h"
#include "table/key_style.h"

namespace cowl {
namespace {

std::string Extra(const CommitMetadata& commit, std::string_view name) {
  const auto found = commit.extra.find(name);
  return found == commit.extra.end() ? "" : found->second;
}

/// Deletes by Spark may state the schema "null", or a record without fields.
bool StatesSchema(const CommitMetadata& commit) {
  return std::ranges::count(Extra(commit, "schema"), '{') > 1;
}

struct SchemaCommit {
  std::string time;
  std::shared_ptr<const CommitMetadata> commit;
};

/// A table service states the schema that it ran with, which a change made meanwhile has outdated. For a time
/// before the active timeline, the oldest commit is the best witness left.
Result<SchemaCommit> FindSchemaCommit(const SliceView& view) {
  const Timeline& timeline = view.state().timeline;
  const bool in_archive = !view.horizon().requested.empty() && timeline.IsArchived(view.horizon().requested);
  SchemaCommit fallback;
  for (const auto& instant : timeline.instants() | std::views::reverse) {
    if (!instant.is_write() || !instant.completed() || !(in_archive || view.Sees(instant.time))) continue;
    ARROW_ASSIGN_OR_RAISE(auto commit, timeline.ReadCommit(instant, /*with_stats=*/false));
    if (!StatesSchema(*commit)) continue;
    const bool is_service = commit->operation.ends_with("COMPACT") || commit->operation == "CLUSTER";
    if (!is_service && !in_archive) return SchemaCommit{instant.time, std::move(commit)};
    if (in_archive || !fallback.commit) fallback = {instant.time, std::move(commit)};
  }
  return fallback;
}

/// Empty if the table has no file.
Result<std::string> SchemaOfFiles(const SliceView& view) {
  ARROW_ASSIGN_OR_RAISE(const auto slices, view.AllSlices());
  const FileSlice* newest = nullptr;
  for (const FileSlice* slice : slices) {
    if (slice->base && (newest == nullptr || slice->base_instant > newest->base_instant)) newest = slice;
  }
  if (newest == nullptr || !newest->base) return "";
  const Context& context = view.state().context;
  const std::string path = context.Path(newest->PathOf(*newest->base));
  ARROW_ASSIGN_OR_RAISE(auto opened, context.storage().Open(path));
  ARROW_ASSIGN_OR_RAISE(const auto file, BaseFile::Open(std::move(opened), path, newest->base->format));
  ARROW_ASSIGN_OR_RAISE(const SchemaPtr schema, At(path, StorableSchema(*file->schema())));
  return SchemaToAvro(*schema, view.state().config.name);
}

/// The newest committed file in `.hoodie/.schema` holds every version. Null if the table has no ids.
Result<std::shared_ptr<const SchemaHistory>> ReadHistory(const TableState& state,
                                                         const std::vector<FileEntry>& files,
                                                         const std::string& latest) {
  std::string newest;
  for (const auto& file : files) {
    const std::string time = file.name.substr(0, file.name.find_first_of("_."));
    if (file.name.ends_with(".schemacommit") && file.size > 0 && state.timeline.IsCommitted(time)) {
      newest = std::max(newest, file.name);
    }
  }
  if (newest.empty()) {
    if (latest.empty()) return nullptr;
    ARROW_ASSIGN_OR_RAISE(auto only, SchemaHistory::Parse(R"({"schemas":[)" + latest + "]}"));
    return std::make_shared<const SchemaHistory>(std::move(only));
  }
  const std::string path = state.context.Path(JoinPath(kSchemaFolder, newest));
  ARROW_ASSIGN_OR_RAISE(const BufferPtr text, state.context.storage().Read(path));
  ARROW_ASSIGN_OR_RAISE(auto history, At(path, SchemaHistory::Parse(std::string_view(*text))));
  return std::make_shared<const SchemaHistory>(std::move(history));
}

/// Some record keys of the first of these partitions that has rows; null if none has.
Result<StringsPtr> FirstKeys(const Snapshot& snapshot, const std::vector<std::string>& partitions) {
  constexpr int64_t kSampleRows = 4096;
  for (const auto& partition : partitions) {
    ARROW_ASSIGN_OR_RAISE(const auto* slices, snapshot.view->Slices(partition));
    for (const auto& slice : *slices) {
      ARROW_ASSIGN_OR_RAISE(const auto reader,
                            SliceReader::Open(snapshot, slice, {.with_logs = !slice.base}));
      for (int part = 0; part < reader->num_parts(); ++part) {
        ARROW_ASSIGN_OR_RAISE(const RowSetPtr rows, reader->Part(part));
        if (rows->num_rows() == 0) continue;
        std::vector<int64_t> first(std::min(rows->num_rows(), kSampleRows));
        std::iota(first.begin(), first.end(), 0);
        ARROW_ASSIGN_OR_RAISE(const ArrayPtr keys, rows->Take(kRecordKey, first));
        return AsStrings(keys);
      }
    }
  }
  return nullptr;
}

/// Looks at both ends of the sorted partitions, which are often the oldest and the newest.
Result<std::optional<std::string>> AnyStoredKey(const Snapshot& snapshot) {
  ARROW_ASSIGN_OR_RAISE(auto partitions, snapshot.view->Partitions());
  std::vector<StringsPtr> samples;
  for (size_t end = 0; end < std::min<size_t>(2, partitions.size()); ++end) {
    std::ranges::reverse(partitions);
    ARROW_ASSIGN_OR_RAISE(StringsPtr keys, FirstKeys(snapshot, partitions));
    if (keys) samples.push_back(std::move(keys));
  }
  return TypicalKey(snapshot.config(), samples);
}

/// The key ranges of some files show a second spelling that the sampled rows may lack.
Status CheckOneSpelling(const Snapshot& snapshot, std::string_view stored_key) {
  constexpr size_t kSample = 6;
  ARROW_ASSIGN_OR_RAISE(const auto partitions, snapshot.view->Partitions());
  for (size_t i = 0; i < partitions.size(); i += 1 + (partitions.size() / kSample)) {
    ARROW_ASSIGN_OR_RAISE(const auto* slices, snapshot.view->Slices(partitions[i]));
    for (const auto& slice : *slices | std::views::take(kSample)) {
      if (!slice.base) continue;
      ARROW_ASSIGN_OR_RAISE(const auto base, SourceFile::OpenBase(snapshot, slice));
      for (const std::string_view entry : {kMinKeyEntry, kMaxKeyEntry}) {
        const std::string_view key = base->file().FooterEntry(entry).value_or(stored_key);
        ARROW_RETURN_NOT_OK(CheckSpelledAlike(snapshot.config(), key, stored_key));
      }
    }
  }
  return Status::OK();
}

}  // namespace

Result<TableSchema> TableSchema::FromAvro(std::string avro) {
  TableSchema schema{.data = arrow::schema({})};
  if (!avro.empty()) {
    ARROW_ASSIGN_OR_RAISE(const SchemaPtr stated, SchemaFromAvro(avro));
    schema.data = WithoutMetaColumns(*stated);
    if (schema.data->num_fields() != stated->num_fields()) {
      ARROW_ASSIGN_OR_RAISE(avro, AvroWithoutMetaColumns(avro));
    }
  }
  schema.avro = std::move(avro);
  schema.stored = WithMetaColumns(*schema.data);
  return schema;
}

// They go last, in the types that the table was created with.
Status TableSchema::AddDroppedColumns(const TableConfig& config) {
  if (!config.drop_partition_columns || avro.empty()) return Status::OK();
  SchemaPtr created = arrow::schema({});
  if (!config.create_schema.empty()) {
    ARROW_ASSIGN_OR_RAISE(created, SchemaFromAvro(config.create_schema));
  }
  arrow::FieldVector fields = data->fields();
  for (const auto& name : config.partition_fields) {
    if (FindField(fields, name) >= 0) continue;
    const int known = FindField(created->fields(), name);
    fields.push_back(arrow::field(name, known >= 0 ? created->field(known)->type() : arrow::utf8()));
  }
  data = arrow::schema(std::move(fields));
  stored = WithMetaColumns(*data);
  return Status::OK();
}

Result<TableSchema> TableSchema::Resolve(const SliceView& view) {
  const TableConfig& config = view.state().config;
  const Context& context = view.state().context;
  SchemaCommit found;
  std::vector<FileEntry> history_files;
  ARROW_RETURN_NOT_OK(Alongside(
      context, [&] { return FindSchemaCommit(view).Value(&found); },
      [&] { return context.storage().List(context.Path(kSchemaFolder)).Value(&history_files); }));
  std::string avro = found.commit ? Extra(*found.commit, "schema") : config.create_schema;
  if (avro.empty()) {
    ARROW_ASSIGN_OR_RAISE(avro, SchemaOfFiles(view));
  }
  ARROW_ASSIGN_OR_RAISE(TableSchema schema, At("the table's schema", FromAvro(std::move(avro))));
  schema.instant = found.time;
  if (found.commit) schema.with_ids = Extra(*found.commit, "latest_schema");
  ARROW_ASSIGN_OR_RAISE(schema.history, ReadHistory(view.state(), history_files, schema.with_ids));
  // A Spark job without schema-on-read states no ids, but older files still need them.
  if (schema.history && schema.with_ids.empty()) schema.with_ids = schema.history->JsonAt(schema.instant);
  ARROW_RETURN_NOT_OK(schema.AddDroppedColumns(config));
  return schema;
}

Result<Snapshot> Snapshot::Make(std::shared_ptr<const SliceView> view) {
  ARROW_ASSIGN_OR_RAISE(TableSchema schema, TableSchema::Resolve(*view));
  return Snapshot{std::move(view), std::move(schema)};
}

Result<std::vector<BatchPtr>> ReadSlice(const Snapshot& snapshot, const FileSlice& slice,
                                        const std::vector<int>& columns) {
  std::vector<BatchPtr> batches;
  ARROW_RETURN_NOT_OK(ForEachBatch(snapshot, slice, columns, [&](const BatchPtr& batch) {
    batches.push_back(batch);
    return Status::OK();
  }));
  return batches;
}

Result<KeyGenerator> MakeKeyGenerator(const Snapshot& snapshot) {
  const TableConfig& config = snapshot.config();
  const arrow::Schema& schema = *snapshot.schema.data;
  const bool has_timestamp = std::ranges::any_of(config.key_fields, [&](const std::string& name) {
    const auto path = ColumnPath::Resolve(schema, name);
    return path.ok() && path->type->id() == arrow::Type::TIMESTAMP;
  });
  std::optional<std::string> stored_key;
  if (config.has_meta_columns && (has_timestamp || KeyGenerator::NeedsStoredKey(config))) {
    ARROW_ASSIGN_OR_RAISE(stored_key, AnyStoredKey(snapshot));
  }
  if (stored_key && KeyGenerator::NeedsStoredKey(config))
    ARROW_RETURN_NOT_OK(CheckOneSpelling(snapshot, *stored_key));
  std::vector<std::string> partitions;
  if (KeyGenerator::NeedsStoredPartitions(config, schema)) {
    ARROW_ASSIGN_OR_RAISE(partitions, snapshot.view->Partitions());
  }
  return KeyGenerator::Make(config, schema, stored_key, partitions);
}

}  // namespace cowl
