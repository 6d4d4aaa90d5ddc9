#include "catalog/hive_entry.h"

#include <algorithm>
#include <array>
#include <map>

#include <arrow/type.h>

#include "base/errors.h"
#include "base/text.h"
#include "catalog/entry_rules.h"
#include "catalog/hive_types.h"
#include "catalog/metastore_client.h"
#include "storage/stores.h"
#include "table/columns.h"

namespace cowl {
namespace {

using Parameters = std::map<std::string, std::string>;
using Columns = std::vector<hms::Column>;
using Differences = std::vector<std::string>;

constexpr const char* kExternal = "EXTERNAL";
constexpr const char* kExternalTable = "EXTERNAL_TABLE";
constexpr const char* kManagedTable = "MANAGED_TABLE";
// Hive 4 stores a managed table that has no transactions as an external one with this parameter.
constexpr const char* kPurge = "external.table.purge";
constexpr const char* kProvider = "spark.sql.sources.provider";
constexpr const char* kSparkSchema = "spark.sql.sources.schema";
constexpr const char* kReadOptimized = "hoodie.query.as.ro.table";
constexpr const char* kPrimaryKey = "primaryKey";
constexpr const char* kWithTimestamps = "hoodie.datasource.hive_sync.support_timestamp";
constexpr const char* kTableType = "type";
constexpr const char* kLastCommit = "last_commit_time_sync";
constexpr const char* kLastCompletion = "last_commit_completion_time_sync";

struct Formats {
  std::string_view name;
  std::string_view plain_input;
  std::string_view realtime_input;
  std::string_view output;
  std::string_view serde;
};

constexpr std::string_view kParquetOutput = "org.apache.hadoop.hive.ql.io.parquet.MapredParquetOutputFormat";
constexpr std::string_view kParquetSerde = "org.apache.hadoop.hive.ql.io.parquet.serde.ParquetHiveSerDe";
constexpr std::string_view kOrcInput = "org.apache.hadoop.hive.ql.io.orc.OrcInputFormat";
constexpr std::array<Formats, 3> kFormats = {{
    {"PARQUET", "org.apache.hudi.hadoop.HoodieParquetInputFormat",
     "org.apache.hudi.hadoop.realtime.HoodieParquetRealtimeInputFormat", kParquetOutput, kParquetSerde},
    {"HFILE", "org.apache.hudi.hadoop.HoodieHFileInputFormat",
     "org.apache.hudi.hadoop.realtime.HoodieHFileRealtimeInputFormat", kParquetOutput, kParquetSerde},
    {"ORC", kOrcInput, kOrcInput, "org.apache.hadoop.hive.ql.io.orc.OrcOutputFormat",
     "org.apache.hadoop.hive.ql.io.orc.OrcSerde"},
}};

std::string Get(const Parameters& parameters, const std::string& name) {
  const auto found = parameters.find(name);
  return found == parameters.end() ? "" : found->second;
}

bool IsTrue(const Parameters& parameters, const std::string& name) {
  return EqualsIgnoreCase(Get(parameters, name), "true");
}

bool Assign(std::string& stored, std::string_view wanted) {
  if (stored == wanted) return false;
  stored = wanted;
  return true;
}

void AssignAll(Parameters& stored, const Settings& wanted, Differences& differences) {
  for (const auto& [name, value] : wanted) {
    if (Assign(stored[name], value)) differences.push_back(name);
  }
}

bool IsManaged(const hms::Table& entry) {
  return entry.type == kManagedTable || IsTrue(entry.parameters, kPurge);
}

bool IsHudiEntry(const hms::Table& entry) {
  return EqualsIgnoreCase(Get(entry.parameters, kProvider), "hudi") ||
         Get(entry.parameters, kProvider) == "org.apache.hudi" || entry.parameters.contains(kLastCommit) ||
         entry.layout.input_format.find(".Hoodie") != std::string::npos;
}

/// Whether CREATE TABLE made it, and not a sync.
bool IsDeclared(const hms::Table& entry) {
  return entry.parameters.contains(kTableType) || entry.layout.serde.parameters.contains(kTableType);
}

/// The columns as a metastore divides them. A partition field that the schema lacks is a string.
struct Fields {
  Fields(const TableInfo& table, const SyncSettings& settings)
      : data(settings.meta_columns ? WithMetaColumns(*table.schema)->fields() : table.schema->fields()) {
    for (const std::string& name : settings.partition_fields) {
      const int index = FindField(data, name);
      partition.push_back(index < 0 ? arrow::field(name, arrow::utf8(), /*nullable=*/false) : data[index]);
      if (index >= 0) data.erase(data.begin() + index);
    }
  }

  arrow::FieldVector data;
  arrow::FieldVector partition;
};

/// The start of a comment: a metastore's column for them is this narrow. Spark's schema has it whole.
std::string ShortComment(const arrow::Field& field) {
  constexpr size_t kMaxBytes = 255;
  std::string comment = CommentOf(field);
  size_t size = std::min(comment.size(), kMaxBytes);
  while (size > 0 && (comment[size] & 0xC0) == 0x80) --size;
  comment.resize(size);
  return comment;
}

bool HasTimestamp(const hms::Column& column) {
  return column.type.ends_with("timestamp") || column.type.find("timestamp,") != std::string::npos ||
         column.type.find("timestamp>") != std::string::npos;
}

// Spark's SQL registers a timestamp as such and its DataFrame writes as bigint, and a metastore refuses the
// change from one to the other, so each column keeps what it has.
Result<Columns> WantedColumns(const arrow::FieldVector& fields, const SyncSettings& settings,
                              const Columns& stored) {
  const bool timestamps_when_new = settings.timestamps_when_new || std::ranges::any_of(stored, HasTimestamp);
  Columns columns;
  for (const FieldPtr& field : fields) {
    hms::Column& column = columns.emplace_back();
    column.name = Lower(field->name());
    const auto old = std::ranges::find(stored, column.name, &hms::Column::name);
    const bool is_new = old == stored.end();
    const bool timestamps = settings.timestamps.value_or(is_new ? timestamps_when_new : HasTimestamp(*old));
    ARROW_ASSIGN_OR_RAISE(column.type, At(field->name(), HiveType(*field->type(), timestamps)));
    if (settings.comments) {
      column.comment = ShortComment(*field);
    } else if (!is_new) {
      column.comment = old->comment;
    }
  }
  return columns;
}

Status DescribeColumns(const Fields& fields, const SyncSettings& settings, hms::Table& entry,
                       Differences& differences) {
  Columns& stored = entry.layout.columns;
  if (stored.empty() && entry.partition_keys.empty()) {
    ARROW_ASSIGN_OR_RAISE(entry.partition_keys, WantedColumns(fields.partition, settings, {}));
  }
  ARROW_ASSIGN_OR_RAISE(Columns wanted, WantedColumns(fields.data, settings, stored));
  if (!SameColumns(stored, wanted)) {
    differences.emplace_back("columns");
  } else if (!std::ranges::equal(stored, wanted, {}, &hms::Column::comment, &hms::Column::comment)) {
    differences.emplace_back("column comments");
  } else {
    return Status::OK();
  }
  stored = std::move(wanted);
  return Status::OK();
}

Status DescribeFormats(const TableInfo& table, const SyncSettings& settings, const SyncTarget& target,
                       hms::Layout& layout, Differences& differences) {
  const auto* formats = std::ranges::find(kFormats, settings.base_file_format, &Formats::name);
  if (formats == kFormats.end()) {
    return Unsupported("Hive has no input format for base files of the kind ",
                       Quoted(settings.base_file_format));
  }
  const bool realtime = table.type == TableType::kMergeOnRead && !target.read_optimized;
  if (Assign(layout.input_format, realtime ? formats->realtime_input : formats->plain_input)) {
    differences.emplace_back("input format");
  }
  if (Assign(layout.output_format, formats->output)) differences.emplace_back("output format");
  if (Assign(layout.serde.library, formats->serde)) differences.emplace_back("serde");
  return Status::OK();
}

/// Spark keeps a short schema in one parameter, and prefers that to the pieces.
std::string StoredSparkSchema(const Parameters& parameters) {
  const std::string prefix = kSparkSchema;
  if (parameters.contains(prefix)) return Get(parameters, prefix);
  const int64_t pieces = ParseInt(Get(parameters, prefix + ".numParts")).value_or(0);
  std::string json;
  for (int64_t i = 0; i < std::min<int64_t>(pieces, std::ssize(parameters)); ++i) {
    json += Get(parameters, prefix + ".part." + std::to_string(i));
  }
  return json;
}

Status DescribeForSpark(const Fields& fields, const SyncSettings& settings, Parameters& parameters,
                        Differences& differences) {
  const std::string prefix = kSparkSchema;
  arrow::FieldVector all = fields.data;
  all.insert(all.end(), fields.partition.begin(), fields.partition.end());
  ARROW_ASSIGN_OR_RAISE(const std::string json, SparkSchemaJson(all));
  if (!SameJson(StoredSparkSchema(parameters), json)) {
    differences.push_back(prefix);
    std::erase_if(parameters, [&](const auto& parameter) {
      return parameter.first == prefix || parameter.first.starts_with(prefix + ".part.");
    });
    size_t pieces = 0;
    for (size_t start = 0; start < json.size(); start += settings.schema_piece_size) {
      parameters[prefix + ".part." + std::to_string(pieces++)] =
          json.substr(start, settings.schema_piece_size);
    }
    parameters[prefix + ".numParts"] = std::to_string(pieces);
  }
  Settings wanted = {{kProvider, "hudi"}};
  for (size_t i = 0; i < fields.partition.size(); ++i) {
    wanted[prefix + ".numPartCols"] = std::to_string(fields.partition.size());
    wanted[prefix + ".partCol." + std::to_string(i)] = fields.partition[i]->name();
  }
  AssignAll(parameters, wanted, differences);
  return Status::OK();
}

void DescribeLocation(const TableInfo& table, const SyncSettings& settings, hms::Table& entry,
                      Differences& differences) {
  const bool is_new = entry.layout.location.empty();
  const bool moved = FromLocation(entry.layout.location) != table.path;
  if (moved) {
    entry.layout.location = ToLocation(table.path);
    differences.emplace_back("location");
  }
  // Dropping a managed entry deletes its files, so one stays managed only if someone asked that for these
  // files.
  if (IsManaged(entry) && !is_new && !settings.managed && (moved || !IsDeclared(entry))) {
    entry.type = kExternalTable;
    entry.parameters[kExternal] = "TRUE";
    entry.parameters.erase(kPurge);
    entry.parameters.erase("TRANSLATED_TO_EXTERNAL");
    differences.emplace_back(kExternal);
  }
  for (Parameters* parameters : {&entry.parameters, &entry.layout.serde.parameters}) {
    const bool wanted =
        parameters->contains("path") || (settings.as_spark_source && parameters != &entry.parameters);
    if (wanted && FromLocation(Get(*parameters, "path")) != table.path) {
      (*parameters)["path"] = table.path;
      differences.emplace_back("path");
    }
  }
}

}  // namespace

hms::Table BlankEntry(const TableName& name, bool managed) {
  hms::Table entry;
  entry.database = name.database;
  entry.name = name.table;
  entry.owner = MetastoreClient::User();
  entry.type = managed ? kManagedTable : kExternalTable;
  if (!managed) entry.parameters[kExternal] = "TRUE";
  entry.layout.serde.parameters["serialization.format"] = "1";
  return entry;
}

Result<std::vector<std::string>> DescribeTable(const TableInfo& table, const SyncSettings& settings,
                                               const SyncTarget& target, hms::Table& entry) {
  const Fields fields(table, settings);
  Parameters& serde = entry.layout.serde.parameters;
  Differences differences;
  DescribeLocation(table, settings, entry, differences);
  ARROW_RETURN_NOT_OK(DescribeColumns(fields, settings, entry, differences));
  ARROW_RETURN_NOT_OK(DescribeFormats(table, settings, target, entry.layout, differences));
  AssignAll(serde, settings.serde_properties, differences);
  AssignAll(entry.parameters, settings.table_properties, differences);
  if (!settings.as_spark_source) return differences;

  ARROW_RETURN_NOT_OK(DescribeForSpark(fields, settings, entry.parameters, differences));
  AssignAll(serde, {{kReadOptimized, target.read_optimized ? "true" : "false"}}, differences);
  // Old releases need the key here for SQL updates. New ones leave it out, which alone is no cause to alter.
  if (!table.key.empty() && (!differences.empty() || serde.contains(kPrimaryKey))) {
    AssignAll(serde, {{kPrimaryKey, Join(table.key, ",")}}, differences);
  }
  // After each of its writes Spark's SQL would try to turn these bigints into timestamps, and fail.
  ARROW_ASSIGN_OR_RAISE(const Columns exact, WantedColumns(fields.data, {.timestamps = true}, {}));
  const bool hides_timestamps = !SameColumns(exact, entry.layout.columns);
  if (!differences.empty() && (hides_timestamps || serde.contains(kWithTimestamps))) {
    serde[kWithTimestamps] = hides_timestamps ? "false" : "true";
  }
  return differences;
}

Result<bool> HasPartitionKeys(const TableInfo& table, const SyncSettings& settings, const hms::Table& entry) {
  ARROW_ASSIGN_OR_RAISE(const Columns wanted,
                        WantedColumns(Fields(table, settings).partition, settings, entry.partition_keys));
  return SameColumns(entry.partition_keys, wanted);
}

bool MarkSynced(const TableInfo& table, hms::Table& entry) {
  if (table.last_commit.empty()) return false;
  Differences differences;
  AssignAll(entry.parameters, {{kLastCommit, table.last_commit}, {kLastCompletion, table.last_completion}},
            differences);
  return !differences.empty();
}

void MarkDeclared(const TableInfo& table, hms::Table& entry) {
  const Settings declared = {{"provider", "hudi"},
                             {kTableType, table.type == TableType::kMergeOnRead ? "mor" : "cow"},
                             {kPrimaryKey, Join(table.key, ",")},
                             {"preCombineField", Join(table.ordering, ",")}};
  for (const auto& [name, value] : declared) {
    // Spark reads these in any case, and would find two spellings ambiguous.
    std::erase_if(entry.parameters,
                  [&name = name](const auto& given) { return EqualsIgnoreCase(given.first, name); });
    if (!value.empty()) entry.parameters[name] = value;
  }
}

Result<CatalogEntry> ToCatalogEntry(const hms::Table& entry) {
  CatalogEntry result{.name = {entry.database, entry.name}, .managed = IsManaged(entry)};
  if (!IsHudiEntry(entry)) return Unsupported(Quoted(Dotted(result.name)), " is not a Hudi table");
  const Parameters& serde = entry.layout.serde.parameters;
  // Spark gives a table that Hive could not read a made-up location.
  const bool made_up = entry.layout.location.ends_with("__PLACEHOLDER__");
  result.location = FromLocation(made_up ? Get(serde, "path") : entry.layout.location);

  const std::string& input = entry.layout.input_format;
  const bool realtime = input.find(".realtime.") != std::string::npos;
  const bool has_ro_suffix = entry.name.ends_with(kReadOptimizedSuffix);
  result.read_optimized = serde.contains(kReadOptimized) ? IsTrue(serde, kReadOptimized)
                                                         : has_ro_suffix && !realtime && !IsDeclared(entry);
  const bool like_snapshot_view = entry.name.ends_with(kSnapshotSuffix) && (realtime || input == kOrcInput);
  result.is_view = !IsDeclared(entry) && (like_snapshot_view || (has_ro_suffix && result.read_optimized));

  for (const auto& [name, value] : entry.parameters) {
    if (name == kCommentKey) {
      result.comment = value;
    } else if (!IsBookkeeping(name)) {
      result.properties[name] = value;
    }
  }
  return result;
}

bool IsBookkeeping(std::string_view parameter) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {kExternal, kPurge, kLastCommit, kLastCompletion, "TRANSLATED_TO_EXTERNAL", "hudi_writer_version",
       "provider", "path", "transient_lastDdlTime", "last_modified_by", "last_modified_time",
       "bucketing_version", "COLUMN_STATS_ACCURATE", "numFiles", "numFilesErasureCoded", "numRows",
       "rawDataSize", "totalSize"});
  return parameter.starts_with("spark.sql.") || std::ranges::find(kNames, parameter) != kNames.end();
}

bool SameColumns(const Columns& a, const Columns& b) {
  return std::ranges::equal(a, b, [](const hms::Column& x, const hms::Column& y) {
    return EqualsIgnoreCase(x.name, y.name) && SameHiveType(x.type, y.type);
  });
}

std::string ToLocation(const std::string& path) { return path.starts_with('/') ? "file:" + path : path; }

std::string FromLocation(const std::string& location) {
  const bool is_absolute = location.starts_with('/') || location.starts_with("file:/") || IsRemote(location);
  return is_absolute ? ResolvePath(location).ValueOr(location) : location;
}

}  // namespace cowl
